"""Add up each realisation by zone: its affected area, the counts on that area, and its values.

Realisations are summarised batch by batch, so they are never all in memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from geostat_assess.exceedance.events import Event
from geostat_assess.exceedance.layout import Layout
from geostat_assess.exceedance.support import Parts
from geostat_assess.model.joint_fields import JointFields
from geostat_assess.model.random_field import RandomField
from geostat_assess.simulation import Batch, reduce_realizations
from geostat_assess.solvers.compiled import compiled


class Draws(NamedTuple):
    """The arguments of a simulation."""

    realizations: int
    seed: int | None
    n_jobs: int | None


class Tally(NamedTuple):
    """The summary of each realisation for one event."""

    amounts: np.ndarray  # (measures, realisations, zones); see `Layout.measures`
    extremes: np.ndarray | None  # see `Ranking`


def tally(
    model: RandomField,
    layout: Layout,
    events: Sequence[Event],
    probabilities: Any,
    draws: Draws,
    with_means: bool = True,
) -> tuple[list[Tally], np.ndarray]:
    """Simulate the support, and summarise each realisation for every event.

    `probabilities` has a row for each event, by which the cells or polygons are ranked. Also
    returns the (realisations, zones) means of the values, which are NaN unless `with_means`.
    """
    each = layout.support.points_per_cell
    count = len(layout.support.sizes)
    ranks = [
        np.argsort(np.argsort(-own, kind="stable")).astype(np.int32).repeat(each)
        for own in probabilities
    ]
    measures = [ZoneSums.of(layout, parts) for parts in layout.measures]

    def add_up(batch: Batch, numbers: np.ndarray) -> tuple[Any, ...]:
        amounts = []
        extremes = []
        for event, rank in zip(events, ranks, strict=True):
            affected = event.occurs(batch)
            amounts.append([add(affected) for add in measures])
            extremes.append(extreme_ranks(affected, rank, count))
        return numbers, amounts, extremes, measures[0](batch.values) if with_means else np.nan

    amounts, sums = _room(model, layout, len(events), draws)
    extremes = np.empty((len(events), draws.realizations, 2))
    for numbers, *found in reduce_realizations(model, layout.support.targets, add_up, *draws):
        if events:
            amounts[:, :, numbers], extremes[:, numbers] = found[:2]
        sums[numbers] = found[2]
    return list(map(Tally, amounts, extremes)), layout.zone_means(sums)


def tally_coarsely(
    model: RandomField,
    layout: Layout,
    events: Sequence[Event],
    draws: Draws,
    with_means: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate the coarse grid, and summarise each realisation for every event.

    Returns the (events, measures, realisations, zones) amounts, which `shifted` must still centre,
    and the means as `tally` does.
    """
    coarse = layout.coarse
    assert coarse is not None
    sums_of = coarse.sums

    def add_up(batch: Batch, numbers: np.ndarray) -> tuple[Any, ...]:
        noise = sums_of.noise(batch.streams)
        amounts = [sums_of.amounts(event.shares(batch), noise) for event in events]
        return numbers, amounts, sums_of.values(batch.drawn) if with_means else np.nan

    amounts, sums = _room(model, layout, len(events), draws)
    for numbers, *found in reduce_realizations(model, coarse.targets, add_up, *draws):
        if events:
            amounts[:, :, numbers] = found[0]
        sums[numbers] = found[1]
    if with_means:
        sums += coarse.missed_values(model, layout.support.cells, layout.zones)
    return amounts, layout.zone_means(sums)


def shifted(drawn: np.ndarray, layout: Layout, exact: np.ndarray, rough: np.ndarray) -> Tally:
    """Centre one event's amounts from the coarse grid on those expected from every cell.

    `exact` holds the probabilities of the cells, and `rough` those of the coarse grid's points.
    """
    assert layout.coarse is not None
    expected = np.array([layout.zones.total(parts, exact) for parts in layout.measures])
    shift = expected - layout.coarse.sums.expected(rough)
    return Tally((drawn + shift[:, None]).clip(0, layout.totals), None)


def _room(model: Any, layout: Layout, events: int, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Empty arrays for the amounts of the events, and for the sums of the values.

    The sums of a joint model have the shape (realisations, fields, zones).
    """
    zones = len(layout.zones.names)
    fields = [len(model.fields_)] if isinstance(model, JointFields) else []
    amounts = np.empty((events, len(layout.measures), draws.realizations, zones))
    return amounts, np.empty((draws.realizations, *fields, zones))


@dataclass(frozen=True)
class ZoneSums:
    """Sums value times size over each zone, for each realisation.

    The values have a row for each realisation, and a column for each target or block.
    """

    blocks: Any
    sizes: np.ndarray
    starts: np.ndarray  # where each run of consecutive parts with one zone code begins
    codes: np.ndarray
    membership: sparse.csr_array

    @classmethod
    def of(cls, layout: Layout, parts: Parts) -> "ZoneSums":
        """Prepare the sums of one of the layout's measures."""
        each = layout.support.points_per_cell
        codes = layout.zones.codes[parts.cells]
        if layout.support.polygons is not None:
            # A polygon has one value, so its parts with the same code can be merged.
            merged = sparse.csr_array((parts.sizes, (codes, parts.blocks))).tocoo()
            codes = merged.row
            parts = Parts(merged.col, None, merged.data)
        codes = codes.astype(np.uint32).repeat(each)
        starts = np.flatnonzero(np.diff(codes.astype(int), prepend=-1, append=-1))
        sizes = np.repeat(parts.sizes.astype(float), each) / each
        return cls(parts.blocks, sizes, starts, codes, layout.zones.membership)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        by_part = np.ascontiguousarray(values.reshape(-1, values.shape[-1])[:, self.blocks])
        count = self.membership.shape[1]
        by_code = _sums_by_code(by_part, self.sizes, self.starts, self.codes, count)
        return (self.membership @ by_code.T).T.reshape(*values.shape[:-1], -1)


@compiled
def _sums_by_code(
    values: np.ndarray, sizes: np.ndarray, starts: np.ndarray, codes: np.ndarray, count: int
) -> np.ndarray:
    """Value times size by zone code, summed over the runs of consecutive parts with one code."""
    sums = np.zeros((len(values), count))
    for row in range(len(values)):
        for run in range(len(starts) - 1):
            total = 0.0
            for column in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
                total += values[row, column] * sizes[column]
            sums[row, codes[starts[run]]] += total
    return sums


@compiled
def extreme_ranks(above: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
    """For each realisation, the first rank that does not exceed and the last rank that does.

    The first is `count` if everything exceeds, and the last is -1 if nothing does.
    """
    extremes = np.empty((len(above), 2))
    for row in range(len(above)):
        first, last = count, -1
        for column in range(len(ranks)):
            first = min(first, ranks[column] + count * above[row, column])
            last = max(last, (ranks[column] + 1) * above[row, column] - 1)
        extremes[row, 0], extremes[row, 1] = first, last
    return extremes
