"""Example data."""

from geostat_assess.datasets.meuse import load_meuse, load_meuse_grid, meuse_files

__all__ = ["load_meuse", "load_meuse_grid", "meuse_files"]
