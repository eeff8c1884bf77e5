"""Coordinate systems, rasters and polygons, and the prediction grid that is built from them."""
