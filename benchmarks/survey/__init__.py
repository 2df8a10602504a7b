"""Change between two surveys."""
