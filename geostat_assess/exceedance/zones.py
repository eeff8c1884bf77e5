"""The zones of the assessed cells, and sums over them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.spatial import KDTree

from geostat_assess.exceedance.support import Parts
from geostat_assess.grid.cells import Cells, layer
from geostat_assess.grid.storage import WINDOW_CELLS
from geostat_assess.parallel import slices


@dataclass(frozen=True)
class Zones:
    """The zones of the assessed cells. The first zone, "all", contains every cell.

    Each cell has a code, and each code belongs to any number of zones, so zones may overlap.
    """

    names: list[str]
    codes: np.ndarray  # (cells,), 0 for no zone
    membership: sparse.csr_array  # (zones, codes)

    @classmethod
    def of(cls, grid: xr.Dataset, cells: Cells) -> "Zones":
        """Read the ``zone`` variable: as `read_grid` makes it, or any layer of labels."""
        names = []
        members = []
        codes = np.full(cells.count, -1, np.int8)
        if "zone" in grid:
            codes = layer(grid, "zone").values[cells.assessed]
            attrs = grid["zone"].attrs
            if "names" in attrs:
                names, codes = list(attrs["names"]), np.nan_to_num(codes, False, nan=-1)
            else:
                codes, labels = pd.factorize(codes, sort=True)
                names = [f"{n:.15g}" if isinstance(n, float) else str(n) for n in labels]
            members = attrs.get("members", [[zone] for zone in range(len(names))])
        pairs = [(0, code) for code in range(len(members) + 1)]
        pairs += [(zone + 1, code + 1) for code, zones in enumerate(members) for zone in zones]
        shape = len(names) + 1, len(members) + 1
        membership = sparse.csr_array((np.ones(len(pairs)), np.transpose(pairs)), shape)
        named = [name if name != "all" else "all (zone)" for name in names]
        return cls(["all", *named], (codes + 1).astype(np.min_scalar_type(shape[1])), membership)

    def total(self, parts: Parts, values: np.ndarray) -> np.ndarray:
        """Sum size times value over each zone. `values` has one per cell or polygon."""
        codes, values = self.codes[parts.cells], values[parts.blocks]
        by_code = np.zeros(self.membership.shape[1])
        for some in slices(len(codes), WINDOW_CELLS):
            by_code += np.bincount(codes[some], parts.sizes[some] * values[some], len(by_code))
        return self.membership @ by_code

    def sizes(self, parts: Parts) -> np.ndarray:
        """Sum the sizes of the parts over each zone."""
        each = Parts(slice(None), parts.cells, parts.sizes)
        return self.total(each, np.broadcast_to(1.0, len(parts.sizes)))

    def nearest_sample(self, cells: Cells, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count each zone's sampled locations. If it has none, give the distance to the nearest."""
        holding = cells.containing(samples)
        codes = self.codes[holding[holding >= 0]].astype(int)
        counts = self.membership @ np.bincount(codes, minlength=self.membership.shape[1])
        empty = self.membership.T @ (counts == 0) > 0
        tree = KDTree(samples)
        by_code = np.full(len(empty), np.nan)
        for rows in cells.tiles:
            codes = self.codes[cells.numbers(rows)]
            asked = empty[codes]
            np.fmin.at(by_code, codes[asked], tree.query(cells.points_of(rows)[asked])[0])
        parts = np.split(by_code[self.membership.indices], self.membership.indptr[1:-1])
        distances = np.array([np.fmin.reduce(part, initial=np.nan) for part in parts])
        return counts.astype(int), np.where(counts > 0, 0.0, distances)
