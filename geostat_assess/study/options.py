"""Every option of the studies, declared once.

A field here is an argument of the study in Python, an entry in its ``help()``, a key of the study
file and an option of the command. To add an option, add a field. This module must import nothing
heavy, so that ``--help`` appears at once.
"""

# `option` returns a dataclass field, which ruff cannot know.
# ruff: noqa: RUF009

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import partial
from typing import Any

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike
from geostat_assess.study.declaration import (
    option,
    parse_conditions,
    parse_count,
    parse_named,
    parse_names,
    parse_numbers,
    parse_patterns,
    usual_spelling,
)

# The panels of --help. The options of the first two go to `read_samples`.
SAMPLES = "Samples"
NON_DETECTS = "Non-detects and repeated measurements"
GRID = "Grid and area"
KRIGING = "Kriging"
RUN = "Run"
EXCEEDANCE = "Exceedance"
LAYERS = "Depth layers"
PLANNING = "Planning"
COMPARISON = "Comparison"
EXPLANATION = "Explanation"
EARLIER_NAMES = "Earlier names"  # not shown

_repeats = partial(
    option, metavar="N", help="Permutations for importance. Default: {default}.", default=5
)
_below = partial(
    option, metavar="", help="The limit is a minimum, as for oxygen or pH.", default=False
)
_weights = partial(
    option,
    metavar="RASTER|POLYGONS#FIELD",
    help="Counts, such as people or buildings, on the land that is assessed.",
)
_model = partial(
    option,
    metavar="NAME",
    help="auto (default), ok, ked, or a regressor of compare as the drift: rf, gb, gam, ...",
    default="auto",
)
_strata = partial(
    option, metavar="NAME", help="A covariate whose classes each get their own model."
)
_group = partial(
    option, metavar="COLUMN", help="Samples that share this label are held out together."
)


