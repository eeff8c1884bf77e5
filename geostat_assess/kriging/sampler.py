"""Conditional realisations of a kriged field: the kriged map plus a simulated kriging error.

To simulate the error, draw an unconditional field, krige it from its own values at the sampled
locations, and subtract. The kriging includes the drift, so the realisations include the uncertainty
of the drift coefficients.

For block means, values are back-transformed first and then averaged. The nugget averages out within
a block and is not drawn. It still shifts the mean of the back-transformed values, and `Averager`
allows for that.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.model.realizations import Realizations, Streams, Targets
from geostat_assess.samplers.unconditional import normals, prepare_sampler
from geostat_assess.samplers.white_noise import white_noise
from geostat_assess.samples.locations import Locations, find_points
from geostat_assess.solvers.compiled import compiled

_NODES = 2_048
_REACH = 6.0


class KrigingSampler:
    """Draws one parameter set's field at fixed targets: (m, 2) points with (m, terms) drift."""

    def __init__(
        self,
        field: Field,
        targets: Targets,
        points: np.ndarray,
        drift: np.ndarray,
        n_jobs: int | None,
        with_sd: bool = False,
    ) -> None:
        samples = field.system.observations
        step = targets.step
        self.targets = targets
        self.nugget = field.variogram.nugget
        self.sill = field.variogram.sill
        self._drawn_nugget_sd = field.system.covariance.nugget**0.5
        self._error_sd = np.sqrt(samples.noise)
        location = find_points(points, samples.points)
        self._on_sample = np.flatnonzero(location >= 0), location[location >= 0]
        self._twins = _first_at_location(points) if step is None else None
        self._unconditional = prepare_sampler(field.variogram, points, samples.points, step, n_jobs)
        self._weights = field.system.weights(points, drift, n_jobs)
        kriged = self._weights.predict(with_sd or targets.blocks is not None)
        self.predictive = field.describe(points, drift, *kriged)

    @cached_property
    def averager(self) -> "Averager":
        """The table that block means need."""
        return Averager.of(self.predictive, self.nugget)

    def __call__(self, streams: Streams) -> Realizations:
        return _KrigingErrors(self, self.errors(streams))

    def errors(self, streams: Streams, shifts: np.ndarray | float = 0.0) -> np.ndarray:
        """Draw (streams, targets) deviations from the kriged scores.

        Each realisation is conditioned on the samples' scores plus its row of `shifts`.
        """
        fields, samples = self._unconditional.draw(streams)
        if self._drawn_nugget_sd:
            samples += self._drawn_nugget_sd * normals(streams, samples.shape[1])
            for field, stream in zip(fields, streams, strict=True):
                noise = white_noise(stream, len(field))
                noise *= np.float32(self._drawn_nugget_sd)
                field += noise
        # The nugget is real variation, so targets and samples at one location share its value.
        if self._twins is not None:
            fields = fields.take(self._twins, axis=1)
        fields[:, self._on_sample[0]] = samples[:, self._on_sample[1]]
        samples += self._error_sd * normals(streams, samples.shape[1])
        self._weights.subtract(samples - shifts, fields)
        return fields


class _KrigingErrors(Realizations):
    """Realisations as errors on the transformed scale, where thresholds need no back-transform."""

    def __init__(self, sampler: KrigingSampler, errors: np.ndarray) -> None:
        self.targets = sampler.targets
        self._sampler = sampler
        self._errors = errors

    def values(self) -> np.ndarray:
        return self._sampler.predictive.values(self._errors)

    def above(self, threshold: float) -> np.ndarray:
        return self._errors > self._sampler.predictive.margin(threshold)

    def shares(self, threshold: float) -> np.ndarray:
        """The share of the ground at each target that exceeds, once the nugget is added."""
        gap = self._errors - self._sampler.predictive.margin(threshold).astype(np.float32)
        gap /= np.float32(max(self._sampler.nugget**0.5, 1e-15))
        return ndtr(gap, out=gap)

    def block_sums(self, count: int) -> np.ndarray:
        assert self.targets.blocks is not None
        totals = np.zeros((len(self._errors), count))
        add_to_blocks(self._sampler.averager, self._errors, self.targets.blocks, totals)
        return totals


def _first_at_location(points: np.ndarray) -> np.ndarray:
    """For each point, the index of the first point with the same coordinates."""
    of_row = Locations.of(points).of_row
    return np.unique(of_row, return_index=True)[1][of_row]


class Averager(NamedTuple):
    """A look-up table from a score to the mean value in data units, averaged over the nugget.

    `positions` holds the place of each target's kriged score in the table, and `per_score` is the
    number of table entries per unit of score.
    """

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
