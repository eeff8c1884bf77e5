"""Read AGS 4, the exchange format of ground investigations: several tables in one text file."""

import io
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from geostat_assess.errors import InputError
from geostat_assess.io.names import find_name
from geostat_assess.io.tables.delimited import read_batches
from geostat_assess.io.tables.header import Wanted, choose_part
from geostat_assess.io.tables.table import Table, table_of_rows
from geostat_assess.io.tables.workbooks import SHEET_OPTION

# Every group of results names its borehole in this column. The group LOCA holds the coordinates.
BOREHOLE = "LOCA_ID"


def read_ags(file: Path, text: str, group: str | None, wanted: Wanted) -> Table:
    """Read the named group, or else the only one with the wanted columns."""
    headings: dict[str, list[str]] = {}
    units: dict[str, list[str]] = {}
    rows: dict[str, dict[int, list[str]]] = defaultdict(dict)
    name = ""
    batches = read_batches(file, io.StringIO(text, newline=None), ",")
    for line, (kind, *cells) in (row for batch in batches for row in zip(*batch, strict=True)):
        if kind == "GROUP":
            name = "".join(cells)
        elif kind == "HEADING" and name not in headings:
            headings[name] = cells
        elif kind not in ("UNIT", "TYPE", "DATA") or len(cells) != len(headings.get(name, [])):
            raise InputError(
                f"{file}, line {line} is not AGS 4, in which each GROUP has one HEADING and rows "
                "of the same length. Export the file as AGS 4, or its results as CSV."
            )
        elif kind == "UNIT":
            units[name] = cells
        elif kind == "DATA":
            rows[name][line] = cells
    notes: list[str] = []
    if group is None and headings:
        name, notes = choose_part(file, "group", headings, wanted, SHEET_OPTION)
    elif group is not None:
        name = [*headings][find_name(group, [*headings], file, "group")]
    table = table_of_rows(file, headings.get(name, []), rows[name])
    stated = {at: unit for at, unit in enumerate(units.get(name, [])) if unit}
    return replace(table, notes=notes, units=stated, delimiter=",", has_schema=True)
