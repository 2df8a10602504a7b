"""Which way is up, and the axes of the walls."""
