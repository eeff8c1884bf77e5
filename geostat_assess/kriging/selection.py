"""Choose a variogram's form: which family, whether anisotropic, and how many structures."""

import math
from dataclasses import dataclass, replace

import numpy as np

from geostat_assess.kriging.reml import Fit, Likelihood
from geostat_assess.parallel import parallel_map
from geostat_assess.variogram.model import Structure, Variogram
from geostat_assess.variogram.parameters import Families, Fixed, Template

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


@dataclass(frozen=True)
class Selection:
    """The forms that the options leave open, judged by one likelihood."""

    likelihood: Likelihood
    family: Families
    fixed: Fixed
    anisotropy: bool | str

    @property
    def candidates(self) -> list[Template]:
        """The simplest form of each family, the default first."""
        families = _CANDIDATES if self.family == "auto" else ((self.family, {}),)
        if self.fixed.get("nugget") == 0:
            families = families[:2]  # smooth families need a nugget to stay solvable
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
        return self._try_second_structure(fit) if self.likelihood.count > _NESTED_FROM else fit

    def _best_family(self, sketches: list[Variogram]) -> Fit:
        default, *others = self.candidates
        if not others:
            return self.likelihood.maximize(default, sketches)
        jobs = [(default, sketches), *((template, []) for template in others)]
        maximize, n_jobs = self.likelihood.maximize, self.likelihood.n_jobs
        label = "Fitting the variogram"
        fits = list(parallel_map(lambda job: maximize(*job), jobs, n_jobs=n_jobs, label=label))
        return min(fits, key=lambda fit: fit.deviance + _PREFERENCE * (fit is not fits[0]))

    def _try_anisotropy(self, fit: Fit) -> Fit:
        """Take up anisotropy if it is asked for, or if it lowers the BIC."""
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
    """Give 30% of the one structure to an exponential one. `own` and `other` scale the two."""
    (first,) = variogram.structures
    kept = replace(first, scale=first.scale * own, partial_sill=0.7 * first.partial_sill)
    scale = min(first.practical_range * other, extent)
    return Variogram(
        variogram.nugget, [kept, Structure("exponential", 0.3 * first.partial_sill, scale)]
    )
