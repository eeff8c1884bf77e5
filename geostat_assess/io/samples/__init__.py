"""Turn a table of text cells into samples with coordinates, values and detection limits."""
