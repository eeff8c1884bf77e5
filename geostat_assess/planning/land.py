"""The land that a plan is to assess, and a few thousand points that stand for it.

Sums over all cells are replaced by weighted sums over these points, which lie densest where the
designation is in doubt and where a mistake counts most.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import ndtri

from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells
from geostat_assess.samples.mix_ups import SAME_CRS
from geostat_assess.samples.table import coordinates

_CERTAIN = 1e-12
# A cell's doubt is p(1 - p). Each gets this share of the mean on top, so that all land has points.
_LEAST_DOUBT = 0.2
_OVERSAMPLING = 8
_CURVE_BITS = 15
# A sample is taken to inform only the nearest points, so that time and memory stay bounded.
_MOST_INFORMED = 3_000
_MOST_PAIRS = 90_000_000
_PATCHES_INFORMED = 6


@dataclass(frozen=True)
class Land:
    """The assessed cells, with their probabilities of exceeding, their weights and their zones."""

    cells: Cells
    probability: np.ndarray
    weights: np.ndarray | None  # counts, such as people
    zones: Zones

    @cached_property
    def importance(self) -> np.ndarray:
        """The density of points that each cell should get, relative to the mean density."""
        doubt = self.probability * (1 - self.probability) + _CERTAIN
        doubt += _LEAST_DOUBT * doubt.mean()
        importance = doubt / doubt.mean()
        for stakes in filter(lambda own: own is not None, (self.weights, self._share_of_zones())):
            if (at_stake := doubt * stakes).any():
                importance += at_stake / at_stake.mean()
        return importance / importance.mean()

    def points(self, count: int, random: np.random.Generator) -> "LandPoints":
        """Draw points that stand for the land.

        Each lies anywhere in its cell. At the centre it could coincide with a new sample, whose
        nugget would then seem to be known for all the land that the point stands for.
        """
        numbers = in_proportion(self.importance, _OVERSAMPLING * count, random)
        table = self.cells.table_at(numbers)
        table[["x", "y"]] += random.uniform(-0.5, 0.5, (len(table), 2)) * self.cells.step
        kept = along_curve(coordinates(table))[random.integers(_OVERSAMPLING) :: _OVERSAMPLING]
        numbers = numbers[kept]
        sizes = self.cells.count / count / self.importance[numbers]
        return LandPoints(
            table=table.iloc[kept],
            scores=ndtri(self.probability[numbers].astype(float).clip(_CERTAIN, 1 - _CERTAIN)),
            sizes=sizes,
            stakes=sizes if self.weights is None else sizes * self.weights[numbers],
            membership=self.zones.membership.tocsc()[:, self.zones.codes[numbers].astype(int)],
        )

    def _share_of_zones(self) -> np.ndarray | None:
        """The share of its zones that each cell makes up, if there are zones."""
        membership = self.zones.membership[1:]
        if not membership.shape[0]:
            return None
        sizes = membership @ np.bincount(self.zones.codes, minlength=membership.shape[1])
        return (membership.T @ (1 / sizes.clip(1)))[self.zones.codes]


class Patch(NamedTuple):
    """A compact group of points, and the points whose errors a sample in that group reduces.

    Both arrays hold positions among the `LandPoints`, in rising order.
    """

    own: np.ndarray
    informed: np.ndarray


@dataclass(frozen=True)
class LandPoints:
    """Points that stand for the land."""

    table: pd.DataFrame
    scores: np.ndarray  # the normal quantile of the probability of exceeding
    sizes: np.ndarray  # the number of cells that each stands for
    stakes: np.ndarray  # the sum of those cells' weights, or `sizes` if there are no weights
    membership: sparse.csc_array  # (zones, points)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def patches(self) -> list[Patch]:
        """The points in compact groups. If there are few points, they form a single group."""
        points, numbers = self._tree.data, np.arange(len(self))
        informed = min(_MOST_INFORMED, _MOST_PAIRS // len(self))
        if len(self) <= informed:
            return [Patch(numbers, numbers)]
        return [
            Patch(np.sort(own), np.union1d(own, self._tree.query(points[own].mean(0), informed)[1]))
            for own in _halved(points, numbers, informed // _PATCHES_INFORMED)
        ]

    def around(self, locations: np.ndarray) -> list[np.ndarray]:
        """For each patch, the rows of the (n, 2) `locations` that lie in or around it."""
        nearest = self._tree.query(locations)[1]
        each = (np.isin(nearest, patch.informed, kind="table") for patch in self.patches)
        return list(map(np.flatnonzero, each))

    def by_patch(self, locations: np.ndarray) -> list[np.ndarray]:
        """For each patch, the rows of the (n, 2) `locations` whose nearest point is in it."""
        patch_of = np.empty(len(self), dtype=int)
        for number, patch in enumerate(self.patches):
            patch_of[patch.own] = number
        patch_of = patch_of[self._tree.query(locations)[1]]
        ends = np.cumsum(np.bincount(patch_of, minlength=len(self.patches)))
        return np.split(np.argsort(patch_of, kind="stable"), ends[:-1])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(coordinates(self.table))


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of targets, and mark them as being in the samples' CRS."""
    table = pd.concat(tables, ignore_index=True)
    table.attrs[SAME_CRS] = True
    return table


def in_proportion(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw positions in proportion to their weights, by systematic sampling. Some may repeat."""
    totals = np.cumsum(weights, dtype=float)
    return totals.searchsorted((np.arange(count) + random.random()) / count * totals[-1])


def along_curve(points: np.ndarray) -> np.ndarray:
    """The order of (n, 2) points along Morton's curve. Every k-th of them is an even subset."""
    offsets = points - points.min(axis=0)
    column, row = (offsets / (offsets.max() or 1) * (2**_CURVE_BITS - 1)).astype(np.int64).T
    keys = np.zeros(len(points), np.int64)
    for bit in range(_CURVE_BITS):
        keys |= (column >> bit & 1) << 2 * bit | (row >> bit & 1) << 2 * bit + 1
    return np.argsort(keys, kind="stable")


def _halved(points: np.ndarray, numbers: np.ndarray, most: int) -> list[np.ndarray]:
    """Halve some of the points across their longer side, until no group has more than `most`."""
    if len(numbers) <= most:
        return [numbers]
    own = points[numbers]
    halves = np.array_split(numbers[own[:, np.ptp(own, axis=0).argmax()].argsort()], 2)
    return [group for half in halves for group in _halved(points, half, most)]
