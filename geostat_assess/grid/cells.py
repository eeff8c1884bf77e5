"""The cells of a grid that a model can assess, as a table and back as rasters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, listing, suggestion
from geostat_assess.grid.geometry import grid_transform, metres_per_unit

RESERVED = ("x", "y", "mask", "zone")


@dataclass(frozen=True)
class Cells:
    """The assessed cells, in row-major order."""

    frame: xr.Dataset  # the grid's coordinates, CRS and transform
    assessed: np.ndarray  # (rows, columns)
    table: pd.DataFrame  # x, y and the covariates
    notes: list[str]

    @classmethod
    def of(cls, grid: xr.Dataset, model: Any = None) -> "Cells":
        """Cells inside the mask that have every covariate, and only categories, that a model knows.

        A model may have ``drift_`` and ``locations_`` as the kriging models do. Otherwise it gets
        the columns that it was fitted on, or if those are not known all covariates.
        """
        frame = _frame(grid)
        names = _covariates(grid, model)
        assessed, notes = _mask(grid), []
        for name in names:
            missing = assessed & _is_missing(layer(grid, name))
            if missing.any():
                notes.append(f"{missing.sum():,} cells have no {name!r} and are not assessed.")
                assessed &= ~missing
        table = _table(grid, names, assessed)
        unknown = model.drift_.unknown_levels(table) if hasattr(model, "drift_") else {}
        known = np.ones(len(table), dtype=bool)
        for name, rows in unknown.items():
            if rows.any():
                levels = listing(table[name][rows].unique())
                notes.append(
                    f"{rows.sum():,} cells have a category of {name!r} that no sample has "
                    f"({levels}) and are not assessed."
                )
                known &= ~rows
        if not known.all():
            assessed[assessed], table = known, table[known].reset_index(drop=True)
        if not len(table):
            raise InputError(" ".join(["No cell of the grid can be assessed.", *notes]))
        cells = cls(frame, assessed, table, notes)
        if hasattr(model, "locations_"):
            notes += cells.require_overlap(model.locations_)
        if hasattr(model, "cautions"):
            notes += model.cautions(table)
        return cells

    @property
    def step(self) -> np.ndarray:
        """Signed spacing of the cells along x and y."""
        transform = grid_transform(self.frame)
        return np.array([transform.a, transform.e])

    @property
    def points(self) -> np.ndarray:
        """The (cells, 2) centres."""
        return self.table[["x", "y"]].to_numpy()

    def containing(self, points: np.ndarray) -> np.ndarray:
        """The assessed cell that holds each of (n, 2) points, or -1."""
        where = (points - [self.frame.x.values[0], self.frame.y.values[0]]) / self.step + 0.5
        on_grid = ((where >= 0) & (where < self.assessed.shape[::-1])).all(axis=1)
        column, row = np.where(on_grid[:, None], where, 0).astype(int).T
        numbers = (np.cumsum(self.assessed) - 1).reshape(self.assessed.shape)
        return np.where(on_grid & self.assessed[row, column], numbers[row, column], -1)

    def raster(self, values: np.ndarray, name: str, nodata: float = np.nan) -> xr.DataArray:
        """One value per assessed cell, laid out on the grid."""
        full = np.full(self.assessed.shape, nodata, np.result_type(values.dtype, nodata))
        full[self.assessed] = values
        return xr.DataArray(full, self.frame.coords, ("y", "x"), name)

    def require_overlap(self, samples: np.ndarray) -> list[str]:
        """Refuse samples that lie far from the grid, and note if they all lie outside it."""
        frame = self.frame
        centres = np.array([[frame.x.min(), frame.y.min()], [frame.x.max(), frame.y.max()]])
        half = np.abs(self.step) / 2
        box, own = (
            centres + np.array([-half, half]),
            np.array([samples.min(axis=0), samples.max(axis=0)]),
        )
        gap = np.hypot(*np.maximum(np.maximum(box[0] - own[1], own[0] - box[1]), 0))
        if gap > 2 * max(np.hypot(*np.ptp(box, axis=0)), np.hypot(*np.ptp(own, axis=0))):
            extent = "x {0:.7g} to {2:.7g}, y {1:.7g} to {3:.7g}".format
            raise InputError(
                f"The samples ({extent(*own.ravel())}) miss the grid ({extent(*box.ravel())}). "
                "Check that both are in the same CRS and that x and y are not swapped."
            )
        if ((samples >= box[0]) & (samples <= box[1])).all(axis=1).any():
            return []
        return ["No sample lies on the grid. Check the CRS, and that x and y are not swapped."]


def layer(grid: xr.Dataset, name: str) -> np.ndarray:
    """A variable of the grid as a (rows, columns) array."""
    variable = grid[name].variable
    variable = variable.squeeze(
        [d for d, n in variable.sizes.items() if n == 1 and d not in ("x", "y")]
    )
    if not set(variable.dims) <= {"x", "y"}:
        raise InputError(
            f"The grid's {name!r} has dimensions {variable.dims}. Select one (y, x) layer."
        )
    return variable.set_dims({"y": grid.sizes["y"], "x": grid.sizes["x"]}).values


def _frame(grid: xr.Dataset) -> xr.Dataset:
    if not (isinstance(grid, xr.Dataset) and {"x", "y"} <= set(grid.indexes)):
        raise InputError(
            "grid must be an xarray Dataset with coordinates x and y, as make_grid and read_grid "
            f"return, not this {type(grid).__name__}."
        )
    metres_per_unit(grid)
    frame = xr.Dataset(coords={"y": grid.y.values, "x": grid.x.values})
    if grid.rio.crs is not None:
        frame = frame.rio.write_crs(grid.rio.crs)
    return frame.rio.write_transform(grid_transform(grid))


def _covariates(grid: xr.Dataset, model: Any) -> list[str]:
    present = [str(n) for n, data in grid.data_vars.items() if n not in RESERVED and data.ndim]
    if model is None:
        return present
    if hasattr(model, "drift_"):
        wanted = list(dict.fromkeys([*model.drift_.columns, *model.drift_.levels]))
    else:
        wanted = list(getattr(model, "feature_names_in_", present))
    wanted = [name for name in wanted if name not in ("x", "y")]
    for name in wanted:
        if name not in grid.data_vars:
            hint = suggestion(name, present) if present else "Add it with read_grid."
            raise InputError(f"The model needs {name!r}, which the grid does not have. {hint}")
    return wanted


def _mask(grid: xr.Dataset) -> np.ndarray:
    if "mask" not in grid:
        return np.ones((grid.sizes["y"], grid.sizes["x"]), dtype=bool)
    mask = layer(grid, "mask")
    return mask.copy() if mask.dtype == bool else ~_is_missing(mask) & (mask != 0)


def _is_missing(values: np.ndarray) -> np.ndarray:
    return ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)


def _table(grid: xr.Dataset, names: list[str], assessed: np.ndarray) -> pd.DataFrame:
    columns: dict[str, Any] = {name: layer(grid, name)[assessed].astype(float) for name in "xy"}
    for name in names:
        values = layer(grid, name)[assessed]
        if "categories" in grid[name].attrs:
            values = pd.Categorical.from_codes(
                values.astype(np.int64), grid[name].attrs["categories"]
            )
        elif grid[name].attrs.get("categorical") or values.dtype.kind in "OUST":
            whole = values.dtype.kind == "f" and (values == values.round()).all()
            values = pd.Categorical(values.astype(np.int64) if whole else values)
        columns[name] = values
    return pd.DataFrame(columns, copy=False)
