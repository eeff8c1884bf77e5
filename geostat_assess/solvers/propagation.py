"""Expectation propagation (Minka, 2001), which lets kriging use data such as non-detects.

Each observation that is not Gaussian is replaced by a pseudo-observation: a value with its own
error variance. Kriging and simulation then run unchanged.

The leave-one-out prediction at a location is called the cavity. Updated with what the sample there
really says, it becomes the tilted distribution. The pseudo-observation is chosen so that updating
the cavity with it gives the same mean and variance.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr

from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizer, Trend

Moments = tuple[np.ndarray, np.ndarray]
# Takes the means and variances of the cavities, and returns those of the tilted distributions.
Tilt = Callable[[np.ndarray, np.ndarray], Moments]

_DAMPING = 0.6
_SWEEPS = 50
_TOLERANCE = 0.02  # standard deviations
_LEAST_INFORMATION = 1e-4
_WIDEST_CAVITY = 1e3
_NARROWEST = 1e-3  # standard deviations that an interval spans


def leave_one_out(trend: Trend, observations: Observations, sill: float) -> Moments:
    """Mean and variance of the field at each location, given all the other observations."""
    whitener = trend.whitener
    noise = observations.noise
    precision = whitener.precisions() - np.sum(whitener.transposed(trend.basis) ** 2, axis=1)
    # The only sample of a category cannot be predicted at all.
    variance = 1 / np.maximum(precision, 1 / (noise + _WIDEST_CAVITY * sill))
    error = whitener.transposed(trend.residuals(observations.values)) * variance
    return observations.values - error, np.maximum(variance - noise, 1e-6 * sill)


def pseudo_observation(cavity: Moments, tilted: Moments) -> Moments:
    """The value and error variance that turn a cavity into the tilted distribution."""
    gain = np.clip(1 - tilted[1] / cavity[1], _LEAST_INFORMATION, 1 - 1e-12)
    return cavity[0] + (tilted[0] - cavity[0]) / gain, cavity[1] * (1 / gain - 1)


def propagate(
    covariance: Covariance, factorize: Factorizer, start: Observations, soft: np.ndarray, tilt: Tilt
) -> Observations:
    """Iterate the pseudo-observations at the locations `soft` until they converge.

    All are updated at once, with damping to prevent oscillation.
    """
    current = start._replace(values=start.values.copy(), noise=start.noise.copy())
    for _ in range(_SWEEPS):
        trend = Trend.fit(factorize(covariance, current.noise), current.drift)
        mean, variance = (part[soft] for part in leave_one_out(trend, current, covariance.sill))
        tilted = tilt(mean, variance)
        value, noise = pseudo_observation((mean, variance), tilted)
        old_value = current.values[soft]
        old_noise = current.noise[soft]
        gain = variance / (variance + old_noise)
        shift = np.abs(mean + gain * (old_value - mean) - tilted[0]) / np.sqrt(tilted[1])
        stretch = np.abs(np.log(gain * old_noise / np.minimum(tilted[1], variance))) / 2
        if max(shift.max(), stretch.max()) < _TOLERANCE:
            break
        precision = _DAMPING / noise + (1 - _DAMPING) / old_noise
        weighted = _DAMPING * value / noise + (1 - _DAMPING) * old_value / old_noise
        current.values[soft], current.noise[soft] = weighted / precision, 1 / precision
    return current


def truncated(mean: np.ndarray, variance: np.ndarray, low: np.ndarray, high: np.ndarray) -> Moments:
    """Mean and variance of a normal distribution between two finite bounds."""
    sign, ends, ratio = _at_bounds(mean, variance, low, high)
    first = ratio[0] - ratio[1]
    second = 1 + ends[0] * ratio[0] - ends[1] * ratio[1] - first**2
    # In a narrow interval the formula loses precision, so cap it at a uniform's variance.
    second = np.minimum(second.clip(1e-6), (ends[1] - ends[0]) ** 2 / 12)
    return np.clip(mean + sign * np.sqrt(variance) * first, low, high), variance * second


def pull_of_bounds(
    mean: np.ndarray, variance: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How the log probability of an interval changes when its bounds move.

    It changes like the log density of a pseudo-observation at a fixed fraction of the way from
    `low` to `high`, plus a weight times the log of the interval's width. Returns that fraction and
    that weight: 0.5 and 1 for a narrow interval, and 1 and 0 for a non-detect.
    """
    sign, ends, ratio = _at_bounds(mean, variance, low, high)
    total = ratio.sum(axis=0).clip(1e-300)
    weight = 2 * (ends[1] - ends[0]) * ratio[0] * ratio[1] / total
    return np.where(sign > 0, ratio[1], ratio[0]) / total, weight


def _at_bounds(
    mean: np.ndarray, variance: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sign, the standardised bounds times that sign, and the truncated density at each."""
    sign = np.where(mean < (low + high) / 2, -1, 1)  # the lower tail is the more precise one
    ends = np.sort(sign * (np.array([low, high]) - mean) / np.sqrt(variance), axis=0)
    ends -= np.minimum(ends[1] + 30, 0)  # farther out, the formulas lose all precision
    ends[0] = np.minimum(ends[0], ends[1] - _NARROWEST)
    below = log_ndtr(ends)
    log_mass = below[1] + np.log(-np.expm1(below[0] - below[1]))
    return sign, ends, np.exp(-(ends**2) / 2 - log_mass) / np.sqrt(2 * np.pi)
