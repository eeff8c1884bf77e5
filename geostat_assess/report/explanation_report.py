"""The report on what a model has learned."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from geostat_assess.interpretation.explanation import BLEND_NOTE, LEADING, Explanation
from geostat_assess.interpretation.interaction import Interaction
from geostat_assess.interpretation.shapley import ShapleyValues
from geostat_assess.io.samples.reading import Samples
from geostat_assess.models.effects import Effects
from geostat_assess.plotting.axes import literal
from geostat_assess.plotting.display import percent, rounded
from geostat_assess.report import provenance
from geostat_assess.report.page import WIDE, Page

_COLUMNS = 3
_TALL = 4.8, 4.6
_LIMITS = (
    "All of this describes the model, not causes in the world, and is only as good as the model.",
    "A feature that a correlated one can stand in for looks unimportant, and permuting it makes "
    "combinations that never occur. Take such features together with --components NAME=GLOB.",
    "The bands show the sampling of the test samples, not that of the fits or of the blocks.",
)


def findings(summary: dict[str, Any]) -> list[str]:
    """Two sentences: the features that the model relies on, and its cross-validated error."""
    name, spell = ("error rate", percent) if summary["classes"] else ("RMSE", rounded)
    unit = f" {summary['unit']}" if summary["unit"] else ""
    errors = " and ".join(
        f"{spell(row['error'])}{unit} under {row['scheme']}" for row in summary["errors"]
    )
    if not summary["important"]:
        headline = f"No single feature clearly helps {summary['model']} to predict."
    else:
        headline = f"{summary['model']} relies most on {', '.join(summary['important'][:3])}."
    return [headline, f"Its {name} for {summary['value']} is {errors} cross-validation."]


def explanation_report(found: Explanation, samples: Samples, summary: dict[str, Any]) -> Page:
    """Build the report: which features matter, then how they act."""
    title = f"What {summary['model']} has learned about {summary['value']}"
    page = Page(title, provenance.subtitle(samples, summary))
    page.answer(*findings(summary))
    unit = summary["unit"]
    if summary["components"]:
        _add_components(page, found, pd.DataFrame(summary["components"]))
    _add_importance(page, found, unit)
    _add_effects(page, found, unit)
    if found.terms:
        page.heading("The model's own terms")
        whole = "The log-odds of a class are" if summary["classes"] else "The model is"
        caption = f"{whole} a constant plus these curves. Those that vary most are shown."
        _add_curves(page, "terms", found.terms, found.terms.ranking()[:LEADING], caption, unit)
    if found.shapley:
        _add_shapley(page, found.shapley, samples, unit)
    provenance.add_data(page, samples, summary)
    page.heading("Limits")
    page.bullets(_LIMITS)
    provenance.add_repeating(page, summary)
    return page


def _add_components(page: Page, found: Explanation, variance: pd.DataFrame) -> None:
    page.heading("Components")
    page.text(
        "The model is fitted to the original features. Each group is then read through its "
        "principal components, which are uncorrelated within the group."
    )
    columns: dict[str, Any] = {
        "component": "Component",
        "share": ("Share of the group's variance", percent),
        "cumulative": ("Cumulative", percent),
    }
    page.table(variance.groupby("group").head(4), columns)
    with page.figure("loadings", "The weight of each standardised feature.", WIDE) as figure:
        found.space.plot(figure.subplots())


def _add_importance(page: Page, found: Explanation, unit: str | None) -> None:
    page.heading("What the model relies on")
    page.text(
        "A feature is important if the held-out error rises when it is taken from another sample. "
        "One that matters under random folds but not under spatial blocks helps to recognise "
        "places, and will not carry over to new ones."
    )
    with page.figure("importance", "Permutation importance, with 90% bands.", WIDE) as figure:
        _with_unit(found.importance.plot(figure.subplots()).xaxis.label, unit)


def _add_effects(page: Page, found: Explanation, unit: str | None) -> None:
    page.heading("How the features act")
    if BLEND_NOTE in found.notes:
        page.text(BLEND_NOTE)
    caption = "Accumulated local effects: the change in the output along each feature."
    _add_curves(page, "local_effects", found.effects, found.leading, caption, unit)
    caption = "Partial dependence. Where its shape differs, it rests on unseen combinations."
    _add_curves(page, "partial_dependence", found.dependence, found.leading, caption, unit)
    if found.interaction:
        _add_interaction(page, found.interaction, found.effects)


def _add_interaction(page: Page, interaction: Interaction, effects: Effects) -> None:
    pair = " and ".join(interaction.features)
    # An additive model leaves only rounding errors, and a map of them would look like a finding.
    if abs(interaction.effect).max() <= 1e-9 * effects.table["effect"].abs().max():
        page.text(f"In this model, {pair} do not interact: their effects add up.")
        return
    caption = f"What {pair} do together beyond their own effects. Grey has no samples."
    with page.figure("interaction", caption) as figure:
        interaction.plot(figure.subplots())


def _add_curves(
    page: Page, name: str, effects: Effects, features: list[str], caption: str, unit: str | None
) -> None:
    with page.figure(name, caption, WIDE) as figure:
        for ax, feature in zip(_panels(figure, len(features)), features, strict=True):
            effects.plot(ax, feature)
        _label_once(figure, unit)


def _add_shapley(page: Page, shapley: ShapleyValues, samples: Samples, unit: str | None) -> None:
    page.heading("Shapley values")
    page.text(f"They split {len(shapley.data):,} predictions, drawn at random, among the features.")
    with page.figure("shapley_importance", "Their mean size.", _TALL) as figure:
        _with_unit(shapley.plot(figure.subplots(), top=10).xaxis.label, unit)
    sample = int(shapley.predictions.max(axis=1).idxmax())
    caption = f"The highest of them, for the sample on line {samples.X.index[sample]}."
    with page.figure("shapley_prediction", caption, _TALL) as figure:
        _with_unit(shapley.plot_prediction(sample, figure.subplots()).xaxis.label, unit)
    features = shapley.importance()["feature"].unique()[:LEADING]
    caption = "Along each feature. Scatter at one value comes from interactions."
    with page.figure("shapley_dependence", caption, WIDE) as figure:
        for ax, feature in zip(_panels(figure, len(features)), features, strict=True):
            shapley.plot_dependence(feature, ax)
        _label_once(figure, unit)


def _panels(figure: Figure, count: int) -> list[Axes]:
    """Make `count` axes with a common y scale, so that small effects look small."""
    rows = int(np.ceil(count / _COLUMNS))
    axes = list(figure.subplots(rows, min(count, _COLUMNS), sharey=True, squeeze=False).flat)
    for ax in axes[count:]:
        ax.remove()
    return axes[:count]


def _with_unit(label: Text, unit: str | None) -> None:
    if unit:
        label.set_text(f"{label.get_text()} ({literal(unit)})")


def _label_once(figure: Figure, unit: str | None) -> None:
    """Replace the panels' own y labels and legends with one for the whole figure."""
    _with_unit(figure.supylabel(figure.axes[0].get_ylabel(), fontsize="medium"), unit)
    if figure.axes[0].get_legend():
        handles, labels = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False)
    for ax in figure.axes:
        ax.set_ylabel("")
        if legend := ax.get_legend():
            legend.remove()
