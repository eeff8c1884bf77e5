"""The options of each command, by the field of its study.

An option that is not given is not passed on, so the defaults are the study's own.
"""

import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from geostat_assess.errors import InputError


class Option(NamedTuple):
    """One option. Its flag is the field's name unless one is given."""

    kind: Any
    metavar: str  # empty for a switch, which takes no value
    help: str
    flag: str | None = None
    required: bool = False


Panels = dict[str, dict[str, Option]]

TABLE: Panels = {
    "Samples": {
        "value": Option(str, "COLUMN", "Column of measurements.", required=True),
        "where": Option(
            list[str],
            "COLUMN=VALUE",
            "Keep only these rows, such as one substance. Repeatable: rows must match each "
            "column, with any of its values.",
        ),
        "stations": Option(Path, "FILE", "Table or layer with the coordinates of each --well."),
        "x": Option(str, "COLUMN", "Column of easting or longitude, if its name is unusual."),
        "y": Option(str, "COLUMN", "Column of northing or latitude."),
        "crs": Option(
            str,
            "CRS",
            "Coordinate system of the samples: 4326 for longitude and latitude, another EPSG "
            "code, or local for metres on a site grid.",
        ),
        "xy_unit": Option(str, "UNIT", "m, km or ft, if the coordinates' unit is not the CRS's."),
        "unit": Option(str, "TEXT", "Unit of the measurements, for labels only."),
        "decimal": Option(str, "MARK", "Decimal mark, if cells like 1,234 leave it open."),
        "sheet": Option(str, "NAME", "Sheet of a workbook."),
        "layer": Option(str, "NAME", "Layer of a GeoPackage, or table in a zip file."),
        "encoding": Option(str, "NAME", "Of text that is not UTF-8, UTF-16 or Windows-1252."),
    },
    "Non-detects and repeated measurements": {
        "flag": Option(str, "COLUMN", "Column that flags non-detects, or none."),
        "limit": Option(str, "COLUMN", "Column of detection limits."),
        "detection_limits": Option(
            list[float],
            "L",
            "Values equal to this are non-detects. Repeatable.",
            "--detection-limit",
        ),
        "negatives": Option(str, "WHAT", "limits if -10 means <10, or values if it is measured."),
        "codes": Option(
            list[str],
            "CODE=MEANING",
            "What an unknown flag or cell means: below, above, measured, missing, or a limit "
            "such as <0.5. Repeatable.",
            "--code",
        ),
        "merge": Option(
            str,
            "RULE",
            "For several rows of one well: mean, median, maximum or latest. Default: the mean, "
            "but never of several depths.",
        ),
        "well": Option(str, "COLUMN", "Column that names the wells. Default: by location."),
        "date": Option(str, "COLUMN", "Column of dates, for --merge latest."),
        "date_order": Option(str, "ORDER", "dmy or mdy, if dates like 01/02/2024 leave it open."),
    },
}
GRID: Panels = {
    "Grid and area": {
        "covariates": Option(
            list[str], "NAME=FILE", "A raster or polygon covariate. Repeatable.", "--covariate"
        ),
        "categorical": Option(list[str], "NAME", "A covariate that holds classes. Repeatable."),
        "grid": Option(Path, "TEMPLATE", "Raster whose cells the maps take."),
        "resolution": Option(
            float, "METRES", "Cell size. Default: the first raster's, else about 250,000 cells."
        ),
        "mask": Option(
            Path,
            "POLYGONS",
            "The area to assess. Default: the zones, else the rasters' cells, else the samples' "
            "convex hull.",
        ),
        "zones": Option(Path, "POLYGONS", "Zones to report areas for."),
        "zone_field": Option(
            str, "FIELD", "Field that names the zones, or several joined by commas."
        ),
    },
    "Kriging": {
        "drift": Option(
            list[str],
            "TERM",
            "What the mean depends on: a covariate, x, y, a product a:b, or a*b for a, b and "
            "a:b. Repeatable. Default: all covariates.",
        ),
        "transform": Option(
            str, "NAME", "auto (default), none, log, log10, boxcox, spline or normal-score."
        ),
        "variogram": Option(
            str,
            "FAMILY|FILE.json",
            "auto (default), a family to fit, such as spherical or exponential, or a model in "
            "a file.",
        ),
        "neighbors": Option(
            str, "K", "Samples per prediction, or all. Default: all up to 1,000, else 64."
        ),
        "radius": Option(float, "METRES", "Use only samples this near."),
        "trend": Option(str, "NAME", "global (default), or local to each window."),
    },
}
RUN: Panels = {
    "Run": {
        "out": Option(Path, "DIR", "Folder for the results.", required=True),
        "seed": Option(int, "S", "Fixes the random draws. Default: 0."),
        "jobs": Option(int, "N", "Cores to use. Default: all."),
        "scheduler": Option(str, "ADDRESS", "A Dask cluster to share the work with."),
        "overwrite": Option(bool, "", "Replace earlier results in the folder."),
        "report": Option(
            bool, "", "Write report.html and figures. Default: yes.", "--report/--no-report"
        ),
    }
}
MAP: Panels = {
    "Exceedance": {
        "thresholds": Option(
            list[float],
            "T",
            "The limit, in the unit of the measurements. Repeatable.",
            "--threshold",
            True,
        ),
        "support": Option(
            str,
            "WHAT",
            "What the limit applies to: point (default), cell for cell means, or a polygon "
            "file for their means.",
        ),
        "region": Option(
            str,
            "RULE",
            "How to designate land: area-true (default; as large as the estimated area), "
            "cutoff=0.5, cost=3, inner or outer.",
        ),
        "parcels": Option(Path, "POLYGONS", "Parcels whose share inside the region is wanted."),
        "parcel_field": Option(str, "FIELD", "Field that names the parcels."),
        "parcel_share": Option(float, "SHARE", "Flag parcels from this share. Default: 0.2."),
        "strata": Option(str, "NAME", "A covariate whose classes each get their own model."),
        "focus": Option(
            str, "MODE", "Treat values far below the limit only as low: auto (default), on or off."
        ),
        "realizations": Option(int, "N", "Simulated maps behind the interval. Default: 500."),
        "level": Option(float, "P", "Probability of the interval. Default: 0.9."),
        "coarsen": Option(
            str, "N", "Simulate one cell in N x N. Default: auto, above 2.5 million cells."
        ),
    }
}
COMPARE: Panels = {
    "Comparison": {
        "models": Option(
            str,
            "A,B,...",
            "Of nn, idw, lm, gwr, ok, ked, ik, rf, gb, rk, okrf, gam, boost, ebm, or a blend such "
            "as ked+gb. Default: nn, lm, ok, rf, okrf, and with covariates gwr and ked.",
        ),
        "columns": Option(
            list[str], "COLUMN", "A covariate from the table. Repeatable.", "--column"
        ),
        "max_distance": Option(
            float, "METRES", "Largest buffer. Default: as far as the map must predict."
        ),
        "folds": Option(str, "N", "auto (default), all, or about this many."),
        "refit": Option(str, "WHEN", "Kriging parameters: auto (default), never or always."),
        "repeats": Option(int, "N", "Permutations for importance. Default: 5."),
        "group": Option(str, "COLUMN", "Samples that share this label are held out together."),
        "threshold": Option(float, "T", "Also score the probability of exceeding this."),
        "score_scale": Option(
            str, "SCALE", "data (default), or log10 to model and score logarithms."
        ),
        "match_covariates": Option(bool, "", "Weight the folds to the map's covariates too."),
        "test": Option(Path, "FILE", "Independent samples to score on."),
        "weight": Option(str, "COLUMN", "Design weights in the test file."),
    }
}


