"""Estimate the error of a map from the folds of an error profile.

The folds are reweighted until their distances, and optionally their covariates, are distributed
like those of the map's cells.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree

from geostat_assess.errors import require_choice
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import require_overlap
from geostat_assess.notes import Note
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.profiles import VALUE_UNIT, plot_ranking
from geostat_assess.samples.mix_ups import require_near_samples
from geostat_assess.samples.table import (
    as_table,
    coordinates,
    is_categorical,
    numbers,
    require_columns,
)
from geostat_assess.validation.distances import typical_cells
from geostat_assess.validation.expected_error import ExpectedLoss
from geostat_assess.validation.metrics import Resampler, Scores, band, loss_terms, score, with_bands

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LOSSES = ("rmse", "error_rate", "mae", "crps", "brier")
_TIE_LEVEL = 0.95
_FEW_EFFECTIVE = 30
_NOTABLE_SHARE = 0.02
# Quantiles of the map's distances that separate the classes. They are closer together at long
# distances, where the errors are largest.
_DISTANCE_CLASSES = (*np.arange(1, 10) / 10, 0.95, 0.98)
_COVARIATE_CLASSES = (0.2, 0.4, 0.6, 0.8)
_FEWEST_FOLDS = 10
_ROUNDS = 100
_UNMATCHED = {
    "far cells": "lies farther from the samples than was tested, so the error there is "
    "understated. Raise the largest distance",
    "near cells": "lies nearer to a sample than was tested, so the error there is overstated",
    "unlike cells": "has covariates beyond those of the samples, so the error there is unknown",
}


@dataclass(frozen=True, eq=False)
class _Rasters:
    """What is needed to compute the rasters of a `MapError`, tile by tile and on demand."""

    targets: Cells | np.ndarray
    samples: KDTree
    losses: dict[str, Callable[[], ExpectedLoss]]
    power: float  # turns a mean loss into an error

    def of(
        self, name: str, compute: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> xr.DataArray:
        """Lay out ``compute(points, distances)`` like the targets."""

        def values(points: np.ndarray) -> np.ndarray:
            return compute(points, self.samples.query(points)[0])

        cells = self.targets
        if not isinstance(cells, Cells):
            return xr.DataArray(values(cells), dims="point", name=name)
        tiles = [rows for rows in cells.tiles if cells.assessed[rows].any()]
        layers = ((rows, values(cells.points_of(rows))[None]) for rows in tiles)
        return cells.rasters(layers, [name])[name]


@dataclass(frozen=True, eq=False, repr=False)
class MapError:
    """The expected error of each model on one map.

    Attributes
    ----------
    scores : DataFrame
        A row per model, best first, with its scores and their 90% bands. ``rank`` counts from 1.
        Two models are tied if the 95% band of their paired difference contains 0.
        ``tied_with_best`` says whether a model is tied with the first, and ``tied_with`` lists all
        that it is tied with.
    metric : str
        The score by which the models are ranked.
    expected_error : DataArray (model, y, x) or (model, point)
        The `expected_error_of` every model. It is computed when it is first read.
    distances : DataArray (y, x) or (point,)
        Each cell's distance to the nearest sample, in coordinate units.
    typical_distances : array
        Those distances without their cells. Of a grid with over 500,000 cells, a random selection.
    effective_samples : float
        The effective sample size: how many equally weighted samples would be as informative.
    unmatched_share : float
        The share of the map whose distance or covariates lie outside the range of the folds. It is
        scored like the most similar folds.
    notes : list of str
        Cautions about unmatched parts of the map and a small effective sample size.
    """

    scores: pd.DataFrame
    metric: str
    typical_distances: np.ndarray
    effective_samples: float
    unmatched_share: float
    notes: list[str]
    _rasters: _Rasters

    def expected_error_of(self, model: str) -> xr.DataArray:
        """Map one model's error, from each cell's distance and the held-out errors around it.

        Parameters
        ----------
        model : str
            The model's name.

        Returns
        -------
        DataArray (y, x) or (point,)
            The RMSE, in data units, or the error rate.
        """
        rasters = self._rasters
        require_choice("model", model, list(rasters.losses))
        loss = rasters.losses[model]()
        largest = 1 if rasters.power == 1 else None
        return rasters.of(
            "expected_error", lambda *where: loss.at(*where).clip(0, largest) ** rasters.power
        )

    @cached_property
    def expected_error(self) -> xr.DataArray:
        """The `expected_error_of` every model."""
        models = list(self._rasters.losses)
        rasters = [self.expected_error_of(model) for model in models]
        return xr.concat(rasters, "model").assign_coords(model=models)

    @cached_property
    def distances(self) -> xr.DataArray:
        """Each cell's distance to the nearest sample."""
        return self._rasters.of("distance", lambda _, distances: distances)

    def plot(self, ax: "Axes | None" = None, unit: str | None = VALUE_UNIT) -> "Axes":
        """Draw the ranking of the models, with their 90% bands.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        unit : str, optional
            The values' unit of measurement, such as "mg/l", for the axis label.

        Returns
        -------
        matplotlib Axes
        """
        return plot_ranking(self.scores, self.metric, ax, unit)

    def __repr__(self) -> str:
        return self._shown().to_string(index=False, float_format="{:.4g}".format)

    def _repr_html_(self) -> str:
        return notebook_html("Expected error on the map", self._shown(), self.notes)

    def _shown(self) -> pd.DataFrame:
        scores = [self.metric + end for end in ("", "_lower", "_upper")]
        return self.scores[["rank", "model", *scores, "tied_with_best"]]


