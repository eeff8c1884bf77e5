"""The distances that a map must bridge, and those that a validation scheme tests."""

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
from geostat_assess.validation.splitters.groups import Units, checked_points
from geostat_assess.validation.splitters.knndm import held_out_distances

_POLYGON_POINTS, _MOST_TRIED = 10_000, 4_000_000


def prediction_distances(X: Any, targets: Any) -> np.ndarray:
    """The distance from each assessed cell of a grid, or each point, to the nearest sample.

    Polygons as `targets` stand for about 10,000 evenly spaced points inside them.

    Examples
    --------
    >>> prediction_distances([[0, 0], [10, 0]], [[3, 4], [10, 1]])
    array([5., 1.])
    """
    samples, points = checked_points(X, "X"), checked_points(_target_points(targets), "targets")
    require_near_samples(pd.DataFrame(points, columns=COORDINATES), samples)
    return KDTree(samples).query(points)[0]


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
    """One square pattern over all parts of an area, so that each counts by its size."""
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


def validation_distances(X: Any, cv: Any = None, groups: Any = None) -> pd.DataFrame:
    """The distance from each test sample to its nearest training sample.

    Parameters
    ----------
    X : DataFrame with columns x and y, or array of shape (n, 2 or more)
    cv : splitter or dict of splitters by name, optional
        Default: "leave-one-out", "random 10-fold" and "10 k-means blocks", with fewer folds if
        there are fewer than 10 locations or groups.
    groups : array of shape (n,), optional

    Returns
    -------
    DataFrame
        ``scheme`` and ``distance``, each scheme in the order of the rows of `X`.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> distances = validation_distances(ga.datasets.load_meuse().X)
    >>> round(float(distances.query("scheme == 'leave-one-out'").distance.mean()), 1)
    111.7
    """
    units = Units.of(X, groups)
    if cv is None:
        count = max(2, min(10, len(units.centres)))
        cv = {
            "leave-one-out": BufferedLeaveOneOut(0),
            f"random {count}-fold": RandomFolds(count),
            f"{count} k-means blocks": KMeansBlocks(count),
        }
    schemes = cv if isinstance(cv, Mapping) else {repr(cv): cv}
    frames = [
        pd.DataFrame({"scheme": name, "distance": _distances(splitter, X, groups, units)})
        for name, splitter in schemes.items()
    ]
    return pd.concat(frames, ignore_index=True)


def _distances(splitter: Any, X: Any, groups: Any, units: Units) -> np.ndarray:
    if not hasattr(splitter, "get_n_splits"):
        raise InputError(f"cv must be a splitter such as KMeansBlocks(10), not {splitter!r}.")
    points = units.points
    if isinstance(splitter, BufferedLeaveOneOut) and len(units.centres) > 1:
        found = (
            _distances_beyond(units, splitter.buffer)
            if splitter.buffer
            else _distances_to_other_units(units)
        )
        if np.isfinite(found).all():  # otherwise the splitter says what is wrong
            return found
    rows, distances = [], []
    for train, test in splitter.split(X, None, groups):
        rows.append(test)
        distances.append(KDTree(points[train]).query(points[test])[0])
    return np.concatenate(distances)[np.argsort(np.concatenate(rows), kind="stable")]


def _distances_to_other_units(units: Units) -> np.ndarray:
    """Two units differ in some bit of their numbers, so one split per bit parts every pair."""
    bits = range(int(units.of_row.max()).bit_length())
    return np.min([held_out_distances(units.points, units.of_row >> bit & 1) for bit in bits], 0)


def _distances_beyond(units: Units, buffer: float) -> np.ndarray:
    """Of a row's m + 1 nearest samples, one is not among the m that its unit's buffer removes."""
    tree, found = KDTree(units.points), np.empty(len(units.points))
    for rows in pd.Series(units.of_row).groupby(units.of_row).indices.values():
        tests = units.points[rows]
        removed = np.unique(np.concatenate(tree.query_ball_point(tests, buffer)))
        distances, nearest = tree.query(tests, len(removed) + 1)
        found[rows] = np.where(np.isin(nearest, removed), np.inf, distances).min(axis=1)
    return found
