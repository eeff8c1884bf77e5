"""The figures of a sampling plan: its sites on a map, and its forecast."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geostat_assess.plotting.axes import axes_or_new, line_styles, literal
from geostat_assess.plotting.overlays import mark_samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SITE_COLOUR = "#00C8FF"
_MOST_NUMBERED = 30


def mark_sites(sites: np.ndarray, samples: np.ndarray, ax: "Axes") -> None:
    """Draw (n, 2) new sites on a map, the first ones with their ranks, and the present samples."""
    mark_samples(samples, ax)
    rims: dict[str, Any] = {
        "c": SITE_COLOUR,
        "edgecolors": "black",
        "linewidths": 0.5,
        "clip_on": False,
    }
    small = float(np.clip(3_000 / len(sites), 8, 25))
    east, north = sites[_MOST_NUMBERED:].T
    ax.scatter(east, north, s=small, zorder=4, **rims)
    for rank, (x, y) in enumerate(sites[:_MOST_NUMBERED], start=1):
        height = 6 - rank / _MOST_NUMBERED  # the better site lies on top
        ax.scatter(x, y, s=100, zorder=height, **rims)
        ax.text(
            x, y, str(rank), fontsize=6, ha="center", va="center_baseline", zorder=height + 0.01
        )


def plot_forecast(errors: pd.DataFrame, label: str, ax: "Axes | None" = None) -> "Axes":
    """Draw a line for each column of errors, against the numbers of new samples in the index."""
    ax = axes_or_new(ax)
    for name, style in line_styles(errors.columns).items():
        ax.plot(errors.index, errors[name], label=f"{name} sites", **style)
    ax.set(xlabel="New samples", ylabel=literal(label, 36), xlim=(0, None))
    ax.set_ylim(0, 1.05 * errors.max(axis=None) or 1)
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False, fontsize="small", loc="lower left")
    return ax
