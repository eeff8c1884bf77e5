"""Parse the wanted columns of a table, and drop the rows that cannot be used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import partial

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.names import name_lines, remark, typed
from geostat_assess.io.samples import detection_limits as detection
from geostat_assess.io.samples.coordinates import is_stray
from geostat_assess.io.samples.flag_columns import (
    BOUNDS,
    Flags,
    find_flags,
    read_flags,
    refuse_doubtful_flags,
)
from geostat_assess.io.samples.headings import named_results
from geostat_assess.io.samples.qualifiers import Codes, Mark, code_key, split_marks
from geostat_assess.io.samples.units import limit_has_other_unit
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.table import Table, as_labels
from geostat_assess.notes import Note


class Role(Enum):
    """The columns with a fixed meaning. Covariates are identified by their names instead."""

    VALUE = "value"
    X = "x"
    Y = "y"
    DATE = "date"
    FLAG = "flag"
    LIMIT = "limit"
    WELL = "well"


SUMMARIES = {"total", "totals", "sum", "mean", "average", "median", "min", "max", "minimum"}
SUMMARIES |= {"maximum", "summe", "gesamt", "mittelwert"}

Key = Role | str
VALUE, X, Y, DATE, FLAG, LIMIT, WELL = Role


@dataclass
class Records:
    """The wanted columns of a table, as text at first and as numbers after `parse`.

    `marks` holds the Mark of each usable row, and `flags` the columns that may flag the value.
    `other_values` are the positions of substances that the same study reads too.
    """

    table: Table
    positions: dict[Key, int]
    decimal: str | None
    codes: Codes
    negatives: str | None
    seek_flags: bool
    other_values: frozenset[int] = frozenset()
    left_out: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    flags: Flags = field(default_factory=Flags)

    def __post_init__(self) -> None:
        self.columns = {
            key: self.table.column(at) for key, at in self.positions.items() if key != FLAG
        }
        self.marks = pd.Series(np.int8(Mark.NONE), self.table.lines)
        self._decimal_marks: set[str] = set()

    def where(self, key: Key) -> str:
        """Name a column in a message."""
        return self.table.place(self.columns[key].name)

    def parse(self, categorical: Sequence[Key]) -> None:
        """Convert the text to numbers, and drop rows with missing cells or missing-value codes."""
        self._drop_summaries()
        cells = self.columns[VALUE]
        measured = VALUE not in categorical
        own_marks = self._read_marks() if measured else self.marks
        measures: list[Key] = [VALUE, X, Y, *(key for key in self.columns if isinstance(key, str))]
        empty = numbers.is_missing(self.columns[VALUE]) & ~self.marks.isin(BOUNDS)
        self.drop(empty | (self.marks == Mark.MISSING), "no value")
        for key in measures[1:] + [DATE] * (DATE in self.columns):
            self.drop(numbers.is_missing(self.columns[key]), f"no {_role(key)}")
        self._read_numbers([key for key in measures if key not in categorical])
        if measured:
            self._settle_negatives()
            self._settle_limits(own_marks.loc[self.marks.index] == Mark.BELOW, cells)
        for key in measures:
            self._drop_placeholders(key, key in categorical)
        x, y = self.columns[X], self.columns[Y]
        if ((x == 0) & (y == 0)).any():
            origin = (x == 0) & (y == 0) & is_stray((x.to_numpy(), y.to_numpy()))
            self.drop(origin, "(0, 0) in place of coordinates")
        if measured:
            plain = self.columns[VALUE][~self.marks.isin(BOUNDS)]
            detection.refuse_unclear_codes(plain, self.codes, self.where(VALUE))
        labelled = self.columns.keys() & {WELL, *categorical}
        self.columns |= {key: as_labels(self.columns[key]) for key in labelled}

    def extra(self, position: int) -> pd.Series:
        """Read a further column for the usable rows, as numbers if possible and else as text."""
        cells = self.table.column(position).loc[self.marks.index]
        both = self._both_ways(position, cells)
        # As numbers, the labels 07 and 7, or two very long ones, would become one.
        if numbers.unreadable(both).any() or numbers.matches(both.text, r"0\d+|\d{16,}").any():
            return as_labels(cells).astype(object).where(~numbers.is_missing(cells))
        return self._settle(both).reindex(cells.index)

    def numbers_in(self, position: int, cells: pd.Series) -> pd.Series:
        """Read filled `cells` of a further column as numbers, and refuse any that are not."""
        both = self._both_ways(position, cells)
        numbers.require_numbers(both, self.table.place(cells.name), lambda _: "Correct it.")
        return self._settle(both)

    def drop(self, rows: pd.Series, reason: str) -> None:
        """Leave out some rows. `reason` completes "2 rows have ..."."""
        if rows.all():
            raise InputError(
                f"{self.table.path} has no usable row: {len(rows):,} rows have {reason}"
                f"{' and the others were left out before' if self.left_out else ''}. "
                "Check that the right columns are named."
            )
        if rows.any():
            lines = rows.index[rows].tolist()
            self.left_out[reason] = sorted(self.left_out.get(reason, []) + lines)
            self.columns = {key: column[~rows] for key, column in self.columns.items()}
            self.marks = self.marks[~rows]

    def _drop_summaries(self) -> None:
        """Drop final rows that begin with "Total" or the like, unless earlier rows do too."""
        first = self.table.column(0)
        if first.iloc[-1].lower().rstrip(":") not in SUMMARIES:
            return
        summary = first.str.lower().str.rstrip(":").isin(SUMMARIES).astype(bool)
        labels = first[summary].str.lower()
        last = first.index[len(first) - len(labels) :]
        if len(labels) < len(first) and labels.is_unique and labels.index.equals(last):
            self.drop(summary, "a total or other summary")

    def _read_marks(self) -> pd.Series:
        """Set `marks` from the value cells and the flags. Return the value cells' own marks."""
        table = self.table
        value = self.positions[VALUE]
        lines = self.marks.index
        if FLAG in self.positions:
            self.flags = Flags([self.positions[FLAG]])
        elif self.seek_flags:
            self.flags = find_flags(table, value, set(self.positions.values()), self.codes)
            self.flags.foreign = [
                at
                for at in self.flags.foreign
                if self.other_values.isdisjoint(named_results(table, at, value))
            ]
        cells = self.columns[VALUE]
        self.columns[VALUE], own = split_marks(cells, self._codes_of_values())
        sources = {table.names[value]: own}
        for at in self.flags.certain:
            marks, notes = read_flags(table, at, self.codes)
            sources[table.unique_name(at)] = marks.loc[lines]
            if FLAG not in self.positions:
                self.notes.append(f"Column {table.names[at]!r} was read as the value's flags.")
            self.notes += notes
        self.marks = detection.combine_marks(sources, table.path)
        unmarked = lines[self.marks < Mark.BELOW]
        self.notes += refuse_doubtful_flags(table, value, self.flags, unmarked, self.codes)
        self._mark_empty_values(cells)
        return own

    def _codes_of_values(self) -> Codes:
        """Return the codes that apply to value cells. A flag code 10 must not alter a value 10."""
        numbered = {code for code in self.codes if code.isdigit() and len(code) <= 2}
        if not set(self.flags.certain) & set(self.table.numeric):
            numbered = {code for code in numbered if self.codes[code] in ("below", "above")}
        if numbered and not self.flags.certain:
            code = min(numbered)
            raise InputError(
                f"{self.table.path}: no column of flags was found for the code {code}. Name it "
                f'with flag= (--flag), or give such values a limit, as in --code "{code}=<0.5".'
            )
        return {code: said for code, said in self.codes.items() if code not in numbered}

    def _mark_empty_values(self, cells: pd.Series) -> None:
        """Mark empty values beside a detection limit as non-detects, or refuse them as unclear.

        They count as non-detects only if the user has named the column of limits and the file marks
        no other non-detects. A file that does may combine several laboratories with different
        conventions.
        """
        missing = numbers.is_missing(cells) & (self.marks == Mark.NONE)
        missing &= ~cells.isin([c for c in cells[missing].unique() if code_key(c) in self.codes])
        if not missing.any():
            return
        marks_others = (self.marks == Mark.BELOW).any()
        candidates = {} if LIMIT in self.columns else self._limit_candidates()
        if LIMIT in self.columns:
            missing &= ~numbers.is_missing(self.columns[LIMIT])
            empty = missing & (cells == "").astype(bool) & (not marks_others)
            self.marks = self.marks.mask(empty, np.int8(Mark.BELOW))
            self.notes += remark("Empty values beside a limit were read as non-detects", empty)
            unclear = missing & ~empty
        else:
            unclear = missing & np.any([limits.notna() for limits in candidates.values()], axis=0)
        if unclear.any():
            code = code_key(cells[unclear].iloc[0])
            remedy = f"If so, give codes= ({typed('--code', f'{code}=below')})"
            if cells[unclear].iloc[0] == "" and not marks_others:
                remedy = detection.limit_remedy(self.table, candidates)
            raise InputError(
                f"{self.where(VALUE)}, {name_lines(unclear.index[unclear])}: a missing value "
                f"beside a detection limit may be a non-detect. {remedy} or, if these samples "
                f"have no result, {typed('--code', f'{code}=missing')}."
            )

    def _limit_candidates(self) -> dict[int, pd.Series]:
        used = {*self.positions.values(), *self.flags.certain}
        found = detection.limit_columns(self.table, self.positions[VALUE], used)
        return {at: limits.loc[self.marks.index] for at, limits in found.items()}

    def _both_ways(self, position: int, cells: pd.Series) -> pd.DataFrame:
        missing = numbers.is_missing(cells)
        filled = cells[~missing] if missing.any() else cells
        return numbers.read_both_ways(filled, self.table.is_stored(position, filled.index))

    def _read_numbers(self, keys: list[Key]) -> None:
        if LIMIT in self.columns:
            self.columns[LIMIT] = split_marks(self.columns[LIMIT], {})[0]
            keys = [*keys, LIMIT]
        read = {key: self._both_ways(self.positions[key], self.columns[key]) for key in keys}
        marks = self._decimal_marks.union(*map(numbers.decimal_marks, read.values()))
        self._decimal_marks = marks or ({"."} if self.table.delimiter == "," else set())
        for key, both in read.items():
            numbers.require_numbers(both, self.where(key), partial(_remedy, key))
            self.columns[key] = self._settle(both).reindex(self.marks.index)

    def _settle(self, both: pd.DataFrame) -> pd.Series:
        name = both.columns.name
        if len(numbers.decimal_marks(both)) > 1:
            self.notes.append(f"Column {name!r} mixes decimal points and commas; both were read.")
        settled = numbers.settle_numbers(
            both, self.table.place(name), self.decimal, self._decimal_marks
        )
        grouped = both.index[(settled.abs() > both["."].abs()) | (settled.abs() > both[","].abs())]
        if len(grouped) and self.decimal is None:
            # GDAL spells a layer's numbers with a point if their field also holds text.
            if self.table.has_schema:
                raise numbers.ambiguity(both.loc[grouped[0]], self.table.place(name))
            text = (
                f"Column {name!r}: {both.text[grouped[0]]!r} was read as {settled[grouped[0]]:g}, "
                f"going by the decimal mark of the other cells: {name_lines(grouped)}."
            )
            self.notes.append(Note(text, "guessed decimal mark", caution=True))
        return settled.rename(name)

    def _settle_negatives(self) -> None:
        values = self.columns[VALUE]
        if self.negatives == "values" or not (values < 0).any():
            return
        usable = ~numbers.is_placeholder(values)
        if self.negatives is None:
            measured = [code for code, said in self.codes.items() if said == "measured"]
            decided = values.isin(pd.to_numeric(measured, errors="coerce"))
            plain = values[usable & ~decided & ~self.marks.isin(BOUNDS)]
            detection.refuse_unclear_negatives(plain, self.where(VALUE))
            if np.mean(plain < 0) < 0.5:
                texts = remark("Negative values were used as measurements", plain < 0)
                self.notes += [Note(text, "negative values", caution=True) for text in texts]
            return
        negative = usable & (values < 0)
        self.columns[VALUE] = values.mask(negative, -values)
        self.marks = self.marks.mask(negative, np.int8(Mark.BELOW))
        self.notes += remark("Negative values were read as non-detects at their size", negative)

    def _settle_limits(self, marked: pd.Series, cells: pd.Series) -> None:
        """Give each censored row its limit. `marked` is true where the value cell says "below"."""
        stated = marked & self.columns[VALUE].notna()
        candidates = {} if LIMIT in self.columns else self._needed_limits(stated)
        if len(candidates) == 1:
            (at,) = candidates
            self.positions[LIMIT] = at
            self.columns[LIMIT] = self.table.column(at).loc[self.marks.index]
            self.notes.append(f"Column {self.table.names[at]!r} gave the detection limits.")
            self._read_numbers([])
        remedy = detection.limit_remedy(self.table, candidates if len(candidates) > 1 else [])
        if LIMIT in self.columns:
            other_unit = limit_has_other_unit(
                self.table, self.positions[VALUE], self.positions[LIMIT]
            ).loc[stated.index]
            limits = self.columns[LIMIT].mask(
                numbers.is_placeholder(self.columns[LIMIT]) | other_unit
            )
            if not (self.marks == Mark.BELOW).any():
                self._mark_substitutes(limits)
            self.columns[VALUE], notes = detection.apply_limits(
                self.columns[VALUE], limits, self.marks, stated
            )
            self.notes += notes
            if (other_unit & ~(self.columns[VALUE] > 0)).any():
                remedy = "Its limit is stated in another unit than the value: convert it"
        detection.require_limits(self.columns[VALUE], self.marks, cells, self.where(VALUE), remedy)

    def _mark_substitutes(self, limits: pd.Series) -> None:
        """Mark substituted non-detects: zeros, or values that are consistently half the limit."""
        values = self.columns[VALUE]
        below = (values >= 0) & (values < limits) & (self.marks == Mark.NONE)
        halved = below.sum() >= 3 and np.allclose(2 * values[below], limits[below], atol=0)
        found = below if halved else below & (values == 0)
        self.marks = self.marks.mask(found, np.int8(Mark.BELOW))
        self.notes += remark("Values of 0 or half their limit were read as non-detects", found)

    def _needed_limits(self, stated: pd.Series) -> dict[int, pd.Series]:
        """Find columns of limits if flagged values are empty, 0 or half their limit."""
        flagged = self.marks.isin(BOUNDS) & ~stated
        if not flagged.any():
            return {}
        values = self.columns[VALUE][flagged]
        candidates = self._limit_candidates()
        if not (values > 0).all():
            return candidates
        halved = {
            at: c for at, c in candidates.items() if np.allclose(2 * values, c[flagged], atol=0)
        }
        whole = any(np.allclose(values, limits[flagged], atol=0) for limits in candidates.values())
        return {} if whole else halved

    def _drop_placeholders(self, key: Key, categorical: bool) -> None:
        column = self.columns[key]
        if categorical:
            signed = column[numbers.matches(column, "-.*")].astype(object)
            column = pd.to_numeric(signed, errors="coerce").reindex(column.index).fillna(0)
        coded = numbers.is_placeholder(column)
        if key == VALUE and coded.any():
            kept = [code for code in numbers.CODES if self.codes.get(f"{code:.10g}") == "measured"]
            coded &= ~column.isin(kept) & ~(self.marks == Mark.ABOVE)
        self.drop(coded, f"a code such as -9999 as {_role(key)}")


def _role(key: Key) -> str:
    return repr(key) if isinstance(key, str) else "coordinate" if key in (X, Y) else key.value


def _remedy(key: Key, cell: str) -> str:
    # Calling a cell such as "<0.5 mg/l" missing would lose a non-detect.
    if key == VALUE and (
        bound := re.search(r"([<>]) ?([.,]?\d[\d.,]*)(?![\d.,]|[eE][+-]?\d)", cell)
    ):
        option = typed("--code", f"{cell}={bound[1]}{bound[2]}")
        return f"Write only the sign and the number or, in the unit of the others, give {option}."
    if key == VALUE:
        return (
            "Write the number alone, or a non-detect as in <0.5. If it is a code, say what it "
            f"means with codes= ({typed('--code', f'{cell}=missing')}, or below, or above)."
        )
    if key == LIMIT:
        return "Write the limit as a number alone, or empty the cell."
    if key in (X, Y):
        return "Write coordinates as plain numbers (decimal degrees), or empty the cell."
    return "Correct it, or name the column in categorical= (--categorical on the command line)."
