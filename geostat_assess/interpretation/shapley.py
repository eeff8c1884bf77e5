"""Shapley values from the `shap` package, for any model and in any space."""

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
    """Each feature's share in the difference between a prediction and the baseline.

    Attributes
    ----------
    values : DataArray (sample, feature, output)
        ``sample`` is the row position in `X`.
    baseline : Series
        For each output, its mean over the background samples.
    predictions, data : DataFrame
        The outputs and the features of the explained samples.
    """

    values: xr.DataArray
    baseline: pd.Series
    predictions: pd.DataFrame
    data: pd.DataFrame

    def importance(self) -> pd.DataFrame:
        """The mean absolute value: a row per ``feature`` and ``output``, the largest first."""
        means = abs(self.values).mean("sample")
        order = np.argsort(-means.sum("output").values, kind="stable")
        return means[order].to_dataframe("importance").reset_index()

    def plot(self, ax: "Axes | None" = None, top: int = 15) -> "Axes":
        """Draw the importance of the `top` features."""
        scores = self.importance()
        features = list(scores["feature"].unique()[:top])
        return plot_importance(scores, "output", features, "Mean absolute Shapley value", ax)

    def plot_dependence(self, feature: str, ax: "Axes | None" = None) -> "Axes":
        """Draw a feature's Shapley values against its own values."""
        require_choice("feature", feature, list(self.data.columns))
        return plot_dependence(self.data[feature], self.values.sel(feature=feature).to_pandas(), ax)

    def plot_prediction(
        self, sample: int, ax: "Axes | None" = None, output: str | None = None, top: int = 10
    ) -> "Axes":
        """Draw the way from the baseline to one prediction, by default of the likeliest class."""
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
    """Split predictions among the features. With the baseline they add up to the prediction.

    An absent feature takes its values from the background samples. Up to 8 features, all their
    subsets are tried. Needs the extra ``interpret``.

    Parameters
    ----------
    model : fitted regressor, or classifier with probabilities
    X : DataFrame or array
    rows, background : int or list of int
        How many rows of `X` to draw, or their positions: those to explain, and those to compare to.
    space : space or transformer, optional
    permutations : int
        Orders in which more than 8 features are added, each forwards and backwards.
    seed : int
    """
    require_count("permutations", permutations)
    require_count("seed", seed, minimum=0)
    response, random = Response.of(model, X, space), np.random.default_rng(seed)
    others = _positions("background", background, len(response.table), random)
    own = _positions("rows", rows, len(response.table), random)
    usual, predictions = response(response.matrix[others]), response(response.matrix[own])
    unit = np.ptp(np.r_[usual, predictions]) or 1.0

    def explain(row: int) -> np.ndarray:
        return _explain(response, row, others, unit, permutations, seed)

    found = np.array(list(parallel_map(explain, list(own), n_jobs=1, label="Shapley values")))
    coords = {"sample": own, "feature": list(response.table.columns), "output": response.outputs}
    return ShapleyValues(
        xr.DataArray(found, coords, list(coords)),
        pd.Series(usual.mean(axis=0), response.outputs),
        pd.DataFrame(predictions, own, response.outputs),
        response.table.iloc[own].set_axis(own),
    )


def _explain(
    response: Response, row: int, others: np.ndarray, unit: float, permutations: int, seed: int
) -> np.ndarray:
    """One sample's (features, outputs) values.

    shap only sees which features are present. Given their values, it would take those within a
    relative 1e-5 for equal, which in UTM coordinates is 60 m.
    """
    shap = import_extra("shap", "interpret", "Shapley values cannot be computed without shap")
    width = response.matrix.shape[1]

    def worth(present: np.ndarray) -> np.ndarray:
        mixed = np.where(present[:, None] > 0, response.matrix[row], response.matrix[others])
        return response(mixed.reshape(-1, width)).reshape(len(present), len(others), -1).mean(1)

    absent = np.zeros((1, width))
    if width <= _EXACT_UP_TO:
        # With all subsets this is exact, and unlike ExactExplainer it compiles nothing in each run.
        # It rounds values below 1e-10 to zero, so they are counted in a `unit` of their size.
        kernel = shap.KernelExplainer(lambda present: worth(present) / unit, absent)
        found = kernel.shap_values(absent + 1, nsamples=2**width, l1_reg=False, silent=True)
        return unit * found.reshape(width, -1)
    with _global_generator_restored():
        explainer = shap.PermutationExplainer(worth, absent, seed=[seed, row])
        calls = permutations * (2 * width + 1)
        return explainer(absent + 1, max_evals=calls, silent=True).values.reshape(width, -1)


@contextmanager
def _global_generator_restored() -> Iterator[None]:
    """shap seeds NumPy's global generator, which is the user's."""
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
