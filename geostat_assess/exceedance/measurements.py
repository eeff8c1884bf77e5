"""The measurements beside the map: which exceed a threshold, and which lie in the region."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import shapely

from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.regions import Region
from geostat_assess.io.samples.sample_set import Samples
from geostat_assess.samples.survey import Survey


def sample_table(
    samples: Samples, regions: Mapping[float, Region], below: bool = False
) -> pd.DataFrame:
    """The table of samples.csv: a row for each location, in the order of the file.

    `regions` holds the designated region of each threshold. The rows of one location count as
    their mean, as they do in the model. ``exceeds_<T>`` is missing where a detection limit leaves
    it open, and ``in_region_<T>`` where the location lies outside the assessed area. With `below`,
    "exceeds" means that the value lies under the threshold.
    """
    survey = Survey.checked(samples.X[["x", "y"]], samples.y, samples.censored, samples.above)
    locations = survey.locations
    known = survey.intervals
    first_rows = np.unique(locations.of_row, return_index=True)[1]
    merged = samples.merged_into
    counts = np.ones(len(samples.y)) if merged is None else merged.value_counts()[samples.X.index]
    table = pd.DataFrame(
        {
            "name": _names(samples).to_numpy()[first_rows],
            "x": locations.points[:, 0],
            "y": locations.points[:, 1],
            "qualifier": np.select([known.censored, known.above], ["<", ">"], ""),
            "value": known.values,
            "rows": locations.total(np.asarray(counts)).astype(int),
            "line": samples.X.index[first_rows],
        }
    )
    for threshold, region in regions.items():
        exceeds = Limit(threshold, below).observed(known)
        table[f"exceeds_{threshold:g}"] = pd.array(exceeds, "boolean")
        table[f"in_region_{threshold:g}"] = pd.array(in_region(region, locations.points), "boolean")
    return table.sort_values("line", ignore_index=True)


def _names(samples: Samples) -> pd.Series:
    """The name of each row, or its line in the file if it has none."""
    lines = pd.Series([f"line {line}" for line in samples.X.index], samples.X.index, object)
    if samples.names is None:
        return lines
    names = samples.names.loc[samples.X.index].astype(object)
    return names.where(names != "", lines)


def in_region(region: Region, points: np.ndarray) -> np.ndarray:
    """1 for a point in the region, 0 for one elsewhere in the assessed area, and otherwise NaN."""
    support = region.support
    inside = np.full(len(points), np.nan)
    cells = support.cells.containing(points)
    if support.polygons is None:
        inside[cells >= 0] = region.inside[cells[cells >= 0]]
        return inside
    tree = shapely.STRtree(support.polygons.geometry.to_numpy())
    point, polygon = tree.query(shapely.points(points), "intersects")
    np.fmax.at(inside, point, region.inside[polygon])
    return inside