@dataclass(frozen=True, kw_only=True)
class CommonOptions:
    """The options of every study: the samples, the grid, the kriging model and the run."""

    samples: PathLike = option(
        SAMPLES, "", "Table, workbook or point layer with a row per sample.", MISSING
    )
    value: str = option(SAMPLES, "COLUMN", "Column of measurements.", MISSING)
    out: PathLike = option(RUN, "DIR", "Folder for the results.", MISSING)

    where: Mapping[str, str | float | Sequence[str | float]] = option(
        SAMPLES,
        "COLUMN=VALUE",
        "Keep only these rows, such as one substance. Repeatable: rows must match each "
        "column, with any of its values.",
        {},
        python='Keep only these rows, as in ``{"determinand": "Nitrate-N"}``. Rows must match '
        "each column, with any value of a list.",
        parse=parse_conditions,
    )
    stations: PathLike | None = option(
        SAMPLES,
        "FILE",
        "Table or layer with the coordinates of each --well.",
        python="Table or layer with the coordinates of each `well`.",
    )
    x: str | None = option(
        SAMPLES, "COLUMN", "Column of easting or longitude, if its name is unusual."
    )
    y: str | None = option(SAMPLES, "COLUMN", "Column of northing or latitude.")
    crs: Any = option(
        SAMPLES,
        "CRS",
        "Coordinate system of the samples: 4326 for longitude and latitude, another EPSG "
        "code, or local for metres on a site grid.",
    )
    xy_unit: str | None = option(
        SAMPLES, "UNIT", "m, km or ft, if the coordinates' unit is not the CRS's."
    )
    unit: str | None = option(SAMPLES, "TEXT", "Unit of the measurements, for labels only.")
    decimal: str | None = option(
        SAMPLES, "MARK", "Decimal mark, if cells like 1,234 leave it open."
    )
    sheet: str | None = option(SAMPLES, "NAME", "Sheet of a workbook.")
    layer: str | None = option(SAMPLES, "NAME", "Layer of a GeoPackage, or table in a zip file.")
    encoding: str | None = option(
        SAMPLES, "NAME", "Of text that is not UTF-8, UTF-16 or Windows-1252."
    )

    flag: str | None = option(NON_DETECTS, "COLUMN", "Column that flags non-detects, or none.")
    limit: str | None = option(NON_DETECTS, "COLUMN", "Column of detection limits.")
    detection_limits: Sequence[float] = option(
        NON_DETECTS,
        "L",
        "Values equal to this are non-detects. Repeatable.",
        (),
        flag="--detection-limit",
        python="Values equal to one of these are non-detects.",
    )
    negatives: str | None = option(
        NON_DETECTS, "WHAT", "limits if -10 means <10, or values if it is measured."
    )
    codes: Mapping[str, str] = option(
        NON_DETECTS,
        "CODE=MEANING",
        "What an unknown flag or cell means: below, above, measured, missing, or a limit "
        "such as <0.5. Repeatable.",
        {},
        flag="--code",
        parse=partial(parse_named, example="K=below", split=str.rpartition),
    )
    merge: str | None = option(
        NON_DETECTS,
        "RULE",
        "For several rows of one well: mean, median, maximum, latest, or yearly-maxima for the "
        "mean of those. Default: the mean, but never of several depths.",
    )
    well: str | None = option(
        NON_DETECTS, "COLUMN", "Column that names the wells. Default: by location."
    )
    date: str | None = option(
        NON_DETECTS,
        "COLUMN",
        "Column of dates, for --period and for --merge latest or yearly-maxima.",
        python='Column of dates, for `periods` and for the rules "latest" and "yearly-maxima".',
    )
    periods: Sequence[str | int] = option(
        NON_DETECTS,
        "FROM..TO",
        "Keep only these years or days, as in 2016..2019. Repeatable in map, which then gives "
        "the change.",
        (),
        flag="--period",
        python='Keep only these years or days, as in ``["2016..2019"]``. With several periods, '
        "`MapStudy` gives the change.",
    )
    date_order: str | None = option(
        NON_DETECTS, "ORDER", "dmy or mdy, if dates like 01/02/2024 leave it open."
    )

    covariates: Mapping[str, PathLike] = option(
        GRID,
        "NAME=FILE",
        "A raster or polygon covariate. Repeatable.",
        {},
        flag="--covariate",
        python='Raster or polygon files by name, as in ``{"elevation": "dem.tif"}``.',
        parse=partial(parse_named, example="dist=dist.tif"),
    )
    categorical: Sequence[str] = option(
        GRID, "NAME", "A covariate that holds classes. Repeatable.", ()
    )
    grid: PathLike | None = option(GRID, "TEMPLATE", "Raster whose cells the maps take.")
    resolution: float | None = option(
        GRID, "METRES", "Cell size. Default: the first raster's, else about 250,000 cells."
    )
    mask: PathLike | None = option(
        GRID,
        "POLYGONS",
        "The area to assess. Default: the zones, else the rasters' cells, else the samples' "
        "convex hull.",
    )
    zones: PathLike | None = option(GRID, "POLYGONS", "Zones to report areas for.")
    zone_field: str | None = option(
        GRID, "FIELD", "Field that names the zones, or several joined by commas."
    )

    drift: Sequence[str] | None = option(
        KRIGING,
        "TERM",
        "What the mean depends on: a covariate, x, y, a product a:b, or a*b for a, b and "
        "a:b. Repeatable. Default: all covariates.",
    )
    transform: str = option(
        KRIGING, "NAME", "auto (default), none, log, log10, boxcox, spline or normal-score.", "auto"
    )
    variogram: PathLike = option(
        KRIGING,
        "FAMILY|FILE.json",
        "auto (default), a family to fit, such as spherical or exponential, or a model in a file.",
        "auto",
        text=True,
    )
    neighbors: int | str = option(
        KRIGING,
        "K",
        "Samples per prediction, or all. Default: all up to 1,000, else 64.",
        "auto",
        python='Samples per prediction, or "all" or None. Default: all up to 1,000, else 64.',
        synonyms={"none": "all"},
        parse=parse_count,
    )
    radius: float | None = option(KRIGING, "METRES", "Use only samples this near.")
    trend: str = option(KRIGING, "NAME", "global (default), or local to each window.", "global")

    title: str | None = option(RUN, "TEXT", "Title of the report.")
    author: str | None = option(RUN, "TEXT", "Author of the report.")
    seed: int = option(RUN, "S", "Fixes the random draws. Default: {default}.", 0)
    jobs: int | None = option(RUN, "N", "Cores to use. Default: all.")
    overwrite: bool = option(RUN, "", "Replace earlier results in the folder.", False)
    report: bool = option(
        RUN, "", "Write report.html and figures. Default: yes.", True, flag="--report/--no-report"
    )

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, usual_spelling(entry, getattr(self, entry.name)))
        if isinstance(self.periods, str | int):
            object.__setattr__(self, "periods", [self.periods])


