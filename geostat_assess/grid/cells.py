"""The cells of a grid that a model can assess: read as tables, and written back as rasters.

A cell is assessed if it lies inside the mask, has every covariate that the model needs, and has
only categories that the model knows.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, listing, suggestion
from geostat_assess.grid.geometry import cell_area_km2, grid_frame, grid_transform, require_overlap
from geostat_assess.grid.storage import Layer, row_windows
from geostat_assess.model.spatial_model import Needs, needs_of
from geostat_assess.notes import Note
from geostat_assess.parallel import map_large_tasks
from geostat_assess.samples.mix_ups import SAME_CRS

TILE_CELLS = 500_000
_MOST_BANDS = 4  # a tile is at most this many of the `row_windows` tall
RESERVED = ("x", "y", "mask", "zone")

_NOT_ASSESSED = "are not assessed."
_MANY_CELLS = 0.01  # share of the assessed cells


@dataclass(frozen=True)
class Cells:
    """The assessed cells, numbered in row-major order. Their covariates are read tile by tile."""

    frame: xr.Dataset  # the grid's coordinates, CRS and transform
    covariates: xr.Dataset
    assessed: np.ndarray  # (rows, columns)
    notes: list[str]
    categories: dict[str, pd.Index]  # of the whole grid, so that every tile codes them alike

    @classmethod
    def of(cls, grid: xr.Dataset, model: Any = None) -> "Cells":
        """The cells that a fitted model can assess. Without a model, those with all covariates."""
        needs = Needs() if model is None else needs_of(model)
        frame = grid_frame(grid)
        names = covariate_names(grid, needs)
        findings = Findings()
        assessed = np.empty((grid.sizes["y"], grid.sizes["x"]), dtype=bool)
        categories: dict[str, pd.Index] = {}
        for rows in row_windows(assessed.shape):
            assessed[rows], table = assess(grid.isel(y=rows), names, needs, findings)
            for name in table.select_dtypes("category"):
                own = table[name].cat.categories
                categories[name] = categories.get(name, own).union(own)
            if len(table) and needs.cautions:
                findings.counts.update(needs.cautions(table))
        notes = findings.notes(int(np.count_nonzero(assessed)))
        if not assessed.any():
            raise InputError(" ".join(["No cell of the grid can be assessed.", *notes]))
        if needs.locations is not None:
            notes += require_overlap(frame, needs.locations)
        covariates = grid.drop_vars(set(grid.data_vars) - set(names))
        return cls(frame, covariates, assessed, notes, categories)

    @property
    def count(self) -> int:
        """The number of assessed cells."""
        return int(self._before_row[-1])

    @property
    def step(self) -> np.ndarray:
        """Signed spacing of the cells along x and y."""
        transform = grid_transform(self.frame)
        return np.array([transform.a, transform.e])

    @cached_property
    def table(self) -> pd.DataFrame:
        """x, y and the covariates of all cells at once."""
        return self.table_of(slice(None))

    @property
    def points(self) -> np.ndarray:
        """The (cells, 2) centres."""
        return self.points_of(slice(None))

    @cached_property
    def tiles(self) -> list[slice]:
        """Bands of rows with about the same number of assessed cells."""
        shape = self.assessed.shape
        edges = [0]
        tallest = row_windows(shape)[0].stop * _MOST_BANDS
        while (start := edges[-1]) < shape[0]:
            full = self._before_row.searchsorted(self._before_row[start] + TILE_CELLS, "right") - 1
            edges.append(int(np.clip(full, start + 1, start + tallest)))
        return list(map(slice, edges[:-1], edges[1:]))

    def numbers(self, rows: slice) -> slice:
        """The range of cell numbers in a band of rows."""
        return slice(*self._before_row[[rows.start, rows.stop]].tolist())

    def table_of(self, rows: slice) -> pd.DataFrame:
        """The table of a band of rows."""
        names = list(map(str, self.covariates.data_vars))
        table = cell_table(self.covariates.isel(y=rows), names, self.assessed[rows])
        for name, categories in self.categories.items():
            table[name] = table[name].cat.set_categories(categories)
        return table

    def table_at(self, numbers: np.ndarray) -> pd.DataFrame:
        """The centres and covariates of the cells with these numbers, in the order given."""
        pieces = []
        for rows in self.tiles:
            span = self.numbers(rows)
            asked = np.flatnonzero((numbers >= span.start) & (numbers < span.stop))
            if len(asked):
                pieces.append(self.table_of(rows).iloc[numbers[asked] - span.start].set_axis(asked))
        return pd.concat(pieces).sort_index().reset_index(drop=True)

    def points_of(self, rows: slice) -> np.ndarray:
        """The centres in a band of rows."""
        row, column = np.nonzero(self.assessed[rows])
        return np.column_stack([self.frame.x.values[column], self.frame.y.values[rows][row]]) * 1.0

    def map(
        self, function: Callable[..., np.ndarray], shared: tuple, label: str
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Call ``function(*shared, table)`` on each tile with cells, yielding (rows, result)."""
        tiles = [rows for rows in self.tiles if self.assessed[rows].any()]
        results = map_large_tasks(function, _Tables(self, tiles), label=label, shared=shared)
        return zip(tiles, results, strict=True)

    def area_km2(self) -> tuple[float, list[str]]:
        """Ground area of one cell, and a note if that is not its area on the map."""
        numbers = np.linspace(0, self.count - 1, min(self.count, 200)).astype(int)
        rows = self._before_row.searchsorted(numbers, "right") - 1
        within = zip(rows, numbers - self._before_row[rows], strict=True)
        columns = [np.flatnonzero(self.assessed[row])[number] for row, number in within]
        return cell_area_km2(self.frame, self.frame.x.values[columns], self.frame.y.values[rows])

    def containing(self, points: np.ndarray) -> np.ndarray:
        """The assessed cell that holds each of (n, 2) points, or -1."""
        where = (points - [self.frame.x.values[0], self.frame.y.values[0]]) / self.step + 0.5
        on_grid = ((where >= 0) & (where < self.assessed.shape[::-1])).all(axis=1)
        column, row = np.where(on_grid[:, None], where, 0).astype(int).T
        found = np.full(len(points), -1)
        for rows in self.tiles:
            own = on_grid & (row >= rows.start) & (row < rows.stop) & self.assessed[row, column]
            counted = np.cumsum(self.assessed[rows]).reshape(-1, self.assessed.shape[1])
            found[own] = self.numbers(rows).start + counted[row[own] - rows.start, column[own]] - 1
        return found

    def raster(self, values: np.ndarray, name: str, nodata: float = np.nan) -> xr.DataArray:
        """One value per assessed cell, laid out on the grid."""
        tiles = ((rows, values[None, self.numbers(rows)]) for rows in self.tiles)
        return self.rasters(tiles, [name], np.result_type(values.dtype, nodata), nodata)[name]

    def rasters(
        self,
        tiles: Iterable[tuple[slice, np.ndarray]],
        names: list[str],
        dtype: Any = None,
        nodata: float = np.nan,
    ) -> xr.Dataset:
        """Assemble rasters from tiles, each given as its rows and (names, cells) values.

        Tiles without assessed cells may be left out.
        """
        layers = [Layer(self.assessed.shape, dtype or float) for _ in names]
        empty = [(r, np.empty((len(names), 0))) for r in self.tiles if not self.assessed[r].any()]
        for source in (empty, tiles):
            for rows, values in source:
                for layer, own in zip(layers, values, strict=True):
                    band = np.full(self.assessed[rows].shape, nodata, dtype)
                    band[self.assessed[rows]] = own
                    layer[rows] = band
        variables = {name: layer.variable() for name, layer in zip(names, layers, strict=True)}
        return xr.Dataset(variables, self.frame.coords)

    @cached_property
    def _before_row(self) -> np.ndarray:
        """The number of assessed cells before each row, followed by their total."""
        return np.append(0, np.cumsum(np.count_nonzero(self.assessed, axis=1)))


