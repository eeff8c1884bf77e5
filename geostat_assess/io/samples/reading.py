"""Reading point samples from a file."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from geostat_assess.errors import InputError, require_choice
from geostat_assess.grid.cells import RESERVED
from geostat_assess.io.names import left_out_note, lookalike_notes
from geostat_assess.io.paths import PathLike
from geostat_assess.io.samples.coordinates import (
    XY_UNITS,
    check_coordinates,
    coordinate_factor,
    stated_crs,
    working_crs,
)
from geostat_assess.io.samples.detection_limits import at_limits
from geostat_assess.io.samples.merging import check_rule, merge_rows, with_well_locations
from geostat_assess.io.samples.pooling import Pooling
from geostat_assess.io.samples.qualifiers import Mark, checked_codes
from geostat_assess.io.samples.records import DATE, FLAG, LIMIT, VALUE, WELL, Key, Records, X, Y
from geostat_assess.io.samples.sample_set import Samples
from geostat_assess.io.samples.selection import Conditions
from geostat_assess.io.samples.stations import SampleTable
from geostat_assess.io.samples.units import stated_unit
from geostat_assess.io.spatial.crs import same_crs
from geostat_assess.io.tables.dates import read_dates
from geostat_assess.io.tables.header import Wanted
from geostat_assess.io.tables.table import Table

__all__ = ["Samples", "as_categories", "as_names", "read_samples", "require_covariate_names"]

_CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy"),
    "negatives": ("limits", "values"),
    "xy_unit": tuple(XY_UNITS),
}


def read_samples(
    path: PathLike,
    value: str,
    *,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    to_crs: Any = None,
    xy_unit: str | None = None,
    where: Conditions | None = None,
    stations: PathLike | None = None,
    covariates: Iterable[str] = (),
    categorical: Iterable[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    encoding: str | None = None,
    flag: str | None = None,
    limit: str | None = None,
    detection_limits: Iterable[float] = (),
    negatives: str | None = None,
    codes: Mapping[str, str] | None = None,
    merge: str | None = None,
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
        Delimited text, Geo-EAS, AGS, a workbook, a point layer, KML or Parquet, or a zip file
        that holds a table. Title lines and a row of units are skipped.
    value : str
        The column of measurements. ``<0.5`` is a non-detect at that limit, and ``>100`` is
        only known to exceed 100.
    x, y : str, optional
        The columns of easting or longitude and of northing or latitude, if their names are unusual.
    crs : EPSG code, anything that pyproj reads, or "local", optional
        The CRS of the file's coordinates. Needed if they could be degrees; "local" says that
        they are local coordinates in metres. By default, a point layer's own CRS is used.
    to_crs : EPSG code or anything that pyproj reads, optional
        A projected CRS for the result. By default `crs` is kept if it is in metres and true to
        scale, and otherwise replaced by a UTM zone or a local equal-area projection.
    xy_unit : {"m", "km", "ft"}, optional
        The unit of the file's coordinates, if it is not that of `crs`.
    where : dict, optional
        Keep only the rows with these values, by column, as in ``{"determinand": "Nitrate-N"}``.
        A list keeps the rows with any of its items.
    stations : path, optional
        A second table or a point layer with the coordinates of each `well`. Its other columns
        can be used as if they were the table's own.
    covariates, categorical : lists of str
        The columns to read as covariates. Those in `categorical` are read as classes, and need
        not be repeated in `covariates`.
    decimal : {".", ","}, optional
        The decimal mark of cells that can be read both ways, such as ``1,234``.
    sheet, layer : str, optional
        The sheet of a workbook or the layer of a GIS file, if several could be meant.
    encoding : str, optional
        The encoding of text that is not in UTF-8, UTF-16 or Windows-1252, such as "cp1250".
    flag, limit : str, optional
        The columns that flag non-detects and that hold detection limits, if they are not found
        automatically. ``flag="none"`` says that no column flags `value`.
    detection_limits : list of float
        Values equal to one of these are non-detects. Lower values stay measurements.
    negatives : {"limits", "values"}, optional
        Whether -10 stands for <10 ("limits") or is a measurement ("values"). Needed if it could
        be either.
    codes : dict, optional
        The meaning of unrecognised codes in the flag column or the value column. Each meaning is
        "below" or "above" a limit, "measured", "missing", or a limit itself,
        as in ``{"K": "below", "ND": "<0.5"}``.
    merge : {"mean", "median", "maximum", "latest"}, optional
        How to combine the rows of one well or location. "mean" keeps all rows, because the models
        themselves average rows that share a location. The default also keeps all rows, but
        refuses a table with several depths at one location.
    well : str, optional
        The column that names the wells. The rows of a well get their median location.
    date : str, optional
        The column of dates for ``merge="latest"``.
    date_order : {"dmy", "mdy"}, optional
        The order of day and month in dates that can be read both ways, such as 01/02/2024.
    extra : list of str
        Further columns for ``Samples.extra``, such as a group label or a design weight.
    classes : bool
        If true, `value` holds class labels, which are read as text.

    Returns
    -------
    Samples
        The coordinates and covariates in ``X``, the values in the file's unit in ``y``, and the
        non-detects in ``censored``. Rows without a value, a coordinate or a covariate are dropped
        and listed in ``left_out``.

    Raises
    ------
    InputError
        If a cell cannot be read for certain, or the rows hold several substances, units, media
        or depths. The message names the option that settles it.

    Examples
    --------
    >>> from geostat_assess.datasets import meuse_files
    >>> samples = read_samples(meuse_files()["samples"], "om", crs=28992)
    >>> samples.notes
    ['2 rows have no value and were left out: lines 43, 44.']
    """
    choices = {
        "decimal": decimal,
        "date_order": date_order,
        "negatives": negatives,
        "xy_unit": xy_unit,
    }
    for option, choice in choices.items():
        if choice is not None:
            require_choice(option, choice, _CHOICES[option])
    check_rule(merge, date)
    given = detection_limits if isinstance(detection_limits, int | float) else [*detection_limits]
    limits = np.ravel(given).tolist()
    meanings = checked_codes(codes)
    flags = None if flag == "none" else flag
    if classes and (merge not in (None, "mean") or any([flags, limit, limits, negatives, codes])):
        raise InputError(
            f"{path}: {value!r} holds classes. Leave out merge= (--merge) and the options for "
            "non-detects."
        )
    categorical = as_names(categorical)
    extra = as_names(extra)
    names = list(dict.fromkeys(as_names(covariates) + categorical))
    require_covariate_names(names)
    roles = {VALUE: value, FLAG: flags, LIMIT: limit, WELL: well, DATE: date}
    wanted: dict[Key, str] = {role: name for role, name in roles.items() if name is not None}
    wanted.update({name: name for name in names})
    source = SampleTable(
        x=x,
        y=y,
        crs=crs,
        where=where,
        stations=stations,
        well=well,
        sheet=sheet,
        layer=layer,
        encoding=encoding,
        decimal=decimal,
    )
    table, crs = source.read(path, Wanted(value, [*wanted.values(), *extra]))
    positions = _positions(table, wanted)
    pooling = Pooling(table, positions[VALUE], where or {}, {table.find(name) for name in names})
    if not classes:
        pooling.refuse_mixed_results()
    pooling.refuse_mixed_systems()
    records = Records(table, positions, decimal, meanings, negatives, seek_flags=flag is None)
    records.parse([*categorical, VALUE] if classes else categorical)
    _settle_coordinates(records, crs, xy_unit)
    _settle_values(records, limits, classes)
    samples = _project(_assemble(records, categorical, extra, stated_crs(crs)), to_crs)
    samples, groups = with_well_locations(samples, records.columns.get(WELL))
    if not classes:
        used = {*records.positions.values(), *records.flags.certain}
        pooling.refuse_mixed_rows(samples, groups, used, merging=merge is not None)
    dates = read_dates(records.columns[DATE], records.where(DATE), date_order) if date else None
    return merge_rows(samples, groups, merge, dates)


