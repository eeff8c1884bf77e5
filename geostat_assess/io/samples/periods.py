"""Periods of time, and the rows of a table that fall in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.dates import read_dates
from geostat_assess.io.tables.table import Table

_DATE = r"(?:1[789]|2[01])\d\d(?:-\d\d){0,2}"
_UTC_OFFSET = r"(\d:\d\d(?:\.\d+)?) ?(?:Z|[+-]\d\d(?::?\d\d)?)$"


@dataclass(frozen=True)
class Period:
    """The days from `first` to `last`, both included."""

    name: str
    first: pd.Timestamp
    last: pd.Timestamp

    @classmethod
    def of(cls, text: object) -> "Period":
        """Read a year, a month or a day, or a range of them.

        >>> Period.of("2016..2019-06").last.date().isoformat()
        '2019-06-30'
        """
        name = "".join(str(text).split())
        wrong = InputError(
            f"The period {text!r} cannot be read. Write a year or a range, as in --period 2019, "
            "--period 2016..2019 or --period 2019-04-01..2020-03-31."
        )
        ends = re.fullmatch(rf"({_DATE})(?:\.\.({_DATE}))?", name)
        if not ends:
            raise wrong
        first, last = ends[1], ends[2] or ends[1]
        try:
            # Without this check, pandas would read 2016-17 as a day.
            pd.to_datetime([first, last], format="ISO8601")
            days = pd.Period(first).start_time, pd.Period(last).end_time.normalize()
        except ValueError:
            raise wrong from None
        if days[0] > days[1]:
            raise InputError(f"The period {name} ends before it begins. Write {last}..{first}.")
        return cls(name, *(day.tz_localize("UTC") for day in days))

    def holds(self, dates: pd.Series) -> np.ndarray:
        """Which dates lie in the period."""
        return dates.dt.normalize().between(self.first, self.last).to_numpy()


def checked_periods(texts: Sequence[object]) -> list[Period]:
    """Read the periods and put them in order of time. They must not overlap."""
    periods = sorted(map(Period.of, texts), key=lambda period: period.first)
    for earlier, later in pairwise(periods):
        if later.first <= earlier.last:
            raise InputError(
                f"The periods {earlier.name} and {later.name} overlap, and both ends of a period "
                "belong to it. Let one end before the next begins."
            )
    return periods


def select_periods(
    table: Table, position: int, periods: Sequence[Period], order: str | None
) -> tuple[Table, pd.Series]:
    """Keep the rows of the periods, and return them with their dates.

    Rows without a date stay too, so that they are later counted among those left out.
    """
    where = table.place(table.names[position])
    cells = table.column(position)
    cells = cells[~numbers.is_missing(cells)]
    if cells.empty:
        raise InputError(f"{where} is empty. Name the column of dates with date= (--date).")
    # The local day counts: midnight of 1 January in Berlin is still December in UTC.
    dates = read_dates(cells.str.replace(_UTC_OFFSET, r"\1", regex=True), where, order)
    only_years = numbers.matches(cells, r"\d{4}").any()
    for period in periods:
        if only_years and not (period.first.is_year_start and period.last.is_year_end):
            raise InputError(
                f"{where} has years without a month, which cannot be placed in {period.name}. "
                "Give whole years, as in --period 2016..2019."
            )
        if not period.holds(dates).any():
            raise InputError(
                f"{where}: no row lies in the period {period.name}. The dates run from "
                f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}."
            )
    inside = np.any([period.holds(dates) for period in periods], axis=0)
    kept = np.flatnonzero(~table.lines.isin(dates.index[~inside]))
    names = " or ".join(period.name for period in periods)
    note = f"{inside.sum():,} of {len(table.lines):,} rows lie in {names}, and were read."
    return replace(table.take(kept), notes=[*table.notes, note]), dates[inside]
