"""Vector files: choosing a layer and reading its features."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import geopandas as gpd
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geostat_assess.errors import InputError, listing
from geostat_assess.io.crs import declared_crs, fits_degrees
from geostat_assess.io.names import find_name


def list_layers(file: Path) -> dict[str, str]:
    """The geometry type of each layer that has one."""
    with _reading(file):
        return {name: geometry for name, geometry in pyogrio.list_layers(file) if geometry}


def read_layer(
    file: Path, name: str | None, kind: str, option: str
) -> tuple[gpd.GeoDataFrame, list[str]]:
    """The named layer, or the only one that can hold this `kind` of geometry, with notes."""
    layers = list_layers(file)
    if not layers:
        raise InputError(f"{file} holds no geometries. Give a layer of {kind.lower()}s.")
    fitting = [n for n, held in layers.items() if kind in held or held == "Unknown"] or [*layers]
    if name is None and len(fitting) > 1:
        names = listing(map(repr, fitting), limit=30)
        raise InputError(f"{file} holds several layers ({names}). Choose one with {option}.")
    chosen = fitting[0] if name is None else [*layers][find_name(name, [*layers], file, "layer")]
    with _reading(file):
        frame = gpd.read_file(file, layer=chosen)
    if is_json(file) and len(frame) < _listed_features(file):
        raise InputError(f'{file} has features whose "type" is not "Feature". Correct them.')
    note = f"Layer {chosen!r} of {file.name} was read, the only one of {kind.lower()}s."
    return frame, [note] if name is None and len(layers) > 1 else []


def layer_crs(frame: gpd.GeoDataFrame, file: Path) -> pyproj.CRS | None:
    """A layer's CRS. GDAL calls GeoJSON without one longitude and latitude, also in metres."""
    crs = declared_crs(frame.crs)
    if is_json(file) and crs and crs.is_geographic:
        x, y = shapely.get_coordinates(frame.geometry.to_numpy()).T
        return crs if fits_degrees((x, y)) else None
    return crs


def is_json(file: Path) -> bool:
    """Whether a file is GeoJSON or TopoJSON."""
    return file.suffix.lower().endswith("json")


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException, ValueError) as error:
        raise InputError(
            f"{file} cannot be read as a layer: it is damaged, incomplete or of another kind, "
            "such as a raster. Give a GeoPackage, a GeoJSON file in UTF-8, or a Shapefile with "
            "its companion files."
        ) from error


def _listed_features(file: Path) -> int:
    """How many features a GeoJSON file lists. GDAL skips malformed ones without a word."""
    with suppress(ValueError, KeyError, TypeError):
        return len(json.loads(file.read_bytes())["features"])
    return 0
