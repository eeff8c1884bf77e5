"""Put maps on a page, and the maps of the concentration."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyproj
import xarray as xr

from geostat_assess.io.spatial.crs import crs_name
from geostat_assess.plotting.maps import panel_layout
from geostat_assess.plotting.overlays import draw_zones as draw_zones
from geostat_assess.plotting.overlays import extent, thinned
from geostat_assess.plotting.sheets import MapSheet, sheet_size
from geostat_assess.report.page import HALF, WIDE, Page

_COLOUR_BAR = 1.2  # inches
_MARGINS = 0.55  # inches


@contextmanager
def map_sheet(page: Page, name: str, caption: str, grid: xr.Dataset) -> Iterator[MapSheet]:
    """Add a map to the page. It gets its borders, key, coordinates and scale at the end."""
    crs = pyproj.CRS.from_user_input(grid.rio.crs) if grid.rio.crs else None
    system = crs_name(crs) if crs and crs.is_projected else "a local grid"
    with page.figure(name, f"{caption} Coordinates: {system}.", sheet_size(grid)) as figure:
        sheet = MapSheet(figure, grid)
        yield sheet
        key = sheet.key_entries()
        sheet.finish()
    page.key(sheet.title, key)


def hatch_unsupported(sheet: MapSheet, applicable: xr.DataArray | None) -> None:
    """Hatch the land where the map does not apply, if that is known."""
    if applicable is not None:
        sheet.hatch(thinned(applicable) == 0, "Too few comparable samples: map not reliable")


def add_concentration(
    page: Page,
    maps: xr.Dataset,
    grid: xr.Dataset,
    label: str,
    thresholds: Sequence[float],
    suffix: str = "",
) -> None:
    """Add the maps of the predicted mean and its standard deviation."""
    caption = (
        "The predicted mean. True values vary more than this smooth map, so it does not show how "
        "much land passes a limit."
    )
    with map_sheet(page, f"concentration{suffix}", caption, grid) as sheet:
        sheet.values(maps["prediction"], f"Predicted mean of {label}", thresholds)
        hatch_unsupported(sheet, maps.get("applicable"))
        sheet.zone_names()
    caption = "How far a new sample would typically lie from the predicted mean."
    with map_sheet(page, f"uncertainty{suffix}", caption, grid) as sheet:
        sheet.values(maps["sd"], f"Standard deviation of {label}", cmap="Purples")
        hatch_unsupported(sheet, maps.get("applicable"))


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
