"""DSBRDFs, and how they are fitted, converted and saved."""
