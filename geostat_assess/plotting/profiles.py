"""Figures of validation: scores against prediction distance, and rankings of models."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from geostat_assess.plotting.axes import (
    COLOURS,
    axes_or_new,
    legend_beside,
    line_styles,
    literal,
    with_unit,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VALUE_UNIT = "data units"
DISTANCE_UNIT = "coordinate units"
_LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "crps": "CRPS",
    "auc": "AUC",
    "brier": "Brier score",
    "coverage": "Coverage of the 90% interval",
    "importance": "Rise in error",
}
_IN_DATA_UNITS = ("rmse", "mae", "bias", "crps", "importance")


def score_label(metric: str, unit: str | None = None) -> str:
    """Return the axis label of a score, with `unit` if the score is in data units."""
    name = _LABELS.get(metric, metric.replace("_", " ").capitalize())
    return with_unit(name, unit if metric in _IN_DATA_UNITS else None)


def plot_profiles(
    scores: pd.DataFrame,
    by: str,
    metric: str,
    ax: "Axes | None" = None,
    title: str = "",
    unit: str | None = VALUE_UNIT,
    distance_unit: str = DISTANCE_UNIT,
) -> "Axes":
    """Draw a score and its band against distance, with a line for each value of the column `by`."""
    ax = axes_or_new(ax)
    styles = line_styles(scores[by].unique())
    for name, rows in scores.dropna(subset=metric).groupby(by, sort=False):
        lower, upper = rows[f"{metric}_lower"], rows[f"{metric}_upper"]
        colour = styles[name]["color"]
        ax.fill_between(rows["distance"], lower, upper, color=colour, alpha=0.1, linewidth=0)
        ax.plot(rows["distance"], rows[metric], label=literal(name, 20), **styles[name])
    ax.set(ylabel=literal(score_label(metric, unit), 34), title=literal(title))
    _distance_axis(ax, distance_unit)
    legend_beside(ax)
    return ax


def plot_ranking(
    scores: pd.DataFrame, metric: str, ax: "Axes | None" = None, unit: str | None = VALUE_UNIT
) -> "Axes":
    """Draw each model's score and band, and highlight the models that tie with the best."""
    ax = axes_or_new(ax)
    tied = scores.get("tied_with_best", pd.Series(True, scores.index)).to_numpy()
    rows = np.arange(len(scores))
    for chosen, colour, marker, name in (
        (tied, COLOURS[0], "o", "best, or tied with it"),
        (~tied, COLOURS[-1], "s", "worse"),
    ):
        own = scores[chosen]
        ax.hlines(rows[chosen], own[f"{metric}_lower"], own[f"{metric}_upper"], colour)
        ax.scatter(own[metric], rows[chosen], c=colour, marker=marker, zorder=3, label=name)
    ax.set_yticks(rows, [literal(name, 20) for name in scores["model"]])
    ax.set(xlabel=literal(score_label(metric, unit)), ylim=(len(scores) - 0.5, -0.5))
    if not tied.all():
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small"
        )
    return ax


def plot_distances(
    cells: np.ndarray,
    schemes: pd.Series,
    ax: "Axes | None" = None,
    distance_unit: str = DISTANCE_UNIT,
) -> "Axes":
    """Histogram of a map's prediction distances, and the mean distances of validation schemes."""
    ax = axes_or_new(ax)
    counts, edges = np.histogram(cells[np.isfinite(cells)], 40)
    ax.stairs(100 * counts / counts.sum(), edges, fill=True, color="#BBBBBB", label="the map")
    for (name, distance), dashes in zip(schemes.items(), ("-", "--", ":"), strict=False):
        ax.axvline(distance, color="black", linestyle=dashes, linewidth=1, label=name)
    ax.set(ylabel="Cells (%)")
    _distance_axis(ax, distance_unit)
    legend_beside(ax)
    return ax


def _distance_axis(ax: "Axes", unit: str) -> None:
    ax.set_xlabel(f"Prediction distance ({unit})")
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter("{x:,.7g}")
