"""Scans against a floor plan: a mesh of empty rooms, which models their shell and nothing else."""
