"""Sections and rasters, in a survey's coordinates."""
