"""The places at which a new sample can be taken: cells, accessible land, or given points."""

from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, listing
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.io.candidates import read_candidates
from geostat_assess.io.spatial.polygons import covered_cells
from geostat_assess.notes import Note
from geostat_assess.planning.land import Land, along_curve, in_proportion
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.mix_ups import box_around, box_text

_MOST_CELLS = 1_000_000
_SAME_PLACE = 2.0  # metres, or half a cell if that is less
_CROWD = 6  # crowding is measured by the distance to the candidate of this rank
_EVEN_SHARE = 0.5  # every candidate gets this share of the mean importance on top of its own


@dataclass(frozen=True)
class Candidates:
    """Distinct places in the assessed area at which there is no sample yet."""

    points: np.ndarray  # (n, 2)
    cells: np.ndarray  # the number of the cell that holds each
    names: np.ndarray | None  # None unless the user gave points
    polygons: gpd.GeoDataFrame | None  # the accessible land, with its names
    notes: list[str]

    @classmethod
    def of(
        cls, source: Any, grid: xr.Dataset, cells: Cells, sampled: np.ndarray, count: int
    ) -> "Candidates":
        """Read the argument `candidates`. At least `count` places must be without a sample."""
        given = None if source is None else read_candidates(source, grid)
        tolerance = min(_SAME_PLACE / metres_per_unit(grid), np.abs(cells.step).min() / 2)
        if given is None or shapely.get_dimensions(given.geometry.to_numpy()).any():
            found = _on_land(given, cells, sampled)
        else:
            found = _at_points(given, cells, tolerance)
        found = found._without(
            KDTree(sampled).query(found.points)[0] <= tolerance, "already have a sample"
        )
        if count > len(found.points):
            remedy = "choose a finer resolution" if found.names is None else "give more candidates"
            problem = (
                f"{count:,} new samples were asked for, but there are only {len(found.points):,} "
                f"places to choose from. Ask for fewer, or {remedy}."
            )
            raise InputError(" ".join([problem, *found.notes]))
        return found

    def shortlist(self, land: Land, size: int, random: np.random.Generator) -> np.ndarray:
        """The positions of up to `size` candidates, spread evenly but denser on doubtful land.

        They are shuffled, so that candidates of equal merit are not chosen side by side.
        """
        kept = along_curve(self.points)
        if len(kept) > size:
            importance = land.importance[self.cells[kept]]
            if self.names is not None or self.polygons is not None:
                # A lone candidate stands for more land than one among many, and must not be lost.
                importance *= KDTree(self.points).query(self.points[kept], [_CROWD])[0][:, 0] ** 2
            importance += _EVEN_SHARE * importance.mean()
            kept = kept[np.unique(in_proportion(importance, size, random))]
        return random.permutation(kept)

    def table_of(self, rows: np.ndarray, land: Land) -> pd.DataFrame:
        """The coordinates of the candidates in `rows`, with the covariates of their cells."""
        x, y = self.points[rows].T
        return land.cells.table_at(self.cells[rows]).assign(x=x, y=y)

    def names_of(self, rows: np.ndarray) -> np.ndarray | None:
        """The names of some candidates, or of the polygons in which they lie."""
        if self.polygons is None:
            return None if self.names is None else self.names[rows]
        nearest = self.polygons.sindex.nearest(shapely.points(self.points[rows]), return_all=False)
        return self.polygons["name"].to_numpy()[nearest[1]]

    def _without(self, rows: np.ndarray, reason: str) -> "Candidates":
        """Drop some candidates. If they were given one by one, a note says so."""
        kept = replace(self, points=self.points[~rows], cells=self.cells[~rows])
        if self.names is None or not rows.any():
            return kept
        note = Note(
            f"Candidates that {reason} were left out ({rows.sum():,}): "
            f"{listing(self.names[rows])}.",
            f"candidates that {reason}",
        )
        return replace(kept, names=self.names[~rows], notes=[*self.notes, note])


def _at_points(given: gpd.GeoDataFrame, cells: Cells, tolerance: float) -> Candidates:
    points = shapely.get_coordinates(given.geometry.to_numpy())
    names = given["name"].to_numpy()
    found = Candidates(points, cells.containing(points), names, None, given.attrs["notes"])
    _require_inside(found.cells >= 0, points, cells)
    found = found._without(found.cells < 0, "lie outside the assessed area")
    repeated = np.ones(len(found.points), dtype=bool)
    distinct = np.sort(np.unique(Locations.of(found.points).of_row, return_index=True)[1])
    close = KDTree(found.points[distinct]).query_pairs(tolerance, output_type="ndarray")
    repeated[np.delete(distinct, close[:, 1])] = False
    return found._without(repeated, "repeat the location of another")


def _on_land(polygons: gpd.GeoDataFrame | None, cells: Cells, sampled: np.ndarray) -> Candidates:
    """The centres of the cells without a sample, and a point in each polygon too small for one."""
    shapes = None if polygons is None else shapely.get_parts(polygons.geometry.to_numpy())
    free = np.ones(cells.count, dtype=bool)
    if shapes is not None:
        free = covered_cells(shapes, cells.frame)[cells.assessed]
    holding = cells.containing(sampled)
    free[holding[holding >= 0]] = False
    numbers = np.flatnonzero(free)
    free[numbers] = np.arange(len(numbers)) % (1 + len(numbers) // _MOST_CELLS) == 0
    points = np.concatenate([cells.points_of(r)[free[cells.numbers(r)]] for r in cells.tiles])
    if polygons is None or shapes is None:
        return Candidates(points, np.flatnonzero(free), None, None, [])
    served = shapely.STRtree(shapely.points(points)).query(shapes, "intersects")[0]
    inner = shapely.get_coordinates(shapely.point_on_surface(np.delete(shapes, served)))
    points = Locations.of(np.r_[points, inner]).points
    numbers = cells.containing(points)
    _require_inside(numbers >= 0, points, cells)
    found = Candidates(points, numbers, None, polygons, polygons.attrs["notes"])
    return found._without(numbers < 0, "lie outside the assessed area")


def _require_inside(inside: np.ndarray, points: np.ndarray, cells: Cells) -> None:
    if not inside.any():
        area = box_around(cells.frame.x.values, cells.frame.y.values)
        raise InputError(
            f"None of the candidates lies in the assessed area. They span "
            f"{box_text(box_around(*points.T))}, and the grid spans {box_text(area)}. Check their "
            "CRS and the order of their coordinates, or assess a larger area."
        )
