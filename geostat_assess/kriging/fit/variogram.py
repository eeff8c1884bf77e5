"""Choose a variogram's form (family, anisotropy, number of structures) and fit its parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from geostat_assess.errors import InputError, require_choice, require_count
from geostat_assess.kriging.fit.likelihood import Fit, Likelihood, VariogramPrior
from geostat_assess.kriging.fit.refusals import require_dense_size, require_fittable
from geostat_assess.kriging.training import Training
from geostat_assess.method_limits import NESTED_ABOVE
from geostat_assess.parallel import parallel_map, single_threaded_blas
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import as_table
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizer
from geostat_assess.variogram.empirical import diagonal, residual_lags
from geostat_assess.variogram.least_squares import ROUGH_FAMILIES, fit_lags
from geostat_assess.variogram.model import Structure, Variogram
from geostat_assess.variogram.parameters import Families, Fixed, Template

METHODS = ("reml", "matheron", "cressie")

# The first family is the default. Another is chosen only if its deviance is _PREFERENCE lower.
_CANDIDATES: tuple[tuple[str, Fixed], ...] = (
    ("exponential", {}),
    ("spherical", {}),
    ("matern", {"shape": 1.5}),
    ("gaussian", {}),
)
_PREFERENCE = 2.0
# How far the deviance must fall below a pure nugget's to count as some, or as clear, spatial
# structure. White noise passes for clear structure in about 1 case of 50.
_ANY_STRUCTURE, CLEAR_STRUCTURE = 2.0, 7.0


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
    X : DataFrame or array with n rows
        The projected coordinates, in columns x and y or in an array's first two columns, and any
        covariates.
    y : array of shape (n,)
        The values. Rows that share a location are averaged.
    family : "auto", family name or list of names
        A list is fitted as nested structures. "auto" chooses the family by likelihood.
    drift : list of str, optional
        The covariates of the mean, as in `ExternalDriftKriging`. Default: a constant mean.
    fixed : dict, optional
        Variogram parameters to hold while fitting, as in `fit_variogram`.
    anisotropy : True, False or "auto"
        Whether the range depends on direction. With "auto", ``family="auto"`` adds anisotropy if
        the likelihood supports it.
    neighbors : int, "auto", or None (or "all")
        The number of neighbours that each sample is conditioned on in Vecchia's approximation.
        None gives the exact likelihood. "auto" is exact up to 600 locations, and uses 30 beyond.
    error_variance : float or array of shape (n,), optional
        The variance of the measurement error, in data units squared. It is kept out of the nugget.
    n_jobs : int, optional
        The number of threads. Default: all cores.

    Returns
    -------
    Variogram
        Its nugget and sills are in data units squared, and its ranges in the coordinates' unit.

    References
    ----------
    Patterson and Thompson (1971) for the restricted likelihood, and Vecchia (1988).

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
    """Fits variograms at one set of locations, repeatedly as the transformed values change."""

    training: Training
    family: Families = "auto"
    fixed: Fixed | None = None
    anisotropy: bool | str = "auto"
    method: str = "reml"
    neighbors: int | str | None = "auto"
    n_jobs: int | None = None
    with_prior: bool = False  # whether an automatic fit uses `VariogramPrior`
    chosen_on: int | None = field(default=None, init=False)  # size of the pilot that chose the form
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
        """Factorises the covariance: exactly for few samples, and approximately for many."""
        neighbors: Any = self.neighbors
        if neighbors == "auto":
            return self.training.factorizers.of(self.points)
        if neighbors in (None, "all"):
            require_dense_size(len(self.points))
            neighbors = None
        else:
            require_count("neighbors", neighbors)
        return Factorizer(self.points, neighbors)

    def likelihood(self, observations: Observations) -> Likelihood:
        """The restricted likelihood of observations at the fitter's locations."""
        automatic = self.with_prior and self.family == "auto" and not self.fixed
        prior = VariogramPrior.for_points(self.points) if automatic else None
        return Likelihood(observations, self.factorize, self.training.workers(self.n_jobs), prior)

    def fit(self, observations: Observations, sketch: bool = False) -> Variogram:
        """Fit a variogram. Later calls keep the form that the first chose, and start from it.

        A `sketch` is a provisional fit of the default family, for use while the transform and the
        pseudo-observations still change a lot. It does not fix the form.
        """
        residuals = require_fittable(observations)
        if self.method != "reml":
            return self._least_squares(observations, residuals)
        likelihood = self.likelihood(observations)
        starts = [self._latest] if self._latest else []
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
        """Keep the form that was chosen on a pilot subset, and start the next fit from `start`."""
        template = pilot.template_for(start)
        extent = diagonal(self.points)
        forms = tuple(replace(form, extent=extent) for form in template.forms)
        self._template = replace(template, forms=forms)
        self._latest = start
        smaller = self.family == "auto" and len(pilot.points) < len(self.points)
        self.chosen_on = pilot.chosen_on or (len(pilot.points) if smaller else None)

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
        if observations.noise.any():  # measurement error must be kept out of the nugget
            net = lags.semivariance - observations.noise.mean()
            lags = lags._replace(semivariance=net.clip(1e-9 * residuals.var()))
        fitted = fit_lags(lags, cutoff, self.family, fixed, None)
        least = 0 if "nugget" in fixed else 1e-6 * fitted.sill
        return fitted if fitted.nugget >= least else replace(fitted, nugget=least)


