"""The results of a comparison, from which its files and its report are made."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from geostat_assess.io.samples.reading import Samples
from geostat_assess.validation.holdout import HoldoutScores
from geostat_assess.validation.map_error import MapError
from geostat_assess.validation.profile_results import ErrorProfile, ImportanceProfile


class MapCommand(NamedTuple):
    """The `map` command for the best model that gives areas with intervals."""

    model: str
    line: str
    columns: tuple[str, ...]  # the covariates of the comparison that no map can use


@dataclass(frozen=True, eq=False)
class ModelPreviews:
    """Each model's map for the report, on one in `stride` rows and columns of the grid."""

    maps: dict[str, xr.DataArray]  # the best model first
    missing: list[str]  # a sentence for each model that could not be mapped
    stride: int


@dataclass(frozen=True, eq=False)
class ComparisonResults:
    """Everything that a comparison computes. Distances are in metres, as are `X`'s coordinates."""

    label: str  # the value's name, unit and scale
    samples: Samples
    grid: xr.Dataset
    X: pd.DataFrame
    y: pd.Series  # on the scale of the scores
    threshold: float | None  # on that scale too
    models: dict[str, Any]  # unfitted
    max_distance: float
    importance: ImportanceProfile
    map_error: MapError
    schemes: pd.Series  # the mean distance of each usual validation scheme
    holdout: HoldoutScores | None
    test_samples: Samples | None
    map_command: MapCommand
    previews: ModelPreviews | None  # None without a report

    @property
    def profile(self) -> ErrorProfile:
        """The error profile, which holds the predictions at held-out samples."""
        return self.importance.errors

    @property
    def best(self) -> str:
        """The model with the lowest expected error on the map."""
        return str(self.map_error.scores["model"].iloc[0])

    def expected_error(self, model: str) -> xr.DataArray:
        """A model's expected RMSE on the grid, in the grid's own CRS."""
        error = self.map_error.expected_error_of(model)
        return xr.DataArray(error.variable, self.grid["mask"].coords, name=error.name)
