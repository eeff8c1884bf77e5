"""The cells of a grid that a model can assess, as tables and back as rasters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import cell_area_km2, grid_frame, grid_transform, require_overlap
from geostat_assess.grid.storage import Layer, row_windows
from geostat_assess.grid.tables import Findings, assess, cell_table, covariate_names
from geostat_assess.model.spatial_model import Needs, needs_of
from geostat_assess.parallel import map_large_tasks

TILE_CELLS, _MOST_BANDS = 500_000, 4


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
        """The cells that a fitted model can assess. Without one, all that have each covariate."""
        needs = Needs() if model is None else needs_of(model)
        frame, names, findings = grid_frame(grid), covariate_names(grid, needs), Findings()
        assessed = np.empty((grid.sizes["y"], grid.sizes["x"]), dtype=bool)
        categories: dict[str, pd.Index] = {}
        for rows in row_windows(assessed.shape):
            assessed[rows], table = assess(grid.isel(y=rows), names, needs, findings)
            for name in table.select_dtypes("category"):
                own = table[name].cat.categories
                categories[name] = categories.get(name, own).union(own)
            if len(table) and needs.cautions:
                findings.counts.update(needs.cautions(table))
        notes = findings.notes()
        if not assessed.any():
            raise InputError(" ".join(["No cell of the grid can be assessed.", *notes]))
        if needs.locations is not None:
            notes += require_overlap(frame, needs.locations)
        covariates = grid.drop_vars(set(grid.data_vars) - set(names))
        return cls(frame, covariates, assessed, notes, categories)

    @property
    def count(self) -> int:
        """Their number."""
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
        shape, edges = self.assessed.shape, [0]
        tallest = row_windows(shape)[0].stop * _MOST_BANDS
        while (start := edges[-1]) < shape[0]:
            full = self._before_row.searchsorted(self._before_row[start] + TILE_CELLS, "right") - 1
            edges.append(int(np.clip(full, start + 1, start + tallest)))
        return list(map(slice, edges[:-1], edges[1:]))

    def numbers(self, rows: slice) -> slice:
        """The cells in a band of rows."""
        return slice(*self._before_row[[rows.start, rows.stop]].tolist())

    def table_of(self, rows: slice) -> pd.DataFrame:
        """The table of a band of rows."""
        names = list(map(str, self.covariates.data_vars))
        table = cell_table(self.covariates.isel(y=rows), names, self.assessed[rows])
        for name, categories in self.categories.items():
            table[name] = table[name].cat.set_categories(categories)
        return table

    def points_of(self, rows: slice) -> np.ndarray:
        """The centres in a band of rows."""
        row, column = np.nonzero(self.assessed[rows])
        return np.column_stack([self.frame.x.values[column], self.frame.y.values[rows][row]]) * 1.0

    def map(
        self, function: Callable[..., np.ndarray], shared: tuple, label: str
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each tile that has cells, with ``function(*shared, its table)``."""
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
        """Lay out tiles with (names, cells) values. Tiles without cells may be left out."""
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
        return np.append(0, np.cumsum(np.count_nonzero(self.assessed, axis=1)))


@dataclass(frozen=True)
class _Tables(Sequence):
    """Each is made when its turn comes."""

    cells: Cells
    tiles: list[slice]

    def __len__(self) -> int:
        return len(self.tiles)

    def __getitem__(self, position: Any) -> Any:
        return self.cells.table_of(self.tiles[position])
