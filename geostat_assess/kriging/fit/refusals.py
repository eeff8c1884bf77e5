"""Checks that stop a kriging fit with a clear message.

They refuse samples that are too few, too many or constant, and variograms so smooth that close
samples would make the map overshoot wildly.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, TooLittleData
from geostat_assess.kriging.training import Training
from geostat_assess.solvers.system import KrigingSystem, Observations
from geostat_assess.solvers.whitening import SingularCovariance
from geostat_assess.variogram.empirical import drift_residuals
from geostat_assess.variogram.model import Variogram, lag_vectors

MAX_DENSE_SAMPLES = 20_000
_MIN_FREEDOM = 5
_SUSPECT = 1e-3  # a sample is suspect if its conditional variance is below this share of the sill
_SUSPECTS = 10
_OVERSHOOT = 3.0  # times the difference between the highest and the lowest value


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


@contextmanager
def naming_close_samples(training: Training, variogram: Variogram | None) -> Iterator[None]:
    """Turn a singular covariance matrix into an `InputError` that names the close samples."""
    try:
        yield
    except SingularCovariance as error:
        raise _too_close(training, error.sample, variogram) from None


def require_stable(system: KrigingSystem, training: Training, variogram: Variogram) -> None:
    """Predict around the samples that the model fits worst, and refuse gross overshoots."""
    points, values, drift, _ = system.observations
    trend = system.trend
    suspect = np.flatnonzero(trend.whitener.variances < _SUSPECT * variogram.sill)
    if not len(suspect) or not np.ptp(values):
        return
    strain = np.abs(trend.residuals(values))[suspect]
    suspect = suspect[np.argsort(-strain)[:_SUSPECTS]]
    reach = min(part.practical_range for part in variogram.structures)
    spacing = KDTree(points).query(points[suspect], min(len(points), 8))[0].max()
    radii = np.r_[reach * 0.1, reach * 0.3, min(spacing, reach) / 2][:, None]
    offsets = np.stack(lag_vectors(radii, np.arange(0, 360, 45)), axis=-1).reshape(-1, 2)
    around = np.repeat(suspect, len(offsets))
    probes = points[around] + np.tile(offsets, (len(suspect), 1))
    swing = np.abs(system.predict(probes, drift[around], 1, False)[0] - values[around])
    if swing.max() > _OVERSHOOT * np.ptp(values):
        raise _too_close(training, suspect[0], variogram)


def _too_close(training: Training, location: int, variogram: Variogram | None) -> InputError:
    """The error for a location that the variogram cannot tell from its neighbours."""
    points = training.locations.points
    distances, pair = KDTree(points).query(points[location], 2)
    shown = f" ({variogram})" if variogram else ""
    return InputError(
        f"The samples in {training.name_locations(pair)} are {distances[1]:.3g} apart, too close "
        f"for a variogram this smooth with next to no nugget{shown}. "
        "Add a nugget or an error_variance, or choose a rougher family such as exponential."
    )
