"""What is drawn over a map: borders, samples and the scale bar."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from geostat_assess.grid.geometry import grid_transform, metres_per_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PIXELS = 1_000
_LONGEST_BORDERS = 100  # in lengths of the map


def thinned(raster: xr.DataArray, most: int = _MAX_PIXELS) -> xr.DataArray:
    """Subsample a raster to at most `most` cells a side, over the same extent.

    A figure has no pixels for more. Call this before any arithmetic, which would copy the raster
    at its full size.
    """
    if max(raster.shape) <= most:
        return raster
    left, right, bottom, top = extent(raster)
    rows, columns = (-(-side // most) for side in raster.shape)
    kept = raster[::rows, ::columns]
    y, x = ((np.arange(side) + 0.5) / side for side in kept.shape)
    return kept.assign_coords(x=left + x * (right - left), y=top + y * (bottom - top))


def extent(raster: xr.DataArray) -> tuple[float, float, float, float]:
    """Return the outer edges of a north-up raster as (left, right, bottom, top)."""
    width, _, left, _, height, top = tuple(grid_transform(raster))[:6]
    return left, left + width * raster.shape[1], top + height * raster.shape[0], top


def border_length(codes: xr.DataArray) -> float:
    """Return the length of the edges between cells whose codes differ, in map side lengths."""
    values = thinned(codes).values
    vertical = values[:, 1:] != values[:, :-1]
    horizontal = values[1:] != values[:-1]
    return float(vertical.sum() / values.shape[0] + horizontal.sum() / values.shape[1])


def draw_borders(codes: xr.DataArray, ax: "Axes", outside: int = 0, **style: Any) -> None:
    """Draw the edges between cells whose codes differ."""
    padded = np.pad(thinned(codes).values, 1, constant_values=outside)
    left, right, bottom, top = extent(codes)
    x = np.linspace(left, right, padded.shape[1] - 1)
    y = np.linspace(top, bottom, padded.shape[0] - 1)
    row, column = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    vertical = np.array([[x[column], x[column]], [y[row], y[row + 1]]])
    row, column = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    horizontal = np.array([[x[column], x[column + 1]], [y[row], y[row]]])
    ends = np.concatenate([vertical, horizontal], axis=2)
    # One line with gaps draws far faster than a separate line for each edge.
    broken = np.pad(ends, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    ax.plot(broken[0].T.ravel(), broken[1].T.ravel(), scalex=False, scaley=False, **style)


def draw_zones(grid: xr.Dataset, *axes: "Axes") -> None:
    """Draw the borders of the zones, or else the edge of the assessed area.

    Borders that are so long that they would hide the map are left out.
    """
    choices = [thinned(grid["zone"]) + 1] if "zone" in grid else []
    choices.append(thinned(grid["mask"]))
    codes = next((codes for codes in choices if border_length(codes) <= _LONGEST_BORDERS), None)
    if codes is None:
        return
    for ax in axes:
        draw_borders(codes, ax, color="#333333", linewidth=0.45, zorder=1.5)


def mark_samples(points: np.ndarray, ax: "Axes") -> None:
    """Draw the (n, 2) sample coordinates as dots on a map, without changing its extent."""
    ax.autoscale(False)
    size = float(np.clip(1_500 / len(points), 0.3, 9))
    rims: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4 if size > 2 else 0}
    alpha = float(np.clip(15_000 / len(points), 0.05, 1))  # many opaque dots would hide the map
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=size,
        c="black",
        alpha=alpha,
        zorder=3,
        rasterized=True,
        **rims,
    )


def round_length(room: float) -> tuple[float, str]:
    """The longest round length in metres that fits into `room` metres, and its text."""
    power = 10 ** np.floor(np.log10(room))
    length = max(step * power for step in (1, 2, 5) if step * power <= room)
    return length, f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"


def scale_bar(raster: xr.DataArray, ax: "Axes") -> None:
    """A bar of a round length below the map."""
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    left, right, *_ = extent(raster)
    metres = metres_per_unit(raster.to_dataset(name="values"))
    length, text = round_length(abs(right - left) * metres / 3)
    below = {"bbox_to_anchor": (1, 0), "bbox_transform": ax.transAxes, "frameon": False}
    ax.add_artist(
        AnchoredSizeBar(ax.transData, length / metres, text, "upper right", borderpad=0.2, **below)
    )
