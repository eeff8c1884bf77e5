"""A designated region, with its outlines and the share of each parcel that lies in it."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio.features
import shapely
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.exceedance.support import Support
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.grid.overlaps import cell_overlaps
from geostat_assess.io.features import read_features
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.maps import plot_region

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Region:
    """A designated region, with the areas that it is expected to misclassify.

    Attributes
    ----------
    rule : str
        The rule that chose it; see `region` in `map_exceedance`.
    lowest_probability : float
        The lowest exceedance probability inside the region; NaN if the region is empty.
    area_km2 : float
        The area of the region.
    false_positive_km2 : float
        Expected area inside that does not exceed the threshold.
    false_negative_km2 : float
        Expected area outside that exceeds it.
    notes : list of str
        Cautions about the region.
    inside : bool array of shape (assessed cells,) or (polygons,)
        Whether each belongs to the region. `raster` gives this as a map.
    support : Support
        The cells or polygons that `inside` refers to.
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
        """The region as a (y, x) map of uint8: 1 inside, 0 outside, 255 where not assessed."""
        return self.support.raster(self.inside.view(np.uint8), "region", 255)

    def polygons(self) -> gpd.GeoDataFrame:
        """Trace the outlines of the region.

        Returns
        -------
        GeoDataFrame
            A row per connected piece, with ``rule``, ``support`` and ``area_km2``, in the grid's
            CRS. With polygon support, the rows are the designated polygons.
        """
        if self.support.polygons is not None:
            pieces = self.support.polygons[self.inside].reset_index(drop=True)
        else:
            values = self.raster.values
            transform = grid_transform(self.raster)
            traced = rasterio.features.shapes(values, values == 1, transform=transform)
            shapes = shapely.make_valid([shapely.geometry.shape(outline) for outline, _ in traced])
            pieces = gpd.GeoDataFrame(geometry=list(shapes), crs=self.raster.rio.crs)
        to_km2 = self.support.cell_km2 / np.abs(self.support.cells.step).prod()
        return pieces.assign(
            rule=self.rule, support=self.support.name, area_km2=pieces.area * to_km2
        )

    def parcels(self, parcels: Any, field: str | None = None, share: float = 0.2) -> pd.DataFrame:
        """Compute the share of each parcel that lies inside the region.

        Parameters
        ----------
        parcels : path or GeoDataFrame
            The parcels' polygons.
        field : str, optional
            The attribute that names the parcels. Default: they are numbered.
        share : float
            Flag the parcels with at least this share inside. Above 0 and at most 1.

        Returns
        -------
        DataFrame
            A row per parcel: ``parcel``, ``area_km2``, ``share_assessed``, ``share_inside`` and
            ``flagged``. Both shares are of the parcel's whole area.
        """
        exact = self.polygons().geometry.to_numpy() if self.support.polygons is not None else None
        return parcel_table(parcels, field, share, self.raster, self.support.cell_km2, exact)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Map the region within the assessed area.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return plot_region(self.raster, self.rule, ax)

    def _repr_html_(self) -> str:
        names = "lowest_probability", "area_km2", "false_positive_km2", "false_negative_km2"
        table = pd.DataFrame([{name: getattr(self, name) for name in names}])
        return notebook_html(f"Region ({self.rule})", table, self.notes)


def require_share(share: object) -> None:
    """Refuse a share that is not a fraction."""
    if not (isinstance(share, Real) and 0 < float(share) <= 1):
        raise InputError(
            f"A parcel's share must be above 0 and at most 1, such as 0.2, not {share!r}."
        )


def parcel_table(
    parcels: Any,
    field: str | None,
    share: float,
    region: xr.DataArray,
    cell_km2: float,
    outlines: np.ndarray | None,
) -> pd.DataFrame:
    """Intersect the parcels with the region's cells or, for polygon support, its `outlines`."""
    require_share(share)
    features = read_features(parcels, region.rio.crs, field, grid=region.to_dataset())
    shapes = features.geometry.to_numpy()
    transform = grid_transform(region)
    areas = shapely.area(shapes)
    parcel, cell, covered = cell_overlaps(shapes, region)
    state = region.values.ravel()[cell]
    covered = covered * abs(transform.determinant) / areas[parcel]
    inside, assessed = (
        np.bincount(parcel, covered * m, len(shapes)) for m in (state == 1, state <= 1)
    )
    if outlines is not None:
        merged = shapely.get_parts(shapely.union_all(outlines))
        parcel, part = shapely.STRtree(merged).query(shapes, "intersects")
        common = shapely.area(shapely.intersection(shapes[parcel], merged[part]))
        inside = np.bincount(parcel, common, len(shapes)) / areas
    table = {
        "parcel": features["name"].to_numpy(),
        "area_km2": areas * cell_km2 / abs(transform.determinant),
        "share_assessed": assessed.round(9),
        "share_inside": inside.round(9),
        "flagged": inside.round(9) >= share,
    }
    return pd.DataFrame(table)
