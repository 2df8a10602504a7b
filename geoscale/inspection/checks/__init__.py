"""The sizes, forms and positions of features, with their uncertainties."""
