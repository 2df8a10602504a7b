"""The empty room and its floor plan."""
