"""The cells of a part of a grid as a table, and which of them a model can assess."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, listing, suggestion
from geostat_assess.model.spatial_model import Needs
from geostat_assess.samples.mix_ups import SAME_CRS

RESERVED = ("x", "y", "mask", "zone")


@dataclass
class Findings:
    """Counts of cells, by what is to be said of them, over any number of windows."""

    counts: Counter[str] = field(default_factory=Counter)
    unknown: dict[str, Counter[Any]] = field(default_factory=dict)  # categories, by covariate

    def notes(self) -> list[str]:
        """A sentence for each."""
        notes = [
            f"{levels.total():,} cells have a category of {name!r} that no sample has "
            f"({listing(levels)}) and are not assessed."
            for name, levels in self.unknown.items()
        ]
        return [f"{count:,} cells {what}" for what, count in self.counts.items() if count] + notes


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
        findings.counts[f"have no {name!r} and are not assessed."] += int(missing.sum())
        assessed &= ~missing
    table = cell_table(window, names, assessed)
    known = np.ones(len(table), dtype=bool)
    for name, rows in needs.unknown_categories(table).items():
        if rows.any():
            counts = table[name][rows].value_counts(sort=False)
            findings.unknown.setdefault(name, Counter()).update(counts[counts > 0].to_dict())
            known &= ~rows
    if not known.all():
        assessed[assessed], table = known, table[known].reset_index(drop=True)
    return assessed, table


def cell_table(window: xr.Dataset, names: list[str], chosen: np.ndarray) -> pd.DataFrame:
    """x, y and the covariates of the cells in a (rows, columns) mask, in row-major order."""
    columns: dict[str, Any] = {n: layer(window, n).values[chosen].astype(float) for n in "xy"}
    for name in names:
        columns[name] = as_column(layer(window, name).values[chosen], window[name].attrs)
    table = pd.DataFrame(columns, copy=False)
    table.attrs[SAME_CRS] = True
    return table


def as_column(values: np.ndarray, attrs: dict[Any, Any]) -> Any:
    """The values of a variable with these attributes, as categories if they are such."""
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
    """Unless asked to mask it, rioxarray leaves a raster's nodata among the values."""
    values, nodata = variable.values, variable.attrs.get("_FillValue")
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
    return missing if nodata is None else missing | (values == nodata)
