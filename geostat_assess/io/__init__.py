"""Reading and writing of tables, rasters and polygons, with their coordinate systems."""
