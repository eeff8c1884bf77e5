"""Spatial cross-validation for scikit-learn, and the distances that a scheme tests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.model_selection import BaseCrossValidator

from geostat_assess.errors import InputError, require_count, require_positive
from geostat_assess.grid.cells import Cells
from geostat_assess.samples.replicates import Locations
from geostat_assess.samples.table import as_table, coordinates, name_rows
from geostat_assess.validation.knndm import held_out_distances, matched_folds, random_folds

Split = tuple[np.ndarray, np.ndarray]
_TILES_PER_FOLD = 3


@dataclass(frozen=True)
class Units:
    """The sets of rows that are held out together, because a location or a group links them."""

    index: pd.Index
    points: np.ndarray  # (rows, 2)
    of_row: np.ndarray  # (rows,)
    centres: np.ndarray  # (units, 2)

    @classmethod
    def of(cls, X: Any, groups: Any = None) -> "Units":
        table = as_table(X)
        points = _points(table, "X")
        locations = Locations.of(points)
        if groups is None:
            return cls(table.index, points, locations.of_row, locations.points)
        of_row = _linked(locations.of_row, _group_codes(table, groups))
        sums = np.column_stack([np.bincount(of_row, axis) for axis in points.T])
        return cls(table.index, points, of_row, sums / np.bincount(of_row)[:, None])


class _Splitter(BaseCrossValidator):
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}


class BufferedLeaveOneOut(_Splitter):
    """Hold out each location or group in turn, and train on what lies beyond a buffer.

    Parameters
    ----------
    buffer : float
        Every training sample is strictly farther than this from every test sample.

    Examples
    --------
    >>> next(BufferedLeaveOneOut(10).split([[0, 0], [10, 0], [20, 0], [30, 0]]))
    (array([2, 3]), array([0]))
    """

    def __init__(self, buffer: float) -> None:
        require_positive("buffer", buffer, or_zero=True)
        self.buffer = buffer

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of locations, or of groups."""
        return len(Units.of(_required(X), groups).centres)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the training and test rows, in the order of each split's first test row."""
        units = Units.of(X, groups)
        for unit in pd.unique(units.of_row):
            test = np.flatnonzero(units.of_row == unit)
            distances = KDTree(units.points[test]).query(units.points)[0]
            if distances.max() <= self.buffer:
                raise InputError(
                    f"buffer={self.buffer:g} leaves no training sample for "
                    f"{name_rows(units.index, test)}: the farthest is {distances.max():g} away. "
                    "Use a smaller buffer or smaller groups."
                )
            yield np.flatnonzero(distances > self.buffer), test


