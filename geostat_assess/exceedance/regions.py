"""From probabilities to a designated region.

Every region takes the units in the order of falling probability. The rules differ in where they
stop.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio.features
import shapely
import xarray as xr

from geostat_assess.errors import InputError, require_positive, suggestion
from geostat_assess.exceedance.parcels import parcel_table
from geostat_assess.exceedance.support import Support
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.maps import plot_region

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RULES = ("area-true", "inner", "outer")


def cutoff_of(rule: str) -> float | None:
    """The probability cut-off of "cutoff=P" or "cost=RATIO", or None for one of `RULES`."""
    if rule in RULES:
        return None
    kind, _, text = (part.strip() for part in str(rule).partition("="))
    try:
        number = float(text)
    except ValueError:
        kind = ""
    if kind == "cost":
        require_positive("The cost of a false negative over that of a false positive", number)
        return 1 / (1 + number)
    if kind == "cutoff" and 0 <= number <= 1:
        return number
    hint = suggestion(rule, [*RULES, "cutoff=0.5", "cost=3"])
    raise InputError(f"region={rule!r} is not a rule; a cut-off lies between 0 and 1. {hint}")


@dataclass(frozen=True, eq=False)
class Region:
    """A designated region and the errors to expect of it.

    Attributes
    ----------
    rule : str
    lowest_probability : float
        Of the units inside; NaN if there are none.
    area_km2 : float
    false_positive_km2 : float
        Expected area inside that does not exceed the threshold.
    false_negative_km2 : float
        Expected area outside that does.
    """

    rule: str
    lowest_probability: float
    area_km2: float
    false_positive_km2: float
    false_negative_km2: float
    notes: list[str]
    inside: np.ndarray = field(repr=False)
    support: Support = field(repr=False)

    @cached_property
    def raster(self) -> xr.DataArray:
        """uint8: 1 inside, 0 outside, 255 where not assessed."""
        return self.support.raster(self.inside.astype(np.uint8), "region", 255)

    def polygons(self) -> gpd.GeoDataFrame:
        """The region's connected pieces, or its polygons if those are the support."""
        if self.support.polygons is not None:
            pieces = self.support.polygons[self.inside].reset_index(drop=True)
        else:
            values, transform = self.raster.values, grid_transform(self.raster)
            traced = rasterio.features.shapes(values, values == 1, transform=transform)
            shapes = shapely.make_valid([shapely.geometry.shape(outline) for outline, _ in traced])
            pieces = gpd.GeoDataFrame(geometry=list(shapes), crs=self.raster.rio.crs)
        per_unit = self.support.cell_km2 / np.abs(self.support.cells.step).prod()
        return pieces.assign(
            rule=self.rule, support=self.support.name, area_km2=pieces.area * per_unit
        )

    def parcels(self, parcels: Any, field: str | None = None, share: float = 0.2) -> pd.DataFrame:
        """Each parcel's share inside the region, flagged where it is at least `share`.

        Parameters
        ----------
        parcels : path or GeoDataFrame
        field : str, optional
            Names the parcels. Default: their numbers.
        """
        exact = self.polygons().geometry.to_numpy() if self.support.polygons is not None else None
        return parcel_table(parcels, field, share, self.raster, self.support.cell_km2, exact)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Map the region within the assessed area."""
        return plot_region(self.raster, self.rule, ax)

    def _repr_html_(self) -> str:
        names = "lowest_probability", "area_km2", "false_positive_km2", "false_negative_km2"
        table = pd.DataFrame([{name: getattr(self, name) for name in names}])
        return notebook_html(f"Region ({self.rule})", table, self.notes)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The units by falling probability, and how far each realisation exceeds along them."""

    support: Support
    probability: np.ndarray
    order: np.ndarray
    first_below: np.ndarray  # per realisation, the first rank that does not exceed
    last_above: np.ndarray  # the last that does, or -1
    level: float

    def region(self, rule: str) -> Region:
        """The region under a rule."""
        count, ranked, sizes = self._count(rule), self.probability[self.order], self._sizes
        inside = np.zeros(len(ranked), dtype=bool)
        inside[self.order[:count]] = True
        areas = (
            sizes[:count].sum(),
            sizes[:count] @ (1 - ranked[:count]),
            sizes[count:] @ ranked[count:],
        )
        lowest = float(ranked[count - 1]) if count else math.nan
        notes = []
        if rule == "area-true" and np.sum(ranked[count:] == lowest) > 0.01 * count + 1:
            notes.append(
                f"{np.sum(ranked == lowest):,} cells share the probability {lowest:.2g} at the "
                "edge of the region, and the first of them were taken. The data do not say which "
                "exceed."
            )
        area, positive, negative = map(float, areas)
        return Region(rule, lowest, area, positive, negative, notes, inside, self.support)

    def trade_off(self, steps: int = 101) -> pd.DataFrame:
        """The area and the expected errors of the region at each cut-off from 0 to 1."""
        ranked, cutoffs = self.probability[self.order], np.linspace(0, 1, steps)
        counts = np.searchsorted(-ranked, -cutoffs, side="right")
        area, right = (np.append(0, np.cumsum(v)) for v in (self._sizes, self._sizes * ranked))
        errors = {
            "false_positive_km2": (area - right)[counts],
            "false_negative_km2": right[-1] - right[counts],
        }
        return pd.DataFrame({"cutoff": cutoffs, "area_km2": area[counts], **errors})

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self.support.sizes[self.order] * self.support.cell_km2

    def _count(self, rule: str) -> int:
        cutoff = cutoff_of(rule)
        if cutoff is not None:
            return int(np.sum(self.probability >= cutoff))
        if rule == "area-true":
            expected = self._sizes @ self.probability[self.order]
            return int(np.abs(np.append(0, np.cumsum(self._sizes)) - expected).argmin())
        # A fresh realisation passes the k-th most extreme of R with probability k / (R + 1).
        k = int((1 - self.level) * (len(self.first_below) + 1) + 1e-9)
        if rule == "inner":
            return int(np.sort(self.first_below)[k - 1]) if k else 0
        return int(np.sort(self.last_above)[-k]) + 1 if k else len(self.order)
