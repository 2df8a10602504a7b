"""Rebuilding what the package ships that was learned: `python -m geoscale.training`."""
