"""Write maps as GeoTIFF, and points and polygons as GeoPackage."""

import io
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import xarray as xr
from rasterio.enums import Resampling
from rasterio.windows import Window

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.paths import PathLike, sidecars
from geostat_assess.parallel import slices

NO_CLASS = 255  # the nodata value of uint8 rasters
_BLOCK = 256


def write_raster(path: PathLike, data: xr.DataArray, description: str) -> None:
    """Write a map as a tiled, compressed GeoTIFF, with overviews above 256 cells a side.

    Parameters
    ----------
    path : path
        The file, which is replaced if it exists. Overviews and statistics that a GIS has put
        beside it are removed.
    data : DataArray, dimensions y and x
        The map. Boolean and uint8 data are written as uint8 with nodata 255, and all other data
        as float32 with nodata NaN. The overviews of uint8 maps pick single cells, so that classes
        stay classes. Those of other maps hold means.
    description : str
        The description of the band, which a GIS shows as its name.

    Examples
    --------
    >>> from geostat_assess import read_grid
    >>> from geostat_assess.datasets import meuse_files
    >>> grid = read_grid({"dist": meuse_files()["dist"]})
    >>> write_raster("dist.tif", grid["dist"], "Distance to the river")  # doctest: +SKIP
    """
    if set(data.dims) != {"y", "x"}:
        raise InputError(f"A raster needs the dimensions y and x, not {data.dims}. Select one map.")
    classes = data.dtype in (np.uint8, np.bool_)
    height, width = data.sizes["y"], data.sizes["x"]
    profile = {
        "height": height,
        "width": width,
        "dtype": "uint8" if classes else "float32",
        "crs": data.rio.crs,
        "transform": grid_transform(data),
        "nodata": NO_CLASS if classes else np.nan,
        "predictor": 1 if classes else 3,
        "zlevel": 1,  # twice as fast as the default, and a map of numbers grows by only 2%
        "blockxsize": _BLOCK,
        "blockysize": _BLOCK,
    }
    # GDAL only logs a failed flush, so a full disk would go unnoticed if it wrote the file itself.
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", count=1, tiled=True, compress="deflate", **profile) as target:
            target.set_band_description(1, description)
            for rows in slices(height, _BLOCK):
                band = data.variable.isel(y=rows).transpose("y", "x").values
                window = Window.from_slices(rows, (0, width))
                target.write(band.astype(profile["dtype"]), 1, window=window)
            # Each overview halves the last, until one fits into a single tile.
            halvings = ((max(height, width) - 1) // _BLOCK).bit_length()
            if factors := [2**level for level in range(1, halvings + 1)]:
                target.build_overviews(factors, Resampling["nearest" if classes else "average"])
        Path(path).write_bytes(memory.getbuffer())
    for stale in sidecars(Path(path)):
        stale.unlink()


def write_features(path: Path, features: gpd.GeoDataFrame) -> None:
    """Write points or polygons as a GeoPackage of one layer, named after the file."""
    are_points = len(features) > 0 and features.geometry.iloc[0].geom_type == "Point"
    # The file is built in memory, because GDAL only logs a full disk where Python raises an error.
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        features.to_file(
            content,
            driver="GPKG",
            layer=path.stem,
            engine="pyogrio",
            geometry_type="Point" if are_points else "MultiPolygon",
            promote_to_multi=not are_points,
            # Older versions of QGIS warn that they may not understand a later one.
            dataset_options={"VERSION": "1.2"},
        )
    path.write_bytes(content.getbuffer())
