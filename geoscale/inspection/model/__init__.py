"""The model that parts are held against: its surface, its edges and its faces."""
