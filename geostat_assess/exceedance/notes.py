"""What the reader of an exceedance map must know about it."""

from typing import Any

import numpy as np

from geostat_assess.model.random_field import RandomField
from geostat_assess.notes import Note

_FEW_REALIZATIONS, _TAIL_REALIZATIONS = 100, 10
_MANY_UNDECIDED = 0.05  # share of the locations


def focus_notes(original: RandomField, model: RandomField, focus: Any) -> list[str]:
    """Whether the model behind the areas is a focused copy of the original one."""
    if model is original:
        reason = "point support, a fitted variogram, and enough samples on both sides of its level"
        return (
            [Note(f"No focus was applied: it needs {reason}.", "no focus")]
            if focus and focus != "auto"
            else []
        )
    levels = model.focus_levels()
    where = f" in {len(levels)} strata" if len(levels) > 1 else ""
    return [
        Note(
            f"The probabilities and areas come from a model that is focused{where}: it censors the "
            f"values up to {levels[0]:g}. The concentration map comes from the unfocused model.",
            "focus",
        )
    ]


def undecided_caveat(model: RandomField, threshold: float) -> str | None:
    """What the headline must add if many samples' limits leave open whether they exceed."""
    known = model.survey_.intervals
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
    model: RandomField, threshold: float, realizations: int, level: float
) -> list[str]:
    """Why the answer for one threshold may be weak."""
    notes: list[str] = []
    values = model.survey_.intervals.values
    if not values.min() <= threshold <= values.max():
        notes.append(
            Note(
                f"The threshold {threshold:g} lies beyond every sample ({values.min():g} to "
                f"{values.max():g}), so its probabilities are extrapolated from the model's tail.",
                "extrapolated threshold",
                caution=True,
            )
        )
    enough = max(_FEW_REALIZATIONS, round(_TAIL_REALIZATIONS / (1 - level)))
    if realizations < enough:
        notes.append(
            Note(
                f"An interval from {realizations} realisation(s) is unsteady and too narrow, and "
                f"the credible regions are crude. Use {enough:,} or more.",
                "few realisations",
                caution=True,
            )
        )
    return notes
