"""The output folder, which receives either all the results of a run or none of them."""

import errno
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from geostat_assess.errors import InputError, listing
from geostat_assess.io.paths import PathLike, sidecars
from geostat_assess.io.spatial.styles import is_users_style

SUMMARY = "summary.json"


@contextmanager
def output_folder(
    out: PathLike, names: list[str], overwrite: bool, inputs: list[PathLike]
) -> Iterator[Path]:
    """Yield a staging folder to write into, and move its files to `out` if the job succeeds.

    Earlier results are the files that the summary.json in `out` lists. They are replaced only with
    `overwrite`, which also removes the sidecar files that a GIS has made for them. No other file
    is touched, and none of the job's `inputs`. A QGIS style that the user has saved or edited stays
    in place of the job's own. `names` are the files that the job will write, so that a clash is
    reported before the work starts. If finished results cannot be moved, they are kept in a
    subfolder.
    """
    folder = Path(out).expanduser()
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    _require_closed(folder, _replaceable(folder, names, overwrite, inputs))
    try:
        staging = _new_subfolder(folder, ".incomplete")
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from error
    try:
        yield staging
    except BaseException as error:
        shutil.rmtree(staging, ignore_errors=True)
        _remove_if_empty(missing)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
            raise OSError(
                f"No results were written to {folder}: {error.strerror}. Free some space, or "
                "choose another --out."
            ) from error
        raise
    written = _without_users_styles(folder, files_in(staging))
    try:
        _publish(staging, folder, written, _replaceable(folder, written, overwrite, inputs))
    except (OSError, InputError) as error:
        kind = InputError if isinstance(error, InputError) else OSError
        raise kind(
            f"The run is finished, but its results could not be moved to {folder}: "
            f"{str(error).rstrip('.')}. They are kept in {_keep(staging)}."
        ) from error
    shutil.rmtree(staging, ignore_errors=True)


def files_in(folder: Path) -> list[str]:
    """The relative paths of all files in a folder and its subfolders, as in summary.json."""
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _replaceable(
    folder: Path, names: list[str], overwrite: bool, inputs: list[PathLike]
) -> list[str]:
    """List the earlier results and their sidecar files, after checking that they may be removed."""
    names = _without_users_styles(folder, names)
    earlier = _without_users_styles(folder, _earlier_files(folder))
    if earlier and not overwrite:
        raise InputError(f"{folder} holds results. Choose another --out, or add --overwrite.")
    foreign = [name for name in names if os.path.lexists(folder / name) and name not in earlier]
    foreign += [p.name for p in _subfolders(folder, names) if p.is_symlink() or p.is_file()]
    if foreign:
        raise InputError(
            f"{folder} holds {listing(foreign)}, which no finished run lists as its own. Move "
            "them away, or choose another --out."
        )
    stale = [path for name in {*earlier, *names} for path in sidecars(folder / name)]
    earlier += sorted(path.relative_to(folder).as_posix() for path in stale)
    needed = {Path(str(path).partition("#")[0]).expanduser().resolve() for path in inputs}
    if used := [name for name in earlier if (folder / name).resolve() in needed]:
        raise InputError(
            f"{listing(used)} in {folder} is an input of this run and would be replaced. Choose "
            "another --out."
        )
    return earlier


def _without_users_styles(folder: Path, names: list[str]) -> list[str]:
    return [name for name in names if not is_users_style(folder / name)]


def _require_closed(folder: Path, names: list[str]) -> None:
    """Refuse to start if a file that must be replaced is open in another program.

    Windows cannot rename an open file, so renaming each to its own name is a harmless test.
    """
    for path in (folder / name for name in names):
        try:
            path.rename(path)
        except OSError as error:
            raise InputError(
                f"{path} cannot be replaced: {error.strerror}. If it is open in another program, "
                "such as Excel or a GIS, close it. Otherwise choose another --out."
            ) from error


def _new_subfolder(folder: Path, prefix: str) -> Path:
    """Create a subfolder with a random name.

    `tempfile.mkdtemp` would give only the owner access, and on Windows the files would keep that
    restriction after they are moved.
    """
    path = folder / f"{prefix}-{secrets.token_hex(4)}"
    path.mkdir(parents=True)
    return path


def _keep(staging: Path) -> Path:
    """Rename the staging folder to "finished-*" if possible, and return its path."""
    with suppress(OSError):
        return staging.rename(staging.with_name(staging.name.replace(".incomplete", "finished")))
    return staging


def _earlier_files(folder: Path) -> list[str]:
    """The files that the folder's summary.json lists and that really lie in the folder."""
    try:
        listed = sorted(set(json.loads((folder / SUMMARY).read_bytes())["files"]))
        return [name for name in listed if _lies_in(folder.resolve(), Path(name))]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _lies_in(folder: Path, name: Path) -> bool:
    path = folder / name
    return not name.anchor and path.parent.resolve() == path.parent and path.is_file()


def _subfolders(folder: Path, names: list[str]) -> list[Path]:
    """The subfolders that hold the named files, each before its parent."""
    parents = {parent for name in names for parent in Path(name).parents[:-1]}
    return [folder / parent for parent in sorted(parents, reverse=True)]


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _publish(staging: Path, folder: Path, names: list[str], earlier: list[str]) -> None:
    """Move the earlier results out and the new ones in, and undo the moves on any failure.

    The old summary.json leaves first and the new one arrives last, so a folder that has a summary
    is always complete.
    """
    # Not inside the staging folder, so that earlier results survive even if undoing a move fails.
    previous = _new_subfolder(folder, ".previous")
    moves = [(folder / n, previous / n) for n in sorted(earlier, key=lambda n: n != SUMMARY)]
    moves += [(staging / n, folder / n) for n in sorted(names, key=lambda n: n == SUMMARY)]
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    except BaseException:
        if any(source.exists() for source, _ in moves[len(earlier) :]):
            _swap_back(moves)
        shutil.rmtree(previous, ignore_errors=True)
        raise
    finally:
        _remove_if_empty(_subfolders(folder, names + earlier))


def _swap_back(moves: list[tuple[Path, Path]]) -> None:
    for source, target in reversed(moves):
        if target.exists() and not source.exists():
            target.rename(source)
