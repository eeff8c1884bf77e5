"""Read each supported file format into a table of text cells."""
