"""Assemble one table of the selected results and their coordinates.

The coordinates may be in the table of results itself, or in a table of stations that is joined to
it by the names of the wells.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import as_number, fold, name_lines, typed
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.samples import headings
from geostat_assess.io.samples.coordinate_columns import find_coordinates
from geostat_assess.io.samples.coordinates import stated_crs
from geostat_assess.io.samples.selection import Conditions, checked_conditions, select_rows
from geostat_assess.io.samples.units import with_units_of_limits
from geostat_assess.io.spatial.crs import CRS_OPTION, crs_name, same_crs
from geostat_assess.io.spatial.vector_files import is_json
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.ags import BOREHOLE
from geostat_assess.io.tables.formats import read_table
from geostat_assess.io.tables.header import Wanted, without_units_row
from geostat_assess.io.tables.table import Table, require_rows


@dataclass(frozen=True, kw_only=True)
class SampleTable:
    """The arguments of `read_samples` that determine which table and rows are read."""

    x: str | None
    y: str | None
    crs: Any
    where: Conditions | None
    stations: PathLike | None
    well: str | None
    sheet: str | None
    layer: str | None
    encoding: str | None
    decimal: str | None

    def read(self, path: PathLike, wanted: Wanted) -> tuple[Table, Any]:
        """Return the table, with its coordinate columns in `points`, and their CRS."""
        stated_crs(self.crs)
        conditions = checked_conditions(self.where)
        named = [name for name in (self.x, self.y, self.well, *conditions) if name is not None]
        wanted = replace(wanted, others=[*wanted.others, *named])
        table = read_table(path, wanted, sheet=self.sheet, layer=self.layer, encoding=self.encoding)
        value = table.find(str(wanted.value))
        stations, well = self.stations, self.well
        if stations is None and table.path.suffix.lower() == ".ags":
            stations, well = _boreholes(path, table), BOREHOLE
        if stations is None:
            table, crs = self._located(table, value)
            if parts := split_side_by_side(table, value):
                table = join_stations(*parts, self.decimal)
        else:
            station_table = read_table(stations, Wanted(None, named), encoding=self.encoding)
            station_table, crs = self._located(station_table, None)
            table = join_stations(table, station_table, well, self.decimal)
        value = table.find(str(wanted.value))
        table = without_units_row(table, [*(table.points or ()), value])
        require_rows(table.path, len(table.lines))
        return select_rows(with_units_of_limits(table, value), value, conditions), crs

    def _located(self, table: Table, value: int | None) -> tuple[Table, Any]:
        crs = _file_crs(table, self.crs) if self.x is None else self.crs
        stated = stated_crs(crs)
        geographic = stated is not None and stated.is_geographic
        points = find_coordinates(table, self.x, self.y, value=value, geographic=geographic)
        return replace(table, points=points), crs


def join_stations(results: Table, stations: Table, well: str | None, decimal: str | None) -> Table:
    """Add to the results their station's coordinates, and any other columns that they lack."""
    if well is None:
        shared = _best_keys(results, stations)
        option = typed("--well", results.unique_name(shared[0]) if shared else "COLUMN")
        raise InputError(
            f"Name the column of {results.path} that says which of the stations in "
            f"{stations.path} a row belongs to, with well= ({option} on the command line)."
        )
    wells = results.labels(results.find(well))
    names = stations.labels(_key_column(wells, stations))
    rows, unknown = _station_rows(wells, names, stations)
    axes = list(stations.points or ())
    taken = {fold(name) for name in results.names}
    further = [
        at for at, name in enumerate(stations.names) if at not in axes and fold(name) not in taken
    ]
    found = pa.array(rows, mask=rows < 0)
    cells = [_coordinate(stations, at, rows, decimal).take(found).fill_null("") for at in axes]
    cells += [stations.cells[at].take(found).fill_null("") for at in further]
    stored = [np.ones(len(rows), dtype=bool)] * 2
    stored += [stations.is_stored(at, stations.lines)[rows] for at in further]
    width = len(results.names)
    notes = [f"The coordinates are those of each {well!r} in {stations.path.name}."]
    notes += [f"These are not among the stations: {listing(map(repr, unknown))}."] * bool(unknown)
    return replace(
        results,
        names=results.names + [stations.names[at] for at in axes + further],
        cells=results.cells + cells,
        stored=[results.is_stored(at, results.lines) for at in range(width)] + stored,
        points=(width, width + 1),
        crs=stations.crs,
        units=results.units | {width: _first_cell(stations, axes[0])},
        notes=results.notes + notes,
    )


def split_side_by_side(table: Table, value: int) -> tuple[Table, Table, str] | None:
    """Split a sheet that holds the results and the stations side by side, or return None.

    Such a sheet lists the wells twice, in different orders. Returns the results, the stations and
    the name of the column of wells.
    """
    axes = table.points or ()
    between = range(min(value, max(axes)) + 1, max(value, min(axes)))
    unnamed = [at for at in between if table.names[at].startswith("column ")]
    gaps = [at for at in unnamed if table.labels(at).isna().all()]
    wells = [at for at in between if headings.mentions(table.names[at], headings.WELL)]
    for cut in gaps[:1] or wells:
        left, right = range(cut), range(cut + bool(gaps), len(table.names))
        results, stations = map(table.only, (left, right) if value < cut else (right, left))
        keys = _best_keys(results, stations, only_wells=not gaps)
        if keys is None:
            continue
        well, listed = results.labels(keys[0]), stations.labels(keys[1])
        disagree = _disagree(well, listed)
        if gaps and disagree.any():
            names = [*stations.names[: keys[1]], str(well.name), *stations.names[keys[1] + 1 :]]
            filled = np.any([results.column(at) != "" for at in range(len(results.names))], axis=0)
            results = results.take(np.flatnonzero(filled))
            return results, replace(stations, names=names), results.unique_name(keys[0])
        if (disagree & listed.notna()).sum() > listed.count() / 2:
            raise InputError(
                f"{table.path} seems to hold two tables side by side: {well.name!r} and "
                f"{listed.name!r} list the same wells in different rows. Put an empty column "
                "between them, or give the coordinates as a file of their own with stations= "
                f"(--stations FILE {typed('--well', str(well.name))})."
            )
    return None


