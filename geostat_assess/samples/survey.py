"""The checked samples that a model is fitted to, and their mean at each location."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.method_limits import THREADED_FITS_FROM
from geostat_assess.notes import Note
from geostat_assess.parallel import worker_count
from geostat_assess.samples.intervals import (
    Intervals,
    informative_rows,
    limit_flags,
    mean_intervals,
)
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import coordinates, error_variances, name_rows, per_row

# The number of folds into which the samples are split when they are held out.
PARTS = 5
_ENOUGH_TESTS = 2_000


@dataclass(frozen=True)
class Survey:
    """The samples, in data units. Those that share a location count as their arithmetic mean."""

    table: pd.DataFrame
    rows: np.ndarray  # the positions of the samples in `table`
    values: np.ndarray  # the limit, where censored or above
    censored: np.ndarray
    above: np.ndarray
    error_variance: np.ndarray
    locations: Locations

    @staticmethod
    def checked(
        table: pd.DataFrame,
        y: Any,
        censored: Any = None,
        above: Any = None,
        error_variance: Any = None,
    ) -> "Survey":
        """The survey from the arguments of a model's ``fit``."""
        values = per_row(table, y, "y")
        if not len(table):
            raise InputError("X has no rows. A model needs at least 1 sample.")
        locations = Locations.of(coordinates(table))
        flags = limit_flags(table, censored, above)
        errors = error_variances(table, error_variance)
        return Survey(table.copy(), np.arange(len(table)), values, *flags, errors, locations)

    def subset(self, rows: np.ndarray, **changes: Any) -> Self:
        """The survey of some of the rows. Its `table` is not copied, and still holds all rows."""
        names = "rows", "values", "censored", "above", "error_variance"
        arrays = {name: getattr(self, name)[rows] for name in names}
        if "locations" not in changes:
            changes["locations"] = self.locations.subset(rows)
        return replace(self, **arrays, **changes)

    def without_hot_spots(self, level: float) -> Self:
        """The background: the locations above `level` say only that it is below their value."""
        hot = (self.intervals.low > level)[self.locations.of_row]
        return replace(self, censored=self.censored | hot, above=self.above & ~hot)

    def table_of(self, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """The coordinates and covariates of the samples, or of some of them."""
        return self.table.iloc[self.rows[rows]]

    @property
    def index(self) -> pd.Index:
        """The rows' labels."""
        return self.table.index[self.rows]

    @property
    def intervals(self) -> Intervals:
        """What is known of the value at each location."""
        return self.means[0]

    @cached_property
    def means(self) -> tuple[Intervals, np.ndarray]:
        """The mean of each location's rows, weighted by precision, and its error variance."""
        rows = Intervals.of(self.values, self.censored, self.above)
        locations = self.locations
        if len(self.values) == len(locations.points):
            return Intervals(*map(locations.average, rows)), locations.average(self.error_variance)
        kept = np.flatnonzero(informative_rows(rows, locations))
        locations = locations.subset(kept)
        shares, noise = locations.pool(self.error_variance[kept])
        return mean_intervals(Intervals(rows.low[kept], rows.high[kept]), locations, shares), noise

    @property
    def notes(self) -> list[str]:
        """What was merged or left out."""
        notes = self.locations.notes(self.index)
        rows = Intervals.of(self.values, self.censored, self.above)
        if (redundant := ~informative_rows(rows, self.locations)).any():
            notes.append(
                Note(
                    "Limits that add nothing to the other results at their location are left out "
                    f"of its mean: {name_rows(self.index, redundant)}.",
                    "idle limits",
                )
            )
        return notes

    def exceeding(self, thresholds: list[float]) -> np.ndarray:
        """Whether each location's mean exceeds each threshold, as (locations, thresholds).

        An entry is 1 if it does, 0 if it does not, and NaN if a limit leaves that unknown.
        """
        return np.column_stack([self.intervals.exceeding(threshold) for threshold in thresholds])

    def held_out_parts(self, seed: int) -> list[np.ndarray]:
        """Masks of the rows to hold out in turn, each with a fifth of the locations.

        A large survey gets only as many of the five as are needed to test enough locations.
        """
        parts = split_into_parts(self.locations.of_row, seed)
        needed = min(PARTS, -(-_ENOUGH_TESTS * PARTS // len(self.locations.points)))
        return [parts == part for part in range(needed) if (parts == part).any()]

    def one_row_each(self, rows: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
        """The locations of some rows, and a table with the first row of each."""
        locations, first = np.unique(self.locations.of_row[rows], return_index=True)
        return locations, self.table_of(rows[first])

    def workers(self, n_jobs: int | None) -> int | None:
        """The `n_jobs` to use for fits to these samples.

        Small fits spend most of their time in Python code, where threads only slow them down.
        """
        threaded = len(self.locations.points) >= THREADED_FITS_FROM
        return n_jobs if threaded else min(worker_count(n_jobs), 1)

    def name_locations(self, locations: Any) -> str:
        """Name the rows at some locations."""
        return name_rows(self.index, self.locations.rows_at(locations))


def split_into_parts(groups: np.ndarray, seed: int | None, count: int = PARTS) -> np.ndarray:
    """Assign whole groups of rows at random to `count` parts, and return each row's part."""
    return (np.random.default_rng(seed).permutation(groups.max() + 1) % count)[groups]
