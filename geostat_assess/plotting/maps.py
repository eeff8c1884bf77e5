"""Maps of rasters, and their colour scales."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal
from geostat_assess.plotting.overlays import draw_borders, extent, scale_bar, thinned

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colorbar import Colorbar
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

_OUTSIDE = "#DDDDDD"
_OUTLINE = "#00A2E8"
_NEAREST: dict[str, Any] = {"interpolation": "nearest", "interpolation_stage": "data"}
_COLUMNS = 4
_MOST_EDGES = 15_000
_MOST_DECADES = 4


def plot_values(
    raster: xr.DataArray,
    label: str,
    ax: "Axes | None" = None,
    marks: Sequence[float] = (),
    cmap: str = "viridis",
) -> "Axes":
    """Map concentrations, on a log scale if they are skewed, and mark values on the colour bar."""
    ax = axes_or_new(ax)
    image = _show(raster, ax, cmap=cmap, norm=value_scale(finite_sample(raster), marks))
    label_scale(_colour_bar([image], label, "both"), marks)
    return ax


def plot_probability(
    probability: xr.DataArray,
    region: xr.DataArray,
    threshold: str,
    ax: "Axes | None" = None,
    side: str = "above",
) -> "Axes":
    """Map the probability of exceeding a threshold, given with its unit, and outline a region."""
    ax = axes_or_new(ax)
    image = _show(probability, ax, cmap="magma_r", vmin=0, vmax=1)
    _colour_bar([image], f"Probability {side} {threshold}")
    inside = thinned(region) == 1
    if _can_outline(inside.values):
        width = 0.9 if max(region.shape) < 300 else 0.35
        draw_borders(inside, ax, color=_OUTLINE, linewidth=width, label="region")
        below: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0, 0), "borderaxespad": 0}
        legend = ax.legend(frameon=False, fontsize="small", handlelength=1, **below)
        legend.get_lines()[0].set_linewidth(1.5)
    return ax


def plot_region(region: xr.DataArray, rule: str, ax: "Axes | None" = None) -> "Axes":
    """Map a region of 0, 1 and nodata."""
    ax = axes_or_new(ax)
    region = thinned(region)
    image = _show(region.where(region < 2), ax, **_classes([_OUTSIDE, COLOURS[1]]))
    _name_classes(_colour_bar([image], f"Region ({rule})"), ["outside", "inside"])
    return ax


def plot_side_by_side(
    rasters: Mapping[str, xr.DataArray], label: str, figure: "Figure", marks: Sequence[float] = ()
) -> list["Axes"]:
    """Map several rasters on one colour scale."""
    norm = value_scale(
        np.concatenate([finite_sample(raster) for raster in rasters.values()]), marks
    )
    images = _panels(rasters, figure, cmap="viridis", norm=norm)
    label_scale(_colour_bar(images, label, "both"), marks)
    return [image.axes for image in images]


def panel_layout(count: int) -> tuple[int, int]:
    """Return the numbers of rows and columns of a figure with `count` maps."""
    rows = -(-count // _COLUMNS)
    return rows, -(-count // rows)


def value_scale(values: np.ndarray, marks: Iterable[float] = ()) -> "Normalize":
    """Return a colour scale that spans the central 99% of the values and any nearby `marks`.

    The scale is logarithmic if the values are skewed to the right.
    """
    from matplotlib import colors

    low, middle, high = np.nanquantile(values, [0.005, 0.5, 0.995])
    skewed = middle > 0 and high > 8 * low and middle < low + (high - low) / 3
    if skewed:
        low = max(low if low > 0 else middle / 10, high / 10**_MOST_DECADES)
    span = high - low or abs(high) or 1
    near = [m for m in marks if low - span <= m <= high + span and (m > 0 or not skewed)]
    low, high = min([low, *near]), max([high, *near])
    return (colors.LogNorm if skewed else colors.Normalize)(low, high if high > low else low + span)


def label_scale(bar: "Colorbar", marks: Iterable[float] = ()) -> None:
    """Give a colour bar plain numbers, and a line at each of the `marks` that it spans."""
    from matplotlib import colors, patheffects, ticker

    low, high = bar.ax.get_ylim()
    if isinstance(bar.norm, colors.LogNorm):
        bar.set_ticks(ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        bar.ax.yaxis.set_major_formatter("{x:,g}")
        bar.minorticks_off()
    halo = [patheffects.withStroke(linewidth=4, foreground="white")]
    for mark in marks:
        if low <= mark <= high:
            bar.ax.axhline(mark, color=COLOURS[1], linewidth=2, path_effects=halo)


def _panels(
    rasters: Mapping[str, xr.DataArray], figure: "Figure", **style: Any
) -> list["AxesImage"]:
    layout = panel_layout(len(rasters))
    images = []
    for position, (name, raster) in enumerate(rasters.items(), start=1):
        ax = figure.add_subplot(*layout, position, title=literal(name, 20))
        images.append(_show(raster, ax, scaled=position == len(rasters), **style))
    return images


def _can_outline(inside: np.ndarray) -> bool:
    """Whether a region is simple enough to outline. A speckled outline would hide the map."""
    return bool(inside.any() and np.diff(inside).sum() <= _MOST_EDGES)


def finite_sample(raster: xr.DataArray) -> np.ndarray:
    """Subsample the finite values for a colour scale. Use all cells if thinning leaves none."""
    shown = thinned(raster).values
    values = shown if np.isfinite(shown).any() else raster.values
    values = values[np.isfinite(values)]
    return values[:: len(values) // 200_000 + 1]


def _classes(colours: list[Any]) -> dict[str, Any]:
    from matplotlib.colors import ListedColormap

    return {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(colours) - 0.5}


def _name_classes(bar: "Colorbar", names: list[str]) -> None:
    bar.set_ticks(range(len(names)), labels=names)


def _show(raster: xr.DataArray, ax: "Axes", scaled: bool = True, **style: Any) -> "AxesImage":
    from matplotlib.colors import LogNorm

    edges = extent(raster)
    values = thinned(raster).values
    if isinstance(norm := style.get("norm"), LogNorm):
        # A log scale would leave out zeros as if they were not assessed.
        values = np.maximum(values, float(norm.vmin or 0) / 2)
    image = ax.imshow(values, extent=edges, origin="upper", **_NEAREST, **style)
    ax.set(xlim=sorted(edges[:2]), ylim=sorted(edges[2:]), xticks=[], yticks=[], frame_on=False)
    if scaled:
        scale_bar(raster, ax)
    return image


def _colour_bar(images: list["AxesImage"], label: str, extend: str = "neither") -> "Colorbar":
    axes = [image.axes for image in images]
    return axes[0].figure.colorbar(
        images[0], ax=axes, label=literal(label, 40), shrink=0.8, extend=extend
    )
