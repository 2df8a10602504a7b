"""Rooms, and objects put into them."""
