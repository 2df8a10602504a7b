"""Registration of one surface onto another."""
