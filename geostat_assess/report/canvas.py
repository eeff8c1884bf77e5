"""The size of map figures, and what all maps of one report carry."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from geostat_assess.plotting.maps import panel_layout
from geostat_assess.plotting.overlays import border_length, draw_borders, extent, thinned
from geostat_assess.report.page import HALF, WIDE

_COLOUR_BAR, _MARGINS = 1.2, 0.55  # inches
_LONGEST_BORDERS = 100  # lengths of the map; more would hide it


def map_size(raster: xr.DataArray, panels: int = 1) -> tuple[float, float]:
    """Inches for so many maps of this shape beside a colour bar."""
    left, right, bottom, top = extent(raster)
    width, (rows, columns) = (HALF if panels == 1 else WIDE)[0], panel_layout(panels)
    height = (width - _COLOUR_BAR) / columns * abs((top - bottom) / (right - left))
    return width, rows * (float(np.clip(height, 2.2, 4.2)) + _MARGINS)


def draw_zones(grid: xr.Dataset, *axes: Axes) -> None:
    """Draw the borders of the zones, or else the edge of the assessed area, unless they crowd."""
    choices = [thinned(grid["zone"]) + 1] if "zone" in grid else []
    choices.append(thinned(grid["mask"]))
    codes = next((codes for codes in choices if border_length(codes) <= _LONGEST_BORDERS), None)
    if codes is None:
        return
    for ax in axes:
        draw_borders(codes, ax, color="#333333", linewidth=0.35, zorder=1.5)
