"""Maximise the restricted likelihood over the free parameters of a variogram.

The likelihood is the product of each sample's density given the earlier samples. The finite
differences that give its gradient also give its curvature, so a few Newton steps are enough.

The deviance is minus twice the log-likelihood. The amplitudes are the nugget and the partial sills,
and the geometry is all other parameters.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from geostat_assess.method_limits import THOROUGH_UP_TO, THREADED_TRIALS_FROM
from geostat_assess.parallel import parallel_map
from geostat_assess.solvers.descent import descend
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizer, SingularCovariance, Trend
from geostat_assess.variogram.empirical import diagonal, drift_residuals
from geostat_assess.variogram.families import FAMILIES
from geostat_assess.variogram.model import Structure, Variogram
from geostat_assess.variogram.parameters import Families, Fixed, Template

_RANGE_SD = 1.5  # of the logarithm of the practical range
_RATIO_SD = 1.0  # of the logarithm of the anisotropy ratio
_STRUCTURE_SD = 1.0  # of the logarithm of the share of the sill that is not nugget
# Amplitudes are searched as log(amplitude + softening), so that a step can take them to zero.
_SOFTENING = 0.05
# A fitted nugget keeps this share of the sill, so that smooth families stay solvable.
_LEAST, _MOST = 1e-6, 1e4
_PROBE = 1e-6
# Tolerances in the deviance, which changes by 1 over a standard error. With many samples each
# evaluation is slow and the standard errors are small, so a looser tolerance is enough.
_TOLERANCE, _LOOSEST = 1e-8, 0.1
_CLIMBS = 3
_COARSE_RANGES, _FINE_RANGES = 5, 12  # numbers of ranges among the first guesses
_OTHER_RANGES = (0.4, 0.5, 0.63, 0.8, 1.25, 1.6, 2.0)
_PROMISING = 1.0  # a trial within this deviance of a peak may lead to a higher peak
_DEVIANCE = attrgetter("deviance")


@dataclass(frozen=True)
class VariogramPrior:
    """A weak prior: some variation is spatial, with a range between sample spacing and extent.

    A few dozen samples, or a few detections among non-detects, cannot rule out a short range. The
    likelihood alone would then often choose a pure nugget, under which the ground beside a hot spot
    is as clean as any other. With enough samples this prior has almost no effect.
    """

    log_range: float

    @classmethod
    def for_points(cls, points: np.ndarray) -> "VariogramPrior":
        return cls(math.log(_spacing(points) * diagonal(points) / 2) / 2)

    def residuals(self, variogram: Variogram) -> np.ndarray:
        """How many standard deviations range, nugget and anisotropy lie from what is expected."""
        parts = variogram.structures
        sills = np.array([part.partial_sill for part in parts])
        shares = sills / sills.sum()
        ratios = np.log([part.ratio for part in parts])
        ranges = np.log([part.practical_range for part in parts]) + ratios / 2
        angles = np.radians([2 * part.azimuth for part in parts])
        return np.array(
            [
                (shares @ ranges - self.log_range) / _RANGE_SD,
                math.log(sills.sum() / variogram.sill) / _STRUCTURE_SD,
                shares @ (ratios * np.cos(angles)) / _RATIO_SD,
                shares @ (ratios * np.sin(angles)) / _RATIO_SD,
            ]
        )


def assumed_variogram(points: np.ndarray) -> Variogram:
    """The variogram to use if none can be fitted: a sill of 1, and the sample spacing as range."""
    return Variogram(0, [Structure("spherical", 1, _spacing(points))])


def _spacing(points: np.ndarray) -> float:
    """The distance between samples that would evenly fill a square with the same diagonal."""
    return diagonal(points) / math.sqrt(2 * len(points))


class Fit(NamedTuple):
    """A fitted variogram, and minus twice its restricted log-likelihood up to a constant."""

    template: Template
    variogram: Variogram
    deviance: float


class Trial(NamedTuple):
    """The likelihood at one point of the search, with each sample's term in it."""

    vector: np.ndarray
    deviance: float
    factor: float  # by which the covariance was multiplied
    residuals: np.ndarray  # standardised
    log_variances: np.ndarray
    leverages: np.ndarray


