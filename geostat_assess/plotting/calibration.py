"""Predicted against observed probability."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_reliability(
    table: pd.DataFrame, by: str, ax: "Axes | None" = None, label: Callable[[Any], str] = str
) -> "Axes":
    """A curve of ``observed`` against ``predicted`` for each `by`, with dots sized by ``n``."""
    ax = axes_or_new(ax)
    ax.plot([0, 1], [0, 1], color=COLOURS[-1], linestyle=":", label="perfect")
    for (name, rows), colour in zip(table.groupby(by, sort=False), itertools.cycle(COLOURS)):
        ax.plot(rows["predicted"], rows["observed"], color=colour, label=literal(label(name)))
        ax.scatter(
            rows["predicted"], rows["observed"], 6 + 60 * rows["n"] / table["n"].max(), colour
        )
    ax.set(
        xlabel="Predicted probability",
        ylabel="Observed share",
        xlim=(-0.03, 1.03),
        ylim=(-0.03, 1.03),
    )
    ax.legend(frameon=False, loc="upper left")
    return ax
