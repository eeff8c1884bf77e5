"""The automatic variogram fit: which family, whether anisotropic, and how many structures."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from geostat_assess.errors import InputError, TooLittleData, require_choice, require_count
from geostat_assess.kriging.reml import Fit, maximize_likelihood
from geostat_assess.kriging.training import Training
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizer
from geostat_assess.variogram.empirical import diagonal, drift_residuals, residual_lags
from geostat_assess.variogram.least_squares import fit_lags
from geostat_assess.variogram.model import Structure, Variogram
from geostat_assess.variogram.parameters import Families, Fixed, Template

METHODS = ("reml", "matheron", "cressie")
MAX_DENSE_SAMPLES = 20_000
_MIN_FREEDOM = 5
_NESTED_FROM = 600  # fewer samples can seldom tell two scales apart

# The first is the default, which another must beat by _PREFERENCE in deviance.
_CANDIDATES: tuple[tuple[str, Fixed], ...] = (
    ("exponential", {}),
    ("spherical", {}),
    ("matern", {"shape": 1.5}),
    ("gaussian", {}),
)
_PREFERENCE = 2.0
# Gains in deviance over a pure nugget. White noise passes the second in about 1 case of 50.
_ANY_STRUCTURE, CLEAR_STRUCTURE = 2.0, 7.0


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

    def fit(self, observations: Observations, sketch: bool = False) -> Variogram:
        """Fit a variogram. Later calls keep the form that the first chose, and start from it.

        A `sketch` chooses nothing: it stands in while the observations themselves still change.
        """
        residuals = require_fittable(observations)
        if self.method != "reml":
            return self._least_squares(observations, residuals)
        starts = [self._latest] if self._latest else []
        if sketch:
            family = "exponential" if self.family == "auto" else self.family
            template = self._template_of(family, self.fixed or {}, False)
            (fit,) = self._maximize(observations, [(template, starts)])
        elif self._template is None:
            self._template, fit = self._choose(observations)
        else:
            (fit,) = self._maximize(observations, [(self._template, starts)])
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
        return self._template or self._template_of(families, self.fixed or {}, self._oriented)

    def gain_over_noise(self, observations: Observations, variogram: Variogram) -> float:
        """By how much the deviance under a variogram is below that of independent samples."""
        held = {"nugget": variogram.nugget} | {
            name: [getattr(part, name) for part in variogram.structures]
            for name in ("partial_sill", "scale", "shape", "azimuth", "ratio")
        }
        model = self._template_of([part.family for part in variogram.structures], held, False)
        fits = self._maximize(observations, [(self._template_of([], {}, False), []), (model, [])])
        return fits[0].deviance - fits[1].deviance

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

    def _choose(self, observations: Observations) -> tuple[Template, Fit]:
        automatic = self.family == "auto"
        candidates = _CANDIDATES if automatic else ((self.family, {}),)
        given = self.fixed or {}
        if automatic and given.get("nugget") == 0:
            candidates = candidates[:2]  # smooth families need a nugget to stay solvable
        templates = [self._template_of(name, {**own, **given}, False) for name, own in candidates]
        # A sketch has the form of the first candidate.
        starts = [[self._latest] if self._latest and automatic else [], *[[]] * len(templates[1:])]
        fits = self._maximize(observations, list(zip(templates, starts, strict=True)))
        best = int(np.argmin([f.deviance + _PREFERENCE * (i > 0) for i, f in enumerate(fits)]))
        template, fit = templates[best], fits[best]
        if self._oriented or (self.anisotropy == "auto" and automatic):
            template, fit = self._try_anisotropy(observations, template, fit)
        if automatic and not given:
            flat = self._template_of([], {}, False)
            (noise,) = self._maximize(observations, [(flat, [])])
            if noise.deviance - fit.deviance < _ANY_STRUCTURE:
                return flat, noise
            if len(self.points) > _NESTED_FROM:
                return self._try_second_structure(observations, template, fit)
        return template, fit

    def _try_anisotropy(
        self, observations: Observations, template: Template, fit: Fit
    ) -> tuple[Template, Fit]:
        """Take up anisotropy if it is asked for, or if it lowers the BIC."""
        oriented = replace(
            template, forms=tuple(replace(f, anisotropic=True) for f in template.forms)
        )
        added = len(oriented.bounds()) - len(template.bounds())
        if not added:
            return template, fit
        starts = [fit.variogram, *(_stretched(fit.variogram, a) for a in range(0, 180, 30))]
        found = self._maximize(observations, [(oriented, starts)])[0]
        return (
            (oriented, found)
            if self._oriented or self._supports(added, fit, found)
            else (template, fit)
        )

    def _try_second_structure(
        self, observations: Observations, template: Template, fit: Fit
    ) -> tuple[Template, Fit]:
        """Add an exponential structure if it lowers the BIC.

        A large survey often varies at two scales. One structure would take the shorter, and leave
        the intervals of large areas too narrow.
        """
        extra = self._template_of("exponential", {}, False)
        nested = Template(template.forms + extra.forms, np.append(template.amplitudes, np.nan))
        (first,), extent = fit.variogram.structures, diagonal(self.points)
        starts = [
            Variogram(
                fit.variogram.nugget,
                [
                    replace(first, scale=first.scale * own, partial_sill=0.7 * first.partial_sill),
                    Structure(
                        "exponential",
                        0.3 * first.partial_sill,
                        min(first.practical_range * other, extent),
                    ),
                ],
            )
            for own, other in ((0.5, 1.0), (0.6, 3.0), (1.5, 0.03))
        ]
        (found,) = self._maximize(observations, [(nested, starts)])
        return (nested, found) if self._supports(2, fit, found) else (template, fit)

    def _supports(self, added: int, simple: Fit, richer: Fit) -> bool:
        return simple.deviance - richer.deviance > added * math.log(max(len(self.points), 100))

    def _template_of(self, family: Families, fixed: Fixed, anisotropic: bool) -> Template:
        return Template.of(family, fixed, anisotropic, diagonal(self.points))

    def _maximize(
        self, observations: Observations, jobs: list[tuple[Template, list[Variogram]]]
    ) -> list[Fit]:
        return [
            maximize_likelihood(observations, self.factorize, *job, self.n_jobs) for job in jobs
        ]


def _stretched(variogram: Variogram, azimuth: float) -> Variogram:
    parts = [
        replace(s, scale=s.scale * 2**0.5, ratio=0.5, azimuth=azimuth) for s in variogram.structures
    ]
    return Variogram(variogram.nugget, parts)


def require_dense_size(count: int) -> None:
    """Refuse to factor the full covariance matrix of too many samples."""
    if count > MAX_DENSE_SAMPLES:
        raise InputError(
            f"Using all {count:,} samples at once needs about {16 * count**2 / 1e9:.0f} GB; the "
            f"limit is {MAX_DENSE_SAMPLES:,} samples. Give a number of neighbors, such as 64."
        )


def require_fittable(observations: Observations) -> np.ndarray:
    """Refuse observations that tell nothing of a variogram. Returns their drift residuals."""
    count, terms = observations.drift.shape
    if count - terms < _MIN_FREEDOM:
        raise TooLittleData(
            f"Too few samples to fit a variogram: {count} sample location(s), where "
            f"{terms + _MIN_FREEDOM} are needed with {terms - 1} drift terms. Add samples, or give "
            "a variogram with known parameters."
        )
    values = observations.values
    low, high = values.min(), values.max()
    if high - low <= 1e-13 * max(abs(low), abs(high)):
        raise TooLittleData(
            "The values are constant, so there is no variogram to fit. Check the value column."
        )
    residuals = drift_residuals(observations.drift, values)
    if (residuals @ residuals / count) ** 0.5 <= 1e-11 * (high - low):
        raise TooLittleData(
            "The drift reproduces the values exactly, so there is no variogram to fit. Check that "
            "the values are not among the covariates."
        )
    return residuals
