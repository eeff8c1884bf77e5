"""Exceedance probabilities on the support, and the exceeding areas of each realisation.

Probabilities at points come from the predictive distribution, and those of block means from
simulation. Realisations are summarised batch by batch, so they are never all in memory.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from geostat_assess.exceedance.areas import Zones
from geostat_assess.exceedance.support import Support
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.storage import MOST_IN_MEMORY
from geostat_assess.model.random_field import RandomField
from geostat_assess.simulation import Batch, reduce_realizations
from geostat_assess.solvers.compiled import compiled

_PROBES = 20_000
_LARGEST_CHANGE = 0.002
_MEAN_CHANGE = 0.0001


class Draws(NamedTuple):
    """The arguments of a simulation."""

    realizations: int
    seed: int | None
    n_jobs: int | None


class Tally(NamedTuple):
    """The summary of each realisation for one threshold."""

    areas: np.ndarray  # (realisations, zones), in cells
    extremes: np.ndarray | None  # see `Ranking`


@dataclass(frozen=True)
class PointChances:
    """Computes exceedance probabilities at points, of shape (thresholds, targets)."""

    thresholds: list[float]
    n_jobs: int | None
    mixed: bool = True  # whether to average over the parameter sets

    def __call__(self, model: RandomField, table: pd.DataFrame) -> np.ndarray:
        return model.distribution(table, not self.mixed, self.n_jobs).exceedances(self.thresholds)

    def of_cells(self, model: RandomField, cells: Cells) -> np.ndarray:
        """The probabilities of all cells. Large grids use float32, as their output files do."""
        kind = np.float32 if cells.count > MOST_IN_MEMORY else np.float64
        found = np.empty((len(self.thresholds), cells.count), kind)
        for rows, tile in cells.map(self, (model,), "Probabilities by tile"):
            found[:, cells.numbers(rows)] = tile
        return found

    def cheapest(self, model: RandomField, table: pd.DataFrame) -> tuple["PointChances", list[str]]:
        """Use the fitted parameters alone if their uncertainty hardly changes the result."""
        probes = table.iloc[:: -(-len(table) // _PROBES)]
        plain = replace(self, mixed=False)
        change = self(model, probes) - plain(model, probes)
        largest = np.abs(change).max()
        mean = np.abs(change.mean(axis=1)).max()
        if not 0 < largest <= _LARGEST_CHANGE or mean > _MEAN_CHANGE:
            return self, []
        return plain, [
            "The probabilities are those at the fitted parameters, whose uncertainty changes them "
            f"by at most {largest:.1g} at {len(probes):,} test cells. The intervals include it."
        ]


def block_chances(
    model: RandomField, support: Support, thresholds: list[float], draws: Draws
) -> tuple[np.ndarray, pd.DataFrame]:
    """The (thresholds, blocks) probabilities, and a table of each block's area, mean and sd."""
    mean, sd, found = block_statistics(model, support, thresholds, draws)
    names = (
        support.cells.table[["x", "y"]] if support.polygons is None else support.polygons[["name"]]
    )
    return found, names.reset_index(drop=True).assign(
        area_km2=support.sizes * support.cell_km2, mean=mean, sd=sd
    )


def block_statistics(
    model: RandomField, support: Support, thresholds: list[float], draws: Draws
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The blocks' means, standard deviations, and (thresholds, blocks) probabilities.

    They come from a separate series of realisations. The inner and outer regions would be
    overconfident if the same realisations both ranked the blocks and set the regions' sizes.
    """

    def summarize(batch: Batch, numbers: np.ndarray) -> np.ndarray:
        mean = batch.values.mean(axis=0)
        rows = mean, batch.values.var(axis=0), *(batch.above(t).mean(axis=0) for t in thresholds)
        return np.array([np.full(len(mean), len(numbers)), *rows])

    total = None
    for part in reduce_realizations(model, support.targets, summarize, *draws, series=1):
        if total is None:
            total = part
            continue
        share = part[0] / (total[0] + part[0])
        change = part - total
        total[0] += part[0]
        total[1:] += share * change[1:]
        total[2] += share * (1 - share) * change[1] ** 2
    assert total is not None
    return total[1], np.sqrt(total[2]), total[3:]


def tally(
    model: RandomField,
    support: Support,
    zones: Zones,
    probabilities: dict[float, np.ndarray],
    draws: Draws,
) -> list[Tally]:
    """Simulate, and summarise each realisation for every threshold in `probabilities`."""
    each = support.points_per_cell
    parts = support.parts
    membership = zones.membership
    ranks = {
        threshold: np.argsort(np.argsort(-own, kind="stable")).astype(np.int32).repeat(each)
        for threshold, own in probabilities.items()
    }
    codes = zones.codes[parts.cells].astype(np.uint32).repeat(each)
    sizes = np.repeat(parts.sizes, each) / each
    starts = np.flatnonzero(np.diff(codes.astype(int), prepend=-1, append=-1))
    blocks = parts.blocks

    def add_up(batch: Batch, numbers: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        rows = []
        for threshold, rank in ranks.items():
            above = batch.above(threshold)
            by_part = np.ascontiguousarray(above[:, blocks])
            areas = _areas(by_part, sizes, starts, codes, membership.shape[1])
            rows.append(
                np.c_[_extreme_ranks(above, rank, len(support.sizes)), (membership @ areas.T).T]
            )
        return numbers, rows

    found = np.empty((len(ranks), draws.realizations, 2 + len(zones.names)))
    for numbers, rows in reduce_realizations(model, support.targets, add_up, *draws):
        found[:, numbers] = rows
    return [Tally(own[:, 2:], own[:, :2]) for own in found]


@compiled
def _areas(
    above: np.ndarray, sizes: np.ndarray, starts: np.ndarray, codes: np.ndarray, count: int
) -> np.ndarray:
    """Exceeding area by zone code, summed over the runs of consecutive parts with one code."""
    areas = np.zeros((len(above), count))
    for row in range(len(above)):
        for run in range(len(starts) - 1):
            area = 0.0
            for column in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
                area += above[row, column] * sizes[column]
            areas[row, codes[starts[run]]] += area
    return areas


@compiled
def _extreme_ranks(above: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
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
