"""The part of a report that describes the kriging models, and their self-check."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from geostat_assess.exceedance.self_check import SelfCheck
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.plotting.display import percent
from geostat_assess.plotting.models import plot_transform
from geostat_assess.report.map_results import MapResults, ModelCurves, ModelDescription
from geostat_assess.report.page import Page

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
    """Add the transform, variogram and drift of each stratum, and of its focused model."""
    page.heading("The model")
    pairs = zip(results.descriptions, results.focused_descriptions, strict=True)
    for number, (model, focused) in enumerate(pairs, start=1):
        place = f" of stratum {model.stratum}" if model.stratum else ""
        suffix = f"_stratum{number}" if model.stratum else ""
        name = "concentration model" if results.is_focused else "model"
        _add_description(page, model, name + place, suffix, results)
        if focused is not model:
            _add_description(page, focused, f"focused model{place}", f"{suffix}_focused", results)


def add_self_check(page: Page, check: SelfCheck) -> None:
    """Add how well the probabilities matched the samples that were held out."""
    page.heading("Self-check")
    if check.scores.empty:
        page.text("The self-check could not be made with these samples.")
        return
    side = "below" if check.below else "above"
    page.text(
        "The fit was repeated without a fifth of the locations at a time, to predict whether "
        f"those are {side} the limit. A lower Brier score is better. A skill of 0 is no better "
        "than one probability everywhere, and 1 is perfect. The check is of points, at the "
        "distances between the samples."
    )
    columns = {
        "threshold": ("Threshold", "{:g}".format),
        "n": "Samples",
        "predicted_share": (f"Predicted {side}", percent),
        "observed_share": (f"Observed {side}", percent),
        "brier": "Brier score",
        "brier_constant": "Brier of a constant",
        "skill": "Skill",
    }
    page.table(check.scores, columns)
    caption = "Reliable probabilities follow the diagonal. Larger dots hold more samples."
    with page.figure("self_check", caption) as figure:
        check.plot(figure.subplots())


def _add_description(
    page: Page, model: ModelDescription, name: str, suffix: str, results: MapResults
) -> None:
    """Add a model's text, tables and figures. `suffix` ends the names of the figures' files."""
    method = "kriging with external drift" if len(model.coefficients) > 1 else "ordinary kriging"
    level = model.censored_up_to
    censoring = "" if level is None else f" Values up to {level:g} count only as being that low."
    page.text(
        f"The {name} is {method} of {model.n_locations:,} locations. "
        f"Transform: {model.transform_detail}.{censoring}"
    )
    if model.adaptations:
        page.text(" ".join(_adaptations(model.adaptations)))
    page.table(model.variogram.table(), _STRUCTURES, "Variogram, on the transformed scale")
    page.table(model.coefficients, _COEFFICIENTS, "Drift, on the transformed scale")
    if model.curves is not None:
        _add_curves(page, model.curves, name, suffix, results)


def _adaptations(found: dict[str, Any]) -> list[str]:
    low, high = found["local_scale"]
    sentences = [
        "The size of the error follows the landscape: at nine in ten locations, it is "
        f"{low:.2g} to {high:.2g} times what the variogram gives."
    ]
    if learner := found["learner"]:
        name = "a forest of trees" if learner == "auto" else f"the model {learner}"
        sentences.append(f"The drift term “learned” is the prediction of {name}.")
    if second := found["second_field"]:
        role = (
            "models hot spots" if second["hot_spots"] else f"has a weight of {second['weight']:.0%}"
        )
        sentences.append(f"A second field, for the values above {second['level']:g}, {role}.")
    return sentences


def _add_curves(
    page: Page, curves: ModelCurves, name: str, suffix: str, results: MapResults
) -> None:
    caption = (
        f"The variogram of the {name}: how much two values differ with their distance, after the "
        "drift. A fit by likelihood need not pass through the dots."
    )
    if len(curves.variogram.main_directions()) > 1:
        caption += " The lines are its long and short axes, while the dots mix all directions."
    every = curves.paired_one_in
    caption += f" The dots pair one in {every} samples." if every > 1 else ""
    with page.figure(f"variogram{suffix}", caption) as figure:
        _draw_variogram(curves, figure.subplots(), metres_per_unit(results.grid))
    with page.figure(f"transform{suffix}", f"The transform of the {name}.") as figure:
        marks = list(results.exceedances)
        plot_transform(curves.transform, curves.values, results.label, figure.subplots(), marks)


def _draw_variogram(curves: ModelCurves, ax: Axes, metres: float) -> None:
    if curves.empirical_variogram is None:
        curves.variogram.plot(ax)
    else:
        curves.empirical_variogram.plot(ax, curves.variogram)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda distance, _: f"{distance * metres:,.6g}"))
    ax.set(xlabel="Distance (m)", ylabel="Semivariance (transformed scale)")
