"""A transformed Gaussian field, conditioned on the samples."""

from dataclasses import dataclass

import numpy as np

from geostat_assess.kriging.predictive import Predictive
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import Transform
from geostat_assess.samples.replicates import find_points
from geostat_assess.solvers.system import KrigingSystem
from geostat_assess.variogram.model import Variogram


@dataclass(frozen=True)
class Field:
    """Everything that prediction and simulation need of a fitted model."""

    transform: Transform
    variogram: Variogram
    system: KrigingSystem
    training: Training  # as the user gave it
    scores: np.ndarray  # at its locations, without what pseudo-observations add

    def predictive(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, variance: bool = True
    ) -> Predictive:
        """The distribution at (m, 2) points with (m, terms) drift, or only its centre."""
        mean, variances = self.system.predict(points, drift, n_jobs, variance)
        settled, values = self.settled(points, drift)
        variances[settled] = 0
        return Predictive(self.transform, mean, np.sqrt(np.maximum(variances, 0)), settled, values)

    def settled(self, points: np.ndarray, drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets that are a detected, error-free sample, and their values."""
        observations = self.system.observations
        location = find_points(points, observations.points)
        targets = np.flatnonzero(location >= 0)
        if not len(targets) or self.system.covariance.nugget < self.variogram.nugget:
            return targets, np.empty(0)
        values = self.training.known_values(self.transform, self.scores)[location[targets]]
        same = np.abs(drift[targets] - observations.drift[location[targets]]).max(axis=1) < 1e-6
        return targets[same & ~np.isnan(values)], values[same & ~np.isnan(values)]
