"""Training the space of shapes, and the networks that find things in a room, on ModelNet10."""
