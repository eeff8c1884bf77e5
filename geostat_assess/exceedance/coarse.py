"""Area intervals for a large grid, from realisations on a coarser grid.

The grid is divided into squares. One point represents all cells of a square that lie in the same
zones, and only the spatially correlated part of the field is simulated there. The nugget is
independent from cell to cell, so it adds binomial noise to the count of exceeding cells. That noise
is drawn for the true number of cells. Finally, the simulated areas are shifted by the difference
between the expected areas of the two grids.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geostat_assess.errors import InputError, require_count
from geostat_assess.exceedance.areas import Zones
from geostat_assess.exceedance.tally import Draws
from geostat_assess.grid.cells import Cells, as_column, layer
from geostat_assess.grid.storage import WINDOW_CELLS
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Targets
from geostat_assess.parallel import slices
from geostat_assess.samplers.unconditional import THIN
from geostat_assess.simulation import Batch, reduce_realizations, require_cells

MOST_IN_FULL = 2_500_000
_COARSE_CELLS = 1_000_000
_NODES_PER_CELL = 4  # nodes of the surrounding lattice that cost as much as one assessed cell
# Offset of the points, in cells. Without it they could fall on the samples of a regular survey,
# where the value is known, and would not represent the cells around them.
_OFFSET = 0.0137


def require_coarsening(coarsen: Any, at_points: bool) -> None:
    """Check the argument `coarsen`."""
    if coarsen != "auto":
        require_count("coarsen, if not 'auto',", coarsen)
        if coarsen > 1 and not at_points:
            raise InputError("coarsen applies to point support. Means of blocks need every cell.")


def stride_for(assessed: np.ndarray, coarsen: Any, at_points: bool) -> int:
    """Choose the side of the squares, in cells, and check that there are not too many squares."""
    count = int(np.count_nonzero(assessed))
    stride = 1 if coarsen == "auto" else int(coarsen)
    if coarsen == "auto" and at_points:
        box = math.prod(int(np.ptp(np.flatnonzero(assessed.any(axis=a)))) + 1 for a in (0, 1))
        work = max(count, box / _NODES_PER_CELL) if box < THIN * count else count
        stride = math.ceil((work / _COARSE_CELLS) ** 0.5) if work > MOST_IN_FULL else 1
    if stride > max(assessed.shape):
        raise InputError(f"coarsen={stride} is more than the grid's {max(assessed.shape)} cells.")
    require_cells(count // stride**2)
    return stride


@dataclass(frozen=True)
class CoarseGrid:
    """The simulated points, and how many cells of each zone they represent."""

    stride: int
    targets: Targets
    counts: sparse.csr_array  # (zone codes, targets): how many cells each point represents
    membership: sparse.csr_array  # (zones, zone codes)

    @classmethod
    def of(cls, cells: Cells, zones: Zones, stride: int) -> "CoarseGrid":
        height, width = cells.assessed.shape
        bands = slices(height, stride * max(1, WINDOW_CELLS // width // stride))
        found = [
            _representative_points(cells, zones.codes[cells.numbers(r)], r, stride) for r in bands
        ]
        tables, codes, sizes = zip(*found, strict=True)
        joined = {name: np.concatenate([t[name] for t in tables]) for name in tables[0]}
        columns = {n: as_column(v, cells.covariates[n].attrs) for n, v in joined.items()}
        table = pd.DataFrame(columns, copy=False)
        entries = np.concatenate(sizes) * 1.0, (np.concatenate(codes), np.arange(len(table)))
        counts = sparse.csr_array(entries, (zones.membership.shape[1], len(table)))
        targets = Targets(table, cells.step * stride, nugget=False)
        return cls(stride, targets, counts, zones.membership)

    @property
    def note(self) -> str:
        """The note that tells the user about the coarsening and its effects."""
        return (
            f"The intervals come from realisations at one point in each square of {self.stride} x "
            f"{self.stride} cells. They can be too wide for zones under about 100 squares, or if "
            "the range is shorter than a square. The inner and outer regions are cautious bounds. "
            "Maps and areas use every cell. coarsen=1 (--coarsen 1) simulates every cell."
        )

    def expected(self, probability: np.ndarray) -> np.ndarray:
        """The expected number of exceeding cells per zone, given each point's probability."""
        return self.membership @ (self.counts @ probability)

    def draw(self, model: RandomField, thresholds: list[float], draws: Draws) -> np.ndarray:
        """Simulate the numbers of exceeding cells: (thresholds, realisations, zones)."""
        counts = self.counts
        membership = self.membership

        def add_up(batch: Batch, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            noise = [stream.standard_normal(counts.shape[0]) for stream in batch.streams]
            areas = np.empty((len(thresholds), len(numbers), membership.shape[0]))
            for own, threshold in zip(areas, thresholds, strict=True):
                for row, shares in enumerate(batch.drawn.shares(threshold)):
                    spread = np.sqrt(counts @ (shares * (1 - shares)))
                    own[row] = membership @ (counts @ shares + spread * noise[row])
            return numbers, areas

        found = np.empty((len(thresholds), draws.realizations, membership.shape[0]))
        for numbers, areas in reduce_realizations(model, self.targets, add_up, *draws):
            found[:, numbers] = areas
        return found


def _representative_points(
    cells: Cells, codes: np.ndarray, rows: slice, stride: int
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The point, code and number of cells of each square and zone code in a band of rows.

    The point is at the square's centre. It takes the covariates of a random one of its cells,
    because a fixed position could entirely miss a strip that runs along the rows or columns.
    """
    row, column = np.nonzero(cells.assessed[rows])
    square = row // stride * cells.assessed.shape[1] + column // stride
    middle = (stride - 1) / 2 + _OFFSET
    down, across = middle - row % stride, middle - column % stride
    group = square * (int(codes.max(initial=0)) + 1) + codes
    order = np.argsort(group + np.random.default_rng(rows.start).random(len(group)) / 2)
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    chosen = order[starts]
    band = cells.covariates.isel(y=rows)
    table = {
        "x": cells.frame.x.values[0] + (column + across)[chosen] * cells.step[0],
        "y": cells.frame.y.values[0] + (rows.start + row + down)[chosen] * cells.step[1],
    }
    for name in map(str, band.data_vars):
        table[name] = layer(band, name).values[row[chosen], column[chosen]]
    return table, codes[chosen], np.diff(starts, append=len(order))
