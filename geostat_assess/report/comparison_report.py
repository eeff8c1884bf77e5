"""The report of a comparison."""

from typing import Any

import pandas as pd

from geostat_assess.models.catalog import MODEL_NAMES
from geostat_assess.plotting.display import percent, rounded
from geostat_assess.plotting.profiles import VALUE_UNIT, score_label
from geostat_assess.report import comparison_figures as figures
from geostat_assess.report import provenance
from geostat_assess.report.comparison_results import ComparisonResults
from geostat_assess.report.page import Page, figure_file

_FIGURES = "ranking", "expected_error", "profiles", "coverage", "reliability", "maps", "test"


def figure_files() -> list[str]:
    """The files of the figures that a report may write."""
    importance = [f"importance_{rank}" for rank in range(1, figures.MOST_IMPORTANCES + 1)]
    return [figure_file(name) for name in (*_FIGURES, *importance)]


def comparison_report(results: ComparisonResults, summary: dict[str, Any]) -> Page:
    """Build the report: the model to use, then the evidence for it."""
    page = Page(
        f"Which model maps {summary['value']} best", provenance.subtitle(results.samples, summary)
    )
    unit = summary["unit"] or VALUE_UNIT
    unit = f"log10 of {unit}" if summary["score_scale"] == "log10" else unit
    _add_answer(page, results, summary, unit)
    page.bullets(results.map_error.notes)
    if results.best.lower() not in ("ok", "ked"):
        page.text(
            "The ranking is of predictions. Exceedance areas with intervals need simulation, which "
            "only the kriging models ok and ked offer."
        )
    page.heading("Ranking")
    _add_ranking(page, results.map_error.scores, unit)
    figures.add_ranking(page, results, unit)
    if results.holdout:
        page.heading("Independent samples")
        page.bullets(results.holdout.notes)
        columns = _score_columns(results.holdout.scores, unit)
        page.table(results.holdout.scores, {"model": "Model", "n": "Samples", **columns})
        with page.figure("test", "Scores on the test samples, with 90% intervals.") as figure:
            results.holdout.plot(figure.subplots(), unit)
    figures.add_profiles(page, results, unit)
    figures.add_importance(page, results, unit)
    figures.add_calibration(page, results, summary["threshold"])
    figures.add_maps(page, results)
    provenance.add_data(page, results.samples, summary)
    page.heading("Assumptions")
    page.bullets(_assumptions(summary))
    provenance.add_repeating(page, summary)
    return page


def _full_name(model: str) -> str:
    near, *far = (MODEL_NAMES.get(part.strip().lower(), part) for part in model.split("+"))
    return f"{near} near the samples; {far[0]} far from them" if far else near


def _add_answer(page: Page, results: ComparisonResults, summary: dict[str, Any], unit: str) -> None:
    best = summary["ranking"][0]
    metric = results.map_error.metric
    value, lower, upper = (rounded(best[metric + end] or 0) for end in ("", "_lower", "_upper"))
    scored = [row["model"] for row in summary["ranking"] if row[metric] is not None]
    if best["tied_with"]:
        verdict = (
            f"This is a tie: the samples cannot tell it apart from {', '.join(best['tied_with'])}. "
            "Any of these is a defensible choice."
        )
    elif len(scored) > 1:
        verdict = f"It is clearly better than {', '.join(scored[1:])}."
    else:
        verdict = "No other model was scored."
    if unscored := [model for model in summary["models"] if model not in scored]:
        verdict += f" It was not ranked against {', '.join(unscored)}, for lack of that score."
    page.answer(
        f"Use {best['model']} for this map: {_full_name(best['model'])}.",
        f"Its expected {score_label(metric, unit)} over the map is {value}, with a 90% band from "
        f"{lower} to {upper}.",
        verdict,
    )


def _score_columns(scores: pd.DataFrame, unit: str) -> dict[str, Any]:
    first = "rmse" if "rmse" in scores else "brier"
    columns = {first: score_label(first, unit), f"{first}_lower": "From", f"{first}_upper": "To"}
    others = {name: score_label(name) for name in ("mae", "bias", "r2", "brier")}
    return columns | others | {"coverage": ("Within 90% interval", percent)}


def _add_ranking(page: Page, scores: pd.DataFrame, unit: str) -> None:
    table = scores.assign(tied_with=scores["tied_with"].str.join(", ").replace("", "none"))
    columns = {"rank": "Rank", "model": "Model", **_score_columns(scores, unit)}
    caption = "Expected scores over the map, with the 90% band of the first"
    page.table(table, columns | {"tied_with": "Tied with"}, caption)
    if "rmse" in scores:
        page.text(
            "RMSE is the root mean squared error, MAE the mean absolute error, and bias the mean "
            "of predicted minus observed."
        )
    page.text(
        "Two models are tied if the 95% band of their paired difference holds zero. That is a "
        "sharper test than whether their own bands overlap."
    )
    page.facts({model: _full_name(model) for model in scores["model"]})


def _assumptions(summary: dict[str, Any]) -> list[str]:
    return [
        provenance.PREFERENTIAL_SAMPLING,
        f"Each of {summary['folds']:,} folds predicts one sample without those within a buffer of "
        f"up to {rounded(summary['max_distance'])} m. The folds are weighted to the distances of "
        f"the map's cells, and are then worth {summary['effective_samples']:,.0f} samples.",
        "A cell is as hard to predict as a held-out sample at the same distance from the rest.",
        "The scores have point support: they are errors at single samples, measurement error "
        "included. Means of larger units are predicted better.",
        "Each of the maps side by side comes from the model named above it, fitted to all "
        f"samples. The map of the expected error is that of {summary['best']}.",
        "The bands come from resampling the sites or groups, as if their errors were independent. "
        "The score of the winner is a little optimistic, because it was picked by that score.",
    ]
