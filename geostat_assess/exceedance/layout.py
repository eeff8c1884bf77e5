"""The ground that a map assesses: its cells, zones and support, and any counts on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.exceedance.coarse import CoarseGrid, stride_for
from geostat_assess.exceedance.exposure import Counts
from geostat_assess.exceedance.support import Parts, Support, is_point, points_per_side
from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.model.random_field import RandomField


@dataclass(frozen=True)
class Layout:
    """Everything about a map that is settled before any probability is computed."""

    support: Support
    zones: Zones
    coarse: CoarseGrid | None  # None if every cell is simulated
    counted: Parts | None  # the support's parts, with their counts as sizes; None without weights
    sampling: dict[str, np.ndarray]  # the columns `samples` and `nearest_sample_m` of the areas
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
        resolved = Support.of(support, cells, model, coarse.targets if coarse else None, side)
        samples, distances = zones.nearest_sample(cells, model.locations_)
        sampling = {"samples": samples, "nearest_sample_m": distances * metres_per_unit(grid)}
        notes = cells.notes + resolved.notes
        counted = None
        if counts is not None:
            counted = counts.on(resolved)
            notes += counts.notes(counted)
        return cls(resolved, zones, coarse, counted, sampling, notes)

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
