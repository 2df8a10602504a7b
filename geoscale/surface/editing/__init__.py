"""Changing a mesh: cutting it, closing it, and giving it fewer faces."""
