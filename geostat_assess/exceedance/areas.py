"""Add up the exceeding area in each zone, and tabulate it with its interval."""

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
    """The zones of the assessed cells. The first zone, "all", contains every cell.

    Each cell has a code, and each code belongs to any number of zones, so zones may overlap.
    """

    names: list[str]
    codes: np.ndarray  # (cells,), 0 for no zone
    membership: sparse.csr_array  # (zones, codes)

    @classmethod
    def of(cls, grid: xr.Dataset, cells: Cells) -> "Zones":
        """Read the ``zone`` variable: as `read_grid` makes it, or any layer of labels."""
        names = []
        members = []
        codes = np.full(cells.count, -1, np.int8)
        if "zone" in grid:
            codes = layer(grid, "zone").values[cells.assessed]
            attrs = grid["zone"].attrs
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
        """Sum area (in cells) times value over each zone. `values` has one per cell or polygon."""
        codes, values = self.codes[parts.cells], values[parts.blocks]
        by_code = np.zeros(self.membership.shape[1])
        for some in slices(len(codes), WINDOW_CELLS):
            by_code += np.bincount(codes[some], parts.sizes[some] * values[some], len(by_code))
        return self.membership @ by_code

    def nearest_sample(self, cells: Cells, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count each zone's sampled locations. If it has none, give the distance to the nearest."""
        holding = cells.containing(samples)
        codes = self.codes[holding[holding >= 0]].astype(int)
        counts = self.membership @ np.bincount(codes, minlength=self.membership.shape[1])
        empty = self.membership.T @ (counts == 0) > 0
        tree = KDTree(samples)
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
    support: Support,
    probability: np.ndarray,
    inside: np.ndarray,
    drawn: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """Tabulate the areas for one threshold. A zone without cells has area 0 and share NaN."""
    total = _sizes(zones, support)
    expected = zones.total(support.parts, probability)
    lower, upper = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
    whole = np.where(total > 0, total, np.nan)
    km2 = support.cell_km2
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
            "region_km2": zones.total(support.parts, inside) * km2,
        }
    )


def with_what_samples_missed(
    drawn: np.ndarray,
    zones: Zones,
    support: Support,
    probability: np.ndarray,
    model: RandomField,
    threshold: float,
) -> tuple[np.ndarray, list[str]]:
    """Widen the simulated areas, (realisations, zones), for hot spots that no sample hit.

    If none of n samples exceeds, a hot spot may still lie between them, however low their values
    are. Only the number of samples limits its size. The upper half of the simulated areas is
    therefore raised to about the quantiles of the Jeffreys posterior for 0 exceedances in n.
    Likewise the lower half is lowered if all samples exceed. Each stratum is treated separately.
    Returns the areas, and notes if they were widened.
    """
    levels = (drawn.argsort(axis=0, kind="stable").argsort(axis=0) + 0.5) / len(drawn)
    notes = {}
    widened = drawn
    for part, survey in enumerate(model.surveys() if support.polygons is None else []):
        exceeding = survey.intervals.exceeding(threshold)
        sides = np.unique(exceeding[~np.isnan(exceeding)])
        if len(sides) != 1 or threshold < 0 <= survey.values.min():
            continue
        all_exceed = bool(sides[0])
        # An undecided non-detect may well be clean, and a result such as ">100" may well exceed.
        leaning = survey.intervals.censored if all_exceed else survey.intervals.above
        if (leaning & np.isnan(exceeding)).any():
            continue
        inside = _cells_of_part(model, support.cells, part)
        count = likelihood_weights(survey.locations.points[exceeding == sides[0]]).sum()
        other_side = 1 - probability[inside] if all_exceed else probability[inside]
        # The Jeffreys posterior has a mean share of 0.5 / (count + 1). Add only the part of it
        # that the model's own probabilities do not already cover.
        lacking = 1 - other_side.sum() / max(len(other_side), 1) * 2 * (count + 1)
        outer = 1 - levels if all_exceed else levels
        shares = betaincinv(0.5, count + 0.5, outer) * (outer > 0.5) * max(lacking, 0)
        widened = widened + (-1 if all_exceed else 1) * shares * zones.total(support.parts, inside)
        where = " of a stratum" if len(model.surveys()) > 1 else ""
        which, what = ("Every", "clean ground") if all_exceed else ("No", "hot spots")
        notes[all_exceed] = Note(
            f"{which} sample{where} is known to exceed {threshold:g}. The interval allows for "
            f"{what} between the samples, which the map cannot place.",
            "missed by the samples",
            caution=True,
        )
    return widened.clip(0, _sizes(zones, support)) if notes else drawn, list(notes.values())


def _cells_of_part(model: RandomField, cells: Cells, part: int) -> np.ndarray:
    if len(model.surveys()) == 1:
        return np.ones(cells.count, dtype=bool)
    return np.concatenate([model.part_of(cells.table_of(rows)) == part for rows in cells.tiles])


def _sizes(zones: Zones, support: Support) -> np.ndarray:
    return zones.total(support.parts, np.broadcast_to(1.0, len(support.sizes)))
