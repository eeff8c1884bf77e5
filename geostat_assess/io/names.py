"""Names as people type them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from geostat_assess.errors import listing


def fold(name: str) -> str:
    """A name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def lookalike_notes(names: Iterable[str], where: str) -> list[str]:
    """Point out classes that may be one. They stay apart, since case matters in many codes."""
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[fold(name).rstrip(".")].append(repr(name))
    alike = [" and ".join(group) for group in spellings.values() if len(group) > 1]
    note = f"{where} has names that look alike and were kept apart: {listing(alike)}."
    return [note] if alike else []