@dataclass(frozen=True)
class _Tables(Sequence):
    """The tables of some tiles. Each is built only when it is asked for, to save memory."""

    cells: Cells
    tiles: list[slice]

    def __len__(self) -> int:
        return len(self.tiles)

    def __getitem__(self, position: Any) -> Any:
        return self.cells.table_of(self.tiles[position])


@dataclass
class Findings:
    """Counts of the cells that need a note, added up over the windows of a grid.

    The keys of `counts` complete a sentence that begins with the number of cells.
    """

    counts: Counter[str] = field(default_factory=Counter)
    unknown: dict[str, Counter[Any]] = field(default_factory=dict)  # categories, by covariate

    def notes(self, assessed: int) -> list[str]:
        """A note for each count above zero. It is a caution if it is large beside `assessed`."""
        counts = dict(self.counts)
        for name, levels in self.unknown.items():
            what = f"have a category of {name!r} that no sample has ({listing(levels)})"
            counts[f"{what} and {_NOT_ASSESSED}"] = levels.total()
        return [
            Note(
                f"{count:,} cells {what}",
                "cells left out" if what.endswith(_NOT_ASSESSED) else "extrapolated cells",
                caution=count >= _MANY_CELLS * assessed,
            )
            for what, count in counts.items()
            if count
        ]


