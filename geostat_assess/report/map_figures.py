"""The maps that all thresholds share."""

from matplotlib.axes import Axes

from geostat_assess.plotting.axes import literal
from geostat_assess.plotting.display import percent, quantity, rounded
from geostat_assess.plotting.maps import plot_realizations, plot_values
from geostat_assess.plotting.overlays import mark_samples
from geostat_assess.report import previews
from geostat_assess.report.canvas import draw_zones, map_size
from geostat_assess.report.map_results import MapResults
from geostat_assess.report.page import Page


def add_overview(page: Page, results: MapResults, unit: str | None) -> None:
    """One picture of the first threshold's result, for other documents."""
    result, row = results.first, results.first.areas.iloc[0]
    with page.figure("overview", None, (11, 4.2)) as figure:
        figure.set_layout_engine("constrained", wspace=0.08)
        mean, probability, area = figure.subplots(1, 3)
        _draw_mean(results, mean)
        mark_samples(results.model.locations_, mean)
        draw_zones(results.grid, result.plot(probability, unit))
        result.plot_area(area, unit)
        figure.suptitle(
            literal(
                f"{results.samples.y.name} above {quantity(result.threshold, unit)}: "
                f"{rounded(row.area_km2)} km², or {percent(row.share)} of the area",
                width=100,
            )
        )


def add_concentration(page: Page, results: MapResults) -> None:
    """The predicted mean and its standard deviation."""
    page.heading("Concentration")
    size = map_size(results.maps.prediction)
    caption = (
        "The predicted mean. An orange line on the scale marks a threshold. The true values vary "
        "more than this smooth map."
    )
    with page.figure("concentration", caption, size) as figure:
        _draw_mean(results, figure.subplots())
    caption = "The standard deviation of the prediction, with the samples as dots."
    with page.figure("uncertainty", caption, size) as figure:
        label = f"Standard deviation of {results.label}"
        ax = plot_values(results.maps.sd, label, figure.subplots(), cmap="cividis_r")
        draw_zones(results.grid, ax)
        mark_samples(results.model.locations_, ax)


def add_realizations(page: Page, results: MapResults, seed: int) -> None:
    """A few of the maps that the samples allow."""
    fields = previews.realizations(results, seed)
    if fields is None:
        page.text("The assessed area is too narrow for a picture of realisations.")
        return
    caption = (
        "Equally likely maps of point values that all agree with the samples. The interval of the "
        "area comes from many such realisations." + previews.thinning_remark(results.grid)
    )
    with page.figure("realizations", caption, map_size(fields[0], len(fields))) as figure:
        axes = plot_realizations(fields, list(results.exceedances), results.label, figure)
        draw_zones(results.grid, *axes)


def _draw_mean(results: MapResults, ax: Axes) -> None:
    label = f"Predicted mean of {results.label}"
    plot_values(results.maps.prediction, label, ax, list(results.exceedances))
    draw_zones(results.grid, ax)
