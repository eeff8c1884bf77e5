"""Remote-sensing data with many correlated features."""

import pandas as pd

from geostat_assess.datasets.remote import fetch, from_extra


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
    """
    return _read_rda("maipo").rename(columns={"utmx": "x", "utmy": "y"})


def _read_rda(name: str) -> pd.DataFrame:
    table = from_extra("rdata").read_rda(fetch(f"{name}.rda"), default_encoding="ascii")[name]
    table = table.rename(columns=str).reset_index(drop=True)
    return table.astype(dict.fromkeys(table.select_dtypes("number").columns, float))
