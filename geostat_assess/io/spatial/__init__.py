"""Coordinate systems, rasters, polygons and the grid that is made of them."""
