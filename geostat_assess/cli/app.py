"""The commands. They import the science only when run, so that --help appears at once."""

from pathlib import Path
from typing import Annotated

import typer

from geostat_assess.cli import options as o
from geostat_assess.cli.progress import running
from geostat_assess.cli.screen import show_map

app = typer.Typer(
    help="Map a pollutant from point samples, and the area that exceeds a threshold.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(out: o.Out = Path("meuse-demo"), overwrite: o.Overwrite = False) -> None:
    """Map zinc above 500 mg/kg in the Meuse flood plain, into meuse-demo or --out."""
    with running():
        from geostat_assess.study.demo import run_demo

        outcome = run_demo(out, overwrite)
    show_map(outcome)


@app.command(
    "map",
    epilog="Example: geostat-assess map wells.csv --value nitrate --crs 4326 --threshold 50 "
    "--covariate elevation=dem.tif --resolution 1000 --out results",
)
def map_command(
    samples: o.Samples,
    value: o.Value,
    thresholds: Annotated[
        list[float], o.option(o.DATA, "Limit to be exceeded. Repeatable.", "T", "--threshold")
    ],
    out: o.Out,
    x: o.X = None,
    y: o.Y = None,
    crs: o.Crs = None,
    decimal: o.Decimal = None,
    unit: o.Unit = None,
    covariates: o.Covariates = None,
    categorical: o.Categorical = None,
    grid: o.Grid = None,
    resolution: o.Resolution = None,
    mask: o.Mask = None,
    zones: o.Zones = None,
    zone_field: o.ZoneField = None,
    drift: o.Drift = None,
    transform: o.Transform = None,
    variogram: o.Variogram = None,
    neighbors: o.Neighbors = None,
    radius: o.Radius = None,
    trend: o.Trend = None,
    realizations: Annotated[
        int | None, o.option(o.RUN, "Simulated maps behind the interval. Default: 500.", "N")
    ] = None,
    level: Annotated[
        float | None, o.option(o.RUN, "Probability of the interval. Default: 0.9.", "P")
    ] = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Map the concentration, its probability of exceeding a threshold, and the area that does."""
    given = dict(locals())
    with running():
        from geostat_assess.study.mapping import MapStudy

        outcome = MapStudy(**o.study_arguments(given)).run()
    show_map(outcome)
