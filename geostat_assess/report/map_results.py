"""What a mapping job hands to its files and its report."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from geostat_assess.exceedance.region_rules import RULES
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.self_check import SelfCheck
from geostat_assess.io.samples.reading import Samples
from geostat_assess.kriging.strata import KrigingModel


@dataclass(frozen=True, eq=False)
class MapResults:
    """Everything that a mapping job computes.

    `model` made `maps`. The model behind the probabilities is that of each of the `exceedances`.
    """

    label: str  # the value's name and unit
    samples: Samples
    grid: xr.Dataset
    model: KrigingModel
    maps: xr.Dataset
    exceedances: dict[float, Exceedance]
    check: SelfCheck
    contrast: pd.DataFrame
    parcels: pd.DataFrame | None

    @property
    def first(self) -> Exceedance:
        """The result for the first threshold, with what all of them share."""
        return next(iter(self.exceedances.values()))

    @property
    def is_focused(self) -> bool:
        """Whether the probabilities come from another model than the concentration map."""
        return self.first.model is not self.model

    def areas(self) -> pd.DataFrame:
        """A row per threshold and zone."""
        return pd.concat([result.areas for result in self.exceedances.values()], ignore_index=True)

    def regions(self) -> pd.DataFrame:
        """A row per threshold and rule, the designated region first."""
        names = "rule", "lowest_probability", "area_km2", "false_positive_km2", "false_negative_km2"
        rows = [
            {
                "threshold": float(threshold),
                **{name: getattr(result.delineate(rule), name) for name in names},
            }
            for threshold, result in self.exceedances.items()
            for rule in dict.fromkeys([result.designated.rule, *RULES])
        ]
        return pd.DataFrame(rows).assign(support=self.first.support)
