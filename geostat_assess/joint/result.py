"""The result of `map_joint_exceedance`, with the volumes and changes that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, listing, require_positive, suggestion
from geostat_assess.exceedance.areas import interval
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.grid.cells import Cells
from geostat_assess.joint.events import rise_and_fall
from geostat_assess.plotting.areas import plot_area_draws
from geostat_assess.plotting.display import area_estimate, notebook_html, share_estimate
from geostat_assess.plotting.maps import plot_probability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_M2_PER_KM2 = 1e6


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """How the area beyond the limit, and the values, changed from one period to another.

    Attributes
    ----------
    before, after : str
        The names of the two fields.
    areas : DataFrame
        A row per zone, of which the first is "all". ``change_km2`` is ``after_km2`` less
        ``before_km2``, and ``change_share`` is that as a share of the zone. Both have intervals.
        The ``verdict`` is "smaller" or "larger" if the interval excludes 0, and else "undecided".
        ``probability_decrease`` is the share of the realisations in which the area shrank.
    level : float
        Probability of the intervals.
    """

    before: str
    after: str
    areas: pd.DataFrame
    level: float
    _result: "JointExceedance"

    @property
    def improved(self) -> xr.DataArray:
        """The (y, x) probability that the value fell; for a minimum, that it rose."""
        return self._maps["improved"]

    @property
    def worsened(self) -> xr.DataArray:
        """The (y, x) probability that the value rose; for a minimum, that it fell."""
        return self._maps["worsened"]

    @cached_property
    def _maps(self) -> xr.Dataset:
        result = self._result
        cells: Cells = result.ranking.support.cells
        names = ["worsened", "improved"][:: -1 if result.fields[self.after].below else 1]
        shared = result.model, [self.before, self.after], result.n_jobs
        return cells.rasters(cells.map(rise_and_fall, shared, "Change by tile"), names)

    def _repr_html_(self) -> str:
        return notebook_html(repr(self), self.areas)

    def __repr__(self) -> str:
        row = self.areas.iloc[0]
        change = area_estimate(row.change_km2, row.change_lower_km2, row.change_upper_km2)
        return (
            f"From {self.before} to {self.after} the area changed by {change.value}; "
            f"{self.level * 100:g}% interval {change.interval} ({row.verdict})"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointExceedance(Exceedance):
    """Where, and over how much area, any or all of several fields are beyond their limits.

    Attributes
    ----------
    thresholds : dict of str to float
        Each field's limit, in its data units.
    rule : "any" or "all"
        Whether one field beyond its limit is enough, or all must be.
    fields : dict of str to Exceedance
        Each field's own result, from the same realisations.
    n_jobs : int or None
        The number of workers, for the maps of `change`.
    probability, designated, areas, share_draws, area_draws, ranking : as in `Exceedance`
        They describe the joint event.
    level, notes, caveat, support, blocks, below, max_share, applicable, maps : as in `Exceedance`
        `below` is True if all limits are minima.
    model : JointKriging
        The model that gave these results.
    threshold : float
        NaN, since each field has its own.
    """

    thresholds: dict[str, float]
    rule: str
    fields: dict[str, Exceedance]
    n_jobs: int | None = None

    @cached_property
    def deciding(self) -> xr.DataArray:
        """The field most likely to be beyond its limit in each cell; for "all", the least likely.

        It is a (y, x) map of uint8: positions in ``attrs["names"]``, and 255 where not assessed.
        """
        sign = 1 if self.rule == "any" else -1
        first, *others = (own.ranking.probability for own in self.fields.values())
        best = sign * first
        positions = np.zeros(len(best), np.uint8)
        for position, probability in enumerate(others, 1):
            positions[sign * probability > best] = position
            np.maximum(best, sign * probability, out=best)
        raster = self.ranking.support.raster(positions, "deciding", 255)
        return raster.assign_attrs(names=list(self.fields))

    def volumes(self, thicknesses: Mapping[str, float] | Sequence[float]) -> pd.DataFrame:
        """Add up the volume beyond the limit over fields that are depth layers.

        The layers are added within each realisation, so the interval allows for their correlation.

        Parameters
        ----------
        thicknesses : dict of str to float, or list of float
            In metres, for some layers by name, or for all in the order of `fields`.

        Returns
        -------
        DataFrame
            A row per zone, of which the first is "all": ``zone``, ``total_m3``, ``volume_m3``,
            ``volume_lower_m3`` and ``volume_upper_m3``.
        """
        layers = self._checked_thicknesses(thicknesses)
        factors = np.array(list(layers.values())) * _M2_PER_KM2
        drawn = np.tensordot(factors, [self.fields[name].area_draws for name in layers], 1)
        lower, upper = interval(drawn, self.level)
        columns = {
            "zone": self.areas.zone,
            "total_m3": self.areas.total_km2 * factors.sum(),
            "volume_m3": factors @ [self.fields[name].areas.area_km2 for name in layers],
            "volume_lower_m3": lower,
            "volume_upper_m3": upper,
        }
        return pd.DataFrame(columns)

    def change(self, before: str | None = None, after: str | None = None) -> Change:
        """Compare two fields that are periods.

        The difference is taken within each realisation, so what the periods share cancels.

        Parameters
        ----------
        before, after : str, optional
            The names of the two fields. Default: the first and the last in `fields`.

        Returns
        -------
        Change
            The change in area by zone, and maps of where the values improved or worsened.
        """
        names = list(self.fields)
        before = self._known(names[0] if before is None else before)
        after = self._known(names[-1] if after is None else after)
        if before == after:
            raise InputError(f"A change needs two different fields, but both are {before!r}.")
        if self.fields[before].below != self.fields[after].below:
            raise InputError(
                f"Of {before!r} and {after!r}, one has a minimum and one a maximum, so neither can "
                "be the other's later state. Give both the same `below`."
            )
        earlier, later = (self.fields[name].areas.area_km2.to_numpy() for name in (before, after))
        drawn = np.diff(
            np.array([self.fields[name].area_draws for name in (before, after)]), axis=0
        )[0]
        lower, upper = interval(drawn, self.level)
        whole = self.areas.total_km2.where(self.areas.total_km2 > 0).to_numpy()
        columns = {
            "zone": self.areas.zone,
            "before_km2": earlier,
            "after_km2": later,
            "change_km2": later - earlier,
            "change_lower_km2": lower,
            "change_upper_km2": upper,
            "change_share": (later - earlier) / whole,
            "change_share_lower": lower / whole,
            "change_share_upper": upper / whole,
            "probability_decrease": np.where(whole > 0, np.mean(drawn < 0, axis=0), np.nan),
            "verdict": np.select([upper < 0, lower > 0], ["smaller", "larger"], "undecided"),
        }
        return Change(before, after, pd.DataFrame(columns), self.level, self)

    def plot(self, ax: "Axes | None" = None, unit: str | None = None) -> "Axes":
        return plot_probability(self.probability, self.region, self._limits, ax, self.side)

    def plot_area(self, ax: "Axes | None" = None, unit: str | None = None) -> "Axes":
        row = self.areas.iloc[0]
        draws = self.share_draws * row.total_km2
        ends = row.area_lower_km2, row.area_upper_km2
        return plot_area_draws(draws, row.area_km2, ends, self.level, self._limits, ax, self.side)

    @property
    def side(self) -> str:
        """The word for the affected side: "above", "below", or "beyond" if the fields differ."""
        sides = {own.side for own in self.fields.values()}
        return sides.pop() if len(sides) == 1 else "beyond"

    @property
    def _limits(self) -> str:
        return "any limit" if self.rule == "any" else "all limits"

    def _known(self, name: str) -> str:
        if name not in self.fields:
            raise InputError(f"The result has no field {name!r}. {suggestion(name, self.fields)}")
        return name

    def _checked_thicknesses(self, thicknesses: Any) -> dict[str, float]:
        if isinstance(thicknesses, pd.Series):
            thicknesses = thicknesses.to_dict()
        if not isinstance(thicknesses, Mapping) and np.shape(thicknesses) == (len(self.fields),):
            thicknesses = dict(zip(self.fields, thicknesses, strict=True))
        if not isinstance(thicknesses, Mapping) or not thicknesses:
            raise InputError(
                f"thicknesses must be a dict by layer, or a list with a number for each of "
                f"{listing(self.fields)}, not {thicknesses!r}."
            )
        for name, thickness in thicknesses.items():
            require_positive(f"The thickness of {self._known(name)!r}", thickness)
        return dict(thicknesses)

    def __repr__(self) -> str:
        row = self.areas.iloc[0]
        area = area_estimate(row.area_km2, row.area_lower_km2, row.area_upper_km2)
        share = share_estimate(row.share, row.share_lower, row.share_upper)
        limits = listing(f"{name} {limit:g}" for name, limit in self.thresholds.items())
        caveat = f". {self.caveat}" if self.caveat else ""
        return (
            f"{self.side.capitalize()} {self._limits} ({limits}): {area.value} ({share.value}); "
            f"{self.level * 100:g}% interval {area.interval} ({share.interval}){caveat}"
        )
