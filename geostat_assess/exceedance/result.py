"""The answer for one threshold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.regions import Ranking, Region
from geostat_assess.kriging.strata import KrigingModel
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
        P(Z > threshold) on the support; NaN where not assessed.
    designated : Region
        With its expected errors, polygons and parcel shares.
    areas : DataFrame
        A row per zone, the first for "all". docs/outputs.md explains the columns.
    share_draws : array of shape (realizations,)
        The exceeding share of the assessed area in each realisation.
    level : float
        Probability of the intervals.
    model : fitted kriging model
        The one behind all of these, which is focused if that was sharper.
    support : "point", "cell" or "polygon"
    blocks : DataFrame or None
        For block means, a row per cell or polygon with its ``mean``, ``sd`` and ``probability``.
    notes : list of str
    """

    threshold: float
    probability: xr.DataArray
    designated: Region
    areas: pd.DataFrame
    share_draws: np.ndarray
    level: float
    model: KrigingModel
    notes: list[str]
    support: str
    blocks: pd.DataFrame | None
    ranking: Ranking

    @property
    def region(self) -> xr.DataArray:
        """The designated region as uint8: 1 inside, 0 outside, 255 where not assessed."""
        return self.designated.raster

    def delineate(self, rule: str = "area-true") -> Region:
        """The region under another rule; see `map_exceedance`."""
        return self.ranking.region(rule)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Map the probability, with the outline of the region."""
        return plot_probability(
            self.probability, self.region, self.threshold, ax, self.designated.rule
        )

    def __repr__(self) -> str:
        row, means = (
            self.areas.iloc[0],
            "" if self.support == "point" else f" ({self.support} means)",
        )
        return (
            f"Above {self.threshold:g}{means}: {_km2(row.area_km2)} of {_km2(row.total_km2)} km² "
            f"({row.share:.1%}); {self.level * 100:g}% interval {_km2(row.area_lower_km2)} to "
            f"{_km2(row.area_upper_km2)} km² ({row.share_lower:.1%} to {row.share_upper:.1%})"
        )


def _km2(area: float) -> str:
    return f"{area:,.0f}" if area >= 100 else f"{area:.3g}"
