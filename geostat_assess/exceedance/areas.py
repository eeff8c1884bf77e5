"""The table of areas by zone."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from geostat_assess.exceedance.support import Support
from geostat_assess.exceedance.zones import Zones
from geostat_assess.model.random_field import RandomField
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


def with_missed_hot_spots(
    drawn: np.ndarray, zones: Zones, units: Support, model: RandomField, threshold: float
) -> tuple[np.ndarray, list[str]]:
    """The (realisations, zones) areas, with room for what no sample hit, and a note if that is so.

    If none of n samples exceeds, their values say nothing of a hot spot that lies between them,
    however far below the threshold they are. Only their number does. So the upper half of the areas
    is at least that of Jeffreys' distribution for a count of 0 in n.
    """
    training = model.survey_
    exceeding = training.intervals.exceeding(threshold)
    if units.name != "point" or (exceeding == 1).any() or not (exceeding == 0).any():
        return drawn, []
    count = likelihood_weights(training.locations.points[exceeding == 0]).sum()
    levels = (np.arange(len(drawn)) + 0.5) / len(drawn)
    shares = betaincinv(0.5, count + 0.5, levels) * (levels > 0.5)
    ranks = drawn.argsort(axis=0, kind="stable").argsort(axis=0)
    note = (
        f"No sample exceeds {threshold:g}. The interval allows for hot spots that lie between the "
        "samples, and the map cannot say where those would be."
    )
    return np.maximum(drawn, shares[ranks] * _sizes(zones, units)), [note]


def _sizes(zones: Zones, units: Support) -> np.ndarray:
    return zones.total(units.parts, np.broadcast_to(1.0, len(units.sizes)))
