"""The folds of a distance-based validation, and the buffers and weights that define them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, require_positive

_SORTED_UP_TO = 500  # samples; to sort them all is then quicker than to search a tree


class Chain(NamedTuple):
    """Nested folds: each holds out the first so many of `rows`."""

    rows: np.ndarray
    folds: np.ndarray
    removed: np.ndarray  # how many of the rows each fold holds out


class TrainingSet(NamedTuple):
    """Folds that are predicted from the same rows."""

    removed: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class Folds:
    """The folds that all models share, each with one test sample.

    The samples are also split into random parts, which kriging leaves out in turn to fit its
    parameters. All test samples of a chain belong to the same part.
    """

    table: pd.DataFrame  # sample, buffer, distance, weight, n_train
    chains: list[Chain]
    group_of_row: np.ndarray  # a group is held out, and resampled, as a whole
    parts: np.ndarray  # the part of each row
    bins: np.ndarray  # default edges of the distance bins
    notes: list[str]

    @property
    def samples(self) -> np.ndarray:
        """The test row of each fold."""
        return self.table["sample"].to_numpy()

    def training_sets(self, wanted: np.ndarray | None = None) -> list[TrainingSet]:
        """The distinct training sets of all folds, or of those in the mask `wanted`."""
        # The sum of random 64-bit tags is a hash of the removed rows that ignores their order.
        tags = np.random.default_rng(0).integers(
            2**64, size=len(self.group_of_row), dtype=np.uint64
        )
        found: dict[int, tuple[np.ndarray, list[int]]] = {}
        for chain in self.chains:
            keys = np.cumsum(tags[chain.rows])[chain.removed - 1]
            for fold, size, key in zip(
                chain.folds.tolist(), chain.removed, keys.tolist(), strict=True
            ):
                if wanted is None or wanted[fold]:
                    found.setdefault(key, (chain.rows[:size], []))[1].append(fold)
        return [TrainingSet(rows, np.array(folds)) for rows, folds in found.values()]


class Steps(NamedTuple):
    """The buffers around one sample. There is a step wherever the growing buffer removes rows."""

    rows: np.ndarray  # ordered by distance, with the sample's own group first
    removed: np.ndarray  # how many of those rows each step removes
    buffer: np.ndarray  # distance to the farthest removed row of another group, or 0
    distance: np.ndarray  # distance to the nearest remaining row; infinite if there is none


class Neighborhoods:
    """Finds the steps around any sample, up to a largest buffer."""

    def __init__(self, points: np.ndarray, group_of_row: np.ndarray, largest: float) -> None:
        self.points = points
        self.group_of_row = group_of_row
        self.largest = largest
        self._tree = KDTree(points)
        self._axes = np.array(points.T, order="C")
        order = np.argsort(group_of_row, kind="stable")
        self._rows_of_group = np.split(order, np.cumsum(np.bincount(group_of_row))[:-1])

    def steps(self, sample: int) -> Steps:
        """Find every buffer around the sample that gives a different training set."""
        own = self._rows_of_group[self.group_of_row[sample]]
        near = self._candidates(self.points[sample], len(own))
        near = near[self.group_of_row[near] != self.group_of_row[sample]]
        x, y = self._axes
        distances = np.hypot(x[near] - x[sample], y[near] - y[sample])
        order = distances.argsort(kind="stable")
        rows = np.concatenate([own, near[order]])
        distances = np.concatenate([np.zeros(len(own)), distances[order], [np.inf]])
        last = np.flatnonzero((distances[1:] > distances[:-1]) & (distances[:-1] <= self.largest))
        return Steps(rows, last + 1, distances[last], distances[last + 1])

    def gaps(self, samples: np.ndarray) -> np.ndarray:
        """The distance from each of the samples to the nearest row of another group."""
        groups = self.group_of_row
        count = np.bincount(groups)[groups[samples]].max() + 1
        distances, near = self._tree.query(self.points[samples], count)
        return np.where(groups[near] == groups[samples, None], np.inf, distances).min(axis=1)

    def _candidates(self, centre: np.ndarray, own: int) -> np.ndarray:
        """Rows that include the largest buffer, and one more than the `own` rows of a group."""
        if len(self.points) <= _SORTED_UP_TO:
            return np.arange(len(self.points))
        inside = self._tree.query_ball_point(centre, self.largest * (1 + 1e-9), return_length=True)
        return np.atleast_1d(self._tree.query(centre, min(inside + own + 1, len(self.points)))[1])


@dataclass(frozen=True)
class Radii:
    """The distribution of the buffer radius, truncated at `largest`. None means uniform."""

    distribution: Any
    largest: float

    @classmethod
    def of(cls, distribution: Any, largest: float | None, default: float) -> "Radii":
        if distribution is not None and not hasattr(distribution, "cdf"):
            raise InputError(f"radii must be a SciPy distribution, not {distribution!r}.")
        if largest is None:
            largest = default if distribution is None else float(distribution.ppf(1))
        require_positive("max_distance", largest, or_zero=True)
        if distribution is not None and not distribution.cdf(largest) > 0:
            raise InputError(f"radii has no probability up to max_distance={largest:g}. Raise it.")
        return cls(distribution, float(largest))

    def probability(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """P(low <= radius < high)."""
        return self._below(high) - self._below(low)

    def _below(self, radius: np.ndarray) -> np.ndarray:
        if self.distribution is None:
            return np.minimum(radius / self.largest, 1) if self.largest else 1.0 * (radius > 0)
        inner = np.minimum(np.nextafter(radius, -np.inf), self.largest)
        share = self.distribution.cdf(inner) / self.distribution.cdf(self.largest)
        return np.where(radius > 0, share, 0)
