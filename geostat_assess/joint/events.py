"""Events that concern several fields, in realisations and as probabilities.

Under one parameter set, the fields' scores at a target are jointly normal. The probability that all
lie on given sides of their limits is found field by field, each conditional on values drawn for
those before it (Genz 1992). All targets share the same evenly spread draws, so the maps are smooth.
The overlays of hot spots are jointly normal too, and independent of the backgrounds.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from geostat_assess.exceedance.chances import PointChances
from geostat_assess.exceedance.events import Limit
from geostat_assess.kriging.field import Predictive
from geostat_assess.model.distribution import chance_above
from geostat_assess.models.auto.hot_spots import Overlaid
from geostat_assess.models.cokriging.chain import JointRealizations
from geostat_assess.models.cokriging.model import JointKriging, distributions
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.simulation import Batch

_LOG2_DRAWS = 7  # 128 draws in all, shared among the parameter sets
_TARGETS_AT_ONCE = 2_048
_SETTLED = 1e-4  # bounds on a probability that lie this close need no integration
_EQUAL_SCORES = 1e-6


class _Kriged(NamedTuple):
    """Some fields at some targets, under one parameter set."""

    each: list[Predictive | Overlaid]
    covariances: np.ndarray  # (targets, fields, fields), of the backgrounds' scores
    hot_correlations: np.ndarray  # (fields, fields), of the overlays' scores

    def take(self, targets: np.ndarray | slice) -> "_Kriged":
        each = [own.take(targets) for own in self.each]
        return _Kriged(each, self.covariances[targets], self.hot_correlations)


class _Side(NamedTuple):
    """The condition that a field's error is below its margin (sign 1) or above it (sign -1)."""

    field: int
    sign: int
    margin: np.ndarray


# Takes the fields and (draws, fields) uniform numbers. Returns rows of probabilities.
Question = Callable[[_Kriged, np.ndarray], np.ndarray]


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

    def _ask(self, kriged: _Kriged, draws: np.ndarray) -> np.ndarray:
        limits = self._joint.limits
        needs_all = self._joint.rule == "all"
        cuts = [limit.cut for limit in limits]
        above = [own.exceedances([cut])[0] for own, cut in zip(kriged.each, cuts, strict=True)]
        single = np.array(list(map(Limit.from_above, limits, above)))
        # "Any" is the complement of all being within their limits. A sign turns each side into
        # the one below its margin.
        wanted = single if needs_all else 1 - single
        signs = [1 if limit.below == needs_all else -1 for limit in limits]
        least, most = (1 - np.sum(1 - wanted, axis=0)).clip(0), wanted.min(axis=0)
        together = (least + most) / 2
        unsettled = np.flatnonzero(most - least > _SETTLED)
        for part in slices(len(unsettled), _TARGETS_AT_ONCE):
            rows = unsettled[part]
            together[rows] = _all_on_sides(kriged.take(rows), cuts, signs, draws)
        together = together.clip(least, most)
        return np.vstack([single, together if needs_all else 1 - together])


def _all_on_sides(
    kriged: _Kriged, cuts: list[float], signs: list[int], draws: np.ndarray
) -> np.ndarray:
    """The probability that each field is at most its cut (sign 1), or above it (sign -1)."""
    each = zip(kriged.each, cuts, signs, strict=True)
    total = np.zeros(len(kriged.covariances))
    for ways in itertools.product(*(_ways(n, *own) for n, own in enumerate(each))):
        background, hot = ([side for side in sides if side] for sides in zip(*ways, strict=True))
        chance = _all_hold(background, kriged.covariances, draws) if background else 1.0
        total += chance * _hot_chance(hot, kriged, draws) if hot else chance
    return total


def _ways(
    field: int, own: Predictive | Overlaid, cut: float, sign: int
) -> list[tuple[_Side | None, _Side | None]]:
    """The separate ways to be on one side of a cut, as conditions on background and overlay."""
    if isinstance(own, Predictive):
        return [(_Side(field, sign, own.margin(cut)), None)]
    hot = _Side(field, sign, own.hot.margin(max(cut, own.level)))
    if cut >= own.level:
        return [(None, hot)]
    low = _Side(field, 1, own.background.margin(cut))
    return [(low, hot)] if sign == 1 else [(low, hot), (low._replace(sign=-1), None)]


