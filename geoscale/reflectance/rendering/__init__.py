"""Lights, and pictures of materials under them."""
