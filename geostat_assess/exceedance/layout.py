"""The ground that a map assesses: its cells, zones and support, and any counts on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.errors import listing
from geostat_assess.exceedance.coarse import CoarseGrid, stride_for
from geostat_assess.exceedance.exposure import Counts
from geostat_assess.exceedance.support import Parts, Support, is_point, points_per_side
from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.model.random_field import RandomField
from geostat_assess.notes import Note
from geostat_assess.validation.applicability import SampledDomain

# A random survey leaves up to about 5% of the land beyond the samples, and more of a single zone.
_MUCH_OF_ALL = 0.1
_MUCH_OF_A_ZONE = 0.25


@dataclass(frozen=True)
class Layout:
    """Everything about a map that is settled before any probability is computed."""

    support: Support
    zones: Zones
    coarse: CoarseGrid | None  # None if every cell is simulated
    counted: Parts | None  # the support's parts, with their counts as sizes; None without weights
    applicable: xr.DataArray  # see `Exceedance`
    sampling: dict[str, np.ndarray]  # the columns of the areas that describe each zone's samples
    notes: list[str]

    @classmethod
    def of(
        cls,
        model: RandomField,
        grid: xr.Dataset,
        support: Any = "point",
        coarsen: int | str = "auto",
        weights: Any = None,
    ) -> "Layout":
        """Interpret these arguments of `map_exceedance`."""
        cells = Cells.of(grid, model)
        stride = stride_for(cells.assessed, coarsen, is_point(support))
        zones = Zones.of(grid, cells)
        counts = None if weights is None else Counts.of(weights, grid, cells)
        coarse = CoarseGrid.of(cells, zones, stride, counts) if stride > 1 else None
        side = points_per_side(cells, model.locations_) if coarsen == "auto" and not coarse else 1
        targets = coarse.targets if coarse else None
        resolved = Support.of(support, cells, model, targets, side, coarsen == "auto")
        samples, distances = zones.nearest_sample(cells, model.locations_)
        applies = _applies(model, cells)
        by_cell = resolved.parts._replace(blocks=resolved.parts.cells)
        area = zones.sizes(by_cell)
        beyond = zones.total(by_cell, ~applies) / np.where(area > 0, area, np.nan)
        sampling = {
            "samples": samples,
            "nearest_sample_m": distances * metres_per_unit(grid),
            "share_not_applicable": beyond,
        }
        tiles = ((rows, applies[None, cells.numbers(rows)]) for rows in cells.tiles)
        applicable = cells.rasters(tiles, ["applicable"], np.float32)["applicable"]
        notes = cells.notes + resolved.notes + _beyond_notes(zones.names, beyond)
        counted = None
        if counts is not None:
            counted = counts.on(resolved)
            notes += counts.notes(counted)
        return cls(resolved, zones, coarse, counted, applicable, sampling, notes)

    @property
    def measures(self) -> list[Parts]:
        """What is added up over affected ground: its area in cells, and then any counts."""
        return [self.support.parts] + ([] if self.counted is None else [self.counted])

    @cached_property
    def totals(self) -> np.ndarray:
        """Each measure's total in each zone, of shape (measures, 1, zones)."""
        return np.array([[self.zones.sizes(parts)] for parts in self.measures])

    def zone_means(self, sums: np.ndarray) -> np.ndarray:
        """Divide sums over the zones by their areas in cells. A zone without cells gets NaN."""
        area = self.totals[0]
        return sums / np.where(area > 0, area, np.nan)


def _applies(model: RandomField, cells: Cells) -> np.ndarray:
    """Whether the samples represent each cell. A single location represents none."""
    applies = np.zeros(cells.count, dtype=bool)
    if len(model.locations_) > 1:
        shared = (SampledDomain.of(model),)
        for rows, inside in cells.map(SampledDomain.contains, shared, "Where the map applies"):
            applies[cells.numbers(rows)] = inside
    return applies


def _beyond_notes(names: list[str], beyond: np.ndarray) -> list[str]:
    """Warn if much of the assessed area, or of some zones, lies beyond the samples."""
    zones = [name for name, share in zip(names, beyond, strict=True) if share >= _MUCH_OF_A_ZONE]
    zones = [name for name in zones if name != names[0]]
    if beyond[0] < _MUCH_OF_ALL and not zones:
        return []
    also = f" So does at least a quarter of these zones: {listing(zones)}." if zones else ""
    return [
        Note(
            f"{beyond[0]:.1%} of the assessed area lies beyond the samples, in distance or in its "
            f"covariates, so no sample can confirm the results there.{also}",
            "not applicable",
            caution=True,
        )
    ]
