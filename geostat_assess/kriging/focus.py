"""Focus a model on a threshold by censoring the low values, where that makes it sharper.

Low concentrations often vary for reasons that have nothing to do with high ones. A model that
knows of them only that they are low spends its variogram and its transform on the rest.
"""

import numpy as np

from geostat_assess.kriging.field import Field
from geostat_assess.kriging.options import Parameters, Recipe
from geostat_assess.kriging.outliers import top_of_background
from geostat_assess.kriging.training import Training
from geostat_assess.model.spatial_model import Needs
from geostat_assess.parallel import parallel_map

_FEWEST_ABOVE, _FEWEST_CENSORED = 20, 0.05
_EVIDENCE = 1.0  # standard errors by which the Brier score must fall


def focus_level(recipe: Recipe, field: Field, threshold: float) -> tuple[float | None, bool]:
    """The level to censor up to, if any, and whether held-out samples can judge that.

    A few hot spots are too few to judge by. But where a wide gap sets them apart, they have their
    own source, and the highest values of the background are no nearer to being one than the rest.
    """
    known = field.training.intervals
    if recipe.given or recipe.sized or recipe.censor_below is not None or threshold <= 0:
        return None, False
    detected, level = known.values[~known.censored], threshold / 2
    if np.sum(detected > level) >= _FEWEST_ABOVE:
        enough = np.sum(detected <= level) >= _FEWEST_CENSORED * len(known.low)
        return level if enough else None, True
    top = top_of_background(known) if field.transform.name == "spline" else None
    return top if top is not None and top <= threshold else None, False


def is_sharper(
    training: Training,
    plain: tuple[Recipe, Parameters],
    focused: tuple[Recipe, Parameters],
    thresholds: list[float],
    n_jobs: int | None,
) -> bool:
    """Whether the focused model has the lower Brier score at held-out fifths of the locations."""
    truth = training.exceeding(thresholds)

    def gains(held: np.ndarray) -> np.ndarray:
        rest, rows = training.subset(np.flatnonzero(~held)), np.flatnonzero(held)
        known = Needs.of_drift(rest.drift, None).can_predict(training.table_of(rows))
        tested, table = training.one_row_each(rows[known])
        points, drift, losses = training.locations.points[tested], rest.drift.matrix(table), []
        for recipe, parameters in (plain, focused):
            predictive = recipe.condition(rest, parameters).predictive(points, drift, 1)
            losses.append(np.nansum((predictive.exceedances(thresholds).T - truth[tested]) ** 2, 1))
        return losses[0] - losses[1]

    parts = training.held_out_parts(seed=1)
    each = parallel_map(gains, parts, n_jobs=training.workers(n_jobs), label="Choosing the focus")
    gain = np.concatenate(list(each))
    return bool(gain.mean() > _EVIDENCE * gain.std() / len(gain) ** 0.5)
