"""The samples that a kriging model is fitted to, with their drift terms."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from geostat_assess.samples.drift import Drift, DriftTerms, has_full_rank
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.survey import Survey
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizers


@dataclass(frozen=True)
class Training(Survey):
    """The samples and their drift matrix, by row and by location."""

    terms: DriftTerms | None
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
        survey = Survey.checked(table, y, censored, above, error_variance)
        fitted = Drift.fit(table, drift, survey.locations)
        return cls(**vars(survey), terms=drift, drift=fitted, drift_matrix=fitted.matrix(table))

    def subset(self, rows: np.ndarray, **changes: Any) -> Self:
        """Select rows. The drift terms are rebuilt only if these rows cannot estimate them all."""
        locations = self.locations.subset(rows)
        drift = self.drift
        matrix = self.drift_matrix[rows]
        merged = matrix if len(matrix) == len(locations.points) else locations.average(matrix)
        if not has_full_rank(merged):
            table = self.table_of(rows)
            drift = Drift.fit(table, self.terms, locations)
            matrix = drift.matrix(table)
        fitted = {"locations": locations, "drift": drift, "drift_matrix": matrix}
        return super().subset(rows, **fitted, factorizers=Factorizers(), **changes)

    def censored_up_to(self, level: float | None) -> "Training":
        """The samples with all values at or below `level` treated as non-detects."""
        if level is None:
            return self
        changed = replace(self, level=level)
        # Without this, each parameter set would hold its own copy of the drift.
        vars(changed).update(means=self.means, drift_by_location=self.drift_by_location)
        return changed

    @property
    def intervals(self) -> Intervals:
        """The bounds on the value at each location, after censoring up to `level`."""
        known = self.means[0]
        return known if self.level is None else known.censored_up_to(self.level)

    @property
    def noise(self) -> np.ndarray:
        """The variance of the measurement error at each location, in data units."""
        return self.means[1]

    @cached_property
    def drift_by_location(self) -> np.ndarray:
        """The mean of the drift terms at each location."""
        return self.locations.average(
            self.drift_matrix, self.locations.pool(self.error_variance)[0]
        )

    @cached_property
    def certain(self) -> Intervals:
        """The bounds on the true value at each location. With measurement error there are none."""
        known, noise = self.means
        noisy = known.measured & (noise > 0)
        return Intervals(np.where(noisy, -np.inf, known.low), np.where(noisy, np.inf, known.high))

    def observations(self, scores: np.ndarray | None = None) -> Observations:
        """The locations with their values or given `scores`, and error variances in data units."""
        values = self.intervals.values if scores is None else scores
        return Observations(self.locations.points, values, self.drift_by_location, self.noise)
