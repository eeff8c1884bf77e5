"""The report of a comparison."""

from typing import Any

import pandas as pd

from geostat_assess.plotting.display import estimate, percent, quantity, rounded
from geostat_assess.plotting.profiles import VALUE_UNIT, score_label
from geostat_assess.report import comparison_figures as figures
from geostat_assess.report import comparison_wording as wording
from geostat_assess.report import provenance
from geostat_assess.report.cautions import client_cautions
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
    page.cautions(client_cautions(summary))
    figures.add_expected_error(page, results, unit)
    page.heading("Ranking")
    _add_ranking(page, results, unit)
    if results.holdout:
        page.heading("Independent samples")
        page.bullets(results.holdout.notes)
        columns = _score_columns("rmse", unit)
        page.table(_named(results.holdout.scores), {"model": "Model", "n": "Samples", **columns})
        with page.figure("test", "Scores on the test samples, with 90% intervals.") as figure:
            results.holdout.plot(figure.subplots(), unit)
    figures.add_maps(page, results)
    page.appendix()
    figures.add_profiles(page, results, unit)
    figures.add_importance(page, results, unit)
    figures.add_calibration(page, results, summary["threshold"])
    provenance.add_data(page, results.samples, summary)
    page.heading("Assumptions")
    page.bullets(_assumptions(summary))
    provenance.add_repeating(page, summary)
    page.heading("Making the map")
    page.text(" ".join([wording.next_step(results), *wording.command_remarks(results)]))
    page.facts({"Command": results.map_command.line})
    return page


def _add_answer(page: Page, results: ComparisonResults, summary: dict[str, Any], unit: str) -> None:
    best = summary["ranking"][0]
    metric = results.map_error.metric
    scored = [row["model"] for row in summary["ranking"] if row[metric] is not None]
    if best["tied_with"]:
        verdict = (
            "This is a tie: the samples cannot tell it apart from "
            f"{wording.listed(best['tied_with'], 'or')}. Any of these is a defensible choice."
        )
    elif len(scored) > 1:
        verdict = f"It is clearly better than {wording.listed(scored[1:])}."
    else:
        verdict = "No other model was scored."
    if unscored := [model for model in summary["models"] if model not in scored]:
        verdict += f" It was not ranked against {wording.listed(unscored)}, for lack of a score."
    page.answer(f"Use {wording.in_words(best['model'])} for this map.", verdict)
    aim = "came closest to their values"
    if metric == "brier":
        aim = f"best told which exceed {quantity(summary['threshold'], summary['unit'])}"
    facts = {"Why": f"In a test on samples that were held back, it {aim}."}
    if best["mae"] is not None:
        error = estimate(best["mae"], best["mae_lower"], best["mae_upper"], unit)
        facts["How good it is"] = (
            f"Its predictions of single samples were off by {error.value} on average (90% "
            f"interval: {error.interval}). The map below shows where it is better or worse."
        )
    step = f"{wording.next_step(results)} The command is at the end of this report."
    page.facts(facts | {"What to do next": step})


def _named(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(model=scores["model"].map(wording.capitalized))


def _score_columns(first: str, unit: str) -> dict[str, Any]:
    columns = {first: score_label(first, unit), f"{first}_lower": "From", f"{first}_upper": "To"}
    others = {n: score_label(n) for n in ("rmse", "mae", "bias", "r2", "brier") if n != first}
    return columns | others | {"coverage": ("Within 90% interval", percent)}


def _add_ranking(page: Page, results: ComparisonResults, unit: str) -> None:
    error = results.map_error
    ties = error.scores["tied_with"].str.join(", ").replace("", "none")
    columns = {"rank": "Rank", "model": "Model", **_score_columns(error.metric, unit)}
    caption = "Expected scores over the map, with the 90% band of the one that ranks the models"
    page.table(_named(error.scores).assign(ties=ties), columns | {"ties": "Tied with"}, caption)
    brier = " The Brier score is the mean squared error of the probability of exceeding the limit."
    page.text(
        "RMSE is the root mean squared error, MAE the mean absolute error, and bias the mean of "
        f"predicted minus observed.{brier * ('brier' in error.scores)} Two models are tied if the "
        "95% band of their paired difference holds zero. That is a sharper test than whether "
        "their own bands overlap."
    )
    with page.figure("ranking", "Expected score over the map, with 90% bands.") as figure:
        error.plot(figure.subplots(), unit)


def _assumptions(summary: dict[str, Any]) -> list[str]:
    return [
        provenance.PREFERENTIAL_SAMPLING,
        f"Each of {summary['folds']:,} folds predicts one sample without those within a buffer of "
        f"up to {rounded(summary['max_distance'])} m. The folds are weighted to the distances of "
        f"the map's cells, and are then worth {summary['effective_samples']:,.0f} samples.",
        "For the ranking, a cell is as hard to predict as a held-out sample at the same distance "
        "from the rest. The map of the expected error also follows the errors nearby.",
        "The scores have point support: they are errors at single samples, measurement error "
        "included. Means of larger units are predicted better.",
        "Each of the maps side by side comes from the model named above it, fitted to all "
        f"samples. The map of the expected error is that of {wording.in_words(summary['best'])}.",
        "The bands come from resampling the sites or groups, as if their errors were independent. "
        "The score of the winner is a little optimistic, because it was picked by that score.",
    ]
