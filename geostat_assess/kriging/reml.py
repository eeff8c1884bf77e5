"""Maximise the restricted likelihood over the free parameters of a variogram."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from geostat_assess.solvers.likelihood import Trend
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizer, SingularCovariance
from geostat_assess.variogram.empirical import diagonal, drift_residuals
from geostat_assess.variogram.families import FAMILIES
from geostat_assess.variogram.model import Variogram
from geostat_assess.variogram.parameters import Template

# Amplitudes are searched as log(amplitude + _SOFTENING), which keeps a slope as they near zero.
_SOFTENING = 1e-4
# A fitted nugget keeps this share of the sill, so that smooth families stay solvable.
_LEAST, _MOST = 1e-6, 1e4
_UNSOLVABLE = 1e10
_THOROUGH_SAMPLES = 250


class Fit(NamedTuple):
    """A fitted variogram, and minus twice its restricted log-likelihood up to a constant."""

    variogram: Variogram
    deviance: float


def maximize_likelihood(
    observations: Observations,
    factorize: Factorizer,
    template: Template,
    starts: Sequence[Variogram] = (),
) -> Fit:
    """Climb from the best of `starts`, or of a coarse search if there are none.

    The likelihood of a bounded or nested model has several peaks, so for few samples, where they
    matter and trials are cheap, the search is finer and several of its best points are climbed.
    """
    search = Search(observations, factorize, template)
    peaked = len(template.forms) > 1 or any(FAMILIES[f.family].bounded for f in template.forms)
    thorough = peaked and not starts and len(observations.values) <= _THOROUGH_SAMPLES
    guesses = [search.locate(start) for start in starts] or search.guesses(12 if thorough else 5)
    guesses = sorted(guesses, key=search.objective)[: 3 if thorough else 1]
    return min(
        (search.evaluate(search.climb(guess)) for guess in guesses), key=lambda fit: fit.deviance
    )


class Search:
    """The likelihood over a vector of the geometry and the free amplitudes.

    Where nothing fixes the size of the covariance, its best factor has a closed form, and the
    last free amplitude is held at 1 in the search. Values are scaled to unit residual variance,
    so that the search takes the same path in any units.
    """

    def __init__(
        self,
        observations: Observations,
        factorize: Factorizer,
        template: Template,
        profile: bool = True,
    ) -> None:
        self.factorize, self.template, self.drift = factorize, template, observations.drift
        residuals = drift_residuals(observations.drift, observations.values)
        self.unit = float(residuals.var())
        self.values, self.noise = residuals / self.unit**0.5, observations.noise / self.unit
        self.free = np.flatnonzero(np.isnan(template.amplitudes))
        self.held = np.nan_to_num(template.amplitudes) / self.unit
        self.profile = profile and bool(
            len(self.free) and not self.held.any() and not self.noise.any()
        )
        if self.profile:
            self.held[self.free[-1]], self.free = 1, self.free[:-1]
        limits = np.log(np.array([[_LEAST, _MOST]] * len(self.free)).reshape(-1, 2) + _SOFTENING)
        self.bounds = np.r_[template.bounds(), limits]

    def variogram(self, vector: np.ndarray, factor: float = 1.0) -> Variogram:
        """The model at a point of the search, in the units of the observations."""
        split, given = len(vector) - len(self.free), self.template.amplitudes
        amplitudes = self.held.copy()
        amplitudes[self.free] = np.maximum(np.exp(vector[split:]) - _SOFTENING, _LEAST)
        amplitudes = np.where(np.isnan(given), amplitudes * factor * self.unit, given)
        return self.template.variogram(vector[:split], amplitudes)

    def evaluate(self, vector: np.ndarray) -> Fit:
        covariance = self.variogram(vector).compiled()
        unitless = covariance._replace(
            nugget=covariance.nugget / self.unit, sills=covariance.sills / self.unit
        )
        trend = Trend.fit(self.factorize(unitless, self.noise), self.drift)
        deviance, factor = trend.deviance(self.values, self.profile)
        return Fit(self.variogram(vector, factor), deviance)

    def climb(self, vector: np.ndarray) -> np.ndarray:
        if not len(vector):
            return vector
        options = {"eps": 1e-5, "ftol": 1e-8, "gtol": 1e-4, "maxiter": 100}
        return optimize.minimize(
            self.objective, vector, method="L-BFGS-B", bounds=self.bounds, options=options
        ).x

    def objective(self, vector: np.ndarray) -> float:
        """Scaled so that the optimiser's first step, which is the gradient, stays short."""
        try:
            return self.evaluate(vector).deviance / len(self.values) ** 0.75
        except SingularCovariance:
            return _UNSOLVABLE

    def locate(self, variogram: Variogram) -> np.ndarray:
        amplitudes = np.array([variogram.nugget, *(s.partial_sill for s in variogram.structures)])
        size = max(amplitudes @ self.held, 1e-9 * variogram.sill) if self.profile else self.unit
        return self._vector(self.template.locate(variogram.structures), amplitudes / size)

    def guesses(self, steps: int) -> list[np.ndarray]:
        extent, count = diagonal(self.factorize.points), len(self.template.forms)
        ranges = np.geomspace(extent / len(self.values) ** 0.5, extent, steps)
        vectors = [
            self._vector(geometry, np.r_[nugget, np.ones(count)])
            for geometry in self.template.guesses(list(ranges))
            for nugget in (0.1, 1.0)
        ]
        return list({tuple(vector): vector for vector in vectors}.values())

    def _vector(self, geometry: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        return np.r_[geometry, np.log(amplitudes[self.free].clip(_LEAST, _MOST) + _SOFTENING)]