@dataclass(frozen=True, kw_only=True)
class MapOptions(CommonOptions):
    """The options of `map`."""

    value: str | Sequence[str] = option(  # type: ignore[assignment]
        SAMPLES,
        "COLUMN",
        "Column of measurements. Repeat it for several substances, each with its --threshold.",
        MISSING,
        python="Column of measurements, or a list of them for several substances, with one of "
        "the `thresholds` for each.",
    )
    thresholds: Sequence[float] = option(
        EXCEEDANCE,
        "T",
        "The limit, in the unit of the measurements. Repeatable.",
        MISSING,
        flag="--threshold",
    )
    depth: Sequence[str] | None = option(
        LAYERS,
        "COLUMN[,COLUMN]",
        "Column of the samples' depths, or two with their tops and bottoms.",
        parse=parse_names,
        text=True,
    )
    layers: Sequence[float] | None = option(
        LAYERS,
        "0,1,2,...",
        "Depths of the layers' boundaries in metres, for a map of each layer and the volume.",
        parse=parse_numbers,
        text=True,
    )
    below: bool = _below(EXCEEDANCE)
    max_share: float | None = option(
        EXCEEDANCE, "SHARE", "Give each zone a verdict: is more than this share of it affected?"
    )
    weights: PathLike | None = _weights(EXCEEDANCE)
    model: str = _model(KRIGING)
    support: PathLike = option(
        EXCEEDANCE,
        "WHAT",
        "What the limit applies to: point (default), cell for cell means, or a polygon "
        "file for their means.",
        "point",
        text=True,
    )
    region: str = option(
        EXCEEDANCE,
        "RULE",
        "How to designate land: area-true (default; as large as the estimated area), "
        "cutoff=0.5, cost=3, inner or outer.",
        "area-true",
    )
    parcels: PathLike | None = option(
        EXCEEDANCE, "POLYGONS", "Parcels whose share inside the region is wanted."
    )
    parcel_field: str | None = option(EXCEEDANCE, "FIELD", "Field that names the parcels.")
    parcel_share: float = option(
        EXCEEDANCE, "SHARE", "Flag parcels from this share. Default: {default}.", 0.2
    )
    strata: str | None = _strata(EXCEEDANCE)
    focus: str | bool = option(
        EXCEEDANCE,
        "MODE",
        "Treat values far below the limit only as low: auto (default), on or off.",
        "auto",
        python='Treat values far below the threshold as non-detects: "auto", "on" or True, '
        '"off" or False.',
        synonyms={"true": "on", "false": "off", "none": "off"},
    )
    realizations: int = option(
        EXCEEDANCE, "N", "Simulated maps behind the interval. Default: {default}.", 500
    )
    level: float = option(EXCEEDANCE, "P", "Probability of the interval. Default: {default}.", 0.9)
    coarsen: int | str = option(
        EXCEEDANCE,
        "N",
        "Simulate one cell in N x N. Default: auto, above 2.5 million cells.",
        "auto",
        parse=parse_count,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.value, str):
            columns = list(self.value)
            object.__setattr__(self, "value", columns[0] if len(columns) == 1 else columns)

    @property
    def is_joint(self) -> bool:
        """Whether the options ask for several substances, layers or periods."""
        has_layers = self.depth is not None or self.layers is not None
        return not isinstance(self.value, str) or has_layers or len(self.periods) > 1


