"""Read Excel and OpenDocument workbooks as tables.

Number formats are read too, because they can mark non-detects: a cell that stores 0.5 in the format
"<"0.0 is shown as <0.5.
"""

import html
import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from geostat_assess.errors import InputError
from geostat_assess.io.names import find_name, fold
from geostat_assess.io.samples.qualifiers import Mark, mark_of
from geostat_assess.io.samples.units import is_unit
from geostat_assess.io.tables.header import HEAD_LINES, Wanted, choose_part, find_header
from geostat_assess.io.tables.table import Table, require_rows, table_of_rows

SHEET_OPTION = "sheet= (--sheet on the command line)"

Rows = list[list[Any]]
# The first and the last cell of a block, each as (row, column) from 0.
Block = tuple[tuple[int, int], tuple[int, int]]
_LITERAL = r'"[^"]*"|\\.'
_DIGITS = r"(?i:General)|[0#?][0#?.,]*(?:[eE][+-]0+)?"
_REMEDY = "Save the sheet as CSV, which holds the cells as they are shown."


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
    # A cell that is merged over several rows, such as a well's name, applies to each of them.
    for (top, column), (bottom, _) in merged:
        if top + 1 in body and column < len(header) and fold(header[column]) != fold(wanted.value):
            for line in filter(body.__contains__, range(top + 2, min(bottom + 1, len(rows)) + 1)):
                body[line][column] = body[top + 1][column]
                rows[line - 1][column] = rows[top][column]
    table = table_of_rows(file, header, body)
    stored = np.array([[type(cell) in (int, float) for cell in rows[line - 1]] for line in body])
    table = replace(table, notes=notes + header_notes, stored=[*stored.T])
    return table if wanted.value is None else with_displayed_limits(table, raw, name, wanted.value)


def with_displayed_limits(table: Table, raw: bytes, sheet: str, value: str) -> Table:
    """Add to the numbers in the column `value` the text that their format shows, such as "<"."""
    parts = _style_parts(raw)
    _refuse_untraceable_marks(table.path, parts)
    is_xls = not raw.startswith(b"PK")
    # Reading the cells' formats takes ten times as long as reading their values, so it is skipped
    # if no format in the workbook adds text.
    if not is_xls and not any(map(_adds_text, _format_codes(parts.get("xl/styles.xml", b"")))):
        return table
    if table.names == ["column 1", "column 2", "column 3"] and value not in table.names:
        value = "column 3"
    position = table.find(value)
    formats = (_xls_formats if is_xls else _xlsx_formats)(table.path, raw, sheet, position)
    with_text = set(filter(_adds_text, set(formats.values())))
    texts = table.cells[position].to_pylist()
    for row in table.stored[position].nonzero()[0]:
        line = table.lines[row]
        if formats.get(line) not in with_text:
            continue
        before, *after = _text_around_digits(formats[line])
        if len(after) != 1 or re.search(r"[;\d]", before + after[0]):
            raise InputError(
                f"{table.place(table.names[position])}, line {line}: the number format "
                f"{formats[line]} may show {texts[row]} as a non-detect. {_REMEDY}"
            )
        texts[row] = f"{before}{texts[row]}{after[0]}"
    return table.with_cells(position, pa.array(texts, pa.large_string()))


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


def _text_around_digits(code: str) -> list[str]:
    """The text that a number format shows, cut at each place where it shows the number.

    >>> _text_around_digits('[Red]"ND <"0.00'), _text_around_digits('0.0" U";"ND"')
    (['ND <', ''], ['', ' U;ND'])
    """
    pieces = [""]
    code = code.removesuffix(";@")
    for token in re.findall(rf"{_LITERAL}|\[[^]]*\]|[_*].|{_DIGITS}|.", code):
        if re.fullmatch(_DIGITS, token):
            pieces.append("")
        elif token[0] in '"\\':
            pieces[-1] += token.strip('"') if token[0] == '"' else token[1:]
        elif token[0] not in "[_*" and token not in "ymdhsYMDHS":
            pieces[-1] += token
    return pieces


def _adds_text(code: str) -> bool:
    """Whether a number format adds words or signs other than a unit."""
    pieces = (part for piece in _text_around_digits(code) for part in piece.split(";"))
    return any(re.search(r"[^\W\d_]|[<>≤≥]", piece) and not is_unit(piece) for piece in pieces)


def _style_parts(raw: bytes) -> dict[str, bytes]:
    """The parts of a zipped workbook that tell how numbers are shown."""
    if not raw.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        names = {"xl/styles.xml", "xl/styles.bin", "content.xml"} & set(archive.namelist())
        return {name: archive.read(name) for name in names}


def _format_codes(styles: bytes) -> list[str]:
    codes = re.findall(r"""formatCode=(["'])(.*?)\1""", styles.decode(errors="replace"))
    return [html.unescape(code) for _, code in codes]


def _refuse_untraceable_marks(file: Path, parts: dict[str, bytes]) -> None:
    """Refuse formats that show a qualifier such as "<" but cannot be traced to their cells.

    This applies to conditional formats, and to all formats in .xlsb and .ods files.
    """
    conditional = re.findall(rb"(?s)<dxfs.*</dxfs>", parts.get("xl/styles.xml", b""))
    # In .xlsb, a format is a record of type 44: its size, number and length, then UTF-16 text.
    records = re.finditer(rb"(?s),..?..(.)\0\0\0", binary := parts.get("xl/styles.bin", b""))
    codes = _format_codes(b"".join(conditional)) + [
        binary[record.end() :][: 2 * ord(record[1])].decode("utf-16-le", "replace")
        for record in records
    ]
    texts = {
        part for code in codes for piece in _text_around_digits(code) for part in piece.split(";")
    }
    content = re.sub(r"</?text:s[^>]*>", "", parts.get("content.xml", b"").decode(errors="replace"))
    texts |= set(map(html.unescape, re.findall(r'office:value="[^>]*>\s*<text:p>([^<]*)', content)))
    for text in sorted({re.sub(r"[.,]?\d[\d.,]*", "", text).strip() for text in texts}):
        if mark_of(text) in (Mark.BELOW, Mark.ABOVE):
            raise InputError(f"{file} has numbers that a format shows with a {text!r}. {_REMEDY}")


def _xlsx_formats(file: Path, raw: bytes, sheet: str, position: int) -> dict[int, str]:
    """Return the number formats of a column of an .xlsx workbook, by line."""
    import openpyxl

    try:
        cells = openpyxl.load_workbook(io.BytesIO(raw), read_only=True)[sheet]
        cells.reset_dimensions()  # some programs state them wrongly
        rows = cells.iter_rows(min_row=1, min_col=position + 1, max_col=position + 1)
        return {line: cell.number_format or "" for line, (cell,) in enumerate(rows, 1)}
    except (KeyError, TypeError, ValueError) as error:  # openpyxl is the stricter reader
        raise InputError(f"{file} has number formats that cannot be read. {_REMEDY}") from error


def _xls_formats(file: Path, raw: bytes, sheet: str, position: int) -> dict[int, str]:
    """Return the number formats of a column of an Excel 97 to 2003 workbook, by line."""
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=raw, formatting_info=True, logfile=io.StringIO())
        styles = (book.xf_list[cell.xf_index] for cell in book.sheet_by_name(sheet).col(position))
        codes = (book.format_map[style.format_key].format_str or "" for style in styles)
        return dict(enumerate(codes, 1))
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, LookupError, AssertionError) as error:
        raise InputError(f"{file} has number formats that cannot be read. {_REMEDY}") from error
