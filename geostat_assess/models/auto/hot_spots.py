"""Lay a field of hot spots over the background.

If a wide gap sets a few values apart, they have a source of their own, and a high background value
is no sign of one. They get an independent field, for which the whole background is a non-detect.
Where that field exceeds the top of the background, the `level`, it gives the value. Elsewhere the
background's field does, up to that level. That field ignores the hot samples, or they would count
twice at any lower threshold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.model.distribution import Distribution, checked_levels
from geostat_assess.model.realizations import Realizations
from geostat_assess.models.auto.sampler import ScaledErrors
from geostat_assess.samples.intervals import Intervals

_TAIL = 0.2  # of the usual length


@dataclass(frozen=True)
class Overlaid(Distribution):
    """The distribution of the value at some targets, from those of the two fields."""

    hot: Predictive
    background: Predictive
    level: float

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        high, high_sd = _clipped(self.hot, self.level, np.inf).moments(n_jobs)
        low, low_sd = _clipped(self.background, -np.inf, self.level).moments(n_jobs)
        cold = 1 - self.hot.exceedance(self.level)
        mean = np.where(cold == 1, low, high - cold * (self.level - low))
        squares = high_sd**2 + (high - self.level) ** 2
        squares += cold * (low_sd**2 + (low - self.level) ** 2)
        sd = np.sqrt((squares - (mean - self.level) ** 2).clip(0))
        return mean, np.select([cold == 1, cold == 0], [low_sd, high_sd], sd)

    def exceedances(self, thresholds: Sequence[float]) -> np.ndarray:
        hot = self.hot.exceedances(np.maximum(thresholds, self.level).tolist())
        low = np.less(thresholds, self.level)[:, None]
        return hot + low * (1 - hot) * self.background.exceedances(thresholds)

    def cumulative(self, values: np.ndarray) -> np.ndarray:
        """The probability that the value is at most each of (m, targets) values."""
        below = np.where(values < self.level, self.background.cumulative(values), 1)
        return below * self.hot.cumulative(np.maximum(values, self.level))

    def quantiles(self, probabilities: Any) -> np.ndarray:
        cold = 1 - self.hot.exceedance(self.level)
        within = checked_levels(probabilities)[:, None] / cold.clip(1e-12)
        low = self.background.values(ndtri(within.clip(max=1 - 1e-12)) * self.background.sd)
        high = self.hot.quantiles(probabilities).clip(self.level)
        return np.where(within.T < 1, low.T.clip(max=self.level), high)

    def take(self, targets: np.ndarray | slice) -> "Overlaid":
        return Overlaid(self.hot.take(targets), self.background.take(targets), self.level)


class OverlaidRealizations(Realizations):
    """Realisations of the value, from those of the two fields."""

    def __init__(self, hot: ScaledErrors, background: ScaledErrors, level: float) -> None:
        self.targets = hot.targets
        self._hot = hot
        self._background = background
        self._level = level

    def values(self) -> np.ndarray:
        low = self._background.values().clip(max=self._level)
        return np.where(self._hot.above(self._level), self._hot.values(), low)

    def above(self, threshold: float) -> np.ndarray:
        hot = self._hot.above(max(threshold, self._level))
        return hot | self._background.above(threshold) if threshold < self._level else hot

    def shares(self, threshold: float) -> np.ndarray:
        hot = self._hot.shares(max(threshold, self._level))
        if threshold < self._level:
            hot += (1 - hot) * self._background.shares(threshold)
        return hot

    def block_sums(self, count: int) -> np.ndarray:
        high = self._hot.means_over_nugget(self._level, np.inf)
        low = self._background.means_over_nugget(-np.inf, self._level)
        means = high - (1 - self._hot.shares(self._level)) * (self._level - low)
        return Realizations(self.targets, means).block_sums(count)


def shorter_tail(field: Field, level: float) -> Callable[[Transform], Transform]:
    """What shortens the tail of the hot spots' transforms, unless a limit hides their values.

    The usual tail continues the leap across the gap. Beyond the highest sample it would then add
    about as much to the map's mean as the hot spots themselves.
    """
    known = field.training.intervals
    return partial(_shortened, 1.0 if (known.above & (known.low > level)).any() else _TAIL)


def _shortened(share: float, transform: Transform) -> Transform:
    assert isinstance(transform, Piecewise)
    *values, end = transform.values
    return replace(transform, values=np.r_[values, values[-1] + share * (end - values[-1])])


def without_hot_background(field: Field, level: float) -> Field:
    """The field of hot spots, in which no sample of the background can be one.

    Its measurement error would otherwise leave that open, though it cannot bridge the gap.
    """
    low, high = field.certain
    cold = field.training.intervals.high <= level
    return replace(field, certain=Intervals(low, np.where(cold, high.clip(max=level), high)))


def _clipped(predictive: Predictive, low: float, high: float) -> Predictive:
    """The distribution of the value after it is clipped to two bounds."""
    assert isinstance(predictive.transform, Piecewise)
    certain = Intervals(*(bound.clip(low, high) for bound in predictive.certain))
    return replace(predictive, transform=predictive.transform.clipped(low, high), certain=certain)
