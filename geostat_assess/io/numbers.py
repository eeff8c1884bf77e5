"""Text cells to numbers: decimal marks, non-detects and codes for missing values."""

import math
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.lines import name_lines

MISSING = {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "#nv", "nan", "null"}
MISSING |= {"k.a.", "<na>"}
BELOW = ("<", "≤")
NON_DETECT = re.compile(
    r"[<≤].*|n[./]? ?[dn]\.?|b\.?d\.?l?\.?|b?lo[dq]|(not|non)[ -]?detect.*", re.IGNORECASE
)
CODES = [-99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -7777, -8888, -9998, -9999, -9999.9]
CODES += [-9999.99, -32767, -32768, -99999, -999999, -9999999, 9999, 9999.9, 99999, 999999, 9999999]
HUGE = 1e30

_SPACES = " '’\u00a0\u2009\u202f"
_BARE = str.maketrans("", "", _SPACES)


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    fraction = rf"[{decimal}]\d"
    return re.compile(rf"[+-]?(?:(?:\d+|{grouped})(?:{fraction}*)?|{fraction}+)(?:[eE][+-]?\d+)?")


_POINT, _COMMA = _pattern(".", ","), _pattern(",", ".")


def is_missing(cells: pd.Series) -> pd.Series:
    """Which cells are empty or say so."""
    return pd.Series([cell.lower() in MISSING for cell in cells.tolist()], cells.index, bool)


def readings(cell: str) -> tuple[float, float]:
    """The number in a cell if the decimal mark is a point, and if it is a comma.

    >>> readings("1,234"), readings("0,5"), readings("1 234.5")
    ((1234.0, 1.234), (nan, 0.5), (1234.5, nan))
    """
    cell = cell.replace("−", "-")
    point = comma = math.nan
    if _POINT.fullmatch(cell):
        point = float(cell.translate(_BARE).replace(",", ""))
    if _COMMA.fullmatch(cell) and cell.count(",") < 2:
        comma = float(cell.translate(_BARE).replace(".", "").replace(",", "."))
    return point, comma


def read_both_ways(cells: pd.Series) -> pd.DataFrame:
    """The `readings` of a column under "." and ",", beside its "text"."""
    both = np.array([readings(cell) for cell in cells.tolist()]).reshape(-1, 2)
    both[np.isinf(both)] = np.nan
    return pd.DataFrame(both, cells.index, [".", ","]).assign(text=cells)


def split_limits(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Take the "<" off non-detects, and say which cells were such."""
    limits = [re.sub(r"^[<≤]=?\s*(?=[\d.,])", "", c) if c.startswith(BELOW) else c for c in cells]
    bare = pd.Series(limits, cells.index, object, cells.name)
    return bare, bare != cells


def decimal_marks(both: pd.DataFrame) -> set[str]:
    """The decimal marks proved by cells that can be read in one way only."""
    point, comma = both["."].notna(), both[","].notna()
    return {mark for mark, only in [(".", point & ~comma), (",", comma & ~point)] if only.any()}


def settle_numbers(
    both: pd.DataFrame, where: str, decimal: str | None, file_marks: Collection[str]
) -> pd.Series:
    """Choose between the readings of cells such as 1,234.

    `decimal` decides, else the column's other cells. The `file_marks` of other columns may
    confirm a decimal mark but never a thousands separator: columns are often pasted together
    from several sources, and the error would be a factor of 1,000.
    """
    numbers = both["."].fillna(both[","])
    unclear = both[(both["."] - both[","]).abs() > 0]
    if unclear.empty:
        return numbers
    marks = {decimal} if decimal else decimal_marks(both)
    if not marks:
        marks = {mark for mark in file_marks if all(mark in cell for cell in unclear.text)}
        marks = marks if len(file_marks) == 1 else set()
    if len(marks) != 1:
        first = unclear.iloc[0]
        raise InputError(
            f"{where}, line {first.name}: {first.text!r} is ambiguous: {first['.']:g} if the "
            f"decimal mark is a point, {first[',']:g} if it is a comma. Say which with "
            "decimal='.' or decimal=',' (--decimal on the command line)."
        )
    return both[marks.pop()].fillna(numbers)


def require_numbers(both: pd.DataFrame, where: str, remedy: str) -> None:
    """Refuse cells that are no number under either decimal mark."""
    wrong = both.text[both["."].isna() & both[","].isna()]
    if len(wrong):
        raise InputError(
            f"{where}, {name_lines(wrong.index)}: {wrong.iloc[0][:40]!r} is not a number. {remedy}"
        )


def place(path: Path, column: object) -> str:
    """Name a column in a message."""
    return f"{path}, column {column!r}"


def is_placeholder(numbers: pd.Series) -> pd.Series:
    """Which numbers are codes such as -9999 and lie well outside the rest of their column.

    >>> is_placeholder(pd.Series([3.0, -99, 800])).tolist()
    [False, True, False]
    >>> is_placeholder(pd.Series([-98.2, -99, -100.4])).tolist()
    [False, False, False]
    """
    huge = numbers.abs() >= HUGE
    coded = numbers.isin(CODES)
    rest = numbers[~coded & ~huge].to_numpy()
    outside = (numbers < 2 * rest.min(initial=0)) | (numbers > 10 * rest.max(initial=0))
    return huge | (coded & outside)
