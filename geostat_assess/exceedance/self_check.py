"""Cross-validate the probabilities of an exceedance map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.exceedance.chances import PointChances
from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.mapping import checked_focus, checked_limits
from geostat_assess.model.random_field import RandomField, require_random_field
from geostat_assess.notes import Note
from geostat_assess.parallel import parallel_map
from geostat_assess.plotting.areas import plot_reliability
from geostat_assess.plotting.display import notebook_html

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CLASSES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1])
_SUSPICIOUS = 3.0  # standard errors between the predicted and the observed share
_COLUMNS = ["threshold", "predicted", "observed", "constant"]


@dataclass(frozen=True, eq=False)
class SelfCheck:
    """How well a model's exceedance probabilities matched the samples that were held out.

    Attributes
    ----------
    scores : DataFrame
        A row per ``threshold``: the number of locations ``n``, the Brier score ``brier``,
        ``brier_constant`` (the score of predicting the training samples' exceeding share
        everywhere), ``skill`` (1 minus the ratio of the two), ``predicted_share`` and
        ``observed_share``.
    reliability : DataFrame
        A row per ``threshold`` and class of probability: the mean ``predicted`` probability, the
        ``observed`` share that exceeded, and ``n``.
    notes : list of str
        Cautions about bias, lack of skill, failed folds and locations that were left out.
    below : bool
        Whether the probabilities and shares are those of values below the thresholds.
    """

    scores: pd.DataFrame
    reliability: pd.DataFrame
    notes: list[str]
    below: bool = False

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the observed share against the predicted probability, for each threshold.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.

        Returns
        -------
        matplotlib Axes
        """
        label = "below {:g}" if self.below else "above {:g}"
        return plot_reliability(self.reliability, "threshold", ax, label.format)

    def _repr_html_(self) -> str:
        return notebook_html("Probabilities at held-out samples", self.scores, self.notes)


def check_probabilities(
    model: RandomField,
    thresholds: Sequence[float],
    focus: Any = "auto",
    n_jobs: int | None = None,
    *,
    below: bool = False,
) -> SelfCheck:
    """Cross-validate a model's exceedance probabilities.

    A fifth of the locations is held out at a time, and the whole fit is repeated, including the
    choice of focus; `AutoKriging` keeps only its variogram's form.
    Large surveys hold out only some of the fifths. The check is for point support,
    at the distances between the samples. It cannot detect preferential sampling.

    Parameters
    ----------
    model : fitted kriging model
        The one given to `map_exceedance`, not the focused one that it returns.
    thresholds : list of float
        In data units.
    focus : "auto", True (or "on") or False (or "off")
        As in `map_exceedance`.
    n_jobs : int, optional
        Number of workers. Default: the model's.
    below : bool
        Check the probabilities of values below the thresholds instead.

    Returns
    -------
    SelfCheck
        Brier scores and reliability curves for each threshold.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(["sqrt_dist"], transform="log").fit(meuse.X, meuse.y)
    >>> bool(check_probabilities(model, [500], focus=False).scores.skill[0] > 0.5)
    True
    """
    require_random_field(model)
    focus = checked_focus(focus)
    limits = checked_limits(thresholds, below)
    training = model.survey_
    parts = training.held_out_parts(seed=2) if len(training.locations.points) > 1 else []
    n_jobs = training.workers(model.n_jobs if n_jobs is None else n_jobs)
    forecast = partial(_forecast, limits, focus)
    found = list(
        parallel_map(
            forecast, parts, n_jobs=n_jobs, label="Self-check", remote=True, shared=(model,)
        )
    )
    tables = [table for table in found if not isinstance(table, str)]
    rows = pd.concat(tables or [pd.DataFrame(columns=_COLUMNS, dtype=float)])
    scores = _scores(rows)
    unknown = {own.threshold: np.isnan(own.observed(training.intervals)).sum() for own in limits}
    notes = _failure_notes(found) + _warnings(scores, unknown, below)
    return SelfCheck(scores, reliability(rows, "threshold"), notes, bool(below))


