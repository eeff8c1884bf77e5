"""Splitters for scikit-learn: buffered leave-one-out, random folds and spatial blocks."""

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
from geostat_assess.validation.splitters.groups import HeldOutGroups
from geostat_assess.validation.splitters.knndm import random_folds

Split = tuple[np.ndarray, np.ndarray]
_TILES_PER_FOLD = 3


class _Splitter(BaseCrossValidator):
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}


class BufferedLeaveOneOut(_Splitter):
    """Hold out each location or group in turn, and train on the samples beyond a buffer.

    Parameters
    ----------
    buffer : float
        In coordinate units. Every training sample is strictly farther than this from every test
        sample.

    Examples
    --------
    >>> next(BufferedLeaveOneOut(10).split([[0, 0], [10, 0], [20, 0], [30, 0]]))
    (array([2, 3]), array([0]))
    """

    def __init__(self, buffer: float) -> None:
        require_positive("buffer", buffer, or_zero=True)
        self.buffer = buffer

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits.

        Parameters
        ----------
        X : DataFrame with columns x and y, or array of shape (n, 2 or more)
            The samples. In an array, the first two columns are the coordinates.
        y : ignored
            Accepted for compatibility with scikit-learn.
        groups : array of shape (n,), optional
            Rows with the same label are held out together, as rows at one location always are.

        Returns
        -------
        int
            The number of locations, or of groups. It depends on `X`, which is therefore required.
        """
        return len(HeldOutGroups.of(_required(X), groups).centres)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the training and test rows, in the order of each split's first test row.

        Parameters
        ----------
        X : DataFrame with columns x and y, or array of shape (n, 2 or more)
            The samples. In an array, the first two columns are the coordinates.
        y : ignored
            Accepted for compatibility with scikit-learn.
        groups : array of shape (n,), optional
            Rows with the same label are held out together, as rows at one location always are.

        Yields
        ------
        train, test : arrays of int
            Row positions in `X`.
        """
        held_out = HeldOutGroups.of(X, groups)
        for group in pd.unique(held_out.of_row):
            test = np.flatnonzero(held_out.of_row == group)
            distances = KDTree(held_out.points[test]).query(held_out.points)[0]
            if distances.max() <= self.buffer:
                raise InputError(
                    f"buffer={self.buffer:g} leaves no training sample for "
                    f"{name_rows(held_out.index, test)}: the farthest is {distances.max():g} away. "
                    "Use a smaller buffer or smaller groups."
                )
            yield np.flatnonzero(distances > self.buffer), test


class Partition(_Splitter):
    """Base of the splitters that assign each location or group to one of `n_splits` folds."""

    def __init__(self, n_splits: int = 10, seed: int = 0) -> None:
        require_count("n_splits", n_splits, minimum=2)
        require_count("seed", seed, minimum=0)
        self.n_splits = n_splits
        self.seed = seed

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits.

        Parameters
        ----------
        X, y, groups : ignored
            Accepted for compatibility with scikit-learn.

        Returns
        -------
        int
            The number of folds, `n_splits`.
        """
        return self.n_splits

    def folds(self, X: Any, groups: Any = None) -> np.ndarray:
        """Assign each row to a fold.

        Parameters
        ----------
        X : DataFrame with columns x and y, or array of shape (n, 2 or more)
            The samples. In an array, the first two columns are the coordinates.
        groups : array of shape (n,), optional
            Rows with the same label are held out together, as rows at one location always are.

        Returns
        -------
        int array of shape (n,)
            The fold in which each row is tested, counted from 0.
        """
        held_out = HeldOutGroups.of(X, groups)
        if len(held_out.centres) < self.n_splits:
            raise InputError(
                f"n_splits={self.n_splits} is more than the {len(held_out.centres)} separate "
                "locations or groups. Use fewer splits."
            )
        return self._assign(held_out)[held_out.of_row]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the training and test rows of each fold.

        Parameters
        ----------
        X : DataFrame with columns x and y, or array of shape (n, 2 or more)
            The samples. In an array, the first two columns are the coordinates.
        y : ignored
            Accepted for compatibility with scikit-learn.
        groups : array of shape (n,), optional
            Rows with the same label are held out together, as rows at one location always are.

        Yields
        ------
        train, test : arrays of int
            Row positions in `X`.
        """
        folds = self.folds(X, groups)
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def _assign(self, held_out: HeldOutGroups) -> np.ndarray:
        raise NotImplementedError


class RandomFolds(Partition):
    """Random folds that keep the rows of each location and group together.

    Parameters
    ----------
    n_splits : int
        Number of folds, at least 2.
    seed : int
        Fixes the assignment to folds.

    Examples
    --------
    >>> RandomFolds(2).folds([[0, 0], [0, 0], [5, 0]])
    array([0, 0, 1])
    """

    def _assign(self, held_out: HeldOutGroups) -> np.ndarray:
        return random_folds(len(held_out.centres), self.n_splits, np.random.default_rng(self.seed))


class KMeansBlocks(Partition):
    """Compact spatial folds: the k-means clusters of the locations, or of the group centres.

    Parameters
    ----------
    n_splits : int
        Number of folds, at least 2.
    seed : int
        Fixes the assignment to folds.

    Examples
    --------
    >>> splits = KMeansBlocks(2).split([[0, 0], [1, 0], [50, 0], [51, 0]])
    >>> sorted(test.tolist() for _, test in splits)
    [[0, 1], [2, 3]]
    """

    def _assign(self, held_out: HeldOutGroups) -> np.ndarray:
        distinct = len(Locations.of(held_out.centres).points)
        if distinct < self.n_splits:
            raise InputError(
                f"n_splits={self.n_splits} is more than the {distinct} distinct centres of the "
                "groups. Use fewer splits."
            )
        return KMeans(self.n_splits, n_init=3, random_state=self.seed).fit_predict(held_out.centres)


class Tiles(Partition):
    """Square tiles, assigned to folds so that the folds hold similar numbers of samples.

    Parameters
    ----------
    size : float, optional
        Side of a tile, in coordinate units. Default: a size at which about three tiles per fold
        contain samples.
    n_splits : int
        Number of folds, at least 2.
    seed : int
        Fixes the assignment to folds.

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

    def _assign(self, held_out: HeldOutGroups) -> np.ndarray:
        size = self.size or self._default_size(held_out.centres)
        tile = _tiles(held_out.centres, size)
        rows = np.bincount(tile[held_out.of_row])
        if len(rows) < self.n_splits:
            raise InputError(
                f"With size={size:g} only {len(rows)} tiles hold samples, fewer than "
                f"n_splits={self.n_splits}. Use smaller tiles or fewer splits."
            )
        shuffled = np.random.default_rng(self.seed).permutation(len(rows))
        folds = np.empty(len(rows), dtype=int)
        totals = np.zeros(self.n_splits)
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
