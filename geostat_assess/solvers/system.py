"""What the dense and the moving-window kriging systems have in common."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.likelihood import Trend


class Weights(NamedTuple):
    """The kriging weights of some targets, ready to be applied many times."""

    # Takes (realisations, samples) values and subtracts their kriging from (realisations, targets).
    subtract: Callable[[np.ndarray, np.ndarray], None]
    # Takes `variance` and gives what `predict` would, where possible without solving again.
    predict: Callable[[bool], tuple[np.ndarray, np.ndarray]]


class Observations(NamedTuple):
    """Samples at distinct locations, on the Gaussian scale."""

    points: np.ndarray  # (n, 2)
    values: np.ndarray  # (n,)
    drift: np.ndarray  # (n, terms), led by the intercept
    noise: np.ndarray  # (n,) variance of the measurement error


class KrigingSystem(Protocol):
    """Kriging from fixed observations to any (m, 2) points with (m, terms) drift."""

    covariance: Covariance
    observations: Observations

    @property
    def trend(self) -> Trend:
        """The drift, as estimated from all observations."""

    def predict(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, variance: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mean and variance. Without `variance` the second array may be left at zero."""

    def weights(self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None) -> Weights:
        """Prepare to apply the same kriging weights to many other sets of values."""
