"""What the automatic transform decides about single values before anything is fitted."""

from dataclasses import dataclass, field

import numpy as np

from geostat_assess.kriging.outliers import screen_outliers
from geostat_assess.kriging.training import Training

_PILE_ROWS, _PILE_SHARE = 3, 0.02
_INNER_PILE_ROWS, _INNER_PILE_SHARE = 10, 0.05


@dataclass(frozen=True)
class Adjustments:
    """Stand-ins for outliers, by row label and value, and the level up to which to censor."""

    caps: dict[tuple[object, float], float] = field(default_factory=dict)
    level: float | None = None

    @classmethod
    def of(cls, training: Training, automatic: bool, censor_below: float | None) -> "Adjustments":
        if not automatic:
            return cls({}, censor_below)
        caps = screen_outliers(training, True)[0]
        levels = lowest_pile(cls(caps).apply(training)), censor_below
        return cls(caps, max((level for level in levels if level is not None), default=None))

    def apply(self, training: Training) -> Training:
        """The samples as the model takes them."""
        training = training.with_informative_limits()
        if self.caps:
            values = training.values.copy()
            for (label, outlier), bound in self.caps.items():
                values[(training.index == label) & (values == outlier)] = bound
            training = training.with_values(values, training.censored)
        return training if self.level is None else training.censored_up_to(self.level)


def lowest_pile(training: Training) -> float | None:
    """The smallest value, if it is 0 or many samples share it, as they do at a detection limit."""
    values = training.values
    lowest = float(values.min())
    piled = np.sum(values == lowest) >= max(_PILE_ROWS, _PILE_SHARE * len(values))
    # Classes or presence and absence are no measurements with a limit.
    measured = len(np.unique(values[~training.censored & (values > lowest)])) >= 5
    return lowest if (lowest == 0 or piled) and measured else None


def censoring_notes(training: Training, automatic: bool) -> list[str]:
    """Say what was taken as censored, and what looks like a limit but was not."""
    notes, detected = [], training.values[~training.censored]
    if training.censored.any():
        notes.append(f"{training.censored.sum():,} non-detects are modelled as below their limits.")
    pile = lowest_pile(training)
    if pile is not None and (count := int(np.sum(detected == pile))):
        if automatic:
            notes.append(
                f"The lowest value, {pile:g}, is modelled as at most {pile:g} in {count:,} row(s)."
            )
        elif count >= _INNER_PILE_SHARE * len(detected):
            notes.append(
                f"{count:,} values are {pile:g}. The transform 'auto' would model them as censored."
            )
    distinct, counts = np.unique(detected[detected != pile], return_counts=True)
    if len(distinct) > 5:
        most, usual = np.sort(counts)[[-1, -3]]
        if most >= max(_INNER_PILE_ROWS, _INNER_PILE_SHARE * len(detected), 2 * usual):
            value = distinct[counts.argmax()]
            notes.append(
                f"{most:,} values are exactly {value:.10g} and were taken as measured. If that is "
                f"a detection limit, declare it with --detection-limit {value:.10g} (censored= in "
                "Python)."
            )
    return notes
