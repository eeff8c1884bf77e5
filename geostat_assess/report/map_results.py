"""The results of a mapping job, from which its files and its report are made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.region_rules import RULES
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.self_check import SelfCheck
from geostat_assess.io.samples.reading import Samples
from geostat_assess.model.random_field import RandomField
from geostat_assess.report.finding import Finding
from geostat_assess.variogram.empirical import EmpiricalVariogram
from geostat_assess.variogram.model import Variogram

Model = TypeVar("Model", bound=RandomField)


@dataclass(frozen=True, eq=False)
class ModelCurves:
    """What the figures of a model show. Distances are in the unit of the grid's coordinates."""

    variogram: Variogram
    empirical_variogram: EmpiricalVariogram | None  # None if the samples are too few
    paired_one_in: int  # the empirical variogram uses one location in this many
    transform: Callable[[np.ndarray], np.ndarray]
    values: np.ndarray  # at the locations, before the transform


@dataclass(frozen=True, eq=False)
class ModelDescription:
    """The fitted parameters of a model, or of one of its strata."""

    stratum: str | None
    n_locations: int
    transform: str  # its name
    transform_detail: str  # its name and parameters
    censored_up_to: float | None  # values up to this level are treated as non-detects
    variogram: Variogram  # with distances in metres
    coefficients: pd.DataFrame  # a row per drift term
    curves: ModelCurves | None  # None unless a report draws them
    adaptations: dict[str, Any] | None = None  # what `AutoKriging` added; see docs/outputs.md


@dataclass(frozen=True, eq=False)
class MapResults(Generic[Model]):
    """Everything that a mapping job computes.

    `model` is the concentration model, which made `maps`. Each of the `exceedances` holds the
    model behind its probabilities, which may be a focused one.
    """

    label: str  # the value's name and unit
    samples: Samples
    grid: xr.Dataset
    model: Model
    maps: xr.Dataset
    exceedances: dict[float, Exceedance]
    check: SelfCheck
    contrast: pd.DataFrame
    parcels: pd.DataFrame | None
    model_notes: list[str]
    descriptions: list[ModelDescription]  # of `model`, one per stratum
    focused_descriptions: list[ModelDescription]  # the same objects where the models are the same

    @property
    def first(self) -> Exceedance:
        """The result for the first threshold. All thresholds share its model and its support."""
        return next(iter(self.exceedances.values()))

    @property
    def is_focused(self) -> bool:
        """Whether the probabilities come from another model than the concentration map."""
        return self.first.model is not self.model

    def findings(self, unit: str | None) -> list[Finding]:
        """Each threshold's result beside the measurements, whose `unit` is given."""
        return [
            Finding.of(self.samples, unit, result, self.grid, self.maps.get("applicable"))
            for result in self.exceedances.values()
        ]

    def areas(self) -> pd.DataFrame:
        """The table of areas.csv: a row per threshold and zone, with areas in km²."""
        return pd.concat([result.areas for result in self.exceedances.values()], ignore_index=True)

    def regions(self) -> pd.DataFrame:
        """The table of regions.csv: a row per threshold and rule, the designated region first."""
        return pd.concat(map(region_table, self.exceedances.values()), ignore_index=True)


def region_table(result: Exceedance) -> pd.DataFrame:
    """One result's rows of regions.csv: a row per rule, the designated region first."""
    names = "rule", "lowest_probability", "area_km2", "false_positive_km2", "false_negative_km2"
    regions = map(result.delineate, dict.fromkeys([result.designated.rule, *RULES]))
    rows = [
        {"threshold": float(result.threshold), **{name: getattr(region, name) for name in names}}
        for region in regions
    ]
    return pd.DataFrame(rows).assign(support=result.support)
