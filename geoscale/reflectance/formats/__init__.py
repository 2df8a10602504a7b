"""The files and shaders of materials, one module a format."""
