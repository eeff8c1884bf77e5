"""The one-page picture of each job."""

from pathlib import Path

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geostat_assess.errors import InputError
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.plotting.areas import plot_area_draws
from geostat_assess.plotting.axes import literal
from geostat_assess.plotting.maps import mark_samples, plot_values
from geostat_assess.plotting.profiles import plot_distances
from geostat_assess.validation.map_error import MapError
from geostat_assess.validation.profiles import ImportanceProfile

_MOST_THRESHOLDS = 3


def write_overview(
    path: Path, model: KrigingModel, maps: xr.Dataset, results: list[Exceedance], label: str
) -> None:
    """Maps above, and below them the variogram and the areas of the first few thresholds."""
    shown = results[:_MOST_THRESHOLDS]
    figure = Figure(figsize=(4.6 * (2 + len(shown)), 8.4), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[1.9, 1])[:, 0]
    upper, lower = top.subplots(1, 2 + len(shown)), bottom.subplots(1, 1 + len(shown))
    plot_values(maps.prediction, label, upper[0], [result.threshold for result in results])
    plot_values(maps.sd, label, upper[1], cmap="cividis")
    mark_samples(model.locations_, upper[1])
    upper[0].set_title("Predicted mean")
    upper[1].set_title("Standard deviation, and samples")
    _draw_variogram(model, lower[0], "m" if metres_per_unit(maps) == 1 else "CRS units")
    for result, above, below in zip(shown, upper[2:], lower[1:], strict=True):
        row = result.areas.iloc[0]
        result.plot(above).set_title(f"Above {result.threshold:g}: {row.share:.1%} of the area")
        interval = row.area_lower_km2, row.area_upper_km2
        draws = result.share_draws * row.total_km2
        plot_area_draws(draws, row.area_km2, interval, result.level, result.threshold, below)
        below.set_title(f"Exceedance area, {result.support} support")
    figure.suptitle(literal(label), fontsize="x-large")
    figure.savefig(path, dpi=110)


def _draw_variogram(model: KrigingModel, ax: Axes, unit: str) -> None:
    title = "Variogram"
    if not isinstance(model, Kriging):
        name, model = max(model.models_.items(), key=lambda item: len(item[1].locations_))
        title += f" of stratum {literal(name)}"
    try:
        model.empirical_variogram().plot(ax, model.variogram_)
    except InputError:  # too few samples for any lag, beside a given variogram
        model.variogram_.plot(ax)
    ax.set(title=f"{title}; transform: {model.transform_}", xlabel=f"Distance ({unit})")


def write_comparison_overview(
    path: Path, importance: ImportanceProfile, error: MapError, schemes: pd.Series, label: str
) -> None:
    """The profiles over the map's own distances, the ranking, and what the best model relies on."""
    figure = Figure(figsize=(14, 7.5), layout="constrained")
    (errors, ranking), (distances, features) = figure.subplots(
        2, 2, squeeze=False, width_ratios=[1.4, 1]
    )
    importance.errors.plot(errors).set_title("Error by distance, with 90% bands")
    cells = pd.Series(error.distances.values.ravel()).dropna()
    plot_distances(cells, schemes, distances).set_title(
        "The map's distances, and those of usual validation"
    )
    error.plot(ranking).set_title("Expected error on the map; blue is tied with the best")
    importance.plot(features, error.scores["model"].iloc[0])
    reach = 1.03 * max(errors.dataLim.x1, distances.dataLim.x1)
    for ax in (errors, distances, features):
        ax.set(xlabel="Prediction distance (m)", xlim=(0, reach))
    figure.suptitle(literal(label), fontsize="x-large")
    figure.savefig(path, dpi=110)