def reliability(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Mean ``predicted`` and ``observed`` in classes of the predicted probability."""
    classes = np.searchsorted(_CLASSES[1:-1], rows["predicted"])
    groups = rows.groupby([rows[by], classes])
    table = groups[["predicted", "observed"]].mean().assign(n=groups.size())
    return table.reset_index(level=0).reset_index(drop=True)


def _forecast(
    limits: list[Limit], focus: Any, model: RandomField, held: np.ndarray
) -> pd.DataFrame | str:
    """A row per held-out location and threshold, or the error message if the fit fails."""
    thresholds = [limit.threshold for limit in limits]
    try:
        fitted = model.refitted(np.flatnonzero(~held))
        fitted = fitted.focused(thresholds, focus != "auto", 1) if focus else fitted
    except InputError as error:
        return str(error)
    training = model.survey_
    rows = np.flatnonzero(held)
    known = fitted.needs().can_predict(training.table_of(rows))
    tested, table = training.one_row_each(rows[known])
    truth = np.column_stack([limit.observed(training.intervals) for limit in limits])
    chances = np.empty((len(thresholds), 0))
    if len(tested):
        chances = PointChances(limits, 1)(fitted, table)
    constant = pd.DataFrame(truth[training.locations.total(held) == 0]).mean().to_numpy()
    columns = np.array(thresholds), np.transpose(chances), truth[tested], constant
    flat = np.reshape(np.broadcast_arrays(*columns), (len(_COLUMNS), -1)).T
    return pd.DataFrame(flat, columns=_COLUMNS).dropna()


def _failure_notes(found: list[pd.DataFrame | str]) -> list[str]:
    reasons = [reason for reason in found if isinstance(reason, str)]
    if not reasons:
        return []
    return [
        Note(
            f"The self-check failed in {len(reasons)} of {len(found)} folds. {reasons[0]}",
            "failed self-check",
            caution=True,
        )
    ]


def _scores(rows: pd.DataFrame) -> pd.DataFrame:
    terms = {
        "brier": (rows["predicted"] - rows["observed"]) ** 2,
        "brier_constant": (rows["constant"] - rows["observed"]) ** 2,
        "predicted_share": rows["predicted"],
        "observed_share": rows["observed"],
    }
    groups = pd.DataFrame(terms).groupby(rows["threshold"])
    scores = groups.mean()
    scores.insert(0, "n", groups.size())
    scores.insert(3, "skill", 1 - scores["brier"] / scores["brier_constant"].replace(0, np.nan))
    return scores.reset_index()


def _warnings(scores: pd.DataFrame, unknown: dict[float, int], below: bool) -> list[str]:
    side = "below" if below else "above"
    notes: list[str] = []
    for row in scores.itertuples():
        if unknown[row.threshold]:
            notes.append(
                Note(
                    f"At {unknown[row.threshold]:,} locations the limits leave open whether the "
                    f"value is {side} {row.threshold:g}. The self-check leaves them out, so its "
                    "shares are not those of the land.",
                    "undecided samples",
                    caution=True,
                )
            )
            continue
        if row.skill <= 0:
            notes.append(
                Note(
                    f"At held-out samples, the probabilities of a value {side} {row.threshold:g} "
                    "were no sharper than one constant. The map says little about where such "
                    "values lie.",
                    "no skill",
                    caution=True,
                )
            )
        chance = max(_SUSPICIOUS * (row.brier / row.n) ** 0.5, 0.01)
        if abs(row.predicted_share - row.observed_share) > chance:
            notes.append(
                Note(
                    f"At held-out samples, {row.predicted_share:.1%} were predicted to lie {side} "
                    f"{row.threshold:g} but {row.observed_share:.1%} did. The area may be biased "
                    "too.",
                    "bias",
                    caution=True,
                )
            )
    return notes
