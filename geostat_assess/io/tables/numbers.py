"""Parse text cells as numbers, allowing for either decimal mark and for missing-value codes."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geostat_assess.errors import InputError
from geostat_assess.io.names import name_lines

MISSING = {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "#nv", "nan", "null"}
MISSING |= {"k.a.", "<na>"}
# A loose pattern that tells columns of numbers from columns of names, with either decimal mark.
ROUGH_NUMBER = r"[<>≤≥]?=? ?[+−-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?(?: ?[UJ]{1,2})?"
CODES = [-99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -7777, -8888, -9998, -9999, -9999.9]
CODES += [-9999.99, -32767, -32768, -99999, -999999, -9999999, 9999, 9999.9, 99999, 999999, 9999999]
HUGE = 1e30

_SPACES = " '’\u00a0\u2009\u202f"
_PLAIN = r"-?\d+(?:[{mark}]\d+)?"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = [rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+" for marks in (thousands, _SPACES)]
    lakhs = [r"[1-9]\d?(?:,\d\d)+,\d{3}"] if thousands == "," else []
    whole, fraction = "|".join([r"\d+", *grouped, *lakhs]), rf"[{decimal}]\d"
    return rf"[+−-]?(?:(?:{whole})(?:{fraction}*)?|{fraction}+)(?:[eE][+−-]?\d+)?"


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match a regular expression from end to end."""
    return np.array(pc.match_substring_regex(pa.array(cells), f"^(?:{pattern})$"), dtype=bool)


def is_missing(cells: pd.Series) -> pd.Series:
    """Which cells are empty or hold a marker such as "NA"."""
    return cells.str.lower().isin(MISSING).astype(bool)


def read_both_ways(cells: pd.Series, stored: np.ndarray | bool = False) -> pd.DataFrame:
    """Parse each cell twice, with a decimal point and with a decimal comma.

    The result has the columns "." and "," for the two readings, and "text" for the cell. Cells that
    the file has `stored` as numbers get the same value in both.

    >>> cells = pd.Series(["1,234", "0,5", "1 234.5"], dtype="string[pyarrow]")
    >>> read_both_ways(cells)[[".", ","]].to_numpy().tolist()
    [[1234.0, 1.234], [nan, 0.5], [1234.5, nan]]
    """
    # Most cells are plain, such as 12 or 0.25, and need neither the long patterns nor cleaning.
    plain = matches(cells, _PLAIN.format(mark="."))
    texts = pa.array(cells if plain.all() else cells[plain])
    point, comma = np.full((2, len(cells)), np.nan)
    point[plain] = texts.cast(pa.float64())
    mark = np.array(pc.find_substring(texts, "."))
    comma[plain] = np.where(mark < 0, point[plain], np.nan)
    unsettled = ~plain | np.isinf(point)
    # With three decimals, as in 1.234, the point may also group thousands.
    unsettled[plain] |= (mark > 0) & (mark <= 4) & (np.array(pc.binary_length(texts)) == mark + 4)
    point[unsettled] = _read(cells[unsettled], ".", ",")
    comma[unsettled] = _read(cells[unsettled], ",", ".")
    comma = np.where(stored, point, comma)
    both = {".": point, ",": comma, "text": cells}
    return pd.DataFrame(both, cells.index).rename_axis(columns=[cells.name])


def _read(cells: pd.Series, decimal: str, thousands: str) -> np.ndarray:
    if cells.empty:
        return np.zeros(0)
    valid = matches(cells, _pattern(decimal, thousands))
    text = cells[valid]
    # Cleaning is the slow step, and most columns need none.
    if not matches(text, _PLAIN.format(mark=decimal)).all():
        text = text.str.replace(f"[+{thousands}{_SPACES}]", "", regex=True).str.replace("−", "-")
    values = np.full(len(cells), np.nan)
    values[valid] = pc.replace_substring(pa.array(text), decimal, ".").cast(pa.float64())
    return np.where(np.isinf(values), np.nan, values)


def unreadable(both: pd.DataFrame) -> pd.Series:
    """Which cells cannot be read as a number with either decimal mark."""
    return both["."].isna() & both[","].isna()


def decimal_marks(both: pd.DataFrame) -> set[str]:
    """Return the decimal marks of those cells that can be read in only one way."""
    point, comma = both["."].notna(), both[","].notna()
    return {mark for mark, only in [(".", point & ~comma), (",", comma & ~point)] if only.any()}


def settle_numbers(
    both: pd.DataFrame, where: str, decimal: str | None, file_marks: Collection[str]
) -> pd.Series:
    """Choose between the readings of cells such as 1,234.

    `decimal` decides if it is given, and otherwise the column's other cells do. `file_marks`, the
    decimal marks of the other columns, can confirm that a mark is decimal but never that it
    separates thousands. Columns are often pasted together from several sources, and a mistake would
    be a factor of 1,000.
    """
    numbers = both["."].fillna(both[","])
    unclear = both[(both["."] - both[","]).abs() > 0]
    if unclear.empty:
        return numbers
    marks = {decimal} if decimal else decimal_marks(both)
    if not marks:
        marks = {mark for mark in file_marks if matches(unclear.text, f".*[{mark}].*").all()}
        marks = marks if len(file_marks) == 1 else set()
    if len(marks) != 1:
        raise ambiguity(unclear.iloc[0], where)
    return both[marks.pop()].fillna(numbers)


def ambiguity(cell: pd.Series, where: str) -> InputError:
    """The error for a cell with two readings."""
    return InputError(
        f"{where}, line {cell.name}: {cell.text!r} is ambiguous: {cell['.']:g} if the "
        f"decimal mark is a point, {cell[',']:g} if it is a comma. Say which with "
        "decimal='.' or decimal=',' (--decimal on the command line)."
    )


def require_numbers(both: pd.DataFrame, where: str, remedy: Callable[[str], str]) -> None:
    """Refuse cells that are not numbers. `remedy` turns the first such cell into advice."""
    wrong = both.text[unreadable(both)]
    if len(wrong):
        raise InputError(
            f"{where}, {name_lines(wrong.index)}: {wrong.iloc[0][:40]!r} is not a number. "
            + remedy(wrong.iloc[0][:80])
        )


def is_placeholder(numbers: pd.Series) -> pd.Series:
    """Which numbers are codes such as -9999 and lie well outside the rest of their column.

    >>> is_placeholder(pd.Series([3.0, -99, 800])).tolist()
    [False, True, False]
    >>> is_placeholder(pd.Series([-98.2, -99, -100.4])).tolist()
    [False, False, False]
    """
    huge = numbers.abs() >= HUGE
    coded = numbers.isin(CODES)
    if not coded.any():
        return huge
    rest = numbers[~coded & ~huge].dropna().to_numpy()
    outside = (numbers < 2 * rest.min(initial=0)) | (numbers > 10 * rest.max(initial=0))
    return huge | (coded & outside)
