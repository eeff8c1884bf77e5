"""A model as a function from a matrix of numbers to its predictions or class probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.interpretation.features import Patterns, matching
from geostat_assess.interpretation.wrapped import TransformedModel, transformed_model
from geostat_assess.models.effects import PREDICTION, class_outputs
from geostat_assess.samples.table import is_categorical, name_rows, numbers


@dataclass(frozen=True)
class Response:
    """The samples in a space. In `matrix`, a category is its position among the `levels`."""

    model: TransformedModel
    table: pd.DataFrame
    matrix: np.ndarray
    levels: dict[str, pd.Series]  # in the column's own type
    outputs: list[str]

    @classmethod
    def of(cls, model: Any, X: Any, space: Any) -> "Response":
        """Check the model and the samples."""
        wrapped = transformed_model(model, space, X)
        table = wrapped.space.transform(X)
        coded = {name: _coded(table[name]) for name in table.columns}
        matrix = np.column_stack([codes for codes, _ in coded.values()])
        levels = {name: own for name, (_, own) in coded.items() if own is not None}
        return cls(wrapped, table, matrix, levels, _outputs(wrapped))

    def features(self, patterns: Patterns | None) -> list[str]:
        """The named columns, or else all."""
        names = list(self.table.columns)
        return names if patterns is None else matching(names, patterns, "features")

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """The (rows, outputs) answers of the model."""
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
