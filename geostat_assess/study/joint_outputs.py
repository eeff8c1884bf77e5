"""The files of a map of several substances, layers or periods, and its summary."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from geostat_assess.exceedance.measurements import sample_table
from geostat_assess.io.spatial.styles import Legend
from geostat_assess.io.spatial.zones import zone_polygons
from geostat_assess.notes import prefixed
from geostat_assess.plotting.display import rounded
from geostat_assess.report.finding import Finding
from geostat_assess.report.interactive import MAP, write_interactive_map
from geostat_assess.report.joint_first_page import TREND_COLOURS, headline, title
from geostat_assess.report.joint_results import (
    ANY,
    CHANGE_COLOURS,
    LAYERS,
    PERIODS,
    SUBSTANCES,
    JointResults,
    by_field,
    spoken,
)
from geostat_assess.report.layers import (
    Colouring,
    FeatureLayer,
    MapLayer,
    applicable_layer,
    class_layer,
    exceedance_files,
    exceedance_layers,
    probability_layer,
    sample_layer,
    value_layer,
)
from geostat_assess.report.map_results import region_table
from geostat_assess.study.job import as_records, row_counts, summary_head, write_table
from geostat_assess.study.joint_inputs import JointRequest
from geostat_assess.study.map_outputs import (
    grid_summary,
    settings_summary,
    with_styles,
    write_layers,
)
from geostat_assess.study.options import MapOptions

_PER_FIELD = "prediction_{}.tif", "sd_{}.tif", "applicable_{}.tif", "samples_{}.gpkg"
_LAYERS_OF = {
    SUBSTANCES: ["deciding.tif"],
    LAYERS: ["thickness.tif"],
    PERIODS: ["change.tif", "improved.tif", "worsened.tif", "trends.gpkg"],
}
_TABLES_OF = {SUBSTANCES: [], LAYERS: ["volumes.csv"], PERIODS: ["change.csv", "trends.csv"]}
_COMMON = "areas.csv", "regions.csv", "samples.csv", "model.npz"


def output_names(request: JointRequest) -> list[str]:
    """The names of the files that the job will write, beside the report and the summary."""
    options, tags = request.options, list(request.tags.values())
    layers = [pattern.format(tag) for tag in tags for pattern in _PER_FIELD]
    for tag in tags + [ANY] * (request.kind != PERIODS):
        layers += exceedance_files(tag, bool(options.zones))
    optional = ["parcels.csv"] * bool(options.parcels) + [MAP] * options.report
    return [
        *with_styles(layers + _LAYERS_OF[request.kind]),
        *_TABLES_OF[request.kind],
        *_COMMON,
        *optional,
    ]


def write_results(folder: Path, results: JointResults, options: MapOptions) -> None:
    """Write the layers, map.html and the tables."""
    zones = zone_polygons(results.grid)
    layers = _change_layers(results) if results.kind == PERIODS else _any_layers(results, zones)
    for number, name in enumerate(results.findings):
        layers += _field_layers(results, name, zones, shown=not number and results.kind != PERIODS)
    write_layers(folder, layers)
    if options.report:
        write_interactive_map(folder, layers, options.title or title(results), options.author)
    for name, table in _tables(results).items():
        write_table(folder / f"{name}.csv", table)
    locations = {name: finding.locations for name, finding in results.findings.items()}
    write_table(folder / "samples.csv", by_field(locations))
    for name, rows in (("trends", results.trends), ("parcels", results.parcels)):
        if rows is not None:
            write_table(folder / f"{name}.csv", rows)


def summarize(results: JointResults, options: MapOptions, model_notes: list[str]) -> dict[str, Any]:
    """The content of summary.json, except for the keys ``record`` and ``files``."""
    rows = results.samples.rows
    notes = rows.notes + results.grid.attrs["notes"] + model_notes + results.result.notes
    for name, check in results.checks.items():
        notes += [prefixed(f"{name}: ", note) for note in check.notes]
    fields = [
        model
        | {"tag": finding.key, "threshold": finding.result.threshold, "unit": finding.unit}
        | {"non_detects": row_counts(results.samples.fields[name])["samples"]["censored"]}
        for model, (name, finding) in zip(
            as_records(results.models), results.findings.items(), strict=True
        )
    ]
    own: dict[str, Any] = {}
    if results.kind == SUBSTANCES:
        own = {"deciding": results.deciding_shares()}
    elif results.trends is not None:
        counts = results.trends["trend"].value_counts().to_dict()
        own = {"change_shares": results.change_shares(), "trends": counts}
    return {
        **summary_head(rows),
        "value": results.value,
        "kind": results.kind,
        "headline": headline(results),
        "fields": fields,
        "correlations": results.correlations.to_numpy().tolist(),
        **grid_summary(results.grid, results.result),
        **{name: as_records(table) for name, table in _tables(results).items()},
        **own,
        "self_check": as_records(results.scores()),
        "notes": list(dict.fromkeys(notes)),
        **settings_summary(options, None if results.kind == SUBSTANCES else rows.unit),
    }


def _tables(results: JointResults) -> dict[str, pd.DataFrame]:
    """The tables that are both files and keys of the summary."""
    regions = {name: region_table(result) for name, result in results.exceedances.items()}
    tables = {"areas": results.areas(), "regions": by_field(regions)}
    if results.kind == LAYERS:
        tables["volumes"] = results.volumes()
    if results.kind == PERIODS:
        tables["change"] = results.changes()
    return tables


def _any_layers(results: JointResults, zones: Any) -> list[MapLayer]:
    layers = exceedance_layers(results.result, ANY, results.event, zones, None)
    (file,) = _LAYERS_OF[results.kind]
    if results.kind == LAYERS:
        text = f"Expected thickness with {results.value} {results.last.limit}"
        return [*layers, value_layer(file, text, results.thickness, "m", cmap="YlOrBr")]
    text = "The substance that decides, in the designated region"
    return [*layers, class_layer(file, text, results.deciding, results.colours)]


def _change_layers(results: JointResults) -> list[MapLayer]:
    classes, improved, worsened, wells = _LAYERS_OF[PERIODS]
    change, trends = results.change, results.trends
    assert trends is not None
    span = f"from {spoken(change.before)} to {spoken(change.after)}"
    per_year = f" {results.last.unit or ''}".rstrip() + " a year"
    slopes = trends["slope_per_year"]
    details = {
        "Trend": trends["trend"].tolist(),
        "Slope": ["" if pd.isna(slope) else rounded(slope) + per_year for slope in slopes],
    }
    colouring = Colouring("Trends", "trend", Legend.of_classes(TREND_COLOURS))
    geometry = gpd.points_from_xy(trends["x"], trends["y"])
    points = gpd.GeoDataFrame(trends, geometry=geometry, crs=results.grid.rio.crs)
    return [
        class_layer(classes, f"Change {span}", results.change_classes, CHANGE_COLOURS),
        probability_layer(improved, f"Probability of an improvement {span}", change.improved),
        probability_layer(worsened, f"Probability of a worsening {span}", change.worsened),
        FeatureLayer(wells, "Trends", points, [colouring], "name", details),
    ]


def _field_layers(results: JointResults, name: str, zones: Any, shown: bool) -> list[MapLayer]:
    finding: Finding = results.findings[name]
    result, unit, maps = finding.result, finding.unit, results.maps[name]
    mean, sd, applicable, samples = (pattern.format(finding.key) for pattern in _PER_FIELD)
    limits = {result.threshold: result.designated}
    table = sample_table(results.samples.fields[name], limits, result.below)
    crs = results.grid.rio.crs
    points = sample_layer(table, limits, crs, finding.name, unit, result.below, samples)
    layers = [
        *exceedance_layers(result, finding.key, f"{finding.name} {finding.limit}", zones, unit),
        value_layer(mean, f"Predicted {finding.name}", maps.prediction, unit, limits),
        value_layer(sd, f"Standard deviation of {finding.name}", maps.sd, unit, cmap="cividis"),
        replace(points, shown=shown),
    ]
    if result.applicable is not None:
        text = f"Where the map of {finding.name} applies"
        layers.append(replace(applicable_layer(result.applicable, applicable), title=text))
    return layers
