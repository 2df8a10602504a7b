"""Tying scans to surveyed points."""
