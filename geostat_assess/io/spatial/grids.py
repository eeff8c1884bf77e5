"""The prediction grid, assembled from rasters, polygons and samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import pyproj
import shapely
import xarray as xr

from geostat_assess.errors import InputError, require_positive
from geostat_assess.grid.geometry import as_site_grid
from geostat_assess.grid.storage import read_windows
from geostat_assess.io.paths import PathLike
from geostat_assess.io.samples.coordinates import is_local, stated_crs
from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.covariates import (
    Covariate,
    bands_on_grid,
    grid_variable,
    open_covariates,
)
from geostat_assess.io.spatial.crs import declared_crs, move, require_known_shift
from geostat_assess.io.spatial.grid_layout import RESOLUTION_OPTION, Layout
from geostat_assess.io.spatial.placement import (
    Layer,
    Located,
    grid_box,
    hull,
    locate,
    samples_on_grid,
)
from geostat_assess.io.spatial.polygons import Polygons, covered_cells, read_polygons
from geostat_assess.io.spatial.rasters import Raster, open_raster
from geostat_assess.io.spatial.zones import FIELD_OPTION, zone_variable
from geostat_assess.notes import Note

_SLIVER = 1e-5  # area over the squared perimeter; a strip of 1 m by 10 km has 2.5e-5


@dataclass(frozen=True)
class _Inputs:
    covariates: dict[str, Covariate]
    template: Raster | None
    mask: Polygons | None
    zones: Polygons | None
    samples: Samples | None


def read_grid(
    covariates: Mapping[str, PathLike] | None = None,
    *,
    template: PathLike | None = None,
    resolution: float | None = None,
    crs: Any = None,
    mask: PathLike | None = None,
    zones: PathLike | None = None,
    zone_field: str | None = None,
    categorical: Iterable[str] = (),
    samples: Samples | None = None,
) -> xr.Dataset:
    """Build the grid to predict on, with its covariates, assessed area and zones.

    Parameters
    ----------
    covariates : dict, optional
        The path of each covariate by its name. Rasters may have any CRS, resolution and
        orientation. A band or variable is chosen as in ``soil.tif#2`` or ``climate.nc#rain``.
        A polygon layer gives a categorical covariate, with its field (and layer) chosen
        as in ``geology.shp#rock`` or ``geology.gpkg#aquifers#rock``.
    template : path, optional
        A raster whose cells the grid copies. It cannot be combined with `resolution`.
    resolution : float, optional
        Cell size in metres, whatever the CRS's unit. The default is that of the first raster
        covariate, or else a round size that gives about 250,000 cells.
    crs : EPSG code or anything that pyproj reads, optional
        The grid's CRS if no raster has one that is true to scale. By default that of the samples.
        "local" says that layers without a CRS have local coordinates in metres.
    mask, zones : path, optional
        Polygon layers of the area to assess and of the zones to report on. A layer is chosen as
        in ``path#layer``. A cell belongs to a polygon if its centre lies in it.
    zone_field : str, optional
        The field that names the zones, or several as in ``"county,state"``. Polygons of one name
        form one zone.
    categorical : list of str
        The names of the rasters that hold class codes, which are never interpolated.
    samples : Samples, optional
        Samples that must overlap the grid. If no other input sets the CRS or the assessed area,
        their CRS and their convex hull are used.

    Returns
    -------
    Dataset
        The grid, with these variables of dimensions (y, x):

        - One float variable per covariate, NaN where it has no data. A covariate from polygons
          holds indices into its ``attrs["categories"]``.
        - ``mask``, which is true in the assessed area.
        - ``zone``, if `zones` is given: an int32 code, -1 outside all zones. Zones may overlap, so
          its ``attrs["members"][code]`` lists a cell's zones as indices into ``attrs["names"]``.

        The grid's ``attrs["assessed_area"]`` names the source of the mask, which is the first
        available of "mask", "zones", "template", "covariates" and "convex hull". Its
        ``attrs["notes"]`` lists what was assumed or chosen. Above 8 million cells, covariates and
        zones are kept in temporary files and read on demand.

    Examples
    --------
    >>> from geostat_assess.datasets import meuse_files
    >>> files = meuse_files()
    >>> grid = read_grid({"dist": files["dist"]}, mask=files["area"])
    >>> grid.dist.shape, int(grid["mask"].sum())
    ((104, 78), 3103)
    """
    _check_options(template, resolution, zones, zone_field)
    layers, classes = open_covariates(covariates, categorical)
    opened = _Inputs(
        layers,
        None if template is None else open_raster(template),
        None if mask is None else read_polygons(mask),
        None if zones is None else read_polygons(zones, named=True),
        samples,
    )
    inputs, notes = _locate_all(opened, crs)
    grid, chosen = _layout(inputs, stated_crs(crs), resolution).empty_grid()
    if grid.rio.crs is None:
        grid = as_site_grid(grid)
    notes += chosen + (samples_on_grid(samples, grid)[1] if samples else [])
    for source in filter(
        None, [inputs.template, *inputs.covariates.values(), inputs.mask, inputs.zones]
    ):
        notes += require_known_shift(source.path.name, [source.crs], grid)
    for name, covariate in inputs.covariates.items():
        grid[name], remarks = grid_variable(covariate, grid, categorical=name in classes)
        notes += remarks
    if inputs.zones:
        layer = inputs.zones.to_crs(declared_crs(grid.rio.crs))
        grid["zone"], remarks = zone_variable(layer, zone_field, grid)
        notes += remarks
    area, cells = _assessed_area(inputs, grid)
    grid["mask"] = ("y", "x"), cells
    notes += _polygon_notes(inputs, grid)
    _require_data(inputs, grid)
    return grid.assign_attrs(assessed_area=area, notes=list(dict.fromkeys(notes)))


def _check_options(template: object, resolution: object, zones: object, field: object) -> None:
    if resolution is not None:
        require_positive("resolution", resolution)
        if template is not None:
            raise InputError(f"A template fixes the cells, so leave out {RESOLUTION_OPTION}.")
    if field is not None and zones is None:
        raise InputError(f"{FIELD_OPTION} needs polygons: give them with zones= (--zones).")


def _locate_all(inputs: _Inputs, crs: Any) -> tuple[_Inputs, list[str]]:
    """Settle the CRS of every layer that has none."""
    samples = inputs.samples
    stated = [stated_crs(crs), samples.source_crs if samples else None]
    notes: list[str] = []
    everything = [samples, inputs.template, *inputs.covariates.values(), inputs.mask, inputs.zones]
    others: list[Located] = [item for item in everything if item is not None]

    def located(layer: Layer) -> Layer:
        layer, assumed = locate(layer, stated, others, local=is_local(crs))
        notes.extend(assumed)
        others.append(layer)
        return layer

    mask = located(inputs.mask) if inputs.mask else None
    zones = located(inputs.zones) if inputs.zones else None
    template = located(inputs.template) if inputs.template else None
    covariates = {name: located(layer) for name, layer in inputs.covariates.items()}
    return _Inputs(covariates, template, mask, zones, samples), notes


def _layout(inputs: _Inputs, crs: pyproj.CRS | None, resolution: float | None) -> Layout:
    layers = list(inputs.covariates.values())
    raster = inputs.template or next((one for one in layers if isinstance(one, Raster)), None)
    offers = [inputs.template, inputs.mask, inputs.zones, raster, *layers, inputs.samples]
    extent = next(filter(None, offers), None)
    if extent is None:
        raise InputError("A grid needs covariates, a template, a mask, zones or samples.")
    if isinstance(extent, Samples) and _lies_on_a_line(extent):
        raise InputError(
            f"The samples of {extent.source} lie on one line or point, so their hull has no area. "
            "Give the area with mask= (--mask on the command line)."
        )
    return Layout(raster, extent, inputs.samples, crs, resolution)


def _lies_on_a_line(samples: Samples) -> bool:
    """Whether the samples are collinear, allowing for the rounding of their coordinates."""
    outline = hull(samples.points)
    return not outline.area > _SLIVER * outline.length**2


def _assessed_area(inputs: _Inputs, grid: xr.Dataset) -> tuple[str, np.ndarray]:
    crs = declared_crs(grid.rio.crs)
    remedy = f"Check the CRS and extent of each input, or choose a finer {RESOLUTION_OPTION}."
    source: object
    if inputs.mask:
        area, source = "mask", inputs.mask.path
        cells = covered_cells(inputs.mask.to_crs(crs).shapes, grid)
    elif inputs.zones:
        area = "zones"
        source = inputs.zones.path
        cells = grid["zone"].values >= 0
    elif inputs.template:
        area, source = "template", inputs.template.path
        cells = _filled(bands_on_grid(inputs.template, grid, categorical=True))
        remedy = "It is all nodata: give the area with mask= (--mask on the command line)."
    elif inputs.samples and not inputs.covariates:
        area, source = "convex hull", f"the convex hull of {inputs.samples.source}"
        outline = hull(move(inputs.samples.points, inputs.samples.crs, crs))
        cells = covered_cells(np.array([outline]), grid)
    else:
        area, source = "covariates", " and ".join(str(r.path) for r in inputs.covariates.values())
        cells = reduce(and_, (_filled(read_windows(grid[name])) for name in inputs.covariates))
    if not cells.any():
        raise InputError(f"No cell centre of the grid lies in the area of {source}. {remedy}")
    return area, cells


def _filled(bands: Iterable[tuple[slice, np.ndarray]]) -> np.ndarray:
    return np.concatenate([~np.isnan(band) for _, band in bands])


def _polygon_notes(inputs: _Inputs, grid: xr.Dataset) -> list[str]:
    """Say what was repaired, and how much of a layer the grid cuts off."""
    notes: list[str] = []
    box = grid_box(grid)
    for layer in filter(None, [inputs.mask, inputs.zones]):
        shapes = shapely.make_valid(layer.to_crs(declared_crs(grid.rio.crs)).shapes)
        beyond = shapely.difference(shapes[~shapely.contains(box, shapes)], box)
        share = shapely.area(beyond).sum() / shapely.area(shapes).sum()
        if share > 1 - 1e-9:
            raise InputError(f"{layer.path} misses the grid. Check its CRS and its extent.")
        notes += layer.notes
        if share >= 0.001:
            text = f"{share:.1%} of {layer.path.name} is beyond the grid and not assessed."
            notes.append(Note(text, "cells left out", caution=bool(share >= 0.01)))
    return notes


def _require_data(inputs: _Inputs, grid: xr.Dataset) -> None:
    for name, layer in inputs.covariates.items():
        mask = grid["mask"].values
        if all(np.isnan(band[mask[rows]]).all() for rows, band in read_windows(grid[name])):
            raise InputError(
                f"{layer.path} has no data in the assessed area. Check its CRS and its extent."
            )
