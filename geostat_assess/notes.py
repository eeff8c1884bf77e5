"""Notes: the sentences in which a result reports what was decided for the user."""

from typing import Any, Self


class Note(str):
    """A sentence for the user, tagged with its subject and with whether it is a caution.

    It is a ``str`` in every other way.

    Parameters
    ----------
    text : str
        The sentence.
    kind : str
        A short name that all notes on one subject share, whatever numbers and rows they quote.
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
    """Convert any model's note to a `Note`.

    A plain string gets its letters as its kind, so texts that differ only in numbers share a kind.
    """
    if isinstance(text, Note):
        return text
    return Note(str(text), "".join(filter(str.isalpha, str(text))))


def prefixed(prefix: str, text: str) -> Note:
    """The note with a prefix that says which part of the job it is about, such as a stratum."""
    note = as_note(text)
    return Note(prefix + note, prefix + note.kind, note.caution)
