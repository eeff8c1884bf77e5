"""The part of a report that describes the kriging models, and their self-check."""

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from geostat_assess.errors import InputError
from geostat_assess.exceedance.self_check import SelfCheck
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.plotting.display import percent
from geostat_assess.plotting.models import plot_transform
from geostat_assess.report.map_results import MapResults
from geostat_assess.report.page import Page

_MOST_DRAWN, _MOST_PAIRED = 6, 25_000
_STRUCTURES = {
    "family": "Part",
    "partial_sill": "Partial sill",
    "scale": "Scale (m)",
    "practical_range": "Practical range (m)",
    "shape": "Shape",
    "azimuth": "Azimuth (°)",
    "ratio": "Short / long axis",
}
_COEFFICIENTS = {"term": "Term", "estimate": "Estimate", "standard_error": "Standard error"}


def add_model(page: Page, results: MapResults) -> None:
    """The transform, variogram and drift of each stratum, and of its focused model."""
    page.heading("The model")
    focused = _parts(results.first.model)
    for number, (stratum, model) in enumerate(_parts(results.model).items(), start=1):
        place, key = (f" of stratum {stratum}", f"_stratum{number}") if stratum else ("", "")
        roles = {("concentration model", key): model}
        if focused[stratum] is not model:
            roles["focused model", f"{key}_focused"] = focused[stratum]
        for (role, suffix), part in roles.items():
            _describe(page, part, role + place, metres_per_unit(results.grid))
            if number <= _MOST_DRAWN:
                _draw(page, part, role + place, suffix, results)


def add_self_check(page: Page, check: SelfCheck) -> None:
    """How the probabilities held at samples that the model had not seen."""
    page.heading("Self-check")
    if check.scores.empty:
        page.text("The self-check could not be made with these samples.")
        return
    page.text(
        "The whole fit was repeated without a fifth of the sites at a time, to predict whether "
        "those exceed. A lower Brier score is better. A skill of 0 is no better than one "
        "probability everywhere, and 1 is perfect. The check is of points, at the distances "
        "between the samples."
    )
    columns = {
        "threshold": ("Threshold", "{:g}".format),
        "n": "Samples",
        "predicted_share": ("Predicted above", percent),
        "observed_share": ("Observed above", percent),
        "brier": "Brier score",
        "brier_constant": "Brier of a constant",
        "skill": "Skill",
    }
    page.table(check.scores, columns)
    caption = "Reliable probabilities follow the diagonal. Larger dots hold more samples."
    with page.figure("self_check", caption) as figure:
        check.plot(figure.subplots())


def _parts(model: KrigingModel) -> dict[str, Kriging]:
    return {"": model} if isinstance(model, Kriging) else model.models_


def _describe(page: Page, model: Kriging, name: str, metres: float) -> None:
    drift, level = len(model.coefficients_) > 1, model.censor_below
    censoring = "" if level is None else f" Values up to {level:g} count only as being that low."
    page.text(
        f"The {name} is {'kriging with external drift' if drift else 'ordinary kriging'} of "
        f"{len(model.locations_):,} sites. Transform: {model.transform_}.{censoring}"
    )
    variogram = model.variogram_.rescaled(distance=metres)
    page.table(variogram.table(), _STRUCTURES, "Variogram, on the transformed scale")
    page.table(model.coefficients_.reset_index(), _COEFFICIENTS, "Drift, on the transformed scale")


def _draw(page: Page, model: Kriging, name: str, suffix: str, results: MapResults) -> None:
    caption = (
        f"The variogram of the {name}: how much two values differ with their distance, after the "
        "drift. A fit by likelihood need not pass through the dots."
    )
    if len(model.variogram_.main_directions()) > 1:
        caption += " The lines are its long and short axes, while the dots mix all directions."
    every = -(-len(model.locations_) // _MOST_PAIRED)
    caption += f" The dots pair one in {every} samples." if every > 1 else ""
    with page.figure(f"variogram{suffix}", caption) as figure:
        _draw_variogram(model, every, figure.subplots(), metres_per_unit(results.grid))
    values = model.training_.censored_up_to(model.censor_below).intervals.values
    with page.figure(f"transform{suffix}", f"The transform of the {name}.") as figure:
        marks = list(results.exceedances)
        plot_transform(model.transform_.forward, values, results.label, figure.subplots(), marks)


def _draw_variogram(model: Kriging, every: int, ax: Axes, metres: float) -> None:
    n_lags = 15 if len(model.locations_) < 1_000 else 40
    try:
        model.empirical_variogram(every, n_lags=n_lags).plot(ax, model.variogram_)
    except InputError:  # too few samples for any lag, beside a given variogram
        model.variogram_.plot(ax)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda distance, _: f"{distance * metres:,.6g}"))
    ax.set(xlabel="Distance (m)", ylabel="Semivariance (transformed scale)")
