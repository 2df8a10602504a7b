"""The twelve shape attributes of a model."""
