"""Reading point samples from a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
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
from geostat_assess.io.samples.depths import read_depths
from geostat_assess.io.samples.detection_limits import at_limits
from geostat_assess.io.samples.merging import check_rule, merge_rows, with_well_locations
from geostat_assess.io.samples.naming import location_names
from geostat_assess.io.samples.periods import checked_periods, select_periods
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
    period: str | int | None = None,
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
    merge : {"mean", "median", "maximum", "latest", "yearly-maxima"}, optional
        How to combine the rows of one well or location. "mean" keeps all rows, because the models
        themselves average rows that share a location. The default also keeps all rows, but
        refuses a table with several depths at one location. "yearly-maxima" keeps each year's
        highest result, so that the models use the mean of those.
    well : str, optional
        The column that names the wells. The rows of a well get their median location.
    date : str, optional
        The column of dates, for `period` and for the rules "latest" and "yearly-maxima".
    date_order : {"dmy", "mdy"}, optional
        The order of day and month in dates that can be read both ways, such as 01/02/2024.
    period : str, optional
        Keep only the rows of a year, a month or a day, or of a range that includes both its ends,
        as in ``"2016..2019"`` or ``"2019-04-01..2020-03-31"``.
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
    reader = SampleReader(
        x=x,
        y=y,
        crs=crs,
        xy_unit=xy_unit,
        where=where,
        stations=stations,
        decimal=decimal,
        sheet=sheet,
        layer=layer,
        encoding=encoding,
        flag=flag,
        limit=limit,
        detection_limits=detection_limits,
        negatives=negatives,
        codes=codes,
        merge=merge,
        well=well,
        date=date,
        date_order=date_order,
        periods=[] if period is None else [period],
        covariates=as_names(covariates),
        categorical=as_names(categorical),
        extra=as_names(extra),
        classes=classes,
    )
    return reader.samples(path, value, to_crs)


@dataclass(frozen=True, kw_only=True)
class SampleReader(SampleTable):
    """The arguments of `read_samples`, for studies that read several fields with them."""

    xy_unit: str | None
    flag: str | None
    limit: str | None
    detection_limits: Iterable[float]
    negatives: str | None
    codes: Mapping[str, str] | None
    merge: str | None
    date: str | None
    date_order: str | None
    periods: Sequence[str | int]
    covariates: Sequence[str] = ()
    categorical: Sequence[str] = ()
    extra: Sequence[str] = ()
    classes: bool = False
    other_values: Sequence[str] = ()

    def samples(self, path: PathLike, value: str, to_crs: Any = None) -> Samples:
        """Read the rows of one field, and merge those of each well."""
        rows, details = self.rows(path, value, to_crs)
        return merge_rows(rows, details["group"].to_numpy(), self.merge, details.get("date"))

    def rows(
        self, path: PathLike, value: str, to_crs: Any = None, depth: Sequence[str] = ()
    ) -> tuple[Samples, pd.DataFrame]:
        """Read the usable rows without merging them.

        The table that comes with them numbers each row's well or location, in ``group``. It also
        has the ``well``, the ``date`` and the depths ``top`` and ``bottom``, if those are read.
        """
        limits = self._checked_limits(value, path)
        records, crs, pooling, dates = self._records(path, value, depth)
        records.parse([*self.categorical, VALUE] if self.classes else self.categorical)
        depth_columns = [records.table.find(name) for name in depth]
        depths = read_depths(records, depth_columns) if depth else pd.DataFrame()
        _settle_coordinates(records, crs, self.xy_unit)
        _settle_values(records, limits, self.classes)
        rows = _project(_assemble(records, self.categorical, self.extra, stated_crs(crs)), to_crs)
        rows, groups = with_well_locations(rows, records.columns.get(WELL))
        well_column = records.positions.get(WELL)
        names = location_names(records.table, well_column, rows.X.index, groups.max() + 1)
        rows = replace(rows, names=names)
        details = depths.reindex(rows.X.index).assign(group=groups)
        if not self.classes:
            used = {*records.positions.values(), *records.flags.certain, *depth_columns}
            places = details.groupby([*details]).ngroup().to_numpy() if depth else groups
            pooling.refuse_mixed_rows(rows, places, used, merging=self.merge is not None)
        if self.well is not None:
            details["well"] = records.columns[WELL]
        if dates is not None:
            details["date"] = dates
        elif self.date is not None:
            details["date"] = read_dates(
                records.columns[DATE], records.where(DATE), self.date_order
            )
        return rows, details

    def _checked_limits(self, value: str, path: PathLike) -> list[float]:
        """Check the options, and return the declared detection limits."""
        for option, choices in _CHOICES.items():
            if getattr(self, option) is not None:
                require_choice(option, getattr(self, option), choices)
        check_rule(self.merge, self.date, bool(self.periods))
        given = self.detection_limits
        limits = np.ravel(given if isinstance(given, int | float) else [*given]).tolist()
        for_numbers = [self._flag_column, self.limit, limits, self.negatives, self.codes]
        if self.classes and (self.merge not in (None, "mean") or any(for_numbers)):
            raise InputError(
                f"{path}: {value!r} holds classes. Leave out merge= (--merge) and the options for "
                "non-detects."
            )
        return limits

    @property
    def _flag_column(self) -> str | None:
        return None if self.flag == "none" else self.flag

    def _records(
        self, path: PathLike, value: str, depth: Sequence[str]
    ) -> tuple[Records, Any, Pooling, pd.Series | None]:
        """The selected rows as text, their CRS, the checks on pooling, and any periods' dates."""
        meanings = checked_codes(self.codes)
        periods = checked_periods(self.periods)
        names = list(dict.fromkeys([*self.covariates, *self.categorical]))
        require_covariate_names(names)
        roles = {VALUE: value, FLAG: self._flag_column, LIMIT: self.limit}
        roles |= {WELL: self.well, DATE: self.date}
        wanted: dict[Key, str] = {role: name for role, name in roles.items() if name is not None}
        wanted.update({name: name for name in names})
        table, crs = self.read(path, Wanted(value, [*wanted.values(), *self.extra, *depth]))
        positions = _positions(table, wanted)
        dates = None
        if periods:
            table, dates = select_periods(table, positions[DATE], periods, self.date_order)
        pooling = Pooling(table, positions[VALUE], self.where or {}, set(map(table.find, names)))
        if not self.classes:
            pooling.refuse_mixed_results()
        pooling.refuse_mixed_systems()
        records = Records(
            table,
            positions,
            self.decimal,
            meanings,
            self.negatives,
            seek_flags=self.flag is None,
            other_values=frozenset(map(table.find, self.other_values)),
        )
        return records, crs, pooling, dates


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
    records: Records, classes: Sequence[str], extra: Sequence[str], crs: pyproj.CRS | None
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
