"""The things in a room, and their boxes."""
