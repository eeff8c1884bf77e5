"""What a result tells its reader about the decisions behind it."""

from typing import Any, Self


class Note(str):
    """A sentence for the user, which also knows what it is about and how much it matters.

    It is a ``str`` in every other way.

    Parameters
    ----------
    text : str
    kind : str
        A short name that all notes on one matter share, whatever their numbers and rows.
    caution : bool
        True if the matter may change the answer. False if the note only records a step.
    """

    kind: str
    caution: bool

    def __new__(cls, text: str, kind: str, caution: bool = False) -> Self:
        note = super().__new__(cls, text)
        note.kind, note.caution = kind, caution
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.kind, self.caution)


def as_note(text: str) -> Note:
    """Any model's note as a `Note`. Plain texts that differ only in their numbers are one kind."""
    if isinstance(text, Note):
        return text
    return Note(str(text), "".join(filter(str.isalpha, str(text))))


def prefixed(prefix: str, text: str) -> Note:
    """The same note, led by the part of the job that it is about, such as a stratum."""
    note = as_note(text)
    return Note(prefix + note, prefix + note.kind, note.caution)
