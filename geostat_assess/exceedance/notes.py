"""What the reader of an exceedance map must know about it."""

from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.strata import KrigingModel

_FEW_REALIZATIONS, _TAIL_REALIZATIONS = 100, 10
_MANY_UNDECIDED = 0.05  # share of the locations


def focus_notes(
    original: KrigingModel, model: KrigingModel, table: pd.DataFrame, focus: Any
) -> list[str]:
    """Whether the model that serves a table of targets was focused."""
    pairs = zip(original.pieces(table), model.pieces(table), strict=True)
    levels = [new.censor_below for (old, _), (new, _) in pairs if new is not old]
    if not levels:
        reason = "point support, a fitted variogram, and enough samples on both sides of its level"
        return [f"No focus was applied: it needs {reason}."] if focus and focus != "auto" else []
    where = "" if isinstance(model, Kriging) else f" in {len(levels)} strata"
    return [
        f"The probabilities and areas come from a model that is focused{where}: it censors the "
        f"values up to {levels[0]:g}. The concentration map comes from the unfocused model."
    ]


def undecided_caveat(model: KrigingModel, threshold: float) -> str | None:
    """What the headline must add if many samples' limits leave open whether they exceed."""
    known = model.training_.intervals
    undecided = np.isnan(known.exceeding(threshold))
    if undecided.mean() < _MANY_UNDECIDED:
        return None
    below = (undecided & known.above).sum() < undecided.sum() / 2
    where = "below the detection limit" if below else "above the highest measurable value"
    return (
        f"The threshold lies {where} at {undecided.sum():,} of {len(undecided):,} locations, so "
        "the samples cannot settle the area. The interval spans what they allow, and the estimate "
        "is only a guess within it."
    )


def threshold_notes(
    model: KrigingModel, threshold: float, realizations: int, level: float
) -> list[str]:
    """Why the answer for one threshold may be weak."""
    notes, values = [], model.training_.intervals.values
    if not values.min() <= threshold <= values.max():
        notes.append(
            f"The threshold {threshold:g} lies beyond every sample ({values.min():g} to "
            f"{values.max():g}), so its probabilities are extrapolated from the model's tail."
        )
    enough = max(_FEW_REALIZATIONS, round(_TAIL_REALIZATIONS / (1 - level)))
    if realizations < enough:
        notes.append(
            f"An interval from {realizations} realisation(s) is unsteady and too narrow, and the "
            f"credible regions are crude. Use {enough:,} or more."
        )
    return notes
