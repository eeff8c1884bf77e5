"""Conditioning by kriging: a realisation is the kriged map plus a simulated kriging error."""

import numpy as np

from geostat_assess.kriging.field import Field
from geostat_assess.samples.replicates import Locations, find_points
from geostat_assess.simulation.unconditional import Streams, normals, prepare_sampler


class ErrorSampler:
    """Draws the kriging errors of one field at fixed targets, with their true covariance.

    An unconditional field minus the kriging of its own values at the samples is distributed as the
    real field minus its kriging. The kriging includes the drift, so the uncertainty of the
    coefficients is in the draws.

    Parameters
    ----------
    step : (dx, dy) or None
        Spacing of the grid on which the targets lie. None if they are scattered.
    """

    def __init__(
        self,
        field: Field,
        points: np.ndarray,
        drift: np.ndarray,
        step: np.ndarray | None,
        n_jobs: int | None,
    ) -> None:
        samples = field.system.observations
        self._nugget_sd = field.system.covariance.nugget**0.5
        self._error_sd = np.sqrt(samples.noise)
        location = find_points(points, samples.points)
        self._on_sample = np.flatnonzero(location >= 0), location[location >= 0]
        self._twins = _first_at_location(points) if step is None else None
        self._sampler = prepare_sampler(field.variogram, points, samples.points, step, n_jobs)
        self.weights = field.system.weights(points, drift, n_jobs)

    def draw(self, streams: Streams) -> np.ndarray:
        """(streams, targets) errors, float32."""
        fields, samples = self._sampler.draw(streams)
        if self._nugget_sd:
            samples += self._nugget_sd * normals(streams, samples.shape[1])
            noise = np.empty(fields.shape[1], np.float32)
            for field, stream in zip(fields, streams, strict=True):
                stream.standard_normal(dtype=np.float32, out=noise)
                noise *= np.float32(self._nugget_sd)
                field += noise
        # The nugget is real variation, so all that shares a location shares its value.
        if self._twins is not None:
            fields = fields.take(self._twins, axis=1)
        fields[:, self._on_sample[0]] = samples[:, self._on_sample[1]]
        samples += self._error_sd * normals(streams, samples.shape[1])
        self.weights.subtract(samples, fields)
        return fields


def _first_at_location(points: np.ndarray) -> np.ndarray:
    of_row = Locations.of(points).of_row
    return np.unique(of_row, return_index=True)[1][of_row]