class StrictCommand(TyperCommand):
    """A command that refuses an option given twice, of which only the last would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(args=list(args))[2])
        for option, count in given.items():
            if count > 1 and not option.multiple and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[0]} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


def with_options(*groups: Panels) -> Callable[[Any], Any]:
    """Give a command of ``**options`` the table of samples and these panels of options."""
    table = Annotated[
        Path, typer.Argument(help="Table, workbook or point layer with a row per sample.")
    ]
    parameters = [inspect.Parameter("samples", inspect.Parameter.KEYWORD_ONLY, annotation=table)]
    for panel, options in (item for group in groups for item in group.items()):
        for name, (kind, metavar, text, flag, required) in options.items():
            flag = flag or f"--{name.replace('_', '-')}"
            info = typer.Option(
                flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
            )
            default = inspect.Parameter.empty if required else None
            parameters.append(
                parameters[0].replace(name=name, default=default, annotation=Annotated[kind, info])
            )

    def decorate(command: Any) -> Any:
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def study_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's options into the arguments of its study."""
    given = {name: value for name, value in options.items() if value is not None and value != []}
    if "covariates" in given:
        given["covariates"] = named_values("--covariate", given["covariates"], "dist=dist.tif")
    if "where" in given:
        given["where"] = _conditions(given["where"])
    if "codes" in given:
        given["codes"] = named_values("--code", given["codes"], "K=below", split=str.rpartition)
    if "models" in given:
        given["models"] = [name.strip() for name in given["models"].split(",") if name.strip()]
    for name in ("neighbors", "folds", "coarsen"):
        if given.get(name, "").isdecimal():
            given[name] = int(given[name])
    return given


def _conditions(entries: list[str]) -> dict[str, list[str]]:
    """The values of each column. An empty value stands for the empty cells."""
    conditions: dict[str, list[str]] = {}
    for entry in entries:
        column, sign, value = (part.strip() for part in entry.partition("="))
        if not (column and sign):
            raise InputError(
                f"--where {entry} needs a column and a value, as in --where unit=mg/l."
            )
        conditions.setdefault(column, []).append(value)
    return conditions


def named_values(
    flag: str, entries: list[str], example: str, split: Callable[..., Any] = str.partition
) -> dict[str, str]:
    """Split entries of the form NAME=VALUE."""
    found: dict[str, str] = {}
    for entry in entries:
        name, _, value = (part.strip() for part in split(entry, "="))
        if not (name and value):
            raise InputError(f"{flag} {entry} needs a name and a value, as in {flag} {example}.")
        if name in found:
            raise InputError(f"{flag} names {name!r} twice. Give each its own name.")
        found[name] = value
    return found