def _hot_chance(sides: list[_Side], kriged: _Kriged, draws: np.ndarray) -> np.ndarray:
    """The probability that conditions on the overlays all hold."""
    count = len(kriged.covariances)
    sds = np.column_stack(
        [own.hot.sd if isinstance(own, Overlaid) else np.ones(count) for own in kriged.each]
    )
    covariances = kriged.hot_correlations * sds[:, :, None] * sds[:, None, :]
    if any(side.sign == -1 for side in sides):
        return _all_hold(sides, covariances, draws)
    # A few draws would miss the rare hot spots, so add up the chances that each is the first.
    firsts = ([*sides[:n], side._replace(sign=-1)] for n, side in enumerate(sides))
    return 1 - np.sum([_all_hold(own, covariances, draws) for own in firsts], axis=0)


def _all_hold(sides: list[_Side], covariances: np.ndarray, draws: np.ndarray) -> np.ndarray:
    fields, signs, margins = map(np.array, zip(*sides, strict=True))
    turned = covariances[:, fields[:, None], fields] * np.outer(signs, signs)
    return all_below(signs[:, None] * margins, turned, draws)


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

    def ask(kriged: _Kriged, draws: np.ndarray) -> np.ndarray:
        found = np.empty((2, len(kriged.covariances)))
        for part in slices(len(kriged.covariances), 8 * _TARGETS_AT_ONCE):
            pair = kriged.take(part)
            found[:, part] = [_higher(pair, field, ndtri(draws), floor) for field in (1, 0)]
        return found

    return _averaged(model, fields, table, ask, True, n_jobs)


def _higher(pair: _Kriged, field: int, normals: np.ndarray, floor: float | None) -> np.ndarray:
    """The probability that one of two fields is above both the other and the floor.

    The two columns of `normals` give the errors of the other's background and of its overlay.
    """
    own, other = pair.each[field], pair.each[1 - field]
    plain, hot = normals[:, :1], normals[:, 1:]
    background = other.background if isinstance(other, Overlaid) else other
    values = background.values(plain * background.sd)
    if isinstance(other, Overlaid):
        high = other.hot.values(hot * other.hot.sd)
        is_hot = hot * other.hot.sd > other.hot.margin(other.level)
        values = np.where(is_hot, high, values.clip(max=other.level))
    if floor is not None:
        values = values.clip(floor)
    covariance, sd = pair.covariances[:, 0, 1], background.sd
    slope = np.divide(covariance, sd, out=np.zeros(len(sd)), where=sd > 0)
    if isinstance(own, Predictive):
        return _chance_above(own, values, slope, plain).mean(axis=0)
    low = _chance_above(own.background, values, slope, plain) * (values < own.level)
    hot_slope = pair.hot_correlations[0, 1] * own.hot.sd
    chance = _chance_above(own.hot, values.clip(own.level), hot_slope, hot)
    return np.mean(chance + (1 - chance) * low, axis=0)


def _chance_above(
    own: Predictive, values: np.ndarray, slope: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """The probability of exceeding (draws, targets) values, given a part of each error."""
    margins = own.transform.cut(values) - own.mean - slope * normals + _EQUAL_SCORES
    exceeding = own.certain.exceeding(values[:, own.on_samples])
    margins[:, own.on_samples] = np.select(
        [exceeding == 1, exceeding == 0], [-np.inf, np.inf], margins[:, own.on_samples]
    )
    return chance_above(margins, np.sqrt((own.sd**2 - slope**2).clip(0)))


def _averaged(
    model: JointKriging,
    fields: list[str],
    table: pd.DataFrame,
    ask: Question,
    mixed: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """Average the answers under all parameter sets or, unless `mixed`, ask the best fit alone."""
    chains = range(1, len(model.chains_)) if mixed else range(1)
    positions = model.positions(fields)
    located = model.located(table)
    correlations = model.overlays_.correlations[np.ix_(positions, positions)]
    draws = qmc.Sobol(len(fields), scramble=False).random_base2(_LOG2_DRAWS)
    shares = np.array_split(draws + 0.5 / len(draws), len(chains))

    def answer(number: int) -> np.ndarray:
        each, covariances = distributions(model, positions, chains[number], *located, n_jobs)
        return ask(_Kriged(each, covariances, correlations), shares[number])

    each = parallel_map(answer, range(len(chains)), n_jobs=n_jobs, label="Probabilities")
    return reduce(np.add, each) / len(chains)
