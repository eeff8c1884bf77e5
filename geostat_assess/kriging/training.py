"""The checked samples that a kriging model is fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.kriging.transforms import Transform
from geostat_assess.parallel import worker_count
from geostat_assess.samples.drift import Drift, DriftTerms, has_full_rank
from geostat_assess.samples.replicates import Locations
from geostat_assess.samples.table import (
    censored_rows,
    coordinates,
    error_variances,
    name_rows,
    per_row,
)
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizers

_THREADED_FROM = 300


@dataclass(frozen=True)
class Training:
    """Rows in data units, and how they merge into one datum per location."""

    table: pd.DataFrame
    terms: DriftTerms | None
    rows: np.ndarray  # of the table
    values: np.ndarray  # the limit, where censored
    censored: np.ndarray
    error_variance: np.ndarray
    locations: Locations
    drift: Drift
    drift_matrix: np.ndarray
    factorizers: Factorizers = field(default_factory=Factorizers)

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        y: Any,
        drift: DriftTerms | None,
        error_variance: Any = None,
        censored: Any = None,
    ) -> "Training":
        values = per_row(table, y, "y")
        if not len(table):
            raise InputError("X has no rows. Kriging needs at least 1 sample.")
        locations = Locations.of(coordinates(table))
        fitted = Drift.fit(table, drift, locations)
        arrays = values, censored_rows(table, censored), error_variances(table, error_variance)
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
        arrays = self.rows[rows], self.values[rows], self.censored[rows], self.error_variance[rows]
        return Training(self.table, self.terms, *arrays, locations, drift, matrix)

    def table_of(self, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """The columns of the samples, or of some. A subset's `table` still holds all rows."""
        return self.table.iloc[self.rows[rows]]

    def with_values(self, values: np.ndarray, censored: np.ndarray) -> "Training":
        """Other values in the same rows."""
        changed = replace(self, values=values, censored=censored)
        vars(changed)["merged"] = self.merged  # or each parameter set would hold its own drift
        return changed

    def with_informative_limits(self) -> "Training":
        """No limit above a value detected at its location, where it would raise the mean."""
        if len(self.values) == len(self.locations.points) or not self.censored.any():
            return self
        lowest = np.full(len(self.locations.points), np.inf)
        np.minimum.at(lowest, self.locations.of_row[~self.censored], self.values[~self.censored])
        limits = np.minimum(self.values, lowest[self.locations.of_row])
        return self.with_values(np.where(self.censored, limits, self.values), self.censored)

    def censored_up_to(self, level: float) -> "Training":
        """The samples knowing of the values up to `level` only that they are there."""
        low = self.values <= level
        return self.with_values(np.where(low, level, self.values), self.censored | low)

    def workers(self, n_jobs: int | None) -> int | None:
        """`n_jobs` for fits to these samples. Small fits are mostly Python, which threads slow."""
        threaded = len(self.locations.points) >= _THREADED_FROM
        return n_jobs if threaded else min(worker_count(n_jobs), 1)

    @property
    def index(self) -> pd.Index:
        """The rows' labels."""
        return self.table.index[self.rows]

    @cached_property
    def merged(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's share in its location, and the locations' error variances and drift."""
        shares, noise = self.locations.pool(self.error_variance)
        return shares, noise, self.locations.average(self.drift_matrix, shares)

    @cached_property
    def censored_locations(self) -> np.ndarray:
        """Mask of the locations without any detected value. Elsewhere a limit counts as a value."""
        return self.locations.total(~self.censored) == 0

    @property
    def notes(self) -> list[str]:
        """What was merged or left out."""
        notes = self.locations.notes(self.index) + self.drift.notes
        mixed = self.censored & ~self.censored_locations[self.locations.of_row]
        if mixed.any():
            notes.append(
                "Non-detects that share a location with detected values enter its mean at their "
                "limit, or the lowest of those values if that is less: "
                f"{name_rows(self.index, mixed)}."
            )
        return notes

    def observations(self, transform: Transform) -> Observations:
        """One datum per location: its score or limit, and its error variance in data units."""
        shares, noise, drift = self.merged
        scores = transform.forward(self.values)
        if self.censored.any():
            scores = np.where(self.censored, transform.cut(self.values), scores)
        return Observations(
            self.locations.points, self.locations.average(scores, shares), drift, noise
        )

    def known_values(self, transform: Transform, scores: np.ndarray) -> np.ndarray:
        """The value at each location with detected, error-free rows, and NaN at the others."""
        exact = (self.error_variance == 0) & ~self.censored
        low, high = np.full((2, len(self.locations.points)), [[np.inf], [-np.inf]])
        np.minimum.at(low, self.locations.of_row[exact], self.values[exact])
        np.maximum.at(high, self.locations.of_row[exact], self.values[exact])
        within = np.minimum(np.maximum(transform.inverse(scores), low), high)
        return np.where(low <= high, within, np.nan)

    def limits(self) -> np.ndarray:
        """The highest limit at each location with only non-detects, and NaN at the others."""
        highest = np.full(len(self.locations.points), -np.inf)
        np.maximum.at(highest, self.locations.of_row, self.values)
        return np.where(self.censored_locations, highest, np.nan)

    def name_locations(self, locations: Any) -> str:
        """Name the rows at some locations."""
        return name_rows(self.index, self.locations.rows_at(locations))


def known_exceedance(values: np.ndarray, censored: np.ndarray, threshold: Any) -> np.ndarray:
    """1 above the threshold, 0 not, and NaN for a non-detect whose limit is above it."""
    above = values > threshold
    return np.where(censored & above, np.nan, above)
