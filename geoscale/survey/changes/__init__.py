"""What was added to a place, and removed from it, between two scans."""
