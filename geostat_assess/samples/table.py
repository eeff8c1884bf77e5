"""Check what users pass as `X`, `y` and per-row arguments, and convert it to tables and arrays.

`X` may be a DataFrame, an array, or a GeoDataFrame or GeoSeries of points.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from geostat_assess.errors import InputError, listing, suggestion

COORDINATES = ["x", "y"]


def has_named_columns(X: Any) -> bool:
    """Whether `X` is a table whose columns are found by name rather than by position."""
    if has_geometry(X):
        return True
    return isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns)


def as_table(X: Any, min_columns: int = 2) -> pd.DataFrame:
    """`X` as a DataFrame. The columns of a plain array become x, y, x2, x3 and so on.

    Point geometries become the columns x and y. The masked entries of a masked array become NaN.
    """
    if has_geometry(X):
        X = point_table(X)
    if has_named_columns(X):
        if X.columns.has_duplicates:
            repeated = listing(map(repr, X.columns[X.columns.duplicated()].unique()))
            raise InputError(f"X has several columns named {repeated}. Keep one of each.")
        require_columns(X, COORDINATES)
        return X
    if hasattr(X, "data_vars") or hasattr(X, "left_out"):
        remedy = (
            "Use predict_grid for a grid." if hasattr(X, "data_vars") else "Pass its .X and .y."
        )
        raise InputError(f"X must be a table or an array, not a {type(X).__name__}. {remedy}")
    array = check_array(
        _unmasked(X), dtype=np.float64, ensure_all_finite=False, ensure_min_features=min_columns
    )
    return pd.DataFrame(array, columns=array_columns(array.shape[1]))


def array_columns(count: int) -> list[str]:
    """The names of the columns of a plain array."""
    return [COORDINATES[i] if i < 2 else f"x{i}" for i in range(count)]


def require_columns(table: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse a table that lacks one of the columns."""
    for name in names:
        if name not in table.columns:
            if name in COORDINATES:
                raise InputError(
                    f"X has no column {name!r}, only {listing(map(repr, table.columns))}. "
                    "Name the projected coordinates 'x' and 'y'."
                )
            raise InputError(f"X has no column {name!r}. {suggestion(name, table.columns)}")


def is_categorical(column: pd.Series) -> bool:
    """Whether a column holds categories, text or true and false rather than numbers."""
    if column.dtype == object:
        column = column.infer_objects()
    return column.dtype.kind not in "iufmM"


def name_rows(index: pd.Index, rows: np.ndarray) -> str:
    """Name rows, given by position or by a mask, as the user knows them.

    >>> name_rows(pd.Index([2, 3, 7], name="line"), np.array([0, 2]))
    'lines 2, 7'
    """
    labels = index[rows]
    word = "line" if index.name == "line" else "row"
    return f"{word}{'' if len(labels) == 1 else 's'} {listing(labels)}"


def numbers(column: pd.Series, what: str) -> np.ndarray:
    """A column as finite floats."""
    try:
        if column.dtype.kind in "mMc":
            raise TypeError(f"its type is {column.dtype}")
        values = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers: {error}. Convert it first.") from error
    if not np.isfinite(values).all():
        rows = name_rows(column.index, ~np.isfinite(values))
        raise InputError(f"{what} is NaN or infinite in {rows}. Fill or remove those rows.")
    return values


def coordinates(table: pd.DataFrame) -> np.ndarray:
    """The (n, 2) coordinates."""
    return np.column_stack([numbers(table[name], f"Column {name!r}") for name in COORDINATES])


def per_row(table: pd.DataFrame, values: Any, what: str) -> np.ndarray:
    """One finite number for each row of the table, matched by position."""
    if values is None:
        raise InputError(f"This requires {what} to be passed, but the target {what} is None.")
    values = in_row_order(table, values, what)
    if not isinstance(values, pd.Series):
        values = column_or_1d(values, warn=True)
    if len(values) != len(table):
        raise InputError(f"X has {len(table):,} rows but {what} has {len(values):,} values.")
    if isinstance(values, pd.Series):
        values = values.array
    return numbers(pd.Series(values, index=table.index), what)


