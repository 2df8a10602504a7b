"""Real scans and their true poses."""
