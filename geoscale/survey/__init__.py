"""Surveys: control, change, volumes, sections and rasters."""
