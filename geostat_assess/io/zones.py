"""Named zones on a grid, which may overlap."""

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, listing, suggestion
from geostat_assess.io.names import fold, lookalike_notes
from geostat_assess.io.polygons import Polygons, burn

FIELD_OPTION = "zone_field= (--zone-field on the command line)"


def zone_variable(
    layer: Polygons, field: str | None, grid: xr.Dataset
) -> tuple[xr.Variable, list[str]]:
    """A code for each cell's set of zones, or -1, and notes on overlapping and empty zones."""
    labels, names = _zone_names(layer, field)
    groups = [layer.shapes[labels == name] for name in names]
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
    return xr.Variable(("y", "x"), codes, {"names": names, "members": members}), notes


def _zone_names(layer: Polygons, field: str | None) -> tuple[np.ndarray, list[str]]:
    """Each polygon's name, and all names sorted: numbers by size, text by alphabet."""
    column = layer.attributes[_find_field(layer, field)]
    if pd.api.types.is_float_dtype(column) and (column % 1 == 0).all():
        column = column.astype("int64")
    labels = column.map(lambda name: str(name).strip())
    unnamed = column.index[(column.isna() | (labels == "")).to_numpy()].unique()
    if len(unnamed):
        raise InputError(
            f"{layer.path}, field {column.name!r}: feature {listing(unnamed + 1)} has no name. "
            f"Fill it in, or choose another field with {FIELD_OPTION}."
        )
    order = float if column.dtype.kind in "iuf" else str
    return labels.to_numpy(dtype=object), sorted(set(labels), key=order)


def _find_field(layer: Polygons, field: str | None) -> str:
    fields = list(layer.attributes.columns)
    if not fields:
        raise InputError(f"{layer.path} has no fields. Add one that names the zones.")
    matches = [name for name in fields if field is None or fold(name) == fold(field)]
    if field in fields or len(matches) == 1:
        return str(field if field in fields else matches[0])
    if field is None:
        raise InputError(
            f"Say which field of {layer.path} names the zones with {FIELD_OPTION}: "
            f"{listing(map(repr, fields), limit=30)}."
        )
    raise InputError(f"{layer.path} has no field {field!r}. {suggestion(field, fields)}")
