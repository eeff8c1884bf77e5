"""What the samples say on the Gaussian scale.

A detected, error-free sample is its score. A non-detect only bounds its score, and measurement
error is no longer Gaussian after a transform; both become pseudo-observations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geostat_assess.errors import InputError
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import Identity, Transform
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.propagation import Moments, propagate, site_for, truncated
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.window import WindowSystem

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_REACH = 6.0
_CAVITY_NEIGHBORS = 40


class Sites(NamedTuple):
    """By location: what a pseudo-observation adds to the score, and its error variance."""

    offset: np.ndarray
    noise: np.ndarray


@dataclass(frozen=True)
class Evidence:
    """The samples under one transform."""

    training: Training
    transform: Transform
    plain: Observations  # scores and limits, with error variances in data units
    censored: np.ndarray
    soft: np.ndarray  # mask of the locations that need a pseudo-observation

    @classmethod
    def of(cls, training: Training, transform: Transform) -> "Evidence":
        with np.errstate(all="ignore"):
            plain = training.observations(transform)
        if not np.isfinite(plain.values).all():
            outside = np.flatnonzero(~np.isfinite(plain.values))
            raise InputError(
                f"The {transform.name} transform needs positive values, but they are zero or "
                f"negative in {training.name_locations(outside)}. Use the transform 'auto'."
            )
        censored = training.censored_locations
        bent = (plain.noise > 0) & (not isinstance(transform, Identity))
        return cls(training, transform, plain, censored, censored | bent)

    def with_sites(self, sites: Sites | None) -> Observations:
        """The observations with given sites, or with rough ones."""
        if not self.soft.any():
            return self.plain
        if sites is None:
            spread = self.plain.values.var() or 1.0
            count = self.soft.sum()
            cavity = np.full(count, self.plain.values.mean()), np.full(count, spread)
            return self._with(self.soft, site_for(cavity, self._tilt(self.soft, spread, *cavity)))
        return self.plain._replace(values=self.plain.values + sites.offset, noise=sites.noise)

    def sites(self, observations: Observations) -> Sites:
        """The sites within observations that `settle` returned."""
        return Sites(observations.values - self.plain.values, observations.noise)

    def settle(self, covariance: Covariance, start: Sites | None = None) -> Observations:
        """Observations whose pseudo-observations agree with their neighbours."""
        if not self.soft.any():
            return self.plain
        factorize = self.training.factorizers.of(self.plain.points)

        def tilt(mean: np.ndarray, variance: np.ndarray) -> Moments:
            return self._tilt(self.soft, covariance.sill, mean, variance)

        return propagate(covariance, factorize, self.with_sites(start), self.soft, tilt)

    def settle_without(self, covariance: Covariance, hidden: np.ndarray) -> Observations:
        """As `settle`, but the value of a `hidden` row shapes no site other than its own."""
        if not self.soft.any():
            return self.plain
        unseen = self.training.locations.total(hidden) > 0
        seen = self.training.subset(np.flatnonzero(~hidden))
        settled = Evidence.of(seen, self.transform).settle(covariance)
        observations = self._with(~unseen, (settled.values, settled.noise))
        late = unseen & self.soft
        if late.any():
            # A category that only the hidden rows have takes no part in their cavities.
            drift = seen.drift.nearest_terms(self.training.drift, self.plain.drift[late])
            system = WindowSystem(
                covariance, settled, _CAVITY_NEIGHBORS, np.inf, False, seen.factorizers
            )
            cavity = system.predict(self.plain.points[late], drift, 1)
            tilted = self._tilt(late, covariance.sill, *cavity, np.ptp(self.plain.values[~unseen]))
            observations.values[late], observations.noise[late] = site_for(cavity, tilted)
        return observations

    def _with(self, where: np.ndarray, sites: Moments) -> Observations:
        values, noise = self.plain.values.copy(), self.plain.noise.copy()
        values[where], noise[where] = sites
        return self.plain._replace(values=values, noise=noise)

    def _tilt(
        self,
        where: np.ndarray,
        sill: float,
        mean: np.ndarray,
        variance: np.ndarray,
        span: float | None = None,
    ) -> Moments:
        """Moments at the locations `where`, after their own samples."""
        scores, censored = self.plain.values[where], self.censored[where]
        # A distant lower bound keeps the level finite in a category that holds only non-detects.
        depth = max(5 * sill**0.5, 1.5 * (np.ptp(self.plain.values) if span is None else span))
        tilted = np.array(truncated(mean, variance, scores - depth, scores))
        if not censored.all():
            arrays = scores, self.plain.noise[where], mean, variance
            tilted[:, ~censored] = _after_error(self.transform, *(a[~censored] for a in arrays))
        return tilted[0], tilted[1]


def _after_error(
    transform: Transform,
    scores: np.ndarray,
    error: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> Moments:
    """Moments of a normal score, given its value measured with normal error, by quadrature."""
    measured, reach, sd = transform.inverse(scores), _REACH * np.sqrt(error), np.sqrt(variance)
    low = np.maximum(transform.cut(measured - reach), np.minimum(mean, scores) - _REACH * sd)
    high = np.minimum(transform.cut(measured + reach), np.maximum(mean, scores) + _REACH * sd)
    nodes = (low + high)[:, None] / 2 + (high - low)[:, None] / 2 * _NODES
    misfit = (transform.inverse(nodes) - measured[:, None]) ** 2 / error[:, None]
    misfit += (nodes - mean[:, None]) ** 2 / variance[:, None]
    weights = _WEIGHTS * np.exp((misfit.min(axis=1, keepdims=True) - misfit) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    centre = np.sum(weights * nodes, axis=1)
    return centre, np.sum(weights * (nodes - centre[:, None]) ** 2, axis=1) + 1e-12 * variance
