"""Where the surface of a part is out of tolerance."""
