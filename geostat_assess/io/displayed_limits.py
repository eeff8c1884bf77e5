"""Numbers that a workbook shows as non-detects, such as 0.5 in the format "<"0.0."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from geostat_assess.errors import InputError
from geostat_assess.io.tables import Table

_PREFIXED = re.compile(r'("[<≤]=? ?"|\\?[<≤])(\\? |" ")?(General|[0#][0#.,?E+]*)')
_OPEN_DOCUMENT = r'office:value="[^>]*>\s*<text:p>(&lt;|≤)'
_REMEDY = "Save the sheet as CSV, which holds the cells as they are shown."


def with_displayed_limits(table: Table, sheet: str, value: str) -> Table:
    """Write "<" before the numbers of the column `value` that are shown with it."""
    suffix = table.path.suffix.lower()
    if suffix in (".xls", ".xlsb"):
        note = (
            f"The number formats of {suffix} files are not read, so a number that is only shown "
            "with a '<' counts as a measurement. If there are such cells, save the file as .xlsx."
        )
        return replace(table, notes=[*table.notes, note])
    if _mentions(table.path, "content.xml", _OPEN_DOCUMENT):
        raise InputError(f"{table.path} has numbers that a format shows with a '<'. {_REMEDY}")
    if _mentions(table.path, "xl/styles.xml", "&lt;|≤|&#"):
        return _marked(table, sheet, value)
    return table


def _mentions(file: Path, part: str, pattern: str) -> bool:
    """A quick look, since reading every cell's format takes ten times as long as its value."""
    with zipfile.ZipFile(file) as archive:
        return part in archive.namelist() and bool(re.search(pattern.encode(), archive.read(part)))


def _marked(table: Table, sheet: str, value: str) -> Table:
    position = table.find(value)
    formats, texts = _formats(table.path, sheet, position + 1), table.cells[position].to_pylist()
    for row in table.stored[position].nonzero()[0]:
        line = table.lines[row]
        if _PREFIXED.fullmatch(formats[line]):
            texts[row] = f"<{texts[row]}"
        elif re.search("[<≤]", re.sub(r"\[.*?\]", "", formats[line])):
            raise InputError(
                f"{table.place(table.names[position])}, line {line}: the number format "
                f"{formats[line]} may show {texts[row]} as a non-detect. {_REMEDY}"
            )
    cells = list(table.cells)
    cells[position] = pa.array(texts, pa.large_string())
    return replace(table, cells=cells)


def _formats(file: Path, sheet: str, column: int) -> dict[int, str]:
    """The number formats of a column, by line."""
    import openpyxl

    try:
        with file.open("rb") as stream:
            cells = openpyxl.load_workbook(stream, read_only=True)[sheet]
            cells.reset_dimensions()  # some programs state them wrongly
            rows = enumerate(cells.iter_rows(min_row=1, min_col=column, max_col=column), 1)
            return {line: cell.number_format or "" for line, (cell,) in rows}
    except (KeyError, TypeError, ValueError) as error:  # openpyxl is the stricter reader
        raise InputError(f"{file} has number formats that cannot be read. {_REMEDY}") from error
