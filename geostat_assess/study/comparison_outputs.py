"""The files of a comparison, and its summary."""

from pathlib import Path
from typing import Any

from geostat_assess.io.spatial.writing import write_raster
from geostat_assess.report.comparison_results import ComparisonResults
from geostat_assess.study.job import as_records, row_counts, summary_head, write_table


def file_names(holdout: bool) -> list[str]:
    """The names of the files that `write_results` will write."""
    tables = "predictions.csv", "profile.csv", "differences.csv", "importance.csv", "ranking.csv"
    return [*tables, *["test.csv"] * holdout, "expected_error.tif"]


def write_results(folder: Path, results: ComparisonResults) -> None:
    """Write the tables and the best model's expected error."""
    profile = results.profile
    ranking = results.map_error.scores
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


def summarize(results: ComparisonResults) -> dict[str, Any]:
    """The keys of summary.json that come from the results, not from the options."""
    error = results.map_error
    profile = results.profile
    holdout = results.holdout
    notes = results.samples.notes + results.grid.attrs["notes"] + profile.notes + error.notes
    return summary_head(results.samples) | {
        "assessed_area": results.grid.attrs["assessed_area"],
        "models": list(results.models),
        "best": results.best,
        "ranked_by": error.metric,
        "map_model": results.map_command.model,
        "ranking": as_records(error.scores),
        "folds": int((profile.predictions["model"] == results.best).sum()),
        "max_distance": results.max_distance,
        "effective_samples": error.effective_samples,
        "unmatched_share": error.unmatched_share,
        "mean_distances": {
            "map": float(error.typical_distances.mean()),
            **results.schemes.to_dict(),
        },
        "failures": as_records(profile.failures),
        "test": holdout and as_records(holdout.scores),
        "test_samples": results.test_samples and row_counts(results.test_samples),
        "notes": list(dict.fromkeys(notes + (holdout.notes if holdout else []))),
    }
