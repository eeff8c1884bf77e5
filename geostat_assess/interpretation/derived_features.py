"""Feature spaces of derived features: a formula of several, or residuals from a regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.interpretation.features import Patterns, number_matrix, numeric_features
from geostat_assess.interpretation.space import Space

Formula = Callable[[pd.DataFrame], Any]

_WIDENINGS = 40
_HALVINGS = 64


class SyntheticFeature(Space):
    """A feature space that replaces one feature by a formula of several.

    This explains a model in terms of a quantity that it was not fitted to, such as a wetness index.
    The other features stay as they are, which makes the transformation invertible.

    Parameters
    ----------
    name : str
        The name of the new feature.
    formula : callable
        Takes the DataFrame of features and returns the new feature, of shape (n_rows,). It must
        be strictly increasing or strictly decreasing in the column `replaces`.
    replaces : str
        The column that the new feature replaces.
    inverse : callable, optional
        Takes the transformed DataFrame and returns the column `replaces`. By default that column
        is found by bisection, among positive numbers if it is positive in all samples.

    Examples
    --------
    >>> X = pd.DataFrame({"area": [10, 500], "slope": [0.3, 0.1]})
    >>> twi = SyntheticFeature("TWI", lambda t: np.log(t.area / np.tan(t.slope)), replaces="area")
    >>> twi.fit(X).inverse_transform(pd.DataFrame({"TWI": [0.0], "slope": [np.pi / 4]})).round(3)
       area  slope
    0   1.0  0.785
    """

    def __init__(
        self, name: str, formula: Formula, replaces: str, *, inverse: Formula | None = None
    ) -> None:
        self.name = name
        self.formula = formula
        self.replaces = replaces
        self.inverse = inverse

    def _prepare(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        values = number_matrix(table, [self.replaces])
        if not np.ptp(values):
            raise InputError(f"replaces={self.replaces!r} is constant. Choose one that varies.")
        self._positive = bool(values.min() > 0)
        searched = np.log(values) if self._positive else values
        self._range = searched.min(), searched.max()
        return [self.replaces], [self.name]

    def _forward(self, table: pd.DataFrame) -> np.ndarray:
        return _evaluate(self.formula, table)[:, None]

    def _backward(self, table: pd.DataFrame) -> np.ndarray:
        if self.inverse is not None:
            return _evaluate(self.inverse, table)[:, None]
        wanted = number_matrix(table, [self.name])[:, 0]
        others = table.drop(columns=self.name)
        restore: Any = np.exp if self._positive else np.asarray

        def excess(guess: np.ndarray) -> np.ndarray:
            trial = others.assign(**{self.replaces: restore(guess)})
            return _evaluate(self.formula, trial) - wanted

        with np.errstate(all="ignore"):
            ends = _bracket(excess, np.repeat(np.c_[self._range].T, len(table), axis=1))
            return restore(_bisect(excess, *ends))[:, None]


class Residualized(Space):
    """A feature space that keeps one feature and replaces others by regression residuals.

    Each of the others is regressed linearly on the kept feature. Changing that feature then moves
    the others along their regression lines, so its effect includes theirs.

    Parameters
    ----------
    feature : str
        The feature to keep.
    others : str or list of str, optional
        Names or patterns of the features to replace. Their residuals are named "other | feature".
        Default: all other numeric columns except x and y.

    References
    ----------
    Brenning (2023), Machine Learning.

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


def _evaluate(formula: Formula, table: pd.DataFrame) -> np.ndarray:
    with np.errstate(all="ignore"):  # `Space` reports non-finite values with the column's name
        return np.asarray(formula(table), dtype=float).ravel()


def _bracket(excess: Callable[[np.ndarray], np.ndarray], ends: np.ndarray) -> np.ndarray:
    """Widen intervals, given as (2, n) ends, until each encloses a root. Failures become NaN."""
    values = np.array([excess(end) for end in ends])
    steps = (ends - ends[::-1]) / 16
    for _ in range(_WIDENINGS):
        open_ = ~(np.sign(values).prod(axis=0) <= 0)
        if not open_.any():
            break
        trials = np.array([excess(end) for end in ends + steps])
        moved = open_ & np.isfinite(trials)
        ends, values = np.where(moved, ends + steps, ends), np.where(moved, trials, values)
        # A step that left the formula's domain is halved, so the end can approach its edge.
        steps = np.where(moved, 2 * steps, steps / 2)
    return np.where(np.sign(values).prod(axis=0) <= 0, ends, np.nan)


def _bisect(
    excess: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    side = np.sign(excess(low))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        same = np.sign(excess(middle)) == side
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return (low + high) / 2
