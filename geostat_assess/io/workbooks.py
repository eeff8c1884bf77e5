"""Excel and OpenDocument workbooks as tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from geostat_assess.errors import InputError, listing
from geostat_assess.io.displayed_limits import with_displayed_limits
from geostat_assess.io.names import find_name, fold
from geostat_assess.io.tables import (
    HEAD_LINES,
    NameTest,
    Table,
    column_names,
    find_header,
    line_index,
    require_rows,
)

Rows = list[list[Any]]


def read_workbook(file: Path, sheet: str | None, value: str, is_expected: NameTest) -> Table:
    """Read the named sheet, or else the only one that has the column `value`."""
    sheets = _read_sheets(file, sheet)
    name = _choose_sheet(file, sheets, value)
    rows = sheets[name]
    texts = enumerate(([_text(cell) for cell in row] for row in rows), 1)
    records = [(line, row) for line, row in texts if "".join(row).strip()]
    start, header, notes = find_header(records, is_expected)
    body = {line: row for line, row in records[start + 1 :] if row != header}
    require_rows(file, len(body))
    if len(sheets) > 1:
        notes.insert(0, f"Sheet {name!r} was read, the only one with a column {value!r}.")
    cells = [pa.array(column, pa.large_string()) for column in zip(*body.values(), strict=True)]
    stored = np.array([[type(cell) in (int, float) for cell in rows[line - 1]] for line in body])
    table = Table(file, column_names(header), cells, line_index([*body]), notes, stored=[*stored.T])
    return with_displayed_limits(table, name, value)


def _read_sheets(file: Path, sheet: str | None) -> dict[str, Rows]:
    try:
        with CalamineWorkbook.from_path(file) as book:
            names = book.sheet_names
            if sheet is not None:
                names = [names[find_name(sheet, names, file, "sheet")]]
            opened = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            sheets = {
                name: cells.to_python(skip_empty_area=False) for name, cells in opened.items()
            }
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{file} cannot be read as a workbook: it is damaged, protected by a password or of "
            "another kind. Save it again as .xlsx or CSV."
        ) from error
    filled = {name: rows for name, rows in sheets.items() if rows}
    require_rows(file, len(filled))
    return filled


def _choose_sheet(file: Path, sheets: dict[str, Rows], value: str) -> str:
    fitting = [
        name
        for name, rows in sheets.items()
        if any(fold(_text(cell)) == fold(value) for row in rows[:HEAD_LINES] for cell in row)
    ]
    choices = fitting or [*sheets]
    if len(choices) > 1:
        raise InputError(
            f"{file} has several sheets {'with' if fitting else 'but none with'} a column "
            f"{value!r}: {listing(map(repr, choices), limit=30)}. Choose one with sheet= (--sheet "
            "on the command line)."
        )
    return choices[0]


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
