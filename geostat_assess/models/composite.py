"""Models that are made of other models, ours or anyone's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.models.base import SpatialRegressor
from geostat_assess.samples.table import COORDINATES


@dataclass(frozen=True)
class JointDrift:
    """The covariates and categories that several models need, as `Drift` states them for one."""

    drifts: list[Any]
    columns: list[str]

    @property
    def levels(self) -> dict[str, list[str]]:
        """The sampled levels of each categorical column."""
        return {name: known for drift in self.drifts for name, known in drift.levels.items()}

    def unknown_levels(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each categorical column, the mask of rows with a level that no sample has."""
        masks = [drift.unknown_levels(table) for drift in self.drifts]
        return {name: rows for mask in masks for name, rows in mask.items()}


class Composite(SpatialRegressor):
    """Hands each part the columns that it needs."""

    def _joint_drift(self, *parts: Any) -> JointDrift:
        drifts = [part.drift_ for part in parts if hasattr(part, "drift_")]
        names = [name for drift in drifts for name in drift.columns]
        if len(drifts) < len(parts):
            names += [name for name in self._columns if name not in COORDINATES]
        return JointDrift(drifts, list(dict.fromkeys(names)))

    def _predict_part(self, part: Any, table: pd.DataFrame) -> np.ndarray:
        targets = table if hasattr(part, "drift_") else self._as_fitted(table, self._columns)
        return np.ravel(part.predict(targets))
