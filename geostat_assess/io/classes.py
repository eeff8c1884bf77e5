"""Polygon layers as categorical covariates."""

import numpy as np
import pandas as pd
import pyproj
import shapely

from geostat_assess.io.crs import Points, move_beside
from geostat_assess.io.polygons import Polygons

# The code of a point inside polygons of different classes.
CONTESTED = -1


def class_labels(layer: Polygons) -> tuple[np.ndarray, list[str]]:
    """Each polygon's class, empty if it has none, and the classes in the order of their codes."""
    return layer.labels(None, f"{layer.path.name}#FIELD", required=False)


def classes_at(points: Points, crs: pyproj.CRS | None, layer: Polygons) -> np.ndarray:
    """The code of each point's class, NaN if it has none, or CONTESTED.

    A polygon that holds a point inside wins over one that touches it, and among those that only
    touch it the first class.
    """
    labels, names = class_labels(layer)
    shapes = layer.shapes[labels != ""]
    codes = pd.Index(names).get_indexer(labels[labels != ""]).astype(float)
    x, y = move_beside(points, crs, layer.crs, layer.points)
    finite = np.flatnonzero(np.isfinite(x))
    tree = shapely.STRtree(shapely.points(x[finite], y[finite]))
    shapely.prepare(shapes)
    polygon, point = tree.query(shapes, "intersects")
    point = finite[point]
    inside = shapely.contains_xy(shapes[polygon], x[point], y[point])
    touched, lowest, highest = np.full((3, len(x)), np.nan)
    np.fmin.at(touched, point, codes[polygon])
    np.fmin.at(lowest, point[inside], codes[polygon[inside]])
    np.fmax.at(highest, point[inside], codes[polygon[inside]])
    return np.select([np.isnan(lowest), lowest < highest], [touched, CONTESTED], lowest)
