"""The maps that do not depend on a threshold, and the size and zone borders of all maps."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyproj
import xarray as xr
from matplotlib.axes import Axes

from geostat_assess.io.spatial.crs import crs_name
from geostat_assess.plotting.axes import literal
from geostat_assess.plotting.display import percent, quantity, rounded
from geostat_assess.plotting.maps import panel_layout, plot_realizations, plot_values
from geostat_assess.plotting.overlays import (
    draw_zones,
    extent,
    mark_samples,
)
from geostat_assess.plotting.sheets import MapSheet, sheet_size
from geostat_assess.report.map_results import MapResults
from geostat_assess.report.page import HALF, WIDE, Page

_COLOUR_BAR = 1.2  # inches
_MARGINS = 0.55  # inches


def add_overview(page: Page, results: MapResults, unit: str | None) -> None:
    """Draw the first threshold's result in one figure, which is written only as a file."""
    result = results.first
    row = result.areas.iloc[0]
    with page.figure("overview", None, (11, 4.2)) as figure:
        figure.set_layout_engine("constrained", wspace=0.08)
        mean, probability, area = figure.subplots(1, 3)
        _draw_mean(results, mean)
        mark_samples(results.model.locations_, mean)
        draw_zones(results.grid, result.plot(probability, unit))
        result.plot_area(area, unit)
        figure.suptitle(
            literal(
                f"{results.samples.y.name} above {quantity(result.threshold, unit)}: "
                f"{rounded(row.area_km2)} km², or {percent(row.share)} of the area",
                width=100,
            )
        )


def add_concentration(page: Page, results: MapResults) -> None:
    """Add the maps of the predicted mean and its standard deviation."""
    page.heading("Concentration")
    size = map_size(results.maps.prediction)
    caption = (
        "The predicted mean. An orange line on the scale marks a threshold. The true values vary "
        "more than this smooth map."
    )
    with page.figure("concentration", caption, size) as figure:
        _draw_mean(results, figure.subplots())
    caption = "The standard deviation of the prediction, with the samples as dots."
    with page.figure("uncertainty", caption, size) as figure:
        label = f"Standard deviation of {results.label}"
        ax = plot_values(results.maps.sd, label, figure.subplots(), cmap="cividis_r")
        draw_zones(results.grid, ax)
        mark_samples(results.model.locations_, ax)


def add_realizations(page: Page, results: MapResults) -> None:
    """Add a few realisations of the concentration."""
    if results.preview is None:
        page.text("The assessed area is too narrow for a picture of realisations.")
        return
    fields = results.preview.fields
    caption = (
        "Equally likely maps of point values that all agree with the samples. The interval of the "
        "area comes from many such realisations." + thinning_remark(results.preview.stride)
    )
    with page.figure("realizations", caption, map_size(fields[0], len(fields))) as figure:
        axes = plot_realizations(fields, list(results.exceedances), results.label, figure)
        draw_zones(results.grid, *axes)


def thinning_remark(stride: int) -> str:
    """The sentence that a caption needs if its map skips cells of the grid."""
    return f" Computed at one in {stride} rows and columns of the grid." if stride > 1 else ""


def map_size(raster: xr.DataArray, panels: int = 1) -> tuple[float, float]:
    """The width and height in inches of a figure with `panels` such maps and a colour bar."""
    left, right, bottom, top = extent(raster)
    width = (HALF if panels == 1 else WIDE)[0]
    rows, columns = panel_layout(panels)
    height = (width - _COLOUR_BAR) / columns * abs((top - bottom) / (right - left))
    return width, rows * (float(np.clip(height, 2.2, 4.2)) + _MARGINS)


@contextmanager
def map_sheet(page: Page, name: str, caption: str, grid: xr.Dataset) -> Iterator[MapSheet]:
    """Add a map to the page. It gets its borders, key, coordinates and scale at the end."""
    crs = pyproj.CRS.from_user_input(grid.rio.crs) if grid.rio.crs else None
    system = crs_name(crs) if crs and crs.is_projected else "a local grid"
    with page.figure(name, f"{caption} Coordinates: {system}.", sheet_size(grid)) as figure:
        sheet = MapSheet(figure, grid)
        yield sheet
        sheet.finish()


def _draw_mean(results: MapResults, ax: Axes) -> None:
    label = f"Predicted mean of {results.label}"
    plot_values(results.maps.prediction, label, ax, list(results.exceedances))
    draw_zones(results.grid, ax)
