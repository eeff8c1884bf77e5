"""The checked samples that a kriging model is fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.kriging.intervals import (
    Intervals,
    informative_rows,
    limit_flags,
    mean_intervals,
)
from geostat_assess.parallel import worker_count
from geostat_assess.samples.drift import Drift, DriftTerms, has_full_rank
from geostat_assess.samples.replicates import Locations
from geostat_assess.samples.table import (
    coordinates,
    error_variances,
    name_rows,
    per_row,
)
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizers

_THREADED_FROM = 300


class Merged(NamedTuple):
    """The samples by location."""

    intervals: Intervals
    noise: np.ndarray  # variance of the measurement error, in data units
    drift: np.ndarray


@dataclass(frozen=True)
class Training:
    """Rows in data units, and how they merge into one datum per location."""

    table: pd.DataFrame
    terms: DriftTerms | None
    rows: np.ndarray  # of the table
    values: np.ndarray  # the limit, where censored or above
    censored: np.ndarray
    above: np.ndarray
    error_variance: np.ndarray
    locations: Locations
    drift: Drift
    drift_matrix: np.ndarray
    factorizers: Factorizers = field(default_factory=Factorizers)
    level: float | None = None  # values at or below it are treated as non-detects

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        y: Any,
        drift: DriftTerms | None,
        error_variance: Any = None,
        censored: Any = None,
        above: Any = None,
    ) -> "Training":
        values = per_row(table, y, "y")
        if not len(table):
            raise InputError("X has no rows. Kriging needs at least 1 sample.")
        locations = Locations.of(coordinates(table))
        fitted = Drift.fit(table, drift, locations)
        arrays = (
            values,
            *limit_flags(table, censored, above),
            error_variances(table, error_variance),
        )
        rows = np.arange(len(table))
        return cls(table.copy(), drift, rows, *arrays, locations, fitted, fitted.matrix(table))

    def subset(self, rows: np.ndarray) -> "Training":
        """Some of the rows. They keep the drift terms as long as they can estimate them all."""
        locations, drift, matrix = self.locations.subset(rows), self.drift, self.drift_matrix[rows]
        merged = matrix if len(matrix) == len(locations.points) else locations.average(matrix)
        if not has_full_rank(merged):
            table = self.table_of(rows)
            drift = Drift.fit(table, self.terms, locations)
            matrix = drift.matrix(table)
        names = "rows", "values", "censored", "above", "error_variance"
        arrays = {name: getattr(self, name)[rows] for name in names}
        fitted = {"locations": locations, "drift": drift, "drift_matrix": matrix}
        return replace(self, **arrays, **fitted, factorizers=Factorizers())

    def table_of(self, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """The columns of the samples, or of some. A subset's `table` still holds all rows."""
        return self.table.iloc[self.rows[rows]]

    def censored_up_to(self, level: float | None) -> "Training":
        """The samples with all values at or below `level` treated as non-detects."""
        if level is None:
            return self
        changed = replace(self, level=level)
        vars(changed)["merged"] = self.merged  # or each parameter set would hold its own drift
        return changed

    def workers(self, n_jobs: int | None) -> int | None:
        """`n_jobs` for fits to these samples. Small fits are mostly Python, which threads slow."""
        threaded = len(self.locations.points) >= _THREADED_FROM
        return n_jobs if threaded else min(worker_count(n_jobs), 1)

    @property
    def index(self) -> pd.Index:
        """The rows' labels."""
        return self.table.index[self.rows]

    @cached_property
    def merged(self) -> Merged:
        """One datum for each location: the arithmetic mean of its rows, weighted by precision."""
        rows, locations = Intervals.of(self.values, self.censored, self.above), self.locations
        shares, noise = locations.pool(self.error_variance)
        drift = locations.average(self.drift_matrix, shares)
        if len(self.values) == len(locations.points):
            return Merged(Intervals(*map(locations.average, rows)), noise, drift)
        kept = np.flatnonzero(informative_rows(rows, locations))
        locations = locations.subset(kept)
        shares, noise = locations.pool(self.error_variance[kept])
        means = mean_intervals(Intervals(rows.low[kept], rows.high[kept]), locations, shares)
        return Merged(means, noise, drift)

    @cached_property
    def intervals(self) -> Intervals:
        """What the model is told of the value at each location."""
        known = self.merged.intervals
        return known if self.level is None else known.censored_up_to(self.level)

    @cached_property
    def certain(self) -> Intervals:
        """What holds for certain at each location, where measurement error leaves all open."""
        known, noise, _ = self.merged
        noisy = known.measured & (noise > 0)
        return Intervals(np.where(noisy, -np.inf, known.low), np.where(noisy, np.inf, known.high))

    @property
    def notes(self) -> list[str]:
        """What was merged or left out."""
        notes = self.locations.notes(self.index) + self.drift.notes
        rows = Intervals.of(self.values, self.censored, self.above)
        if (idle := ~informative_rows(rows, self.locations)).any():
            notes.append(
                "Limits that add nothing to the other results at their location are left out of "
                f"its mean: {name_rows(self.index, idle)}."
            )
        return notes

    def observations(self, scores: np.ndarray | None = None) -> Observations:
        """The locations with their values or given `scores`, and error variances in data units."""
        values = self.intervals.values if scores is None else scores
        return Observations(self.locations.points, values, self.merged.drift, self.merged.noise)

    def name_locations(self, locations: Any) -> str:
        """Name the rows at some locations."""
        return name_rows(self.index, self.locations.rows_at(locations))
