"""The colours, line styles, labels and legends that all figures share."""

import itertools
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^vD"


def axes_or_new(ax: "Axes | None") -> "Axes":
    """The given axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(text: object, width: int = 48) -> str:
    """Wrap a user's text, and escape it so that Matplotlib shows it as it was written."""
    wrapped = textwrap.fill(str(text), width).replace("$", r"\$")
    # A legend skips labels that begin with an underscore.
    return f"\N{ZERO WIDTH SPACE}{wrapped}" if wrapped.startswith("_") else wrapped


def with_unit(name: str, unit: str | None) -> str:
    """A label for an axis.

    >>> with_unit("RMSE", "mg/l"), with_unit("AUC", None)
    ('RMSE (mg/l)', 'AUC')
    """
    return f"{name} ({unit})" if unit else name


def line_styles(names: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    """Give each name a colour, line style and marker, so that lines also differ in grey print."""
    strokes = itertools.cycle(itertools.product(("-", "--", ":"), COLOURS))
    return {
        name: {"color": colour, "linestyle": dashes, "marker": marker, "markersize": 3.5}
        for name, (dashes, colour), marker in zip(names, strokes, itertools.cycle(_MARKERS))
    }


def legend_beside(ax: "Axes") -> None:
    """Put the legend to the right, where it hides no data."""
    count = len(ax.get_legend_handles_labels()[1])
    if count:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        ax.legend(frameon=False, fontsize="small", ncols=-(-count // 14), **place)
