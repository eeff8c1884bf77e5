"""The one-page picture of a mapping job."""

from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from geostat_assess.exceedance.result import Exceedance
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.plotting.areas import plot_area_draws
from geostat_assess.plotting.axes import literal
from geostat_assess.plotting.maps import mark_samples, plot_values

_MOST_THRESHOLDS = 3


def write_overview(path: Path, maps: xr.Dataset, results: list[Exceedance], label: str) -> None:
    """Maps above, and below them the variogram and the areas of the first few thresholds."""
    shown, model = results[:_MOST_THRESHOLDS], results[0].model
    figure = Figure(figsize=(4.6 * (2 + len(shown)), 8.4), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[1.9, 1])[:, 0]
    upper, lower = top.subplots(1, 2 + len(shown)), bottom.subplots(1, 1 + len(shown))
    plot_values(maps.prediction, label, upper[0], [result.threshold for result in results])
    plot_values(maps.sd, label, upper[1], cmap="cividis")
    mark_samples(model.locations_, upper[1])
    upper[0].set_title("Predicted mean")
    upper[1].set_title("Standard deviation, and samples")
    model.empirical_variogram().plot(lower[0], model.variogram_)
    unit = "m" if metres_per_unit(maps) == 1 else "CRS units"
    lower[0].set(title=f"Variogram; transform: {model.transform_}", xlabel=f"Distance ({unit})")
    for result, above, below in zip(shown, upper[2:], lower[1:], strict=True):
        row = result.areas.iloc[0]
        result.plot(above).set_title(f"Above {result.threshold:g}: {row.share:.1%} of the area")
        interval = row.area_lower_km2, row.area_upper_km2
        draws = result.share_draws * row.total_km2
        plot_area_draws(draws, row.area_km2, interval, result.level, result.threshold, below)
        below.set_title("Exceedance area")
    figure.suptitle(literal(label), fontsize="x-large")
    figure.savefig(path, dpi=110)
