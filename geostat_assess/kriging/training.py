"""The checked samples that a kriging model is fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.kriging.transforms import Transform
from geostat_assess.samples.drift import Drift, DriftTerms, has_full_rank
from geostat_assess.samples.replicates import Locations
from geostat_assess.samples.table import coordinates, name_rows, per_row
from geostat_assess.solvers.system import Observations


@dataclass(frozen=True)
class Training:
    """Rows in data units, and how they merge into observations."""

    table: pd.DataFrame
    terms: DriftTerms | None
    rows: np.ndarray  # of the table
    values: np.ndarray
    error_variance: np.ndarray
    locations: Locations
    drift: Drift
    drift_matrix: np.ndarray

    @classmethod
    def of(
        cls, table: pd.DataFrame, y: Any, drift: DriftTerms | None, error_variance: Any = None
    ) -> "Training":
        values = per_row(table, y, "y")
        if not len(table):
            raise InputError("X has no rows. Kriging needs at least 1 sample.")
        locations = Locations.of(coordinates(table))
        fitted = Drift.fit(table, drift, locations)
        arrays = np.arange(len(table)), values, _error_variances(table, error_variance)
        return cls(table.copy(), drift, *arrays, locations, fitted, fitted.matrix(table))

    def subset(self, rows: np.ndarray) -> "Training":
        """Some of the rows. They keep the drift terms as long as they can estimate them all."""
        locations, drift, matrix = self.locations.subset(rows), self.drift, self.drift_matrix[rows]
        if not has_full_rank(locations.average(matrix)):
            table = self.table.iloc[self.rows[rows]]
            drift = Drift.fit(table, self.terms, locations)
            matrix = drift.matrix(table)
        arrays = self.rows[rows], self.values[rows], self.error_variance[rows]
        return Training(self.table, self.terms, *arrays, locations, drift, matrix)

    @property
    def index(self) -> pd.Index:
        """The rows' labels."""
        return self.table.index[self.rows]

    @property
    def notes(self) -> list[str]:
        """What was merged or left out."""
        return self.locations.notes(self.index) + self.drift.notes

    def observations(self, transform: Transform) -> Observations:
        """One datum per location. Errors reach the Gaussian scale by the transform's slope."""
        errors = self.error_variance
        if errors.any():
            errors = errors * transform.slope(self.values) ** 2
        shares, noise = self.locations.pool(errors)
        scores = self.locations.average(transform.forward(self.values), shares)
        drift = self.locations.average(self.drift_matrix, shares)
        return Observations(self.locations.points, scores, drift, noise)

    def settled_values(self, transform: Transform) -> np.ndarray:
        """The value at each location in data units, exactly so where its exact rows agree."""
        exact = self.error_variance == 0
        low, high = np.full((2, len(self.locations.points)), [[np.inf], [-np.inf]])
        np.minimum.at(low, self.locations.of_row[exact], self.values[exact])
        np.maximum.at(high, self.locations.of_row[exact], self.values[exact])
        return np.where(low == high, low, transform.inverse(self.observations(transform).values))

    def name_locations(self, locations: Any) -> str:
        """Name the rows at some locations."""
        return name_rows(self.index, self.locations.rows_at(locations))


def _error_variances(table: pd.DataFrame, given: Any) -> np.ndarray:
    if given is None or np.isscalar(given):
        given = np.full(len(table), 0.0 if given is None else given)
    variances = per_row(table, given, "error_variance")
    if (variances < 0).any():
        rows = name_rows(table.index, variances < 0)
        raise InputError(f"error_variance is negative in {rows}. Use 0 for an exact sample.")
    return variances
