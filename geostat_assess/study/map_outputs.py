"""The files of a mapping job, and its summary."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform, metres_per_unit
from geostat_assess.io.spatial.writing import write_polygons, write_raster
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.report.map_results import MapResults, ModelDescription
from geostat_assess.study.job import as_records, summary_head, write_table

_PER_THRESHOLD = (
    "exceedance_{}.tif",
    "region_{}.tif",
    "inner_{}.tif",
    "outer_{}.tif",
    "regions_{}.gpkg",
)
_COMMON = ("prediction.tif", "sd.tif", "areas.csv", "regions.csv", "model.npz")


def file_names(thresholds: list[float], blocks: bool, parcels: bool) -> list[str]:
    """The names of the files that `write_results` will write."""
    names = [name for threshold in thresholds for name in _names_for(threshold)]
    if len(set(names)) < len(names):
        raise InputError(
            f"The thresholds {thresholds} agree in six digits, so their files would have one name. "
            "Run them one at a time."
        )
    return [*_COMMON, *names, *["blocks.csv"] * blocks, *["parcels.csv"] * parcels]


def write_results(folder: Path, results: MapResults[KrigingModel]) -> dict[str, dict[str, str]]:
    """Write the rasters, polygons, tables and model. Return each raster's model and support."""
    rasters = {}
    label = results.label

    def write(name: str, data: xr.DataArray, what: str, model: str, support: str) -> None:
        write_raster(folder / name, data, f"{what}; {support} support; {model} model")
        rasters[name] = {"model": model, "support": support}

    source = "concentration", "point"
    write("prediction.tif", results.maps.prediction, f"Predicted mean of {label}", *source)
    write("sd.tif", results.maps.sd, f"Predictive standard deviation of {label}", *source)
    for threshold, result in results.exceedances.items():
        probability, *masks, outlines = _names_for(threshold)
        event = f"{label} > {threshold:g}"
        source = "focused" if results.is_focused else "concentration", result.support
        write(probability, result.probability, f"Probability of {event}", *source)
        regions = [result.designated, result.delineate("inner"), result.delineate("outer")]
        for name, region in zip(masks, regions, strict=True):
            write(name, region.raster, f"Region ({region.rule}) of {event}", *source)
        distinct = {region.rule: region for region in regions}.values()
        polygons = pd.concat([region.polygons() for region in distinct], ignore_index=True)
        write_polygons(folder / outlines, polygons)
    _write_tables(folder, results)
    results.model.save(folder / "model.npz")
    return rasters


def summarize(results: MapResults) -> dict[str, Any]:
    """The keys of summary.json that come from the results, not from the options."""
    metres = metres_per_unit(results.grid)
    transform = grid_transform(results.grid)
    notes = results.samples.notes + results.grid.attrs["notes"] + results.model_notes
    notes += [note for result in results.exceedances.values() for note in result.notes]
    return summary_head(results.samples) | {
        **_model(results.descriptions),
        "focused_model": _model(results.focused_descriptions) if results.is_focused else None,
        "support": results.first.support,
        "assessed_area": results.grid.attrs["assessed_area"],
        "cells": results.first.ranking.support.cells.count,
        "cell_size_m": [abs(transform.a) * metres, abs(transform.e) * metres],
        "areas": as_records(results.areas()),
        "regions": as_records(results.regions()),
        "contrast": as_records(results.contrast),
        "self_check": as_records(results.check.scores),
        "reliability": as_records(results.check.reliability),
        "notes": list(dict.fromkeys(notes + results.check.notes)),
    }


def _names_for(threshold: float) -> list[str]:
    return [pattern.format(format(threshold, "g")) for pattern in _PER_THRESHOLD]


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
    }
