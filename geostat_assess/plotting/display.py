"""Format numbers for reading, and show results as tables in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd


def rounded(number: float) -> str:
    """Format a number with three significant digits, or as a whole number from 100 upwards.

    >>> rounded(53210.4), rounded(1.2345)
    ('53,210', '1.23')
    """
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def percent(share: float) -> str:
    """Format a share as a percentage, without rounding it to 0% or 100%.

    >>> percent(0.2184), percent(0.0002), percent(0)
    ('21.8%', '<0.1%', '0.0%')
    """
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def quantity(number: float, unit: str | None) -> str:
    """Format a number that the user gave, such as a threshold, with its unit if known."""
    return f"{number:g} {unit}" if unit else f"{number:g}"


def notebook_html(title: str, table: pd.DataFrame, notes: Iterable[str] = ()) -> str:
    """Return a title, a table and the notes as HTML, for ``_repr_html_``."""
    rows = table.to_html(index=False, float_format=rounded, na_rep="", max_rows=30, border=0)
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return f"<div><p><b>{escape(title)}</b></p>{rows}{items and f'<ul>{items}</ul>'}</div>"
