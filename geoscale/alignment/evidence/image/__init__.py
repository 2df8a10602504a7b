"""The evidence on a model's pose in a frame: its pixels, its outline and its photograph."""
