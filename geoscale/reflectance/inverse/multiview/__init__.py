"""Material, albedo and light from posed photographs of a mesh."""
