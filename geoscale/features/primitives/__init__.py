"""The planes, cylinders and spheres that a surface is made of."""
