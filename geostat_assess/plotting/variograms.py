"""Variogram figures."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from geostat_assess.plotting.axes import COLOURS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_variogram(
    points: Mapping[str, np.ndarray],
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]],
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw named (distance, semivariance, pairs) points and (distance, semivariance) curves.

    Points and a curve of the same name share their colour and their entry in the legend.
    """
    ax = axes_or_new(ax)
    colours = dict(zip({**points, **curves}, itertools.cycle(COLOURS)))
    most = max((lags[2].max() for lags in points.values()), default=1)
    for name, (distance, semivariance, pairs) in points.items():
        ax.scatter(distance, semivariance, 8 + 40 * pairs / most, colours[name], label=name)
    for name, curve in curves.items():
        ax.plot(*curve, color=colours[name], label=None if name in points else name)
    ax.set(xlabel="Distance (coordinate units)", ylabel="Semivariance", xlim=(0, None))
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter("{x:,.7g}")
    ax.set_ylim(0, ax.dataLim.y1 * 1.1 or 1)
    ax.legend(frameon=False, loc="lower right")
    return ax
