"""The hot spots of a joint model: an overlay for each field that has some, as in `AutoKriging`.

The overlays are independent of the backgrounds, but not of each other. Their errors at a target are
correlated as far as their hot samples lie at the same sites.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtri

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.options import Options
from geostat_assess.kriging.outliers import top_of_background
from geostat_assess.kriging.sampler import KrigingSampler
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.model.realizations import Streams, Targets
from geostat_assess.models.auto.hot_spots import Overlaid, OverlaidRealizations, shorter_tail
from geostat_assess.models.cokriging.chain import ChainSampler, Errors, JointRealizations, Link
from geostat_assess.models.cokriging.fitting import SETS
from geostat_assess.models.cokriging.sites import FieldSamples, Sites, survey_fields, survey_of_rows
from geostat_assess.notes import Note
from geostat_assess.samplers.unconditional import normals
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.locations import find_points
from geostat_assess.samples.survey import Survey

# A few hot samples cannot show that two fields are identical, so this is the highest correlation.
_CLOSEST = 0.99
_FEWEST_COMPARED = 20  # shared sites, so that two fields seldom peak at the same one by chance


class Overlay(NamedTuple):
    """The field of one field's hot spots."""

    level: float  # the top of the background
    columns: np.ndarray  # the columns of the drift matrix that it uses
    sets: list[Field]  # first at the fitted parameters, and then under each parameter set


@dataclass(frozen=True)
class Overlays:
    """The overlays of all fields, in the order of the chain."""

    each: list[Overlay | None]
    correlations: np.ndarray  # (fields, fields), of their errors

    @classmethod
    def fit(cls, sites: Sites, links: Sequence[Link], options: Options) -> "Overlays":
        """Find the fields with hot spots, and fit their overlays. `links` are those of the fit."""
        free = options.transform in ("auto", "spline") and not options.given
        able = [free and isinstance(link.transform, Piecewise) for link in links]
        levels = [
            top_of_background(field.survey.intervals) if own else None
            for field, own in zip(sites.fields, able, strict=True)
        ]
        apart = _hot_sites(sites, levels)
        levels = [
            _level_like_others(field, apart) if own and level is None else level
            for field, own, level in zip(sites.fields, able, levels, strict=True)
        ]
        hot = _hot_sites(sites, levels)
        correlations = hot_correlations(hot)
        each: list[Overlay | None] = [None] * len(levels)
        for position, level in enumerate(levels):
            if level is None:
                continue
            columns = links[position].columns
            training = overlay_training(sites, _with_borrowed(sites, position, level, hot), columns)
            focusing = replace(options, censor_below=level)
            try:
                parameters, best = focusing.fitted(training)
            except TooLittleData:
                continue
            shorten = shorter_tail(best, level)
            best = replace(best, transform=shorten(best.transform))
            drawn = focusing.parameter_set_fields(training, parameters, SETS, shorten)
            # Closely correlated overlays take their sets in one order, as they err together.
            random = np.random.default_rng(np.argmax(correlations[position] > 0.5))
            sets = [best, *(drawn[number] for number in random.permutation(SETS))]
            certain = _measured_only(sites, position, training)
            each[position] = Overlay(level, columns, [replace(s, certain=certain) for s in sets])
        return cls(each, correlations)

    def backgrounds(self, sites: Sites) -> Sites:
        """The samples without the hot spots, which would otherwise count twice."""
        fields = [
            replace(field, survey=field.survey.without_hot_spots(own.level)) if own else field
            for field, own in zip(sites.fields, self.each, strict=True)
        ]
        return replace(sites, fields=fields)

    def notes(self, names: Sequence[str]) -> list[str]:
        """Say which fields have hot spots."""
        return [
            Note(
                f"{name}: The values above {own.level:g} are modelled as hot spots with a source "
                "of their own.",
                "second field",
            )
            for name, own in zip(names, self.each, strict=True)
            if own
        ]

    def laid_over(
        self,
        background: Predictive,
        position: int,
        number: int,
        points: np.ndarray,
        drift: np.ndarray,
        n_jobs: int | None,
    ) -> Predictive | Overlaid:
        """A field's distribution, from the one that the chain with this number gives."""
        if not (own := self.each[position]):
            return background
        hot = own.sets[number].predictive(points, drift[:, own.columns], n_jobs)
        return Overlaid(hot, background, own.level)


