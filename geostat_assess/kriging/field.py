"""A transformed Gaussian field conditioned on the samples, and its predictive distributions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Identity, Transform
from geostat_assess.model.distribution import Distribution, chance_above, checked_levels
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.locations import find_points
from geostat_assess.solvers.propagation import leave_one_out
from geostat_assess.solvers.system import KrigingSystem
from geostat_assess.variogram.model import Variogram

_CHUNK = 4_096


@dataclass(frozen=True)
class Predictive(Distribution):
    """The predictive distribution at each target, which is normal on the transformed scale.

    `on_samples` lists the targets that lie on a sample, and `certain` holds the bounds on their
    values. The bounds are in data units, so that rounding in the transform cannot move a measured
    value across a threshold.
    """

    transform: Transform
    mean: np.ndarray
    sd: np.ndarray
    on_samples: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    certain: Intervals = field(default_factory=lambda: Intervals(np.empty(0), np.empty(0)))

    def take(self, targets: np.ndarray | slice) -> Self:
        """The distribution at some of the targets."""
        listed = np.full(len(self.mean), -1)
        listed[self.on_samples] = np.arange(len(self.on_samples))
        kept = np.flatnonzero(listed[targets] >= 0)
        certain = Intervals(*(bound[listed[targets][kept]] for bound in self.certain))
        mean, sd = self.mean[targets], self.sd[targets]
        return replace(self, mean=mean, sd=sd, on_samples=kept, certain=certain)

    def scores_of(self, values: np.ndarray | float) -> np.ndarray:
        """The score above which each target exceeds a value, or each of (m, targets) values."""
        return self.transform.cut(values)

    def values_of(self, scores: np.ndarray) -> np.ndarray:
        """The data values of (m, targets) scores."""
        return self.transform.inverse(scores)

    def moments_of(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation in data units at some of the targets."""
        return self.transform.moments(self.mean[part], self.sd[part].clip(1e-100))

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Mean and standard deviation in data units."""
        if isinstance(self.transform, Identity) and not len(self.on_samples):
            return self.mean, self.sd
        parts = parallel_map(self.moments_of, slices(len(self.mean), _CHUNK), n_jobs=n_jobs)
        mean, sd = np.concatenate([np.empty((2, 0)), *parts], axis=1)
        low, high = self.certain
        mean[self.on_samples] = mean[self.on_samples].clip(low, high)
        sd[self.on_samples] = sd[self.on_samples].clip(max=(high - low) / 2)
        sd[self.sd == 0] = 0
        return mean, sd

    def margin(self, threshold: float) -> np.ndarray:
        """The kriging error above which each target exceeds the threshold."""
        margin = self.scores_of(threshold) - self.mean
        exceeding = self.certain.exceeding(threshold)
        margin[self.on_samples[exceeding == 1]] = -np.inf
        margin[self.on_samples[exceeding == 0]] = np.inf
        return margin

    def exceedances(self, thresholds: Sequence[float]) -> np.ndarray:
        return np.array([chance_above(self.margin(threshold), self.sd) for threshold in thresholds])

    def cumulative(self, values: np.ndarray) -> np.ndarray:
        """The probability that the value is at most each of (m, targets) values."""
        return ndtr((self.scores_of(values) - self.mean) / self.sd.clip(1e-100))

    def values(self, errors: np.ndarray) -> np.ndarray:
        """Data values for (m, targets) kriging errors on the transformed scale."""
        values = self.values_of(self.mean + errors)
        low, high = self.certain
        values[:, self.on_samples] = values[:, self.on_samples].clip(np.nextafter(low, high), high)
        return values

    def quantiles(self, probabilities: Any) -> np.ndarray:
        return self.values(ndtri(checked_levels(probabilities))[:, None] * self.sd).T


@dataclass(frozen=True)
class Field:
    """Everything that prediction and simulation need of a fitted model."""

    transform: Transform
    variogram: Variogram
    system: KrigingSystem
    training: Training  # the samples, before `censor_below` is applied
    certain: Intervals  # bounds on the true value at each sampled location

    def predictive(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, variance: bool = True
    ) -> Predictive:
        """The distribution at (m, 2) points with (m, terms) drift.

        Without `variance`, only the kriged mean is computed.
        """
        return self.describe(points, drift, *self.system.predict(points, drift, n_jobs, variance))

    def describe(
        self, points: np.ndarray, drift: np.ndarray, mean: np.ndarray, variances: np.ndarray
    ) -> Predictive:
        """The distribution at the points, from their kriged means and kriging variances."""
        on_sample, location = self._on_samples(points, drift)
        if not len(on_sample):
            return Predictive(self.transform, mean, np.sqrt(np.maximum(variances, 0)))
        low, high = self.certain.low[location], self.certain.high[location]
        variances[on_sample[low == high]] = 0
        sd = np.sqrt(np.maximum(variances, 0))
        return Predictive(self.transform, mean, sd, on_sample, Intervals(low, high))

    @cached_property
    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the score at each location, kriged from all the others."""
        system = self.system
        return leave_one_out(system.trend, system.observations, system.covariance.sill)

    def plausible_scores(self) -> np.ndarray:
        """The score at each location, drawn at random where it is uncertain, as for a non-detect.

        Best estimates would be too smooth, and would bias an empirical variogram downwards.
        """
        _, values, _, noise = self.system.observations
        if not noise.any():
            return values
        mean, variance = self.left_out
        gain = variance / (variance + noise)
        chance = np.random.default_rng(0).standard_normal(len(values))
        return mean + gain * (values - mean) + np.sqrt(gain * noise) * chance

    def _on_samples(self, points: np.ndarray, drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets that coincide with a sample, and the index of that sample's location.

        A target must share both coordinates and drift. None coincides if the nugget is filtered
        out.
        """
        observations = self.system.observations
        location = find_points(points, observations.points)
        targets = np.flatnonzero(location >= 0)
        if not len(targets) or self.system.covariance.nugget < self.variogram.nugget:
            return targets[:0], targets[:0]
        same = np.abs(drift[targets] - observations.drift[location[targets]]).max(axis=1) < 1e-6
        return targets[same], location[targets[same]]
