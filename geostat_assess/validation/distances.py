"""The distances over which a map must predict, and those that a validation scheme tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy.spatial import KDTree

from geostat_assess.errors import InputError
from geostat_assess.grid.cells import Cells
from geostat_assess.samples.mix_ups import require_near_samples
from geostat_assess.samples.table import COORDINATES, has_geometry, require_projected
from geostat_assess.validation.splitters.blocks import (
    BufferedLeaveOneOut,
    KMeansBlocks,
    RandomFolds,
)
from geostat_assess.validation.splitters.groups import HeldOutGroups, checked_points
from geostat_assess.validation.splitters.knndm import held_out_distances

_POLYGON_POINTS = 10_000
_MOST_TRIED = 4_000_000
_MOST_CELLS = 500_000


def prediction_distances(X: Any, targets: Any) -> np.ndarray:
    """Compute the distance from each prediction target to the nearest sample.

    Parameters
    ----------
    X : DataFrame with columns x and y, or array of shape (n, 2 or more)
        The samples. In an array, the first two columns are the coordinates.
    targets : Dataset, polygons, DataFrame or array of shape (m, 2)
        A grid, an area or points, in the samples' CRS. A grid gives its assessed cells, and
        polygons give about 10,000 evenly spaced points inside them.

    Returns
    -------
    array of shape (m,)
        One distance per cell or point, in coordinate units.

    Examples
    --------
    >>> prediction_distances([[0, 0], [10, 0]], [[3, 4], [10, 1]])
    array([5., 1.])
    """
    samples = checked_points(X, "X")
    points = checked_points(_target_points(targets), "targets")
    require_near_samples(pd.DataFrame(points, columns=COORDINATES), samples)
    return KDTree(samples).query(points)[0]


def typical_cells(cells: Cells) -> pd.DataFrame:
    """The table of all assessed cells, or of a random selection if they are very many."""
    if cells.count <= _MOST_CELLS:
        return cells.table
    random = np.random.default_rng(0)
    share = _MOST_CELLS / cells.count
    return pd.concat(
        [cells.table_of(rows).sample(frac=share, random_state=random) for rows in cells.tiles],
        ignore_index=True,
    )


def validation_distances(X: Any, cv: Any = None, groups: Any = None) -> pd.DataFrame:
    """Compute the distance from each test sample to its nearest training sample.

    Compare these with `prediction_distances` to see whether a validation scheme represents a map.

    Parameters
    ----------
    X : DataFrame with columns x and y, or array of shape (n, 2 or more)
        The samples. In an array, the first two columns are the coordinates.
    cv : splitter or dict of splitters by name, optional
        Default: "leave-one-out", "random 10-fold" and "10 k-means blocks", with fewer folds if
        there are fewer than 10 locations or groups.
    groups : array of shape (n,), optional
        Rows with the same label are held out together, as rows at one location always are.

    Returns
    -------
    DataFrame
        ``scheme`` and ``distance``, in coordinate units. Within a scheme, the rows are in the order
        of `X`.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> distances = validation_distances(ga.datasets.load_meuse().X)
    >>> round(float(distances.query("scheme == 'leave-one-out'").distance.mean()), 1)
    111.7
    """
    held_out = HeldOutGroups.of(X, groups)
    if cv is None:
        count = max(2, min(10, len(held_out.centres)))
        cv = {
            "leave-one-out": BufferedLeaveOneOut(0),
            f"random {count}-fold": RandomFolds(count),
            f"{count} k-means blocks": KMeansBlocks(count),
        }
    schemes = cv if isinstance(cv, Mapping) else {repr(cv): cv}
    frames = [
        pd.DataFrame({"scheme": name, "distance": _distances(splitter, X, groups, held_out)})
        for name, splitter in schemes.items()
    ]
    return pd.concat(frames, ignore_index=True)


def _target_points(targets: Any) -> Any:
    if isinstance(targets, xr.Dataset):
        return Cells.of(targets).points
    if isinstance(targets, shapely.Geometry):
        return _points_in(targets) if targets.area else shapely.get_coordinates(targets)
    if has_geometry(targets) and (shapely.get_dimensions(targets.geometry.array) == 2).any():
        require_projected(targets.geometry)
        return _points_in(shapely.union_all(shapely.make_valid(targets.geometry.to_numpy())))
    return targets


def _points_in(area: shapely.Geometry) -> np.ndarray:
    """Lay one square lattice over all parts of an area, so that each is weighted by its size."""
    parts = shapely.get_parts(area)
    boxes = shapely.area(shapely.envelope(parts)).sum()
    spacing = np.sqrt(max(area.area / _POLYGON_POINTS, boxes / _MOST_TRIED))
    patterns = []
    for part in parts:
        first, last = np.ceil(np.reshape(part.bounds, (2, 2)) / spacing - 0.5)
        x, y = np.meshgrid(
            *((np.arange(a, b) + 0.5) * spacing for a, b in zip(first, last, strict=True))
        )
        inside = shapely.contains_xy(part, x, y)
        patterns.append(np.column_stack([x[inside], y[inside]]))
    return np.concatenate(patterns)


def _distances(splitter: Any, X: Any, groups: Any, held_out: HeldOutGroups) -> np.ndarray:
    if not hasattr(splitter, "get_n_splits"):
        raise InputError(f"cv must be a splitter such as KMeansBlocks(10), not {splitter!r}.")
    points = held_out.points
    if isinstance(splitter, BufferedLeaveOneOut) and len(held_out.centres) > 1:
        found = (
            _distances_beyond(held_out, splitter.buffer)
            if splitter.buffer
            else _distances_to_other_groups(held_out)
        )
        if np.isfinite(found).all():  # otherwise the splitter says what is wrong
            return found
    rows = []
    distances = []
    for train, test in splitter.split(X, None, groups):
        rows.append(test)
        distances.append(KDTree(points[train]).query(points[test])[0])
    return np.concatenate(distances)[np.argsort(np.concatenate(rows), kind="stable")]


def _distances_to_other_groups(held_out: HeldOutGroups) -> np.ndarray:
    """The distance from each row to the nearest row of another group.

    The numbers of any two groups differ in some bit, so one two-fold split per bit separates every
    pair. That needs far fewer k-d trees than one per group.
    """
    bits = range(int(held_out.of_row.max()).bit_length())
    return np.min(
        [held_out_distances(held_out.points, held_out.of_row >> bit & 1) for bit in bits], 0
    )


def _distances_beyond(held_out: HeldOutGroups, buffer: float) -> np.ndarray:
    """The distance from each row to the nearest sample outside its group's buffer.

    If the buffer removes m samples, that sample is among the row's m + 1 nearest.
    """
    tree = KDTree(held_out.points)
    found = np.empty(len(held_out.points))
    for rows in pd.Series(held_out.of_row).groupby(held_out.of_row).indices.values():
        tests = held_out.points[rows]
        removed = np.unique(np.concatenate(tree.query_ball_point(tests, buffer)))
        distances, nearest = tree.query(tests, len(removed) + 1)
        found[rows] = np.where(np.isin(nearest, removed), np.inf, distances).min(axis=1)
    return found
