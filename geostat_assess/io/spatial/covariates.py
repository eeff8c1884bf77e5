"""Read covariates from rasters and polygon layers, in the same way at cells and at samples.

A raster gives numbers or class codes. A polygon layer always gives a categorical covariate.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import shapely
import xarray as xr

from geostat_assess.errors import InputError, suggestion
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.grid.storage import Layer, row_windows
from geostat_assess.io.names import lookalike_notes
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.samples.reading import (
    Samples,
    as_categories,
    as_names,
    require_covariate_names,
)
from geostat_assess.io.spatial.crs import (
    CRS_OPTION,
    Points,
    crs_name,
    declared_crs,
    move_beside,
    require_known_shift,
    same_crs,
)
from geostat_assess.io.spatial.placement import locate, samples_on_grid
from geostat_assess.io.spatial.polygons import Polygons, read_polygons
from geostat_assess.io.spatial.rasters import Raster, apply, is_raster, open_raster
from geostat_assess.io.spatial.vector_files import holds_points, list_layers

Covariate = Raster | Polygons
# The code of a point inside polygons of different classes.
CONTESTED = -1


def add_covariates(
    samples: Samples,
    covariates: Mapping[str, PathLike] | None,
    grid: xr.Dataset,
    *,
    categorical: Iterable[str] = (),
) -> Samples:
    """Bring samples into a grid's CRS and read the covariates at them.

    Parameters
    ----------
    samples : Samples
        As returned by `read_samples`. Some may lie outside the grid, as long as the covariates
        cover them.
    covariates : dict or None
        The path of each raster or polygon layer by covariate name, as given to `read_grid`.
    grid : Dataset
        The grid on which the samples will be mapped.
    categorical : list of str
        The names of rasters that hold class codes, besides those that are categorical in `grid`.

    Returns
    -------
    Samples
        The samples in the grid's CRS, with one more column in ``X`` for each covariate. Rows
        where a covariate has no value are dropped and listed in ``left_out``.

    Examples
    --------
    >>> from geostat_assess import read_grid, read_samples
    >>> from geostat_assess.datasets import meuse_files
    >>> files = meuse_files()
    >>> samples = read_samples(files["samples"], "zinc", crs=28992)
    >>> covariates = {"dist": files["dist"]}
    >>> add_covariates(samples, covariates, read_grid(covariates)).X.columns.tolist()
    ['x', 'y', 'dist']
    """
    layers, classes = open_covariates(covariates, categorical)
    classes += [name for name in layers if name in grid and grid[name].attrs.get("categorical")]
    placed, notes = samples_on_grid(samples, grid)
    if samples.crs and placed.crs and not same_crs(samples.crs, placed.crs):
        notes.append(
            f"The samples were converted to the CRS of the results, {crs_name(placed.crs)}."
        )
    placed = replace(placed, notes=placed.notes + notes)
    for name, layer in layers.items():
        placed = _add_column(placed, name, layer, grid, name in classes)
    # Each covariate can drop rows, so only now is it known which classes remain.
    coded = [name for name in classes if isinstance(layers[name], Raster)]
    columns = {name: as_categories(placed.X[name]) for name in coded}
    kept = placed.X.select_dtypes("category")
    columns |= {name: kept[name].cat.remove_unused_categories() for name in kept}
    return replace(placed, X=placed.X.assign(**columns))


def open_covariates(
    covariates: Mapping[str, PathLike] | None, categorical: Iterable[str]
) -> tuple[dict[str, Covariate], list[str]]:
    """Open the covariates, and check their names and those of the categorical ones."""
    covariates = {} if covariates is None else covariates
    classes = as_names(categorical)
    if not isinstance(covariates, Mapping):
        raise InputError("covariates must map names to rasters, as in {'dist': 'dist.tif'}.")
    require_covariate_names(covariates)
    for name in classes:
        if name not in covariates:
            hint = suggestion(name, covariates) if covariates else "Give its raster as well."
            raise InputError(f"{name!r} is called categorical but is not a covariate. {hint}")
    return {name: _open(path) for name, path in covariates.items()}, classes


def grid_variable(
    layer: Covariate, grid: xr.Dataset, *, categorical: bool
) -> tuple[xr.Variable, list[str]]:
    """Read a covariate at all cell centres, and return it with notes."""
    values = Layer((grid.sizes["y"], grid.sizes["x"]))
    notes = list(layer.notes)
    contested = 0
    for rows, band in bands_on_grid(layer, grid, categorical=categorical):
        if isinstance(layer, Polygons):
            contested += int(np.count_nonzero(band == CONTESTED))
            band[band == CONTESTED] = np.nan
        elif categorical:
            _require_codes(band, layer)
        values[rows] = band
    attrs: dict[str, object] = {"source_crs": layer.crs.to_wkt()} if layer.crs else {}
    if isinstance(layer, Polygons):
        names = class_labels(layer)[1]
        attrs |= {"categorical": True, "categories": names}
        notes += lookalike_notes(names, layer.path.name)
    elif categorical:
        attrs["categorical"] = True
    if contested:
        notes.append(
            f"Polygons of different classes overlap in {contested:,} cells, which get no class "
            f"from {layer.path.name}."
        )
    return values.variable(attrs), notes


def bands_on_grid(
    layer: Covariate, grid: xr.Dataset, *, categorical: bool
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the grid's rows in strips, each with the layer's values at its cell centres."""
    for rows in row_windows((grid.sizes["y"], grid.sizes["x"])):
        x, y = np.meshgrid(grid.x.values, grid.y.values[rows])
        yield rows, _values_at((x.ravel(), y.ravel()), layer, grid, categorical).reshape(x.shape)


