"""The pose of a scan on its model."""
