"""The joined samples that range images, meshes and clouds all become."""
