"""Which rows a splitter holds out together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geostat_assess.errors import InputError
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import as_table, coordinates, in_row_order, name_rows


@dataclass(frozen=True)
class HeldOutGroups:
    """The sets of rows that are held out together, because they share a location or a label."""

    index: pd.Index
    points: np.ndarray  # (rows, 2)
    of_row: np.ndarray  # (rows,)
    centres: np.ndarray  # (groups, 2)

    @classmethod
    def of(cls, X: Any, groups: Any = None) -> "HeldOutGroups":
        table = as_table(X)
        points = checked_points(table, "X")
        of_row = held_together(table, groups)
        sums = np.column_stack([np.bincount(of_row, axis) for axis in points.T])
        return cls(table.index, points, of_row, sums / np.bincount(of_row)[:, None])


def held_together(table: pd.DataFrame, groups: Any) -> np.ndarray:
    """Number each row's group. Rows that share a location or a label in `groups` are joined."""
    location = Locations.of(coordinates(table)).of_row
    if groups is None:
        return location
    group = _group_codes(table, groups)
    offset = location.max() + 1
    nodes = offset + group.max() + 1
    links = sparse.coo_array((np.ones(len(group)), (location, offset + group)), (nodes, nodes))
    return connected_components(links, directed=False)[1][location]


def checked_points(X: Any, argument: str) -> np.ndarray:
    """The (n, 2) coordinates of `X`, which must not be empty. `argument` names it in errors."""
    if not len(X):
        raise InputError(f"{argument} has no rows. Pass at least one point.")
    return coordinates(as_table(X))


def _group_codes(table: pd.DataFrame, groups: Any) -> np.ndarray:
    groups = in_row_order(table, groups, "groups")
    if np.ndim(groups) != 1 or len(groups) != len(table):
        raise InputError(
            f"groups has the shape {np.shape(groups)}. Give one label for each of the "
            f"{len(table):,} rows of X."
        )
    codes = pd.factorize(pd.Series(groups))[0]
    if (codes < 0).any():
        rows = name_rows(table.index, codes < 0)
        raise InputError(f"groups is missing in {rows}. Give each such row a label of its own.")
    return codes
