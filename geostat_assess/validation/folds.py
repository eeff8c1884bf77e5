"""The folds of a distance-based validation, which all models share.

What a growing buffer around a sample removes, and how likely each step is.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, require_positive


class Chain(NamedTuple):
    """Folds whose held-out rows are the beginnings of one list."""

    rows: np.ndarray
    folds: np.ndarray
    removed: np.ndarray  # the length of each fold's beginning


class TrainingSet(NamedTuple):
    """Folds that are predicted from the same rows."""

    removed: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class Folds:
    """One test sample per fold. The folds of a chain test samples of one part."""

    table: pd.DataFrame  # sample, buffer, distance, weight, n_train
    chains: list[Chain]
    units: np.ndarray  # per row: what is held out, and resampled, as a whole
    parts: np.ndarray  # per row
    bins: np.ndarray  # edges on the distance that suit these folds
    notes: list[str]

    @property
    def samples(self) -> np.ndarray:
        """The test row of each fold."""
        return self.table["sample"].to_numpy()

    def training_sets(self, wanted: np.ndarray | None = None) -> list[TrainingSet]:
        """The distinct training sets of all folds, or of those in the mask `wanted`."""
        # A set is known by the sum of its rows' random 64-bit tags.
        tags = np.random.default_rng(0).integers(2**64, size=len(self.units), dtype=np.uint64)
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
    """The distinct buffers around one sample."""

    rows: np.ndarray  # by distance, the sample's own unit first
    removed: np.ndarray  # how many of those rows each step removes
    buffer: np.ndarray  # the farthest of them
    distance: np.ndarray  # the nearest row left; infinite if there is none


class Neighborhoods:
    """Finds the steps around any sample, up to a largest buffer."""

    def __init__(self, points: np.ndarray, units: np.ndarray, largest: float) -> None:
        self.points, self.units, self.largest = points, units, largest
        self._tree = KDTree(points)
        order = np.argsort(units, kind="stable")
        self._members = np.split(order, np.cumsum(np.bincount(units))[:-1])

    def steps(self, sample: int) -> Steps:
        """Every buffer that leaves another training set."""
        centre, own = self.points[sample], self._members[self.units[sample]]
        inside = self._tree.query_ball_point(centre, self.largest * (1 + 1e-9), return_length=True)
        count = min(inside + len(own) + 1, len(self.points))
        near = np.atleast_1d(self._tree.query(centre, count)[1])
        near = near[self.units[near] != self.units[sample]]
        distances = np.hypot(*(self.points[near] - centre).T)
        order = np.argsort(distances, kind="stable")
        rows = np.concatenate([own, near[order]])
        distances = np.concatenate([np.zeros(len(own)), distances[order], [np.inf]])
        last = np.flatnonzero((distances[1:] > distances[:-1]) & (distances[:-1] <= self.largest))
        return Steps(rows, last + 1, distances[last], distances[last + 1])


@dataclass(frozen=True)
class Radii:
    """The distribution of the buffer's radius, cut off at `largest`. Uniform if None."""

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
