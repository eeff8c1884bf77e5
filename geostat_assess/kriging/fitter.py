"""Fit variograms to one set of points, again and again as the values change."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from geostat_assess.errors import InputError, require_choice, require_count
from geostat_assess.kriging.reml import Likelihood
from geostat_assess.kriging.requirements import require_dense_size, require_fittable
from geostat_assess.kriging.selection import Selection
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.variogram_prior import VariogramPrior
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import as_table
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizer
from geostat_assess.variogram.empirical import diagonal, residual_lags
from geostat_assess.variogram.least_squares import fit_lags
from geostat_assess.variogram.model import Variogram
from geostat_assess.variogram.parameters import Families, Fixed, Template

METHODS = ("reml", "matheron", "cressie")


def fit_variogram_reml(
    X: Any,
    y: Any,
    family: Families = "auto",
    *,
    drift: DriftTerms | None = None,
    fixed: Fixed | None = None,
    anisotropy: bool | str = "auto",
    neighbors: int | str | None = "auto",
    error_variance: Any = None,
    n_jobs: int | None = None,
) -> Variogram:
    """Fit a variogram to untransformed values by restricted maximum likelihood.

    Parameters
    ----------
    X, y, drift
        As in `empirical_variogram`.
    family, fixed, anisotropy, n_jobs
        As `variogram`, `fixed`, `anisotropy` and `n_jobs` in `ExternalDriftKriging`, whose
        ``notes_`` also say what the fit found.
    neighbors : int, None or "auto"
        Earlier neighbours in Vecchia's approximation; None for the exact likelihood. "auto" is
        exact up to 600 samples, and takes 30 beyond.
    error_variance : float or array of shape (n,), optional
        Known measurement error, which is kept out of the nugget.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> fitted = ga.fit_variogram_reml(meuse.X, np.log(meuse.y), "exponential", drift=["sqrt_dist"])
    >>> round(fitted.nugget, 3), round(fitted.structures[0].scale, -1)
    (0.049, 190.0)
    """
    training = Training.of(as_table(X), y, [] if drift is None else drift, error_variance)
    fitter = VariogramFitter(training, family, fixed, anisotropy, "reml", neighbors, n_jobs)
    with single_threaded_blas():
        return fitter.fit(training.observations())


@dataclass
class VariogramFitter:
    """Fits variograms to values at one set of points, under one set of options."""

    training: Training
    family: Families = "auto"
    fixed: Fixed | None = None
    anisotropy: bool | str = "auto"
    method: str = "reml"
    neighbors: int | str | None = "auto"
    n_jobs: int | None = None
    with_prior: bool = False  # whether an automatic fit leans on `VariogramPrior`
    chosen_on: int | None = field(default=None, init=False)  # locations of a pilot, if it chose
    _template: Template | None = field(default=None, init=False)
    _latest: Variogram | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        require_choice("fit_method", self.method, METHODS)
        if self.anisotropy not in (True, False, "auto"):
            raise InputError(f"anisotropy must be True, False or 'auto', not {self.anisotropy!r}.")

    @property
    def points(self) -> np.ndarray:
        """The distinct locations."""
        return self.training.locations.points

    @property
    def _oriented(self) -> bool:
        return self.anisotropy != "auto" and bool(self.anisotropy)

    @cached_property
    def factorize(self) -> Factorizer:
        """Exact for few samples, and Vecchia's approximation for many."""
        neighbors: Any = self.neighbors
        if neighbors == "auto":
            return self.training.factorizers.of(self.points)
        if neighbors is None:
            require_dense_size(len(self.points))
        else:
            require_count("neighbors", neighbors)
        return Factorizer(self.points, neighbors)

    def likelihood(self, observations: Observations) -> Likelihood:
        """That of values at the points."""
        automatic = self.with_prior and self.family == "auto" and not self.fixed
        prior = VariogramPrior.for_points(self.points) if automatic else None
        return Likelihood(observations, self.factorize, self.training.workers(self.n_jobs), prior)

    def fit(self, observations: Observations, sketch: bool = False) -> Variogram:
        """Fit a variogram. Later calls keep the form that the first chose, and start from it.

        A `sketch` chooses nothing: it stands in while the observations themselves still change.
        """
        residuals = require_fittable(observations)
        if self.method != "reml":
            return self._least_squares(observations, residuals)
        likelihood, starts = self.likelihood(observations), [self._latest] if self._latest else []
        selection = Selection(likelihood, self.family, self.fixed or {}, self.anisotropy)
        if sketch:
            fit = likelihood.maximize(selection.candidates[0], starts)
        elif self._template is None:
            fit = selection.choose(starts)
            self._template = fit.template
        else:
            fit = likelihood.maximize(self._template, starts)
        self._latest = fit.variogram
        return fit.variogram

    def follow(self, pilot: "VariogramFitter", start: Variogram) -> None:
        """Keep the form that a fitter of fewer samples chose, and go on from `start`."""
        template, extent = pilot.template_for(start), diagonal(self.points)
        forms = tuple(replace(form, extent=extent) for form in template.forms)
        self._template, self._latest = replace(template, forms=forms), start
        self.chosen_on = len(pilot.points) if self.family == "auto" else None

    def template_for(self, variogram: Variogram) -> Template:
        """The form of a variogram that `fit` returned."""
        families = [part.family for part in variogram.structures]
        return self._template or Template.of(
            families, self.fixed, self._oriented, diagonal(self.points)
        )

    def _least_squares(self, observations: Observations, residuals: np.ndarray) -> Variogram:
        fixed = self.fixed or {}
        oriented = self._oriented or "azimuth" in fixed or fixed.get("ratio", 1) != 1
        azimuths = (0, 45, 90, 135) if oriented else None
        cutoff = diagonal(self.points) / 3
        lags = residual_lags(
            self.points, residuals, cutoff, 15, self.method, azimuths, None, self.n_jobs
        )
        if observations.noise.any():  # it is in every squared difference, but not in the nugget
            net = lags.semivariance - observations.noise.mean()
            lags = lags._replace(semivariance=net.clip(1e-9 * residuals.var()))
        fitted = fit_lags(lags, cutoff, self.family, fixed, None)
        least = 0 if "nugget" in fixed else 1e-6 * fitted.sill
        return fitted if fitted.nugget >= least else replace(fitted, nugget=least)
