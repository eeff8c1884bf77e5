"""The options that commands share. One that is not given takes the study's own default."""

from pathlib import Path
from typing import Annotated, Any

import typer

from geostat_assess.errors import InputError

DATA, AREA, MODEL, RUN = "Samples", "Grid and area", "Model", "Run"


def option(panel: str, help: str, metavar: str | None = None, *names: str) -> Any:
    """An option in one of the panels of --help."""
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


Samples = Annotated[Path, typer.Argument(help="Table with a row per sample.", show_default=False)]
Value = Annotated[str, option(DATA, "Column of measurements.", "COLUMN")]
X = Annotated[str | None, option(DATA, "Column of easting or longitude.", "COLUMN", "--x")]
Y = Annotated[str | None, option(DATA, "Column of northing or latitude.", "COLUMN", "--y")]
Crs = Annotated[
    str | None, option(DATA, "CRS of the samples: 4326, EPSG:25832, local.", "CRS", "--crs")
]
Decimal = Annotated[
    str | None, option(DATA, "Decimal mark, if cells like 1,234 leave it open.", "MARK")
]
Unit = Annotated[str | None, option(DATA, "Unit of the measurements, for labels.", "TEXT")]

Covariates = Annotated[
    list[str] | None, option(AREA, "A covariate. Repeatable.", "NAME=RASTER", "--covariate")
]
Categorical = Annotated[
    list[str] | None, option(AREA, "A covariate that holds classes. Repeatable.", "NAME")
]
Grid = Annotated[Path | None, option(AREA, "Raster whose cells the maps take.", "TEMPLATE")]
Resolution = Annotated[float | None, option(AREA, "Cell size.", "METRES")]
Mask = Annotated[Path | None, option(AREA, "The area to assess.", "POLYGONS")]
Zones = Annotated[Path | None, option(AREA, "Zones to report areas for.", "POLYGONS")]
ZoneField = Annotated[str | None, option(AREA, "Field that names the zones.", "FIELD")]

Drift = Annotated[
    list[str] | None,
    option(MODEL, "A drift term: a, a:b, a*b, x, y. Repeatable. Default: all covariates.", "TERM"),
]
Transform = Annotated[
    str | None, option(MODEL, "auto (default), none, log, log10, boxcox or normal-score.", "NAME")
]
Variogram = Annotated[
    str | None,
    option(MODEL, "auto (default), a family to fit, or a model in a file.", "FAMILY|FILE.json"),
]
Neighbors = Annotated[
    str | None,
    option(MODEL, "Samples per prediction, or all. Default: all up to 1,000, else 64.", "K"),
]
Radius = Annotated[float | None, option(MODEL, "Use only samples this near.", "METRES")]
Trend = Annotated[str | None, option(MODEL, "global (default), or local to each window.", "NAME")]

Out = Annotated[Path, option(RUN, "Folder for the results.", "DIR")]
Seed = Annotated[int | None, option(RUN, "Fixes the random draws. Default: 0.", "S")]
Jobs = Annotated[int | None, option(RUN, "Cores to use. Default: all.", "N")]
Overwrite = Annotated[
    bool, option(RUN, "Replace earlier results in the folder.", None, "--overwrite")
]


def study_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's options into the arguments of its study."""
    given = {name: value for name, value in options.items() if value is not None}
    if "covariates" in given:
        given["covariates"] = named_values("--covariate", given["covariates"], "dist=dist.tif")
    if given.get("neighbors", "").isdecimal():
        given["neighbors"] = int(given["neighbors"])
    return given


def named_values(flag: str, entries: list[str], example: str) -> dict[str, str]:
    """Split entries of the form NAME=VALUE."""
    found: dict[str, str] = {}
    for entry in entries:
        name, _, value = (part.strip() for part in entry.partition("="))
        if not (name and value):
            raise InputError(f"{flag} {entry} needs a name and a value, as in {flag} {example}.")
        if name in found:
            raise InputError(f"{flag} names {name!r} twice. Give each its own name.")
        found[name] = value
    return found
