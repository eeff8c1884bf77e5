"""From the files that the user names to one table with the chosen rows and their coordinates."""

from dataclasses import dataclass, replace
from typing import Any

from geostat_assess.errors import InputError
from geostat_assess.io.ags import BOREHOLE
from geostat_assess.io.columns import find_coordinates
from geostat_assess.io.coordinates import stated_crs
from geostat_assess.io.crs import CRS_OPTION, crs_name, same_crs
from geostat_assess.io.formats import read_table
from geostat_assess.io.header import Wanted, without_units_row
from geostat_assess.io.layers import is_json
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.selection import Conditions, checked_conditions, select_rows
from geostat_assess.io.stations import join_stations, split_side_by_side
from geostat_assess.io.tables import Table, require_rows
from geostat_assess.io.units import with_units_of_limits


@dataclass(frozen=True, kw_only=True)
class SampleTable:
    """The arguments of `read_samples` that decide which cells there are."""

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
        """The table, with its `points` found, and the CRS in which they are written."""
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
            sites = read_table(stations, Wanted(None, named), encoding=self.encoding)
            sites, crs = self._located(sites, None)
            table = join_stations(table, sites, well, self.decimal)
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


def _boreholes(path: PathLike, table: Table) -> str:
    """Where an AGS file has its coordinates. Inside a zip file, they are found by their names."""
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
