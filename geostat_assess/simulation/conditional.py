"""Conditioning by kriging: a realisation is the kriged map plus a simulated kriging error."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_count
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.parallel import parallel_map, single_threaded_blas, slices
from geostat_assess.samples.replicates import Locations, find_points
from geostat_assess.simulation.unconditional import normals, prepare_sampler

Result = TypeVar("Result")

MAX_REALIZATIONS = 1_000_000
_BATCH_VALUES, _MAX_BATCH = 24_000_000, 32


def require_simulation(model: Any, realizations: int, seed: int | None) -> None:
    """Check the arguments that every simulation takes."""
    if not isinstance(model, Kriging):
        raise InputError(
            "Simulation needs a fitted OrdinaryKriging or ExternalDriftKriging, not "
            f"{type(model).__name__}."
        )
    require_count("realizations", realizations)
    if realizations > MAX_REALIZATIONS:
        raise InputError(
            f"realizations={realizations:,} is above the limit of {MAX_REALIZATIONS:,}."
        )
    if seed is not None:
        require_count("seed", seed, minimum=0)


class Simulator:
    """Draws kriging errors at fixed targets, with their true covariance.

    An unconditional field minus the kriging of its own values at the samples is distributed as the
    real field minus its kriging. The kriging includes the drift, so the uncertainty of the
    coefficients is in the draws.

    Parameters
    ----------
    step : (dx, dy), optional
        Spacing of the grid on which the targets lie. None if they are scattered.
    """

    def __init__(
        self, model: Kriging, targets: pd.DataFrame, step: np.ndarray | None, n_jobs: int | None
    ) -> None:
        points, drift = model.targets(targets)
        field, self._n_jobs = model.field_, n_jobs
        self.predictive = field.predictive(points, drift, n_jobs)
        samples, self._nugget_sd = field.system.observations, field.variogram.nugget**0.5
        self._error_sd = np.sqrt(samples.noise)
        location = find_points(points, samples.points)
        self._on_sample = np.flatnonzero(location >= 0), location[location >= 0]
        self._twins = _first_at_location(points) if step is None else None
        with single_threaded_blas():
            self._sampler = prepare_sampler(field.variogram, points, samples.points, step, n_jobs)
        self._subtract = field.system.subtractor(points, drift, n_jobs)
        self._batch = int(np.clip(_BATCH_VALUES // len(points), 1, _MAX_BATCH))

    def reduce(
        self, function: Callable[[np.ndarray], Result], realizations: int, seed: int | None
    ) -> Iterator[Result]:
        """Yield `function` of each batch of errors, (batch, targets), which is then dropped."""
        entropy = np.random.SeedSequence(seed).entropy

        def run(batch: slice) -> Result:
            seeds = [
                np.random.SeedSequence(entropy, spawn_key=[r]) for r in range(realizations)[batch]
            ]
            return function(self._errors([np.random.Generator(np.random.SFC64(s)) for s in seeds]))

        batches = slices(realizations, self._batch)
        return parallel_map(run, batches, n_jobs=self._n_jobs, label="Simulating")

    def _errors(self, streams: list[np.random.Generator]) -> np.ndarray:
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
        self._subtract(samples + self._error_sd * normals(streams, samples.shape[1]), fields)
        return fields


def _first_at_location(points: np.ndarray) -> np.ndarray:
    of_row = Locations.of(points).of_row
    return np.unique(of_row, return_index=True)[1][of_row]
