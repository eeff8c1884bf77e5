"""The commands. They import the science only when run, so that --help appears at once.

The `explain` command.
"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from geostat_assess.cli.options import (
    COMPARE,
    GRID,
    MAP,
    RUN,
    TABLE,
    Option,
    Panels,
    StrictCommand,
    named_values,
    study_arguments,
    with_options,
)
from geostat_assess.cli.progress import plain_console, running
from geostat_assess.cli.screen import (
    show_comparison,
    show_demo,
    show_explanation,
    show_map,
    show_outcome,
)

EXPLAIN: Panels = {
    "Explanation": {
        "model": Option(
            str,
            "NAME",
            "Any model of compare. For classes: lm, lda, rf, gb, gam, boost or ebm.",
            required=True,
        ),
        "groups": Option(
            list[str],
            "NAME=GLOB",
            "Correlated columns to read through their principal components. Commas separate "
            "patterns. Repeatable.",
            "--group",
        ),
        "columns": Option(
            list[str], "GLOB", "Features. Repeatable. Default: all usable columns.", "--column"
        ),
        "exclude": Option(list[str], "GLOB", "Columns to leave out. Repeatable."),
        **{name: GRID["Grid and area"][name] for name in ("covariates", "categorical")},
        "classes": Option(bool, "", "The value's numbers are codes of classes."),
        "hold_out": Option(str, "COLUMN", "Samples that share this label are held out together."),
        "repeats": Option(int, "N", "Permutations for importance. Default: 5."),
        "shapley_rows": Option(int, "N", "Samples that get Shapley values. Default: 100."),
    },
    "Kriging": GRID["Kriging"],
}


@with_options(TABLE, EXPLAIN, RUN)
def explain(**options: Any) -> None:
    """Show which features a model relies on, and how they act.

    Example: geostat-assess explain cells.csv --value crop --model rf --group "bands=b*" --out why
    """
    with running(options.pop("scheduler")):
        from geostat_assess.study.explanation import ExplanationStudy

        arguments = study_arguments(options)
        groups = named_values("--group", arguments.pop("groups", []), "'bands=b*'")
        patterns = {name: [p.strip() for p in text.split(",")] for name, text in groups.items()}
        outcome = ExplanationStudy(groups=patterns, **arguments).run()
    show_explanation(outcome)


class _Commands(TyperGroup):
    """On Windows, Typer would replace a pattern such as --column "b*" with the names of files."""

    def main(self, *args: Any, **options: Any) -> Any:
        options["windows_expand_args"] = False
        return super().main(*args, **options)


app = typer.Typer(
    cls=_Commands,
    epilog="Start with: geostat-assess demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"geostat-assess {version('geostat-assess')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", metavar="", callback=_show_version, help="Show the version."),
    ] = False,
) -> None:
    """Map a pollutant from point samples, and the area that exceeds a threshold."""


@app.command(cls=StrictCommand, epilog="Example: geostat-assess demo --out meuse-demo")
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")] = Path(
        "meuse-demo"
    ),
    overwrite: Annotated[
        bool, typer.Option("--overwrite", metavar="", help="Replace earlier results.")
    ] = False,
) -> None:
    """Map zinc in the Meuse flood plain, compare models, and leave the inputs as a template."""
    with running():
        from geostat_assess.study.demo import run_demo

        outcome = run_demo(out, overwrite)
    show_demo(outcome)


@app.command(
    "map",
    cls=StrictCommand,
    epilog="Example: geostat-assess map wells.csv --value nitrate --crs 4326 --threshold 50 "
    "--covariate elevation=dem.tif --resolution 1000 --out results",
)
@with_options(TABLE, MAP, GRID, RUN)
def map_command(**options: Any) -> None:
    """Map the concentration, its probability of exceeding a threshold, and the area that does."""
    with running(options.pop("scheduler")):
        from geostat_assess.study.mapping import MapStudy

        outcome = MapStudy(**study_arguments(options)).run()
    show_map(outcome)


@app.command(
    cls=StrictCommand,
    epilog="Example: geostat-assess compare wells.csv --value nitrate --crs 4326 "
    "--covariate elevation=dem.tif --models idw,ok,ked,rf --out comparison",
)
@with_options(TABLE, COMPARE, GRID, RUN)
def compare(**options: Any) -> None:
    """Find which model predicts best at the distances that the map must bridge."""
    with running(options.pop("scheduler")):
        from geostat_assess.study.comparison import ComparisonStudy

        outcome = ComparisonStudy(**study_arguments(options)).run()
    show_comparison(outcome)


app.command(cls=StrictCommand)(explain)


@app.command(
    cls=StrictCommand, epilog="Example: geostat-assess run results/study.toml --out repeated"
)
def run(
    study: Annotated[Path, typer.Argument(help="TOML file with a command and its options.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder in place of the file's own.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cores to use.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster to share the work with.")
    ] = None,
    overwrite: Annotated[
        bool | None, typer.Option("--overwrite", metavar="", help="Replace earlier results.")
    ] = None,
) -> None:
    """Run a study file, such as the study.toml that every run writes."""
    with running(scheduler):
        from geostat_assess.study.study_file import changes_since, read_study

        overrides = study_arguments({"out": out, "jobs": jobs, "overwrite": overwrite})
        job, changes = read_study(study, **overrides), changes_since(study)
        outcome = job.run()
    show_outcome(outcome)
    for change in changes:
        plain_console(stderr=True).print(f"Warning: {change}")
