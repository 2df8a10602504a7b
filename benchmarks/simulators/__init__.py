"""Seeded shapes, scenes and virtual sensors."""
