"""The distribution of an exceedance area."""

from typing import TYPE_CHECKING

import numpy as np

from geostat_assess.plotting.axes import COLOURS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_area_draws(
    draws: np.ndarray,
    expected: float,
    interval: tuple[float, float],
    level: float,
    threshold: float,
    ax: "Axes | None" = None,
) -> "Axes":
    """Histogram of the realisations' areas in km², with the estimate and its interval."""
    ax = axes_or_new(ax)
    ax.axvspan(
        *interval, color=COLOURS[5], alpha=0.25, linewidth=0, label=f"{level * 100:g}% interval"
    )
    ax.hist(draws, bins=25, color=COLOURS[0])
    ax.axvline(expected, color=COLOURS[1], label="expected")
    ax.set(xlabel=f"Area above {threshold:g} (km²)", ylabel="Realisations")
    ax.margins(y=0.25)
    ax.locator_params(axis="x", nbins=5)
    ax.legend(frameon=False, loc="upper right")
    return ax
