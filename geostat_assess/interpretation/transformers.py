"""Use any invertible scikit-learn transformer as a feature space."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError
from geostat_assess.interpretation.features import Patterns, number_matrix, numeric_features
from geostat_assess.interpretation.space import Space


class TransformerSpace(Space):
    """A feature space that applies a scikit-learn transformer to some of the features.

    Parameters
    ----------
    transformer : scikit-learn transformer or pipeline
        It may be nonlinear, but must have an exact ``inverse_transform``. A fitted one is used as
        it is. Otherwise a copy is fitted.
    features : str or list of str, optional
        Names or patterns of the columns to transform. Default: those that the transformer was
        fitted to, or else all numeric columns except x and y.
    names : list of str, optional
        The names of the components. Default: those that the transformer gives them.

    Examples
    --------
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> space = TransformerSpace(FunctionTransformer(np.log2, np.exp2), "area", ["log area"])
    >>> space.fit_transform(pd.DataFrame({"area": [8], "slope": [3]}))
       log area  slope
    0       3.0      3
    """

    def __init__(
        self, transformer: Any, features: Patterns | None = None, names: Sequence[str] | None = None
    ) -> None:
        self.transformer = transformer
        self.features = features
        self.names = names

    def __sklearn_clone__(self) -> "TransformerSpace":
        """Share the transformer: it is never modified, and a clone would lose its fit."""
        return type(self)(self.transformer, self.features, self.names)

    def _prepare(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        if not all(hasattr(self.transformer, name) for name in ("transform", "inverse_transform")):
            raise InputError(
                f"The space {self.transformer!r} does not invert. Pass a transformer with "
                "transform and inverse_transform."
            )
        inputs = numeric_features(table, self._patterns(table), "features")
        self.transformer_ = self.transformer
        if not _is_fitted(self.transformer):
            self.transformer_ = clone(self.transformer, safe=False)
            self.transformer_.fit(table[inputs].astype(float))
        self._by_name = hasattr(self.transformer_, "feature_names_in_") or not hasattr(
            self.transformer_, "n_features_in_"
        )
        output = self.transformer_.transform(self._input(table, inputs))
        self._outputs = list(output.columns) if isinstance(output, pd.DataFrame) else None
        return inputs, self._component_names(inputs, np.shape(output)[1])

    def _patterns(self, table: pd.DataFrame) -> Patterns | None:
        if self.features is not None:
            return self.features
        if hasattr(self.transformer, "feature_names_in_"):
            return list(self.transformer.feature_names_in_)
        takes_all = getattr(self.transformer, "n_features_in_", 0) == table.shape[1]
        return list(table.columns) if takes_all else None

    def _component_names(self, inputs: list[str], width: int) -> list[str]:
        if width != len(inputs):
            raise InputError(
                f"The space does not invert: {self.transformer!r} turns {len(inputs)} features "
                f"into {width}. Keep as many components as features."
            )
        if self.names is not None and len(self.names) != width:
            raise InputError(f"names={self.names!r} must name each of the {width} components.")
        if names := self._outputs if self.names is None else self.names:
            return list(map(str, names))
        if hasattr(self.transformer_, "get_feature_names_out"):
            return list(self.transformer_.get_feature_names_out(inputs))
        return [f"component {rank}" for rank in range(1, width + 1)]

    def _input(self, table: pd.DataFrame, inputs: list[str]) -> Any:
        values = number_matrix(table, inputs)
        return pd.DataFrame(values, columns=inputs) if self._by_name else values

    def _forward(self, table: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.transformer_.transform(self._input(table, self.inputs_)), float)

    def _backward(self, table: pd.DataFrame) -> np.ndarray:
        values: Any = number_matrix(table, self.components_)
        if self._outputs:
            values = pd.DataFrame(values, columns=self._outputs)
        with np.errstate(all="ignore"), warnings.catch_warnings():
            # Some transformers return arrays, and then warn that these have no column names.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(self.transformer_.inverse_transform(values), float)


def as_space(space: Any) -> Space:
    """Turn a space, a transformer or None (the original features) into a space."""
    if space is None:
        return Space()
    return space if isinstance(space, Space) else TransformerSpace(space)


def _is_fitted(transformer: Any) -> bool:
    try:
        check_is_fitted(transformer)
    except NotFittedError:
        return False
    except (TypeError, AttributeError):  # not a scikit-learn estimator
        return not hasattr(transformer, "fit")
    return True
