"""The output folder, in which results appear whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geostat_assess.errors import InputError, listing
from geostat_assess.io.paths import PathLike

SUMMARY = "summary.json"


@contextmanager
def output_folder(
    out: PathLike, names: list[str], overwrite: bool, inputs: list[PathLike]
) -> Iterator[Path]:
    """Yield a folder to write `names` into, and move them to `out` if all goes well.

    Earlier results, which their summary lists, are replaced only with `overwrite`. No other file
    is ever touched, nor is one of the job's `inputs`.
    """
    folder = Path(out).expanduser()
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    _replaceable(folder, names, overwrite, inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".incomplete-", dir=folder))
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from error
    try:
        yield staging
        _publish(staging, folder, names, _replaceable(folder, names, overwrite, inputs))
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for path in missing:
            if not any(path.iterdir()):
                path.rmdir()


def _replaceable(
    folder: Path, names: list[str], overwrite: bool, inputs: list[PathLike]
) -> list[str]:
    """The files of earlier results, after checking that they may go."""
    earlier = _earlier_files(folder)
    if earlier and not overwrite:
        raise InputError(f"{folder} holds results. Choose another --out, or add --overwrite.")
    foreign = [name for name in names if (folder / name).exists() and name not in earlier]
    if foreign:
        raise InputError(
            f"{folder} holds {listing(foreign)}, which no finished run lists as its own. Move "
            "them away, or choose another --out."
        )
    needed = {Path(str(path).partition("#")[0]).expanduser().resolve() for path in inputs}
    if used := [name for name in earlier if (folder / name).resolve() in needed]:
        raise InputError(
            f"{listing(used)} in {folder} is an input of this run and would be replaced. Choose "
            "another --out."
        )
    return earlier


def _earlier_files(folder: Path) -> list[str]:
    try:
        listed = set(json.loads((folder / SUMMARY).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return sorted(path.name for path in folder.iterdir() if path.name in listed and path.is_file())


def _publish(staging: Path, folder: Path, names: list[str], earlier: list[str]) -> None:
    """Swap the files, and swap them back on any failure. The summary goes first and comes last."""
    previous = staging / "previous"
    previous.mkdir()
    moves = [(folder / n, previous / n) for n in sorted(earlier, key=lambda n: n != SUMMARY)]
    moves += [(staging / n, folder / n) for n in sorted(names, key=lambda n: n == SUMMARY)]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise
