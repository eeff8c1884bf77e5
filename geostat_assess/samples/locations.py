"""The distinct locations of the samples: merging of replicates, and declustering weights."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geostat_assess.notes import Note
from geostat_assess.samples.table import name_rows

_CHANCE_VARIANCE = 0.2  # variance of the declustering weights of random points, at a mean of 1


@dataclass(frozen=True)
class Locations:
    """The distinct locations of some rows, sorted, so that the order of rows never matters."""

    points: np.ndarray  # (locations, 2)
    of_row: np.ndarray  # (rows,), the position of each row's location in `points`
    counts: np.ndarray  # (locations,), the number of rows at each

    @classmethod
    def of(cls, points: np.ndarray) -> "Locations":
        distinct, of_row, counts = np.unique(
            as_complex(points), return_inverse=True, return_counts=True
        )
        return cls(np.column_stack([distinct.real, distinct.imag]), of_row, counts)

    def subset(self, rows: np.ndarray) -> "Locations":
        """The locations of some rows."""
        counts = np.bincount(self.of_row[rows], minlength=len(self.points))
        kept = counts > 0
        of_row = (kept.cumsum() - 1)[self.of_row[rows]]
        return Locations(self.points.compress(kept, axis=0), of_row, counts[kept])

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum (rows,) values by location."""
        return np.bincount(self.of_row, values, len(self.points))

    def lowest(self, values: np.ndarray) -> np.ndarray:
        """The least of (rows,) values by location."""
        lowest = np.full(len(self.points), np.inf)
        np.minimum.at(lowest, self.of_row, values)
        return lowest

    def average(self, values: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """Mean of (rows,) or (rows, m) values by location, with equal or given shares."""
        if len(self.points) == len(values):
            return values.take(self._row_at, axis=0).astype(float, copy=False)
        weights = 1 / self.counts[self.of_row] if shares is None else shares
        if values.ndim == 1:
            return self.total(values * weights)
        return np.column_stack([self.total(column * weights) for column in values.T])

    @cached_property
    def _row_at(self) -> np.ndarray:
        rows = np.empty_like(self.of_row)
        rows[self.of_row] = np.arange(len(rows))
        return rows

    def pool(self, error_variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's share in its location's mean, and the error variance of those means.

        Rows are weighted by the inverse of their error variance. If some rows at a location have no
        error, only they count.
        """
        if len(self.points) == len(error_variance):
            return np.ones(len(error_variance)), self.average(error_variance)
        exact = error_variance == 0
        beside_exact = self.total(exact)[self.of_row] > 0
        precision = np.where(beside_exact, exact, 1 / np.where(exact, 1, error_variance))
        shares = precision / self.total(precision)[self.of_row]
        return shares, self.total(shares**2 * error_variance)

    def rows_at(self, locations: np.ndarray) -> np.ndarray:
        """Mask of the rows at some locations."""
        return np.isin(self.of_row, locations)

    def notes(self, index: pd.Index) -> list[str]:
        """Say which rows were merged."""
        shared = np.flatnonzero(self.counts > 1)
        if not len(shared):
            return []
        rows = self.rows_at(shared)
        places = "1 location" if len(shared) == 1 else f"{len(shared):,} locations"
        return [
            Note(
                f"{rows.sum():,} samples share {places} and were merged into one mean per "
                f"location: {name_rows(index, rows)}.",
                "replicates",
            )
        ]


def as_complex(points: np.ndarray) -> np.ndarray:
    """(n, 2) points as complex numbers, which sort by x and then y and compare as wholes."""
    return np.ascontiguousarray(points, dtype=float).view(complex)[:, 0]


def find_points(points: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Position of each point among sorted, distinct ones, or -1."""
    keys, wanted = as_complex(among), as_complex(points)
    position = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[position] == wanted, position, -1)


def mean_spacing(points: np.ndarray) -> float:
    """The spacing that (n, 2) points would have if they filled their bounding box evenly."""
    sides = np.ptp(points, axis=0)
    return max(math.sqrt(sides.prod() / len(points)), sides.max() / len(points)) or 0.5


def declustering_weights(points: np.ndarray) -> np.ndarray:
    """Cell-declustering weights of (n, 2) points, which sum to 1.

    Each occupied cell has the same total weight. Cells are two mean sample spacings wide, and the
    weights are averaged over 16 origins of the cells.
    """
    scaled = (points - points.min(axis=0)) / (2 * mean_spacing(points))
    weights = np.zeros(len(points))
    for origin in np.ndindex(4, 4):
        cells = Locations.of(np.floor(scaled + (np.array(origin) + 0.37) / 4))
        weights += 1 / (cells.counts[cells.of_row] * len(cells.counts))
    return weights / weights.sum()


def likelihood_weights(points: np.ndarray) -> np.ndarray:
    """Declustering weights that add up to the effective number of samples.

    Even randomly placed points get unequal weights, which only adds noise to a fit. So the weights
    are shrunk towards their mean, to remove the part of their variance that chance explains.
    """
    weights = declustering_weights(points) * len(points)
    weights = 1 + (weights - 1) * max(1 - _CHANCE_VARIANCE / max(weights.var(), 1e-9), 0) ** 0.5
    return weights / np.mean(weights**2)
