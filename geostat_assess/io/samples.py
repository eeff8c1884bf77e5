"""Reading point samples from a file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from geostat_assess.errors import InputError, require_choice
from geostat_assess.grid.tables import RESERVED
from geostat_assess.io.columns import find_coordinates, is_coordinate
from geostat_assess.io.coordinates import check_coordinates, stated_crs, working_crs
from geostat_assess.io.crs import CRS_OPTION, crs_name, same_crs
from geostat_assess.io.dates import read_dates
from geostat_assess.io.detection import at_limits
from geostat_assess.io.flags import check_unnamed_flags, flagged_above
from geostat_assess.io.formats import read_table
from geostat_assess.io.layers import is_json
from geostat_assess.io.lines import left_out_note
from geostat_assess.io.merging import check_rule, merge_rows
from geostat_assess.io.names import fold, lookalike_notes
from geostat_assess.io.paths import PathLike
from geostat_assess.io.records import DATE, FLAG, LIMIT, VALUE, WELL, Key, Records, X, Y
from geostat_assess.io.sample_set import Samples
from geostat_assess.io.tables import Table

__all__ = ["Samples", "as_categories", "as_names", "read_samples", "require_covariate_names"]


def read_samples(
    path: PathLike,
    value: str,
    *,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    to_crs: Any = None,
    covariates: Iterable[str] = (),
    categorical: Iterable[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    flag: str | None = None,
    limit: str | None = None,
    detection_limits: Iterable[float] = (),
    merge: str = "mean",
    well: str | None = None,
    date: str | None = None,
    date_order: str | None = None,
    extra: Iterable[str] = (),
    classes: bool = False,
) -> Samples:
    """Read samples as laboratories, spreadsheets and GIS programs save them.

    Parameters
    ----------
    path : path
        Delimited text, a workbook, a point layer or Parquet. Title lines and a units row are
        skipped.
    value : str
        The column of measurements. ``<0.5`` is a non-detect at that limit.
    x, y : str, optional
        The columns of easting or longitude and of northing or latitude, if their names are unusual.
    crs : EPSG code, anything that pyproj reads, or "local", optional
        The CRS of the file's coordinates. Needed if they could be degrees; "local" says that
        they are metres on a site grid. A point layer brings its own.
    to_crs : optional
        A projected CRS for the result. By default `crs` is kept if it is in metres and keeps
        areas, and otherwise replaced by a UTM zone or a local equal-area projection.
    covariates, categorical : lists of str
        Further columns to read, and those among them that hold classes.
    decimal : {".", ","}, optional
        The decimal mark of cells that can be read both ways, such as ``1,234``.
    sheet, layer : str, optional
        The sheet of a workbook or the layer of a GIS file, if several could be meant.
    flag, limit : str, optional
        The columns that flag non-detects and that hold detection limits. ``flag="none"`` says
        that a column which looks like flags does not belong to `value`.
    detection_limits : list of float
        Values equal to one of these are non-detects. Lower values stay measurements.
    merge : {"mean", "median", "maximum", "latest"}
        How the rows of one well or location become one. "mean" keeps them all, for the models
        merge rows that share a location.
    well : str, optional
        The column that names the wells. The rows of a well get their median location.
    date : str, optional
        The column of dates for ``merge="latest"``.
    date_order : {"dmy", "mdy"}, optional
        The order in dates that can be read both ways, such as 01/02/2024.
    extra : list of str
        Further columns for ``Samples.extra``, such as a group label or a design weight.
    classes : bool
        `value` holds classes, which are read as text.

    Returns
    -------
    Samples
        Rows without a value, a coordinate or a covariate are left out and listed.

    Examples
    --------
    >>> from geostat_assess.datasets import meuse_files
    >>> samples = read_samples(meuse_files()["samples"], "om", crs=28992)
    >>> samples.notes
    ['2 rows have no value and were left out: lines 43, 44.']
    """
    _check_options(decimal, merge, date, date_order, crs)
    given = detection_limits if isinstance(detection_limits, int | float) else [*detection_limits]
    limits = np.ravel(given).tolist()
    if classes and (merge != "mean" or flag not in (None, "none") or limit or limits):
        raise InputError(
            f"{path}: {value!r} holds classes. Leave out merge= (--merge) and the options for "
            "non-detects."
        )
    categorical, extra = as_names(categorical), as_names(extra)
    names = list(dict.fromkeys(as_names(covariates) + categorical))
    require_covariate_names(names)
    flags = None if flag == "none" else flag
    roles = {VALUE: value, FLAG: flags, LIMIT: limit, WELL: well, DATE: date}
    wanted: dict[Key, str] = {role: name for role, name in roles.items() if name is not None}
    wanted.update({name: name for name in names})
    expected = {fold(name) for name in [*wanted.values(), x, y, *extra] if name is not None}
    table = read_table(
        path, value, lambda name: name in expected or is_coordinate(name), sheet=sheet, layer=layer
    )
    crs = _file_crs(table, crs) if x is None else crs
    records = Records(table, _positions(table, wanted, x, y, stated_crs(crs)), decimal)
    records.parse([*categorical, VALUE] if classes else categorical)
    records.notes += check_coordinates(records.columns[X], records.columns[Y], crs, table.path)
    if classes:
        records.notes += lookalike_notes(records.columns[VALUE].unique(), f"Column {value!r}")
        records.columns[VALUE] = as_categories(records.columns[VALUE]).astype(str)
    else:
        _add_non_detects(records, limits, check_flags=flag is None)
    samples = _project(_assemble(records, categorical, extra, stated_crs(crs)), to_crs)
    dates = read_dates(records.columns[DATE], records.where(DATE), date_order) if date else None
    return merge_rows(samples, merge, records.columns.get(WELL), dates)


def as_names(names: Iterable[str]) -> list[str]:
    """A list of names, also from a single one."""
    return [names] if isinstance(names, str) else list(names)


def require_covariate_names(names: Iterable[str]) -> None:
    """Refuse the names that samples and grids need for themselves."""
    for name in names:
        if not isinstance(name, str) or name in ("", "spatial_ref", *RESERVED):
            raise InputError(
                f"A covariate cannot be named {name!r}: {', '.join(RESERVED)} are reserved. "
                "Choose another name."
            )


def as_categories(column: pd.Series) -> pd.Series:
    """Classes as a categorical column. Whole numbers become integers, to match raster codes."""
    column = column if column.dtype.kind in "iuf" else column.astype(object)
    codes = pd.to_numeric(column, errors="coerce")
    if not np.isfinite(codes).all() and column.dtype == object:
        codes = pd.to_numeric(column.str.replace(r",0$", "", regex=True), errors="coerce")
    whole = (codes.abs() < 2**53).all() and (codes % 1 == 0).all()
    return (codes.astype("int64") if whole else column.astype(str)).astype("category")


def _check_options(
    decimal: str | None, merge: str, date: str | None, date_order: str | None, crs: Any
) -> None:
    if decimal is not None:
        require_choice("decimal", decimal, (".", ","))
    if date_order is not None:
        require_choice("date_order", date_order, ("dmy", "mdy"))
    check_rule(merge, date)
    stated_crs(crs)


def _file_crs(table: Table, crs: Any) -> Any:
    """A layer's own CRS, which `crs` may replace only if it is GeoJSON's default."""
    if table.crs is None or crs is None:
        return table.crs or crs
    if same_crs(table.crs, stated_crs(crs)) or (is_json(table.path) and table.crs.is_geographic):
        return crs
    raise InputError(
        f"{table.path} declares {crs_name(table.crs)}, but another CRS was given. Leave out "
        f"{CRS_OPTION}, or assign the true one in a GIS."
    )


def _positions(
    table: Table, wanted: dict[Key, str], x: str | None, y: str | None, crs: pyproj.CRS | None
) -> dict[Key, int]:
    positions = {key: table.find(name) for key, name in wanted.items()}
    geographic = crs is not None and crs.is_geographic
    east, north = find_coordinates(table, x, y, value=positions[VALUE], geographic=geographic)
    positions |= {X: east, Y: north}
    used = [position for key, position in positions.items() if key not in (WELL, DATE)]
    for position in used:
        if used.count(position) > 1:
            raise InputError(
                f"{table.path}: column {table.names[position]!r} is named twice among the value, "
                "its flag and limit, the coordinates and the covariates. Give each its own column."
            )
    return positions


def _add_non_detects(records: Records, limits: list[float], *, check_flags: bool) -> None:
    """Mark values at declared limits, and look for flags that would mark more."""
    declared, notes = at_limits(records.columns[VALUE], limits, records.where(VALUE))
    records.censored |= declared
    records.notes += notes
    used, lines = set(records.positions.values()), records.censored.index
    if check_flags or FLAG in records.positions:
        value, flag = records.positions[VALUE], records.positions.get(FLAG)
        records.above |= flagged_above(records.table, used, value, flag).loc[lines]
    records.censored &= ~records.above
    if check_flags:
        # A flagged row often has an empty value, and would be left out for that.
        measured = lines[~records.censored].union(records.left_out.get("no value", []))
        records.notes += check_unnamed_flags(
            records.table, used, records.positions[VALUE], measured
        )


def _assemble(
    records: Records, classes: list[str], extra: list[str], crs: pyproj.CRS | None
) -> Samples:
    further = {name: records.extra(records.table.find(name)) for name in extra}
    columns = records.columns
    features = {"x": columns[X], "y": columns[Y]}
    for name, column in columns.items():
        if isinstance(name, str):
            features[name] = as_categories(column) if name in classes else column
    notes = [left_out_note(reason, lines) for reason, lines in records.left_out.items()]
    for name in classes:
        notes += lookalike_notes(columns[name].unique(), f"Column {name!r}")
    return Samples(
        X=pd.DataFrame(features),
        y=columns[VALUE],
        censored=records.censored.to_numpy(dtype=bool),
        above=records.above.to_numpy(dtype=bool),
        crs=crs,
        notes=records.table.notes + notes + records.notes,
        n_read=records.n_read,
        left_out=records.left_out,
        source_crs=crs,
        source=str(records.table.path),
        unit=records.unit,
        extra=pd.DataFrame(further, columns[VALUE].index),
    )


def _project(samples: Samples, to_crs: Any) -> Samples:
    if to_crs is not None:
        return samples.to_crs(to_crs)
    if samples.crs is None:
        return samples
    target, notes = working_crs(samples.points, samples.crs)
    if same_crs(target, samples.crs):
        return samples
    return replace(samples.to_crs(target), notes=samples.notes + notes)
