"""Tables, rasters, polygons and coordinate reference systems."""