@dataclass(frozen=True)
class Likelihood:
    """The restricted likelihood of some observations."""

    observations: Observations
    factorize: Factorizer
    n_jobs: int | None
    prior: VariogramPrior | None = None

    @property
    def count(self) -> int:
        """The number of observations."""
        return len(self.observations.values)

    @property
    def extent(self) -> float:
        """The diagonal of the observations' bounding box."""
        return diagonal(self.observations.points)

    def template(self, families: Families, fixed: Fixed | None = None) -> Template:
        """A form to be fitted, isotropic unless `fixed` says otherwise."""
        return Template.of(families, fixed, False, self.extent)

    def maximize(self, template: Template, starts: Sequence[Variogram] = ()) -> Fit:
        """Climb from the best of `starts`, or from the best of a coarse search if there are none.

        The likelihood of a nested model, or of one with a finite range such as the spherical, has
        several peaks. With few samples these matter and evaluations are fast, so the search is
        finer and several of its best points are climbed.
        """
        search = Search(self, template)
        bounded = any(FAMILIES[form.family].bounded for form in template.forms)
        peaked = bounded or len(template.forms) > 1
        thorough = peaked and not starts and self.count <= THOROUGH_UP_TO
        ranges = _FINE_RANGES if thorough else _COARSE_RANGES
        guesses = [search.locate(start) for start in starts] or search.guesses(ranges)
        # If every guess is singular, `evaluate` raises the error that names a sample.
        trials = search.ranked(guesses) or [search.evaluate(guesses[0])]
        best = min(map(search.climb, trials[: _CLIMBS if thorough else 1]), key=_DEVIANCE)
        if bounded and not starts:
            best = search.along_ridge(best)
        return Fit(template, search.variogram(best.vector, best.factor), best.deviance)


