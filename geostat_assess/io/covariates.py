"""Covariate rasters, read in one way at cell centres and at samples."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, suggestion
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.crs import CRS_OPTION, Points, crs_name, declared_crs, same_crs
from geostat_assess.io.paths import PathLike
from geostat_assess.io.placement import locate, samples_on_grid
from geostat_assess.io.rasters import Raster, apply, open_raster
from geostat_assess.io.samples import Samples, as_categories, as_names, require_covariate_names

BLOCK_CELLS = 1_000_000


def add_covariates(
    samples: Samples,
    covariates: Mapping[str, PathLike] | None,
    grid: xr.Dataset,
    *,
    categorical: Iterable[str] = (),
) -> Samples:
    """Bring samples into a grid's CRS and read the covariate rasters at them.

    Parameters
    ----------
    samples : Samples
        They may lie outside the grid, as long as they are on the rasters.
    covariates : dict or None
        Raster paths by name, as given to `read_grid`.
    grid : Dataset
        The grid on which the samples will be mapped.
    categorical : list of str
        The rasters that hold classes, besides those that the grid marks as such.

    Returns
    -------
    Samples
        With a column per raster. Rows on nodata or off a raster are left out and listed.
    """
    rasters, classes = open_covariates(covariates, categorical)
    classes += [name for name in rasters if name in grid and grid[name].attrs.get("categorical")]
    placed, notes = samples_on_grid(samples, grid)
    if samples.crs and placed.crs and not same_crs(samples.crs, placed.crs):
        notes.append(f"The samples were transformed to the grid's CRS, {crs_name(placed.crs)}.")
    placed = replace(placed, notes=placed.notes + notes)
    for name, raster in rasters.items():
        placed = _add_column(placed, name, raster, grid, name in classes)
    # Rows go one raster at a time, so the classes are known only now.
    columns = {name: as_categories(placed.X[name]) for name in rasters if name in classes}
    kept = placed.X.select_dtypes("category")
    columns |= {name: kept[name].cat.remove_unused_categories() for name in kept}
    return replace(placed, X=placed.X.assign(**columns))


def open_covariates(
    covariates: Mapping[str, PathLike] | None, categorical: Iterable[str]
) -> tuple[dict[str, Raster], list[str]]:
    """Open the rasters, and check their names and those of the categorical ones."""
    covariates, classes = {} if covariates is None else covariates, as_names(categorical)
    if not isinstance(covariates, Mapping):
        raise InputError("covariates must map names to rasters, as in {'dist': 'dist.tif'}.")
    require_covariate_names(covariates)
    for name in classes:
        if name not in covariates:
            hint = suggestion(name, covariates) if covariates else "Give its raster as well."
            raise InputError(f"{name!r} is called categorical but is not a covariate. {hint}")
    return {name: open_raster(path) for name, path in covariates.items()}, classes


def values_on_grid(raster: Raster, grid: xr.Dataset, *, categorical: bool) -> np.ndarray:
    """A raster at the cell centres, shape (y, x)."""
    values = np.empty((grid.sizes["y"], grid.sizes["x"]))
    step = max(1, BLOCK_CELLS // grid.sizes["x"])
    for start in range(0, len(values), step):
        x, y = np.meshgrid(grid.x.values, grid.y.values[start : start + step])
        block = _values_at((x.ravel(), y.ravel()), raster, grid, categorical)
        values[start : start + step] = block.reshape(x.shape)
    return values


def require_codes(values: np.ndarray, raster: Raster) -> None:
    """Refuse fractions in a raster of classes, which are the mark of an interpolated one."""
    fractions = values[values % 1 > 0]
    if len(fractions):
        raise InputError(
            f"{raster.path} is called categorical but holds {fractions[0]:g}. Give classes "
            "whole numbers, or take it out of categorical= (--categorical on the command line)."
        )


def _values_at(points: Points, raster: Raster, grid: xr.Dataset, categorical: bool) -> np.ndarray:
    interpolate = not categorical and not _shares_cells(raster, grid)
    return raster.sample(points, declared_crs(grid.rio.crs), interpolate=interpolate)


def _shares_cells(raster: Raster, grid: xr.Dataset) -> bool:
    """Then nothing is interpolated on the grid, and so nothing may be at the samples."""
    steps = np.array([0.0, 1, 0]), np.array([0.0, 0, 1])
    corners = np.array(apply(~raster.transform, apply(grid_transform(grid), steps)))
    unit_steps = np.allclose(np.abs(corners[:, 1:] - corners[:, :1]), np.eye(2), rtol=0, atol=1e-7)
    on_corners = np.allclose(corners, corners.round(), rtol=0, atol=1e-4)
    return unit_steps and on_corners and same_crs(raster.crs, declared_crs(grid.rio.crs))


def _add_column(
    samples: Samples, name: str, raster: Raster, grid: xr.Dataset, categorical: bool
) -> Samples:
    if name in samples.X:
        raise InputError(f"The samples already have a covariate {name!r}. Choose another name.")
    assumed = declared_crs(grid[name].attrs.get("source_crs")) if name in grid else None
    if raster.crs is None and assumed is not None:
        raster = replace(raster, crs=assumed)
    raster, notes = locate(raster, [samples.source_crs, samples.crs], [samples])
    values = _values_at(samples.points, raster, grid, categorical)
    if np.isnan(values).all():
        raise InputError(
            f"The samples of {samples.source} miss {raster.path}: all lie off it or on nodata. "
            f"Check the raster, the order of the samples' axes and {CRS_OPTION}."
        )
    if categorical:
        require_codes(values, raster)
    X = samples.X.assign(**{name: pd.Series(values, samples.X.index)})
    samples = replace(samples, X=X, notes=samples.notes + notes)
    return samples.leave_out(np.isnan(values), f"no {name!r} (nodata or off the raster)")
