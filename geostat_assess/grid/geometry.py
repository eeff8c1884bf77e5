"""Where a grid's cells lie and how large they are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyproj
import rioxarray  # noqa: F401  (registers the .rio accessor)
import xarray as xr
from affine import Affine

from geostat_assess.errors import InputError, require_positive
from geostat_assess.notes import Note
from geostat_assess.samples.mix_ups import (
    box_around,
    box_text,
    looks_like_degrees,
    require_grid_near_samples,
)

MAX_CELLS = 200_000_000
# National grids and UTM zones stay well inside this; Web Mercator does not.
AREA_TOLERANCE = 0.02
# A grid without a CRS is known to be in metres if its coordinate x has these attributes.
_IN_METRES = {"units": "m"}
_COARSEST_DEGREES = 0.5


def make_grid(bounds: Sequence[float], resolution: float, crs: Any = None) -> xr.Dataset:
    """Make an empty north-up grid of square cells.

    Parameters
    ----------
    bounds : (xmin, ymin, xmax, ymax)
        In the units of `crs`. The grid starts at (xmin, ymax) and is rounded up to whole cells.
    resolution : float
        Cell size, in the units of `crs`.
    crs : EPSG code, anything that pyproj reads, or "local", optional
        A projected CRS. Without one, coordinates are taken as metres, and mapping on the grid is
        refused if they look like degrees. "local" says that they are metres in a local system.

    Returns
    -------
    xarray.Dataset
        The cell centres ``x`` (rising) and ``y`` (falling), with the CRS and no data variables.

    Examples
    --------
    >>> grid = make_grid((0, 0, 30, 20), 10, crs=25832)
    >>> grid.x.values, grid.y.values
    (array([ 5., 15., 25.]), array([15.,  5.]))
    """
    require_positive("resolution", resolution)
    box = np.asarray(bounds, dtype=float)
    if box.shape != (4,) or not np.isfinite(box).all() or (box[2:] <= box[:2]).any():
        raise InputError(f"bounds must be (xmin, ymin, xmax, ymax) with min < max, not {bounds}.")
    width, height = (max(1, math.ceil(side / resolution - 1e-9)) for side in box[2:] - box[:2])
    transform = Affine(resolution, 0, box[0], 0, -resolution, box[3])
    return grid_from_transform(transform, (height, width), crs)


def grid_from_transform(transform: Affine, shape: tuple[int, int], crs: Any) -> xr.Dataset:
    """Make an empty grid of `shape` (rows, columns) that keeps a north-up transform exactly."""
    height, width = shape
    if height * width > MAX_CELLS:
        raise InputError(
            f"The grid would have {height * width:,} cells ({height:,} x {width:,}); the limit is "
            f"{MAX_CELLS:,}. Choose a coarser resolution or a smaller area."
        )
    grid = xr.Dataset(
        coords={
            "y": transform.f + transform.e * (np.arange(height) + 0.5),
            "x": transform.c + transform.a * (np.arange(width) + 0.5),
        }
    )
    if isinstance(crs, str) and crs.casefold() == "local":
        grid = as_site_grid(grid)
    elif crs is not None:
        grid = grid.rio.write_crs(parse_crs(crs))
        metres_per_unit(grid)
    return grid.rio.write_transform(transform)


def as_site_grid(grid: xr.Dataset) -> xr.Dataset:
    """The grid, marked as being in metres although it has no CRS."""
    return grid.assign_coords(x=grid.x.assign_attrs(_IN_METRES))


def grid_frame(grid: xr.Dataset) -> xr.Dataset:
    """The coordinates, CRS and transform of a grid, after checking that it is one."""
    if not (isinstance(grid, xr.Dataset) and {"x", "y"} <= set(grid.indexes)):
        raise InputError(
            "grid must be an xarray Dataset with coordinates x and y, as make_grid and read_grid "
            f"return, not this {type(grid).__name__}."
        )
    metres_per_unit(grid)
    frame = xr.Dataset(coords={"y": grid.y.values, "x": grid.x.values})
    if grid.rio.crs is not None:
        frame = frame.rio.write_crs(grid.rio.crs)
    elif _is_site_grid(grid):
        frame = as_site_grid(frame)
    return frame.rio.write_transform(grid_transform(grid))


def require_overlap(grid: xr.Dataset, samples: np.ndarray) -> list[str]:
    """Check that (n, 2) samples and a grid are in the same projected coordinates.

    Refuses samples far from the grid, and a grid without a CRS if both look like degrees. Returns a
    note if no sample lies on the grid.
    """
    transform = grid_transform(grid)
    half = np.abs([transform.a, transform.e]) / 2
    box = box_around(grid.x.values, grid.y.values) + np.array([-half, half])
    sampled = box_around(*samples.T)
    require_grid_near_samples(box, sampled)
    unit_is_unknown = grid.rio.crs is None and not _is_site_grid(grid)
    both = box_around(*np.vstack([box, sampled]).T)
    if unit_is_unknown and 2 * half.max() <= _COARSEST_DEGREES and looks_like_degrees(both):
        raise InputError(
            f"The grid has no CRS, and it and the samples ({box_text(sampled)}) seem to be in "
            "degrees, which measure neither distance nor area. Use a projected CRS; read_samples "
            "and read_grid choose one for you. For metres on a site grid, give make_grid "
            "crs='local'."
        )
    if ((samples >= box[0]) & (samples <= box[1])).all(axis=1).any():
        return []
    text = "No sample lies on the grid. Check the CRS, and that x and y are not swapped."
    return [Note(text, "no sample on the grid", caution=True)]


def parse_crs(crs: Any) -> pyproj.CRS:
    """Read an EPSG code, WKT, a PROJ string or a CRS object, dropping any vertical axis."""
    try:
        parsed = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise InputError(
            f"crs={crs!r} is not a known CRS. Give an EPSG code such as 4326 or EPSG:25832."
        ) from error
    has_heights = len(parsed.axis_info) > 2 and not parsed.is_geocentric
    return parsed.to_2d() if has_heights else parsed


def metres_per_unit(grid: xr.Dataset) -> float:
    """Length of one coordinate unit in metres. Refuses a grid in degrees."""
    if grid.rio.crs is None:
        return 1.0
    crs = parse_crs(grid.rio.crs)
    if crs.is_geographic:
        raise InputError(
            f"The grid's CRS, {crs.name}, is in degrees, which measure neither distance nor area. "
            "Use a projected CRS; read_grid and read_samples choose one for you."
        )
    return float(crs.axis_info[0].unit_conversion_factor)


def in_metres(grid: xr.Dataset) -> xr.Dataset:
    """The grid with its coordinates in metres. A grid in feet loses its CRS in the conversion."""
    metres = metres_per_unit(grid)
    if metres == 1:
        return grid
    bare = grid.drop_vars(grid.rio.grid_mapping).assign_coords(x=grid.x * metres, y=grid.y * metres)
    return (
        as_site_grid(bare)
        .drop_encoding()
        .rio.write_transform(Affine(*np.multiply(grid_transform(grid)[:6], metres)))
    )


def grid_transform(grid: xr.Dataset | xr.DataArray) -> Affine:
    """The affine transform of the cells: the stored one, unless the grid was cut or thinned."""
    stored = xr.Dataset(coords=grid.drop_vars(["x", "y"]).coords).rio.transform()
    x_step, x_edge = _axis("x", grid.x.values, stored.a, stored.c, stored.is_identity)
    y_step, y_edge = _axis("y", grid.y.values, stored.e, stored.f, stored.is_identity)
    return Affine(x_step, 0, x_edge, 0, y_step, y_edge)


def area_distortion(crs: Any, x: np.ndarray, y: np.ndarray) -> float:
    """Mean ratio of area on the map to area on the ground at points of a projected CRS."""
    crs = parse_crs(crs)
    if not crs.is_projected:
        return 1.0
    step = 100 / crs.axis_info[0].unit_conversion_factor
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    corners = np.array([[0, 1, 1, 0], [0, 0, 1, 1]]) * step
    lon, lat = to_degrees.transform(x[:, None] + corners[0], y[:, None] + corners[1])
    ellipsoid = pyproj.Geod(ellps="WGS84")
    ground = [ellipsoid.polygon_area_perimeter(*ring)[0] for ring in zip(lon, lat, strict=True)]
    return float(100**2 / np.abs(ground).mean())


def cell_area_km2(grid: xr.Dataset, x: np.ndarray, y: np.ndarray) -> tuple[float, list[str]]:
    """Ground area of one cell among those at `x`, `y`, and a note if that is not its map area."""
    area = abs(grid_transform(grid).determinant) * metres_per_unit(grid) ** 2 / 1e6
    if grid.rio.crs is None:
        return area, []
    spread = np.linspace(0, len(x) - 1, min(len(x), 200)).astype(int)
    distortion = area_distortion(grid.rio.crs, x[spread], y[spread])
    if not abs(distortion - 1) > AREA_TOLERANCE:
        return area, []
    return area / distortion, [
        f"The grid's CRS shows areas {distortion:.3g} times their size here, and they were "
        "corrected by that factor. An equal-area or national CRS is more exact."
    ]


def _is_site_grid(grid: xr.Dataset) -> bool:
    return _IN_METRES.items() <= grid.x.attrs.items()


def _axis(
    name: str, centres: np.ndarray, step: float, edge: float, unknown: bool
) -> tuple[float, float]:
    """The step and first edge along one axis: those stored if they match the cell centres."""
    positions = np.arange(len(centres)) + 0.5
    if not unknown and np.abs(edge + step * positions - centres).max() < 1e-6 * abs(step):
        return step, edge
    if len(centres) > 1:
        step = float(centres[-1] - centres[0]) / (len(centres) - 1)
    elif unknown:
        raise InputError(f"The grid has one cell along {name} and no cell size. Use make_grid.")
    edge = float(centres[0]) - step / 2
    if not np.abs(edge + step * positions - centres).max() < 1e-3 * abs(step):
        raise InputError(f"The grid's {name} coordinates are not evenly spaced. Use make_grid.")
    return step, edge
