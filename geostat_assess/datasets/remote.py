"""Example data that are downloaded on first use, from fixed commits of public repositories.

The nitrate in German groundwater comes from CORRECTIV's repository agrarnitrat-scroll-map (MIT).
The rock glaciers and the Maipo crops are remote-sensing data with many correlated features.
"""

import os
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import geopandas as gpd
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.extras import import_extra
from geostat_assess.io.samples.reading import Samples, read_samples

_HOST = "https://raw.githubusercontent.com"
_CORRECTIV = "correctiv/agrarnitrat-scroll-map/330d5bffe405017e5fbe289531acf261b36a1138"
# The repository, commit and SHA-256 of each file, by its path in the data folder.
_FILES = {
    "gabor.rda": (
        "alexanderbrenning/wiml/48bb0b41fff608655b49013e3b3d010a1684630b",
        "b42a9d55cf07a2894a6a3a33ffeae16eec558ca63df549eca6c4829e2b3c837f",
    ),
    "maipo.rda": (
        "giscience-fsu/sperrorest/b4d2a1426bfcbb2f5630c6182ff946b926f96e4a",
        "dcc977283cf8d556d001a99a617ceff419a0f521cff0b88fb55052048f6d95cf",
    ),
    "germany/nitrate.csv": (
        _CORRECTIV,
        "9aa9ae2ac7576a1e8ee6f84ab6c0b7bbb5d371bf73dfeaa92cd80c0ed24cf556",
    ),
    "germany/bundeslaender.topojson": (
        _CORRECTIV,
        "1f1800a24ae7a55b2542592440998fc5b964ad7a633eca53452ccaad715fe236",
    ),
}
_CRS = 25832
# The file has no flags, but 497 rows have this value: a limit of 0.1 mg/l of nitrogen, as nitrate.
_DETECTION_LIMIT = 0.4427


def load_german_nitrate() -> Samples:
    """Nitrate in the monitoring wells of the German states, as compiled by CORRECTIV.

    The file is kept in the folder ``GEOSTAT_ASSESS_DATA``, or else in the user's cache.

    Returns
    -------
    Samples
        The 6,066 rows that have a value and a location. ``y`` is the well's median nitrate in
        mg/l, ``X`` has x and y (metres, EPSG:25832), and ``extra`` the ``state``. Values of 0.4427
        are non-detects.

    Examples
    --------
    >>> load_german_nitrate().X.shape  # doctest: +SKIP
    (6066, 2)
    """
    wells = read_samples(
        fetch("germany/nitrate.csv"),
        "median",
        crs=4326,
        to_crs=_CRS,
        detection_limits=[_DETECTION_LIMIT],
        extra=["state"],
    )
    # The file leaves this column empty for the 251 wells of one state.
    return replace(wells, extra=wells.extra.fillna({"state": "Schleswig-Holstein"}))


def load_german_states() -> gpd.GeoDataFrame:
    """The borders of the German states, downloaded and stored as in `load_german_nitrate`.

    Returns
    -------
    GeoDataFrame
        16 rows: the German name as ``state``, and a valid geometry in EPSG:25832.

    Examples
    --------
    >>> len(load_german_states())  # doctest: +SKIP
    16
    """
    layer = gpd.read_file(fetch("germany/bundeslaender.topojson"))
    shapes = layer.geometry.set_crs(4326).to_crs(_CRS).make_valid()
    return gpd.GeoDataFrame({"state": layer["GEN"]}, geometry=shapes)


def load_rock_glaciers() -> pd.DataFrame:
    """Flow patterns of rock glaciers in the Andes (Brenning, Long and Fieguth 2012).

    From the R package wiml, under GPL-3. The file is kept in the folder ``GEOSTAT_ASSESS_DATA``,
    or else in the user's cache.

    Returns
    -------
    DataFrame
        4,656 cells: ``class`` (True on a flow pattern), ``x``, ``y``, ``area`` ("LN" or "CAT"), six
        terrain attributes and 40 Gabor texture features, whose names begin with ``m30``.

    Examples
    --------
    >>> len(load_rock_glaciers())  # doctest: +SKIP
    4656
    """
    table = _read_rda("gabor")
    return table.assign(**{"class": table["class"] == "TRUE"})


def load_maipo() -> pd.DataFrame:
    """Fruit-tree crops in the Maipo valley, Chile (Peña and Brenning 2015).

    From the R package sperrorest, under GPL-3, and kept as in `load_rock_glaciers`.

    Returns
    -------
    DataFrame
        7,713 Landsat pixels: ``croptype``, ``field``, ``x``, ``y``, and for each of eight dates i
        the bands ``bi2`` to ``bi7``, ``ndvi0i`` and ``ndwi0i``.

    Examples
    --------
    >>> len(load_maipo())  # doctest: +SKIP
    7713
    """
    return _read_rda("maipo").rename(columns={"utmx": "x", "utmy": "y"})


def fetch(name: str) -> Path:
    """The path of a file in the data folder, which is downloaded if it is missing or altered."""
    (commit, digest), path = _FILES[name], _place(name)
    url = f"{_HOST}/{commit}/data/{path.name}"
    pooch = from_extra("pooch")
    try:
        pooch.retrieve(url, f"sha256:{digest}", path.name, path.parent)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path.name} is not in {path.parent}, or differs, and could not be downloaded "
            f"({error}). Save {url} there, or set GEOSTAT_ASSESS_DATA to a folder that has {name}."
        ) from error
    return path


def is_stored(name: str) -> bool:
    """Whether the data folder has the file, unchanged."""
    path = _place(name)
    return path.is_file() and from_extra("pooch").file_hash(str(path)) == _FILES[name][1]


def from_extra(module: str) -> ModuleType:
    """Import a library of the extra ``datasets``, or say how to install it."""
    return import_extra(module, "datasets", f"These data need {module}")


def _place(name: str) -> Path:
    folder = os.environ.get("GEOSTAT_ASSESS_DATA") or from_extra("pooch").os_cache("geostat-assess")
    return Path(folder, name).expanduser()


def _read_rda(name: str) -> pd.DataFrame:
    table = from_extra("rdata").read_rda(fetch(f"{name}.rda"), default_encoding="ascii")[name]
    table = table.rename(columns=str).reset_index(drop=True)
    return table.astype(dict.fromkeys(table.select_dtypes("number").columns, float))
