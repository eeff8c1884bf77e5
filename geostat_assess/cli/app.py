"""The commands. They import the numerical code only when run, so that --help appears at once."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from geostat_assess.cli.options import (
    SCHEDULER_HELP,
    ExplainCommand,
    StrictCommand,
    study_arguments,
    with_options,
)
from geostat_assess.cli.progress import plain_console, running
from geostat_assess.cli.screen import (
    show_comparison,
    show_demo,
    show_explanation,
    show_outcome,
)
from geostat_assess.study.options import (
    COMPARISON,
    EXCEEDANCE,
    EXPLANATION,
    GRID,
    KRIGING,
    LAYERS,
    NON_DETECTS,
    PLANNING,
    RUN,
    SAMPLES,
    CommonOptions,
    ComparisonOptions,
    ExplanationOptions,
    MapOptions,
    PlanOptions,
)


class _Commands(TyperGroup):
    """Keeps Typer on Windows from expanding a pattern such as --column "b*" into file names."""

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
@with_options(MapOptions, [SAMPLES, NON_DETECTS, EXCEEDANCE, LAYERS, GRID, KRIGING, RUN])
def map_command(**options: Any) -> None:
    """Map the concentration, its probability of exceeding a threshold, and the area that does."""
    with running(options.pop("scheduler")):
        from geostat_assess.study.mapping import MapStudy

        outcome = MapStudy(**study_arguments(MapOptions, options)).run()
    show_outcome(outcome)


@app.command(
    cls=StrictCommand,
    epilog="Example: geostat-assess plan wells.csv --value nitrate --crs 4326 --threshold 50 "
    "--add 30 --resolution 1000 --out plan",
)
@with_options(PlanOptions, [SAMPLES, NON_DETECTS, PLANNING, GRID, KRIGING, RUN])
def plan(**options: Any) -> None:
    """Choose where new samples would best settle which land exceeds a threshold."""
    with running(options.pop("scheduler")):
        from geostat_assess.study.planning import PlanStudy

        outcome = PlanStudy(**study_arguments(PlanOptions, options)).run()
    show_outcome(outcome)


@app.command(
    cls=StrictCommand,
    epilog="Example: geostat-assess compare wells.csv --value nitrate --crs 4326 "
    "--covariate elevation=dem.tif --models idw,ok,ked,rf --out comparison",
)
@with_options(ComparisonOptions, [SAMPLES, NON_DETECTS, COMPARISON, GRID, KRIGING, RUN])
def compare(**options: Any) -> None:
    """Find which model predicts best at the distances that the map must bridge."""
    with running(options.pop("scheduler")):
        from geostat_assess.study.comparison import ComparisonStudy

        outcome = ComparisonStudy(**study_arguments(ComparisonOptions, options)).run()
    show_comparison(outcome)


@app.command(cls=ExplainCommand)
@with_options(
    ExplanationOptions,
    [SAMPLES, NON_DETECTS, EXPLANATION, KRIGING, RUN],
    moved={"covariates": EXPLANATION, "categorical": EXPLANATION},
)
def explain(**options: Any) -> None:
    """Show which features a model relies on, and how they act.

    Example: geostat-assess explain cells.csv --value crop --model rf --components "b=b*" --out why
    """
    with running(options.pop("scheduler")):
        from geostat_assess.study.explanation import ExplanationStudy

        outcome = ExplanationStudy(**study_arguments(ExplanationOptions, options)).run()
    show_explanation(outcome)


@app.command(
    cls=StrictCommand, epilog="Example: geostat-assess run results/study.toml --out repeated"
)
def run(
    study: Annotated[Path, typer.Argument(help="TOML file with a command and its options.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder in place of the file's own.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cores to use.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help=SCHEDULER_HELP)] = None,
    overwrite: Annotated[
        bool | None, typer.Option("--overwrite", metavar="", help="Replace earlier results.")
    ] = None,
) -> None:
    """Run a study file, such as the study.toml that every run writes."""
    with running(scheduler):
        from geostat_assess.study.study_file import changes_since, read_study

        overrides = study_arguments(
            CommonOptions, {"out": out, "jobs": jobs, "overwrite": overwrite}
        )
        job = read_study(study, **overrides)
        changes = changes_since(study)
        outcome = job.run()
    show_outcome(outcome)
    for change in changes:
        plain_console(stderr=True).print(f"Warning: {change}")
