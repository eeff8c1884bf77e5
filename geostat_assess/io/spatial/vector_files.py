"""Vector files: choosing a layer and reading its features."""

import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import geopandas as gpd
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import find_name
from geostat_assess.io.spatial.crs import declared_crs, fits_degrees


def list_layers(file: Path) -> dict[str, str]:
    """The geometry type of each layer that has one."""
    with _reading(file):
        layers = pyogrio.list_layers(_gdal_path(file))
    return {name: geometry for name, geometry in layers if geometry}


def holds_points(file: Path) -> bool:
    """Whether a file holds only layers of points, or tables without geometry."""
    with suppress(InputError), _reading(file):
        kinds = [geometry or "Point" for _, geometry in pyogrio.list_layers(_gdal_path(file))]
        return bool(kinds) and all("Point" in kind for kind in kinds)
    return False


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
        frame = gpd.read_file(_gdal_path(file), layer=chosen, **_undeclared_encoding(file, chosen))
    _require_row_per_shape(file, chosen)
    if is_json(file) and len(frame) < _listed_features(file):
        raise InputError(f'{file} has features whose "type" is not "Feature". Correct them.')
    note = f"Layer {chosen!r} of {file.name} was read, the only one of {kind.lower()}s."
    return frame, [note] if name is None and len(layers) > 1 else []


def layer_crs(frame: gpd.GeoDataFrame, file: Path) -> pyproj.CRS | None:
    """Return a layer's CRS, or None if it has none.

    GDAL reports WGS 84 for GeoJSON without a CRS, even if the coordinates cannot be degrees.
    """
    crs = declared_crs(frame.crs)
    if is_json(file) and crs and crs.is_geographic:
        x, y = shapely.get_coordinates(frame.geometry.to_numpy()).T
        return crs if fits_degrees((x, y)) else None
    return crs


def is_json(file: Path) -> bool:
    """Whether a file is GeoJSON or TopoJSON."""
    return file.suffix.lower().endswith("json")


def _gdal_path(file: Path) -> str:
    """Use a GDAL virtual path if the name has a "!", which pyogrio reads as an archive's end."""
    if "!" not in str(file):
        return str(file)
    return (
        f"/vsizip/{file}"
        if file.suffix.lower() == ".zip"
        else f"/vsicached?file={quote(str(file))}"
    )


@contextmanager
def _shapefile_parts(file: Path, layer: str) -> Iterator[dict[str, Any]]:
    """The files of a Shapefile by their extensions, also in a zip file or a folder."""
    with ExitStack() as stack:
        paths: list[Any]
        if file.suffix.lower() == ".zip":
            paths = list(zipfile.Path(stack.enter_context(zipfile.ZipFile(file))).iterdir())
        elif file.suffix.lower() in (".shp", ".shx", ".dbf"):
            paths = list(file.parent.iterdir())
        else:
            paths = list(file.iterdir()) if file.is_dir() else []
        yield {p.name[-4:].lower(): p for p in paths if p.name[:-4] == layer}


def _undeclared_encoding(file: Path, layer: str) -> dict[str, str]:
    """Return the option to read a UTF-8 Shapefile that has no .cpg. GDAL assumes Latin-1."""
    with _shapefile_parts(file, layer) as parts:
        if ".cpg" in parts or ".dbf" not in parts:
            return {}
        raw = parts[".dbf"].read_bytes()
    # The header is binary, except for the first 11 of each field's 32 bytes, which hold its name.
    start = int.from_bytes(raw[8:10], "little")
    names = b"".join(raw[at : at + 11] for at in range(32, start - 32, 32))
    with suppress(UnicodeDecodeError):
        (names + raw[start:]).decode("utf-8")
        return {"encoding": "utf-8"}
    return {}


def _require_row_per_shape(file: Path, layer: str) -> None:
    """Refuse a Shapefile with unequal numbers of shapes and rows. GDAL would drop the surplus."""
    with _shapefile_parts(file, layer) as parts:
        if not {".shx", ".dbf"} <= set(parts):
            return
        # The index has a header of 100 bytes and 8 per shape. The table's header counts its rows.
        shapes = (len(parts[".shx"].read_bytes()) - 100) // 8
        with parts[".dbf"].open("rb") as table:
            rows = int.from_bytes(table.read(8)[4:], "little")
    if rows != shapes:
        raise InputError(
            f"{file} has {shapes:,} shapes but {rows:,} rows in {layer}.dbf, so they cannot be "
            "paired. Export it again from a GIS, and do not edit the .dbf in a spreadsheet."
        )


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
    """Count the features that a GeoJSON file lists, since GDAL silently skips malformed ones."""
    with suppress(ValueError, KeyError, TypeError):
        return len(json.loads(file.read_bytes())["features"])
    return 0
