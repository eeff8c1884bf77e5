"""Area intervals for a large grid, from realisations on a coarser grid.

The grid is divided into squares. One point represents all cells of a square that lie in the same
zones, and only the spatially correlated part of the field is simulated there. The nugget is
independent from cell to cell, so it adds binomial noise to the count of exceeding cells. That noise
is drawn for the true number of cells. Finally, the simulated areas are shifted by the difference
between the expected areas of the two grids. Counts, such as people, are treated like areas.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geostat_assess.errors import InputError, require_count
from geostat_assess.exceedance.exposure import Counts
from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells, as_column, layer
from geostat_assess.grid.storage import WINDOW_CELLS
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Realizations, Streams, Targets
from geostat_assess.notes import Note
from geostat_assess.parallel import slices
from geostat_assess.samplers.unconditional import THIN
from geostat_assess.simulation import require_cells

MOST_IN_FULL = 2_500_000
_COARSE_CELLS = 1_000_000
_NODES_PER_CELL = 4  # nodes of the surrounding lattice that cost as much as one assessed cell
# Offset of the points, in cells. Without it they could fall on the samples of a regular survey,
# where the value is known, and would not represent the cells around them.
_OFFSET = 0.0137
_FEW_POINTS = 2_000  # fewer points do not give a zone's mean closely enough on their own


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
class CoarseSums:
    """Adds up realisations at the points of a coarse grid over the zones."""

    sizes: list[sparse.csr_array]  # for each measure, (zone codes, points): what a point represents
    squares: list[sparse.csr_array]  # likewise, the sum of the squared sizes of its cells
    block_cells: sparse.csr_array  # (zones, blocks): the cells that a point of a block represents
    membership: sparse.csr_array  # (zones, zone codes)

    def noise(self, streams: Streams) -> np.ndarray:
        """Standard normal numbers for the nugget's part in each (realisation, zone code)."""
        return np.array([stream.standard_normal(self.membership.shape[1]) for stream in streams])

    def amounts(self, shares: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The (measures, realisations, zones) affected amounts, from the shares at the points."""
        found = np.empty((len(self.sizes), len(shares), self.membership.shape[0]))
        for row, own in enumerate(shares):
            own = own.astype(float)
            variance = own * (1 - own)
            for amounts, sizes, squares in zip(found, self.sizes, self.squares, strict=True):
                spread = np.sqrt(squares @ variance)
                amounts[row] = self.membership @ (sizes @ own + spread * noise[row])
        return found

    def expected(self, probability: np.ndarray) -> np.ndarray:
        """The (measures, zones) amounts that are expected from each point's probability."""
        return np.array([self.membership @ (sizes @ probability) for sizes in self.sizes])

    def values(self, drawn: Realizations) -> np.ndarray:
        """The (realisations, zones) sums of the cells' values, with an axis for any fields."""
        sums = drawn.block_sums(self.block_cells.shape[1])
        return np.apply_along_axis(self.block_cells.dot, -1, sums)


@dataclass(frozen=True)
class CoarseGrid:
    """The simulated points, and what they represent of each zone.

    Points with the same zones and the same number of cells form a block of the targets. The sums of
    blocks allow for the nugget's effect on the mean, which the values at the points would lack.
    """

    stride: int
    targets: Targets
    codes: np.ndarray  # the zone code of each point
    sums: CoarseSums

    @classmethod
    def of(cls, cells: Cells, zones: Zones, stride: int, counts: Counts | None) -> "CoarseGrid":
        height, width = cells.assessed.shape
        bands = slices(height, stride * max(1, WINDOW_CELLS // width // stride))
        found = [_representative_points(cells, zones, counts, rows, stride) for rows in bands]
        tables, band_codes, band_sizes = zip(*found, strict=True)
        joined = {name: np.concatenate([t[name] for t in tables]) for name in tables[0]}
        columns = {n: as_column(v, cells.covariates[n].attrs) for n, v in joined.items()}
        codes = np.concatenate(band_codes).astype(int)
        held = np.hstack(band_sizes)
        shape = zones.membership.shape[1], len(codes)
        area, *counted = (
            sparse.csr_array((own, (codes, np.arange(shape[1]))), shape) for own in held
        )
        kinds = codes * (stride**2 + 1) + held[0].astype(int)
        _, first, blocks = np.unique(kinds, return_index=True, return_inverse=True)
        block_cells = zones.membership @ area[:, first]
        sums = CoarseSums([area, *counted[:1]], [area, *counted[1:]], block_cells, zones.membership)
        table = pd.DataFrame(columns, copy=False)
        return cls(stride, Targets(table, cells.step * stride, blocks, nugget=False), codes, sums)

    @property
    def note(self) -> Note:
        """The note that tells the user about the coarsening and its effects."""
        return Note(
            f"The intervals come from realisations at one point in each square of {self.stride} x "
            f"{self.stride} cells. They can be too wide for zones under about 100 squares, or if "
            "the range is shorter than a square. The inner and outer regions are cautious bounds. "
            "Maps and areas use every cell. coarsen=1 (--coarsen 1) simulates every cell.",
            "coarse intervals",
        )

    def missed_values(self, model: RandomField, cells: Cells, zones: Zones) -> np.ndarray:
        """By zone, the sum of the predictions in its cells, less that sum as the points give it.

        It is computed only where the points are few. Elsewhere their errors cancel.
        """
        few = np.bincount(self.codes, minlength=zones.membership.shape[1]) < _FEW_POINTS
        chosen = few[self.codes]
        if not chosen.any():
            return np.zeros(len(zones.names))
        at_points = np.asarray(model.predict(self.targets.table[chosen]))
        missed = -(self.sums.sizes[0][:, chosen] @ at_points)
        for rows in cells.tiles:
            codes = zones.codes[cells.numbers(rows)]
            if (chosen := few[codes]).any():
                predicted = np.asarray(model.predict(cells.table_of(rows)[chosen]))
                np.add.at(missed, codes[chosen], predicted)
        return (zones.membership @ missed).T


def _representative_points(
    cells: Cells, zones: Zones, counts: Counts | None, rows: slice, stride: int
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The point and the code of each square and zone code in a band of rows, and what it holds.

    That is a row each for the number of cells, and for the sum of any counts and of their squares.

    The point is at the square's centre. It takes the covariates of a random one of its cells,
    because a fixed position could entirely miss a strip that runs along the rows or columns.
    """
    codes = zones.codes[cells.numbers(rows)]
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
    held = [np.diff(starts, append=len(order)) * 1.0]
    if counts is not None:
        own = counts.of_cells[cells.numbers(rows)][order].astype(float)
        held += [np.add.reduceat(own**power, starts) for power in (1, 2)]
    return table, codes[chosen], np.array(held)
