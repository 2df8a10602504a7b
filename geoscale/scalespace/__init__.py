"""The geometric scale-space of surface normals, and the features found in it."""
