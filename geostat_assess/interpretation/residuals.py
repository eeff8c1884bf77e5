"""One feature, and what is left of the others after regressing them on it."""

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.interpretation.features import Patterns, number_matrix, numeric_features
from geostat_assess.interpretation.space import Space


class Residualized(Space):
    """Keep one feature, and replace the others by their residuals from a line on it.

    Moving the feature then takes the others along, so its effect includes theirs.

    Parameters
    ----------
    feature : str
    others : names or patterns, optional
        They become "other | feature". Default: all columns of numbers but x and y.

    Examples
    --------
    >>> X = pd.DataFrame({"height": [0, 1, 2], "rain": [10, 23, 30]})
    >>> Residualized("height").fit_transform(X).round(6)
       height  rain | height
    0     0.0           -1.0
    1     1.0            2.0
    2     2.0           -1.0
    """

    def __init__(self, feature: str, others: Patterns | None = None) -> None:
        self.feature = feature
        self.others = others

    def _prepare(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        others = [n for n in numeric_features(table, self.others, "others") if n != self.feature]
        values = number_matrix(table, [self.feature, *others])
        if not np.ptp(values[:, 0]):
            raise InputError(f"feature={self.feature!r} is constant. Choose one that varies.")
        centred = values - values.mean(axis=0)
        self._slopes = np.r_[0, centred[:, 0] @ centred[:, 1:] / (centred[:, 0] @ centred[:, 0])]
        self._intercepts = np.r_[0, (values.mean(axis=0) - self._slopes * values[:, 0].mean())[1:]]
        return [self.feature, *others], [self.feature, *(f"{n} | {self.feature}" for n in others)]

    def _lines(self, table: pd.DataFrame) -> np.ndarray:
        return self._intercepts + self._slopes * number_matrix(table, [self.feature])

    def _forward(self, table: pd.DataFrame) -> np.ndarray:
        return number_matrix(table, self.inputs_) - self._lines(table)

    def _backward(self, table: pd.DataFrame) -> np.ndarray:
        return number_matrix(table, self.components_) + self._lines(table)
