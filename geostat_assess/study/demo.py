"""The `demo` job: a map and a comparison of the Meuse data that come with the package."""

from pathlib import Path
from typing import NamedTuple

from geostat_assess.datasets import meuse_files
from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike
from geostat_assess.study.comparison import ComparisonOutcome
from geostat_assess.study.mapping import MapOutcome
from geostat_assess.study.study_file import read_study

_DATA = ("samples.csv", "sqrt_dist.tif", "ffreq.tif", "README.md", "COPYING")
_STUDIES = ("map.toml", "compare.toml")


class DemoOutcome(NamedTuple):
    """The demo's two studies, and the folder of their inputs."""

    map: MapOutcome
    comparison: ComparisonOutcome
    template: Path


def run_demo(out: PathLike, overwrite: bool = False) -> DemoOutcome:
    """Map where zinc exceeds 500 mg/kg in the Meuse flood plain, as ``geostat-assess demo`` does.

    Parameters
    ----------
    out : path
        The folder for the map. A comparison of models goes into its subfolder ``comparison``, and
        the input files with their two study files go into ``template``.
    overwrite : bool
        Replace earlier results. A template that has been edited is never replaced.

    Returns
    -------
    DemoOutcome
        ``map`` and ``comparison`` are what `MapStudy.run` and `ComparisonStudy.run` return, and
        ``template`` is the path of that subfolder.

    Examples
    --------
    >>> run_demo("meuse-demo").map.areas()  # doctest: +SKIP
    """
    folder = Path(out).expanduser()
    template = _copy_template(folder / "template")
    mapping, comparison = (
        read_study(template / name, out=target, overwrite=overwrite)
        for name, target in zip(_STUDIES, (folder, folder / "comparison"), strict=True)
    )
    return DemoOutcome(mapping.run(), comparison.run(), template)


def _copy_template(template: Path) -> Path:
    """Copy the demo's inputs and study files, and return their folder.

    Users are meant to edit them, so a changed file is not replaced even with `overwrite`.
    """
    sources = [meuse_files()["samples"].with_name(name) for name in _DATA]
    sources += [Path(__file__).with_name("template") / name for name in _STUDIES]
    contents = {template / source.name: source.read_bytes() for source in sources}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(
                f"{path} is not the demo's own and would be lost. Move it away, or choose another "
                "--out."
            )
    try:
        template.mkdir(parents=True, exist_ok=True)
        for path in [path for path in contents if not path.exists()]:
            partial = path.with_name(f".{path.name}")
            partial.write_bytes(contents[path])
            partial.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write to {template}: {error.strerror}. Choose another --out."
        ) from error
    return template
