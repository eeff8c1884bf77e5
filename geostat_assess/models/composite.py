"""Models that are made of other models, ours or anyone's."""

from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.models.base import SpatialRegressor
from geostat_assess.samples.joint_drift import JointDrift
from geostat_assess.samples.table import COORDINATES


class Composite(SpatialRegressor):
    """Hands each part the columns that it needs."""

    def _joint_drift(self, *parts: Any) -> JointDrift:
        drifts = [part.drift_ for part in parts if hasattr(part, "drift_")]
        covariates = tuple(name for name in self._columns if name not in COORDINATES)
        return JointDrift(drifts, others=covariates if len(drifts) < len(parts) else ())

    def _predict_part(self, part: Any, table: pd.DataFrame) -> np.ndarray:
        targets = table if hasattr(part, "drift_") else self._as_fitted(table, self._columns)
        return np.ravel(part.predict(targets))
