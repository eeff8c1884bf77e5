"""From bytes to text."""

import charset_normalizer

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike, existing_path


def read_text(path: PathLike) -> str:
    """The content of a text file."""
    file = existing_path(path)
    try:
        raw = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Check the path.") from error
    match = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV or JSON."
        )
    return str(match)
