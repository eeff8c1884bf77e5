"""Point samples, and reading them from a table."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from geostat_assess.errors import InputError, require_choice
from geostat_assess.grid.cells import RESERVED
from geostat_assess.grid.geometry import parse_crs
from geostat_assess.io.columns import find_coordinates, is_coordinate
from geostat_assess.io.coordinates import check_coordinates, stated_crs, working_crs
from geostat_assess.io.crs import CRS_OPTION, Points, crs_name, move, same_crs
from geostat_assess.io.lines import left_out_note, name_lines
from geostat_assess.io.names import fold, lookalike_notes
from geostat_assess.io.paths import PathLike
from geostat_assess.io.records import VALUE, Key, Records, X, Y
from geostat_assess.io.tables import Table, read_table


@dataclass(frozen=True, eq=False)
class Samples:
    """Measurements at points, ready for a model's ``fit``.

    Attributes
    ----------
    X : DataFrame
        Projected coordinates ``x`` and ``y``, then the covariates. The index is the file's line.
    y : Series
        The values, or the detection limit where a row is censored.
    censored : ndarray of bool, shape (n,)
        True for non-detects.
    crs : pyproj.CRS or None
        The CRS of `X`.
    notes : list of str
        What was decided or left out on the way.
    n_read : int
        Data rows in the file, used or not.
    left_out : dict
        The lines of all unused rows, by reason.
    source_crs : pyproj.CRS or None
        The CRS in which the file's coordinates are written.
    source : str
        The file, for messages.
    """

    X: pd.DataFrame
    y: pd.Series
    censored: np.ndarray
    crs: pyproj.CRS | None
    notes: list[str]
    n_read: int
    left_out: dict[str, list[int]] = field(default_factory=dict)
    source_crs: pyproj.CRS | None = None
    source: str = "the table"

    @property
    def points(self) -> Points:
        """The coordinates as two arrays."""
        return self.X["x"].to_numpy(), self.X["y"].to_numpy()

    def to_crs(self, crs: Any) -> "Samples":
        """The same samples in another CRS.

        Parameters
        ----------
        crs : EPSG code or anything that pyproj reads
            A projected CRS. Coordinates come out in its unit.
        """
        target = parse_crs(crs)
        if not target.is_projected:
            raise InputError(
                f"{crs_name(target)} is not projected, so it measures no distances. Choose a "
                "projected CRS for the samples, or let read_samples choose one."
            )
        if self.crs is None:
            raise InputError(f"{self.source} has no CRS to start from. Give it with {CRS_OPTION}.")
        x, y = move(self.points, self.crs, target)
        if np.isnan(x).any():
            raise InputError(
                f"{self.source}, {name_lines(self.X.index[np.isnan(x)])}: the coordinates lie "
                f"outside {crs_name(target)}. Check them, their order and {CRS_OPTION}."
            )
        return replace(self, X=self.X.assign(x=x, y=y), crs=target)

    def leave_out(self, rows: np.ndarray, reason: str) -> "Samples":
        """The samples without some rows, which are recorded in `left_out` and `notes`.

        Parameters
        ----------
        rows : ndarray of bool, shape (n,)
            True for the rows to leave out.
        reason : str
            Completes "2 rows have ...".
        """
        if not rows.any():
            return self
        lines = self.X.index[rows].tolist()
        return replace(
            self,
            X=self.X[~rows],
            y=self.y[~rows],
            censored=self.censored[~rows],
            notes=[*self.notes, left_out_note(reason, lines)],
            left_out={**self.left_out, reason: sorted(self.left_out.get(reason, []) + lines)},
        )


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
) -> Samples:
    """Read samples from delimited text, as laboratories and spreadsheets save it.

    Parameters
    ----------
    path : path
        A table with commas, semicolons or tabs. Title lines and a units row are skipped.
    value : str
        The column of measurements. ``<0.5`` is a non-detect at that limit.
    x, y : str, optional
        The columns of easting or longitude and of northing or latitude, if their names are unusual.
    crs : EPSG code, anything that pyproj reads, or "local", optional
        The CRS of the file's coordinates. Needed if they could be degrees; "local" says that
        they are metres on a site grid.
    to_crs : optional
        A projected CRS for the result. By default `crs` is kept if it is in metres and keeps
        areas, and otherwise replaced by a UTM zone or a local equal-area projection.
    covariates, categorical : lists of str
        Further columns to read, and those among them that hold classes.
    decimal : {".", ","}, optional
        The decimal mark of cells that can be read both ways, such as ``1,234``.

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
    if decimal is not None:
        require_choice("decimal", decimal, (".", ","))
    classes = as_names(categorical)
    names = list(dict.fromkeys(as_names(covariates) + classes))
    require_covariate_names(names)
    source = stated_crs(crs)
    expected = {fold(name) for name in [value, x, y, *names] if name is not None}
    table = read_table(path, lambda name: name in expected or is_coordinate(name))
    records = Records(table, _columns(table, value, x, y, names, source))
    records.skip_units_row()
    n_read = len(records.columns[VALUE])
    records.drop_incomplete()
    records.parse(classes, decimal)
    records.notes += check_coordinates(records.columns[X], records.columns[Y], crs, table.path)
    return _project(_assemble(records, classes, n_read, source), to_crs)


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
    codes = pd.to_numeric(column, errors="coerce")
    if not np.isfinite(codes).all() and column.dtype == object:
        codes = pd.to_numeric(column.str.replace(r",0$", "", regex=True), errors="coerce")
    whole = (codes.abs() < 2**53).all() and (codes % 1 == 0).all()
    return (codes.astype("int64") if whole else column.astype(str)).astype("category")


def _columns(
    table: Table, value: str, x: str | None, y: str | None, names: list[str], crs: pyproj.CRS | None
) -> dict[Key, pd.Series]:
    measured = table.find(value)
    geographic = crs is not None and crs.is_geographic
    east, north = find_coordinates(table, x, y, value=measured, geographic=geographic)
    positions: dict[Key, int] = {X: east, Y: north, VALUE: measured}
    positions.update({name: table.find(name) for name in names})
    used = list(positions.values())
    for position in used:
        if used.count(position) > 1:
            raise InputError(
                f"{table.path}: column {table.names[position]!r} is named twice among the value, "
                "the coordinates and the covariates. Give each its own column."
            )
    return {key: table.column(position) for key, position in positions.items()}


def _assemble(records: Records, classes: list[str], n_read: int, crs: pyproj.CRS | None) -> Samples:
    columns = records.columns
    features = {"x": columns[X], "y": columns[Y]}
    for name, column in columns.items():
        if isinstance(name, str):
            features[name] = as_categories(column) if name in classes else column
    notes = [left_out_note(reason, lines) for reason, lines in records.left_out.items()]
    for name in classes:
        notes += lookalike_notes(columns[name], f"Column {name!r}")
    return Samples(
        X=pd.DataFrame(features),
        y=columns[VALUE],
        censored=records.censored.to_numpy(dtype=bool),
        crs=crs,
        notes=records.table.notes + notes + records.notes,
        n_read=n_read,
        left_out=records.left_out,
        source_crs=crs,
        source=str(records.table.path),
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
