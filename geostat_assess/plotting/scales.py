"""Colour scales for concentrations."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from geostat_assess.plotting.axes import COLOURS

if TYPE_CHECKING:
    from matplotlib.colorbar import Colorbar
    from matplotlib.colors import Normalize

_MOST_DECADES = 4


def value_scale(values: np.ndarray, marks: Iterable[float] = ()) -> "Normalize":
    """A scale that spans the central 99% and nearby `marks`, and is logarithmic if skewed."""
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
