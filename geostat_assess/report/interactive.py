"""map.html: the layers of a map in one file, to explore without a network.

Plotly's JavaScript draws the map, and interactive.js chooses what it draws and reads the values
under the pointer. All numbers are formatted here. They travel, with the users' names, as compressed
data that the page only ever shows as text.
"""

import base64
import json
import math
import zlib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from matplotlib.colors import to_rgba_array
from plotly.offline import get_plotlyjs

from geostat_assess.grid.geometry import grid_transform, metres_per_unit
from geostat_assess.grid.storage import WINDOW_CELLS
from geostat_assess.io.spatial.crs import crs_name, declared_crs
from geostat_assess.parallel import slices
from geostat_assess.plotting.display import percent
from geostat_assess.report.layers import (
    Colouring,
    FeatureLayer,
    MapLayer,
    RasterLayer,
    digits_for,
    to_digits,
    with_unit,
)

MAP = "map.html"
# Characters for the data. With Plotly's 5 million, the file stays under 15 MB.
_ROOM = 9_000_000
_LEAST_RASTER_ROOM = 2_000_000
# Characters that a cell can take if the map is as rough as noise.
_PER_NUMBER, _PER_CLASS = 2.6, 0.5
# A browser draws this many cells, and this many corners of polygons, without a noticeable wait.
_MOST_CELLS = 1_000_000
_LONGEST_SIDE = 4_096
_MOST_VERTICES = 60_000


