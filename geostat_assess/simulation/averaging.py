"""Means of realisations over blocks: back-transform first, then average.

A block holds infinitely many points, so its nugget averages out. What is left of it is its effect
on the back-transform, which is taken into a table of the mean value at each continuous score.
"""

from typing import NamedTuple

import numpy as np

from geostat_assess.kriging.predictive import Predictive
from geostat_assess.solvers.compiled import compiled

_NODES, _REACH = 2_048, 6.0


class Averager(NamedTuple):
    """Each target's kriged score as a position in the table."""

    table: np.ndarray
    positions: np.ndarray
    per_score: float

    @classmethod
    def of(cls, continuous: Predictive, nugget: float) -> "Averager":
        reach = _REACH * continuous.sd.max() + 1e-9 * (1 + np.abs(continuous.mean).max())
        scores = np.linspace(continuous.mean.min() - reach, continuous.mean.max() + reach, _NODES)
        table = Predictive(continuous.transform, scores, np.full(_NODES, nugget**0.5)).moments(1)[0]
        per_score = (_NODES - 1) / np.ptp(scores)
        return cls(table, (continuous.mean - scores[0]) * per_score, per_score)


@compiled
def add_to_blocks(
    averager: Averager, errors: np.ndarray, blocks: np.ndarray, totals: np.ndarray
) -> None:
    """Add the value of each target in (m, targets) errors to its block in (m, blocks) totals."""
    table, positions, per_score = averager
    for row in range(len(errors)):
        for target in range(len(blocks)):
            position = positions[target] + errors[row, target] * per_score
            node = min(max(int(position), 0), len(table) - 2)
            value = table[node] + (position - node) * (table[node + 1] - table[node])
            totals[row, blocks[target]] += value
