"""Fit the exponent of a Box-Cox transform by likelihood."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.fit.censoring import GaussianSamples
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import BoxCox
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Trend

_EXPONENTS = 0.0, 2.0  # below 0, the predictive mean would not exist
_FEWEST_DETECTED = 3
_STEP = 0.04


class BoxCoxFit:
    """Fits the Box-Cox exponent, and draws other exponents for the parameter sets."""

    size = 1

    def __init__(self, training: Training, free_sill: bool) -> None:
        known = training.intervals
        detected = ~(known.censored | known.above)
        distinct = len(np.unique(known.values[detected]))
        if distinct < _FEWEST_DETECTED and not detected.all():
            raise TooLittleData(
                f"Only {distinct} distinct value(s) lie above the detection limit, too few to fit "
                "a Box-Cox transform. Use the transform 'auto'."
            )
        self._values = known.values
        self._profile = free_sill and detected.all()
        self.transform = replace(BoxCox.for_values(self._values, detected), exponent=0.5)
        self._sd = 1.0

    def refit(
        self, gaussian: GaussianSamples, covariance: Covariance, settled: Observations
    ) -> None:
        """Refit the transform, given a covariance and the observations `settled` under it."""
        whitener = gaussian.training.factorizers.of(settled.points)(covariance, settled.noise)
        trend = Trend.fit(whitener, settled.drift)
        offset = (settled.values - self.transform.forward(self._values)) * ~gaussian.scores.measured

        def deviance(exponent: np.ndarray) -> float:
            scores = replace(self.transform, exponent=exponent.item()).forward(self._values)
            return trend.deviance(trend.residuals(scores + offset), self._profile)[0]

        start = [self.transform.exponent]
        best = optimize.minimize(deviance, start, jac="3-point", bounds=[_EXPONENTS], tol=1e-11)
        bend = deviance(best.x - _STEP) + deviance(best.x + _STEP) - 2 * best.fun
        self._sd = (max(bend, 0) / (2 * _STEP**2) + 1) ** -0.5
        self.transform = replace(self.transform, exponent=best.x.item())

    def drawn(self, normals: np.ndarray) -> list[BoxCox]:
        """A transform for each row of (sets, 1) standard normals."""
        exponents = (self.transform.exponent + self._sd * normals[:, 0]).clip(*_EXPONENTS)
        return [replace(self.transform, exponent=float(exponent)) for exponent in exponents]