class Search:
    """The likelihood as a function of a vector of the geometry and the free amplitudes.

    If no fixed amplitude or measurement error sets the size of the covariance, the best overall
    factor has a closed form, and the last free amplitude is held at 1 during the search. The values
    are scaled to a residual variance of 1, so that the search takes the same path in any units.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        template: Template,
        profile: bool = True,
        softening: float = _SOFTENING,
    ) -> None:
        observations = likelihood.observations
        self.likelihood = likelihood
        self.template = template
        self.softening = softening
        residuals = drift_residuals(observations.drift, observations.values)
        self.unit = float(residuals.var())
        self.values = residuals / self.unit**0.5
        self.noise = observations.noise / self.unit
        self.free = np.flatnonzero(np.isnan(template.amplitudes))
        self.held = np.nan_to_num(template.amplitudes) / self.unit
        sized = self.held.any() or self.noise.any()
        self.profile = profile and len(self.free) > 0 and not sized
        if self.profile:
            self.held[self.free[-1]] = 1
            self.free = self.free[:-1]
        limits = np.log(np.array([[_LEAST, _MOST]] * len(self.free)).reshape(-1, 2) + softening)
        self.bounds = np.r_[template.bounds(), limits]

    def variogram(self, vector: np.ndarray, factor: float = 1.0) -> Variogram:
        """The model at a point of the search, in the units of the observations."""
        split = len(vector) - len(self.free)
        given = self.template.amplitudes
        amplitudes = self.held.copy()
        amplitudes[self.free] = np.maximum(np.exp(vector[split:]) - self.softening, _LEAST)
        amplitudes = np.where(np.isnan(given), amplitudes * factor * self.unit, given)
        return self.template.variogram(vector[:split], amplitudes)

    def evaluate(self, vector: np.ndarray) -> Trial:
        """The likelihood at a point of the search."""
        variogram = self.variogram(vector)
        covariance = variogram.compiled()
        unitless = covariance._replace(
            nugget=covariance.nugget / self.unit, sills=covariance.sills / self.unit
        )
        whitener = self.likelihood.factorize(unitless, self.noise)
        trend = Trend.fit(whitener, self.likelihood.observations.drift)
        residuals = trend.residuals(self.values)
        deviance, factor = trend.deviance(residuals, self.profile)
        logs = np.log(whitener.variances * factor)
        leverages = np.einsum("ij,ij->i", trend.basis, trend.basis)
        residuals = residuals / factor**0.5
        if self.likelihood.prior is not None:  # its terms count as further samples of known sd
            away = self.likelihood.prior.residuals(variogram)
            deviance = deviance + float(away @ away)
            residuals = np.append(residuals, away)
            logs = np.append(logs, 0 * away)
            leverages = np.append(leverages, 0 * away)
        return Trial(vector, deviance, factor, residuals, logs, leverages)

    def attempt(self, vector: np.ndarray) -> Trial | None:
        """As `evaluate`, or None where the covariance is singular."""
        try:
            return self.evaluate(vector)
        except SingularCovariance:
            return None

    def attempts(self, vectors: Sequence[np.ndarray]) -> Iterator[Trial | None]:
        """`attempt` at each point, on threads if there are enough samples for that to pay."""
        if len(self.values) < THREADED_TRIALS_FROM:
            return map(self.attempt, vectors)
        return parallel_map(self.attempt, vectors, n_jobs=self.likelihood.n_jobs)

    def ranked(self, vectors: Sequence[np.ndarray]) -> list[Trial]:
        """The trials that succeed, the best first."""
        return sorted(filter(None, self.attempts(vectors)), key=_DEVIANCE)

    def deviances(self, vectors: Sequence[np.ndarray]) -> list[float]:
        """The deviance at each point, infinite where the covariance is singular."""
        return [trial.deviance if trial else np.inf for trial in self.attempts(vectors)]

    def best_size(self, trial: Trial) -> float:
        """Estimate the factor on the covariance that fits best. It is exact without noise."""
        count = len(self.values)
        field = 1 - self.noise * np.exp(-trial.log_variances[:count])  # share that is not noise
        misfit = field @ (trial.residuals[:count] ** 2 - 1)
        return float(np.clip(1 + misfit / (field @ field), 0.25, 4))

    def climb(self, start: Trial) -> Trial:
        """The peak of the likelihood nearest to a trial."""
        tolerance = min(_TOLERANCE * len(self.values) ** 1.5, _LOOSEST)
        return descend(start, self.attempt, self.derivatives, self.bounds, tolerance)

    def along_ridge(self, peak: Trial) -> Trial:
        """Look for a higher peak at other ranges with the same slope at the origin.

        Models with a finite range, such as the spherical, often have one.
        """
        model = self.variogram(peak.vector, peak.factor)
        others = [replace(model.rescaled(k, k), nugget=model.nugget) for k in _OTHER_RANGES]
        trials = self.ranked([self.locate(other) for other in others])[:1]
        climbed = [self.climb(t) for t in trials if t.deviance < peak.deviance + _PROMISING]
        return min([peak, *climbed], key=_DEVIANCE)

    def derivatives(self, here: Trial) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the deviance, and its expected Hessian (Fisher scoring).

        Given the earlier samples, each has a mean μ and a variance v, and adds ``2 dμ dμᵀ / v +
        dlog(v) dlog(v)ᵀ`` to that Hessian. So the probes of the gradient give the Hessian too.
        """
        steps = np.where(here.vector + _PROBE > self.bounds[:, 1], -_PROBE, _PROBE)
        probes = [probe or here for probe in self.attempts(list(here.vector + np.diag(steps)))]
        gradient = np.array([probe.deviance - here.deviance for probe in probes]) / steps
        spreads = np.array([probe.log_variances for probe in probes]) - here.log_variances
        means = np.array([probe.residuals for probe in probes]) - here.residuals
        means += spreads * here.residuals / 2
        spreads *= 1 - here.leverages  # a sample that fixes the drift says nothing of its variance
        return gradient, (2 * means @ means.T + spreads @ spreads.T) / np.outer(steps, steps)

    def locate(self, variogram: Variogram) -> np.ndarray:
        """The point of the search nearest to a variogram of the template's families."""
        amplitudes = np.array([variogram.nugget, *(s.partial_sill for s in variogram.structures)])
        size = max(amplitudes @ self.held, 1e-9 * variogram.sill) if self.profile else self.unit
        return self._vector(self.template.locate(variogram.structures), amplitudes / size)

    def guesses(self, steps: int) -> list[np.ndarray]:
        """Points to start from, with `steps` ranges between the samples' spacing and extent."""
        extent = self.likelihood.extent
        count = len(self.template.forms)
        ranges = np.geomspace(extent / len(self.values) ** 0.5, extent, steps)
        vectors = [
            self._vector(geometry, np.r_[nugget, np.ones(count)])
            for geometry in self.template.guesses(list(ranges))
            for nugget in (0.1, 1.0)
        ]
        return list({tuple(vector): vector for vector in vectors}.values())

    def _vector(self, geometry: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        return np.r_[geometry, np.log(amplitudes[self.free].clip(_LEAST, _MOST) + self.softening)]