def as_names(names: Iterable[str]) -> list[str]:
    """A list of names, also from a single one."""
    return [names] if isinstance(names, str) else list(names)


def require_covariate_names(names: Iterable[str]) -> None:
    """Refuse covariate names that are reserved for other variables of samples and grids."""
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


def _positions(table: Table, wanted: dict[Key, str]) -> dict[Key, int]:
    positions = {key: table.find(name) for key, name in wanted.items()}
    positions |= dict(zip((X, Y), table.points or (), strict=True))
    used = [position for key, position in positions.items() if key not in (WELL, DATE)]
    for position in used:
        if used.count(position) > 1:
            raise InputError(
                f"{table.path}: column {table.names[position]!r} is named twice among the value, "
                "its flag and limit, the coordinates and the covariates. Give each its own column."
            )
    return positions


def _settle_coordinates(records: Records, crs: Any, xy_unit: str | None) -> None:
    """Bring the coordinates to the unit of their CRS, and check that they fit it."""
    table = records.table
    columns = records.columns
    label = f"{columns[X].name} {table.units.get(records.positions[X], '')}"
    factor, notes = coordinate_factor(columns[X], columns[Y], label, crs, xy_unit, table.path)
    columns[X], columns[Y] = columns[X] * factor, columns[Y] * factor
    records.notes += notes + check_coordinates(columns[X], columns[Y], crs, table.path)


def _settle_values(records: Records, limits: list[float], classes: bool) -> None:
    """Normalise class labels, or mark the values at declared detection limits as non-detects."""
    values = records.columns[VALUE]
    if classes:
        records.notes += lookalike_notes(values.unique(), f"Column {values.name!r}")
        records.columns[VALUE] = as_categories(values).astype(str)
        return
    declared, notes = at_limits(values, limits, records.where(VALUE))
    records.marks = records.marks.mask(
        declared & (records.marks != Mark.ABOVE), np.int8(Mark.BELOW)
    )
    records.notes += notes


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
        censored=records.marks.to_numpy() == Mark.BELOW,
        above=records.marks.to_numpy() == Mark.ABOVE,
        crs=crs,
        notes=records.table.notes + notes + records.notes,
        n_read=len(records.table.lines),
        left_out=records.left_out,
        source_crs=crs,
        source=str(records.table.path),
        unit=stated_unit(records.table, records.positions[VALUE]),
        extra=pd.DataFrame(further, columns[VALUE].index),
    )


def _project(samples: Samples, to_crs: Any) -> Samples:
    if samples.crs is None:
        return samples if to_crs is None else samples.to_crs(to_crs)
    # This is called even with `to_crs`, because it refuses an extent too large for any projection.
    target, notes = working_crs(samples.points, samples.crs)
    if to_crs is not None:
        return samples.to_crs(to_crs)
    if same_crs(target, samples.crs):
        return samples
    return replace(samples.to_crs(target), notes=samples.notes + notes)
