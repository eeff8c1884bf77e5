"""Events that concern several fields, in realisations and as probabilities.

Under one parameter set, the fields' scores at a target are jointly normal. The probability that all
lie on given sides of their limits is found field by field, each conditional on values drawn for
those before it (Genz 1992). All targets share the same evenly spread draws, so the maps are smooth.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from geostat_assess.exceedance.chances import PointChances
from geostat_assess.exceedance.events import Limit
from geostat_assess.kriging.field import Predictive
from geostat_assess.model.distribution import chance_above
from geostat_assess.models.cokriging.chain import JointRealizations
from geostat_assess.models.cokriging.model import JointKriging
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.simulation import Batch

_LOG2_DRAWS = 7  # 128 draws in all, shared among the parameter sets
_TARGETS_AT_ONCE = 2_048
_SETTLED = 1e-4  # bounds on a probability that lie this close need no integration
_EQUAL_SCORES = 1e-6

# Takes the fields' distributions, their (targets, fields, fields) covariances, and (draws, fields)
# uniform numbers. Returns rows of probabilities.
Question = Callable[[list[Predictive], np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class JointLimits:
    """The event that any, or all, of some fields are beyond their limits."""

    columns: Sequence[int]  # of Y
    limits: Sequence[Limit]
    rule: str

    def occurs(self, batch: Batch) -> np.ndarray:
        drawn = batch.drawn
        assert isinstance(drawn, JointRealizations)
        each = (
            drawn.fields[column].above(limit.cut) != limit.below
            for column, limit in zip(self.columns, self.limits, strict=True)
        )
        return reduce(np.logical_or if self.rule == "any" else np.logical_and, each)

    def shares(self, batch: Batch) -> np.ndarray:
        return self.occurs(batch).astype(np.float32)


@dataclass(frozen=True)
class JointChances(PointChances):
    """Computes the probabilities of `JointLimits`: one for each field, and last one of them all."""

    def __call__(self, model: Any, table: pd.DataFrame) -> np.ndarray:
        fields = [model.fields_[column] for column in self._joint.columns]
        return _averaged(model, fields, table, self._ask, self.mixed, self.n_jobs)

    @property
    def _joint(self) -> JointLimits:
        event = self.limits[-1]
        assert isinstance(event, JointLimits)
        return event

    def _ask(
        self, each: list[Predictive], covariances: np.ndarray, draws: np.ndarray
    ) -> np.ndarray:
        limits = self._joint.limits
        needs_all = self._joint.rule == "all"
        pairs = list(zip(each, limits, strict=True))
        margins = np.array([own.margin(limit.cut) for own, limit in pairs])
        above = chance_above(margins, np.array([own.sd for own in each]))
        single = np.array(list(map(Limit.from_above, limits, above)))
        # "Any" is the complement of all being within their limits. A sign turns each side into
        # the one below its margin.
        wanted = single if needs_all else 1 - single
        signs = np.array([1 if limit.below == needs_all else -1 for _, limit in pairs])
        least, most = (1 - np.sum(1 - wanted, axis=0)).clip(0), wanted.min(axis=0)
        together = (least + most) / 2
        unsettled = np.flatnonzero(most - least > _SETTLED)
        for part in slices(len(unsettled), _TARGETS_AT_ONCE):
            rows = unsettled[part]
            turned = covariances[rows] * np.outer(signs, signs)
            together[rows] = all_below(signs[:, None] * margins[:, rows], turned, draws)
        together = together.clip(least, most)
        return np.vstack([single, together if needs_all else 1 - together])


def all_below(margins: np.ndarray, covariances: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The probability that normal errors all lie below their (fields, targets) margins.

    At each target the fields are taken in order of rising probability, which is the most accurate.
    """
    count = len(margins)
    sds = np.sqrt(np.einsum("tii->ti", covariances)).clip(1e-100)
    bounds = margins.T / sds
    order = np.argsort(bounds, axis=1)
    bounds = np.take_along_axis(bounds, order, axis=1).T
    correlations = covariances / (sds[:, :, None] * sds[:, None, :])
    correlations[:, np.arange(count), np.arange(count)] = 1 + 1e-5  # room for rounding errors
    targets = np.arange(len(order))[:, None, None]
    roots = np.linalg.cholesky(correlations[targets, order[:, :, None], order[:, None, :]])
    product = np.ones((len(draws), len(order)))
    normals: list[np.ndarray] = []
    for row, bound in enumerate(bounds):
        expected = sum(roots[:, row, column] * own for column, own in enumerate(normals))
        chance = ndtr((bound - expected) / roots[:, row, row])
        product *= chance
        if row < count - 1:
            normals.append(ndtri((draws[:, row, None] * chance).clip(1e-300)))
    return product.mean(axis=0)


def rise_and_fall(
    model: JointKriging, fields: list[str], n_jobs: int | None, table: pd.DataFrame
) -> np.ndarray:
    """The probabilities that the second of two fields is higher, and lower, than the first.

    Values below the lowest detection limit that both fields reach count as equal.
    """
    known = [model.marginal(name).survey_.intervals for name in fields]
    floor = max((own.high[own.censored].min() for own in known if own.censored.any()), default=None)

    def ask(each: list[Predictive], covariances: np.ndarray, draws: np.ndarray) -> np.ndarray:
        normals = ndtri(draws[:, :1])
        found = np.empty((2, len(covariances)))
        for part in slices(len(covariances), 8 * _TARGETS_AT_ONCE):
            pair = [own.take(part) for own in each]
            for row, (first, second) in enumerate([pair, pair[::-1]]):
                found[row, part] = _higher(second, first, covariances[part, 0, 1], normals, floor)
        return found

    return _averaged(model, fields, table, ask, True, n_jobs)


def _higher(
    own: Predictive,
    other: Predictive,
    covariance: np.ndarray,
    normals: np.ndarray,
    floor: float | None,
) -> np.ndarray:
    """The probability that a field's value is above both the other's value and the floor."""
    values = other.values(normals * other.sd)
    if floor is not None:
        values = values.clip(floor)
    slope = np.divide(covariance, other.sd, out=np.zeros(len(covariance)), where=other.sd > 0)
    margins = own.transform.cut(values) - own.mean - slope * normals + _EQUAL_SCORES
    exceeding = own.certain.exceeding(values[:, own.on_samples])
    margins[:, own.on_samples] = np.select(
        [exceeding == 1, exceeding == 0], [-np.inf, np.inf], margins[:, own.on_samples]
    )
    return chance_above(margins, np.sqrt((own.sd**2 - slope**2).clip(0))).mean(axis=0)


def _averaged(
    model: JointKriging,
    fields: list[str],
    table: pd.DataFrame,
    ask: Question,
    mixed: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """Average the answers under all parameter sets or, unless `mixed`, ask the best fit alone."""
    chains = model.chains_[1:] if mixed else model.chains_[:1]
    positions = model.positions(fields)
    located = model.located(table)
    draws = qmc.Sobol(len(fields), scramble=False).random_base2(_LOG2_DRAWS)
    shares = np.array_split(draws + 0.5 / len(draws), len(chains))

    def answer(number: int) -> np.ndarray:
        return ask(*chains[number].predict(positions, *located, n_jobs), shares[number])

    each = parallel_map(answer, range(len(chains)), n_jobs=n_jobs, label="Probabilities")
    return reduce(np.add, each) / len(chains)
