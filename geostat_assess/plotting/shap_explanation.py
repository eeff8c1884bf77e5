"""Shapley values along a feature, and within one prediction."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal
from geostat_assess.plotting.interpretation import name_outputs, positions_on

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_dependence(feature: pd.Series, shares: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """A dot for each sample, in a colour for each column of `shares`."""
    ax = axes_or_new(ax)
    ordered = feature.sort_values()
    at = positions_on(ax, pd.Index(ordered), "x")
    for output, colour in zip(shares.columns, itertools.cycle(COLOURS)):
        ax.scatter(at, shares.loc[ordered.index, output], 12, colour, label=literal(output))
    ax.axhline(0, color=COLOURS[-1], linewidth=0.6)
    ax.set(xlabel=literal(feature.name), ylabel="Shapley value")
    name_outputs(ax, list(shares.columns))
    return ax


def plot_contributions(
    shares: pd.Series,
    features: pd.Series,
    baseline: float,
    output: str,
    top: int,
    ax: "Axes | None" = None,
) -> "Axes":
    """Steps from the baseline, the largest first. Those beyond the `top` are taken together."""
    ax = axes_or_new(ax)
    ordered = shares.iloc[np.argsort(-shares.abs().to_numpy(), kind="stable")]
    steps = ordered.iloc[:top].tolist()
    labels = [f"{name} = {_brief(features[name])}" for name in ordered.index[:top]]
    if len(ordered) > top:
        steps.append(ordered.iloc[top:].sum())
        labels.append(f"{len(ordered) - top} more")
    ends = baseline + np.cumsum(steps)
    colours = [COLOURS[step > 0] for step in map(float, steps)]
    ax.use_sticky_edges = False
    ax.barh(range(len(steps)), steps, left=ends - steps, color=colours)
    ax.axvline(baseline, color=COLOURS[-1], linestyle="--", label=f"baseline {baseline:.4g}")
    ax.axvline(ends[-1], color="black", linewidth=1, label=f"this sample {ends[-1]:.4g}")
    ax.set_yticks(range(len(steps)), map(literal, labels))
    ax.set(xlabel=literal(output), ylim=(len(steps) - 0.5, -0.5))
    ax.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def _brief(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if abs(value) < 1_000 else f"{value:,.0f}"