def covariate_names(grid: xr.Dataset, needs: Needs) -> list[str]:
    """The variables of the grid that a model needs."""
    present = [str(n) for n, data in grid.data_vars.items() if n not in RESERVED and data.ndim]
    wanted = needs.covariates(present)
    for name in wanted:
        if name not in grid.data_vars:
            hint = suggestion(name, present) if present else "Add it with read_grid."
            raise InputError(f"The model needs {name!r}, which the grid does not have. {hint}")
    return wanted


def assess(
    window: xr.Dataset, names: list[str], needs: Needs, findings: Findings
) -> tuple[np.ndarray, pd.DataFrame]:
    """The cells inside the mask that have every covariate and only categories that a model knows.

    Returns them as a (rows, columns) mask and as a table, and enters the others in `findings`.
    """
    window = window.drop_vars(set(window.data_vars) - {*names, "mask"}).compute()
    assessed = masked(window)
    for name in names:
        missing = assessed & _is_missing(layer(window, name))
        findings.counts[f"have no {name!r} and {_NOT_ASSESSED}"] += int(missing.sum())
        assessed &= ~missing
    table = cell_table(window, names, assessed)
    known = np.ones(len(table), dtype=bool)
    for name, rows in needs.unknown_categories(table).items():
        if rows.any():
            counts = table[name][rows].value_counts(sort=False)
            findings.unknown.setdefault(name, Counter()).update(counts[counts > 0].to_dict())
            known &= ~rows
    if not known.all():
        assessed[assessed] = known
        table = table[known].reset_index(drop=True)
    return assessed, table


def cell_table(window: xr.Dataset, names: list[str], chosen: np.ndarray) -> pd.DataFrame:
    """x, y and the covariates of the cells in a (rows, columns) mask, in row-major order."""
    columns: dict[str, Any] = {
        axis: np.asarray(layer(window, axis).values[chosen], float) for axis in "xy"
    }
    for name in names:
        columns[name] = as_column(layer(window, name).values[chosen], window[name].attrs)
    table = pd.DataFrame(columns, copy=False)
    table.attrs[SAME_CRS] = True
    return table


def as_column(values: np.ndarray, attrs: dict[Any, Any]) -> Any:
    """A grid variable's values as a table column, categorical if `attrs` or the type say so."""
    if "categories" in attrs:
        return pd.Categorical.from_codes(values.astype(np.int64), attrs["categories"])
    if attrs.get("categorical") or values.dtype.kind in "OUST":
        whole = values.dtype.kind == "f" and (values == values.round()).all()
        return pd.Categorical(values.astype(np.int64) if whole else values)
    return values


def layer(grid: xr.Dataset, name: str) -> xr.Variable:
    """A variable of the grid with the dimensions (y, x)."""
    variable = grid.variables[name]
    variable = variable.squeeze(
        [d for d, n in variable.sizes.items() if n == 1 and d not in ("x", "y")]
    )
    if not set(variable.dims) <= {"x", "y"}:
        raise InputError(
            f"The grid's {name!r} has dimensions {variable.dims}. Select one (y, x) layer."
        )
    return variable.set_dims({"y": grid.sizes["y"], "x": grid.sizes["x"]})


def masked(grid: xr.Dataset) -> np.ndarray:
    """A new array that is true inside the grid's mask."""
    if "mask" not in grid:
        return np.ones((grid.sizes["y"], grid.sizes["x"]), dtype=bool)
    mask = layer(grid, "mask")
    return mask.values.copy() if mask.dtype == bool else ~_is_missing(mask) & (mask.values != 0)


def _is_missing(variable: xr.Variable) -> np.ndarray:
    """True where a value is missing or equals the nodata value, which rioxarray may not mask."""
    values, nodata = variable.values, variable.attrs.get("_FillValue")
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
    return missing if nodata is None else missing | (values == nodata)
