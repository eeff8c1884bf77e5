"""Tables inside zip files, as portals deliver them."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from geostat_assess.errors import InputError, listing
from geostat_assess.io.header import Wanted, choose_part
from geostat_assess.io.names import find_name

MOST_UNPACKED_BYTES = 1_000_000_000
_HEAD_BYTES = 50_000


def member_names(file: Path) -> list[str]:
    """The files in an archive, without the hidden ones that macOS adds."""
    with _opened(file) as archive:
        names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    return [name for name in names if not Path(name).name.startswith(".")]


def unpack_table(
    file: Path, member: str | None, suffixes: Collection[str], wanted: Wanted
) -> tuple[Path, bytes]:
    """The named table of an archive, or else the only one with the wanted columns.

    The path that comes with its bytes is ``archive#member``, and serves in messages.
    """
    names = [name for name in member_names(file) if Path(name).suffix.lower() in suffixes]
    if not names:
        raise InputError(f"{file} holds no table, such as a {listing(sorted(suffixes), 4)}.")
    with _opened(file) as archive:
        if member is None:
            heads = {name: _first_cells(archive, name) for name in names}
            member = choose_part(file, "table", heads, wanted, "layer= (--layer)")[0]
        known = names if "/" in member else [Path(name).name for name in names]
        name = member if member in names else names[find_name(member, known, file, "table")]
        _refuse_size(file, archive.getinfo(name).file_size)
        return Path(f"{file}#{name}"), archive.read(name)


def require_modest_size(file: Path, raw: bytes) -> None:
    """Refuse a workbook that unpacks to more than can be read."""
    if raw.startswith(b"PK"):
        with _opened(file, raw) as archive:
            _refuse_size(file, sum(entry.file_size for entry in archive.infolist()))


def _first_cells(archive: zipfile.ZipFile, name: str) -> list[str]:
    """Enough of a packed text to tell whether it has a column."""
    with archive.open(name) as stream:
        text = stream.read(_HEAD_BYTES).decode(errors="replace").lstrip("\ufeff")
    return re.split(r'[,;|"\t\r\n]', text)


def _refuse_size(file: Path, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{file} unpacks to {size / 1e9:,.1f} GB, and the limit is "
            f"{MOST_UNPACKED_BYTES / 1e9:g} GB. Export fewer rows, such as those of one substance."
        )


@contextmanager
def _opened(file: Path, raw: bytes | None = None) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file if raw is None else io.BytesIO(raw)) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(
            f"{file} cannot be unpacked: it is damaged, protected by a password or of another "
            "kind. Save or download it again, or give the table itself."
        ) from error
