"""Put the samples on the Gaussian scale, with pseudo-observations for censored and noisy ones.

An error-free measurement has an exact score, which is its transformed value. For a non-detect, a
result such as ">100" or a value that many samples share, only an interval of scores is known. And
measurement error is no longer Gaussian after a transform. Both cases become pseudo-observations;
solvers/propagation.py explains these, and the terms cavity and tilted distribution.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from geostat_assess.errors import InputError
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Identity, Transform
from geostat_assess.samples.intervals import Intervals
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.propagation import Moments, propagate, pseudo_observation, truncated
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.window import WindowSystem

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_REACH = 6.0
_CAVITY_NEIGHBORS = 40
_ROUGH_STEPS = 8
_SDS_OF_SCORES = 5.0  # from the lowest to the highest score of a usual survey


class PseudoObservations(NamedTuple):
    """Each location's pseudo-observation, as an offset from its score and an error variance."""

    offset: np.ndarray
    noise: np.ndarray


@dataclass(frozen=True)
class GaussianSamples:
    """The samples on the Gaussian scale of one transform."""

    training: Training
    transform: Transform
    scores: Intervals
    plain: Observations  # a score within each interval, with error variances in data units
    soft: np.ndarray  # mask of the locations that need a pseudo-observation

    @classmethod
    def of(cls, training: Training, transform: Transform) -> "GaussianSamples":
        with np.errstate(all="ignore"):
            scores = Intervals(*transform.score_bounds(*training.intervals))
            values = scores.values
        if not np.isfinite(values).all():
            outside = np.flatnonzero(~np.isfinite(values))
            raise InputError(
                f"The {transform.name} transform needs positive values, but they are zero or "
                f"negative in {training.name_locations(outside)}. Use the transform 'auto'."
            )
        # A detection limit far above all values would be a misleading first guess of the score.
        top = transform.highest_score if scores.censored.all() else scores.low.max()
        values = np.where(scores.censored, values.clip(max=top), values)
        plain = training.observations(values)
        bent = (plain.noise > 0) & (not isinstance(transform, Identity))
        return cls(training, transform, scores, plain, ~scores.measured | bent)

    def with_pseudo_observations(
        self, pseudo: PseudoObservations | None, variance: float
    ) -> Observations:
        """The observations with the given pseudo-observations in place.

        If any are missing, all are estimated as if the scores were independent, with this
        `variance`.
        """
        if not self.soft.any():
            return self.plain
        if pseudo is None or not pseudo.noise[self.soft].all():
            return self._as_independent(variance)
        values = self.plain.values + pseudo.offset
        return self._with(self.soft, (values[self.soft], pseudo.noise[self.soft]))

    def pseudo_observations(self, observations: Observations) -> PseudoObservations:
        """Extract the pseudo-observations from a result of `settle`."""
        return PseudoObservations(observations.values - self.plain.values, observations.noise)

    def settle(
        self, covariance: Covariance, start: PseudoObservations | None = None
    ) -> Observations:
        """The observations, with pseudo-observations iterated to convergence from `start`."""
        if not self.soft.any():
            return self.plain
        factorize = self.training.factorizers.of(self.plain.points)
        bounds = self.finite_bounds(covariance.sill)

        def tilt(mean: np.ndarray, variance: np.ndarray) -> Moments:
            return self._tilt(self.soft, bounds, mean, variance)

        first = self.with_pseudo_observations(start, covariance.sill)
        return propagate(covariance, factorize, first, self.soft, tilt)

    def settle_without(self, covariance: Covariance, hidden: np.ndarray) -> Observations:
        """As `settle`, but a `hidden` row affects no pseudo-observation other than its own."""
        if not self.soft.any():
            return self.plain
        unseen = self.training.locations.total(hidden) > 0
        seen = self.training.subset(np.flatnonzero(~hidden))
        settled = GaussianSamples.of(seen, self.transform).settle(covariance)
        observations = self._with(~unseen, (settled.values, settled.noise))
        late = unseen & self.soft
        if late.any():
            # A category that only the hidden rows have takes no part in their cavities.
            drift = seen.drift.nearest_terms(self.training.drift, self.plain.drift[late])
            system = WindowSystem(
                covariance, settled, _CAVITY_NEIGHBORS, np.inf, False, seen.factorizers
            )
            cavity = system.predict(self.plain.points[late], drift, 1)
            tilted = self._tilt(late, self.finite_bounds(covariance.sill, ~unseen), *cavity)
            observations.values[late], observations.noise[late] = pseudo_observation(cavity, tilted)
        return observations

    def finite_bounds(self, sill: float, among: Any = slice(None)) -> Intervals:
        """The intervals of the scores, with a distant bound in place of an infinite one.

        That keeps the estimated mean finite if all samples, or all of one category, are
        non-detects. The distance is chosen so that the probability of exceeding their limit is
        about what the number of non-detects suggests.
        """
        scores = self.plain.values[among]
        sds = max(-2 * ndtri(0.2 / len(scores)), _SDS_OF_SCORES)
        distance = max(sds * sill**0.5, 1.5 * np.ptp(scores))
        low, high = self.scores
        # A limit far above all values says nothing, so its two bounds lie equally far from them.
        ceiling = scores.max() + distance
        blind = np.isinf(low) & (high > ceiling)
        floor = np.minimum(high, scores.min()) - distance
        floor[blind] = np.minimum(
            floor[blind], scores.max() - _SDS_OF_SCORES * sill**0.5 - distance
        )
        return Intervals(
            np.where(np.isinf(low), floor, low),
            np.select([blind, np.isinf(high)], [ceiling, low.clip(scores.max()) + distance], high),
        )

    def _as_independent(self, variance: float) -> Observations:
        """The pseudo-observations if the scores were independent, with an unknown common mean."""
        bounds = self.finite_bounds(variance)
        observations = self.plain
        mean, ones = observations.values.mean(), np.ones(self.soft.sum())
        for _ in range(_ROUGH_STEPS):
            cavity = mean * ones, variance * ones
            tilted = self._tilt(self.soft, bounds, *cavity)
            observations = self._with(self.soft, pseudo_observation(cavity, tilted))
            mean = np.average(observations.values, weights=1 / (variance + observations.noise))
        return observations

    def _with(self, where: np.ndarray, pseudo: Moments) -> Observations:
        values = self.plain.values.copy()
        noise = self.plain.noise.copy()
        values[where], noise[where] = pseudo
        return self.plain._replace(values=values, noise=noise)

    def _tilt(
        self, where: np.ndarray, bounds: Intervals, mean: np.ndarray, variance: np.ndarray
    ) -> Moments:
        """The tilted means and variances at the locations `where`, from those of the cavities."""
        measured = self.scores.measured[where]
        tilted = np.empty((2, len(mean)))
        within = mean, variance, bounds.low[where], bounds.high[where]
        tilted[:, ~measured] = truncated(*(a[~measured] for a in within))
        if measured.any():
            noisy = self.plain.values[where], self.plain.noise[where], mean, variance
            tilted[:, measured] = _after_error(self.transform, *(a[measured] for a in noisy))
        return tilted[0], tilted[1]


def _after_error(
    transform: Transform,
    scores: np.ndarray,
    error: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> Moments:
    """Moments of a normal score, given its value measured with normal error, by quadrature."""
    measured = transform.inverse(scores)
    reach = _REACH * np.sqrt(error)
    sd = np.sqrt(variance)
    low = np.maximum(transform.cut(measured - reach), np.minimum(mean, scores) - _REACH * sd)
    high = np.minimum(transform.cut(measured + reach), np.maximum(mean, scores) + _REACH * sd)
    nodes = (low + high)[:, None] / 2 + (high - low)[:, None] / 2 * _NODES
    misfit = (transform.inverse(nodes) - measured[:, None]) ** 2 / error[:, None]
    misfit += (nodes - mean[:, None]) ** 2 / variance[:, None]
    weights = _WEIGHTS * np.exp((misfit.min(axis=1, keepdims=True) - misfit) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    centre = np.sum(weights * nodes, axis=1)
    return centre, np.sum(weights * (nodes - centre[:, None]) ** 2, axis=1) + 1e-12 * variance
