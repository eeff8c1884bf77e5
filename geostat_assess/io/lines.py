"""How messages speak of the lines of a file."""

from collections.abc import Collection

import pandas as pd

from geostat_assess.errors import listing


def name_lines(lines: Collection[int]) -> str:
    """Name line numbers in a message.

    >>> name_lines([4]), name_lines([14, 88])
    ('line 4', 'lines 14, 88')
    """
    return f"{'line' if len(lines) == 1 else 'lines'} {listing(lines)}"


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
