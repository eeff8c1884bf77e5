"""Weights that make the folds resemble the cells of a map."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geostat_assess.samples.table import is_categorical, numbers

# Shares of the map that end each class of distance. The tail, where errors are largest, is finer.
_DISTANCE_CLASSES = (*np.arange(1, 10) / 10, 0.95, 0.98)
_COVARIATE_CLASSES = (0.2, 0.4, 0.6, 0.8)
_FEWEST_FOLDS = 10
_ROUNDS = 100


class Margin(NamedTuple):
    """The classes of one variable."""

    of_fold: np.ndarray
    shares: np.ndarray  # of the map
    unmatched: np.ndarray  # mask of the cells beyond the folds' range


def distance_margin(folds: np.ndarray, cells: np.ndarray) -> Margin:
    """Classes of the prediction distance. Folds beyond the farthest cell get no share."""
    reached = folds <= max(cells.max(), np.sort(folds)[min(_FEWEST_FOLDS, len(folds)) - 1])
    of_fold, shares, _ = _numeric(folds[reached], cells, _DISTANCE_CLASSES)
    classes = np.full(len(folds), len(shares))
    classes[reached] = of_fold
    return Margin(classes, np.append(shares, 0), (cells < folds.min()) | (cells > folds.max()))


def covariate_margin(folds: pd.Series, cells: pd.Series) -> Margin:
    """Classes of a covariate: its categories, or fifths of the map."""
    if not is_categorical(folds):
        what = f"Column {folds.name!r}"
        return _numeric(numbers(folds, what), numbers(cells, what), _COVARIATE_CLASSES)
    of_fold, levels = pd.factorize(folds.astype(object))
    of_cell = levels.get_indexer(cells.astype(object))
    counts = np.bincount(of_cell[of_cell >= 0], minlength=len(levels))
    return Margin(of_fold, counts / max(counts.sum(), 1), of_cell < 0)


def _numeric(folds: np.ndarray, cells: np.ndarray, shares: tuple[float, ...]) -> Margin:
    """Cut at quantiles of the map, merging classes that hold too few folds."""
    ordered, edges, below = np.sort(folds), [], 0
    for edge in np.quantile(cells, shares):
        count = int(np.searchsorted(ordered, edge, side="right"))
        if min(count - below, len(folds) - count) >= _FEWEST_FOLDS:
            edges.append(edge)
            below = count
    found = np.bincount(np.searchsorted(edges, cells), minlength=len(edges) + 1) / len(cells)
    return Margin(
        np.searchsorted(edges, folds), found, (cells < ordered[0]) | (cells > ordered[-1])
    )


def rake(weight: np.ndarray, margins: list[Margin]) -> np.ndarray:
    """Scale the weights by class until every margin has the map's shares. The first is exact."""
    for _ in range(_ROUNDS if len(margins) > 1 else 1):
        for of_fold, shares, _ in reversed(margins):
            totals = np.bincount(of_fold, weight, len(shares))
            weight = weight * (shares / np.where(totals > 0, totals, 1))[of_fold]
    return weight / weight.sum()
