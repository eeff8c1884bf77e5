"""Read tables of features, with or without coordinates, and select columns by name or pattern."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing, suggestion
from geostat_assess.samples.table import (
    COORDINATES,
    as_table,
    has_geometry,
    has_named_columns,
    is_categorical,
    numbers,
    require_columns,
)

Patterns = str | Sequence[str]


def feature_table(X: Any) -> pd.DataFrame:
    """`X` as a DataFrame. The columns of a plain array become x, y, x2, x3 and so on."""
    if has_geometry(X) or not has_named_columns(X):
        return as_table(X, min_columns=1)
    if X.columns.has_duplicates or X.empty:
        raise InputError(
            f"X has {len(X):,} rows and the columns {listing(map(repr, X.columns))}. Pass at "
            "least one row, and each column once."
        )
    return X


def matching(names: Iterable[str], patterns: Patterns, argument: str) -> list[str]:
    """Return the names that equal or match any pattern. Wildcards never match x and y.

    >>> matching(["x", "y", "b1", "b2", "slope"], ["slope", "b*"], "features")
    ['slope', 'b1', 'b2']
    """
    known = list(names)
    found = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        hits = [n for n in known if n not in COORDINATES and fnmatchcase(str(n), str(pattern))]
        if pattern not in known and not hits:
            raise InputError(
                f"{argument}: {pattern!r} matches no column. {suggestion(pattern, known)}"
            )
        found += [pattern] if pattern in known else hits
    if not found:
        raise InputError(f"{argument} is empty. Name at least one column.")
    return list(dict.fromkeys(found))


def numeric_features(table: pd.DataFrame, patterns: Patterns | None, argument: str) -> list[str]:
    """Return the matching columns, which must be numeric. Default: all numeric but x and y."""
    numeric = [name for name in table.columns if not is_categorical(table[name])]
    if patterns is None:
        return matching(numeric, "*", argument)
    names = matching(table.columns, patterns, argument)
    if classes := [name for name in names if name not in numeric]:
        raise InputError(
            f"{argument} takes in {listing(map(repr, classes))}, with categories. Name only "
            "columns of numbers; the others pass through unchanged."
        )
    return names


def number_matrix(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Return the named columns as a matrix of finite floats."""
    require_columns(table, names)
    return np.column_stack([numbers(table[name], f"Column {name!r}") for name in names])
