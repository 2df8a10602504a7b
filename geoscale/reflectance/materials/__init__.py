"""BRDFs: the sum of lobes, glTF's model, and measured values."""
