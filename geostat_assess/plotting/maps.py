"""Maps of rasters."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from geostat_assess.grid.geometry import grid_transform, metres_per_unit
from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colorbar import Colorbar

_MAX_PIXELS = 1_200


def plot_values(
    raster: xr.DataArray,
    label: str,
    ax: "Axes | None" = None,
    marks: Any = (),
    cmap: str = "viridis",
) -> "Axes":
    """Map concentrations, on a log scale if they are skewed, and mark values on the colour bar."""
    from matplotlib import colors, ticker

    ax = axes_or_new(ax)
    low, middle, high = np.nanquantile(_thinned(raster), [0.005, 0.5, 0.995])
    skewed = low > 0 and high > 8 * low and middle < low + (high - low) / 3
    norm = (colors.LogNorm if skewed else colors.Normalize)(low, high)
    bar = _show(raster, label, ax, "both", cmap=cmap, norm=norm)
    if skewed:
        bar.set_ticks(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        bar.ax.yaxis.set_major_formatter("{x:,g}")
        bar.minorticks_off()
    for mark in marks:
        if low <= mark <= high:
            bar.ax.axhline(mark, color="#D55E00", linewidth=2)
    return ax


def plot_probability(
    probability: xr.DataArray,
    region: xr.DataArray,
    threshold: float,
    ax: "Axes | None" = None,
    rule: str = "area-true",
) -> "Axes":
    """Map an exceedance probability and outline a region."""
    ax = axes_or_new(ax)
    _show(
        probability,
        f"Probability above {threshold:g}",
        ax,
        "neither",
        cmap="magma_r",
        vmin=0,
        vmax=1,
    )
    inside = _thinned(region) == 1
    if min(inside.shape) > 1 and inside.any() and not inside.all():
        ax.contour(inside.x, inside.y, inside, [0.5], colors="#00A2E8", linewidths=0.9)
        ax.plot([], [], color="#00A2E8", label=f"region ({rule})")
        ax.legend(
            loc="upper left",
            bbox_to_anchor=(0, 0),
            frameon=False,
            fontsize="small",
            borderaxespad=0.1,
        )
    return ax


def plot_region(region: xr.DataArray, rule: str, ax: "Axes | None" = None) -> "Axes":
    """Map a region of 0, 1 and nodata."""
    from matplotlib.colors import ListedColormap

    ax, colours = axes_or_new(ax), ListedColormap(["#DDDDDD", COLOURS[1]])
    bar = _show(
        region.where(region < 2),
        f"Region ({rule})",
        ax,
        "neither",
        cmap=colours,
        vmin=-0.5,
        vmax=1.5,
    )
    bar.set_ticks([0, 1], labels=["outside", "inside"])
    return ax


def mark_samples(points: np.ndarray, ax: "Axes") -> None:
    """Dot the (n, 2) samples onto a map without changing its extent."""
    ax.autoscale(False)
    size = float(np.clip(800 / len(points), 0.15, 8))
    ax.scatter(points[:, 0], points[:, 1], s=size, c="black", linewidths=0, rasterized=True)


def _thinned(raster: xr.DataArray) -> xr.DataArray:
    stride = -(-max(raster.shape) // _MAX_PIXELS)
    return raster[::stride, ::stride]


def _show(raster: xr.DataArray, label: str, ax: "Axes", extend: str, **style: Any) -> "Colorbar":
    transform, (rows, columns) = grid_transform(raster), raster.shape
    x, y = (
        (transform.c, transform.c + transform.a * columns),
        (transform.f + transform.e * rows, transform.f),
    )
    image = ax.imshow(_thinned(raster), extent=(*x, *y), interpolation="nearest", **style)
    ax.set(xlim=sorted(x), ylim=sorted(y), xticks=[], yticks=[])
    _scale_bar(ax, abs(x[1] - x[0]), metres_per_unit(raster.to_dataset(name="values")))
    return ax.figure.colorbar(image, ax=ax, label=literal(label), shrink=0.8, extend=extend)


def _scale_bar(ax: "Axes", width: float, metres: float) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    room = width * metres / 3
    power = 10 ** np.floor(np.log10(room))
    length = max(step * power for step in (1, 2, 5) if step * power <= room)
    text = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
    below = {"bbox_to_anchor": (1, 0), "bbox_transform": ax.transAxes, "frameon": False}
    ax.add_artist(
        AnchoredSizeBar(ax.transData, length / metres, text, "upper right", borderpad=0.4, **below)
    )
