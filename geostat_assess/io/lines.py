"""How messages speak of the lines of a file, and of the options that would read them."""

import re
from collections.abc import Collection

import pandas as pd

from geostat_assess.errors import listing


def name_lines(lines: Collection[int]) -> str:
    """Name line numbers in a message.

    >>> name_lines([4]), name_lines([14, 88])
    ('line 4', 'lines 14, 88')
    """
    return f"{'line' if len(lines) == 1 else 'lines'} {listing(lines)}"


def typed(flag: str, argument: str) -> str:
    """An option as it can be pasted into a shell, on Windows too.

    >>> print(typed("--where", "unit=mg/l"), typed("--where", "unit=mg/l as N"))
    --where unit=mg/l --where "unit=mg/l as N"
    """
    quote = "'" if re.search('["$`]', argument) else '"'
    plain = re.fullmatch(r"[\w./=+:-]+", argument)
    return f"{flag} {argument}" if plain else f"{flag} {quote}{argument}{quote}"


def remark(text: str, rows: pd.Series) -> list[str]:
    """A note on the lines at which `rows` is true, or none if there are none."""
    return [f"{text}: {name_lines(rows.index[rows])}."] if rows.any() else []


def left_out_note(reason: str, lines: Collection[int]) -> str:
    """Say which rows were left out and why.

    >>> left_out_note("no value", [14, 88])
    '2 rows have no value and were left out: lines 14, 88.'
    """
    rows, were = ("row has", "was") if len(lines) == 1 else ("rows have", "were")
    return f"{len(lines):,} {rows} {reason} and {were} left out: {name_lines(lines)}."
