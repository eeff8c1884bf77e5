"""What counts as affected ground: a value above a maximum, or below a minimum."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from geostat_assess.samples.intervals import Intervals
from geostat_assess.simulation import Batch


class Event(Protocol):
    """Something that, in a realisation, either happens at a target or does not."""

    def occurs(self, batch: Batch) -> np.ndarray:
        """True where it happens: (realisations, targets or blocks)."""

    def shares(self, batch: Batch) -> np.ndarray:
        """The share of the ground close around each target on which it happens."""


@dataclass(frozen=True)
class Limit:
    """The event that a value lies above a threshold, or below it. An equal value is neither."""

    threshold: float
    below: bool = False

    @property
    def side(self) -> str:
        """The word for the affected side: "above" or "below"."""
        return "below" if self.below else "above"

    @property
    def cut(self) -> float:
        """The threshold to pass to a model.

        Models only tell whether a value lies strictly above a threshold. A value lies below a
        minimum if it is not above the next smaller floating-point number, so that one is passed.
        """
        return np.nextafter(float(self.threshold), -np.inf) if self.below else self.threshold

    def from_above(self, above: np.ndarray) -> np.ndarray:
        """Turn probabilities or shares above `cut` into those of the event."""
        return 1 - above if self.below else above

    def holds_for(self, values: np.ndarray) -> np.ndarray:
        """True for the values on the affected side. NaN is on neither."""
        return values < self.threshold if self.below else values > self.threshold

    def occurs(self, batch: Batch) -> np.ndarray:
        above = batch.above(self.cut)
        return ~above if self.below else above

    def shares(self, batch: Batch) -> np.ndarray:
        return self.from_above(batch.drawn.shares(self.cut))

    def observed(self, known: Intervals) -> np.ndarray:
        """1 for affected samples, 0 for the others, and NaN if censoring leaves the side open."""
        if self.below:
            return Intervals(-known.high, -known.low).exceeding(-self.threshold)
        return known.exceeding(self.threshold)
