"""One depth camera's frame, and models drawn into it."""
