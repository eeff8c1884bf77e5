"""The curve of a transform."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_transform(
    forward: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    label: str,
    ax: "Axes | None" = None,
    marks: Sequence[float] = (),
) -> "Axes":
    """Draw a transform over the samples' values, with a tick at each of their percentiles."""
    ax, percentiles = axes_or_new(ax), np.quantile(values, np.linspace(0, 1, 101))
    steps = np.union1d(percentiles, np.linspace(values.min(), values.max(), 200))
    ax.plot(steps, forward(steps), color=COLOURS[0])
    rug: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "color": "black", "alpha": 0.4}
    ax.plot(percentiles, np.full(len(percentiles), 0.02), "|", label="percentiles", **rug)
    for number, mark in enumerate(m for m in marks if abs(m - values.mean()) <= 2 * np.ptp(values)):
        ax.axvline(mark, color=COLOURS[1], linestyle=":", label=None if number else "threshold")
    ax.set(xlabel=literal(label), ylabel="Transformed value")
    ax.legend(frameon=False, fontsize="small", loc="lower right", bbox_to_anchor=(1, 0.05))
    return ax
