"""Reduce realisations to what areas and regions need of them.

The probability that each unit exceeds. At points it needs no realisations.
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
_LARGEST_CHANGE, _MEAN_CHANGE = 0.002, 0.0001


class Draws(NamedTuple):
    """The arguments of a simulation."""

    realizations: int
    seed: int | None
    n_jobs: int | None


class Tally(NamedTuple):
    """For one threshold, a row for each realisation."""

    areas: np.ndarray  # (realisations, zones), in cells
    extremes: np.ndarray | None  # see `Ranking`


def block_statistics(
    model: RandomField, support: Support, thresholds: list[float], draws: Draws
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The blocks' means, standard deviations, and (thresholds, blocks) probabilities.

    They come from a series of their own, because credible regions that were ranked by the very
    realisations that size them would be too confident.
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
        share, change = part[0] / (total[0] + part[0]), part - total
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
    """The tally of each threshold, given the probabilities of the units."""
    each, parts, membership = support.points_per_cell, support.parts, zones.membership
    ranks = {
        threshold: np.argsort(np.argsort(-own, kind="stable")).astype(np.int32).repeat(each)
        for threshold, own in probabilities.items()
    }
    codes = zones.codes[parts.cells].astype(np.uint32).repeat(each)
    sizes = np.repeat(parts.sizes, each) / each
    starts, units = np.flatnonzero(np.diff(codes.astype(int), prepend=-1, append=-1)), parts.units

    def add_up(batch: Batch, numbers: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        rows = []
        for threshold, rank in ranks.items():
            above = batch.above(threshold)
            by_part = np.ascontiguousarray(above[:, units])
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
    """Exceeding area by zone code, summed along the runs of units that share a code."""
    areas = np.zeros((len(above), count))
    for row in range(len(above)):
        for run in range(len(starts) - 1):
            area = 0.0
            for unit in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
                area += above[row, unit] * sizes[unit]
            areas[row, codes[starts[run]]] += area
    return areas


@compiled
def _extreme_ranks(above: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
    """The first rank that does not exceed and the last that does, in each row, of `count` ranks."""
    extremes = np.empty((len(above), 2))
    for row in range(len(above)):
        first, last = count, -1
        for unit in range(len(ranks)):
            first = min(first, ranks[unit] + count * above[row, unit])
            last = max(last, (ranks[unit] + 1) * above[row, unit] - 1)
        extremes[row, 0], extremes[row, 1] = first, last
    return extremes


@dataclass(frozen=True)
class PointChances:
    """Computes (thresholds, targets) probabilities."""

    thresholds: list[float]
    n_jobs: int | None
    mixed: bool = True  # over the parameter sets

    def __call__(self, model: RandomField, table: pd.DataFrame) -> np.ndarray:
        return model.distribution(table, not self.mixed, self.n_jobs).exceedances(self.thresholds)

    def of_cells(self, model: RandomField, cells: Cells) -> np.ndarray:
        """Tile by tile. Those of a large grid have the precision of its files."""
        kind = np.float32 if cells.count > MOST_IN_MEMORY else np.float64
        found = np.empty((len(self.thresholds), cells.count), kind)
        for rows, tile in cells.map(self, (model,), "Probabilities by tile"):
            found[:, cells.numbers(rows)] = tile
        return found

    def cheapest(self, model: RandomField, table: pd.DataFrame) -> tuple["PointChances", list[str]]:
        """Skip the parameter sets if, all over a table, they make no difference."""
        probes, plain = table.iloc[:: -(-len(table) // _PROBES)], replace(self, mixed=False)
        change = self(model, probes) - plain(model, probes)
        largest, mean = np.abs(change).max(), np.abs(change.mean(axis=1)).max()
        if not 0 < largest <= _LARGEST_CHANGE or mean > _MEAN_CHANGE:
            return self, []
        return plain, [
            "The probabilities are those at the fitted parameters, whose uncertainty changes them "
            f"by at most {largest:.1g} at {len(probes):,} test cells. The intervals include it."
        ]


def block_chances(
    model: RandomField, units: Support, thresholds: list[float], draws: Draws
) -> tuple[np.ndarray, pd.DataFrame]:
    """(thresholds, blocks) probabilities, and a table of the blocks."""
    mean, sd, found = block_statistics(model, units, thresholds, draws)
    names = units.cells.table[["x", "y"]] if units.polygons is None else units.polygons[["name"]]
    return found, names.reset_index(drop=True).assign(
        area_km2=units.sizes * units.cell_km2, mean=mean, sd=sd
    )
