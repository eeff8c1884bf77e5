"""Curves of a model's output along single features."""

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
    """A curve for each feature and output.

    Attributes
    ----------
    kind : str
    table : DataFrame
        ``feature``, its ``value`` or category, ``output`` and ``effect``. The output is
        "prediction", or names a class. Of two classes only the second is listed.
    data : DataFrame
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
        """Collect each feature's values and its (values, outputs) effects."""
        rows = [
            (feature, value, output, effect)
            for feature, (values, effects) in curves.items()
            for output, own in zip(outputs, effects.T, strict=True)
            for value, effect in zip(values, own, strict=True)
        ]
        return cls(kind, pd.DataFrame(rows, columns=["feature", "value", "output", "effect"]), data)

    def curve(self, feature: str) -> pd.DataFrame:
        """One feature's effects: a row per value, and a column per output."""
        require_choice("feature", feature, list(self.table["feature"].unique()))
        own = self.table[self.table["feature"] == feature]
        outputs = own["output"].unique()
        effects = own["effect"].to_numpy().reshape(len(outputs), -1).T
        values = pd.Index(own["value"].iloc[: len(effects)].tolist(), name=feature)
        return pd.DataFrame(effects, values, outputs)

    def ranking(self) -> list[str]:
        """The features, from the one whose curves vary most down."""
        spread = self.table.groupby(["feature", "output"], sort=False)["effect"].std(ddof=0)
        totals = spread.groupby("feature", sort=False).sum()
        return list(totals.sort_values(ascending=False, kind="stable").index)

    def plot(self, ax: "Axes | None" = None, feature: str | None = None) -> "Axes":
        """Draw one feature, by default the first of `ranking`, over marks for the samples."""
        feature = self.ranking()[0] if feature is None else feature
        curve, column = self.curve(feature), self.data[feature]
        return plot_effect(curve, None if is_categorical(column) else column, self.kind, ax)

    def _repr_html_(self) -> str:
        ranges = self.table.groupby(["feature", "output"])["effect"].agg(["min", "max"])
        return notebook_html(self.kind, ranges.loc[self.ranking()].reset_index())


def class_outputs(classes: np.ndarray, quantity: str) -> list[str]:
    """The names of a classifier's outputs. With two classes, the second says it all.

    >>> class_outputs(np.array(["dry", "wet"]), "P")
    ['P(wet)']
    """
    return [f"{quantity}({label})" for label in (classes[1:] if len(classes) == 2 else classes)]


def chosen_output(output: str | None, outputs: list[str]) -> str:
    """The named output, or else the first."""
    output = outputs[0] if output is None else output
    require_choice("output", output, list(map(str, outputs)))
    return str(output)
