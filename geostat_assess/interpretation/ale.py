"""Accumulated local effects of single features (Apley and Zhu 2020)."""

from typing import Any

import numpy as np

from geostat_assess.errors import require_count
from geostat_assess.interpretation.features import Patterns
from geostat_assess.interpretation.intervals import Intervals
from geostat_assess.interpretation.response import Response
from geostat_assess.models.effects import Effects
from geostat_assess.parallel import parallel_map, slices

_BATCH_ENTRIES = 1_200_000


def accumulated_local_effects(
    model: Any,
    X: Any,
    features: Patterns | None = None,
    *,
    space: Any = None,
    bins: int = 20,
    n_jobs: int | None = None,
) -> Effects:
    """How the prediction changes along each feature, from small steps taken at the samples.

    The model is only asked near its data, so correlated features do not lead it astray.

    Parameters
    ----------
    model : fitted regressor, or classifier with probabilities
    X : DataFrame or array
    features : names or patterns, optional
        Columns of the space. Default: all.
    space : space or transformer, optional
    bins : int
        Steps between quantiles of a feature. Ties make them fewer.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Returns
    -------
    Effects
        Each has a mean of 0 over the samples.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"depth": [0, 1, 2]})
    >>> effects = accumulated_local_effects(LinearRegression().fit(X, [5, 8, 11]), X)
    >>> effects.curve("depth")["prediction"].round(6).abs().tolist()
    [3.0, 0.0, 3.0]
    """
    require_count("bins", bins)
    response = Response.of(model, X, space)
    axes = {name: Intervals.of(response, name, bins) for name in response.features(features)}
    changes = _local_changes(response, list(axes.values()), n_jobs)
    curves = {
        name: (axis.labels, _accumulate(axis, own))
        for (name, axis), own in zip(axes.items(), changes, strict=True)
    }
    return Effects.of("Accumulated local effect", curves, response.outputs, response.table)


def answers_with(
    response: Response,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Answers for copies of samples in which some columns take other values.

    `rows` is (n,), `columns` (n, changed) and `values` (n, copies, changed). The result is
    (n, copies, outputs).
    """
    count, copies, _ = values.shape
    # Copies of one sample take nearly the same way through a tree, which the processor learns
    # to foresee if they come in a row.
    order = np.argsort(rows, kind="stable")

    def answer(part: slice) -> np.ndarray:
        own = order[part]
        matrix = response.matrix[np.repeat(rows[own], copies)].reshape(len(own), copies, -1)
        np.put_along_axis(matrix, columns[own, None], values[own], axis=2)
        return response(matrix.reshape(len(own) * copies, -1)).reshape(len(own), copies, -1)

    parts = slices(count, max(1, _BATCH_ENTRIES // (copies * response.matrix.shape[1])))
    answers = np.empty((count, copies, len(response.outputs)))
    found = parallel_map(answer, parts, n_jobs=n_jobs, label="Local effects")
    for part, own in zip(parts, found, strict=True):
        answers[order[part]] = own
    return answers


def _local_changes(
    response: Response, axes: list[Intervals], n_jobs: int | None
) -> list[np.ndarray]:
    """For each feature, the change over each step of each sample. All go to the model together."""
    sizes = [len(axis.rows) for axis in axes]
    rows = np.concatenate([axis.rows for axis in axes])
    columns = np.repeat([axis.column for axis in axes], sizes)
    ends = np.concatenate([axis.edges[axis.steps[:, None] + [0, 1]] for axis in axes])
    answers = answers_with(response, rows, columns[:, None], ends[..., None], n_jobs)
    return np.split(answers[:, 1] - answers[:, 0], np.cumsum(sizes)[:-1])


def _accumulate(axis: Intervals, changes: np.ndarray) -> np.ndarray:
    sums = np.zeros((axis.count, changes.shape[1]))
    np.add.at(sums, axis.steps, changes)
    curves = from_zero(sums / np.bincount(axis.steps, minlength=axis.count)[:, None])
    return curves - [np.interp(axis.positions, range(len(c)), c).mean() for c in curves.T]


def from_zero(steps: np.ndarray, axis: int = 0) -> np.ndarray:
    """Cumulative sums, led by a zero."""
    return np.insert(steps.cumsum(axis), 0, 0, axis)
