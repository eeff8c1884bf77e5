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


@dataclass(frozen=True, eq=False, repr=False)
class ErrorProfile:
    """Held-out predictions of several models in the same folds.

    Attributes
    ----------
    predictions : DataFrame
        A row per model and fold: ``model``, ``sample`` (row position), ``buffer``, ``distance``,
        ``weight``, ``n_train``, ``observed``, ``predicted`` and ``sd``. Models with a predictive
        distribution add the 90% interval ``lower`` to ``upper``, ``crps`` and, if a threshold was
        given, ``probability``.
    failures : DataFrame
        ``model``, number of ``folds`` and ``reason``. A fold in which one of the compared models
        failed is left out for all of them.
    bins : array
        The default edges of the distance bins, in coordinate units.
    notes : list of str
        What was decided automatically, and any cautions.
    samples : DataFrame
        The table `X`, to whose rows ``sample`` refers.
    classes : array or None
        The class labels, or None for regression.
    resampler : Resampler
        Draws the bootstrap resamples for the bands.
    """

    predictions: pd.DataFrame
    failures: pd.DataFrame
    bins: np.ndarray
    notes: list[str]
    samples: pd.DataFrame
    classes: np.ndarray | None
    resampler: Resampler

    def scores(self, bins: Any = None) -> pd.DataFrame:
        """Score each model in each distance bin.

        Parameters
        ----------
        bins : list of float or int, optional
            Edges of the distance bins, in coordinate units, or a number of equally wide bins.
            Default: the bins that the folds were designed for.

        Returns
        -------
        DataFrame
            A row per model and bin, with each score and its 90% bootstrap band (``_lower``,
            ``_upper``). RMSE, MAE, bias and CRPS are in the units of `y`. A bin runs from
            ``bin_from`` up to and including ``bin_to``. It has ``n`` folds, and ``distance`` is
            their weighted median distance.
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
        """Compare each model with a reference model, in each distance bin.

        Parameters
        ----------
        reference : str
            The name of the model to compare with.
        bins : list of float or int, optional
            Edges of the distance bins, in coordinate units, or a number of equally wide bins.
            Default: the bins that the folds were designed for.
        metric : str, optional
            A score of `scores`. Default: the first, which is RMSE for regression.

        Returns
        -------
        DataFrame
            A row per bin and other model. ``difference`` is its score minus that of `reference`,
            and ``lower`` to ``upper`` is the 90% bootstrap band of this paired difference.
        """
        require_choice("reference", reference, list(self.predictions["model"].unique()))
        rows = []
        for head, part in by_bin(self.predictions, self.edges(bins)):
            groups = part.groupby("model", sort=False)
            scores = {name: score(own, self.classes, self.resampler) for name, own in groups}
            metric = metric or next(iter(scores[reference]))
            require_choice("metric", metric, scores[reference])
            base = scores.pop(reference)[metric]
            head["n"] = len(part) // groups.ngroups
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
        """Estimate the error on a map, by reweighting the folds to its prediction distances.

        Parameters
        ----------
        targets : grid Dataset, or points as in `predict`
            The cells or points of the map.
        covariates : list of str, optional
            Also match the distribution of these covariates on the map.
        metric : str, optional
            The score to rank by. Default: RMSE, or the error rate.

        Returns
        -------
        MapError
            The models' ranking, and a map of each one's expected error.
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
        """Convert a `bins` argument to bin edges.

        Parameters
        ----------
        bins : list of float, int or None
            Edges, a number of equally wide bins, or None for the default edges.

        Returns
        -------
        array of shape (number of bins + 1,)
            In coordinate units.
        """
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
        """Draw one score of each model against the distance, with its 90% band.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        metric : str, optional
            A score of `scores`. Default: the first, which is RMSE for regression.
        bins : list of float or int, optional
            Edges of the distance bins, in coordinate units, or a number of equally wide bins.
            Default: the bins that the folds were designed for.
        unit : str, optional
            The values' unit of measurement, such as "mg/l", for the axis label.
        distance_unit : str
            The coordinates' unit, such as "m", for the axis label. Distances are not converted.

        Returns
        -------
        matplotlib Axes
        """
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
    """How much each model's error rises when a feature is permuted, by prediction distance.

    Attributes
    ----------
    losses : DataFrame
        A row per model, feature and fold. ``baseline`` is the squared error (or 1 for a wrong
        class) with the true features. ``permuted`` is its mean over the replacements.
    errors : ErrorProfile
        The error profile of the same folds, with no feature replaced.
    """

    losses: pd.DataFrame
    errors: ErrorProfile

    @property
    def notes(self) -> list[str]:
        """The notes of the error profile."""
        return self.errors.notes

    def scores(self, bins: Any = None) -> pd.DataFrame:
        """Compute each feature's importance in each distance bin.

        Parameters
        ----------
        bins : list of float or int, optional
            Edges of the distance bins, in coordinate units, or a number of equally wide bins.
            Default: the bins that the folds were designed for.

        Returns
        -------
        DataFrame
            A row per model, feature and bin. ``importance`` is the rise in RMSE, in the units of
            `y`, or in the error rate. ``importance_lower`` to ``importance_upper`` is its 90%
            bootstrap band. The bins are described as in `ErrorProfile.scores`.
        """
        power = 0.5 if self.errors.classes is None else 1.0
        rows = []
        for (model, feature), own in self.losses.groupby(["model", "feature"], sort=False):
            for head, part in by_bin(own, self.errors.edges(bins)):
                samples = part["sample"].to_numpy()
                weight = part["weight"].to_numpy()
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
        """Draw the importance of each feature against the distance, for one model.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        model : str, optional
            The model's name. Default: the first.
        bins : list of float or int, optional
            Edges of the distance bins, in coordinate units, or a number of equally wide bins.
            Default: the bins that the folds were designed for.
        unit : str, optional
            The values' unit of measurement, such as "mg/l", for the axis label.
        distance_unit : str
            The coordinates' unit, such as "m", for the axis label. Distances are not converted.

        Returns
        -------
        matplotlib Axes
        """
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


def by_bin(rows: pd.DataFrame, edges: np.ndarray) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield a summary and the rows of each distance bin that contains folds with weight."""
    position = np.searchsorted(edges, rows["distance"].to_numpy())
    inside = (position > 0) & (position < len(edges)) & (rows["weight"].to_numpy() > 0)
    if not inside.any():
        low = rows["distance"].min()
        high = rows["distance"].max()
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
