"""Comparing a scan with a model, or with an earlier scan."""