def write_interactive_map(
    folder: Path, layers: Sequence[MapLayer], title: str, author: str | None = None
) -> None:
    """Write map.html, which opens on the first raster. All rasters must lie on one grid."""
    rasters = [layer for layer in layers if isinstance(layer, RasterLayer)]
    named = [layer for layer in layers if isinstance(layer, FeatureLayer) and layer.name_field]
    named = [layer for layer in named if len(layer.features)]
    frame = rasters[0].data
    width, _, left, _, height, top = tuple(grid_transform(frame))[:6]
    metres = metres_per_unit(frame.to_dataset(name="values"))
    decimals = max(0, 3 - math.floor(math.log10(abs(width))))
    points = [_points(layer, decimals) for layer in named if layer.has_points]
    polygons = _polygons([layer for layer in named if not layer.has_points], width, decimals)
    features = _packed(json.dumps({"points": points, "polygons": polygons}).encode())
    stride = _stride(rasters, max(_ROOM - len(features), _LEAST_RASTER_ROOM))
    rows, columns = (-(-side // stride) for side in frame.shape)
    grid = {"left": left, "top": top, "width": width * stride, "height": height * stride}
    grid |= {"rows": rows, "columns": columns, "decimals": max(0, decimals - 2)}
    maps = {"grid": grid, "rasters": [_raster(layer, stride) for layer in rasters]}
    own = files(__package__)
    template = jinja2.Template((own / "interactive.html").read_text("utf-8"), autoescape=True)
    crs = declared_crs(frame.rio.crs)
    page = template.render(
        title=title,
        author=author,
        crs=crs_name(crs) if crs else "the local system",
        cell=f"{abs(width) * metres:,.6g}",
        coarse_cell=f"{abs(width) * metres * stride:,.6g}",
        stride=stride,
        features=features,
        maps=json.dumps(maps).replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
        script=(own / "interactive.js").read_text("utf-8"),
    )
    (folder / MAP).write_bytes(page.encode())


def _stride(rasters: list[RasterLayer], room: int) -> int:
    """How many cells along each side are merged into one, so that the rasters fit."""
    per_cell = sum(_PER_NUMBER if layer.legend.continuous else _PER_CLASS for layer in rasters)
    data = rasters[0].data
    fitting = math.sqrt(data.size / min(room / per_cell, _MOST_CELLS))
    return math.ceil(max(fitting, max(data.shape) / _LONGEST_SIDE))


def _raster(layer: RasterLayer, stride: int) -> dict[str, Any]:
    """Code the cells by their rounded values, and give each code its text and its colour.

    Code 0 is for cells without a value.
    """
    legend = layer.legend
    stops = to_rgba_array(legend.colours) * 255
    if legend.continuous:
        values = _rounded(layer, _coarse_means(layer.data, stride))
        codes, distinct = pd.factorize(values.ravel(), sort=True)
        colours = np.column_stack([np.interp(distinct, legend.values, part) for part in stops.T])
        texts = [
            percent(value) if layer.is_probability else with_unit(f"{value:,.12g}", layer.unit)
            for value in distinct.tolist()
        ]
    else:
        codes = _commonest_classes(layer.data, legend.values, stride).ravel()
        colours, texts = stops, legend.labels
    # The bytes of equal rank lie together, which compresses far better than whole numbers.
    planes = (codes + 1).astype("<u4").view(np.uint8).reshape(-1, 4).T
    used = -(-len(texts).bit_length() // 8) or 1
    palette = np.vstack([np.zeros(4), colours]).round().astype(np.uint8)
    return {
        "title": layer.title,
        "legend": vars(legend),
        "codes": _packed(planes[:used].tobytes()),
        "colours": _packed(palette.tobytes()),
        "texts": _packed(json.dumps(["not assessed", *texts]).encode()),
    }


def _rounded(layer: RasterLayer, values: np.ndarray) -> np.ndarray:
    if not layer.is_probability:
        return to_digits(values, digits_for(layer.legend.values))
    # A probability that is not certain must not be shown as 0% or 100%.
    uncertain = (values > 0) & (values < 1)
    return np.where(uncertain, values.round(3).clip(0.0001, 0.9999), values.round(3))


def _coarse_means(data: xr.DataArray, stride: int) -> np.ndarray:
    """The mean of each square of `stride` cells a side, or NaN if none of them has a value."""
    means = []
    for band in _bands(data, stride):
        filled = np.isfinite(band)
        counts = _square_sums(filled, stride)
        means.append(
            _square_sums(np.where(filled, band, 0), stride) / np.where(counts, counts, np.nan)
        )
    return np.concatenate(means)


def _commonest_classes(data: xr.DataArray, classes: list[int], stride: int) -> np.ndarray:
    """The position in `classes` of each square's commonest class, or -1 if it has none."""
    commonest = []
    for band in _bands(data, stride):
        counts = np.array([_square_sums(band == code, stride) for code in classes])
        commonest.append(np.where(counts.any(axis=0), counts.argmax(axis=0), -1))
    return np.concatenate(commonest)


def _bands(data: xr.DataArray, stride: int) -> Iterator[np.ndarray]:
    """Read a raster in bands that hold whole rows of squares."""
    rows = stride * max(1, WINDOW_CELLS // (stride * data.shape[1]))
    return (data.variable[band].values for band in slices(data.shape[0], rows))


def _square_sums(band: np.ndarray, stride: int) -> np.ndarray:
    rows = np.zeros((-(-len(band) // stride), band.shape[1]), np.result_type(band, np.int32))
    for offset in range(stride):
        part = band[offset::stride]
        rows[: len(part)] += part
    return np.add.reduceat(rows, np.arange(0, band.shape[1], stride), axis=1)


def _points(layer: FeatureLayer, decimals: int) -> dict[str, Any]:
    x, y = shapely.get_coordinates(layer.features.geometry.to_numpy()).round(decimals).T
    return _described(layer) | {"x": x.tolist(), "y": y.tolist(), "shown": layer.shown}


def _polygons(layers: list[FeatureLayer], cell: float, decimals: int) -> list[dict[str, Any]]:
    """Describe layers of polygons. Those with the same shapes, as of two thresholds, become one."""
    merged: dict[bytes, dict[str, Any]] = {}
    for layer in layers:
        shapes = layer.features.geometry.to_numpy()
        own = _described(layer)
        own["colourings"] *= layer.filled
        key = b"".join(shapely.to_wkb(shapes))
        if key in merged:
            merged[key]["colourings"] += own["colourings"]
            merged[key]["details"] += [d for d in own["details"] if d not in merged[key]["details"]]
        else:
            merged[key] = own | {"rings": _rings(shapes, abs(cell) / 10, decimals)}
    return list(merged.values())


def _rings(shapes: np.ndarray, tolerance: float, decimals: int) -> list[list[list[float]]]:
    """Each shape's rings as x, y, x, y, ..., simplified if they have too many vertices."""
    count = shapely.get_num_coordinates(shapes).sum()
    # The tolerance grows to at most 26 cells, because each small ring keeps its last corners.
    for factor in (1, 4, 16, 64, 256):
        if count > _MOST_VERTICES:
            shapes = shapely.simplify(shapes, tolerance * factor)
            count = shapely.get_num_coordinates(shapes).sum()
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    # A hole must run against its outer ring, for the browser to leave it unfilled.
    is_outer = np.diff(part_of_ring, prepend=-1) > 0
    rings = np.where(shapely.is_ccw(rings) == is_outer, rings, shapely.reverse(rings))
    listed: list[list[list[float]]] = [[] for _ in shapes]
    for ring, shape in zip(rings, shape_of_part[part_of_ring], strict=True):
        listed[shape].append(shapely.get_coordinates(ring).round(decimals).ravel().tolist())
    return listed


def _described(layer: FeatureLayer) -> dict[str, Any]:
    return {
        "title": layer.title,
        "names": layer.features[layer.name_field].astype(str).tolist(),
        "details": [(heading, list(texts)) for heading, texts in layer.details.items()],
        "colourings": [_classes(layer, colouring) for colouring in layer.colourings],
    }


def _classes(layer: FeatureLayer, colouring: Colouring) -> dict[str, Any]:
    classes = pd.Index(colouring.legend.values).get_indexer(layer.features[colouring.field])
    return {"title": colouring.title, "legend": vars(colouring.legend), "classes": classes.tolist()}


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 3)).decode()
