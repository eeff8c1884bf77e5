"""Write maps as GeoTIFF and polygons as GeoPackage."""

import io
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import xarray as xr
from rasterio.windows import Window

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.paths import PathLike, sidecars
from geostat_assess.parallel import slices

_BLOCK = 256


def write_raster(path: PathLike, data: xr.DataArray, description: str) -> None:
    """Write a map as a tiled, compressed GeoTIFF.

    Parameters
    ----------
    path : path
        The file, which is replaced if it exists. Overviews and statistics that a GIS has put
        beside it are removed.
    data : DataArray, dimensions y and x
        The map. Boolean and uint8 data are written as uint8 with nodata 255, and all other data
        as float32 with nodata NaN.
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
        "nodata": 255 if classes else np.nan,
        "predictor": 1 if classes else 3,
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
        Path(path).write_bytes(memory.getbuffer())
    for stale in sidecars(Path(path)):
        stale.unlink()


def write_polygons(path: Path, polygons: gpd.GeoDataFrame) -> None:
    """Write a GeoPackage of one layer, named after the file."""
    # The file is built in memory, because GDAL only logs a full disk where Python raises an error.
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        options = {"geometry_type": "MultiPolygon", "promote_to_multi": True}
        polygons.to_file(content, driver="GPKG", layer=path.stem, engine="pyogrio", **options)
    path.write_bytes(content.getbuffer())
