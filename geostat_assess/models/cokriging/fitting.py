"""Fit the links of a chain in turn, each as kriging with the earlier fields' scores as drift.

Where an earlier score is not known, its expected value stands in. The error of that is counted as
noise at the sample, so that it does not inflate the variogram of the remainder.

The transforms of closely correlated fields err together, which matters for a difference between
them. So each parameter set fits its transform again, to the earlier scores of that same set.
"""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, TooLittleData, listing
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.fit.censoring import GaussianSamples
from geostat_assess.kriging.fit.joint import JointFit
from geostat_assess.kriging.fit.spline import Spline
from geostat_assess.kriging.fit.uncertainty import even_normals, parameter_sets
from geostat_assess.kriging.notes import fit_notes
from geostat_assess.kriging.options import Options
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.models.auto.local_scale import LocalScale, Stretch
from geostat_assess.models.cokriging.chain import Link, UnknownScores
from geostat_assess.models.cokriging.sites import FieldSamples, Sites, about_field
from geostat_assess.notes import Note, as_note, prefixed
from geostat_assess.parallel import parallel_map
from geostat_assess.samples.survey import Survey
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.propagation import leave_one_out
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Trend
from geostat_assess.variogram.model import Variogram

SETS = 16
_DRAWS = 200  # of the unknown earlier scores, to find their variances
_ROUNDS = 2
_LEAST_FREEDOM = 5  # locations beyond the number of drift terms, to fit a variogram
_BLUR = 0.01  # in standard deviations of the scores
_SAMPLES_PER_SLOPE = 5
_LEAST_REMAINDER = 0.05  # share of the fitted variance of the remainder that a set must keep
_SLOPE_VARIANCE = 1.0  # prior variance of a slope between scores of equal spread


class _Fitted(NamedTuple):
    """One field's links: first that of the best fit, and then one for each parameter set."""

    links: list[Link]
    plain: np.ndarray  # (links, locations): the samples' scores, with limits for non-detects
    spread: float  # sd of the scores; 0 if no sample is known to differ from another
    notes: list[str]

    def shifted(self, scores: np.ndarray, number: int) -> np.ndarray:
        """Convert scores under the best transform to those under the transform of a link."""
        known, first = np.unique(self.plain[0], return_index=True)
        return scores + np.interp(scores, known, self.plain[number, first] - known)


def fit_links(sites: Sites, options: Options) -> tuple[list[list[Link]], list[str]]:
    """The links of the best chain and of each parameter set's chain, and the notes of the fit."""
    fitted: list[_Fitted] = []
    notes = list(sites.drift.notes)
    for samples in sites.fields:
        try:
            fitted.append(_LinkFitter(sites, samples, fitted, options).run())
        except InputError as error:
            raise about_field(samples.name, error) from None
        notes += [prefixed(f"{samples.name}: ", note) for note in fitted[-1].notes]
    return [list(links) for links in zip(*(own.links for own in fitted), strict=True)], notes


@dataclass
class _FitWithNoise(JointFit):
    """A fit whose scores have extra noise, from the unknown part of their drift."""

    noise: np.ndarray = field(default_factory=lambda: np.zeros(1))

    def observations(self) -> Observations:
        observations = super().observations()
        return observations._replace(noise=observations.noise + self.noise)


