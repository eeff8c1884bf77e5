"""What the comparison models share: reading `X`, and predicting in pieces."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from geostat_assess.errors import InputError
from geostat_assess.model.spatial_model import Needs, SpatialModel, needs_of
from geostat_assess.parallel import slices
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import (
    COORDINATES,
    coordinates,
    per_row,
)

_PIECE_ENTRIES = 2_000_000
_NO_TARGETS = "X has no rows. Pass at least 1 target."


class SpatialRegressor(RegressorMixin, SpatialModel):
    """A regressor on located samples. It reads no covariates but those of its ``drift_``."""

    drift_: Any

    def needs(self) -> Needs:
        return Needs.of_drift(self.drift_, self.locations_)

    def _samples(self, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray, Locations]:
        table = self._remember_columns(X)
        values = per_row(table, y, "y")
        if not len(table):
            raise InputError(f"X has no rows. {type(self).__name__} needs at least 1 sample.")
        locations = Locations.of(coordinates(table))
        self.locations_, self.drift_ = locations.points, None
        return table, values, locations

    def _targets(self, X: Any) -> np.ndarray:
        """The (rows, 2) coordinates."""
        if not len(table := self.named(X)):
            raise InputError(_NO_TARGETS)
        return coordinates(table)


def in_pieces(compute: Callable[[slice], Any], count: int, width: int) -> np.ndarray:
    """Join ``compute(rows)`` along its last axis, for work that takes `width` numbers per row."""
    pieces = slices(count, max(1, _PIECE_ENTRIES // width))
    if not pieces:
        raise InputError(_NO_TARGETS)
    return np.concatenate([compute(rows) for rows in pieces], axis=-1)


class Composite(SpatialRegressor):
    """A model that is made of other models, ours or anyone's. Each gets the columns it needs."""

    def _parts(self) -> list[Any]:
        raise NotImplementedError

    def needs(self) -> Needs:
        each = [needs_of(part) for part in self._parts()]
        columns = [name for own in each for name in own.columns or ()]
        if not all(own.by_name for own in each):
            columns += self._columns
        covariates = tuple(name for name in dict.fromkeys(columns) if name not in COORDINATES)
        # A part with strata keeps the categories of each stratum to itself.
        drifts = tuple(d for own in each for d in ((own.strata,) if own.strata else own.drifts))
        return Needs(covariates, drifts, locations=self.locations_, by_name=True)

    def _predict_part(self, part: Any, table: pd.DataFrame) -> np.ndarray:
        targets = table if needs_of(part).by_name else self._as_fitted(table, self._columns)
        return np.ravel(part.predict(targets))
