"""Intervals and credible regions for the means of more cells than can be simulated together.

A zone's interval needs realisations that span the zone. They are drawn in one random cell of each
square, which stands for all cells of its square that lie in the same zones. The inner and outer
regions need every cell, so for them the cells are simulated a group at a time. The groups are
independent of each other, which makes these two regions a little more cautious.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.layout import Layout
from geostat_assess.exceedance.support import Parts, cell_mean_targets
from geostat_assess.exceedance.tally import Draws, Tally, extreme_ranks, tally
from geostat_assess.model.random_field import RandomField
from geostat_assess.simulation import Batch, reduce_realizations

_THINNED_POINTS = 1_000_000


def tally_by_tile(
    model: RandomField,
    layout: Layout,
    limits: list[Limit],
    probabilities: np.ndarray,
    cell_means: np.ndarray,
    draws: Draws,
) -> tuple[list[Tally], np.ndarray]:
    """Summarise each realisation as `tally` does, without simulating all cells together.

    The amounts and the means are centred on those expected from every cell.
    """
    thinned = _thinned(layout)
    unranked = np.zeros((len(limits), len(thinned.support.sizes)))
    rough, means = tally(model, thinned, limits, unranked, draws)
    extremes = _extremes(model, layout, limits, probabilities, draws)
    tallies = []
    for (amounts, _), probability, own in zip(rough, probabilities, extremes, strict=True):
        expected = np.array([[layout.zones.total(parts, probability)] for parts in layout.measures])
        amounts = amounts - amounts.mean(axis=1, keepdims=True) + expected
        tallies.append(Tally(amounts.clip(0, layout.totals), own))
    expected = layout.zone_means(layout.zones.total(layout.support.parts, cell_means))
    return tallies, means - means.mean(axis=0) + expected


def _thinned(layout: Layout) -> Layout:
    """A layout in which one random cell represents all that share its square and zone code."""
    support = layout.support
    cells = support.cells
    stride = math.ceil(math.sqrt(cells.count * support.tiled_side**2 / _THINNED_POINTS))
    row, column = np.nonzero(cells.assessed)
    square = row // stride * cells.assessed.shape[1] + column // stride
    group = square * layout.zones.membership.shape[1] + layout.zones.codes
    order = np.random.default_rng(0).permutation(cells.count)
    _, first, group_of = np.unique(group[order], return_index=True, return_inverse=True)
    chosen = order[first]

    def merged(parts: Parts) -> Parts:
        return Parts(slice(None), chosen, np.bincount(group_of, parts.sizes[order]))

    # As scattered points they need no lattice over the whole grid.
    targets = replace(cell_mean_targets(cells, chosen, support.tiled_side), step=None)
    parts = merged(support.parts)
    support = replace(support, targets=targets, sizes=parts.sizes, parts=parts, tiled_side=0)
    return replace(layout, support=support, counted=layout.counted and merged(layout.counted))


def _extremes(
    model: RandomField, layout: Layout, limits: list[Limit], probabilities: np.ndarray, draws: Draws
) -> np.ndarray:
    """The (limits, realisations, 2) extreme ranks; see `Ranking`."""
    count = len(layout.support.sizes)
    ranks = np.argsort(np.argsort(-probabilities, kind="stable")).astype(np.int32)
    extremes = np.tile([count, -1.0], (len(limits), draws.realizations, 1))
    for series, (group, targets) in enumerate(layout.support.groups(count), start=2):

        def summarize(batch: Batch, numbers: np.ndarray, ranks: Any = ranks[:, group]) -> tuple:
            each = zip(limits, ranks, strict=True)
            found = [extreme_ranks(limit.occurs(batch), own.copy(), count) for limit, own in each]
            return numbers, np.array(found)

        for numbers, found in reduce_realizations(model, targets, summarize, *draws, series=series):
            extremes[:, numbers, 0] = np.minimum(extremes[:, numbers, 0], found[..., 0])
            extremes[:, numbers, 1] = np.maximum(extremes[:, numbers, 1], found[..., 1])
    return extremes
