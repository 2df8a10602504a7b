"""Piles of scans, and whole sites."""
