"""What each pixel of a room's photograph is, and which of floor, wall and ceiling is behind it."""
