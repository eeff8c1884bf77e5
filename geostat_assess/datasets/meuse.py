"""Zinc in the flood plain of the Meuse. Credit and terms are in meuse_data/README.md."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from geostat_assess.io.samples.reading import Samples, read_samples
from geostat_assess.io.spatial.grids import read_grid

_FOLDER = Path(__file__).parent / "meuse_data"
_RASTERS = ("dist", "sqrt_dist", "ffreq", "soil")
_CLASSES = ("ffreq", "soil")


def meuse_files() -> dict[str, Path]:
    """The files of the Meuse example, all in EPSG:28992.

    Returns
    -------
    dict
        Paths of "samples" (CSV), "dist", "sqrt_dist", "ffreq", "soil" (GeoTIFF) and "area"
        (GeoJSON).

    Examples
    --------
    >>> meuse_files()["samples"].name
    'samples.csv'
    """
    rasters = {name: _FOLDER / f"{name}.tif" for name in _RASTERS}
    return {"samples": _FOLDER / "samples.csv", **rasters, "area": _FOLDER / "area.geojson"}


def load_meuse() -> Samples:
    """The 155 topsoil samples of Rikken and Van Rijn (1993).

    Returns
    -------
    Samples
        ``y`` is zinc in mg/kg. ``X`` has x, y (metres, EPSG:28992), dist (to the river, scaled
        to 0-1), sqrt_dist, elev (metres above the river bed) and the classes ffreq and soil.

    Examples
    --------
    >>> load_meuse().X.shape
    (155, 7)
    """
    table = meuse_files()["samples"]
    samples = read_samples(
        table, "zinc", crs=28992, covariates=["dist", "elev"], categorical=_CLASSES
    )
    X = samples.X.copy()
    X.insert(3, "sqrt_dist", np.sqrt(X["dist"]))
    return replace(samples, X=X)


def load_meuse_grid() -> xr.Dataset:
    """The 40 m prediction grid of the Meuse example.

    Returns
    -------
    Dataset
        dist, sqrt_dist, ffreq, soil and a mask of 3,103 cells, in EPSG:28992.

    Examples
    --------
    >>> int(load_meuse_grid()["mask"].sum())
    3103
    """
    files = meuse_files()
    return read_grid({name: files[name] for name in _RASTERS}, categorical=_CLASSES)
