"""A few realisations of a model at some targets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from geostat_assess.kriging.estimators import Kriging
from geostat_assess.simulation.averaging import Averager, add_to_blocks
from geostat_assess.simulation.errors import ErrorSampler
from geostat_assess.simulation.unconditional import Streams


@dataclass(frozen=True)
class Targets:
    """Where to simulate."""

    table: pd.DataFrame
    step: np.ndarray | None = None  # (dx, dy), if the targets lie on a grid
    blocks: np.ndarray | None = None  # the block of each target, if block means are wanted
    nugget: bool = True  # whether it is drawn at points; see `Batch.shares`

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of targets in each block."""
        assert self.blocks is not None
        return np.bincount(self.blocks)


class Piece:
    """One parameter set of the model of one stratum, at its targets."""

    def __init__(
        self,
        model: Kriging,
        member: int,
        rows: Any,
        located: tuple[np.ndarray, np.ndarray],
        targets: Targets,
        n_jobs: int | None,
    ) -> None:
        members, self.rows = model.members(), rows
        field = members[member % len(members)]
        self.nugget_sd = field.variogram.nugget**0.5
        if targets.blocks is not None or not targets.nugget:
            field = model.continuous(field)
        self.errors = ErrorSampler(field, *located, targets.step, n_jobs)
        kriged = self.errors.weights.predict(targets.blocks is not None)
        self.predictive = field.describe(*located, *kriged)
        if targets.blocks is not None:
            self.blocks = targets.blocks[rows]
            self.averager = Averager.of(self.predictive, field.variogram.nugget)


class Batch:
    """Some realisations, as rows, of the targets or of their blocks."""

    def __init__(self, targets: Targets, pieces: list[Piece], streams: Streams) -> None:
        self.streams, self._targets = streams, targets
        self._parts = [(piece, piece.errors.draw(streams)) for piece in pieces]

    @cached_property
    def values(self) -> np.ndarray:
        """In data units."""
        if self._targets.blocks is None:
            return self._joined([piece.predictive.values(errors) for piece, errors in self._parts])
        totals = np.zeros((len(self._parts[0][1]), len(self._targets.sizes)))
        for piece, errors in self._parts:
            add_to_blocks(piece.averager, errors, piece.blocks, totals)
        return totals / self._targets.sizes

    def above(self, threshold: float) -> np.ndarray:
        """``values > threshold``, which at points needs no back-transform."""
        if self._targets.blocks is not None:
            return self.values > threshold
        return self._joined(
            [errors > piece.predictive.margin(threshold) for piece, errors in self._parts]
        )

    def shares(self, threshold: float) -> np.ndarray:
        """Of realisations without the nugget: the share of the points there that it lifts above."""
        found = []
        for piece, errors in self._parts:
            gap = errors - piece.predictive.margin(threshold).astype(np.float32)
            gap /= np.float32(max(piece.nugget_sd, 1e-15))
            found.append(ndtr(gap, out=gap))
        return self._joined(found)

    def _joined(self, arrays: list[np.ndarray]) -> np.ndarray:
        if len(arrays) == 1:
            return arrays[0]
        joined = np.empty((len(arrays[0]), len(self._targets.table)), arrays[0].dtype)
        for (piece, _), array in zip(self._parts, arrays, strict=True):
            joined[:, piece.rows] = array
        return joined
