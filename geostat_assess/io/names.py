"""Match names as people type them, and format line numbers and options for messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

import pandas as pd

from geostat_assess.errors import InputError, listing, suggestion
from geostat_assess.notes import Note


def tidy(label: object) -> str:
    """Remove invisible differences from a label: white space and the encoding of accents."""
    return " ".join(unicodedata.normalize("NFC", str(label)).split())


def fold(name: object) -> str:
    """Normalise a name for comparisons that ignore letter case and extra spaces."""
    return tidy(unicodedata.normalize("NFKC", str(name))).casefold()


@lru_cache(maxsize=4096)
def spaced_words(name: str) -> str:
    """The words of a column's name in lower case and without accents, one space apart.

    >>> spaced_words("ResultMeasure/UnitCode"), spaced_words("procedureLOQValue_unité")
    ('result measure unit code', 'procedure loq value unite')
    """
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})", " ", name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", apart)).casefold()
    return " ".join(re.findall(r"[^\W_]+|[<>]", plain))


def as_number(label: str) -> str:
    """Normalise the spelling of a label that is a plain number, and leave others unchanged.

    >>> as_number("007"), as_number("0,50"), as_number("2.0"), as_number("W1")
    ('7', '0.5', '2', 'W1')
    """
    parts = re.fullmatch(r"(-?)0*(\d+?)(?:[.,](\d*?)0*)?", label)
    return parts[1] + ".".join(filter(None, parts.groups()[1:])) if parts else label


def find_name(name: str, known: Sequence[str], owner: object, kind: str) -> int:
    """Return the position of a column, layer or sheet among the `known` names.

    Letter case is ignored only if there is no exact match, so that Co and CO stay distinct. `owner`
    and `kind` word the error, as in "wells.csv has no column".
    """
    exact = [i for i, other in enumerate(known) if other == name]
    found = exact or [i for i, other in enumerate(known) if fold(other) == fold(name)]
    if not found:
        hint = suggestion(name, filter(None, known)) if any(known) else "It names none."
        raise InputError(f"{owner} has no {kind} {name!r}. {hint}")
    if len(found) > 1:
        raise InputError(f"{owner} has {len(found)} {kind}s named {name!r}. Rename all but one.")
    return found[0]


def lookalike_notes(names: Iterable[str], where: str) -> list[str]:
    """Return a note on names that differ only in letter case, spacing or a final full stop.

    Such names are not merged, because case matters in many codes.
    """
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[fold(name).rstrip(".")].append(repr(name))
    alike = [" and ".join(group) for group in spellings.values() if len(group) > 1]
    note = f"{where} has names that look alike and were kept apart: {listing(alike)}."
    return [Note(note, "lookalike names", caution=True)] if alike else []


def name_lines(lines: Collection[int]) -> str:
    """Name line numbers in a message.

    >>> name_lines([4]), name_lines([14, 88])
    ('line 4', 'lines 14, 88')
    """
    return f"{'line' if len(lines) == 1 else 'lines'} {listing(lines)}"


def typed(flag: str, argument: str) -> str:
    """Quote a command-line option so that it can be pasted into a shell, also on Windows.

    >>> print(typed("--where", "unit=mg/l"), typed("--where", "unit=mg/l as N"))
    --where unit=mg/l --where "unit=mg/l as N"
    """
    quote = "'" if re.search('["$`]', argument) else '"'
    plain = re.fullmatch(r"[\w./=+:-]+", argument)
    return f"{flag} {argument}" if plain else f"{flag} {quote}{argument}{quote}"


def remark(text: str, rows: pd.Series) -> list[str]:
    """Return a note that lists the lines where `rows` is true, or an empty list."""
    return [f"{text}: {name_lines(rows.index[rows])}."] if rows.any() else []


def left_out_note(reason: str, lines: Collection[int]) -> str:
    """Say which rows were left out and why.

    >>> left_out_note("no value", [14, 88])
    '2 rows have no value and were left out: lines 14, 88.'
    """
    rows, were = ("row has", "was") if len(lines) == 1 else ("rows have", "were")
    return f"{len(lines):,} {rows} {reason} and {were} left out: {name_lines(lines)}."
