"""The files of a mapping job, and its summary."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.exceedance.measurements import sample_table
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.grid.geometry import grid_transform, metres_per_unit
from geostat_assess.io.spatial.styles import STYLE, write_feature_style, write_raster_style
from geostat_assess.io.spatial.writing import write_features, write_raster
from geostat_assess.io.spatial.zones import zone_polygons
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.plotting.display import quantity
from geostat_assess.report.interactive import MAP, write_interactive_map
from geostat_assess.report.layers import (
    MapLayer,
    RasterLayer,
    applicable_layer,
    exceedance_files,
    exceedance_layers,
    sample_layer,
    value_layer,
)
from geostat_assess.report.map_results import MapResults, ModelDescription
from geostat_assess.study.job import as_records, summary_head, write_table
from geostat_assess.study.options import MapOptions

_LAYERS = ("prediction.tif", "sd.tif", "applicable.tif", "samples.gpkg")
_OTHERS = ("areas.csv", "regions.csv", "samples.csv", "model.npz")
_MOST_LABELS = 60  # features whose names a QGIS style shows


def output_names(options: MapOptions, thresholds: list[float]) -> list[str]:
    """The names of the files that `write_results` will write."""
    own = [name for t in thresholds for name in exceedance_files(f"{t:g}", bool(options.zones))]
    if len(set(own)) < len(own):
        raise InputError(
            f"The thresholds {thresholds} agree in six digits, so their files would have one name. "
            "Run them one at a time."
        )
    wanted = {
        "blocks.csv": options.support != "point",
        "parcels.csv": options.parcels,
        MAP: options.report,
    }
    return [*with_styles([*_LAYERS, *own]), *_OTHERS, *(name for name in wanted if wanted[name])]


def with_styles(files: Sequence[str]) -> list[str]:
    """The names of all that `write_layers` writes for layers with these files."""
    return [*files, *(str(Path(file).with_suffix(STYLE)) for file in files)]


def write_results(
    folder: Path, results: MapResults[KrigingModel], options: MapOptions
) -> dict[str, dict[str, str]]:
    """Write the layers, map.html, tables and model. Return each raster's model and support."""
    value = str(results.samples.y.name)
    unit = options.unit or results.samples.unit
    regions = {threshold: result.designated for threshold, result in results.exceedances.items()}
    table = sample_table(results.samples, regions, options.below)
    layers, rasters = _map_layers(results, value, unit)
    layers.append(sample_layer(table, regions, results.grid.rio.crs, value, unit, options.below))
    write_layers(folder, layers)
    if options.report:
        write_interactive_map(folder, layers, options.title or f"Map of {value}", options.author)
    write_table(folder / "samples.csv", table)
    _write_tables(folder, results)
    results.model.save(folder / "model.npz")
    return rasters


def write_layers(folder: Path, layers: Iterable[MapLayer]) -> None:
    """Write each layer as a GeoTIFF or a GeoPackage, with its QGIS style beside it."""
    for layer in layers:
        path = folder / layer.file
        if isinstance(layer, RasterLayer):
            write_raster(path, layer.data, layer.description or layer.title)
            write_raster_style(path.with_suffix(STYLE), layer.legend)
            continue
        write_features(path, layer.features)
        _, field, legend = layer.colourings[0]
        symbol = "point" if layer.has_points else "fill" if layer.filled else "outline"
        labels = layer.name_field if len(layer.features) <= _MOST_LABELS else None
        write_feature_style(path.with_suffix(STYLE), field, legend, symbol, labels)


def summarize(results: MapResults) -> dict[str, Any]:
    """The keys of summary.json that come from the results, not from the options."""
    notes = results.samples.notes + results.grid.attrs["notes"] + results.model_notes
    notes += [note for result in results.exceedances.values() for note in result.notes]
    return summary_head(results.samples) | {
        **_model(results.descriptions),
        "focused_model": _model(results.focused_descriptions) if results.is_focused else None,
        **grid_summary(results.grid, results.first),
        "areas": as_records(results.areas()),
        "regions": as_records(results.regions()),
        "contrast": as_records(results.contrast),
        "self_check": as_records(results.check.scores),
        "reliability": as_records(results.check.reliability),
        "notes": list(dict.fromkeys(notes + results.check.notes)),
    }


