"""Known objects in clutter."""
