"""Nitrate in German groundwater, from CORRECTIV's repository agrarnitrat-scroll-map (MIT)."""

import geopandas as gpd

from geostat_assess.datasets.remote import fetch
from geostat_assess.io.samples import Samples, read_samples

_CRS = 25832
# The file has no flags, but 497 rows have this value: a limit of 0.1 mg/l of nitrogen, as nitrate.
_DETECTION_LIMIT = 0.4427


def load_german_nitrate() -> Samples:
    """The states' monitoring wells, as compiled by CORRECTIV.

    The file is kept in the folder ``GEOSTAT_ASSESS_DATA``, or else in the user's cache.

    Returns
    -------
    Samples
        The 6,066 rows that have a value and a location. ``y`` is the well's median nitrate in
        mg/l, ``X`` has x and y (metres, EPSG:25832), and ``extra`` the ``state``. Values of 0.4427
        are non-detects.
    """
    return read_samples(
        fetch("germany/nitrate.csv"),
        "median",
        crs=4326,
        to_crs=_CRS,
        detection_limits=[_DETECTION_LIMIT],
        extra=["state"],
    )


def load_german_states() -> gpd.GeoDataFrame:
    """The borders of the states, kept as in `load_german_nitrate`.

    Returns
    -------
    GeoDataFrame
        16 rows: the German name as ``state``, and a valid geometry in EPSG:25832.
    """
    layer = gpd.read_file(fetch("germany/bundeslaender.topojson"))
    shapes = layer.geometry.set_crs(4326).to_crs(_CRS).make_valid()
    return gpd.GeoDataFrame({"state": layer["GEN"]}, geometry=shapes)
