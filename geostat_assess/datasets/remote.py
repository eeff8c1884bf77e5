"""Remote-sensing data with many correlated features, downloaded on first use."""

import os

import pandas as pd

from geostat_assess.errors import InputError

_HOST = "https://raw.githubusercontent.com"
# The repository and commit of each file, and its SHA-256.
_FILES = {
    "gabor": (
        "alexanderbrenning/wiml/48bb0b41fff608655b49013e3b3d010a1684630b",
        "b42a9d55cf07a2894a6a3a33ffeae16eec558ca63df549eca6c4829e2b3c837f",
    ),
    "maipo": (
        "giscience-fsu/sperrorest/b4d2a1426bfcbb2f5630c6182ff946b926f96e4a",
        "dcc977283cf8d556d001a99a617ceff419a0f521cff0b88fb55052048f6d95cf",
    ),
}


def load_rock_glaciers() -> pd.DataFrame:
    """Flow patterns of rock glaciers in the Andes (Brenning, Long and Fieguth 2012).

    From the R package wiml, under GPL-3. The file is kept in the folder ``GEOSTAT_ASSESS_DATA``,
    or else in the user's cache.

    Returns
    -------
    DataFrame
        4,656 cells: ``class`` (True on a flow pattern), ``x``, ``y``, ``area`` ("LN" or "CAT"), six
        terrain attributes and 40 Gabor texture features, whose names begin with ``m30``.
    """
    table = _read("gabor")
    return table.assign(**{"class": table["class"] == "TRUE"})


def load_maipo() -> pd.DataFrame:
    """Fruit-tree crops in the Maipo valley, Chile (Peña and Brenning 2015).

    From the R package sperrorest, under GPL-3, and kept as in `load_rock_glaciers`.

    Returns
    -------
    DataFrame
        7,713 Landsat pixels: ``croptype``, ``field``, ``x``, ``y``, and for each of eight dates i
        the bands ``bi2`` to ``bi7``, ``ndvi0i`` and ``ndwi0i``.
    """
    return _read("maipo").rename(columns={"utmx": "x", "utmy": "y"})


def _read(name: str) -> pd.DataFrame:
    try:
        import pooch
        import rdata
    except ImportError as error:
        raise ImportError(
            f"The {name} data need pooch and rdata. In the project's folder, run: "
            'pip install ".[datasets]"'
        ) from error
    (commit, digest), file = _FILES[name], f"{name}.rda"
    url = f"{_HOST}/{commit}/data/{file}"
    folder = os.environ.get("GEOSTAT_ASSESS_DATA") or pooch.os_cache("geostat-assess")
    try:
        path = pooch.retrieve(url, f"sha256:{digest}", file, folder)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{file} is not in {folder}, or differs, and could not be downloaded ({error}). Save "
            f"{url} there, or set GEOSTAT_ASSESS_DATA to a folder that has it."
        ) from error
    table = rdata.read_rda(path, default_encoding="ascii")[name]
    table = table.rename(columns=str).reset_index(drop=True)
    return table.astype(dict.fromkeys(table.select_dtypes("number").columns, float))
