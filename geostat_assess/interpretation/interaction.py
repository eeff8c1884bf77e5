"""Second-order accumulated local effects of a pair of features (Apley and Zhu 2020)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import distance_transform_edt, map_coordinates

from geostat_assess.errors import InputError, require_count
from geostat_assess.interpretation.ale import Intervals, answers_with, from_zero
from geostat_assess.interpretation.wrapped import Response
from geostat_assess.models.effects import chosen_output
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.interpretation import plot_surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Interaction:
    """The joint effect of two features that remains after removing their main effects.

    The intervals of the two features form a grid of cells.

    Attributes
    ----------
    effect : DataArray with dimensions (output, first, second)
        The effect at the corners of the cells, in the units of the output.
    counts : array of shape (n_first - 1, n_second - 1)
        Number of samples in each cell. An empty cell takes the local effect of the nearest cell
        that has samples.
    features : pair of str
        The names of the first and the second feature.
    """

    effect: xr.DataArray
    counts: np.ndarray
    features: tuple[str, str]

    def plot(self, ax: "Axes | None" = None, output: str | None = None) -> "Axes":
        """Draw the interaction as a heat map. Cells without samples are grey.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        output : str, optional
            For a classifier, the output to draw, such as "P(wet)". Default: the first.

        Returns
        -------
        matplotlib Axes
        """
        output = chosen_output(output, list(self.effect["output"].values))
        corners = self.effect.sel(output=output).to_pandas()
        surface = corners.rename_axis(index=self.features[0], columns=self.features[1])
        return plot_surface(surface, self.counts, f"Interaction effect on {output}", ax)

    def _repr_html_(self) -> str:
        ranges = self.effect.to_series().groupby("output").agg(["min", "max"]).reset_index()
        return notebook_html("Interaction of {} and {}".format(*self.features), ranges)


def accumulated_interaction(
    model: Any,
    X: Any,
    features: tuple[str, str],
    *,
    space: Any = None,
    bins: int = 10,
    n_jobs: int | None = None,
) -> Interaction:
    """Compute the second-order accumulated local effects, which are zero for an additive model.

    Parameters
    ----------
    model : estimator
        A fitted regressor, or a fitted classifier with ``predict_proba``.
    X : DataFrame or array of shape (n_samples, n_features)
        The samples, with the columns that the model was fitted to.
    features : pair of str
        Two columns of the space, numeric or categorical.
    space : feature space or scikit-learn transformer, optional
        An invertible transformation such as `PrincipalComponents`, whose components are then
        explained. Default: the original features.
    bins : int
        Number of intervals between quantiles of each numeric feature. Ties make them fewer.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Returns
    -------
    Interaction
        The effect, centred to a mean of 0 over the samples.

    References
    ----------
    Apley and Zhu (2020).

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    >>> model = DecisionTreeRegressor().fit(X, X.a * X.b)
    >>> accumulated_interaction(model, X, ("a", "b")).effect.values[0].tolist()
    [[0.25, -0.25], [-0.25, 0.25]]
    """
    require_count("bins", bins)
    response = Response.of(model, X, space)
    names = response.features(features)
    axes = [Intervals.of(response, name, bins) for name in names]
    if len(axes) != 2 or not all(axis.count for axis in axes):
        raise InputError(f"features={features!r} must name two different columns that both vary.")
    first, second = axes
    means, counts = _second_differences(response, first, second, n_jobs)
    surfaces = [_without_main_effects(from_zero(from_zero(own), 1), counts) for own in means]
    at_samples = [first.positions, second.positions]
    centred = [own - map_coordinates(own, at_samples, order=1).mean() for own in surfaces]
    coords = {"output": response.outputs, "first": first.labels, "second": second.labels}
    return Interaction(xr.DataArray(centred, coords, list(coords)), counts, (names[0], names[1]))


def _second_differences(
    response: Response, first: Intervals, second: Intervals, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's mean second difference, (outputs, steps, steps), and its sample count."""
    sides = [pd.DataFrame({"row": axis.rows, "step": axis.steps}) for axis in (first, second)]
    rows, i, j = sides[0].merge(sides[1], on="row").to_numpy().T
    corners = first.edges[i[:, None] + [0, 0, 1, 1]], second.edges[j[:, None] + [0, 1, 0, 1]]
    columns = np.tile([first.column, second.column], (len(rows), 1))
    answers = answers_with(response, rows, columns, np.stack(corners, axis=2), n_jobs)
    counts = np.zeros((first.count, second.count), dtype=int)
    sums = np.zeros((*counts.shape, len(response.outputs)))
    np.add.at(counts, (i, j), 1)
    np.add.at(sums, (i, j), np.array([1, -1, -1, 1]) @ answers)
    nearest = tuple(distance_transform_edt(counts == 0, return_indices=True)[1])
    return np.moveaxis(sums[nearest] / counts[nearest][..., None], 2, 0), counts


def _without_main_effects(surface: np.ndarray, counts: np.ndarray) -> np.ndarray:
    def main_effect(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        steps = np.diff(values, axis=0)
        return from_zero(np.average((steps[:, 1:] + steps[:, :-1]) / 2, axis=1, weights=weights))

    return surface - main_effect(surface, counts)[:, None] - main_effect(surface.T, counts.T)
