"""Checking a scanned part against its model and its drawing."""
