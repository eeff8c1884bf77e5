"""The table of areas by zone."""

import numpy as np
import pandas as pd

from geostat_assess.exceedance.support import Support
from geostat_assess.exceedance.zones import Zones


def area_table(
    zones: Zones,
    units: Support,
    probability: np.ndarray,
    inside: np.ndarray,
    drawn: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """The table for one threshold. A zone without cells has no area, and no share."""
    total, expected = (
        zones.total(units.parts, v) for v in (np.broadcast_to(1.0, len(inside)), probability)
    )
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
