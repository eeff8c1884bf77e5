"""Focus a model on a threshold by censoring the low values, where that makes it sharper.

Low concentrations often vary for reasons that have nothing to do with high ones. A model that
knows of them only that they are low spends its variogram and its transform on the rest.
"""

from typing import Any

import numpy as np

from geostat_assess.errors import InputError, TooLittleData
from geostat_assess.exceedance.held_out import exceeding, held_out_locations, held_out_parts
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.outliers import top_of_background
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.parallel import parallel_map

_FEWEST_ABOVE, _FEWEST_CENSORED = 20, 0.05
_EVIDENCE = 1.0  # standard errors by which the Brier score must fall


def require_focus(focus: Any) -> None:
    """Check the argument `focus`."""
    if focus not in ("auto", True, False, None):
        raise InputError(f"focus must be 'auto', True or False, not {focus!r}.")


def focused(
    model: KrigingModel, thresholds: list[float], focus: Any, n_jobs: int | None
) -> KrigingModel:
    """This model, or a copy that treats the values well below the thresholds as non-detects."""

    def choose(plain: Kriging) -> Kriging:
        level, tested = _level(plain, min(thresholds))
        if level is None:
            return plain
        try:
            candidate = plain.refitted(censor_below=level)
        except TooLittleData:
            if focus != "auto":
                raise
            return plain
        taken = focus != "auto" or not tested or _sharper(candidate, plain, thresholds, n_jobs)
        return candidate if taken else plain

    return model.with_pieces(choose) if focus else model


def _level(model: Kriging, threshold: float) -> tuple[float | None, bool]:
    """The level to censor up to, if any, and whether held-out samples can judge that.

    A few hot spots are too few to judge by. But where a wide gap sets them apart, they have their
    own source, and the highest values of the background are no nearer to being one than the rest.
    """
    known, recipe = model.training_.intervals, model.recipe()
    if recipe.given or recipe.sized or recipe.censor_below is not None or threshold <= 0:
        return None, False
    detected, level = known.values[~known.censored], threshold / 2
    if np.sum(detected > level) >= _FEWEST_ABOVE:
        enough = np.sum(detected <= level) >= _FEWEST_CENSORED * len(known.low)
        return level if enough else None, True
    top = top_of_background(known) if model.transform_.name == "spline" else None
    return top if top is not None and top <= threshold else None, False


def _sharper(
    candidate: Kriging, plain: Kriging, thresholds: list[float], n_jobs: int | None
) -> bool:
    """Compare the Brier scores of held-out fifths, each model with its own parameters."""
    training = plain.training_
    truth = exceeding(training, thresholds)

    def gains(held: np.ndarray) -> np.ndarray:
        rest = training.subset(np.flatnonzero(~held))
        tested, table = held_out_locations(rest.drift, training, held)
        points, drift, losses = training.locations.points[tested], rest.drift.matrix(table), []
        for model in (plain, candidate):
            field = model.recipe().condition(rest, model.parameters_)
            predictive = field.predictive(points, drift, 1)
            chances = np.column_stack([predictive.exceedance(t) for t in thresholds])
            losses.append(np.nansum((chances - truth[tested]) ** 2, axis=1))
        return losses[0] - losses[1]

    parts = held_out_parts(training, seed=1)
    each = parallel_map(gains, parts, n_jobs=training.workers(n_jobs), label="Choosing the focus")
    gain = np.concatenate(list(each))
    return bool(gain.mean() > _EVIDENCE * gain.std() / len(gain) ** 0.5)
