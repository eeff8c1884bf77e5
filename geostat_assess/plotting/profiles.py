"""Scores against distance, and rankings."""

import itertools
from typing import TYPE_CHECKING

import pandas as pd

from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "crps": "CRPS",
    "auc": "AUC",
    "brier": "Brier score",
    "coverage": "Coverage of the 90% interval",
    "importance": "Importance (rise in error)",
}


def score_label(metric: str) -> str:
    """The name of a score on an axis."""
    return _LABELS.get(metric, metric.replace("_", " ").capitalize())


def plot_profiles(
    scores: pd.DataFrame, by: str, metric: str, ax: "Axes | None" = None, title: str = ""
) -> "Axes":
    """One line with its band for each value of the column `by`."""
    ax = axes_or_new(ax)
    styles = itertools.cycle(itertools.product(("-", "--", ":"), COLOURS))
    groups = scores.dropna(subset=metric).groupby(by, sort=False)
    for (name, rows), (dashes, colour) in zip(groups, styles, strict=False):
        bounds = rows[f"{metric}_lower"], rows[f"{metric}_upper"]
        ax.fill_between(
            rows["distance"], bounds[0], bounds[1], color=colour, alpha=0.1, linewidth=0
        )
        ax.plot(
            rows["distance"], rows[metric], dashes, color=colour, marker=".", label=literal(name)
        )
    ax.set(
        xlabel="Prediction distance",
        ylabel=score_label(metric),
        xlim=(0, None),
        title=literal(title),
    )
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_ranking(scores: pd.DataFrame, metric: str, ax: "Axes | None" = None) -> "Axes":
    """The models from the top down, with their bands. Those tied with the best stand out."""
    ax = axes_or_new(ax)
    tied = scores.get("tied_with_best", pd.Series(True, scores.index)).to_numpy()
    colours, rows = [COLOURS[0] if t else COLOURS[-1] for t in tied], range(len(scores))
    ax.hlines(rows, scores[f"{metric}_lower"], scores[f"{metric}_upper"], colours)
    ax.scatter(scores[metric], rows, c=colours, zorder=3)
    ax.set_yticks(rows, map(literal, scores["model"]))
    ax.set(xlabel=score_label(metric), ylim=(len(scores) - 0.5, -0.5))
    return ax


def plot_distances(cells: pd.Series, schemes: pd.Series, ax: "Axes | None" = None) -> "Axes":
    """Histogram of a map's prediction distances, and the mean distances of validation schemes."""
    ax = axes_or_new(ax)
    ax.hist(
        cells,
        40,
        weights=[100 / len(cells)] * len(cells),
        color=COLOURS[-1],
        label="cells of the map",
    )
    for (name, distance), colour, dashes in zip(
        schemes.items(), COLOURS, ("-", "--", ":"), strict=False
    ):
        ax.axvline(distance, color=colour, linestyle=dashes, label=name)
    ax.set(xlabel="Prediction distance", ylabel="% of the map")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
