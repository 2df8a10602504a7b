"""Measurements on real data, beside the alternatives."""
