"""The predictive distribution at some targets, and what it means in data units."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from geostat_assess.errors import InputError
from geostat_assess.kriging.transforms import Identity, Transform
from geostat_assess.parallel import parallel_map, slices

_CHUNK = 4_096


@dataclass(frozen=True)
class Predictive:
    """Normal distributions on the transformed scale.

    Targets that lie on an error-free sample are listed in `settled`. Their sd is 0, and their
    values are kept in data units, so that rounding cannot move them across a threshold.
    """

    transform: Transform
    mean: np.ndarray
    sd: np.ndarray
    settled: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    settled_values: np.ndarray = field(default_factory=lambda: np.empty(0))

    def take(self, targets: np.ndarray | slice) -> "Predictive":
        """The distribution at some of the targets."""
        known = np.full(len(self.mean), np.nan)
        known[self.settled] = self.settled_values
        known = known[targets]
        settled = np.flatnonzero(~np.isnan(known))
        return Predictive(self.transform, self.mean[targets], self.sd[targets], settled, known[settled])

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Mean and standard deviation in data units."""
        if isinstance(self.transform, Identity):
            return self.mean, self.sd

        def convert(part: slice) -> np.ndarray:
            return np.array(self.transform.moments(self.mean[part], self.sd[part].clip(1e-100)))

        parts = parallel_map(convert, slices(len(self.mean), _CHUNK), n_jobs=n_jobs)
        mean, sd = np.concatenate([np.empty((2, 0)), *parts], axis=1)
        mean[self.settled], sd[self.sd == 0] = self.settled_values, 0
        return mean, sd

    def margin(self, threshold: float) -> np.ndarray:
        """The kriging error above which each target exceeds the threshold."""
        require_threshold(threshold)
        margin = self.transform.cut(threshold) - self.mean
        margin[self.settled] = np.where(self.settled_values > threshold, -np.inf, np.inf)
        return margin

    def exceedance(self, threshold: float) -> np.ndarray:
        """P(Z > threshold)."""
        margin = self.margin(threshold)
        certain = np.where(margin < 0, np.inf, -np.inf)
        return ndtr(np.divide(-margin, self.sd, out=certain, where=self.sd > 0))

    def values(self, errors: np.ndarray) -> np.ndarray:
        """Data values for (m, targets) kriging errors on the transformed scale."""
        values = self.transform.inverse(self.mean + errors)
        values[:, self.settled] = self.settled_values
        return values

    def quantiles(self, probabilities: Any) -> np.ndarray:
        """Quantiles in data units: (targets, probabilities)."""
        levels = np.atleast_1d(np.asarray(probabilities, dtype=float))
        if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
            raise InputError(
                f"quantiles must lie between 0 and 1, such as [0.05, 0.95], not {probabilities!r}."
            )
        return self.values(ndtri(levels)[:, None] * self.sd).T


def require_threshold(threshold: object) -> None:
    """Refuse anything but one finite number."""
    if not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"threshold must be one finite number, not {threshold!r}.")
