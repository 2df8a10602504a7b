"""The objects in a room, and their boxes."""
