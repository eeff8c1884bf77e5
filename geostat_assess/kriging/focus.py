"""Focus a model on a threshold by censoring the low values, if that predicts exceedance better.

Low concentrations often vary for reasons that have nothing to do with high ones. When they are
treated as non-detects, the variogram and the transform are fitted to the values that matter.
"""

import numpy as np

from geostat_assess.kriging.field import Field
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.outliers import top_of_background
from geostat_assess.kriging.training import Training
from geostat_assess.model.spatial_model import Needs
from geostat_assess.parallel import parallel_map

_FEWEST_ABOVE = 20
_FEWEST_CENSORED = 0.05
_STANDARD_ERRORS = 1.0  # standard errors by which the Brier score must fall


def focus_level(options: Options, field: Field, threshold: float) -> tuple[float | None, bool]:
    """The level to censor up to, if any, and whether cross-validation can test that choice.

    The level is half the threshold if enough samples lie above that. A few hot spots are too few
    for a test. But if a wide gap separates them from the background, they have their own source,
    and a high background value is no sign of one. The whole background is then censored, without a
    test.
    """
    known = field.training.intervals
    if options.given or options.sized or options.censor_below is not None or threshold <= 0:
        return None, False
    detected = known.values[~known.censored]
    level = threshold / 2
    if np.sum(detected > level) >= _FEWEST_ABOVE:
        enough = np.sum(detected <= level) >= _FEWEST_CENSORED * len(known.low)
        return level if enough else None, True
    top = top_of_background(known) if field.transform.name == "spline" else None
    return top if top is not None and top <= threshold else None, False


def is_sharper(
    training: Training,
    plain: tuple[Options, Parameters],
    focused: tuple[Options, Parameters],
    thresholds: list[float],
    n_jobs: int | None,
) -> bool:
    """Whether the focused model has the lower Brier score at held-out fifths of the locations."""
    truth = training.exceeding(thresholds)

    def gains(held: np.ndarray) -> np.ndarray:
        rest = training.subset(np.flatnonzero(~held))
        rows = np.flatnonzero(held)
        known = Needs.of_drift(rest.drift, None).can_predict(training.table_of(rows))
        tested, table = training.one_row_each(rows[known])
        points = training.locations.points[tested]
        drift = rest.drift.matrix(table)
        losses = []
        for options, parameters in (plain, focused):
            predictive = options.condition(rest, parameters).predictive(points, drift, 1)
            losses.append(np.nansum((predictive.exceedances(thresholds).T - truth[tested]) ** 2, 1))
        return losses[0] - losses[1]

    parts = training.held_out_parts(seed=1)
    each = parallel_map(gains, parts, n_jobs=training.workers(n_jobs), label="Choosing the focus")
    gain = np.concatenate(list(each))
    return bool(gain.mean() > _STANDARD_ERRORS * gain.std() / len(gain) ** 0.5)
