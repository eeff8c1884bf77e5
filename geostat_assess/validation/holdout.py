"""Score models on independent samples."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import t as student

from geostat_assess.errors import InputError
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.profiles import VALUE_UNIT, plot_ranking
from geostat_assess.samples.locations import Locations, find_points
from geostat_assess.samples.table import name_rows, per_row, require_columns
from geostat_assess.validation.answers import (
    Answers,
    ask,
    censoring_notes,
    explain,
    fit_rows,
    prediction_table,
)
from geostat_assess.validation.engine import common_folds, named_models
from geostat_assess.validation.metrics import LEVEL, loss_terms
from geostat_assess.validation.refitting import answer_each, record
from geostat_assess.validation.task import Task
from geostat_assess.variogram.empirical import diagonal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class HoldoutScores:
    """Scores on independent samples.

    Attributes
    ----------
    scores : DataFrame
        A row per model: each score, its standard error (``_se``) and its 90% interval (``_lower``,
        ``_upper``).
    predictions : DataFrame
        As in `ErrorProfile`; ``sample`` is the row position among the test samples.
    notes : list of str
        Failures of models, and cautions about the test samples.
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    notes: list[str]

    def plot(self, ax: "Axes | None" = None, unit: str | None = VALUE_UNIT) -> "Axes":
        """Draw each model's first score, which is RMSE for regression, with its 90% interval.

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
        metric = self.scores.columns[2]
        return plot_ranking(self.scores.sort_values(metric), metric, ax, unit)

    def _repr_html_(self) -> str:
        table = self.scores.filter(regex="(?<!_lower)(?<!_upper)$")
        return notebook_html("Scores on independent samples", table, self.notes)


def score_holdout(
    models: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    weights: Any = None,
    threshold: float | None = None,
    censored: Any = None,
    censored_test: Any = None,
    above: Any = None,
    above_test: Any = None,
    seed: int | None = 0,
) -> HoldoutScores:
    """Fit each model to all of `X` and `y`, and score it on independent test samples.

    If the test samples are a probability sample of the mapped area, the scores are design-based
    estimates of the map's accuracy: weighted means (Hájek's estimator) with linearised standard
    errors. These assume independent draws, so they are too large for a stratified or systematic
    design.

    Parameters
    ----------
    models : dict of name to estimator, list of estimators, or one estimator
        Models of this package, or any scikit-learn regressor, classifier or pipeline. Each receives
        all columns of `X`; see `without_coordinates`.
    X : DataFrame with columns x and y, or array of shape (n, 2 or more)
        The samples. In an array, the first two columns are the coordinates.
    y : array of shape (n,)
        The values or classes.
    X_test : DataFrame or array of shape (tests, 2 or more)
        The test samples, with the columns of `X`.
    y_test : array of shape (tests,)
        Their values or classes.
    weights : array of shape (tests,), optional
        Design weights: the area that each test sample represents, or 1 over its inclusion
        probability. Default: equal.
    threshold : float, optional
        Also score the probability of exceeding this value.
    censored, censored_test : bool arrays of shape (n,) and (tests,), optional
        Mark the non-detects, whose values are their detection limits.
    above, above_test : bool arrays of shape (n,) and (tests,), optional
        Mark results such as ">100", whose values are those limits.
    seed : int
        Fixes every ``random_state`` of a model that is None.

    Returns
    -------
    HoldoutScores
        The scores and the predictions. RMSE, MAE, bias and CRPS are in the units of `y`.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> X, X_test = [[0, 0], [1, 0]], [[2, 0], [3, 0]]
    >>> score_holdout(DummyRegressor(), X, [1, 3], X_test, [3, 5]).scores[["mae", "mae_se"]]
       mae  mae_se
    0  2.0     1.0
    """
    models = named_models(models, seed)
    task = Task.of(models, X, y, threshold, censored, above=above)
    test = Task.of(
        models, X_test, y_test, threshold, censored_test, classes=task.classes, above=above_test
    )
    if not len(test.values):
        raise InputError("X_test has no rows. Pass at least 1 test sample.")
    require_columns(test.table, task.table.columns)
    table = test.table[task.table.columns]
    rows = np.arange(len(test.values))
    weight = np.ones(len(rows)) if weights is None else per_row(table, weights, "weights")
    if (weight <= 0).any():
        raise InputError(
            f"weights must be above 0, but are not in {name_rows(table.index, weight <= 0)}."
        )
    answers = {name: _answers(model, task, test, table) for name, model in models.items()}
    names, kept, _, notes = common_folds(answers, len(rows), "test samples")
    distance = KDTree(task.points).query(test.points)[0]
    tests = pd.DataFrame({"sample": rows, "distance": distance, "weight": weight})
    predictions = prediction_table(test, tests, answers, names, kept)
    groups = predictions.groupby("model", sort=False)
    scores = [
        {"model": name, "n": len(own), **_estimates(own, test.classes)} for name, own in groups
    ]
    if distance.min() > diagonal(task.points):
        notes.append(
            f"The nearest test sample is {distance.min():.4g} from the training samples. Check "
            "that both are in the same CRS and that x and y are not swapped."
        )
    shared = find_points(test.points, Locations.of(task.points).points) >= 0
    if shared.any():
        notes.append(
            f"{shared.sum():,} test samples lie exactly on a training sample, which flatters "
            f"interpolators: {name_rows(table.index, shared)}."
        )
    return HoldoutScores(pd.DataFrame(scores), predictions, notes + censoring_notes(test))


def _answers(model: Any, task: Task, test: Task, table: pd.DataFrame) -> Answers:
    answers = Answers(len(table))
    rows = np.arange(len(table))
    try:
        fitted = fit_rows(model, task, np.arange(len(task.values)))
    except Exception as error:  # whatever one model raises must not cost the others their scores
        answers.fail(rows, explain(error))
    else:
        record(
            answer_each(lambda r: ask(fitted, test, table.iloc[r], test.values[r]), rows, rows),
            answers,
        )
    return answers.with_gaps_as_failures()


def _estimates(rows: pd.DataFrame, classes: np.ndarray | None) -> dict[str, float]:
    terms = loss_terms(rows, classes).drop(columns=["y", "yy"], errors="ignore")
    found: dict[str, float] = {}
    for name, column in terms.items():
        values = column.dropna()
        weight = rows["weight"][column.notna()]
        count = len(values)
        mean = np.nan
        error = np.nan
        if count:
            mean = np.average(values, weights=weight)
        if count > 1:
            error = (
                np.sqrt(np.sum((weight * (values - mean)) ** 2) * count / (count - 1))
                / weight.sum()
            )
        if name == "mse":
            name, mean, error = "rmse", np.sqrt(mean), error / (2 * np.sqrt(mean) or 1)
        reach = student.ppf((1 + LEVEL) / 2, max(count - 1, 1)) * error
        lower = mean - reach if name == "bias" else max(mean - reach, 0)
        found |= {
            name: mean,
            f"{name}_se": error,
            f"{name}_lower": lower,
            f"{name}_upper": mean + reach,
        }
    return found