@dataclass(frozen=True)
class Selection:
    """Chooses by likelihood among the variogram forms that the options allow."""

    likelihood: Likelihood
    family: Families
    fixed: Fixed
    anisotropy: bool | str

    @property
    def candidates(self) -> list[Template]:
        """The simplest form of each family, the default first."""
        families: Sequence[tuple[Families, Fixed]]
        families = _CANDIDATES if self.family == "auto" else ((self.family, {}),)
        if self.family == "auto" and self.fixed.get("nugget") == 0:
            families = tuple(own for own in families if own[0] in ROUGH_FAMILIES)
        return [self.likelihood.template(name, {**own, **self.fixed}) for name, own in families]

    def choose(self, sketches: list[Variogram]) -> Fit:
        """The best form, fitted. `sketches` are earlier fits of the first candidate."""
        automatic = self.family == "auto"
        fit = self._best_family(sketches if automatic else [])
        oriented = automatic if self.anisotropy == "auto" else self.anisotropy
        if oriented:
            fit = self._try_anisotropy(fit)
        if not automatic or self.fixed:
            return fit
        if self.likelihood.prior is None:  # under the prior, a weak structure just stays weak
            noise = _pure_nugget(self.likelihood)
            if noise.deviance - fit.deviance < _ANY_STRUCTURE:
                return noise
        return self._try_second_structure(fit) if self.likelihood.count > NESTED_ABOVE else fit

    def _best_family(self, sketches: list[Variogram]) -> Fit:
        default, *others = self.candidates
        if not others:
            return self.likelihood.maximize(default, sketches)
        jobs = [(default, sketches), *((template, []) for template in others)]
        maximize = self.likelihood.maximize
        n_jobs = self.likelihood.n_jobs
        label = "Fitting the variogram"
        fits = list(parallel_map(lambda job: maximize(*job), jobs, n_jobs=n_jobs, label=label))
        return min(fits, key=lambda fit: fit.deviance + _PREFERENCE * (fit is not fits[0]))

    def _try_anisotropy(self, fit: Fit) -> Fit:
        """Add anisotropy if it is asked for, or if it lowers the BIC."""
        forms = tuple(replace(form, anisotropic=True) for form in fit.template.forms)
        oriented = replace(fit.template, forms=forms)
        added = len(oriented.bounds()) - len(fit.template.bounds())
        if not added:
            return fit
        starts = [fit.variogram, *(_stretched(fit.variogram, a) for a in range(0, 180, 30))]
        found = self.likelihood.maximize(oriented, starts)
        return found if self.anisotropy != "auto" or self._supports(added, fit, found) else fit

    def _try_second_structure(self, fit: Fit) -> Fit:
        """Add an exponential structure if it lowers the BIC.

        A large survey often varies at two scales. One structure would take the shorter, and leave
        the intervals of large areas too narrow.
        """
        forms = fit.template.forms + self.likelihood.template("exponential").forms
        nested = Template(forms, np.append(fit.template.amplitudes, np.nan))
        starts = [
            _split(fit.variogram, own, other, self.likelihood.extent)
            for own, other in ((0.5, 1.0), (0.6, 3.0), (1.5, 0.03))
        ]
        found = self.likelihood.maximize(nested, starts)
        return found if self._supports(2, fit, found) else fit

    def _supports(self, added: int, simple: Fit, richer: Fit) -> bool:
        return simple.deviance - richer.deviance > added * math.log(max(self.likelihood.count, 100))


def gain_over_noise(likelihood: Likelihood, variogram: Variogram) -> float:
    """By how much the deviance under a variogram is below that of independent samples."""
    likelihood = replace(likelihood, prior=None)
    held = {"nugget": variogram.nugget} | {
        name: [getattr(part, name) for part in variogram.structures]
        for name in ("partial_sill", "scale", "shape", "azimuth", "ratio")
    }
    template = likelihood.template([part.family for part in variogram.structures], held)
    return _pure_nugget(likelihood).deviance - likelihood.maximize(template, [variogram]).deviance


def _pure_nugget(likelihood: Likelihood) -> Fit:
    return likelihood.maximize(likelihood.template([]))


def _stretched(variogram: Variogram, azimuth: float) -> Variogram:
    parts = [
        replace(s, scale=s.scale * 2**0.5, ratio=0.5, azimuth=azimuth) for s in variogram.structures
    ]
    return Variogram(variogram.nugget, parts)


def _split(variogram: Variogram, own: float, other: float, extent: float) -> Variogram:
    """Move 30% of the only structure's sill to a new, exponential structure.

    `own` multiplies the old structure's range. The new one's scale is `other` times the old
    practical range, and at most `extent`.
    """
    (first,) = variogram.structures
    kept = replace(first, scale=first.scale * own, partial_sill=0.7 * first.partial_sill)
    scale = min(first.practical_range * other, extent)
    return Variogram(
        variogram.nugget, [kept, Structure("exponential", 0.3 * first.partial_sill, scale)]
    )
