"""Figures of exceedance: simulated areas, the errors of a region, and reliability diagrams."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geostat_assess.plotting.axes import COLOURS, axes_or_new, line_styles, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# A probability class with fewer samples is too noisy to be joined to the curve, and stays a dot.
_FEWEST_JOINED = 5


def plot_area_draws(
    draws: np.ndarray,
    expected: float,
    interval: tuple[float, float],
    level: float,
    threshold: str,
    ax: "Axes | None" = None,
    side: str = "above",
) -> "Axes":
    """Histogram of the realisations' areas in km², with the estimate and its interval."""
    ax = axes_or_new(ax)
    ax.axvspan(
        *interval, color=COLOURS[5], alpha=0.25, linewidth=0, label=f"{level * 100:g}% interval"
    )
    ax.hist(draws, bins=25, color=COLOURS[0])
    ax.axvline(expected, color=COLOURS[1], label="expected")
    ax.set(xlabel=literal(f"Area {side} {threshold} (km²)"), ylabel="Number of realisations")
    ax.set_xlim(max(ax.get_xlim()[0], 0), None)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter("{x:,.7g}")
    _legend_above(ax)
    return ax


def plot_trade_off(table: pd.DataFrame, cutoff: float, ax: "Axes | None" = None) -> "Axes":
    """Draw the expected false positive and false negative areas against the probability cut-off."""
    ax = axes_or_new(ax)
    ax.plot(table["cutoff"], table["false_positive_km2"], color=COLOURS[0], label="false positive")
    missed = table["false_negative_km2"]
    ax.plot(table["cutoff"], missed, "--", color=COLOURS[1], label="false negative")
    if np.isfinite(cutoff):
        ax.axvline(cutoff, color="black", linestyle=":", label="chosen")
    ax.set(xlabel="Lowest probability inside the region", ylabel="Expected area (km²)", xlim=(0, 1))
    # The false positives of the lowest cut-offs would flatten the part where the curves cross.
    ax.set_ylim(0, 2 * missed.max() or None)
    ax.yaxis.set_major_formatter("{x:,.7g}")
    _legend_above(ax)
    return ax


def plot_reliability(
    table: pd.DataFrame,
    by: str,
    ax: "Axes | None" = None,
    label: Callable[[Any], str] = str,
    order: Iterable[Any] = (),
) -> "Axes":
    """Draw a reliability diagram: the ``observed`` share against the ``predicted`` probability.

    Each value of the column `by` gets a curve, with dots sized by ``n``. `order` lists the curves
    of another figure, so that both figures use the same colours.
    """
    ax = axes_or_new(ax)
    ax.plot([0, 1], [0, 1], color=COLOURS[-1], linestyle=":", label="perfect")
    styles = line_styles(dict.fromkeys([*order, *table[by]]))
    for name, rows in table.groupby(by, sort=False):
        points = rows["predicted"], rows["observed"]
        style = styles[name]
        steady = rows[rows["n"] >= _FEWEST_JOINED]
        ax.plot(steady["predicted"], steady["observed"], label=literal(label(name), 20), **style)
        sizes = 10 + 60 * rows["n"] / table["n"].max()
        ax.scatter(points[0], points[1], sizes, style["color"], marker=style["marker"])
    ax.set(
        xlabel="Predicted probability",
        ylabel="Observed share",
        xlim=(-0.03, 1.03),
        ylim=(-0.03, 1.03),
    )
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    return ax


def _legend_above(ax: "Axes") -> None:
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=3,
        frameon=False,
        fontsize="small",
        columnspacing=1,
        handlelength=1.5,
    )
