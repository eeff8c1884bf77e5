"""The error for bad input, with shared checks and helpers for its messages."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real


class InputError(ValueError):
    """The input cannot give a right answer. The message names the cause and the remedy.

    It is a ``ValueError``. The command line prints the message and exits with status 2.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> try:
    ...     ga.make_grid((0, 0, 100, 100), resolution=-5)
    ... except ga.InputError as error:
    ...     print(error)
    resolution must be a finite number above 0, not -5.
    """


class TooLittleData(InputError):
    """The samples are too few, or too much alike, to fit parameters to."""


def listing(items: Iterable[object], limit: int = 10) -> str:
    """Join items for a message, cutting a long list short.

    >>> listing(range(5), limit=3)
    '0, 1, 2 and 2 more'
    """
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest


def suggestion(name: object, known: Iterable[object]) -> str:
    """Offer the known names nearest to a wrong one, or else all of them.

    >>> suggestion("zink", ["x", "y", "zinc"])
    "Did you mean 'zinc'?"
    """
    names = {str(item).casefold(): str(item) for item in known}
    close = get_close_matches(str(name).casefold(), names, n=3)
    if close:
        return f"Did you mean {' or '.join(repr(names[match]) for match in close)}?"
    return f"Choose from {listing(map(repr, names.values()), limit=30)}."


def require_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{argument}={value!r} is not known. {suggestion(value, choices)}")


def require_count(argument: str, value: object, minimum: int = 1) -> None:
    """Refuse anything but a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < minimum:
        raise InputError(f"{argument} must be a whole number of at least {minimum}, not {value!r}.")


def require_positive(argument: str, value: object, *, or_zero: bool = False) -> None:
    """Refuse anything but a finite number above zero, or at zero if that is allowed."""
    number = float(value) if isinstance(value, (float, Real)) else float("nan")
    if not (0 < number < float("inf") or (or_zero and number == 0)):
        bound = "of at least 0" if or_zero else "above 0"
        raise InputError(f"{argument} must be a finite number {bound}, not {value!r}.")


def require_threshold(threshold: object, argument: str = "threshold") -> None:
    """Refuse anything but one finite number."""
    if not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"{argument} must be one finite number, not {threshold!r}.")
