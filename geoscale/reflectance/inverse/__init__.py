"""Recovering material and light from photographs of a known shape."""
