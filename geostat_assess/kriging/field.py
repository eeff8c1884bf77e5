"""A transformed Gaussian field, conditioned on the samples."""

from dataclasses import dataclass

import numpy as np

from geostat_assess.kriging.predictive import Predictive
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import Transform
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.replicates import find_points
from geostat_assess.solvers.propagation import leave_one_out
from geostat_assess.solvers.system import KrigingSystem
from geostat_assess.variogram.model import Variogram


@dataclass(frozen=True)
class Field:
    """Everything that prediction and simulation need of a fitted model."""

    transform: Transform
    variogram: Variogram
    system: KrigingSystem
    training: Training  # as the user gave it
    certain: Intervals  # the values at its locations

    def predictive(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, variance: bool = True
    ) -> Predictive:
        """The distribution at (m, 2) points with (m, terms) drift, or only its centre."""
        return self.describe(points, drift, *self.system.predict(points, drift, n_jobs, variance))

    def describe(
        self, points: np.ndarray, drift: np.ndarray, mean: np.ndarray, variances: np.ndarray
    ) -> Predictive:
        """`predictive`, from the system's answer."""
        on_sample, location = self._on_samples(points, drift)
        if not len(on_sample):
            return Predictive(self.transform, mean, np.sqrt(np.maximum(variances, 0)))
        low, high = self.certain.low[location], self.certain.high[location]
        variances[on_sample[low == high]] = 0
        sd = np.sqrt(np.maximum(variances, 0))
        return Predictive(self.transform, mean, sd, on_sample, Intervals(low, high))

    def plausible_scores(self) -> np.ndarray:
        """The scores, with a draw for each uncertain one, so that their variogram is fair."""
        system = self.system
        _, values, _, noise = system.observations
        if not noise.any():
            return values
        mean, variance = leave_one_out(system.trend, system.observations, system.covariance.sill)
        gain = variance / (variance + noise)
        chance = np.random.default_rng(0).standard_normal(len(values))
        return mean + gain * (values - mean) + np.sqrt(gain * noise) * chance

    def _on_samples(self, points: np.ndarray, drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets that have a sample's location, drift and nugget, and those locations."""
        observations = self.system.observations
        location = find_points(points, observations.points)
        targets = np.flatnonzero(location >= 0)
        if not len(targets) or self.system.covariance.nugget < self.variogram.nugget:
            return targets[:0], targets[:0]
        same = np.abs(drift[targets] - observations.drift[location[targets]]).max(axis=1) < 1e-6
        return targets[same], location[targets[same]]
