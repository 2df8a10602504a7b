"""A mesh put into a photographed room, under its light."""
