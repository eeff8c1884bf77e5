"""Non-detects and their limits, from a value's own cell, a flag and a column of limits."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_positive
from geostat_assess.io.lines import name_lines, remark


def combine_marks(marked: pd.Series, flags: pd.Series, where: str) -> pd.Series:
    """The non-detects, whether `marked` in their own cell or flagged. The two must agree."""
    contrary = marked.index[marked & ~flags.fillna(True).astype(bool)]
    if len(contrary):
        raise InputError(
            f"{where}, {name_lines(contrary)}: the flag says detected, but the value is a "
            "non-detect. Correct one of them."
        )
    return marked | flags.fillna(False).astype(bool)


def apply_limits(
    values: pd.Series, limits: pd.Series, censored: pd.Series, marked: pd.Series
) -> tuple[pd.Series, list[str]]:
    """Give non-detects their limit, with notes where a row's cells disagree.

    A cell such as <0.5 states its own. Beside a flag the larger number counts, because the
    value may be half the limit, or a limit raised by dilution.
    """
    stated = marked & values.notna()
    settled = values.where(stated | ~censored, np.fmax(values, limits))
    differs = censored & limits.notna() & (settled != limits)
    notes = remark(f"Non-detects whose value, not {limits.name!r}, gave the limit", differs)
    doubt = f"Values below {limits.name!r} that are not flagged were used as measurements"
    return settled, notes + remark(doubt, ~censored & (values < limits))


def require_limits(values: pd.Series, censored: pd.Series, cells: pd.Series, where: str) -> None:
    """Refuse non-detects without a usable limit. Leaving them out would raise the map."""
    unknown = values.index[censored & values.isna()]
    if len(unknown):
        raise InputError(
            f"{where}, {name_lines(unknown)}: {cells[unknown[0]][:40]!r} is a non-detect without "
            "a detection limit. Write it as in <0.5, or give it in a column named with limit= "
            "(--limit on the command line)."
        )
    unlimited = values.index[censored & (values <= 0)]
    if len(unlimited):
        raise InputError(
            f"{where}, {name_lines(unlimited)}: a detection limit must be above 0. Write the "
            "limit, as in <0.5."
        )


def at_limits(
    values: pd.Series, limits: Iterable[float], where: str
) -> tuple[np.ndarray, list[str]]:
    """Which values equal a declared limit. Lower ones were measured by a finer method."""
    found, notes = np.zeros(len(values), dtype=bool), []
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
