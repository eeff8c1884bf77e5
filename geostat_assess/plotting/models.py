"""Figures of a fitted kriging model: its variogram and its transform."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal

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


def plot_transform(
    forward: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    label: str,
    ax: "Axes | None" = None,
    marks: Sequence[float] = (),
) -> "Axes":
    """Draw a transform over the samples' values, with a tick at each of their percentiles."""
    ax = axes_or_new(ax)
    percentiles = np.quantile(values, np.linspace(0, 1, 101))
    steps = np.union1d(percentiles, np.linspace(values.min(), values.max(), 200))
    ax.plot(steps, forward(steps), color=COLOURS[0])
    rug: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "color": "black", "alpha": 0.4}
    ax.plot(percentiles, np.full(len(percentiles), 0.02), "|", label="percentiles", **rug)
    for number, mark in enumerate(m for m in marks if abs(m - values.mean()) <= 2 * np.ptp(values)):
        ax.axvline(mark, color=COLOURS[1], linestyle=":", label=None if number else "threshold")
    ax.set(xlabel=literal(label), ylabel="Transformed value")
    ax.legend(frameon=False, fontsize="small", loc="lower right", bbox_to_anchor=(1, 0.05))
    return ax
