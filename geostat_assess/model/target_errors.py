"""How a model's errors at some targets hang together, and what each sampled location does for them.

An error is the true value minus its prediction, on a scale on which it is normal. All answers are
in units of each target's own standard deviation, so they hold for any scale of the errors.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from geostat_assess.model.distribution import joined
from geostat_assess.model.realizations import Targets
from geostat_assess.parallel import slices
from geostat_assess.samples.survey import PARTS, split_into_parts

if TYPE_CHECKING:
    from geostat_assess.model.random_field import RandomField

_REALIZATIONS = 1_500
_BATCH = 50
_TARGETS_AT_ONCE = 2_000
# A simulated correlation within this many standard errors of zero is taken as zero. Otherwise
# every sample would seem to tell a little about every target.
_CHANCE = 3.5
_RIDGE = 0.01


class Omission(NamedTuple):
    """How each target's prediction changes without one sampled location: (targets, locations)."""

    shift: np.ndarray  # of the mean, in present standard deviations
    added_variance: np.ndarray  # as a share of the present variance


class TargetErrors(ABC):
    """The errors at some targets, given the samples. Targets are named by their positions."""

    @abstractmethod
    def correlation(self, rows: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """The correlation of the errors at `rows` with those of new samples at `sites`.

        The result is (rows, sites). It is quickest if there are fewer sites than rows, and if all
        of them lie in one part of a large survey.
        """

    @abstractmethod
    def omission(self, rows: np.ndarray, locations: np.ndarray) -> Omission:
        """Leave out each of some of the model's ``locations_`` in turn, keeping the parameters."""


class JoinedErrors(TargetErrors):
    """The errors of independent fields that each cover some of the targets, such as strata."""

    def __init__(
        self,
        parts: Sequence[TargetErrors],
        rows: Sequence[np.ndarray],
        locations: Sequence[np.ndarray],
    ) -> None:
        """Part i has the targets ``rows[i]``, and knows location j as ``locations[i][j]`` or -1."""
        self._parts = parts
        self._locations = locations
        self._part = joined([np.full(len(own), i) for i, own in enumerate(rows)], rows)
        self._position = joined([np.arange(len(own)) for own in rows], rows)

    def correlation(self, rows: np.ndarray, sites: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(rows), len(sites)))
        for i in np.intersect1d(self._part[rows], self._part[sites]):
            down, across = self._part[rows] == i, self._part[sites] == i
            own = self._position[rows[down]], self._position[sites[across]]
            whole[np.ix_(down, across)] = self._parts[i].correlation(*own)
        return whole

    def omission(self, rows: np.ndarray, locations: np.ndarray) -> Omission:
        whole = np.zeros((2, len(rows), len(locations)))
        for i in np.unique(self._part[rows]):
            known_as = self._locations[i][locations]
            down, across = self._part[rows] == i, known_as >= 0
            if across.any():
                own = self._parts[i].omission(self._position[rows[down]], known_as[across])
                whole[np.ix_([0, 1], down, across)] = own
        return Omission(*whole)


class SimulatedErrors(TargetErrors):
    """The errors of any random field, from the normal scores of its realisations.

    Realisations are fixed at the samples, so they cannot show what a sample does. For that, the
    model is fitted five times, without a fifth of the locations each time.
    """

    def __init__(self, model: "RandomField", table: pd.DataFrame) -> None:
        self._model = model
        self._table = table
        self._fifth = split_into_parts(np.arange(len(model.locations_)), seed=0)

    def correlation(self, rows: np.ndarray, sites: np.ndarray) -> np.ndarray:
        return _correlation(self._scores[rows], self._scores[sites])

    def omission(self, rows: np.ndarray, locations: np.ndarray) -> Omission:
        whole = np.zeros((2, len(rows), len(locations)))
        for fifth in np.unique(self._fifth[locations]):
            across = self._fifth[locations] == fifth
            held = np.flatnonzero(self._fifth == fifth).searchsorted(locations[across])
            scores, measured = self._held_out[fifth]
            at_samples = scores[len(self._table) + held]
            among = at_samples @ at_samples.T / _REALIZATIONS + _RIDGE * np.eye(len(held))
            precision = np.linalg.inv(among)
            correlation = _correlation(scores[rows], at_samples)
            weights = correlation @ precision
            variance = np.maximum(1 - np.sum(weights * correlation, axis=1), _RIDGE)
            effect = weights / np.sqrt(variance[:, None] * precision.diagonal())
            surprise = precision @ measured[held] / np.sqrt(precision.diagonal())
            whole[:, :, across] = -effect * surprise, effect**2
        return Omission(*whole)

    @cached_property
    def _scores(self) -> np.ndarray:
        return _normal_scores(_realizations(self._model, self._table))

    @cached_property
    def _held_out(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each fifth: scores at the targets and then its locations, and those of its values."""
        survey, each = self._model.survey_, []
        for fifth in range(min(PARTS, len(self._fifth))):
            held = self._fifth[survey.locations.of_row] == fifth
            locations, table = survey.one_row_each(np.flatnonzero(held))
            targets = pd.concat([self._table, table[self._table.columns]], ignore_index=True)
            values = _realizations(self._model.refitted(np.flatnonzero(~held)), targets)
            differences = survey.intervals.values[locations, None] - values[len(self._table) :]
            balance = np.sign(differences).sum(axis=1) / (_REALIZATIONS + 1)
            each.append((_normal_scores(values), ndtri((1 + balance) / 2)))
        return each


def _realizations(model: "RandomField", table: pd.DataFrame) -> np.ndarray:
    """The (targets, realisations) values, from all parameter sets."""
    values = np.empty((len(table), _REALIZATIONS), np.float32)
    sets = model.count_parameter_sets()
    for number in range(min(sets, _REALIZATIONS)):
        draw = model.sampler(Targets(table), number, model.n_jobs)
        own = values[:, number::sets]
        streams = np.random.default_rng([number, len(table)]).spawn(own.shape[1])
        for batch in slices(len(streams), _BATCH):
            own[:, batch] = draw(streams[batch]).values().T
    return values


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Replace each row by its standardised normal scores, or by zeros if it is constant."""
    for part in slices(len(values), _TARGETS_AT_ONCE):
        scores = ndtri(rankdata(values[part], axis=1) / (_REALIZATIONS + 1))
        scores -= scores.mean(axis=1, keepdims=True)
        values[part] = scores / scores.std(axis=1, keepdims=True).clip(1e-6)
    return values


def _correlation(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    correlation = rows @ columns.T / _REALIZATIONS
    return np.where(np.abs(correlation) > _CHANCE / _REALIZATIONS**0.5, correlation, 0.0)