class OverlaySampler:
    """Lays hot spots over the realisations of some fields of the chain with a number.

    Each overlay's kriging errors are standardised, mixed to have the correlations, and scaled back.
    """

    def __init__(
        self,
        overlays: Overlays,
        backgrounds: ChainSampler,
        wanted: Sequence[int],
        number: int,
        targets: Targets,
        points: np.ndarray,
        drift: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        self._backgrounds = backgrounds
        self._targets = targets
        present = [position for position, own in enumerate(overlays.each) if own]
        root = np.zeros_like(overlays.correlations)
        among = np.ix_(present, present)
        root[among] = np.linalg.cholesky(overlays.correlations[among])
        self._loadings = root[list(wanted)].astype(np.float32)
        self._wanted = [(position, overlays.each[position]) for position in wanted]
        at_points = replace(targets, blocks=None, nugget=True)
        self._samplers = {
            position: KrigingSampler(
                own.sets[number], at_points, points, drift[:, own.columns], n_jobs, with_sd=True
            )
            for position, own in enumerate(overlays.each)
            if own and self._loadings[:, position].any()
        }

    def __call__(self, streams: Streams) -> JointRealizations:
        fields: list[Any] = list(self._backgrounds(streams).fields)
        standard = {n: _standard_errors(sampler, streams) for n, sampler in self._samplers.items()}
        for row, (position, own) in enumerate(self._wanted):
            if own:
                predictive = self._samplers[position].predictive
                mixed = sum(self._loadings[row, n] * errors for n, errors in standard.items())
                hot: Any = Errors(
                    self._targets, predictive, mixed * predictive.sd.astype(np.float32)
                )
                fields[row] = OverlaidRealizations(hot, fields[row], own.level)
        return JointRealizations(self._targets, fields)


def overlay_training(sites: Sites, survey: Survey, columns: np.ndarray) -> Training:
    """The samples of an overlay, with some columns of the sites' drift matrix."""
    rows = find_points(survey.locations.points, sites.points)[survey.locations.of_row]
    matrix = sites.drift_matrix[rows][:, columns]
    return Training(**survey_fields(survey), terms=None, drift=sites.drift, drift_matrix=matrix)


def hot_correlations(hot: np.ndarray) -> np.ndarray:
    """The correlations of the overlays. `hot` is 1, 0 or NaN (unknown) for each field and site."""
    found = np.eye(len(hot))
    for one, other in combinations(range(len(hot)), 2):
        found[one, other] = found[other, one] = _tetrachoric(*_where_both_known(hot[[one, other]]))
    # Correlations that are estimated pair by pair can contradict each other.
    values, vectors = np.linalg.eigh(found)
    if values[0] < (1 - _CLOSEST) / 2:
        found = vectors * values.clip(1 - _CLOSEST) @ vectors.T
        found /= np.sqrt(np.outer(found.diagonal(), found.diagonal()))
    return found


def _hot_sites(sites: Sites, levels: Sequence[float | None]) -> np.ndarray:
    """For each field and site, 1 if the value is above the level, 0 if not, and NaN if unknown."""
    hot = np.full((len(levels), len(sites.points)), np.nan)
    for row, field, level in zip(hot, sites.fields, levels, strict=True):
        if level is not None:
            row[field.measured] = field.survey.intervals.exceeding(level)
    return hot


def _level_like_others(field: FieldSamples, hot: np.ndarray) -> float | None:
    """The top of the background of a field without a gap, if it peaks at another's hot spots."""
    known = field.survey.intervals
    values = np.where(known.censored, -np.inf, known.values)
    for theirs in hot[:, field.measured]:
        count = int(np.nansum(theirs))
        compared = np.sort(values[~np.isnan(theirs)])
        if not count or len(compared) < _FEWEST_COMPARED or 2 * count > len(compared):
            continue
        level = compared[-count - 1]
        if np.isfinite(level) and 2 * np.sum(theirs[values > level] == 1) > count:
            return float(level)
    return None


def _where_both_known(pair: np.ndarray) -> np.ndarray:
    return pair[:, ~np.isnan(pair).any(axis=0)]


def _tetrachoric(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation, from 0 up, at which two normal scores are hot together as often as seen."""
    if not (one @ other and np.ptp(one) and np.ptp(other)):
        return 0.0
    a, b = ndtri([one.mean(), other.mean()])
    angles = np.linspace(0, np.arcsin(_CLOSEST), 200)
    # The rise in the probability of both with the arcsine of the correlation (Plackett 1954).
    rise = np.exp(-(a**2 + b**2 - 2 * a * b * np.sin(angles)) / (2 * np.cos(angles) ** 2))
    excess = cumulative_trapezoid(rise, angles, initial=0) / (2 * np.pi)
    return float(
        np.interp(np.mean(one * other) - one.mean() * other.mean(), excess, np.sin(angles))
    )


def _with_borrowed(sites: Sites, position: int, level: float, hot: np.ndarray) -> Survey:
    """A field's samples, and a limit at each other site of a field with the same hot spots.

    The limit says that the value is above the level if that field is hot there, and else below.
    """
    own = sites.fields[position].survey
    parts = [(own.rows, own.values, own.censored, own.above)]
    lacking = np.ones(len(sites.points), bool)
    lacking[sites.fields[position].measured] = False
    for field, theirs in zip(sites.fields, hot, strict=True):
        pair = _where_both_known(np.array([hot[position], theirs]))
        if 2 * (pair[0] @ pair[1]) <= pair.sum(axis=1).max():
            continue
        first = np.unique(field.survey.locations.of_row, return_index=True)[1]
        lent = lacking[field.measured] & ~np.isnan(theirs[field.measured])
        above = theirs[field.measured[lent]] == 1
        parts.append((field.survey.rows[first[lent]], np.full(len(above), level), ~above, above))
        lacking[field.measured[lent]] = False
    return survey_of_rows(own.table, *map(np.concatenate, zip(*parts, strict=True)))


def _measured_only(sites: Sites, position: int, training: Training) -> Intervals:
    """The bounds on the value at an overlay's locations. A borrowed limit is no certainty."""
    own = sites.fields[position].survey.locations.points
    measured = find_points(training.locations.points, own) >= 0
    low, high = training.certain
    return Intervals(np.where(measured, low, -np.inf), np.where(measured, high, np.inf))


def _standard_errors(sampler: KrigingSampler, streams: Streams) -> np.ndarray:
    """Kriging errors with an sd of 1. A sample has no error, so there a new number is drawn."""
    sd = sampler.predictive.sd
    errors = sampler.errors(streams) / np.where(sd > 0, sd, 1).astype(np.float32)
    errors[:, sd == 0] = normals(streams, int(np.sum(sd == 0)))
    return errors