class _Partition(_Splitter):
    """Puts every unit into one of `n_splits` folds."""

    def __init__(self, n_splits: int = 10, seed: int = 0) -> None:
        require_count("n_splits", n_splits, minimum=2)
        require_count("seed", seed, minimum=0)
        self.n_splits = n_splits
        self.seed = seed

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def folds(self, X: Any, groups: Any = None) -> np.ndarray:
        """The fold of each row, counted from 0."""
        units = Units.of(X, groups)
        if len(units.centres) < self.n_splits:
            raise InputError(
                f"n_splits={self.n_splits} is more than the {len(units.centres)} separate "
                "locations or groups. Use fewer splits."
            )
        return self._assign(units)[units.of_row]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the training and test rows of each fold."""
        folds = self.folds(X, groups)
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def _assign(self, units: Units) -> np.ndarray:
        raise NotImplementedError


class RandomFolds(_Partition):
    """Random folds that keep each location and group together.

    Examples
    --------
    >>> RandomFolds(2).folds([[0, 0], [0, 0], [5, 0]])
    array([0, 0, 1])
    """

    def _assign(self, units: Units) -> np.ndarray:
        return random_folds(len(units.centres), self.n_splits, np.random.default_rng(self.seed))


class KMeansBlocks(_Partition):
    """Compact blocks: the k-means clusters of the locations, or of the centres of the groups.

    Examples
    --------
    >>> splits = KMeansBlocks(2).split([[0, 0], [1, 0], [50, 0], [51, 0]])
    >>> sorted(test.tolist() for _, test in splits)
    [[0, 1], [2, 3]]
    """

    def _assign(self, units: Units) -> np.ndarray:
        distinct = len(Locations.of(units.centres).points)
        if distinct < self.n_splits:
            raise InputError(
                f"n_splits={self.n_splits} is more than the {distinct} distinct centres of the "
                "groups. Use fewer splits."
            )
        return KMeans(self.n_splits, n_init=3, random_state=self.seed).fit_predict(units.centres)


class Tiles(_Partition):
    """Square tiles, dealt to the folds so that these hold similar numbers of samples.

    Parameters
    ----------
    size : float, optional
        Side of a tile. Default: a size at which about three tiles per fold hold samples.
    n_splits, seed : int

    Examples
    --------
    >>> splits = Tiles(10, n_splits=2).split([[0, 0], [9, 9], [10, 0], [15, 5]])
    >>> sorted(test.tolist() for _, test in splits)
    [[0, 1], [2, 3]]
    """

    def __init__(self, size: float | None = None, n_splits: int = 10, seed: int = 0) -> None:
        super().__init__(n_splits, seed)
        if size is not None:
            require_positive("size", size)
        self.size = size

    def _assign(self, units: Units) -> np.ndarray:
        size = self.size or self._default_size(units.centres)
        tile = _tiles(units.centres, size)
        rows = np.bincount(tile[units.of_row])
        if len(rows) < self.n_splits:
            raise InputError(
                f"With size={size:g} only {len(rows)} tiles hold samples, fewer than "
                f"n_splits={self.n_splits}. Use smaller tiles or fewer splits."
            )
        shuffled = np.random.default_rng(self.seed).permutation(len(rows))
        folds, totals = np.empty(len(rows), dtype=int), np.zeros(self.n_splits)
        for number in shuffled[np.argsort(-rows[shuffled], kind="stable")]:
            folds[number] = totals.argmin()
            totals[folds[number]] += rows[number]
        return folds[tile]

    def _default_size(self, centres: np.ndarray) -> float:
        wanted = min(_TILES_PER_FOLD * self.n_splits, len(Locations.of(centres).points))
        size = float(np.ptp(centres, axis=0).max()) or 1.0
        while True:
            size *= 0.9
            if _tiles(centres, size).max() + 1 >= wanted:
                return size


class MatchedFolds(_Partition):
    """Folds whose test-to-training distances resemble those of the map (kNNDM).

    Of random folds and clusterings from coarse to fine, it takes the one nearest to the map's
    prediction distances in Wasserstein distance, after Linnenbrink et al. (2024).

    Parameters
    ----------
    targets : Dataset, DataFrame or array of shape (m, 2)
        The grid to be mapped, or the points to be predicted.
    n_splits, seed : int

    Examples
    --------
    >>> import geostat_assess as ga
    >>> cv = MatchedFolds(ga.datasets.load_meuse_grid(), n_splits=5)
    >>> len(list(cv.split(ga.datasets.load_meuse().X)))
    5
    """

    def __init__(self, targets: Any, n_splits: int = 10, seed: int = 0) -> None:
        super().__init__(n_splits, seed)
        self.targets = targets

    def __repr__(self) -> str:
        return f"MatchedFolds(n_splits={self.n_splits}, seed={self.seed})"

    def _assign(self, units: Units) -> np.ndarray:
        wanted = prediction_distances(units.points, self.targets)
        rng = np.random.default_rng(self.seed)
        return matched_folds(units.points, units.of_row, units.centres, wanted, self.n_splits, rng)


def prediction_distances(X: Any, targets: Any) -> np.ndarray:
    """The distance from each assessed cell of a grid, or each point, to the nearest sample.

    Examples
    --------
    >>> prediction_distances([[0, 0], [10, 0]], [[3, 4], [10, 1]])
    array([5., 1.])
    """
    points = Cells.of(targets).points if isinstance(targets, xr.Dataset) else targets
    return KDTree(_points(X, "X")).query(_points(points, "targets"))[0]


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
    if isinstance(splitter, BufferedLeaveOneOut) and not splitter.buffer and len(units.centres) > 1:
        return _distances_to_other_units(units)
    rows, distances = [], []
    for train, test in splitter.split(X, None, groups):
        rows.append(test)
        distances.append(KDTree(points[train]).query(points[test])[0])
    return np.concatenate(distances)[np.argsort(np.concatenate(rows), kind="stable")]


def _distances_to_other_units(units: Units) -> np.ndarray:
    """Two units differ in some bit of their numbers, so one split per bit parts every pair."""
    bits = range(int(units.of_row.max()).bit_length())
    return np.min([held_out_distances(units.points, units.of_row >> bit & 1) for bit in bits], 0)


def _points(X: Any, argument: str) -> np.ndarray:
    if not len(X):
        raise InputError(f"{argument} has no rows. Pass at least one point.")
    return coordinates(as_table(X))


def _required(X: Any) -> Any:
    if X is None:
        raise InputError("X is None, but the number of splits depends on it. Pass the samples.")
    return X


def _group_codes(table: pd.DataFrame, groups: Any) -> np.ndarray:
    if np.ndim(groups) != 1 or len(groups) != len(table):
        raise InputError(
            f"groups has the shape {np.shape(groups)}. Give one label for each of the "
            f"{len(table):,} rows of X."
        )
    codes = pd.factorize(pd.Series(groups))[0]
    if (codes < 0).any():
        rows = name_rows(table.index, codes < 0)
        raise InputError(f"groups is missing in {rows}. Give each such row a label of its own.")
    return codes


def _linked(location: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Number the connected sets of rows, where sharing a location or a group connects."""
    offset = location.max() + 1
    nodes = offset + group.max() + 1
    links = sparse.coo_array((np.ones(len(group)), (location, offset + group)), (nodes, nodes))
    return connected_components(links, directed=False)[1][location]


def _tiles(points: np.ndarray, size: float) -> np.ndarray:
    """Number the occupied tiles, which start at the lower left corner of the points."""
    return Locations.of((points - points.min(axis=0)) // size).of_row
