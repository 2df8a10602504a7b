"""Parts against their models."""
