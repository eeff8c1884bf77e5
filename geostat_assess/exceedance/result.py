"""The answer for one threshold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.kriging.estimators import Kriging
from geostat_assess.plotting.maps import plot_probability

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Exceedance:
    """Where, and over how much area, a threshold is exceeded.

    Attributes
    ----------
    threshold : float
    probability : DataArray (y, x)
        P(Z > threshold) at the cell centres; NaN where not assessed.
    region : DataArray (y, x) of uint8
        The area-true region: 1 inside, 0 outside, 255 where not assessed.
    areas : DataFrame
        A row per zone, the first for "all". docs/outputs.md explains the columns.
    share_draws : array of shape (realizations,)
        The exceeding share of the assessed area in each realisation.
    level : float
        Probability of the intervals.
    model : the fitted model behind all of these
    notes : list of str
    """

    threshold: float
    probability: xr.DataArray
    region: xr.DataArray
    areas: pd.DataFrame
    share_draws: np.ndarray
    level: float
    model: Kriging
    notes: list[str]
    support: str = "point"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Map the probability, with the outline of the region."""
        return plot_probability(self.probability, self.region, self.threshold, ax)

    def __repr__(self) -> str:
        row = self.areas.iloc[0]
        return (
            f"Above {self.threshold:g}: {_km2(row.area_km2)} of {_km2(row.total_km2)} km² "
            f"({row.share:.1%}); {self.level * 100:g}% interval {_km2(row.area_lower_km2)} to "
            f"{_km2(row.area_upper_km2)} km² ({row.share_lower:.1%} to {row.share_upper:.1%})"
        )


def _km2(area: float) -> str:
    return f"{area:,.0f}" if area >= 100 else f"{area:.3g}"
