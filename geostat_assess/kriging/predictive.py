"""The predictive distribution at some targets, and what it means in data units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from geostat_assess.errors import InputError
from geostat_assess.kriging.intervals import Intervals
from geostat_assess.kriging.transforms import Identity, Transform
from geostat_assess.parallel import parallel_map, slices

_CHUNK = 4_096


@dataclass(frozen=True)
class Predictive:
    """Normal distributions on the transformed scale.

    Targets that lie on a sample are listed in `on_samples`, with what is `certain` there. That is
    kept in data units, so that rounding cannot move a value across a threshold.
    """

    transform: Transform
    mean: np.ndarray
    sd: np.ndarray
    on_samples: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    certain: Intervals = field(default_factory=lambda: Intervals(np.empty(0), np.empty(0)))

    def take(self, targets: np.ndarray | slice) -> "Predictive":
        """The distribution at some of the targets."""
        listed = np.full(len(self.mean), -1)
        listed[self.on_samples] = np.arange(len(self.on_samples))
        kept = np.flatnonzero(listed[targets] >= 0)
        certain = Intervals(*(bound[listed[targets][kept]] for bound in self.certain))
        return Predictive(self.transform, self.mean[targets], self.sd[targets], kept, certain)

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Mean and standard deviation in data units."""
        if isinstance(self.transform, Identity) and not len(self.on_samples):
            return self.mean, self.sd

        def convert(part: slice) -> np.ndarray:
            return np.array(self.transform.moments(self.mean[part], self.sd[part].clip(1e-100)))

        parts = parallel_map(convert, slices(len(self.mean), _CHUNK), n_jobs=n_jobs)
        mean, sd = np.concatenate([np.empty((2, 0)), *parts], axis=1)
        measured = self.certain.measured
        mean[self.on_samples[measured]] = self.certain.low[measured]
        sd[self.sd == 0] = 0
        return mean, sd

    def margin(self, threshold: float) -> np.ndarray:
        """The kriging error above which each target exceeds the threshold."""
        require_threshold(threshold)
        margin = self.transform.cut(threshold) - self.mean
        exceeding = self.certain.exceeding(threshold)
        margin[self.on_samples[exceeding == 1]] = -np.inf
        margin[self.on_samples[exceeding == 0]] = np.inf
        return margin

    def exceedance(self, threshold: float) -> np.ndarray:
        """P(Z > threshold)."""
        margin = self.margin(threshold)
        certain = np.where(margin < 0, np.inf, -np.inf)
        return ndtr(np.divide(-margin, self.sd, out=certain, where=self.sd > 0))

    def values(self, errors: np.ndarray) -> np.ndarray:
        """Data values for (m, targets) kriging errors on the transformed scale."""
        values = self.transform.inverse(self.mean + errors)
        low, high = self.certain
        values[:, self.on_samples] = values[:, self.on_samples].clip(np.nextafter(low, high), high)
        return values

    def quantiles(self, probabilities: Any) -> np.ndarray:
        """Quantiles in data units: (targets, probabilities)."""
        levels = np.atleast_1d(np.asarray(probabilities, dtype=float))
        if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
            raise InputError(
                f"quantiles must lie between 0 and 1, such as [0.05, 0.95], not {probabilities!r}."
            )
        return self.values(ndtri(levels)[:, None] * self.sd).T


def mixture_quantiles(members: Sequence[Predictive], probabilities: Any) -> np.ndarray:
    """Quantiles of the equal mixture, by bisection between those of its members."""
    each = np.array([member.quantiles(probabilities) for member in members])
    low, high = each.min(axis=0), each.max(axis=0)

    def reached(values: np.ndarray) -> np.ndarray:
        scores = [
            (m.transform.cut(values) - m.mean[:, None]) / m.sd.clip(1e-100)[:, None]
            for m in members
        ]
        return np.mean([ndtr(score) for score in scores], axis=0) >= probabilities

    high = np.where(reached(low), low, high)
    for _ in range(32 if len(members) > 1 else 0):
        middle = (low + high) / 2
        enough = reached(middle)
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high


def require_threshold(threshold: object, argument: str = "threshold") -> None:
    """Refuse anything but one finite number."""
    if not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"{argument} must be one finite number, not {threshold!r}.")
