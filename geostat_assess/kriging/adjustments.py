"""What the automatic transform decides about single values before anything is fitted."""

from dataclasses import dataclass, field

import numpy as np

from geostat_assess.kriging.outliers import screen_outliers
from geostat_assess.kriging.training import Training

_PILE_ROWS, _PILE_SHARE = 3, 0.02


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
