"""The files of a comparison, and its summary."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from geostat_assess.io.rasters import write_raster
from geostat_assess.io.samples import Samples
from geostat_assess.study.overview import write_comparison_overview
from geostat_assess.study.records import as_records, summary_head, write_table
from geostat_assess.validation.holdout import HoldoutScores
from geostat_assess.validation.map_error import MapError
from geostat_assess.validation.profiles import ErrorProfile, ImportanceProfile


@dataclass(frozen=True, eq=False)
class ComparisonResults:
    """Everything that a comparison computes. Distances are in metres, as are `X`'s coordinates."""

    label: str  # the value's name, unit and scale
    samples: Samples
    grid: xr.Dataset
    X: pd.DataFrame
    y: pd.Series  # on the scale of the scores
    models: dict[str, Any]  # unfitted
    max_distance: float
    importance: ImportanceProfile
    map_error: MapError
    schemes: pd.Series  # the mean distance of each usual validation scheme
    holdout: HoldoutScores | None

    @property
    def profile(self) -> ErrorProfile:
        """The held-out predictions."""
        return self.importance.errors

    @property
    def best(self) -> str:
        """The model with the lowest expected error on the map."""
        return str(self.map_error.scores["model"].iloc[0])

    def expected_error(self, model: str) -> xr.DataArray:
        """A model's expected RMSE on the grid, in the grid's own CRS."""
        values = self.map_error.expected_error.sel(model=model).values
        return self.grid["mask"].copy(data=values).rename("expected_error")


def file_names(holdout: bool) -> list[str]:
    """What `write_results` will write."""
    tables = "predictions.csv", "profile.csv", "differences.csv", "importance.csv", "ranking.csv"
    return [*tables, *["test.csv"] * holdout, "expected_error.tif", "overview.png"]


def write_results(folder: Path, results: ComparisonResults) -> None:
    """Write the tables, the best model's expected error and the overview."""
    profile, ranking = results.profile, results.map_error.scores
    lines = results.samples.X.index[profile.predictions["sample"]]
    write_table(folder / "predictions.csv", profile.predictions.assign(line=lines))
    write_table(folder / "profile.csv", profile.scores())
    write_table(
        folder / "differences.csv", profile.differences(results.best).assign(reference=results.best)
    )
    write_table(folder / "importance.csv", results.importance.scores())
    write_table(
        folder / "ranking.csv", ranking.assign(tied_with=ranking["tied_with"].str.join(" "))
    )
    if results.holdout:
        write_table(folder / "test.csv", results.holdout.scores)
    description = f"Expected RMSE of {results.best} for {results.label}"
    write_raster(folder / "expected_error.tif", results.expected_error(results.best), description)
    write_comparison_overview(
        folder / "overview.png",
        results.importance,
        results.map_error,
        results.schemes,
        results.label,
    )


def summarize(results: ComparisonResults) -> dict[str, Any]:
    """The content of summary.json that follows from the results."""
    error, profile, holdout = results.map_error, results.profile, results.holdout
    notes = results.samples.notes + results.grid.attrs["notes"] + profile.notes + error.notes
    return summary_head(results.samples) | {
        "assessed_area": results.grid.attrs["assessed_area"],
        "models": list(results.models),
        "best": results.best,
        "ranking": as_records(error.scores),
        "folds": int((profile.predictions["model"] == results.best).sum()),
        "max_distance": results.max_distance,
        "effective_samples": error.effective_samples,
        "unmatched_share": error.unmatched_share,
        "mean_distances": {"map": float(error.distances.mean()), **results.schemes.to_dict()},
        "failures": as_records(profile.failures),
        "test": holdout and as_records(holdout.scores),
        "notes": list(dict.fromkeys(notes + (holdout.notes if holdout else []))),
    }
