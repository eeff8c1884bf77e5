"""From a table's cells to samples."""
