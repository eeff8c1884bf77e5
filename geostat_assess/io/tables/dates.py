"""Parse text cells as dates, without guessing the order of day and month."""

import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.names import name_lines

_YEAR_LAST = (
    r"^(?P<a>\d\d?)(?P<mark>[./-]) ?(?P<b>\d\d?)[./-] ?(?P<year>\d{4}|\d\d)(?P<time>$|\s.*)"
)
_YEAR_FIRST = r"\d{4}(?:$|[./-]\d|\d{4}(?:$|\D))"
_MONTH_NAME = r"(?i)\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_REMEDY = (
    "Write dates as in 2024-02-01, or give date_order='dmy' or 'mdy' (--date-order on the command "
    "line)."
)


def read_dates(cells: pd.Series, where: str, order: str | None) -> pd.Series:
    """Parse dates such as 2024-02-01, 1 Feb 2024 or 01/02/2024, with or without a time."""
    first = cells.drop_duplicates().astype(object)
    parts = first.str.extract(_YEAR_LAST).dropna()
    spelled = first.str.contains(_MONTH_NAME) & first.str.contains(r"\d{4}")
    dates = pd.concat(
        [
            _parse(first[first.str.match(_YEAR_FIRST) & ~spelled], "ISO8601"),
            _parse(first[spelled], "mixed"),
            _year_last(parts, first, where, order),
        ]
    ).reindex(first.index)
    if dates.isna().any():
        wrong = first[dates.isna()]
        lines = name_lines(cells.index[cells.isin(wrong)])
        raise InputError(f"{where}, {lines}: {wrong.iloc[0][:40]!r} is not a date. {_REMEDY}")
    return dates.iloc[pd.factorize(cells)[0]].set_axis(cells.index)


def _parse(texts: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.as_unit("us")


def _year_last(parts: pd.DataFrame, texts: pd.Series, where: str, order: str | None) -> pd.Series:
    order = order or _settle_order(parts, texts, where)
    day, month = (parts.a, parts.b) if order == "dmy" else (parts.b, parts.a)
    numeric = month + "/" + day + "/" + parts.year + parts.time
    # The parser would exchange day and month rather than refuse a month above 12.
    return _parse(numeric[month.astype(int) <= 12], "mixed")


def _settle_order(parts: pd.DataFrame, texts: pd.Series, where: str) -> str:
    """Infer "dmy" or "mdy" from a day above 12. Dates written with dots have the day first."""
    a, b, dotted = parts.a.astype(int), parts.b.astype(int), parts.mark == "."
    short = (parts.year.str.len() == 2) & ~dotted
    day_first, month_first = ((a > 12) | dotted).any(), (b > 12).any()
    unclear = parts.index[short | ((a != b) & (day_first == month_first))]
    if len(unclear):
        raise InputError(
            f"{where}, line {unclear[0]}: the date {texts[unclear[0]]!r} is ambiguous, since the "
            f"column does not show one order of day, month and year. {_REMEDY}"
        )
    return "mdy" if month_first else "dmy"
