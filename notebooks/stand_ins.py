"""Small synthetic data in the shape of the downloaded sets, for machines that lack those."""

from functools import partial
from itertools import product

import geopandas as gpd
import numpy as np
import pandas as pd
import pooch
import pyproj
import shapely

import geostat_assess as ga
from geostat_assess.datasets.remote import is_stored

SIDE, WEST, SOUTH = 100e3, 400e3, 5_500e3


def german_states():
    """Three squares from west to east."""
    squares = [
        shapely.box(west, SOUTH, west + SIDE, SOUTH + SIDE) for west in WEST + SIDE * np.arange(3)
    ]
    return gpd.GeoDataFrame({"state": ["A", "B", "C"]}, geometry=squares, crs=25832)


def german_nitrate(count=300, limit=2.0):
    """Wells with non-detects in the first two states. The third has none, as some real ones."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform((0, 0), (2 * SIDE, SIDE), (count, 2)).T
    nitrate = np.exp(2.5 + 1.5 * np.sin(x / 15e3) * np.cos(y / 20e3) + rng.normal(size=count))
    return ga.Samples(
        X=pd.DataFrame({"x": WEST + x, "y": SOUTH + y}),
        y=pd.Series(np.maximum(nitrate, limit), name="median"),
        censored=nitrate < limit,
        crs=pyproj.CRS(25832),
        notes=["These wells are synthetic."],
        n_read=count,
        extra=pd.DataFrame({"state": np.where(x < SIDE, "A", "B")}),
    )


def rock_glaciers(count=1_200):
    """Cells whose class follows the slope and the factor that 40 texture features share."""
    rng = np.random.default_rng(0)
    terrain = ["dem", "slope", "pisr", "cslope", "log.cheight", "log.carea"]
    parts = product((1, 2), (5, 10, 20, 30, 50), ("rg", "max", "min", "med"))
    texture = ["m30e{}g{}{}".format(*part) for part in parts]
    table = pd.DataFrame(rng.normal(size=(count, 46)), columns=terrain + texture)
    factor = rng.normal(size=count)
    table[texture] += 2 * factor[:, None]
    x, y = rng.uniform(0, 10e3, (2, count))
    return table.assign(**{"class": factor > table["slope"]}, x=x, y=y, area="LN")


# The wells and the states only make sense together.
_GERMANY = ["germany/nitrate.csv", "germany/bundeslaender.topojson"]
_LOADERS = {
    "load_german_nitrate": (german_nitrate, _GERMANY),
    "load_german_states": (german_states, _GERMANY),
    "load_rock_glaciers": (rock_glaciers, ["gabor.rda"]),
}


def needed():
    """The stand-ins, by name, of the loaders that would have to download."""
    return {
        name: make for name, (make, files) in _LOADERS.items() if not all(map(is_stored, files))
    }


def install():
    """Put those in place, and keep any other loader from downloading."""
    for name, make in needed().items():
        setattr(ga.datasets, name, make)
    pooch.retrieve = partial(pooch.retrieve, downloader=_refuse)


def _refuse(url, *_):
    raise RuntimeError(f"run.py downloads nothing. Add a stand-in for the loader of {url}.")
