"""Counts on the assessed cells, such as people or buildings, of which some are exposed."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.exceedance.support import Parts, Support
from geostat_assess.grid.cells import Cells, layer
from geostat_assess.grid.storage import read_windows
from geostat_assess.io.spatial.counts import OFF_GRID, read_counts
from geostat_assess.notes import Note

_SAME_CELL = 1e-3  # in cells
_NEGLIGIBLE = 1e-5  # a share of the total that rounding and a change of CRS can lose


@dataclass(frozen=True)
class Counts:
    """The count in each assessed cell, and the total of the whole source."""

    of_cells: np.ndarray  # float32, to save memory on large grids
    total: float  # with those outside the assessed area
    reading_notes: list[str]

    @classmethod
    def of(cls, weights: Any, grid: xr.Dataset, cells: Cells) -> "Counts":
        """Interpret the argument `weights` of `map_exceedance`. Nodata counts as 0."""
        counts = _as_layer(weights, grid, cells)
        nodata = counts.attrs.get("_FillValue")
        of_cells = np.empty(cells.count, np.float32)
        total = float(counts.attrs.get(OFF_GRID, 0))
        for rows, values in read_windows(counts):
            values = np.where(np.isnan(values) | (values == nodata), 0, values)
            for wrong in values[(values < 0) | (values > np.finfo(np.float32).max)][:1]:
                raise InputError(
                    f"weights must be counts of 0 or more, but one is {wrong:g}. If that stands "
                    "for nodata, replace it with NaN."
                )
            of_cells[cells.numbers(rows)] = values[cells.assessed[rows]]
            total += values.sum(dtype=float)
        if not of_cells.any():
            raise InputError(
                f"None of the weights, which add up to {_spelled(total)}, lies in the assessed "
                "area. Check their CRS and their extent."
            )
        return cls(of_cells, total, list(counts.attrs.get("notes", [])))

    def on(self, support: Support) -> Parts:
        """The support's parts, each with its count as its size. A cell's count is spread evenly."""
        parts = support.parts
        if support.polygons is None:
            return parts._replace(sizes=self.of_cells)
        return parts._replace(sizes=parts.sizes * self.of_cells[parts.cells])

    def notes(self, counted: Parts) -> list[str]:
        """Say how the counts were read, and how much of the total lies outside `counted`."""
        outside = self.total - counted.sizes.sum(dtype=float)
        where = "All lie in the assessed area."
        if outside > _NEGLIGIBLE * self.total:
            where = (
                f"Of these, {_spelled(outside)} ({outside / self.total:.1%}) lie outside the "
                "assessed area and are not counted."
            )
        note = Note(f"The weights add up to {_spelled(self.total)}. {where}", "weights")
        return [*self.reading_notes, note]


def _spelled(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def _as_layer(weights: Any, grid: xr.Dataset, cells: Cells) -> xr.Variable:
    """The weights as a (y, x) variable, after checking that they lie on the grid's cells."""
    if isinstance(weights, str) and weights in grid.data_vars:
        weights = grid[weights]
    elif isinstance(weights, str | PathLike):
        weights = read_counts(weights, grid)
    if isinstance(weights, xr.DataArray):
        weights = _aligned(weights, cells)
    elif np.shape(weights) == cells.assessed.shape:
        weights = xr.Variable(("y", "x"), np.ma.filled(weights, 0))
    else:
        raise InputError(
            f"weights must be a file, or a (y, x) array of the grid's shape {cells.assessed.shape}"
            f", not a {type(weights).__name__} of shape {np.shape(weights)}."
        )
    if weights.dtype.kind not in "biuf":
        raise InputError(f"weights must be numbers, not values of type {weights.dtype}.")
    return weights


def _aligned(weights: xr.DataArray, cells: Cells) -> xr.Variable:
    """Refuse weights on other cells than the grid's. An axis that runs backwards is turned."""
    for axis, step in zip("xy", np.abs(cells.step), strict=True):
        wanted = cells.frame[axis].values
        fits = weights.sizes.get(axis) == len(wanted)
        if fits and axis in weights.coords:
            if (weights[axis].values[-1] - weights[axis].values[0]) * (wanted[-1] - wanted[0]) < 0:
                weights = weights.isel({axis: slice(None, None, -1)})
            fits = np.allclose(weights[axis].values, wanted, rtol=0, atol=_SAME_CELL * step)
        if not fits:
            raise InputError(
                f"weights do not lie on the cells of the grid: their {axis} differs. Give the "
                "path of their file instead, and they are summed into the cells."
            )
    return layer(weights.to_dataset(name="weights"), "weights")