def estimate_map_error(
    predictions: pd.DataFrame,
    samples: pd.DataFrame,
    classes: np.ndarray | None,
    resampler: Resampler,
    targets: Any,
    covariates: Any,
    metric: str | None,
) -> MapError:
    """See `ErrorProfile.map_error`."""
    cells = Cells.of(targets) if isinstance(targets, xr.Dataset) else None
    table = typical_cells(cells) if cells else as_table(targets)
    if cells:
        require_overlap(cells.frame, coordinates(samples))
    require_near_samples(table, coordinates(samples))
    tree = KDTree(coordinates(samples))
    distances = tree.query(coordinates(table))[0]
    by_model = dict(list(predictions[predictions["weight"] > 0].groupby("model", sort=False)))
    folds = next(iter(by_model.values()))
    margins = [distance_margin(folds["distance"].to_numpy(), distances)]
    for name in [covariates] if isinstance(covariates, str) else covariates:
        require_columns(samples, [name])
        require_columns(table, [name])
        margins.append(covariate_margin(samples[name].iloc[folds["sample"]], table[name]))
    weight = rake(folds["weight"].to_numpy(), margins)
    by_model = {name: rows.assign(weight=weight) for name, rows in by_model.items()}
    scores = {name: score(rows, classes, resampler) for name, rows in by_model.items()}
    metric = _ranking_metric(scores, metric)

    tests = tree.data[folds["sample"]], folds["distance"].to_numpy()
    losses: dict[str, Callable[[], ExpectedLoss]] = {
        name: partial(
            ExpectedLoss.of,
            *tests,
            loss_terms(rows, classes).iloc[:, 0].to_numpy(),
            weight,
            margins[0].of_fold,
        )
        for name, rows in by_model.items()
    }
    rasters = _Rasters(cells or coordinates(table), tree, losses, 0.5 if classes is None else 1)
    effective = float(1 / np.sum(np.bincount(resampler.group_of_row[folds["sample"]], weight) ** 2))
    unmatched = float(np.any([margin.unmatched for margin in margins], axis=0).mean())
    notes = _cautions(folds["distance"], distances, [m.unmatched for m in margins[1:]], effective)
    ranking = _ranking(scores, metric)
    return MapError(ranking, metric, distances, effective, unmatched, notes, rasters)


class Margin(NamedTuple):
    """One variable cut into classes: each fold's class, and each class's share of the map."""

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


def rake(weight: np.ndarray, margins: list[Margin]) -> np.ndarray:
    """Rescale the weights until the classes of every margin have the map's shares.

    This is iterative proportional fitting. The first margin is scaled last, so it matches best.
    """
    for _ in range(_ROUNDS if len(margins) > 1 else 1):
        for of_fold, shares, _ in reversed(margins):
            totals = np.bincount(of_fold, weight, len(shares))
            weight = weight * (shares / np.where(totals > 0, totals, 1))[of_fold]
    return weight / weight.sum()


def _ranking_metric(scores: dict[str, Any], asked: str | None) -> str:
    """The loss that was asked for, or else the first that any model has."""
    offered = [
        n for n in _LOSSES if any(np.isfinite(s.get(n, [np.nan])[0]) for s in scores.values())
    ]
    metric = asked or offered[0]
    require_choice("metric", metric, offered)
    return metric


def _ranking(scores: dict[str, Scores], metric: str) -> pd.DataFrame:
    def tied(first: str, second: str) -> bool:
        lower, upper = band(scores[first][metric] - scores[second][metric], _TIE_LEVEL)
        return lower <= 0 <= upper

    names = sorted(scores, key=lambda name: np.nan_to_num(scores[name][metric][0], nan=np.inf))
    rows = [
        {
            "model": name,
            "rank": rank,
            **with_bands(scores[name]),
            "tied_with_best": tied(name, names[0]),
            "tied_with": [other for other in names if other != name and tied(name, other)],
        }
        for rank, name in enumerate(names, start=1)
    ]
    return pd.DataFrame(rows)


def _cautions(
    folds: pd.Series, cells: np.ndarray, outside: list[np.ndarray], effective: float
) -> list[str]:
    shares = {
        "far cells": np.mean(cells > folds.max()),
        "near cells": np.mean(cells < folds.min()),
        "unlike cells": np.mean(np.any(outside, axis=0)),
    }
    notes: list[str] = [
        Note(f"{share:.0%} of the map {_UNMATCHED[kind]}.", kind, caution=kind != "near cells")
        for kind, share in shares.items()
        if share >= _NOTABLE_SHARE
    ]
    if effective < _FEW_EFFECTIVE:
        text = f"The map's error rests on the equivalent of only {effective:.0f} samples."
        notes.append(Note(text, "few effective samples", caution=True))
    return notes


def _numeric(folds: np.ndarray, cells: np.ndarray, shares: tuple[float, ...]) -> Margin:
    """Cut at quantiles of the map, merging classes that hold too few folds."""
    ordered = np.sort(folds)
    edges = []
    below = 0
    for edge in np.quantile(cells, shares):
        count = int(np.searchsorted(ordered, edge, side="right"))
        if min(count - below, len(folds) - count) >= _FEWEST_FOLDS:
            edges.append(edge)
            below = count
    found = np.bincount(np.searchsorted(edges, cells), minlength=len(edges) + 1) / len(cells)
    return Margin(
        np.searchsorted(edges, folds), found, (cells < ordered[0]) | (cells > ordered[-1])
    )
