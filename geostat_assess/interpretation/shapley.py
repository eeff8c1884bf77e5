"""Shapley values of any model's features or their components, from the `shap` package."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, require_choice, require_count
from geostat_assess.extras import import_extra
from geostat_assess.interpretation.wrapped import Response
from geostat_assess.models.effects import chosen_output
from geostat_assess.parallel import parallel_map
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.interpretation import (
    plot_contributions,
    plot_dependence,
    plot_importance,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EXACT_UP_TO = 8  # features


@dataclass(frozen=True, eq=False)
class ShapleyValues:
    """Each feature's contribution to the difference between a prediction and the baseline.

    Attributes
    ----------
    values : DataArray with dimensions (sample, feature, output)
        The Shapley values, in the units of the output. ``sample`` is the row position in `X`.
    baseline : Series
        The mean of each output over the background samples.
    predictions : DataFrame of shape (n_explained, n_outputs)
        The predictions or class probabilities of the explained samples.
    data : DataFrame of shape (n_explained, n_features)
        The features of the explained samples.
    """

    values: xr.DataArray
    baseline: pd.Series
    predictions: pd.DataFrame
    data: pd.DataFrame

    def importance(self) -> pd.DataFrame:
        """Compute the mean absolute Shapley value of each feature.

        Returns
        -------
        DataFrame
            The columns ``feature``, ``output`` and ``importance``, with the most important feature
            first.
        """
        means = abs(self.values).mean("sample")
        order = np.argsort(-means.sum("output").values, kind="stable")
        return means[order].to_dataframe("importance").reset_index()

    def plot(self, ax: "Axes | None" = None, top: int = 15) -> "Axes":
        """Draw the mean absolute Shapley values as bars.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        top : int
            How many of the most important features to draw.

        Returns
        -------
        matplotlib Axes
        """
        scores = self.importance()
        features = list(scores["feature"].unique()[:top])
        return plot_importance(scores, "output", features, "Mean absolute Shapley value", ax)

    def plot_dependence(self, feature: str, ax: "Axes | None" = None) -> "Axes":
        """Draw a feature's Shapley values against the values of the feature.

        Parameters
        ----------
        feature : str
            The name of the feature.
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.

        Returns
        -------
        matplotlib Axes
        """
        require_choice("feature", feature, list(self.data.columns))
        return plot_dependence(self.data[feature], self.values.sel(feature=feature).to_pandas(), ax)

    def plot_prediction(
        self, sample: int, ax: "Axes | None" = None, output: str | None = None, top: int = 10
    ) -> "Axes":
        """Draw a waterfall chart of the contributions from the baseline to one prediction.

        Parameters
        ----------
        sample : int
            The row position in `X` of a sample that was explained.
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        output : str, optional
            For a classifier, the output to draw, such as "P(wet)". Default: the largest one.
        top : int
            How many of the largest contributions get their own bar. The others share one.

        Returns
        -------
        matplotlib Axes
        """
        if sample not in self.data.index:
            raise InputError(f"sample={sample!r} was not explained. Include it in rows=.")
        likeliest_first = self.predictions.loc[sample].sort_values(ascending=False).index
        output = chosen_output(output, list(likeliest_first))
        shares = self.values.sel(sample=sample, output=output).to_pandas()
        features = self.data.astype(object).loc[sample]
        return plot_contributions(shares, features, self.baseline[output], output, top, ax)

    def _repr_html_(self) -> str:
        return notebook_html("Mean absolute Shapley value", self.importance())


def shapley_values(
    model: Any,
    X: Any,
    rows: int | Sequence[int] = 100,
    *,
    space: Any = None,
    background: int | Sequence[int] = 30,
    permutations: int = 3,
    seed: int = 0,
) -> ShapleyValues:
    """Split each prediction into a baseline and one contribution for each feature.

    A feature that is left out of a subset takes its values from the background samples. With up
    to 8 features all subsets are evaluated, and the result is exact. With more, it is estimated
    from random orders of the features. This function needs the extra ``interpret``.

    Parameters
    ----------
    model : estimator
        A fitted regressor, or a fitted classifier with ``predict_proba``.
    X : DataFrame or array of shape (n_samples, n_features)
        The samples, with the columns that the model was fitted to.
    rows : int or list of int
        The rows of `X` to explain: how many to draw at random, or their positions.
    space : feature space or scikit-learn transformer, optional
        An invertible transformation such as `PrincipalComponents`, whose components are then
        explained. Default: the original features.
    background : int or list of int
        The rows of `X` that define the baseline, given in the same way as `rows`.
    permutations : int
        With more than 8 features, the number of random orders. Each is also used in reverse.
    seed : int
        Seeds the choice of rows and the orders.

    Returns
    -------
    ShapleyValues
        The contributions, which together with the baseline add up to each prediction.

    References
    ----------
    Lundberg and Lee (2017).

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"depth": [0, 1, 2], "clay": [0, 3, 0]})
    >>> model = LinearRegression().fit(X, 3 * X.depth + X.clay)
    >>> shapley_values(model, X, rows=[2]).values.round(6).values.ravel().tolist()
    [3.0, -1.0]
    """
    require_count("permutations", permutations)
    require_count("seed", seed, minimum=0)
    response = Response.of(model, X, space)
    random = np.random.default_rng(seed)
    others = _positions("background", background, len(response.table), random)
    own = _positions("rows", rows, len(response.table), random)
    at_background = response(response.matrix[others])
    predictions = response(response.matrix[own])
    scale = np.ptp(np.r_[at_background, predictions]) or 1.0

    def explain(row: int) -> np.ndarray:
        return _explain(response, row, others, scale, permutations, seed)

    found = np.array(list(parallel_map(explain, list(own), n_jobs=1, label="Shapley values")))
    coords = {"sample": own, "feature": list(response.table.columns), "output": response.outputs}
    return ShapleyValues(
        xr.DataArray(found, coords, list(coords)),
        pd.Series(at_background.mean(axis=0), response.outputs),
        pd.DataFrame(predictions, own, response.outputs),
        response.table.iloc[own].set_axis(own),
    )


def _explain(
    response: Response, row: int, others: np.ndarray, scale: float, permutations: int, seed: int
) -> np.ndarray:
    """Return the Shapley values of one sample, of shape (features, outputs).

    shap is only told which features are present. Given their values, it would treat those within
    a relative 1e-5 as equal, which in UTM coordinates is 60 m.
    """
    shap = import_extra("shap", "interpret", "Shapley values cannot be computed without shap")
    width = response.matrix.shape[1]

    def worth(present: np.ndarray) -> np.ndarray:
        mixed = np.where(present[:, None] > 0, response.matrix[row], response.matrix[others])
        return response(mixed.reshape(-1, width)).reshape(len(present), len(others), -1).mean(1)

    absent = np.zeros((1, width))
    if width <= _EXACT_UP_TO:
        # With all subsets this is exact, and unlike ExactExplainer it compiles nothing in each run.
        # It rounds values below 1e-10 to zero, so the outputs are divided by their range first.
        kernel = shap.KernelExplainer(lambda present: worth(present) / scale, absent)
        found = kernel.shap_values(absent + 1, nsamples=2**width, l1_reg=False, silent=True)
        return scale * found.reshape(width, -1)
    with _global_generator_restored():
        explainer = shap.PermutationExplainer(worth, absent, seed=[seed, row])
        calls = permutations * (2 * width + 1)
        return explainer(absent + 1, max_evals=calls, silent=True).values.reshape(width, -1)


@contextmanager
def _global_generator_restored() -> Iterator[None]:
    """Restore NumPy's global random state afterwards, because shap reseeds it."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def _positions(argument: str, rows: Any, count: int, random: np.random.Generator) -> np.ndarray:
    if not np.ndim(rows):
        require_count(argument, rows)
        return np.sort(random.permutation(count)[:rows])
    chosen = np.unique(rows)
    if not len(chosen) or chosen.dtype.kind not in "iu" or chosen[0] < 0 or chosen[-1] >= count:
        raise InputError(f"{argument}={rows!r} must be row positions from 0 to {count - 1}.")
    return chosen
