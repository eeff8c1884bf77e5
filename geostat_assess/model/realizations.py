"""The targets that a random field is asked to simulate, and the realisations that it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from geostat_assess.model.distribution import joined

# Each realisation has a random stream of its own, so that it does not depend on the others.
Streams = Sequence[np.random.Generator]


@dataclass(frozen=True)
class Targets:
    """The points or cells at which to simulate."""

    table: pd.DataFrame
    step: np.ndarray | None = None  # (dx, dy), if the targets lie on a grid
    blocks: np.ndarray | None = None  # the block of each target, if block means are wanted
    nugget: bool = True  # False lets a field leave its nugget out; see `Realizations.shares`

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of targets in each block."""
        assert self.blocks is not None
        return np.bincount(self.blocks)

    def take(self, rows: np.ndarray) -> "Targets":
        """Some of the targets. They keep the numbers of their blocks."""
        blocks = None if self.blocks is None else self.blocks[rows]
        return replace(self, table=self.table.iloc[rows], blocks=blocks)


class Realizations:
    """A batch of realisations, with a row for each and a column for each target.

    A random field may return a subclass that finds exceedances or sums without forming all values.
    """

    def __init__(self, targets: Targets, values: np.ndarray) -> None:
        self.targets, self._values = targets, values

    def values(self) -> np.ndarray:
        """The (realisations, targets) values in data units."""
        return self._values

    def above(self, threshold: float) -> np.ndarray:
        """True where a value exceeds the threshold."""
        return self.values() > threshold

    def shares(self, threshold: float) -> np.ndarray:
        """The share of the ground close around each target that exceeds the threshold."""
        return self.above(threshold).astype(np.float32)

    def block_sums(self, count: int) -> np.ndarray:
        """The sum of the values in each of `count` blocks: (realisations, blocks)."""
        assert self.targets.blocks is not None
        return np.array([np.bincount(self.targets.blocks, row, count) for row in self.values()])


class JoinedRealizations(Realizations):
    """The realisations of fields that each cover some of the targets, such as strata."""

    def __init__(self, parts: Sequence[Realizations], rows: Sequence[np.ndarray]) -> None:
        self._parts, self._rows = parts, rows

    def values(self) -> np.ndarray:
        return joined([part.values() for part in self._parts], self._rows)

    def above(self, threshold: float) -> np.ndarray:
        return joined([part.above(threshold) for part in self._parts], self._rows)

    def shares(self, threshold: float) -> np.ndarray:
        return joined([part.shares(threshold) for part in self._parts], self._rows)

    def block_sums(self, count: int) -> np.ndarray:
        return np.sum([part.block_sums(count) for part in self._parts], axis=0)


# A sampler is prepared once for some targets, and then draws a realisation from each stream.
Sampler = Callable[[Streams], Realizations]