class _LinkFitter:
    """Fits one field, given those before it. The earlier fields that it uses are its parents."""

    def __init__(
        self, sites: Sites, samples: FieldSamples, earlier: list[_Fitted], options: Options
    ) -> None:
        self.sites = sites
        self.samples = samples
        self.earlier = earlier
        self.options = options
        expected, errors = _earlier_scores(sites, samples, earlier)
        columns, self.notes = sites.usable_terms(samples)
        parents = _parents(samples.survey, expected, earlier, len(columns))
        expected = _short_of_identical(samples.survey, expected)
        labels = [f"{sites.drift.terms[column - 1]} " for column in columns]
        labels += [f"{sites.names[parent]}  " for parent in parents]
        terms = np.c_[sites.drift_matrix[samples.measured][:, columns], expected[:, parents]]
        self.training = _training(samples.survey, pd.DataFrame(terms, columns=labels))
        kept = np.isin(labels, self.training.drift.columns)
        self.columns = np.r_[0, np.compress(kept[: len(columns)], columns)].astype(int)
        self.parents = np.compress(kept[len(columns) :], parents).astype(int)
        self.expected = expected[:, self.parents]
        self.errors = errors[self.parents]

    def run(self) -> _Fitted:
        self._require_enough()
        parameters = self.options.estimate(self.training)
        assert parameters.fit is not None
        self.fit = fit = _FitWithNoise(**vars(parameters.fit))
        self.spread = self._spread()
        conditioned = self.options.condition(self.training, parameters, fit.pseudo_observations)
        notes = self.notes + self._own_notes(fit_notes(self.options, parameters, conditioned))
        if self.errors.any() and not fit.given:
            self._allow_for_unknown_drift()
        self.scale, self.stretch = self._local_scale(conditioned)
        drawn = parameter_sets(fit, self.options.transform == "normal-score")
        # Each field takes its sets in another order, as their errors are independent.
        random = np.random.default_rng(len(self.earlier))
        order = random.permutation(SETS)
        count = len(self.parents) + len(self.scale.modes)
        normals = even_normals(SETS, count)[random.permutation(SETS)]

        def link_of(number: int) -> tuple[Link, np.ndarray]:
            transform, variogram = drawn[order[number - 1]]
            expected = self._expected_in_set(number)
            if len(self.parents) and isinstance(fit.family, Spline) and not fit.given:
                spline = self._refitted_spline(expected)
                transform = spline.drawn(even_normals(SETS, spline.size)[::-1])[order[number - 1]]
            return self._link(transform, variogram, expected, normals[number - 1])

        n_jobs = self.training.workers(self.options.n_jobs)
        best = self._link(fit.transform, fit.variogram, self.expected, np.zeros(count))
        sets = parallel_map(link_of, range(1, SETS + 1), n_jobs=n_jobs, label="Parameter sets")
        links, plain = zip(best, *sets, strict=True)
        return _Fitted(list(links), np.array(plain), self.spread, notes)

    def _require_enough(self) -> None:
        count, terms = self.training.drift_by_location.shape
        if count < terms + _LEAST_FREEDOM and not self.options.given:
            raise TooLittleData(
                f"It was measured at {count} location(s), and needs {terms + _LEAST_FREEDOM} with "
                f"{terms - 1} drift terms. Leave it out, or merge it with another layer or period."
            )

    def _spread(self) -> float:
        """The sd of the scores: that of the drift together with that of the remainder."""
        if not self.training.intervals.differ:
            return 0.0
        _, values, _, noise = self.fit.observations()
        weights = 1 / (self.fit.variogram.sill + noise)
        squares = (values - np.average(values, weights=weights)) ** 2
        return float(np.average(squares, weights=weights)) ** 0.5

    def _allow_for_unknown_drift(self) -> None:
        """Fit again, with the error of the parents' expected scores as noise at each sample."""
        fit = self.fit
        for _ in range(_ROUNDS):
            slopes = self._slopes(fit.variogram, fit.observations(), self.expected)[0]
            fit.noise = _local_variances(self.samples, np.tensordot(slopes, self.errors, 1))
            fit.variogram = fit.fitter.fit(fit.observations())
            if isinstance(fit.family, Spline):
                fit.family = self._refitted_spline(self.expected)
                fit.transform = fit.family.transform

    def _local_scale(self, conditioned: Field) -> tuple[LocalScale, Stretch | None]:
        """Fit the remainder's local scale, unless the user has chosen the form of the model."""
        fit = self.fit
        if (
            fit.given
            or self.options.variogram != "auto"
            or not isinstance(fit.transform, Piecewise)
        ):
            return LocalScale.constant(), None
        system = self.options.system(fit.variogram.compiled(), fit.observations(), self.training)
        remainder = replace(conditioned, variogram=fit.variogram, system=system)
        scale = LocalScale.fit(remainder)
        return scale, Stretch.of(remainder, scale)

    def _refitted_spline(self, expected: np.ndarray) -> Spline:
        fit = self.fit
        spline = copy.copy(fit.family)
        assert isinstance(spline, Spline)
        observations = fit.observations()._replace(drift=self._drift(expected))
        gaussian = GaussianSamples.of(self.training, fit.transform)
        spline.refit(gaussian, fit.variogram.compiled(), observations)
        return spline

    def _expected_in_set(self, number: int) -> np.ndarray:
        expected = self.expected.copy()
        for column, parent in enumerate(self.parents):
            expected[:, column] = self.earlier[parent].shifted(expected[:, column], number)
        return expected

    def _drift(self, expected: np.ndarray) -> np.ndarray:
        own = self.sites.drift_matrix[self.samples.measured][:, self.columns]
        return np.c_[own, expected - expected.mean(axis=0)]

    def _link(
        self, transform: Transform, variogram: Variogram, expected: np.ndarray, normals: np.ndarray
    ) -> tuple[Link, np.ndarray]:
        """A link and the samples' scores. `normals` move its slopes, and then its local scale."""
        normals, amounts = np.split(normals, [len(self.parents)])
        transform = self.stretch(transform) if self.stretch else transform
        gaussian = GaussianSamples.of(self.training, transform)
        gaussian = replace(gaussian, plain=gaussian.plain._replace(drift=self._drift(expected)))
        settled = gaussian.settle(self._with_noise(variogram), self.fit.pseudo_observations)
        slopes = np.zeros(len(self.earlier))
        if len(self.parents):
            noisy = settled._replace(noise=settled.noise + self.fit.noise)
            estimate, root = self._slopes(variogram, noisy, expected)
            slopes[self.parents] = estimate + root @ normals
            if self.fit.noise.any():
                slopes[self.parents], variogram = self._balanced(slopes[self.parents], variogram)
        scale = self.scale
        link = Link(
            transform,
            variogram,
            slopes,
            self.columns,
            settled.values,
            settled.noise,
            lattice=np.r_[scale.origin, scale.step],
            log_factors=(scale.centre + np.tensordot(amounts, scale.modes, 1)).astype(np.float32),
        )
        return link, gaussian.plain.values

    def _balanced(self, slopes: np.ndarray, variogram: Variogram) -> tuple[np.ndarray, Variogram]:
        """Adjust the remainder's variogram to other slopes than those it was fitted with.

        Where the parents were not measured, the samples show only the sum of the remainder's
        variance and the noise. The more the slopes explain, the less is left for the remainder.
        The change is one step of Fisher's scoring. Slopes that would leave nothing are reduced.
        """
        own = self._remainder_variances
        noise = _local_variances(self.samples, np.tensordot(slopes, self.errors, 1))
        weights = own / (own + self.fit.noise) ** 2
        remainder, before, after = weights @ own, weights @ self.fit.noise, weights @ noise
        if after <= before:
            return slopes, replace(
                variogram, nugget=variogram.nugget + (before - after) / weights.sum()
            )
        possible = min(after, before + (1 - _LEAST_REMAINDER) * remainder)
        factor = 1 - (possible - before) / remainder
        return slopes * (possible / after) ** 0.5, variogram.rescaled(variance=factor)

    @cached_property
    def _remainder_variances(self) -> np.ndarray:
        """The variance of the remainder at each location, given the samples at the others."""
        variogram, observations = self.fit.variogram, self.fit.observations()
        whitener = self.fit.fitter.factorize(variogram.compiled(), observations.noise)
        trend = Trend.fit(whitener, self._drift(self.expected[:, :0]))
        return leave_one_out(trend, observations, variogram.sill)[1].clip(max=variogram.sill)

    def _with_noise(self, variogram: Variogram) -> Covariance:
        covariance = variogram.compiled()
        return covariance._replace(nugget=covariance.nugget + float(self.fit.noise.mean()))

    def _slopes(
        self, variogram: Variogram, observations: Observations, expected: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slopes' posterior mean, and a root of their covariance.

        The prior matters only if the samples say little, as when the fields were measured far
        apart. It keeps the slopes within what a correlation allows.
        """
        whitener = self.fit.fitter.factorize(variogram.compiled(), observations.noise)
        trend = Trend.fit(whitener, self._drift(expected[:, :0]))
        design, values = trend.residuals(expected), trend.residuals(observations.values)
        spreads = np.array([self.earlier[parent].spread for parent in self.parents])
        prior = np.diag((spreads / self.spread) ** 2 * len(spreads) / _SLOPE_VARIANCE)
        root = linalg.inv(linalg.cholesky(design.T @ design + prior))
        return root @ root.T @ design.T @ values, root

    def _own_notes(self, notes: list[str]) -> list[str]:
        """Leave out the notes that mistake the remainder, or the parents, for the field's own."""
        if not len(self.parents):
            return notes
        names = listing(self.sites.names[parent] for parent in self.parents)
        kept = [n for n in notes if as_note(n).kind not in ("no structure", "no sill")]
        text = f"Its variogram describes what remains after a regression on {names}."
        return [*kept, Note(text, "earlier fields")]


def _earlier_scores(
    sites: Sites, samples: FieldSamples, earlier: list[_Fitted]
) -> tuple[np.ndarray, np.ndarray]:
    """The earlier fields' scores at a field's locations, given the samples of those fields.

    Returns their (locations, fields) means, and (fields, locations, draws) deviations from them.
    """
    count = len(samples.measured)
    if not earlier:
        return np.empty((count, 0)), np.empty((0, count, _DRAWS))
    unknown = UnknownScores(sites, [own.links[0] for own in earlier])
    drawn = unknown.deviations(np.random.default_rng(0).spawn(_DRAWS))
    parts = zip(sites.fields, unknown.by_field(np.c_[unknown.mean, drawn]), strict=False)
    both = np.array([part[own.reach.searchsorted(samples.measured)] for own, part in parts])
    return both[:, :, 0].T, both[:, :, 1:]


def _short_of_identical(survey: Survey, expected: np.ndarray) -> np.ndarray:
    """Blur the scores of an earlier field that ranks the samples exactly as this one does.

    Otherwise, as when one column is a multiple of another, no remainder would be left to fit.
    """
    ranks = stats.rankdata(survey.intervals.values)[:, None]
    same = [(stats.rankdata(sign * expected, axis=0) == ranks).all(axis=0) for sign in (1, -1)]
    blur = _BLUR * expected.std(axis=0) * np.any(same, axis=0)
    return expected + blur * np.random.default_rng(0).standard_normal(expected.shape)


def _local_variances(samples: FieldSamples, errors: np.ndarray) -> np.ndarray:
    """The variances of (locations, draws) errors, less the part that the nearest location shares.

    An error that neighbours share is no noise. It stays in the remainder, which errs on the side
    of wider intervals.
    """
    points = samples.survey.locations.points
    beside = errors[KDTree(points).query(points, 2)[1][:, 1]]
    shared = np.mean(errors * beside, axis=1) ** 2 / np.mean(beside**2, axis=1).clip(1e-300)
    return (np.mean(errors**2, axis=1) - shared).clip(0)


def _parents(survey: Survey, expected: np.ndarray, earlier: list[_Fitted], terms: int) -> list[int]:
    """The earlier fields to regress on: all, or the most related if the samples are few."""
    known = survey.intervals
    if not known.differ:
        return []
    usable = [n for n, own in enumerate(earlier) if own.spread and np.ptp(expected[:, n])]
    ranks = stats.rankdata(known.values - 1e-9 * np.ptp(known.values) * known.censored)
    usable.sort(key=lambda n: -abs(np.corrcoef(expected[:, n], ranks)[0, 1]))
    detected = int(np.sum(~known.censored))
    affordable = max(detected - terms, 0) // _SAMPLES_PER_SLOPE
    return sorted(
        usable[: min(max(affordable, 1), max(len(ranks) - terms - 1 - _LEAST_FREEDOM, 0))]
    )


def _training(survey: Survey, terms: pd.DataFrame) -> Training:
    """A field's samples, with drift `terms` that are given for each location."""
    by_row = terms.iloc[survey.locations.of_row].set_axis(survey.index)
    x, y = survey.locations.points[survey.locations.of_row].T
    table = by_row.assign(x=x, y=y)
    return Training.of(table, survey.values, None, None, survey.censored, survey.above)
