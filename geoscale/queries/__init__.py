"""What is nearest to a point, what a ray meets, and what a viewpoint sees."""
