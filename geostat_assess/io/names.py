"""Names as people type them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from geostat_assess.errors import InputError, listing, suggestion


def tidy(label: object) -> str:
    """A label without the differences that nobody sees: kinds of spaces, and split accents."""
    return " ".join(unicodedata.normalize("NFC", str(label)).split())


def fold(name: str) -> str:
    """A name without its letter case and stray spaces."""
    return tidy(unicodedata.normalize("NFKC", str(name))).casefold()


def find_name(name: str, known: Sequence[str], owner: object, kind: str) -> int:
    """Position of a column, layer or the like. The exact name wins: Co and CO stay apart."""
    exact = [i for i, other in enumerate(known) if other == name]
    found = exact or [i for i, other in enumerate(known) if fold(other) == fold(name)]
    if not found:
        hint = suggestion(name, filter(None, known)) if any(known) else "It names none."
        raise InputError(f"{owner} has no {kind} {name!r}. {hint}")
    if len(found) > 1:
        raise InputError(f"{owner} has {len(found)} {kind}s named {name!r}. Rename all but one.")
    return found[0]


def lookalike_notes(names: Iterable[str], where: str) -> list[str]:
    """Point out classes that may be one. They stay apart, since case matters in many codes."""
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[fold(name).rstrip(".")].append(repr(name))
    alike = [" and ".join(group) for group in spellings.values() if len(group) > 1]
    note = f"{where} has names that look alike and were kept apart: {listing(alike)}."
    return [note] if alike else []
