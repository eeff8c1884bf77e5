"""Write polygons."""

import io
import warnings
from pathlib import Path

import geopandas as gpd


def write_polygons(path: Path, polygons: gpd.GeoDataFrame) -> None:
    """Write a GeoPackage of one layer, named after the file."""
    # Through memory, so that a full disk is Python's error to raise and not GDAL's to log.
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        options = {"geometry_type": "MultiPolygon", "promote_to_multi": True}
        polygons.to_file(content, driver="GPKG", layer=path.stem, engine="pyogrio", **options)
    path.write_bytes(content.getbuffer())
