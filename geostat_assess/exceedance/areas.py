"""The table of areas by zone."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from geostat_assess.exceedance.support import Support
from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells
from geostat_assess.model.random_field import RandomField
from geostat_assess.notes import Note
from geostat_assess.samples.declustering import likelihood_weights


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
