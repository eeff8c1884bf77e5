"""Named zones on a grid, which may overlap."""

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import listing
from geostat_assess.grid.storage import Layer
from geostat_assess.io.names import lookalike_notes
from geostat_assess.io.polygons import Polygons, burn

FIELD_OPTION = "zone_field= (--zone-field on the command line)"


def zone_variable(
    layer: Polygons, field: str | None, grid: xr.Dataset
) -> tuple[xr.Variable, list[str]]:
    """A code for each cell's set of zones, or -1, and notes on overlapping and empty zones."""
    labels, names = layer.labels(field, FIELD_OPTION)
    rows = pd.Series(labels).groupby(labels).indices
    groups = [layer.shapes[rows[name]] for name in names]
    codes = np.full((grid.sizes["y"], grid.sizes["x"]), -1, dtype="int32")
    members = [[zone] for zone in range(len(names))]
    empty = []
    for zone, (window, cells) in enumerate(burn(groups, grid)):
        before, inverse = np.unique(codes[window][cells], return_inverse=True)
        after = np.full(len(before), zone)
        after[before >= 0] = len(members) + np.arange((before >= 0).sum())
        members += [[*members[code], zone] for code in before[before >= 0]]
        codes[window][cells] = after[inverse]
        if not cells.any():
            empty.append(names[zone])
    notes = [f"Zones that hold no cell centre: {listing(empty)}."] if empty else []
    notes += lookalike_notes(names, layer.path.name)
    if shared := int((codes >= len(names)).sum()):
        notes.append(f"Zones overlap in {shared:,} cells, which count for each of their zones.")
    stored = Layer(codes.shape, codes.dtype)
    stored[0:] = codes
    return stored.variable({"names": names, "members": members}), notes
