"""Surfaces, their sensors, and the graph of samples that the rest of geoscale works on."""
