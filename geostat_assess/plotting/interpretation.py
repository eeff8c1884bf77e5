"""Figures that explain a model: effects, interactions, loadings, importance, Shapley values."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geostat_assess.plotting.axes import COLOURS, axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKS = 300


def plot_effect(
    curve: pd.DataFrame, samples: pd.Series | None, label: str, ax: "Axes | None" = None
) -> "Axes":
    """Draw a line for each column of `curve`, and a tick for the `samples` along the axis.

    For a categorical feature `samples` is None, and each category gets a dot.
    """
    ax = axes_or_new(ax)
    at = positions_on(ax, curve.index, "x")
    for output, colour in zip(curve.columns, itertools.cycle(COLOURS)):
        ax.plot(at, curve[output], "o" if samples is None else "-", c=colour, label=literal(output))
    if samples is not None:
        marks = np.sort(samples)[:: 1 + len(samples) // _MOST_MARKS]
        ax.vlines(marks, 0, 0.03, COLOURS[-1], lw=0.5, transform=ax.get_xaxis_transform())
    ax.set(xlabel=literal(curve.index.name), ylabel=label)
    name_outputs(ax, list(curve.columns))
    return ax


def plot_surface(
    corners: pd.DataFrame, counts: np.ndarray, label: str, ax: "Axes | None" = None
) -> "Axes":
    """Draw a heat map from the values at the corners of cells. Cells without samples are grey.

    The index of `corners` runs along the x axis, and its columns along the y axis.
    """
    ax = axes_or_new(ax)
    across, values, counts = _tiles(ax, corners.index, "x", corners.to_numpy(), counts)
    up, values, counts = _tiles(ax, corners.columns, "y", values.T, counts.T)
    shown = np.ma.masked_where(counts == 0, values)
    # An additive model leaves only rounding errors, which must not fill the colour scale.
    reach = max(np.abs(shown).max(), 1e-9)
    mesh = ax.pcolormesh(across, up, shown, cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.set(xlabel=literal(corners.index.name), ylabel=literal(corners.columns.name))
    ax.set_facecolor("0.75")
    ax.figure.colorbar(mesh, ax=ax, label=literal(label))
    return ax


def plot_loadings(loadings: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw the loadings as a heat map, with a row per component and a column per feature."""
    ax = axes_or_new(ax)
    values = loadings.to_numpy().T
    reach = np.abs(values).max(initial=1e-9)
    image = ax.imshow(values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    size = "x-small" if len(loadings) > 25 else None
    ax.set_xticks(range(len(loadings)), map(literal, loadings.index), rotation=90, fontsize=size)
    ax.set_yticks(range(len(values)), map(literal, loadings.columns))
    ax.figure.colorbar(image, ax=ax, label="Loading")
    return ax


def plot_importance(
    scores: pd.DataFrame, by: str, features: list[str], label: str, ax: "Axes | None" = None
) -> "Axes":
    """Draw horizontal bars, with any confidence bands, in a colour for each value of `by`."""
    ax = axes_or_new(ax)
    groups = scores.groupby(by, sort=False)
    height = 0.8 / groups.ngroups
    for rank, ((name, own), colour) in enumerate(zip(groups, itertools.cycle(COLOURS))):
        rows = own.set_index("feature").loc[features]
        at = np.arange(len(features)) - 0.4 + (rank + 0.5) * height
        ax.barh(at, rows["importance"], height, color=colour, label=literal(name))
        if "importance_lower" in rows:
            ax.hlines(at, rows["importance_lower"], rows["importance_upper"], "black", lw=0.8)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_yticks(range(len(features)), map(literal, features))
    ax.set(xlabel=label, ylim=(len(features) - 0.5, -0.5))
    name_outputs(ax, list(scores[by].unique()), "lower right")
    return ax


def plot_dependence(feature: pd.Series, shares: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw Shapley values (`shares`) against the feature's values, in a colour for each output."""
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
    """Draw a waterfall chart of Shapley values. All but the `top` largest share one bar."""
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


def name_outputs(ax: "Axes", outputs: list[str], corner: Any = "best") -> None:
    """Add a legend of the outputs, unless the only one is a regressor's prediction."""
    if outputs != ["prediction"]:
        ax.legend(frameon=False, fontsize="small", loc=corner)


def positions_on(ax: "Axes", values: pd.Index, axis: str) -> np.ndarray:
    """Return the positions of values on an axis, and give each category a labelled tick."""
    own = getattr(ax, f"{axis}axis")
    if values.dtype.kind in "iuf":
        own.get_major_locator().set_params(nbins=5 if np.abs(values).max() < 1e4 else 3)
        return values.to_numpy(dtype=float)
    codes, levels = pd.factorize(values)
    slanted = axis == "x" and sum(len(str(level)) + 2 for level in levels) > 35
    style = {"rotation": 45, "ha": "right"} if slanted else {}
    own.set_ticks(range(len(levels)), list(map(literal, levels)), **style)
    getattr(ax, f"set_{axis}lim")(-0.5, len(levels) - 0.5)
    return codes


def _tiles(
    ax: "Axes", edges: pd.Index, axis: str, values: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the edges, values and counts of the heat map's tiles along the first dimension.

    A tile lies between two consecutive numbers, or is centred on a category.
    """
    at = positions_on(ax, edges, axis)
    if edges.dtype.kind in "iuf":
        return at, (values[1:] + values[:-1]) / 2, counts
    padded = np.pad(counts, [(1, 1), (0, 0)], mode="edge")
    return np.arange(len(at) + 1) - 0.5, values, np.minimum(padded[1:], padded[:-1])


def _brief(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if abs(value) < 1_000 else f"{value:,.0f}"
