"""The commands. They import the science only when run, so that --help appears at once."""

from pathlib import Path
from typing import Annotated, Any

import typer

from geostat_assess.cli.options import COMPARE, GRID, MAP, RUN, TABLE, study_arguments, with_options
from geostat_assess.cli.progress import running
from geostat_assess.cli.screen import show_comparison, show_map

app = typer.Typer(
    help="Map a pollutant from point samples, and the area that exceeds a threshold.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")] = Path(
        "meuse-demo"
    ),
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results.")
    ] = False,
) -> None:
    """Map zinc above 500 mg/kg in the Meuse flood plain."""
    with running():
        from geostat_assess.study.demo import run_demo

        outcome = run_demo(out, overwrite)
    show_map(outcome)


@app.command(
    "map",
    epilog="Example: geostat-assess map wells.csv --value nitrate --crs 4326 --threshold 50 "
    "--covariate elevation=dem.tif --resolution 1000 --out results",
)
@with_options(TABLE, MAP, GRID, RUN)
def map_command(**options: Any) -> None:
    """Map the concentration, its probability of exceeding a threshold, and the area that does."""
    with running():
        from geostat_assess.study.mapping import MapStudy

        outcome = MapStudy(**study_arguments(options)).run()
    show_map(outcome)


@app.command(
    epilog="Example: geostat-assess compare wells.csv --value nitrate --crs 4326 "
    "--covariate elevation=dem.tif --models idw,ok,ked,rf --out comparison",
)
@with_options(TABLE, COMPARE, GRID, RUN)
def compare(**options: Any) -> None:
    """Find which model predicts best at the distances that the map must bridge."""
    with running():
        from geostat_assess.study.comparison import ComparisonStudy

        outcome = ComparisonStudy(**study_arguments(options)).run()
    show_comparison(outcome)
