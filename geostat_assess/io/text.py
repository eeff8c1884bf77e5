"""From bytes to text."""

from pathlib import Path

from bs4 import UnicodeDammit

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike, existing_path

_ENCODING_OPTION = "encoding= (--encoding on the command line), such as cp1250 or utf-16-le"


def read_bytes(path: PathLike) -> bytes:
    """The content of a file."""
    file = existing_path(path)
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: PathLike) -> str:
    """The content of a text file."""
    return decode(read_bytes(path), Path(path), None)


def decode(raw: bytes, file: Path, encoding: str | None) -> str:
    """Text in the given encoding, or else in UTF-8, UTF-16 or Windows-1252."""
    if encoding is not None:
        try:
            return raw.decode(encoding).removeprefix("\ufeff")
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{file} cannot be read as {encoding!r}: {error}. Correct {_ENCODING_OPTION}."
            ) from error
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    expected = str(decoded.original_encoding).startswith(("utf", "windows-1252"))
    if not expected or decoded.contains_replacement_characters or "\0" in text:
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 or, for a "
            f"table of samples, give its {_ENCODING_OPTION}."
        )
    return text