def grid_summary(grid: xr.Dataset, result: Exceedance) -> dict[str, Any]:
    """The keys of summary.json that describe the cells."""
    metres = metres_per_unit(grid)
    transform = grid_transform(grid)
    return {
        "support": result.support,
        "assessed_area": grid.attrs["assessed_area"],
        "cells": result.ranking.support.cells.count,
        "cell_size_m": [abs(transform.a) * metres, abs(transform.e) * metres],
    }


def settings_summary(options: MapOptions, unit: str | None) -> dict[str, Any]:
    """The keys of summary.json that come from the options. `unit` is the one in the table."""
    return {
        "unit": options.unit or unit,
        "realizations": int(options.realizations),
        "seed": int(options.seed),
        "level": options.level,
        "below": bool(options.below),
        "max_share": options.max_share,
        "weights": Path(options.weights).name if options.weights else None,
    }


def _map_layers(
    results: MapResults, value: str, unit: str | None
) -> tuple[list[MapLayer], dict[str, dict[str, str]]]:
    """The layers in the order of map.html's menu, and the model and support behind each raster."""
    layers: list[MapLayer] = []
    rasters = {}

    def add(layer: RasterLayer, what: str, model: str, support: str) -> None:
        layers.append(replace(layer, description=f"{what}; {support} support; {model} model"))
        rasters[layer.file] = {"model": model, "support": support}

    label = results.label
    zones = zone_polygons(results.grid)
    model = "focused" if results.is_focused else "concentration"
    for threshold, result in results.exceedances.items():
        means = "" if result.support == "point" else f" ({result.support} means)"
        event = f"{value} {result.side} {quantity(threshold, unit)}{means}"
        own = exceedance_layers(result, f"{threshold:g}", event, zones, unit)
        maps = [layer for layer in own if isinstance(layer, RasterLayer)]
        kinds = (
            "Probability",
            f"Region ({result.designated.rule})",
            "Region (inner)",
            "Region (outer)",
        )
        for layer, kind in zip(maps, kinds, strict=True):
            what = f"{kind} of {label} {'<' if result.below else '>'} {threshold:g}"
            add(layer, what, model, result.support)
        layers += [layer for layer in own if layer not in maps]
    source = "concentration", "point"
    mean = value_layer(
        "prediction.tif", f"Predicted {value}", results.maps.prediction, unit, results.exceedances
    )
    add(mean, f"Predicted mean of {label}", *source)
    sd = value_layer(
        "sd.tif", f"Standard deviation of {value}", results.maps.sd, unit, cmap="cividis"
    )
    add(sd, f"Predictive standard deviation of {label}", *source)
    applicable = applicable_layer(results.maps.applicable)
    add(applicable, "1 where the map applies, 0 beyond the samples", *source)
    return layers, rasters


def _write_tables(folder: Path, results: MapResults) -> None:
    write_table(folder / "areas.csv", results.areas().assign(support=results.first.support))
    write_table(folder / "regions.csv", results.regions())
    if results.first.blocks is not None:
        columns = {
            f"probability_{threshold:g}": result.blocks["probability"]
            for threshold, result in results.exceedances.items()
            if result.blocks is not None
        }
        blocks = results.first.blocks.drop(columns="probability")
        write_table(folder / "blocks.csv", blocks.assign(**columns))
    if results.parcels is not None:
        write_table(folder / "parcels.csv", results.parcels)


def _model(strata: list[ModelDescription]) -> dict[str, Any]:
    if strata[0].stratum is None:
        return _parameters(strata[0])
    return {
        "transform": strata[0].transform,
        "variogram": None,
        "strata": {part.stratum: _parameters(part) for part in strata},
    }


def _parameters(model: ModelDescription) -> dict[str, Any]:
    return {
        "transform": model.transform,
        "transform_detail": model.transform_detail,
        "censored_up_to": model.censored_up_to,
        "variogram": model.variogram.to_dict(),
        "practical_ranges": [part.practical_range for part in model.variogram.structures],
        "drift": as_records(model.coefficients),
        "adaptations": model.adaptations,
    }
