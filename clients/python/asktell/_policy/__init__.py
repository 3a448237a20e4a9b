"""Running and exporting policies. Imported late, since NumPy is optional."""
