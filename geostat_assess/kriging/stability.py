"""Refuse a variogram under which close samples would throw the map into wild swings."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.errors import InputError
from geostat_assess.kriging.training import Training
from geostat_assess.solvers.system import KrigingSystem
from geostat_assess.solvers.whitening import SingularCovariance
from geostat_assess.variogram.model import Variogram, lag_vectors

_SUSPECT = 1e-3  # share of the sill that the other samples leave to a sample
_SUSPECTS = 10
_OVERSHOOT = 3.0  # in ranges of the samples


@contextmanager
def naming_close_samples(training: Training, variogram: Variogram | None) -> Iterator[None]:
    """Turn a singular covariance into a message."""
    try:
        yield
    except SingularCovariance as error:
        raise _too_close(training, error.sample, variogram) from None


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


def require_stable(system: KrigingSystem, training: Training, variogram: Variogram) -> None:
    """Predict around the samples that strain the model most, and refuse gross overshoots."""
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
