"""The probability that each point or block is affected.

Probabilities at points come from the predictive distribution, and those of block means from
simulation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.areas import mean_columns
from geostat_assess.exceedance.events import Event, Limit
from geostat_assess.exceedance.support import Support
from geostat_assess.exceedance.tally import Draws
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.storage import MOST_IN_MEMORY
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Targets
from geostat_assess.simulation import Batch, reduce_realizations

_PROBES = 20_000
_LARGEST_CHANGE = 0.002
_MEAN_CHANGE = 0.0001
_MOST_BLOCK_MEANS = 40_000_000  # blocks times realisations that are kept at one time


@dataclass(frozen=True)
class PointChances:
    """Computes the probabilities at points, of shape (limits, targets)."""

    limits: list[Limit]
    n_jobs: int | None
    mixed: bool = True  # whether to average over the parameter sets

    def __call__(self, model: RandomField, table: pd.DataFrame) -> np.ndarray:
        distribution = model.distribution(table, not self.mixed, self.n_jobs)
        above = distribution.exceedances([limit.cut for limit in self.limits])
        return np.array(list(map(Limit.from_above, self.limits, above)))

    def of_cells(self, model: RandomField, cells: Cells) -> np.ndarray:
        """The probabilities of all cells. Large grids use float32, as their output files do."""
        kind = np.float32 if cells.count > MOST_IN_MEMORY else np.float64
        found = np.empty((len(self.limits), cells.count), kind)
        for rows, tile in cells.map(self, (model,), "Probabilities by tile"):
            found[:, cells.numbers(rows)] = tile
        return found

    def with_maps(self, model: RandomField, cells: Cells) -> tuple[np.ndarray, xr.Dataset]:
        """As `of_cells`, and also the rasters of the mean and the sd, from the same kriging."""
        kind = np.float32 if cells.count > MOST_IN_MEMORY else np.float64
        found = np.empty((len(self.limits), cells.count), kind)

        def moments() -> Iterator[tuple[slice, np.ndarray]]:
            for rows, tile in cells.map(self._summary, (model,), "Mapping"):
                found[:, cells.numbers(rows)] = list(map(Limit.from_above, self.limits, tile[2:]))
                yield rows, tile[:2]

        maps = cells.rasters(moments(), ["prediction", "sd"])
        return found, maps.assign_attrs(notes=cells.notes)

    def of_divided_cells(
        self, model: RandomField, support: Support, with_maps: bool
    ) -> tuple[np.ndarray, xr.Dataset | None]:
        """The mean probabilities of each cell's points and, if asked, the rasters to match.

        The mean and the sd are those of the value at any one of the points, taken at random.
        """
        cells, table = support.cells, support.targets.table
        shape = -1, cells.count, support.points_per_cell
        if not with_maps:
            return self(model, table).reshape(shape).mean(axis=2), None
        means, sds, *above = self._summary(model, table).reshape(shape)
        found = np.mean(list(map(Limit.from_above, self.limits, above)), axis=2)
        sd = np.sqrt(np.mean(sds**2, axis=1) + means.var(axis=1))
        moments = {"prediction": means.mean(axis=1), "sd": sd}
        maps = xr.Dataset({name: cells.raster(own, name) for name, own in moments.items()})
        return found, maps.assign_attrs(notes=cells.notes)

    def _summary(self, model: RandomField, table: pd.DataFrame) -> np.ndarray:
        distribution = model.distribution(table, not self.mixed, self.n_jobs)
        return distribution.summary([limit.cut for limit in self.limits], self.n_jobs)

    def cheapest(self, model: RandomField, table: pd.DataFrame) -> tuple["PointChances", list[str]]:
        """Use the fitted parameters alone if their uncertainty hardly changes the result."""
        if not getattr(model, "predicts_at_fitted_parameters", True):
            return self, []  # its probabilities must stay with its mean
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
    model: RandomField, support: Support, events: Sequence[Event], draws: Draws, level: float
) -> tuple[np.ndarray, pd.DataFrame]:
    """The (events, blocks) probabilities, and a table of each block's area and mean.

    They come from a separate series of realisations. The inner and outer regions would be
    overconfident if the same realisations both ranked the blocks and set the regions' sizes.
    Nothing here depends on two blocks at once, so many blocks are simulated a group at a time.
    """
    probabilities = []
    tables = []
    for _, own in support.groups(max(1, _MOST_BLOCK_MEANS // draws.realizations)):
        probability, means = _simulate_blocks(model, own, events, draws)
        probabilities.append(probability)
        columns = mean_columns(means, level)
        tables.append(pd.DataFrame({"mean": None, "sd": means.std(axis=0)} | columns))
    if support.polygons is None:
        names = pd.DataFrame(support.cells.points, columns=["x", "y"])
    else:
        names = support.polygons[["name"]].reset_index(drop=True)
    names = names.assign(area_km2=support.sizes * support.cell_km2)
    return np.hstack(probabilities), names.join(pd.concat(tables, ignore_index=True))


def _simulate_blocks(
    model: RandomField, targets: Targets, events: Sequence[Event], draws: Draws
) -> tuple[np.ndarray, np.ndarray]:
    """The (events, blocks) probabilities, and the (realisations, blocks) means."""

    def summarize(batch: Batch, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        hits = np.array([event.occurs(batch).sum(axis=0) for event in events])
        return numbers, batch.values, hits

    means = np.empty((draws.realizations, len(targets.sizes)))
    total = np.zeros((len(events), len(targets.sizes)))
    for numbers, values, hits in reduce_realizations(model, targets, summarize, *draws, series=1):
        means[numbers] = values
        total += hits
    return total / draws.realizations, means
