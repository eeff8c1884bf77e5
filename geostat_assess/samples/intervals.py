"""What is known of the value at each location: a number, or only an interval that holds it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import censored_rows, name_rows, per_row


class Intervals(NamedTuple):
    """Bounds in data units, which are equal for a measured value.

    A non-detect has no lower bound, and a result such as ">100" has no upper one.
    """

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, censored: np.ndarray, above: np.ndarray) -> "Intervals":
        """The intervals of single rows, whose `values` are limits where they are flagged."""
        return cls(np.where(censored, -np.inf, values), np.where(above, np.inf, values))

    @property
    def measured(self) -> np.ndarray:
        """True where the value itself is known."""
        return self.low == self.high

    @property
    def censored(self) -> np.ndarray:
        """True where the value is only known to lie below a limit."""
        return np.isinf(self.low)

    @property
    def above(self) -> np.ndarray:
        """True where the value is only known to lie above a limit."""
        return np.isinf(self.high)

    @property
    def values(self) -> np.ndarray:
        """One number for each interval: its value, its only limit, or its middle."""
        low = np.where(self.censored, self.high, self.low)
        return low + (np.where(self.above, self.low, self.high) - low) / 2

    @property
    def differ(self) -> bool:
        """Whether the values certainly vary: at least one is known to be above another."""
        highest, lowest = self.low.max(), self.high.min()
        at_limit = (self.values == highest) & ~self.measured
        return bool(highest > lowest or (highest == lowest and at_limit.any()))

    def exceeding(self, threshold: Any) -> np.ndarray:
        """1 where the value is above the threshold, 0 where it is not, and NaN where unknown."""
        surely = (self.low > threshold) | ((self.low == threshold) & ~self.measured)
        return np.where(surely, 1.0, np.where(self.high <= threshold, 0.0, np.nan))

    def censored_up_to(self, level: float) -> "Intervals":
        """The intervals if all values at or below `level` were non-detects with that limit."""
        low = self.low <= level
        return Intervals(np.where(low & ~self.above, -np.inf, self.low), self.high.clip(level))


def limit_flags(table: pd.DataFrame, censored: Any, above: Any) -> tuple[np.ndarray, np.ndarray]:
    """Check the arguments `censored` and `above`, and return them as masks of the rows."""
    below = censored_rows(table, censored)
    if above is None:
        return below, np.zeros(len(table), dtype=bool)
    if np.isscalar(above) or not np.isin(flags := per_row(table, above, "above"), (0, 1)).all():
        raise InputError(
            "above must be True or False in each row, with the limit itself in y. Give measurement "
            "errors by name, as error_variance=."
        )
    if (both := below & (flags > 0)).any():
        raise InputError(
            f"censored and above are both True in {name_rows(table.index, both)}. A value lies "
            "either below or above its limit."
        )
    return below, flags > 0


def informative_rows(rows: Intervals, locations: Locations) -> np.ndarray:
    """False for each limit that adds nothing to the other rows at its location.

    For example, "<1000" adds nothing at a well that also has the result 5 or "<20".
    """
    count = locations.total(rows.measured)
    mean = locations.total(np.where(rows.measured, rows.low, 0)) / count.clip(1)
    ceiling = np.where(count > 0, mean, locations.lowest(rows.high))[locations.of_row]
    floor = np.where(count > 0, mean, -locations.lowest(-rows.low))[locations.of_row]
    return ~((rows.censored & (rows.high > ceiling)) | (rows.above & (rows.low < floor)))


def mean_intervals(rows: Intervals, locations: Locations, shares: np.ndarray) -> Intervals:
    """The interval that holds the arithmetic mean of each location's rows.

    A non-detect among other results can be anything from 0 to its limit, so "<0.1" and 120 have a
    mean between 60 and 60.05.
    """
    least = min(rows.values.min(), 0.0)
    means = []
    for bound in (np.where(rows.censored, least, rows.low), rows.values):
        # Rounding must not carry the mean of equal values across a threshold that equals them.
        within = locations.lowest(bound), -locations.lowest(-bound)
        means.append(locations.average(bound, shares).clip(*within))
    censored = locations.total(~rows.censored) == 0
    above = locations.total(rows.above) > 0
    return Intervals(np.where(censored, -np.inf, means[0]), np.where(above, np.inf, means[1]))
