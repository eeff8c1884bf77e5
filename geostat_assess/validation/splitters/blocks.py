"""Spatial cross-validation for scikit-learn."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.model_selection import BaseCrossValidator

from geostat_assess.errors import InputError, require_count, require_positive
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import name_rows
from geostat_assess.validation.splitters.groups import Units
from geostat_assess.validation.splitters.knndm import random_folds

Split = tuple[np.ndarray, np.ndarray]
_TILES_PER_FOLD = 3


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


class Partition(_Splitter):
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


class RandomFolds(Partition):
    """Random folds that keep each location and group together.

    Examples
    --------
    >>> RandomFolds(2).folds([[0, 0], [0, 0], [5, 0]])
    array([0, 0, 1])
    """

    def _assign(self, units: Units) -> np.ndarray:
        return random_folds(len(units.centres), self.n_splits, np.random.default_rng(self.seed))


class KMeansBlocks(Partition):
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


class Tiles(Partition):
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


def _required(X: Any) -> Any:
    if X is None:
        raise InputError("X is None, but the number of splits depends on it. Pass the samples.")
    return X


def _tiles(points: np.ndarray, size: float) -> np.ndarray:
    """Number the occupied tiles, which start at the lower left corner of the points."""
    return Locations.of((points - points.min(axis=0)) // size).of_row
