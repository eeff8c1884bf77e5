"""Focus a model on a threshold by censoring the low values, where that makes it sharper.

Low concentrations often vary for reasons that have nothing to do with high ones. A model that
knows of them only that they are low spends its variogram and its transform on the rest.
"""

from typing import Any

import numpy as np

from geostat_assess.errors import InputError, TooLittleData
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.kriging.training import Training, known_exceedance
from geostat_assess.parallel import parallel_map
from geostat_assess.validation.folds import PARTS, split_into_parts

_FEWEST_ABOVE, _FEWEST_CENSORED = 20, 0.05
_ENOUGH_TESTS = 2_000
_EVIDENCE = 1.0  # standard errors by which the Brier score must fall


def require_focus(focus: Any) -> None:
    """Check the argument `focus`."""
    if focus not in ("auto", True, False, None):
        raise InputError(f"focus must be 'auto', True or False, not {focus!r}.")


def focused(
    model: KrigingModel, thresholds: list[float], focus: Any, n_jobs: int | None
) -> KrigingModel:
    """This model, or a copy that censors the values up to half the lowest threshold."""
    level = min(thresholds) / 2

    def choose(plain: Kriging) -> Kriging:
        if not _can_focus(plain, level):
            return plain
        try:
            candidate = plain.refitted(censor_below=level)
        except TooLittleData:
            if focus != "auto":
                raise
            return plain
        return (
            candidate
            if focus != "auto" or _sharper(candidate, plain, thresholds, n_jobs)
            else plain
        )

    return model.with_pieces(choose) if focus else model


def held_out_parts(training: Training, seed: int) -> list[np.ndarray]:
    """Masks of the rows to hold out in turn: fifths of the locations, or enough of those fifths."""
    parts = split_into_parts(training.locations.of_row, seed)
    needed = min(PARTS, -(-_ENOUGH_TESTS * PARTS // len(parts)))
    return [parts == part for part in range(needed) if (parts == part).any()]


def exceeding(training: Training, thresholds: list[float]) -> np.ndarray:
    """The `known_exceedance` of the samples: (rows, thresholds)."""
    return known_exceedance(
        training.values[:, None], training.censored[:, None], np.array(thresholds)
    )


def predictable(drift: Any, training: Training, held: np.ndarray) -> np.ndarray:
    """The held-out rows without a category that the rest lacks."""
    rows = np.flatnonzero(held)
    unknown = drift.unknown_levels(training.table.iloc[training.rows[rows]]).values()
    return rows[~np.any([np.zeros(len(rows), dtype=bool), *unknown], axis=0)]


def _can_focus(model: Kriging, level: float) -> bool:
    training, recipe = model.training_, model.recipe()
    if recipe.given or recipe.sized or recipe.censor_below is not None or level <= 0:
        return False
    known = model.parameters_.adjustments.apply(training).censored
    above = np.sum(~known & (training.values > level))
    return (
        above >= _FEWEST_ABOVE and np.mean(~known & (training.values <= level)) >= _FEWEST_CENSORED
    )


def _sharper(
    candidate: Kriging, plain: Kriging, thresholds: list[float], n_jobs: int | None
) -> bool:
    """Compare the Brier scores of held-out fifths, each model with its own parameters."""
    training = plain.training_
    truth = exceeding(training, thresholds)

    def gains(held: np.ndarray) -> np.ndarray:
        rest = training.subset(np.flatnonzero(~held))
        rows, losses = predictable(rest.drift, training, held), []
        points = training.locations.points[training.locations.of_row[rows]]
        drift = rest.drift.matrix(training.table.iloc[training.rows[rows]])
        for model in (plain, candidate):
            predictive = (
                model.recipe().condition(rest, model.parameters_).predictive(points, drift, 1)
            )
            chances = np.column_stack([predictive.exceedance(t) for t in thresholds])
            losses.append(np.nansum((chances - truth[rows]) ** 2, axis=1))
        return losses[0] - losses[1]

    parts = held_out_parts(training, seed=1)
    gain = np.concatenate(
        list(
            parallel_map(gains, parts, n_jobs=training.workers(n_jobs), label="Choosing the focus")
        )
    )
    return bool(gain.mean() > _EVIDENCE * gain.std() / len(gain) ** 0.5)
