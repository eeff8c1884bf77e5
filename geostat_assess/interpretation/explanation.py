"""Apply all interpretation methods to one model, with settings that take minutes at most."""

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
    """The result of `explain_model`.

    Attributes
    ----------
    model : estimator
        A copy of the model, fitted to all samples.
    space : feature space
        The fitted space whose columns are explained.
    importance : PermutationImportance
        The permutation importance under random and spatial cross-validation.
    leading : list of str
        Up to six of the most important features. The location appears as x and y.
    effects : Effects
        The accumulated local effects of all features.
    dependence : Effects
        The partial dependence on the leading features.
    interaction : Interaction or None
        The interaction of the first two leading features. None if there are fewer than two, or
        for an additive regressor that is explained in its original features.
    shapley : ShapleyValues or None
        None if they were turned off, or if shap is not installed.
    terms : Effects or None
        The fitted curves of an additive model. None for other models.
    notes : list of str
        What was decided along the way, and any warnings.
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
        """Draw the permutation importance.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.

        Returns
        -------
        matplotlib Axes
        """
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

    Parameters
    ----------
    model : scikit-learn regressor or classifier
        It need not be fitted. A classifier must have ``predict_proba``.
    X : DataFrame of shape (n_samples, n_columns)
        The projected coordinates x and y, and the covariates.
    y : array of shape (n_samples,)
        The measured values, or the class labels.
    space : feature space or scikit-learn transformer, optional
        An invertible transformation such as `PrincipalComponents`, whose components are then
        explained. Default: the original features.
    groups : array of shape (n_samples,), optional
        Labels of rows that belong together, such as the pixels of one field. They are passed to
        the splitters, and each group is resampled as a whole for the confidence bands.
    censored, above : bool arrays of shape (n_samples,), optional
        True for non-detects, and for results such as ``>100``. There, `y` holds the limit.
    repeats : int
        Number of permutations of each feature, for the importance.
    shapley_rows : int
        Number of samples that get Shapley values. 0 turns them off.
    seed : int
        Seeds the folds, the permutations and the Shapley values.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Returns
    -------
    Explanation
        Importance, effect curves, the interaction of the two leading features, and Shapley values.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> X = meuse.X[["x", "y", "sqrt_dist", "elev"]]
    >>> explain_model(ga.named_model("lm", X), X, np.log10(meuse.y), shapley_rows=0).leading[0]
    'sqrt_dist'
    """
    space = as_space(space).fitted_to(X)
    task = Task.of({"": model}, X, y, censored=censored, above=above)
    fitted = fit_rows(seeded(model, seed), task, np.arange(len(X)))
    explained = fitted.with_mean_weight() if isinstance(fitted, DistanceBlend) else fitted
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
    effects = accumulated_local_effects(explained, X, **shared)
    leading = _leading(importance, effects.data)
    terms = fitted.terms() if hasattr(fitted, "terms") else None
    no_interaction = terms and not space.inputs_ and task.classes is None
    pair = None if no_interaction or len(leading) < 2 else (leading[0], leading[1])
    notes = [*getattr(fitted, "notes_", []), *importance.notes]
    shapley = None
    if isinstance(fitted, DistanceBlend):
        notes += [BLEND_NOTE, f"The far model's mean weight is {explained.weight_:.0%}."]
    try:
        if shapley_rows:
            shapley = shapley_values(explained, X, shapley_rows, space=space, seed=seed)
    except MissingExtraError as error:
        notes.append(str(error))
    return Explanation(
        fitted,
        space,
        importance,
        leading,
        effects,
        partial_dependence(explained, X, leading, space=space),
        accumulated_interaction(explained, X, pair, **shared) if pair else None,
        shapley,
        terms,
        notes,
    )


def _leading(importance: PermutationImportance, table: pd.DataFrame) -> list[str]:
    ranked = [[name] if name in table else COORDINATES for name in importance.ranking()]
    return [name for names in ranked for name in names if table[name].nunique() > 1][:LEADING]
