"""A fitted model as a function of transformed features (Brenning 2023).

If f is the model and T the transformation of a feature space, `TransformedModel` is g = f ∘ T⁻¹.
`Response` evaluates g on a plain matrix of numbers, as the interpretation methods need.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import RegressorTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if

from geostat_assess.errors import InputError
from geostat_assess.interpretation.features import Patterns, feature_table, matching
from geostat_assess.interpretation.space import Space
from geostat_assess.interpretation.transformers import as_space
from geostat_assess.models.effects import PREDICTION, class_outputs
from geostat_assess.samples.table import has_named_columns, is_categorical, name_rows, numbers


def transformed_model(model: Any, space: Any, X: Any) -> "TransformedModel":
    """Express a fitted model as an estimator of the components of a space, without refitting.

    Parameters
    ----------
    model : estimator
        A fitted regressor or classifier.
    space : feature space or scikit-learn transformer
        An invertible transformation such as `PrincipalComponents`. If it is not fitted, a copy is
        fitted to `X`.
    X : DataFrame or array of shape (n_samples, n_features)
        The samples, with the columns that the model was fitted to. The inverse transformation
        must restore them.

    Returns
    -------
    TransformedModel
        An estimator that takes the transformed features and gives the model's predictions.

    References
    ----------
    Brenning (2023), Machine Learning.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> from sklearn.linear_model import LinearRegression
    >>> meuse = ga.datasets.load_meuse()
    >>> X = meuse.X[["dist", "elev"]]
    >>> f = LinearRegression().fit(X, meuse.y)
    >>> g = transformed_model(f, ga.PrincipalComponents(), X)
    >>> np.allclose(g.predict(g.space.transform(X)), f.predict(X))
    True
    """
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise InputError(f"model must be a fitted estimator with predict, not {model!r}.")
    columns = list(feature_table(X).columns) if has_named_columns(X) else None
    return TransformedModel(model, as_space(space).fitted_to(X), columns)


def _in_space(method: str) -> Any:
    """Make a method that calls the wrapped model's, and exists only if that one does."""

    def call(self: "TransformedModel", X: Any, **options: Any) -> Any:
        table = self.space.inverse_transform(X)
        original = table.to_numpy() if self.columns is None else table[self.columns]
        return getattr(self.model, method)(original, **options)

    call.__name__ = method
    call.__doc__ = f"""Restore the original features, and call the model's ``{method}`` on them.

    Parameters
    ----------
    X : DataFrame or array of shape (n_targets, n_features)
        The transformed features, as ``space.transform`` returns them.
    **options
        Passed on to the model's method.

    Returns
    -------
    array
        What the model's method returns, with one row for each target.
    """
    return available_if(lambda self: hasattr(self.model, method))(call)


class TransformedModel(BaseEstimator):
    """A fitted model that takes transformed features. Create it with `transformed_model`.

    It stays fitted through ``clone`` and ``fit``, so that scikit-learn's inspection tools explain
    the given model and not a refitted one.

    Parameters
    ----------
    model : estimator
        The fitted model of the original features.
    space : feature space
        The fitted transformation.
    columns : list of str or None
        The columns that the model receives, in order. With None it receives a plain array.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"b1": [1, 2, 3, 4], "b2": [1, 3, 2, 4]})
    >>> model = LinearRegression().fit(X, X.b1 + X.b2)
    >>> rotated = TransformedModel(model, ga.PrincipalComponents().fit(X), ["b1", "b2"])
    >>> rotated.predict(pd.DataFrame({"PC1": [0.0], "PC2": [0.0]})).round(6)
    array([5.])
    """

    def __init__(self, model: Any, space: Space, columns: list[str] | None) -> None:
        self.model = model
        self.space = space
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing, because the model is to be explained as it was fitted.

        Parameters
        ----------
        X, y : any
            Ignored.

        Returns
        -------
        self
        """
        return self

    predict = _in_space("predict")
    predict_proba = _in_space("predict_proba")
    decision_function = _in_space("decision_function")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions against observations.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The transformed features.
        y : array of shape (n_samples,)
            The measured values, or the class labels.
        sample_weight : array of shape (n_samples,), optional
            The weight of each sample. Default: equal weights.

        Returns
        -------
        float
            The accuracy of a classifier, or R² of a regressor.
        """
        metric = accuracy_score if hasattr(self, "classes_") else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        """The labels of a classifier."""
        return self.model.classes_

    @cached_property  # shap assigns to it
    def feature_names_in_(self) -> np.ndarray:
        """The components and the untouched columns."""
        return self.space.get_feature_names_out()

    @property
    def n_features_in_(self) -> int:
        """The number of features, which the transformation does not change."""
        return self.space.n_features_in_

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        if hasattr(self.model, "__sklearn_tags__") and get_tags(self.model).estimator_type:
            return replace(get_tags(self.model), transformer_tags=None)
        tags = super().__sklearn_tags__()
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())


@dataclass(frozen=True)
class Response:
    """A model as a function of a numeric matrix, together with the samples in that form.

    `table` holds the transformed samples. `matrix` holds the same as floats, with each category
    replaced by its index in `levels`.
    """

    model: TransformedModel
    table: pd.DataFrame
    matrix: np.ndarray
    levels: dict[str, pd.Series]  # in the column's own type
    outputs: list[str]

    @classmethod
    def of(cls, model: Any, X: Any, space: Any) -> "Response":
        """Check the model and the samples, and transform and encode the samples."""
        wrapped = transformed_model(model, space, X)
        table = wrapped.space.transform(X)
        coded = {name: _coded(table[name]) for name in table.columns}
        matrix = np.column_stack([codes for codes, _ in coded.values()])
        levels = {name: own for name, (_, own) in coded.items() if own is not None}
        return cls(wrapped, table, matrix, levels, _outputs(wrapped))

    def features(self, patterns: Patterns | None) -> list[str]:
        """Return the columns that match the patterns, or all columns for None."""
        names = list(self.table.columns)
        return names if patterns is None else matching(names, patterns, "features")

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """Return the predictions or class probabilities, of shape (rows, outputs)."""
        table = pd.DataFrame(matrix, columns=self.table.columns, copy=False)
        for name, levels in self.levels.items():
            table[name] = levels.take(table[name].to_numpy(dtype=int)).set_axis(table.index)
        if hasattr(self.model, "classes_"):
            return self.model.predict_proba(table)[:, -len(self.outputs) :]
        answers = np.asarray(self.model.predict(table), dtype=float).reshape(len(table), -1)
        if answers.shape[1] != 1 or not np.isfinite(answers).all():
            raise InputError("The model must predict one finite number per row, but does not.")
        return answers


def _coded(column: pd.Series) -> tuple[np.ndarray, pd.Series | None]:
    if not is_categorical(column):
        return numbers(column, f"Column {column.name!r}"), None
    codes = pd.factorize(column, sort=True)[0]
    if (codes < 0).any():
        rows = name_rows(column.index, codes < 0)
        raise InputError(f"Column {column.name!r} has no category in {rows}. Fill or remove them.")
    return codes.astype(float), column.iloc[np.unique(codes, return_index=True)[1]]


def _outputs(model: TransformedModel) -> list[str]:
    if not hasattr(model, "classes_"):
        return [PREDICTION]
    if not hasattr(model, "predict_proba"):
        raise InputError(
            f"model={model.model!r} gives no class probabilities. Wrap it in "
            "sklearn.calibration.CalibratedClassifierCV."
        )
    return class_outputs(model.classes_, "P")
