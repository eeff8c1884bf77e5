"""Accumulated local effects of single features (Apley and Zhu 2020)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform

from geostat_assess.errors import require_count
from geostat_assess.interpretation.features import Patterns
from geostat_assess.interpretation.wrapped import Response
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
    """Compute how the prediction changes along each feature, from small steps at the samples.

    The model is only evaluated near its data. Unlike partial dependence, the curves therefore do
    not rest on unrealistic combinations of correlated features.

    Parameters
    ----------
    model : estimator
        A fitted regressor, or a fitted classifier with ``predict_proba``.
    X : DataFrame or array of shape (n_samples, n_features)
        The samples, with the columns that the model was fitted to.
    features : str or list of str, optional
        Names or patterns such as ``"ndvi*"``, among the columns of the space. Default: all.
    space : feature space or scikit-learn transformer, optional
        An invertible transformation such as `PrincipalComponents`, whose components are then
        explained. Default: the original features.
    bins : int
        Number of intervals between quantiles of a numeric feature. Ties make them fewer.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Returns
    -------
    Effects
        The curves, in the units of the prediction or as differences in probability. Each is
        centred to a mean of 0 over the samples.

    References
    ----------
    Apley and Zhu (2020).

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


@dataclass(frozen=True)
class Intervals:
    """The intervals of one feature, and the samples over which each local effect is averaged.

    Step k leads from ``edges[k]`` to ``edges[k + 1]``. For a numeric feature, a sample belongs to
    the step that contains its value. For a categorical one, it belongs to the steps to both
    neighbouring categories.
    """

    column: int  # the feature's position in `Response.matrix`
    edges: np.ndarray  # encoded as in `Response.matrix`
    labels: np.ndarray  # the edges as numbers or category names
    rows: np.ndarray  # the samples, listed once for each step that they belong to
    steps: np.ndarray  # the step of each entry in `rows`
    positions: np.ndarray  # each sample's fractional index among the edges

    @classmethod
    def of(cls, response: Response, feature: str, bins: int) -> "Intervals":
        """At most `bins` steps between quantiles, or the steps between ordered categories."""
        column = list(response.table.columns).index(feature)
        values = response.matrix[:, column]
        if feature in response.levels:
            order = _level_order(response, feature, values.astype(int))
            positions = np.argsort(order)[values.astype(int)]
            up, down = np.flatnonzero(positions < len(order) - 1), np.flatnonzero(positions > 0)
            labels = response.levels[feature].astype(str).to_numpy(dtype=object)[order]
            steps = np.r_[positions[up], positions[down] - 1]
            return cls(column, order, labels, np.r_[up, down], steps, positions)
        # The quantiles' ranks are computed with integers, so that rounding cannot shift an edge.
        ranks = (np.arange(bins + 1) * len(values) - 1) // bins
        edges = np.unique(np.sort(values)[ranks.clip(0)])
        rows = np.arange(len(values) if len(edges) > 1 else 0)
        steps = (edges.searchsorted(values[rows]) - 1).clip(0)
        return cls(column, edges, edges, rows, steps, np.interp(values, edges, range(len(edges))))

    @property
    def count(self) -> int:
        """The number of steps."""
        return len(self.edges) - 1


def answers_with(
    response: Response,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Evaluate the model on copies of samples in which some columns are set to other values.

    `rows` is (n,), `columns` (n, changed) and `values` (n, copies, changed). The result is
    (n, copies, outputs).
    """
    count, copies, _ = values.shape
    # Copies of one sample take nearly the same path through a tree. Evaluating them one after
    # another is faster, because the processor's branch prediction then succeeds.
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


def from_zero(steps: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return the cumulative sums with a zero in front."""
    return np.insert(steps.cumsum(axis), 0, 0, axis)


def _local_changes(
    response: Response, axes: list[Intervals], n_jobs: int | None
) -> list[np.ndarray]:
    """Return, for each feature, the change in the outputs across each sample's steps."""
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


def _level_order(response: Response, feature: str, codes: np.ndarray) -> np.ndarray:
    """Order the categories so that neighbours are similar in the other features.

    An ordered categorical keeps its own order. Otherwise, following Apley and Zhu (2020), the
    distances between the categories' distributions are summed over the other features, and
    multidimensional scaling reduces the sums to one dimension.
    """
    count = len(response.levels[feature])
    if count < 3 or getattr(response.table[feature].dtype, "ordered", False):
        return np.arange(count)
    distances = np.zeros(count * (count - 1) // 2)
    for name, values in zip(response.table.columns, response.matrix.T, strict=True):
        if name != feature:
            distances += _distances(codes, values, name in response.levels)
    centring = np.eye(count) - 1 / count
    axis = np.linalg.eigh(-centring @ squareform(distances) ** 2 @ centring)[1][:, -1]
    return np.argsort(axis if axis[0] <= axis[-1] else -axis, kind="stable")


def _distances(codes: np.ndarray, values: np.ndarray, categorical: bool) -> np.ndarray:
    """Return the distances between the categories `codes` in their distribution of `values`.

    This is the total variation distance for categorical values, and Kolmogorov's for numeric ones.
    """
    if not categorical:
        values = np.quantile(values, np.linspace(0, 1, 100)).searchsorted(values)
    counts = np.zeros((codes.max() + 1, int(values.max()) + 1))
    np.add.at(counts, (codes, values.astype(int)), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return pdist(shares, "cityblock") / 2 if categorical else pdist(shares.cumsum(1), "chebyshev")
