"""The figures of a comparison's report, with their captions and explanations."""

import pandas as pd

from geostat_assess.exceedance.self_check import reliability
from geostat_assess.plotting.areas import plot_reliability
from geostat_assess.plotting.display import rounded
from geostat_assess.plotting.maps import plot_side_by_side
from geostat_assess.plotting.profiles import plot_distances
from geostat_assess.report.comparison_results import ComparisonResults
from geostat_assess.report.comparison_wording import in_words
from geostat_assess.report.map_figures import map_sheet, map_size, thinning_remark
from geostat_assess.report.page import WIDE, Page

MOST_IMPORTANCES = 4


def add_expected_error(page: Page, results: ComparisonResults, unit: str) -> None:
    """Add the map of the best model's expected error."""
    caption = (
        "How far the best model's map is typically off (root mean squared error). This follows "
        "from the distance to the samples, and from how well those nearby were predicted."
    )
    points = results.samples.X[["x", "y"]].to_numpy()
    with map_sheet(page, "expected_error", caption, results.grid) as sheet:
        sheet.values(results.expected_error(results.best), f"Typical error ({unit})", cmap="YlOrBr")
        sheet.points(points, "Sample", size=3.5 if len(points) < 1000 else 1.2)
        sheet.zone_names()


def add_profiles(page: Page, results: ComparisonResults, unit: str) -> None:
    """Add the error profiles, above a histogram of the distances from cells to samples."""
    page.heading("Error by distance")
    cells = results.map_error.typical_distances
    schemes = ", ".join(f"{name} at {rounded(mean)} m" for name, mean in results.schemes.items())
    page.text(
        f"The map's cells lie {rounded(float(cells.mean()))} m from the nearest sample on average. "
        f"The usual validation schemes each test at a mean distance of their own: {schemes}."
    )
    caption = (
        "Above: error against the distance to the nearest training sample, with 90% bands. Below: "
        "the distances that the map must bridge, and the mean distances of the usual schemes."
    )
    with page.figure("profiles", caption, (WIDE[0], 5.6)) as figure:
        upper, lower = figure.subplots(2, sharex=True, height_ratios=[2.6, 1])
        results.profile.plot(
            upper, results.map_error.metric, unit=unit, distance_unit="m"
        ).set_xlabel("")
        plot_distances(cells, results.schemes, lower, "m")
        upper.set_xlim(0, 1.03 * max(upper.dataLim.x1, lower.dataLim.x1))


def add_importance(page: Page, results: ComparisonResults, unit: str) -> None:
    """Add the importance of the features by distance, for the best few models."""
    page.heading("What the models rely on")
    page.text(
        "The rise in RMSE when one feature of the test sample is replaced by that of another "
        "sample. The leading models are drawn; importance.csv has all."
    )
    scored = set(results.importance.losses["model"])
    for row in results.map_error.scores[:MOST_IMPORTANCES].itertuples():
        if row.model in scored:
            caption = f"Importance by distance for {in_words(row.model)}, with 90% bands."
            with page.figure(f"importance_{row.rank}", caption) as figure:
                results.importance.plot(figure.subplots(), row.model, unit=unit, distance_unit="m")


def add_calibration(page: Page, results: ComparisonResults, threshold: float | None) -> None:
    """Add how well the models' own intervals and probabilities match the held-out samples."""
    page.heading("Calibration")
    rows = results.profile.predictions
    scores = results.map_error.scores
    if "coverage" not in scores and "probability" not in rows:
        page.text("None of these models states its own uncertainty, so there is none to check.")
    if "coverage" in scores:
        caption = (
            "The share of held-out samples inside a model's own 90% interval, which should follow "
            "the dotted line. Only models that state an interval are drawn."
        )
        with page.figure("coverage", caption) as figure:
            ax = results.profile.plot(figure.subplots(), "coverage", distance_unit="m")
            ax.axhline(0.9, color="black", linestyle=":", linewidth=1)
    if "probability" in rows:
        table = _weighted_reliability(rows)
        caption = (
            f"Probabilities of exceeding {threshold:g}, at all distances. Reliable ones "
            "follow the diagonal."
        )
        with page.figure("reliability", caption) as figure:
            plot_reliability(table, "model", figure.subplots(), order=rows["model"].unique())


def _weighted_reliability(rows: pd.DataFrame) -> pd.DataFrame:
    """High values are held out more often than others, so the folds are redrawn by weight."""
    pairs = rows.assign(predicted=rows["probability"], observed=rows["exceeds"])
    pairs = pairs.dropna(subset=["predicted", "observed"])
    reached = (pairs["weight"] / pairs["weight"].mean()).cumsum().round()
    copies = reached.diff().fillna(reached).astype(int)
    return reliability(pairs.loc[pairs.index.repeat(copies)].reset_index(drop=True), "model")


def add_maps(page: Page, results: ComparisonResults) -> None:
    """Add each model's map, the best first."""
    if results.previews is None:
        return
    page.heading("The models' maps")
    maps = results.previews.maps
    if maps:
        caption = "Each model fitted to all samples, best first, on one colour scale."
        caption += thinning_remark(results.previews.stride)
        marks = [] if results.threshold is None else [results.threshold]
        with page.figure("maps", caption, map_size(results.grid["mask"], len(maps))) as figure:
            plot_side_by_side(maps, results.label, figure, marks)
    page.bullets(results.previews.missing)
