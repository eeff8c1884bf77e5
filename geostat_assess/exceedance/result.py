"""The result of `map_exceedance` for one threshold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.region_rules import Ranking
from geostat_assess.exceedance.regions import Region
from geostat_assess.model.random_field import RandomField
from geostat_assess.plotting.areas import plot_area_draws, plot_trade_off
from geostat_assess.plotting.display import (
    area_estimate,
    area_text,
    notebook_html,
    quantity,
    share_estimate,
)
from geostat_assess.plotting.maps import plot_probability

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Exceedance:
    """Where, and over how much area, a threshold is exceeded.

    Attributes
    ----------
    threshold : float
        In data units.
    probability : DataArray (y, x)
        The probability that the value on the support exceeds the threshold; NaN where not assessed.
    designated : Region
        The designated region, with its expected errors, polygons and parcel shares.
    areas : DataFrame
        A row per zone, of which the first is "all". docs/outputs.md explains the columns.
    share_draws : array of shape (realizations,)
        The share of the assessed area that exceeds in each realisation.
    level : float
        Probability of the intervals.
    model : fitted kriging model
        The model that gave these results. It is a focused copy if a focus was applied.
    notes : list of str
        What was decided automatically, and any cautions.
    support : "point", "cell" or "polygon"
        Whether point values, cell means or polygon means were compared with the threshold.
    blocks : DataFrame or None
        A row per cell or polygon with its ``mean``, ``sd``, the interval from ``mean_lower`` to
        ``mean_upper``, and its ``probability``. None for point support.
    ranking : Ranking
        The cells or polygons in order of probability, from which `delineate` makes regions.
    caveat : str or None
        A warning to quote with the area if detection limits hide which samples exceed.
    below : bool
        Whether the threshold is a minimum. "Exceeds" then means "lies below" throughout.
    max_share : float or None
        The share of a zone that may be affected, to which the verdicts in `areas` refer.
    applicable : DataArray (y, x)
        1 where the samples represent the land, 0 beyond them, and NaN where not assessed. See
        `applicability`.
    area_draws : array of shape (realizations, zones)
        Each zone's exceeding area in km² in each realisation. Add its columns, not the ends of
        their intervals, to get the interval of several zones together.
    maps : Dataset or None
        The mean and sd that `predict_grid` gives, if `map_exceedances` was asked for them.
        Where the probabilities are those of several points in a cell, so are `AutoKriging`'s maps.
    """

    threshold: float
    probability: xr.DataArray
    designated: Region
    areas: pd.DataFrame
    share_draws: np.ndarray
    level: float
    model: RandomField
    notes: list[str]
    support: str
    blocks: pd.DataFrame | None
    ranking: Ranking
    caveat: str | None
    below: bool = False
    max_share: float | None = None
    applicable: xr.DataArray | None = None
    area_draws: np.ndarray | None = None
    maps: xr.Dataset | None = None

    @property
    def side(self) -> str:
        """The affected side of the threshold, for labels: "above" or "below"."""
        return "below" if self.below else "above"

    @property
    def region(self) -> xr.DataArray:
        """The designated region as uint8: 1 inside, 0 outside, 255 where not assessed."""
        return self.designated.raster

    def delineate(self, rule: str = "area-true") -> Region:
        """Designate a region by another rule, without simulating again.

        Parameters
        ----------
        rule : str
            "area-true", "cutoff=P", "cost=RATIO", "inner" or "outer", as for `region` in
            `map_exceedance`.

        Returns
        -------
        Region
        """
        return self.ranking.region(rule)

    def plot(self, ax: "Axes | None" = None, unit: str | None = None) -> "Axes":
        """Map the probability, with the outline of the designated region.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        unit : str, optional
            The threshold's unit of measurement, such as "mg/kg", for the labels.

        Returns
        -------
        matplotlib Axes
        """
        threshold = quantity(self.threshold, unit)
        return plot_probability(self.probability, self.region, threshold, ax, self.side)

    def plot_area(self, ax: "Axes | None" = None, unit: str | None = None) -> "Axes":
        """Draw the distribution of the exceeding area, in km², over the realisations.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        unit : str, optional
            The threshold's unit of measurement, such as "mg/kg", for the labels.

        Returns
        -------
        matplotlib Axes
        """
        row = self.areas.iloc[0]
        threshold = quantity(self.threshold, unit)
        draws = self.share_draws * row.total_km2
        interval = (row.area_lower_km2, row.area_upper_km2)
        return plot_area_draws(draws, row.area_km2, interval, self.level, threshold, ax, self.side)

    def plot_trade_off(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the expected false-positive and false-negative areas for each probability cut-off.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return plot_trade_off(self.ranking.trade_off(), self.designated.lowest_probability, ax)

    def _repr_html_(self) -> str:
        return notebook_html(repr(self), self.areas.drop(columns="threshold"), self.notes)

    def __repr__(self) -> str:
        row = self.areas.iloc[0]
        means = "" if self.support == "point" else f" ({self.support} means)"
        caveat = f". {self.caveat}" if self.caveat else ""
        area = area_estimate(row.area_km2, row.area_lower_km2, row.area_upper_km2)
        share = share_estimate(row.share, row.share_lower, row.share_upper)
        return (
            f"{self.side.capitalize()} {self.threshold:g}{means}: {area.value} of "
            f"{area_text(row.total_km2)} ({share.value}); {self.level * 100:g}% interval "
            f"{area.interval} ({share.interval}){caveat}"
        )
