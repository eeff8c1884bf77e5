"""The table of areas by zone.

Add up cells by zone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import betaincinv

from geostat_assess.exceedance.support import Parts, Support
from geostat_assess.grid.cells import Cells, layer
from geostat_assess.grid.storage import WINDOW_CELLS
from geostat_assess.model.random_field import RandomField
from geostat_assess.notes import Note
from geostat_assess.parallel import slices
from geostat_assess.samples.locations import likelihood_weights


@dataclass(frozen=True)
class Zones:
    """The zones of the assessed cells, led by "all".

    Cells carry a code, and each code belongs to any number of zones, which may thus overlap.
    """

    names: list[str]
    codes: np.ndarray  # (cells,), 0 for no zone
    membership: sparse.csr_array  # (zones, codes)

    @classmethod
    def of(cls, grid: xr.Dataset, cells: Cells) -> "Zones":
        """Read the ``zone`` variable: as `read_grid` makes it, or any layer of labels."""
        names, members, codes = [], [], np.full(cells.count, -1, np.int8)
        if "zone" in grid:
            codes, attrs = layer(grid, "zone").values[cells.assessed], grid["zone"].attrs
            if "names" in attrs:
                names, codes = list(attrs["names"]), np.nan_to_num(codes, False, nan=-1)
            else:
                codes, labels = pd.factorize(codes, sort=True)
                names = [f"{n:.15g}" if isinstance(n, float) else str(n) for n in labels]
            members = attrs.get("members", [[zone] for zone in range(len(names))])
        pairs = [(0, code) for code in range(len(members) + 1)]
        pairs += [(zone + 1, code + 1) for code, zones in enumerate(members) for zone in zones]
        shape = len(names) + 1, len(members) + 1
        membership = sparse.csr_array((np.ones(len(pairs)), np.transpose(pairs)), shape)
        named = [name if name != "all" else "all (zone)" for name in names]
        return cls(["all", *named], (codes + 1).astype(np.min_scalar_type(shape[1])), membership)

    def total(self, parts: Parts, values: np.ndarray) -> np.ndarray:
        """Sum in each zone of the area, in cells, times one value per unit."""
        codes, values = self.codes[parts.cells], values[parts.units]
        by_code = np.zeros(self.membership.shape[1])
        for some in slices(len(codes), WINDOW_CELLS):
            by_code += np.bincount(codes[some], parts.sizes[some] * values[some], len(by_code))
        return self.membership @ by_code

    def nearest_sample(self, cells: Cells, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per zone, its number of sampled locations, and if none the distance to the nearest."""
        holding = cells.containing(samples)
        codes = self.codes[holding[holding >= 0]].astype(int)
        counts = self.membership @ np.bincount(codes, minlength=self.membership.shape[1])
        empty, tree = self.membership.T @ (counts == 0) > 0, KDTree(samples)
        by_code = np.full(len(empty), np.nan)
        for rows in cells.tiles:
            codes = self.codes[cells.numbers(rows)]
            asked = empty[codes]
            np.fmin.at(by_code, codes[asked], tree.query(cells.points_of(rows)[asked])[0])
        parts = np.split(by_code[self.membership.indices], self.membership.indptr[1:-1])
        distances = np.array([np.fmin.reduce(part, initial=np.nan) for part in parts])
        return counts.astype(int), np.where(counts > 0, 0.0, distances)


def area_table(
    zones: Zones,
    units: Support,
    probability: np.ndarray,
    inside: np.ndarray,
    drawn: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """The table for one threshold. A zone without cells has no area, and no share."""
    total, expected = _sizes(zones, units), zones.total(units.parts, probability)
    lower, upper = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
    whole, km2 = np.where(total > 0, total, np.nan), units.cell_km2
    return pd.DataFrame(
        {
            "zone": zones.names,
            "total_km2": total * km2,
            "area_km2": expected * km2,
            "area_lower_km2": lower * km2,
            "area_upper_km2": upper * km2,
            "share": expected / whole,
            "share_lower": lower / whole,
            "share_upper": upper / whole,
            "region_km2": zones.total(units.parts, inside) * km2,
        }
    )


def with_what_samples_missed(
    drawn: np.ndarray,
    zones: Zones,
    units: Support,
    probability: np.ndarray,
    model: RandomField,
    threshold: float,
) -> tuple[np.ndarray, list[str]]:
    """The (realisations, zones) areas with room for what no sample hit, and a note if that is so.

    If none of n samples exceeds, their values say nothing of a hot spot that lies between them,
    however far below the threshold they are. Only their number does. So the upper half of the areas
    is raised to about that of Jeffreys' distribution for a count of 0 in n. The same holds for
    clean ground where all samples exceed, and for each stratum on its own.
    """
    levels = (drawn.argsort(axis=0, kind="stable").argsort(axis=0) + 0.5) / len(drawn)
    notes, widened = {}, drawn
    for part, survey in enumerate(model.surveys() if units.polygons is None else []):
        exceeding = survey.intervals.exceeding(threshold)
        sides = np.unique(exceeding[~np.isnan(exceeding)])
        if len(sides) != 1 or threshold < 0 <= survey.values.min():
            continue
        all_exceed, inside = bool(sides[0]), _cells_of_part(model, units.cells, part)
        count = likelihood_weights(survey.locations.points[exceeding == sides[0]]).sum()
        other_side = 1 - probability[inside] if all_exceed else probability[inside]
        # The count expects half a sample's share. The model may allow for some of that itself.
        lacking = 1 - other_side.sum() / max(len(other_side), 1) * 2 * (count + 1)
        outer = 1 - levels if all_exceed else levels
        shares = betaincinv(0.5, count + 0.5, outer) * (outer > 0.5) * max(lacking, 0)
        widened = widened + (-1 if all_exceed else 1) * shares * zones.total(units.parts, inside)
        where = " of a stratum" if len(model.surveys()) > 1 else ""
        which, what = ("Every", "clean ground") if all_exceed else ("No", "hot spots")
        notes[all_exceed] = Note(
            f"{which} sample{where} exceeds {threshold:g}. The interval allows for {what} between "
            "the samples, which the map cannot place.",
            "missed by the samples",
            caution=True,
        )
    return widened.clip(0, _sizes(zones, units)) if notes else drawn, list(notes.values())


def _cells_of_part(model: RandomField, cells: Cells, part: int) -> np.ndarray:
    if len(model.surveys()) == 1:
        return np.ones(cells.count, dtype=bool)
    return np.concatenate([model.part_of(cells.table_of(rows)) == part for rows in cells.tiles])


def _sizes(zones: Zones, units: Support) -> np.ndarray:
    return zones.total(units.parts, np.broadcast_to(1.0, len(units.sizes)))