def in_row_order(table: pd.DataFrame, values: Any, what: str) -> Any:
    """Per-row values that are safe to match by position, with NaN for masked ones.

    A DataFrame of one column becomes a Series. Row labels in another order are refused.
    """
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series | pd.DataFrame) and len(values) == len(table):
        _require_same_order(table.index, values.index, what)
    return _unmasked(values)


def censored_rows(table: pd.DataFrame, given: Any) -> np.ndarray:
    """Check the argument `censored`, and return it as a mask of the rows."""
    if given is None:
        return np.zeros(len(table), dtype=bool)
    flags = per_row(table, given, "censored")
    if not np.isin(flags, (0, 1)).all():
        raise InputError("censored must be True or False in each row. The limit itself goes in y.")
    return flags > 0


def error_variances(table: pd.DataFrame, given: Any) -> np.ndarray:
    """Check the argument `error_variance`, and return a variance for each row."""
    if given is None or np.isscalar(given):
        given = np.full(len(table), 0.0 if given is None else given)
    variances = per_row(table, given, "error_variance")
    if (variances < 0).any():
        rows = name_rows(table.index, variances < 0)
        raise InputError(f"error_variance is negative in {rows}. Use 0 for an exact sample.")
    return variances


def has_geometry(X: Any) -> bool:
    """Whether `X` is a GeoSeries, or a GeoDataFrame with its geometry. GeoPandas is not loaded."""
    if not hasattr(type(X), "geom_type") or not isinstance(X, pd.Series | pd.DataFrame):
        return False
    return isinstance(X, pd.Series) or X.active_geometry_name in X.columns


def require_projected(geometry: Any) -> None:
    """Refuse a GeoSeries in degrees."""
    if geometry.crs is not None and geometry.crs.is_geographic:
        raise InputError(
            f"The geometry is in degrees ({geometry.crs.name}), which measure no distance. Project "
            "it with .to_crs(), to the CRS of the other data or to .estimate_utm_crs()."
        )


def point_table(X: Any) -> pd.DataFrame:
    """A GeoDataFrame or GeoSeries of points as a plain table with the columns x and y.

    Existing columns x and y are kept, but must agree with the geometry if that is projected points.
    """
    geometry = X.geometry
    frame = pd.DataFrame(X)
    table = frame.loc[:, (frame.dtypes.astype(str) != "geometry").to_numpy()]
    own = [name for name in ("x", "y") if name in table.columns]
    only_points = (geometry.geom_type.dropna() == "Point").all()
    if len(own) == 2 and (not only_points or (geometry.crs and geometry.crs.is_geographic)):
        return table
    if not only_points:
        kinds = listing(sorted(set(geometry.geom_type.dropna()) - {"Point"}))
        raise InputError(
            f"X holds {kinds} geometries. Give one point for each row, such as its .centroid."
        )
    require_projected(geometry)
    points = {"x": geometry.x.to_numpy(), "y": geometry.y.to_numpy()}
    for name in own:
        # Columns are often rounded, and go stale when the geometry is projected.
        offsets = np.abs(pd.to_numeric(table[name], errors="coerce") - points[name])
        if (offsets > 1).any() or offsets.isna().all():
            raise InputError(
                f"Column {name!r} of X is not the {name} coordinate of its geometry. Drop or "
                "rename the column to use the geometry, or drop the geometry to use the columns."
            )
    if len(own) == 2:
        return table
    return table.assign(**points)[["x", "y", *table.columns.drop(own)]]


def _unmasked(values: Any) -> Any:
    if not isinstance(values, np.ma.MaskedArray) or not np.ma.is_masked(values):
        return values
    kind = float if values.dtype.kind in "biuf" else object
    return np.ma.filled(values.astype(kind), np.nan)


def _require_same_order(rows: pd.Index, labels: pd.Index, what: str) -> None:
    if not rows.equals(labels) and rows.is_unique and labels.is_unique and rows.isin(labels).all():
        raise InputError(
            f"X and {what} have the same row labels in different orders. Pass {what}.loc[X.index] "
            f"to match them by label, or {what}.to_numpy() to match them by position."
        )
