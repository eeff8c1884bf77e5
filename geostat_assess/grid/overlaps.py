"""The exact area that polygons share with each cell.

The outlines are cut at the borders of the cells. By Green's theorem, each piece adds the area
between itself and the right side of its cell to that cell, and its height to every cell further
along the row.
"""

import numpy as np
import shapely
import xarray as xr

from geostat_assess.grid.geometry import grid_transform

_DIGITS = 10  # decimals kept of a share; later ones are rounding error


def cell_overlaps(
    shapes: np.ndarray, grid: xr.Dataset | xr.DataArray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find every pair of a polygon and a cell that overlap.

    Returns three arrays with an entry for each pair: the polygon's position in `shapes`, the cell's
    number in row-major order, and the share of the cell that the polygon covers.
    """
    transform, size = grid_transform(grid), np.array([grid.sizes["x"], grid.sizes["y"]])
    origin, step = np.array([transform.c, transform.f]), np.array([transform.a, transform.e])
    shapes = shapely.transform(shapes, lambda points: (points - origin) / step)
    ends = shapely.bounds(shapes).reshape(-1, 2, 2).clip(0, size)
    low = np.floor(ends[:, 0]).astype(int)
    # Each polygon has a window of cells, with room on the right for its heights to cancel.
    sides = np.floor(ends[:, 1]).astype(int) - low + [2, 1]
    starts = np.append(0, np.cumsum(sides.prod(axis=1)))
    owner, middle, height = _pieces(shapes, size)
    cell = (np.floor(middle).astype(int) - low[owner]).clip(0, sides[owner] - [2, 1])
    at = starts[owner] + cell[:, 1] * sides[owner, 0] + cell[:, 0]
    left = height * (middle[:, 0] - low[owner, 0] - cell[:, 0])
    changes = np.bincount(np.r_[at, at + 1], np.r_[height - left, left], starts[-1])
    shares = np.cumsum(changes).round(_DIGITS)
    met = np.flatnonzero(shares > 0)
    polygons = starts.searchsorted(met, side="right") - 1
    row, column = np.divmod(met - starts[polygons], sides[polygons, 0])
    return polygons, (row + low[polygons, 1]) * size[0] + column + low[polygons, 0], shares[met]


def _pieces(shapes: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut the outlines at the cell borders, and return each piece's polygon, middle and height.

    Heights are signed. Pieces outside the grid are moved onto its edge.
    """
    owner, first, last = _edges(shapes)
    every = np.arange(len(owner))
    cuts = [(every, np.zeros(len(every))), (every, np.ones(len(every)))]
    cuts += [_crossings(first[:, axis], last[:, axis], size[axis]) for axis in (0, 1)]
    edge, fraction = map(np.concatenate, zip(*cuts, strict=True))
    order = np.lexsort((fraction, edge))
    edge = edge[order]
    fraction = fraction[order, None]
    points = (first[edge] * (1 - fraction) + last[edge] * fraction).clip(0, size)
    piece = np.flatnonzero(edge[1:] == edge[:-1])
    start, stop = points[piece], points[piece + 1]
    return owner[edge[piece]], (start + stop) / 2, start[:, 1] - stop[:, 1]


def _edges(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The polygon and both ends of each edge, which has the inside on its left."""
    parts, of_part = shapely.get_parts(shapes, return_index=True)
    rings, of_ring = shapely.get_rings(parts, return_index=True)
    outer = np.diff(of_ring, prepend=-1) > 0
    rings = np.where(shapely.is_ccw(rings) == outer, rings, shapely.reverse(rings))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    edge = np.flatnonzero(ring[1:] == ring[:-1])
    return of_part[of_ring[ring[edge]]], points[edge], points[edge + 1]


def _crossings(first: np.ndarray, last: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where edges cross the grid lines 0 to `size` of one axis.

    Returns the edge of each crossing, and the fraction of that edge's length at which it lies.
    """
    low = np.floor(np.minimum(first, last)).clip(-1, size) + 1
    counts = (np.ceil(np.maximum(first, last)).clip(0, size + 1) - low).clip(0).astype(int)
    edge = np.repeat(np.arange(len(first)), counts)
    lines = low[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    return edge, (lines - first[edge]) / (last - first)[edge]
