"""Pairs of scans, beside the peers."""
