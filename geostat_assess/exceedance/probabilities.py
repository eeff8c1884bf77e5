"""The probability that each unit exceeds. At points it needs no realisations."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geostat_assess.exceedance.support import Support
from geostat_assess.exceedance.tally import Draws, block_statistics
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.storage import MOST_IN_MEMORY
from geostat_assess.model.random_field import RandomField

_PROBES = 20_000
_LARGEST_CHANGE, _MEAN_CHANGE = 0.002, 0.0001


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