@dataclass(frozen=True, kw_only=True)
class PlanOptions(CommonOptions):
    """The options of `plan`."""

    threshold: float = option(PLANNING, "T", "The limit, in the unit of the measurements.", MISSING)
    add: int = option(PLANNING, "N", "The number of new samples.", MISSING)
    candidates: PathLike | None = option(
        PLANNING,
        "FILE",
        "Where samples can be taken: polygons of accessible land, or points such as unmonitored "
        "wells. Default: the assessed area.",
    )
    aim: str = option(
        PLANNING,
        "AIM",
        "designation (default) for the least misclassified land, or zones for the narrowest "
        "intervals of the zones' shares.",
        "designation",
    )
    below: bool = _below(PLANNING)
    weights: PathLike | None = _weights(PLANNING)
    strata: str | None = _strata(KRIGING)
    model: str = _model(KRIGING)


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(CommonOptions):
    """The options of `compare`."""

    models: Sequence[str] | None = option(
        COMPARISON,
        "A,B,...",
        "Of nn, idw, lm, gwr, ok, ked, auto, ik, rf, gb, rk, okrf, gam, boost, ebm, or a blend "
        "such as ked+gb. Default: nn, lm, ok, auto, rf, okrf, and with covariates gwr and ked.",
        parse=parse_names,
        text=True,
    )
    columns: Sequence[str] = option(
        COMPARISON, "COLUMN", "A covariate from the table. Repeatable.", (), flag="--column"
    )
    max_distance: float | None = option(
        COMPARISON, "METRES", "Largest buffer. Default: as far as the map must predict."
    )
    folds: int | str = option(
        COMPARISON, "N", "auto (default), all, or about this many.", "auto", parse=parse_count
    )
    refit: str = option(
        COMPARISON, "WHEN", "Kriging parameters: auto (default), never or always.", "auto"
    )
    repeats: int = _repeats(COMPARISON)
    group: str | None = _group(COMPARISON)
    threshold: float | None = option(
        COMPARISON, "T", "Rank by how well the models tell where this is exceeded."
    )
    score_scale: str = option(
        COMPARISON, "SCALE", "data (default), or log10 to model and score logarithms.", "data"
    )
    match_covariates: bool = option(
        COMPARISON, "", "Weight the folds to the map's covariates too.", False
    )
    test: PathLike | None = option(COMPARISON, "FILE", "Independent samples to score on.")
    weight: str | None = option(COMPARISON, "COLUMN", "Design weights in the test file.")


@dataclass(frozen=True, kw_only=True)
class ExplanationOptions(CommonOptions):
    """The options of `explain`."""

    model: str = option(
        EXPLANATION,
        "NAME",
        "Any model of compare. For classes: lm, lda, rf, gb, gam, boost or ebm.",
        MISSING,
    )
    components: Mapping[str, str | Sequence[str]] = option(
        EXPLANATION,
        "NAME=GLOB",
        "Correlated columns to read through their principal components. Commas separate "
        "patterns. Repeatable.",
        {},
        python="Correlated columns to read through their principal components, as in "
        '``{"bands": ["b*", "ndvi*"]}``.',
        parse=parse_patterns,
    )
    columns: Sequence[str] = option(
        EXPLANATION,
        "GLOB",
        "Features. Repeatable. Default: all usable columns.",
        (),
        flag="--column",
    )
    exclude: Sequence[str] = option(EXPLANATION, "GLOB", "Columns to leave out. Repeatable.", ())
    classes: bool = option(EXPLANATION, "", "The value's numbers are codes of classes.", False)
    group: str | None = _group(EXPLANATION)
    repeats: int = _repeats(EXPLANATION)
    shapley_rows: int = option(
        EXPLANATION, "N", "Samples that get Shapley values. Default: {default}.", 100
    )

    groups: Mapping[str, str | Sequence[str]] | None = option(
        EARLIER_NAMES, "", "The earlier name of `components`."
    )
    hold_out: str | None = option(EARLIER_NAMES, "", "The earlier name of `group`.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for earlier, name in (("groups", "components"), ("hold_out", "group")):
            if value := getattr(self, earlier):
                if getattr(self, name):
                    raise InputError(f"{earlier} is the earlier name of {name}. Give only {name}.")
                object.__setattr__(self, name, value)
            object.__setattr__(self, earlier, None)
