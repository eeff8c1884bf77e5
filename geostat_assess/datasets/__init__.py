"""Example data."""

from geostat_assess.datasets.meuse import load_meuse, load_meuse_grid, meuse_files
from geostat_assess.datasets.remote import (
    load_german_nitrate,
    load_german_states,
    load_maipo,
    load_rock_glaciers,
)

__all__ = [
    "load_german_nitrate",
    "load_german_states",
    "load_maipo",
    "load_meuse",
    "load_meuse_grid",
    "load_rock_glaciers",
    "meuse_files",
]
