"""Excel and OpenDocument workbooks as tables."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError

from geostat_assess.errors import InputError
from geostat_assess.io.displayed_limits import with_displayed_limits
from geostat_assess.io.header import HEAD_LINES, Wanted, choose_part, find_header
from geostat_assess.io.names import find_name, fold
from geostat_assess.io.tables import Table, require_rows, table_of_rows

SHEET_OPTION = "sheet= (--sheet on the command line)"

Rows = list[list[Any]]
# The first and the last cell of a block, each as (row, column) from 0.
Block = tuple[tuple[int, int], tuple[int, int]]


def read_workbook(file: Path, raw: bytes, sheet: str | None, wanted: Wanted) -> Table:
    """Read the named sheet, or else the only one that has the wanted columns."""
    sheets = _read_sheets(file, raw, sheet)
    heads = {
        name: [_text(cell) for row in rows[:HEAD_LINES] for cell in row]
        for name, (rows, _) in sheets.items()
    }
    name, notes = choose_part(file, "sheet", heads, wanted, SHEET_OPTION)
    rows, merged = sheets[name]
    texts = enumerate(([_text(cell) for cell in row] for row in rows), 1)
    records = [(line, row) for line, row in texts if "".join(row).strip()]
    start, header, header_notes = find_header(records, wanted)
    body = {line: row for line, row in records[start:] if row != header}
    # A cell that is merged down several rows, such as a well's name, holds for each of them.
    for (top, column), (bottom, _) in merged:
        if top + 1 in body and column < len(header) and fold(header[column]) != fold(wanted.value):
            for line in filter(body.__contains__, range(top + 2, min(bottom + 1, len(rows)) + 1)):
                body[line][column] = body[top + 1][column]
                rows[line - 1][column] = rows[top][column]
    table = table_of_rows(file, header, body)
    stored = np.array([[type(cell) in (int, float) for cell in rows[line - 1]] for line in body])
    table = replace(table, notes=notes + header_notes, stored=[*stored.T])
    return table if wanted.value is None else with_displayed_limits(table, raw, name, wanted.value)


def _read_sheets(file: Path, raw: bytes, sheet: str | None) -> dict[str, tuple[Rows, list[Block]]]:
    """The rows and the merged cells of each sheet that is not empty."""
    sheets = {}
    tells_merges = file.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(raw)) as book:
            names = book.sheet_names
            if sheet is not None:
                names = [names[find_name(sheet, names, file, "sheet")]]
            for name in names:
                cells = book.get_sheet_by_name(name, load_merged_cells=tells_merges)
                if rows := cells.to_python(skip_empty_area=False, preserve_errors=True):
                    sheets[name] = rows, cells.merged_cell_ranges if tells_merges else []
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{file} cannot be read as a workbook: it is damaged, protected by a password or of "
            "another kind. Save it again as .xlsx or CSV."
        ) from error
    require_rows(file, len(sheets))
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, CellError):  # missing, but unlike an empty cell never a non-detect
        return "#N/A"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
