"""Rasterise named zones, which may overlap, onto a grid."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geostat_assess.errors import listing
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.grid.storage import Layer
from geostat_assess.io.names import lookalike_notes
from geostat_assess.io.spatial.polygons import Polygons, burn
from geostat_assess.notes import Note

FIELD_OPTION = "zone_field= (--zone-field on the command line)"
_OUTLINES = "outlines"  # the key in the variable's encoding


def zone_variable(
    layer: Polygons, field: str | None, grid: xr.Dataset
) -> tuple[xr.Variable, list[str]]:
    """Give each cell a code for its set of zones, or -1, and return notes on doubtful zones."""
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
    notes: list[str] = []
    if empty:
        text = f"Zones that hold no cell centre: {listing(empty)}."
        notes.append(Note(text, "empty zones", caution=True))
    notes += lookalike_notes(names, layer.path.name)
    if split := _split_zones(layer, labels, abs(grid_transform(grid).a)):
        text = (
            f"Features of {layer.path.name} that share a name but lie apart count as one zone: "
            f"{listing(map(repr, split))}. To keep them apart, give several fields, as in "
            f"COUNTY,STATE, to {FIELD_OPTION}."
        )
        notes.append(Note(text, "split zones", caution=True))
    if shared := int((codes >= len(names)).sum()):
        notes.append(f"Zones overlap in {shared:,} cells, which count for each of their zones.")
    stored = Layer(codes.shape, codes.dtype)
    stored[0:] = codes
    variable = stored.variable({"names": names, "members": members})
    variable.encoding[_OUTLINES] = [shapely.multipolygons(group).wkb for group in groups]
    return variable, notes


def zone_polygons(grid: xr.Dataset) -> gpd.GeoDataFrame | None:
    """The name and the polygons of each zone of a grid from `read_grid`, or None if it has none."""
    if "zone" not in grid:
        return None
    shapes = shapely.from_wkb(grid["zone"].encoding[_OUTLINES])
    # The polygons of one name may touch or overlap, which the parts of a valid shape may not.
    for zone in np.flatnonzero(~shapely.is_valid(shapes)):
        parts = shapely.make_valid(shapely.get_parts(shapes[zone]))
        shapes[zone] = shapely.union_all(parts).buffer(0)
    return gpd.GeoDataFrame(
        {"zone": grid["zone"].attrs["names"]}, geometry=shapes, crs=grid.rio.crs
    )


def _split_zones(layer: Polygons, labels: np.ndarray, cell: float) -> list[str]:
    """Return the names of zones whose features are separated by gaps of more than one cell.

    The parts of one feature, such as a district's islands, always count as connected.
    """
    feature = layer.attributes.index.to_numpy()
    repeated = pd.Series(feature).groupby(labels).transform("nunique").to_numpy() > 1
    if not repeated.any():
        return []
    shapes, labels, feature = layer.shapes[repeated], labels[repeated], feature[repeated]
    first, second = shapely.STRtree(shapes).query(shapes, "dwithin", cell)
    alike = labels[first] == labels[second]
    count = feature.max() + 1
    pairs = feature[first[alike]], feature[second[alike]]
    links = sparse.coo_array((np.ones(alike.sum()), pairs), (count, count))
    cluster = connected_components(links, directed=False)[1][feature]
    clusters = pd.Series(cluster).groupby(labels).nunique()
    return clusters.index[clusters > 1].tolist()
