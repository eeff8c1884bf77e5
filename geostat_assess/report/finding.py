"""What a report says about one threshold of one substance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.measurements import sample_table
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.io.names import spaced_words
from geostat_assess.io.samples.sample_set import Samples
from geostat_assess.plotting.display import quantity

_UNSPECIFIC = {"value", "result", "measure", "measurement", "mean", "median", "concentration"}


@dataclass(frozen=True, eq=False)
class Finding:
    """A result with the measurements behind it, from which a report's sections are made.

    `locations` has the columns of samples.csv, with plain ``exceeds`` and ``in_region`` for this
    threshold. `key` ends the names of the figures' files.
    """

    name: str
    unit: str | None
    result: Exceedance
    grid: xr.Dataset
    locations: pd.DataFrame
    applicable: xr.DataArray | None
    key: str

    @classmethod
    def of(
        cls,
        samples: Samples,
        unit: str | None,
        result: Exceedance,
        grid: xr.Dataset,
        applicable: xr.DataArray | None = None,
        key: str | None = None,
    ) -> "Finding":
        """Set the samples beside a result. `key` is by default the threshold."""
        threshold = f"{result.threshold:g}"
        table = sample_table(samples, {result.threshold: result.designated}, result.below)
        plain = {f"{name}_{threshold}": name for name in ("exceeds", "in_region")}
        locations = table.rename(columns=plain)
        return cls(str(samples.y.name), unit, result, grid, locations, applicable, key or threshold)

    @property
    def limit(self) -> str:
        """The threshold with its side and its unit, such as "above 50 mg/l"."""
        return f"{self.result.side} {quantity(self.result.threshold, self.unit)}"

    @property
    def substance(self) -> str | None:
        """The column's name, unless it is a word like "result", which tells a client nothing."""
        return None if set(spaced_words(self.name).split()) <= _UNSPECIFIC else self.name

    @property
    def chance_title(self) -> str:
        """The title of the key to a map of probabilities."""
        return "Chance of being " + self.limit.replace(" ", "\N{NO-BREAK SPACE}")

    @property
    def whole(self) -> Any:
        """The row of the result's table of areas for the whole assessed area."""
        return self.result.areas.iloc[0]

    @property
    def exceeding(self) -> pd.DataFrame:
        """The locations that are known to exceed, the worst first."""
        rows = self.locations[self.locations["exceeds"].fillna(False)]
        return rows.sort_values("value", ascending=self.result.below, kind="stable")

    @property
    def missed(self) -> pd.DataFrame:
        """The locations in the assessed area that exceed, but lie outside the region."""
        return outside_region(self.exceeding)


def outside_region(locations: pd.DataFrame) -> pd.DataFrame:
    """Those of some locations that lie in the assessed area, but outside the region."""
    return locations[~locations["in_region"].fillna(True)]


def xy_of(locations: pd.DataFrame) -> np.ndarray:
    """The (n, 2) coordinates of some locations."""
    return locations[["x", "y"]].to_numpy()