def _boreholes(path: PathLike, table: Table) -> str:
    """Return the source of an AGS file's coordinates, which is its group LOCA.

    Inside a zip file no group can be selected, so it is later found by its coordinate columns.
    """
    file = split_source(path, 1)[0]
    return f"{file}#LOCA" if file == table.path else str(table.path)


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


def _disagree(wells: pd.Series, listed: pd.Series) -> pd.Series:
    """The rows whose well is not the one that is listed beside it."""
    first, second = (
        names.astype(object).map(_loose, na_action="ignore") for names in (wells, listed)
    )
    return first.notna() & (first != second)


def _loose(name: str) -> str:
    """A well's name without its letter case, and without the zeros that a spreadsheet drops."""
    return as_number(fold(name).rstrip("."))


def _naming_columns(table: Table, only_wells: bool) -> dict[int, set[str]]:
    """Return the labels of each column that may name wells. Numeric ones need a fitting name."""
    return {
        at: set(map(_loose, table.labels(at).cat.categories))
        for at, name in enumerate(table.names)
        if headings.mentions(name, headings.WELL) or not (only_wells or at in table.numeric)
    }


def _best_keys(results: Table, stations: Table, only_wells: bool = False) -> tuple[int, int] | None:
    """Find the join columns: the pair that shares most names, nearly unique among stations."""
    listed = {
        at: names
        for at, names in _naming_columns(stations.preview, only_wells).items()
        if len(names) > max(0.8 * stations.preview.labels(at).count(), 1)
    }
    own = _naming_columns(results, only_wells) if listed else {}
    shared = {(i, j): len(own[i] & listed[j]) for i in own for j in listed}
    good = [
        (i, j) for (i, j), count in shared.items() if 2 * count > min(len(own[i]), len(listed[j]))
    ]
    return max(good, key=shared.__getitem__, default=None)


def _key_column(wells: pd.Series, stations: Table) -> int:
    """Find the stations' column of well names, by its heading or else by its contents."""
    if fold(wells.name) in map(fold, stations.names):
        return stations.find(str(wells.name))
    sought = set(map(_loose, wells.cat.categories))
    # Short numbers would also match a column that merely counts the rows.
    counted = all(name.isdigit() and int(name) <= len(stations.lines) for name in sought)
    columns = _naming_columns(stations, only_wells=False)
    fitting = [at for at, names in columns.items() if 2 * len(names & sought) > len(sought)]
    if len(fitting) != 1 or counted:
        raise InputError(
            f"{stations.path} has no column {wells.name!r}, and it is unclear which of "
            f"{listing(map(repr, stations.names))} names the wells. Give it that name."
        )
    return fitting[0]


def _station_rows(
    wells: pd.Series, names: pd.Series, stations: Table
) -> tuple[np.ndarray, list[str]]:
    """For each result the position of its station or -1, and the wells that have none."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    x, y = (stations.column(at).map(as_number).tolist() for at in stations.points or ())
    for row, name in enumerate(names.tolist()):
        if isinstance(name, str) and x[row].lower() not in numbers.MISSING:
            exact.setdefault(name, []).append(row)
            loose.setdefault(_loose(name), []).append(row)
    positions = []
    for well in wells.cat.categories:
        rows = exact.get(well) or loose.get(_loose(well), [-1])
        if len(rows) > 1 and len({(x[row], y[row]) for row in rows}) > 1:
            raise InputError(
                f"{stations.place(names.name)}, {name_lines(stations.lines[rows])}: {well!r} is "
                "listed with different coordinates. Keep one row for each station."
            )
        positions.append(rows[0])
    unknown = wells.cat.categories[np.array(positions) < 0].tolist()
    if len(unknown) == len(positions):
        raise InputError(
            f"{stations.place(names.name)} has none of the wells of {wells.name!r}, such as "
            f"{listing(map(repr, unknown), 3)}. Check well= (--well) and stations= (--stations)."
        )
    return np.array([*positions, -1])[wells.cat.codes], unknown


def _coordinate(stations: Table, position: int, rows: np.ndarray, decimal: str | None) -> pa.Array:
    """Parse one coordinate of the stations in use, with the decimal mark of their own file."""
    cells = stations.column(position).iloc[np.unique(rows[rows >= 0])]
    cells = cells[~numbers.is_missing(cells)]
    both = numbers.read_both_ways(cells, stations.is_stored(position, cells.index))
    where = stations.place(cells.name)
    numbers.require_numbers(both, where, lambda _: "Write coordinates as plain numbers.")
    read = numbers.settle_numbers(both, where, decimal, ["."] * (stations.delimiter == ","))
    return pa.array(read.reindex(stations.lines), from_pandas=True).cast(pa.large_string())


def _first_cell(stations: Table, position: int) -> str:
    """Return the text that may give a coordinate's unit: its stated unit, or its first cell."""
    return stations.units.get(position) or stations.column(position).iloc[0]
