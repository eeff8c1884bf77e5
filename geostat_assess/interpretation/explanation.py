"""All the tools applied to one model, with settings that keep them to minutes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.extras import MissingExtraError
from geostat_assess.interpretation.ale import accumulated_local_effects
from geostat_assess.interpretation.dependence import partial_dependence
from geostat_assess.interpretation.interaction import Interaction, accumulated_interaction
from geostat_assess.interpretation.permutation import PermutationImportance, permutation_importance
from geostat_assess.interpretation.shapley import ShapleyValues, shapley_values
from geostat_assess.interpretation.space import Space
from geostat_assess.interpretation.transformers import as_space
from geostat_assess.models.blend import DistanceBlend
from geostat_assess.models.effects import Effects
from geostat_assess.samples.table import COORDINATES
from geostat_assess.validation.answers import fit_rows, seeded
from geostat_assess.validation.task import Task

LEADING = 6
BLEND_NOTE = (
    "At the samples a blend is its near model alone. For effects and Shapley values, the far model "
    "therefore has the mean weight that it gets at a left-out sample."
)


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `explain_model` finds. `model` is fitted to all samples.

    `leading` are the most important features, with x and y for the location. `dependence` covers
    only those, and `interaction` the first two, if they can interact. `terms`
    are those of an additive model.
    """

    model: Any
    space: Space
    importance: PermutationImportance
    leading: list[str]
    effects: Effects
    dependence: Effects
    interaction: Interaction | None
    shapley: ShapleyValues | None
    terms: Effects | None
    notes: list[str]

    def plot(self, ax: Any = None) -> Any:
        """Draw the permutation importance."""
        return self.importance.plot(ax)

    def _repr_html_(self) -> str:
        return replace(self.importance, notes=self.notes)._repr_html_()


def explain_model(
    model: Any,
    X: pd.DataFrame,
    y: Any,
    *,
    space: Any = None,
    groups: Any = None,
    censored: Any = None,
    above: Any = None,
    repeats: int = 5,
    shapley_rows: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Explanation:
    """Fit a copy of a model, and explain it as ``geostat-assess explain`` does.

    `shapley_rows` samples get Shapley values, which 0 turns off. The other arguments are those of
    `permutation_importance`.
    """
    space = as_space(space).fitted_to(X)
    task = Task.of({"": model}, X, y, censored=censored, above=above)
    fitted = fit_rows(seeded(model, seed), task, np.arange(len(X)))
    asked = fitted.with_mean_weight() if isinstance(fitted, DistanceBlend) else fitted
    shared = {"space": space, "n_jobs": n_jobs}
    importance = permutation_importance(
        model,
        X,
        y,
        groups=groups,
        censored=censored,
        above=above,
        repeats=repeats,
        seed=seed,
        **shared,
    )
    effects = accumulated_local_effects(asked, X, **shared)
    leading = _leading(importance, effects.data)
    terms = fitted.terms() if hasattr(fitted, "terms") else None
    no_interaction = terms and not space.inputs_ and task.classes is None
    pair = None if no_interaction or len(leading) < 2 else (leading[0], leading[1])
    notes, shapley = [*getattr(fitted, "notes_", []), *importance.notes], None
    if isinstance(fitted, DistanceBlend):
        notes += [BLEND_NOTE, f"The far model's mean weight is {asked.weight_:.0%}."]
    try:
        if shapley_rows:
            shapley = shapley_values(asked, X, shapley_rows, space=space, seed=seed)
    except MissingExtraError as error:
        notes.append(str(error))
    return Explanation(
        fitted,
        space,
        importance,
        leading,
        effects,
        partial_dependence(asked, X, leading, space=space),
        accumulated_interaction(asked, X, pair, **shared) if pair else None,
        shapley,
        terms,
        notes,
    )


def _leading(importance: PermutationImportance, table: pd.DataFrame) -> list[str]:
    ranked = [[name] if name in table else COORDINATES for name in importance.ranking()]
    return [name for names in ranked for name in names if table[name].nunique() > 1][:LEADING]
