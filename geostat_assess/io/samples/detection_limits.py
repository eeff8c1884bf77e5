"""Find non-detects and their limits, from the value's cell, flags and a column of limits."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing, require_positive
from geostat_assess.io.names import name_lines, remark, typed
from geostat_assess.io.samples import headings
from geostat_assess.io.samples.qualifiers import Mark, split_marks
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.table import Table

# If a column has fewer distinct negative values than this, they may be the detection limits of a
# few analytical methods.
_MANY_NEGATIVES = 8


def combine_marks(sources: Mapping[str, pd.Series], path: object) -> pd.Series:
    """Combine the marks of several columns into one per row, refusing contradictions."""
    marks = np.array([column.to_numpy() for column in sources.values()])
    lines = next(iter(sources.values())).index
    names = list(sources)
    below = marks == Mark.BELOW
    detected = (marks == Mark.MEASURED) | (marks == Mark.ABOVE)
    combined = marks.max(axis=0)
    contrary = np.flatnonzero(below.any(axis=0) & detected.any(axis=0) & (combined != Mark.MISSING))
    if len(contrary):
        yes, no = (names[said[:, contrary[0]].argmax()] for said in (detected, below))
        raise InputError(
            f"{path}, column {yes!r}, {name_lines(lines[contrary])}: the flag says detected, but "
            f"{no!r} shows a non-detect. Correct one of them, or name the only column of flags "
            "with flag= (--flag on the command line)."
        )
    return pd.Series(combined, lines)


def limit_columns(table: Table, value: int, used: Iterable[int]) -> dict[int, pd.Series]:
    """Find unused columns whose names suggest the value's detection limit.

    Returns their positive numbers by position, read without settling the decimal mark.
    """
    found = {}
    for at, name in enumerate(table.names):
        plain = headings.mentions(name, "limit") and not headings.other_words(
            name, "limit", headings.RESULT, *headings.spaced_words(table.names[value]).split()[:1]
        )
        if at in used or not (plain or headings.mentions(name, headings.DETECTION_LIMIT)):
            continue
        if headings.named_results(table, at, value) not in ([], [value]):
            continue
        limits = _rough_numbers(table.column(at))
        # A column that is only called "limit" may hold the legal one, with many values below it.
        legal = plain and (_rough_numbers(table.column(value)) < limits).any()
        if (limits > 0).any() and not (
            legal and not headings.mentions(name, headings.DETECTION_LIMIT)
        ):
            found[at] = limits
    return found


def limit_remedy(table: Table, candidates: Iterable[int]) -> str:
    """Word the advice on how to supply missing detection limits."""
    options = [typed("--limit", table.unique_name(at)) for at in candidates]
    if options:
        return f"Name the column of limits with limit= ({' or '.join(options)})"
    return (
        "Write it as in <0.5, name a column of limits with limit= (--limit on the command line), "
        'or give a code its limit with codes= (--code "ND=<0.5")'
    )


def apply_limits(
    values: pd.Series, limits: pd.Series, marks: pd.Series, stated: pd.Series
) -> tuple[pd.Series, list[str]]:
    """Set each non-detect to its limit, and note the rows whose cells disagree.

    `stated` is true for cells such as <0.5, which keep their own limit. A flagged row gets the
    larger of its value and its limit, because the value may be half the limit, or a limit raised by
    dilution.
    """
    censored = marks == Mark.BELOW
    settled = values.where(stated | ~censored, np.fmax(values, limits))
    settled = settled.mask(marks == Mark.ABOVE, values.fillna(limits))
    differs = censored & limits.notna() & (settled != limits)
    notes = remark(f"Non-detects whose value, not {limits.name!r}, gave the limit", differs)
    doubt = f"Values below {limits.name!r} that are not flagged were used as measurements"
    return settled, notes + remark(doubt, ~censored & (values < limits))


def require_limits(
    values: pd.Series, marks: pd.Series, cells: pd.Series, where: str, remedy: str
) -> None:
    """Refuse non-detects without a usable limit. Leaving them out would bias the map upwards."""
    kinds = {
        Mark.BELOW: "a non-detect without a detection limit",
        Mark.ABOVE: "a > without a limit",
    }
    for mark, kind in kinds.items():
        unknown = values.index[(marks == mark) & values.isna()]
        if len(unknown):
            cell = repr(cells[unknown[0]][:40]) if cells[unknown[0]] else "the empty cell"
            raise InputError(f"{where}, {name_lines(unknown)}: {cell} is {kind}. {remedy}.")
    unlimited = values.index[(marks == Mark.BELOW) & (values <= 0)]
    if len(unlimited):
        raise InputError(
            f"{where}, {name_lines(unlimited)}: a detection limit must be above 0. {remedy}."
        )


def refuse_unclear_negatives(values: pd.Series, where: str) -> None:
    """Refuse negative values that may stand for non-detects, as -10 does for <10.

    Detection limits have few digits, and either take few distinct values or lie below the
    measurements. A quantity that really can be negative takes many values, on both sides of zero.
    """
    sizes = -values[values < 0]
    positive = values[values >= 0]
    is_signed = headings.mentions(str(values.name), headings.SIGNED)
    if is_signed or sizes.empty or (positive.empty and sizes.is_unique):
        return
    counts = sizes.value_counts()
    digits = np.array([len(f"{size:.9e}"[:11].rstrip("0")) - 1 for size in counts.index[:1000]])
    counts = counts.iloc[:1000]
    like_limits = counts[(digits <= 2) | (counts > 1)].sum() >= counts.sum() / 2
    few = len(counts) < _MANY_NEGATIVES or counts.iloc[0] > len(sizes) / 3
    gap = len(positive) and positive.min() >= sizes.median() and digits.max() <= 4
    if (like_limits and few) or gap:
        size = f"{counts.index[0]:g}"
        raise InputError(
            f"{where}, {name_lines(sizes.index)}: negative values "
            f"({listing((f'{-size:g}' for size in counts.index), 3)}) may stand for non-detects. "
            f"If -{size} means <{size}, give negatives='limits' (--negatives limits). If they are "
            "measurements, give negatives='values' (--negatives values). If one means that there "
            f"is no result, give --code=-{size}=missing."
        )


def refuse_unclear_codes(values: pd.Series, decided: Iterable[str], where: str) -> None:
    """Refuse possible codes such as 9999, unless nearby values are about as frequent."""
    for code, count in values[values.isin(numbers.CODES)].value_counts().items():
        near = values[((values - code).abs() < 0.02 * abs(code)) & (values != code)]
        text = f"{code:.10g}"
        if text not in decided and (near.empty or count > 2 * near.value_counts().iloc[0]):
            raise InputError(
                f"{where}, {name_lines(values.index[values == code])}: {text} may be a code for a "
                f"missing value. Say which with codes= (--code={text}=missing or "
                f"--code={text}=measured on the command line)."
            )


def at_limits(
    values: pd.Series, limits: Iterable[float], where: str
) -> tuple[np.ndarray, list[str]]:
    """Find the values that equal a declared detection limit, and return them with notes.

    Lower values stay measurements, on the assumption that a more sensitive method gave them.
    """
    found = np.zeros(len(values), dtype=bool)
    notes = []
    for limit in dict.fromkeys(limits):
        require_positive("A detection limit", limit)
        # The tolerance covers numbers that were once stored in single precision.
        equal = np.isclose(values, limit, rtol=1e-7, atol=0)
        if not equal.any():
            raise InputError(
                f"{where}: no value equals the detection limit {limit:.12g}; the nearest is "
                f"{values.iloc[np.abs(values - limit).argmin()]:.12g}. Correct detection_limits= "
                "(--detection-limit on the command line)."
            )
        lower = int(((values < limit) & ~equal).sum())
        notes.append(
            f"Values equal to the detection limit {limit:g} were taken as non-detects: "
            f"{equal.sum():,}. Lower values were left as they are: {lower:,}."
        )
        found |= equal
    return found, notes


def _rough_numbers(cells: pd.Series) -> pd.Series:
    both = numbers.read_both_ways(split_marks(cells, {})[0])
    return both["."].fillna(both[","]).where(lambda found: found > 0)
