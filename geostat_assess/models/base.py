"""Base classes of the comparison models, and prediction in chunks that limit memory use."""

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
    """A regressor of samples with coordinates. It uses only the covariates of its ``drift_``."""

    drift_: Any

    def needs(self) -> Needs:
        """State what the fitted model must be given to predict.

        Returns
        -------
        Needs
            The covariates and categories of its drift, and the sampled locations.
        """
        return Needs.of_drift(self.drift_, self.locations_)

    def _samples(self, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray, Locations]:
        """Check the training data, and return the table, the values and the distinct locations."""
        table = self._remember_columns(X)
        values = per_row(table, y, "y")
        if not len(table):
            raise InputError(f"X has no rows. {type(self).__name__} needs at least 1 sample.")
        locations = Locations.of(coordinates(table))
        self.locations_, self.drift_ = locations.points, None
        return table, values, locations

    def _targets(self, X: Any) -> np.ndarray:
        """Return the coordinates of the targets, of shape (n_targets, 2)."""
        if not len(table := self.named(X)):
            raise InputError(_NO_TARGETS)
        return coordinates(table)


class Composite(SpatialRegressor):
    """A model that combines other estimators, and passes each the columns that it needs."""

    def _parts(self) -> list[Any]:
        raise NotImplementedError

    def needs(self) -> Needs:
        """State what the fitted model must be given to predict.

        Returns
        -------
        Needs
            The covariates and categories that any of its parts needs, and the sampled locations.
        """
        each = [needs_of(part) for part in self._parts()]
        columns = [name for own in each for name in own.columns or ()]
        if not all(own.by_name for own in each):
            columns += self._columns
        covariates = tuple(name for name in dict.fromkeys(columns) if name not in COORDINATES)
        # In a stratified part the known categories differ between strata, so only the column
        # that defines the strata can be checked for all targets.
        drifts = tuple(d for own in each for d in ((own.strata,) if own.strata else own.drifts))
        return Needs(covariates, drifts, locations=self.locations_, by_name=True)

    def _predict_part(self, part: Any, table: pd.DataFrame) -> np.ndarray:
        targets = table if needs_of(part).by_name else self._as_fitted(table, self._columns)
        return np.ravel(part.predict(targets))


def in_pieces(compute: Callable[[slice], Any], count: int, width: int) -> np.ndarray:
    """Call ``compute(rows)`` on slices of `count` rows, and join the results on the last axis.

    `width` is how many numbers the computation holds in memory for each row.
    """
    pieces = slices(count, max(1, _PIECE_ENTRIES // width))
    if not pieces:
        raise InputError(_NO_TARGETS)
    return np.concatenate([compute(rows) for rows in pieces], axis=-1)
