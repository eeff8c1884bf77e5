"""Refuse samples that are too few, too plain or too many for what is asked."""

import numpy as np

from geostat_assess.errors import InputError, TooLittleData
from geostat_assess.solvers.system import Observations
from geostat_assess.variogram.empirical import drift_residuals

MAX_DENSE_SAMPLES = 20_000
_MIN_FREEDOM = 5


def require_dense_size(count: int) -> None:
    """Refuse to factor the full covariance matrix of too many samples."""
    if count > MAX_DENSE_SAMPLES:
        raise InputError(
            f"Using all {count:,} samples at once needs about {16 * count**2 / 1e9:.0f} GB; the "
            f"limit is {MAX_DENSE_SAMPLES:,} samples. Give a number of neighbors, such as 64."
        )


def require_enough(observations: Observations) -> None:
    """Refuse fewer locations than a variogram can be fitted to."""
    count, terms = observations.drift.shape
    if count - terms < _MIN_FREEDOM:
        raise TooLittleData(
            f"Too few samples to fit a variogram: {count} sample location(s), where "
            f"{terms + _MIN_FREEDOM} are needed with {terms - 1} drift terms. Add samples, or give "
            "a variogram with known parameters."
        )


def require_fittable(observations: Observations) -> np.ndarray:
    """Refuse observations that tell nothing of a variogram. Returns their drift residuals."""
    require_enough(observations)
    values = observations.values
    low, high = values.min(), values.max()
    if high - low <= 1e-13 * max(abs(low), abs(high)):
        raise TooLittleData(
            "The values are constant, so there is no variogram to fit. Check the value column."
        )
    residuals = drift_residuals(observations.drift, values)
    if (residuals @ residuals / len(values)) ** 0.5 <= 1e-11 * (high - low):
        raise TooLittleData(
            "The drift reproduces the values exactly, so there is no variogram to fit. Check that "
            "the values are not among the covariates."
        )
    return residuals
