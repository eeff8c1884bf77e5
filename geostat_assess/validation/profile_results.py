"""Scores as functions of the prediction distance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_choice, require_count
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.profiles import DISTANCE_UNIT, VALUE_UNIT, plot_profiles
from geostat_assess.validation.fold_design import checked_bins
from geostat_assess.validation.map_error import MapError, estimate_map_error
from geostat_assess.validation.metrics import Resampler, band, score, weighted_median, with_bands

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def by_bin(rows: pd.DataFrame, edges: np.ndarray) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The description and the rows of each bin that holds any weight."""
    position = np.searchsorted(edges, rows["distance"].to_numpy())
    inside = (position > 0) & (position < len(edges)) & (rows["weight"].to_numpy() > 0)
    if not inside.any():
        low, high = rows["distance"].min(), rows["distance"].max()
        raise InputError(f"No fold lies in the bins; the distances run from {low:g} to {high:g}.")
    for index, part in rows[inside].groupby(position[inside]):
        median = weighted_median(part["distance"].to_numpy(), part["weight"].to_numpy())
        yield (
            {
                "distance": median,
                "n": len(part),
                "bin_from": edges[index - 1],
                "bin_to": edges[index],
            },
            part,
        )


def _edges_last(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return table[
        sorted(
            table.columns, key=lambda n: (n.startswith("bin_"), n.endswith(("_lower", "_upper")))
        )
    ]


@dataclass(frozen=True, eq=False, repr=False)
class ErrorProfile:
    """Held-out predictions of several models in the same folds.

    Attributes
    ----------
    predictions : DataFrame
        A row per model and fold: ``model``, ``sample`` (row position), ``buffer``, ``distance``,
        ``weight``, ``n_train``, ``observed``, ``predicted`` and ``sd``. Where a model has a
        distribution, also its 90% interval ``lower`` to ``upper``, ``crps`` and ``probability``.
    failures : DataFrame
        ``model``, number of ``folds`` and ``reason``. Those folds count for no model.
    bins : array
        The default edges of the distance bins.
    notes : list of str
    """

    predictions: pd.DataFrame
    failures: pd.DataFrame
    bins: np.ndarray
    notes: list[str]
    samples: pd.DataFrame
    classes: np.ndarray | None
    resampler: Resampler

    def scores(self, bins: Any = None) -> pd.DataFrame:
        """A row per model and bin, with a 90% band (``_lower``, ``_upper``) for each score.

        Bins are closed on the right, and ``distance`` is their weighted median. `bins` is a list
        of edges or a number of equal bins.
        """
        rows = [
            {"model": model, **head, **with_bands(score(part, self.classes, self.resampler))}
            for model, own in self.predictions.groupby("model", sort=False)
            for head, part in by_bin(own, self.edges(bins))
        ]
        return _edges_last(rows)

    def differences(
        self, reference: str, bins: Any = None, metric: str | None = None
    ) -> pd.DataFrame:
        """Each model's score minus that of `reference`, with the band of that paired difference."""
        require_choice("reference", reference, list(self.predictions["model"].unique()))
        rows = []
        for head, part in by_bin(self.predictions, self.edges(bins)):
            groups = part.groupby("model", sort=False)
            scores = {name: score(own, self.classes, self.resampler) for name, own in groups}
            metric = metric or next(iter(scores[reference]))
            require_choice("metric", metric, scores[reference])
            base, head["n"] = scores.pop(reference)[metric], len(part) // groups.ngroups
            for name, own in scores.items():
                change = own[metric] - base
                lower, upper = band(change)
                rows.append(
                    {"model": name, **head, "difference": change[0], "lower": lower, "upper": upper}
                )
        return (
            _edges_last(rows)
            if rows
            else pd.DataFrame(columns=["model", "distance", "n", "difference", "lower", "upper"])
        )

    def map_error(self, targets: Any, covariates: Any = (), metric: str | None = None) -> MapError:
        """The error to expect on a map, from folds reweighted to its prediction distances.

        Parameters
        ----------
        targets : grid Dataset, or points as in `predict`
        covariates : list of str, optional
            Also match the distribution of these covariates on the map.
        metric : str, optional
            The score to rank by. Default: RMSE, or the error rate.
        """
        return estimate_map_error(
            self.predictions,
            self.samples,
            self.classes,
            self.resampler,
            targets,
            covariates,
            metric,
        )

    def edges(self, bins: Any) -> np.ndarray:
        """The edges that a `bins` argument stands for."""
        if np.ndim(bins):
            return checked_bins(bins)
        if bins is None:
            return self.bins
        require_count("bins", bins)
        return np.linspace(0, self.predictions["distance"].max(), bins + 1)

    def plot(
        self,
        ax: "Axes | None" = None,
        metric: str | None = None,
        bins: Any = None,
        *,
        unit: str | None = VALUE_UNIT,
        distance_unit: str = DISTANCE_UNIT,
    ) -> "Axes":
        """Draw one score of each model against the distance, with its band."""
        scores = self.scores(bins)
        metric = metric or scores.columns[3]
        require_choice("metric", metric, [name for name in scores if f"{name}_lower" in scores])
        return plot_profiles(scores, "model", metric, ax, "", unit, distance_unit)

    def __repr__(self) -> str:
        title, table = self._shown()
        return f"{title}\n{table.to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        title, table = self._shown()
        return notebook_html(title, table.rename_axis(columns=None).reset_index(), self.notes)

    def _shown(self) -> tuple[str, pd.DataFrame]:
        scores = self.scores()
        table = scores.pivot(index="distance", columns="model", values=scores.columns[3])
        return f"{scores.columns[3]} by prediction distance", table


@dataclass(frozen=True, eq=False)
class ImportanceProfile:
    """How much each model's error rises when a feature of the test sample is another sample's.

    Attributes
    ----------
    losses : DataFrame
        A row per model, feature and fold: the squared error (or 1 for a wrong class) as it is,
        ``baseline``, and its mean over the repeats, ``permuted``.
    errors : ErrorProfile
        The same folds without any change.
    """

    losses: pd.DataFrame
    errors: ErrorProfile

    @property
    def notes(self) -> list[str]:
        """Those of `errors`."""
        return self.errors.notes

    def scores(self, bins: Any = None) -> pd.DataFrame:
        """A row per model, feature and bin: the rise in RMSE or error rate, with its 90% band."""
        power, rows = 0.5 if self.errors.classes is None else 1.0, []
        for (model, feature), own in self.losses.groupby(["model", "feature"], sort=False):
            for head, part in by_bin(own, self.errors.edges(bins)):
                samples, weight = part["sample"].to_numpy(), part["weight"].to_numpy()
                means = self.errors.resampler.means(samples, weight, part[["permuted", "baseline"]])
                rise = {"importance": means["permuted"] ** power - means["baseline"] ** power}
                rows.append({"model": model, "feature": feature, **head, **with_bands(rise)})
        return _edges_last(rows)

    def plot(
        self,
        ax: "Axes | None" = None,
        model: str | None = None,
        bins: Any = None,
        *,
        unit: str | None = VALUE_UNIT,
        distance_unit: str = DISTANCE_UNIT,
    ) -> "Axes":
        """Draw the importance of each feature for one model, by default the first."""
        names = list(self.losses["model"].unique())
        model = names[0] if model is None else model
        require_choice("model", model, names)
        unit = unit if self.errors.classes is None else "error rate"
        own = replace(self, losses=self.losses[self.losses["model"] == model]).scores(bins)
        return plot_profiles(own, "feature", "importance", ax, model, unit, distance_unit)

    def _repr_html_(self) -> str:
        table = self.scores().pivot(index=["model", "feature"], columns="distance")["importance"]
        table = table.rename(columns="{:.4g}".format).rename_axis(columns=None).reset_index()
        return notebook_html("Rise in error by prediction distance", table, self.notes)
