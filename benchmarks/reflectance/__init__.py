"""Materials, light and predicted normals."""
