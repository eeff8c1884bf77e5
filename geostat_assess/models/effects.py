"""Effect curves: how a model's output changes along each feature."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from geostat_assess.errors import require_choice
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.interpretation import plot_effect
from geostat_assess.samples.table import is_categorical

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PREDICTION = "prediction"


@dataclass(frozen=True, eq=False)
class Effects:
    """Effect curves, one for each feature and model output.

    Attributes
    ----------
    kind : str
        What the curves show, such as "Partial dependence". It labels the vertical axis.
    table : DataFrame
        The columns are ``feature``, its ``value`` or category, ``output`` and ``effect``. The
        output is "prediction" for a regressor, and otherwise names a class. With two classes, only
        the second is listed. Effects are in the units of the output.
    data : DataFrame of shape (n_samples, n_features)
        The features of the samples.
    """

    kind: str
    table: pd.DataFrame
    data: pd.DataFrame

    @classmethod
    def of(
        cls,
        kind: str,
        curves: dict[str, tuple[np.ndarray, np.ndarray]],
        outputs: list[str],
        data: pd.DataFrame,
    ) -> "Effects":
        """Build the result from the curve of each feature.

        Parameters
        ----------
        kind : str
            What the curves show.
        curves : dict of str to (array, array)
            For each feature, its values (n_values,) and the effects there (n_values, n_outputs).
        outputs : list of str
            The names of the model's outputs.
        data : DataFrame of shape (n_samples, n_features)
            The features of the samples.

        Returns
        -------
        Effects
        """
        rows = [
            (feature, value, output, effect)
            for feature, (values, effects) in curves.items()
            for output, own in zip(outputs, effects.T, strict=True)
            for value, effect in zip(values, own, strict=True)
        ]
        return cls(kind, pd.DataFrame(rows, columns=["feature", "value", "output", "effect"]), data)

    def curve(self, feature: str) -> pd.DataFrame:
        """Return the curves of one feature.

        Parameters
        ----------
        feature : str
            The name of the feature.

        Returns
        -------
        DataFrame of shape (n_values, n_outputs)
            The effects, indexed by the values or categories of the feature.
        """
        require_choice("feature", feature, list(self.table["feature"].unique()))
        own = self.table[self.table["feature"] == feature]
        outputs = own["output"].unique()
        effects = own["effect"].to_numpy().reshape(len(outputs), -1).T
        values = pd.Index(own["value"].iloc[: len(effects)].tolist(), name=feature)
        return pd.DataFrame(effects, values, outputs)

    def ranking(self) -> list[str]:
        """Rank the features by the standard deviation of their curves, summed over the outputs.

        Returns
        -------
        list of str
            The features, with the strongest effect first.
        """
        spread = self.table.groupby(["feature", "output"], sort=False)["effect"].std(ddof=0)
        totals = spread.groupby("feature", sort=False).sum()
        return list(totals.sort_values(ascending=False, kind="stable").index)

    def plot(self, ax: "Axes | None" = None, feature: str | None = None) -> "Axes":
        """Draw the curves of one feature. For a numeric feature, ticks mark the samples.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        feature : str, optional
            The feature to draw. Default: the first of `ranking`.

        Returns
        -------
        matplotlib Axes
        """
        feature = self.ranking()[0] if feature is None else feature
        curve = self.curve(feature)
        column = self.data[feature]
        return plot_effect(curve, None if is_categorical(column) else column, self.kind, ax)

    def _repr_html_(self) -> str:
        ranges = self.table.groupby(["feature", "output"])["effect"].agg(["min", "max"])
        return notebook_html(self.kind, ranges.loc[self.ranking()].reset_index())


def class_outputs(classes: np.ndarray, quantity: str) -> list[str]:
    """Name the outputs of a classifier. With two classes, the first is redundant and left out.

    >>> class_outputs(np.array(["dry", "wet"]), "P")
    ['P(wet)']
    """
    return [f"{quantity}({label})" for label in (classes[1:] if len(classes) == 2 else classes)]


def chosen_output(output: str | None, outputs: list[str]) -> str:
    """Check that `output` is one of `outputs` and return it. None stands for the first."""
    output = outputs[0] if output is None else output
    require_choice("output", output, list(map(str, outputs)))
    return str(output)