def class_labels(layer: Polygons) -> tuple[np.ndarray, list[str]]:
    """Return each polygon's class ("" if it has none), and all classes in order of code."""
    return layer.labels(None, f"{layer.path.name}#FIELD", required=False)


def classes_at(points: Points, crs: pyproj.CRS | None, layer: Polygons) -> np.ndarray:
    """Return the code of each point's class, NaN if it has none, or CONTESTED.

    A polygon that contains the point takes precedence over one that has it on its boundary. A point
    that lies only on boundaries gets the lowest of their codes.
    """
    labels, names = class_labels(layer)
    shapes = layer.shapes[labels != ""]
    codes = pd.Index(names).get_indexer(labels[labels != ""]).astype(float)
    x, y = move_beside(points, crs, layer.crs, layer.points)
    finite = np.flatnonzero(np.isfinite(x))
    tree = shapely.STRtree(shapely.points(x[finite], y[finite]))
    shapely.prepare(shapes)
    polygon, point = tree.query(shapes, "intersects")
    point = finite[point]
    inside = shapely.contains_xy(shapes[polygon], x[point], y[point])
    touched, lowest, highest = np.full((3, len(x)), np.nan)
    np.fmin.at(touched, point, codes[polygon])
    np.fmin.at(lowest, point[inside], codes[polygon[inside]])
    np.fmax.at(highest, point[inside], codes[polygon[inside]])
    return np.select([np.isnan(lowest), lowest < highest], [touched, CONTESTED], lowest)


def open_layer(path: PathLike) -> Raster | Polygons | None:
    """Open a raster or a layer of polygons. The result is None if the file holds points."""
    file = split_source(path, 2)[0]
    try:
        raster = open_raster(path)
    except InputError:
        if is_raster(file) or not holds_points(file):
            if not _has_layers(file):
                raise
            return read_polygons(path, named=True)
    else:
        if not raster.is_scattered_points:
            return raster
    return None


def _open(path: PathLike) -> Covariate:
    if (layer := open_layer(path)) is not None:
        return layer
    file = split_source(path, 2)[0]
    raise InputError(
        f"{file} is a table or a layer of points, but a covariate needs a value in every cell. "
        "Give a raster or polygons. To make a raster of the points, map them first and give that "
        "run's prediction.tif."
    )


def _has_layers(file: Path) -> bool:
    with suppress(InputError):
        return bool(list_layers(file))
    return False


def _require_codes(values: np.ndarray, raster: Raster) -> None:
    """Refuse fractions in a categorical raster, which suggest that it was interpolated."""
    fractions = values[values % 1 > 0]
    if len(fractions):
        raise InputError(
            f"{raster.path} is called categorical but holds {fractions[0]:g}. Give classes "
            "whole numbers, or take it out of categorical= (--categorical on the command line)."
        )


def _values_at(points: Points, layer: Covariate, grid: xr.Dataset, categorical: bool) -> np.ndarray:
    crs = declared_crs(grid.rio.crs)
    if isinstance(layer, Polygons):
        return classes_at(points, crs, layer)
    return layer.sample(points, crs, interpolate=not (categorical or _shares_cells(layer, grid)))


def _shares_cells(raster: Raster, grid: xr.Dataset) -> bool:
    """Whether the raster's cells coincide with the grid's.

    The grid then takes the cell values without interpolation, so the samples must do the same.
    """
    steps = np.array([0.0, 1, 0]), np.array([0.0, 0, 1])
    corners = np.array(apply(~raster.transform, apply(grid_transform(grid), steps)))
    unit_steps = np.allclose(np.abs(corners[:, 1:] - corners[:, :1]), np.eye(2), rtol=0, atol=1e-7)
    on_corners = np.allclose(corners, corners.round(), rtol=0, atol=1e-4)
    return unit_steps and on_corners and same_crs(raster.crs, declared_crs(grid.rio.crs))


def _add_column(
    samples: Samples, name: str, layer: Covariate, grid: xr.Dataset, categorical: bool
) -> Samples:
    if name in samples.X:
        raise InputError(f"The samples already have a covariate {name!r}. Choose another name.")
    assumed = declared_crs(grid[name].attrs.get("source_crs")) if name in grid else None
    if layer.crs is None and assumed is not None:
        layer = replace(layer, crs=assumed)
    layer, notes = locate(layer, [samples.source_crs, samples.crs], [samples])
    if name not in grid:
        notes += require_known_shift(layer.path.name, [layer.crs], grid, samples.points)
    values = _values_at(samples.points, layer, grid, categorical)
    if np.isnan(values).all():
        raise InputError(
            f"The samples of {samples.source} miss {layer.path}: all lie off it or on nodata. "
            f"Check that file, the order of the samples' axes and {CRS_OPTION}."
        )
    samples = replace(samples, notes=samples.notes + notes)
    if isinstance(layer, Polygons):
        return _with_classes(samples, name, values, class_labels(layer)[1])
    if categorical:
        _require_codes(values, layer)
    samples = replace(samples, X=samples.X.assign(**{name: values}))
    return samples.leave_out(np.isnan(values), f"no {name!r} (nodata or off the raster)")


def _with_classes(samples: Samples, name: str, codes: np.ndarray, labels: list[str]) -> Samples:
    outside = np.isnan(codes)
    contested = codes == CONTESTED
    column = pd.Categorical.from_codes(np.where(outside | contested, -1, codes).astype(int), labels)
    samples = replace(samples, X=samples.X.assign(**{name: column}))
    samples = samples.leave_out(outside, f"no {name!r} (in no polygon with a class)")
    return samples.leave_out(contested[~outside], f"several classes of {name!r} (polygons overlap)")
