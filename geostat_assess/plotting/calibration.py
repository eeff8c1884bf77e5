"""Predicted against observed probability."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from geostat_assess.plotting.axes import COLOURS, axes_or_new, line_styles, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_JOINED = 5  # smaller classes stay dots, or their chance results would lead the eye


def plot_reliability(
    table: pd.DataFrame,
    by: str,
    ax: "Axes | None" = None,
    label: Callable[[Any], str] = str,
    order: Iterable[Any] = (),
) -> "Axes":
    """A curve of ``observed`` against ``predicted`` for each `by`, with dots sized by ``n``.

    `order` keeps the colours of another figure that has more curves.
    """
    ax = axes_or_new(ax)
    ax.plot([0, 1], [0, 1], color=COLOURS[-1], linestyle=":", label="perfect")
    styles = line_styles(dict.fromkeys([*order, *table[by]]))
    for name, rows in table.groupby(by, sort=False):
        points, style = (rows["predicted"], rows["observed"]), styles[name]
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
