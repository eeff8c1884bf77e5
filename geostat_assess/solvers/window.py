"""Kriging from the nearest samples (a moving window)."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from geostat_assess.method_limits import EXACT_TREND_UP_TO
from geostat_assess.parallel import parallel_map
from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import Covariance, by_axis
from geostat_assess.solvers.system import Observations, Weights, spatial_chunks
from geostat_assess.solvers.whitening import Factorizers, Trend
from geostat_assess.solvers.window_kernel import Block, Windows, solve_windows

_KEPT_DRIFT_ENTRIES = 1_000_000  # beyond this, the parameter sets would fill the memory


class _Chunk(NamedTuple):
    """The blocks of kriging weights for one chunk of targets, concatenated."""

    targets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    shapes: np.ndarray  # (blocks, 2)


class WindowSystem:
    """Moving-window kriging of the residuals from one GLS trend.

    With `local_trend` each window corrects that trend, which is universal kriging in the window.
    """

    def __init__(
        self,
        covariance: Covariance,
        observations: Observations,
        neighbors: int,
        radius: float,
        local_trend: bool,
        factorizers: Factorizers,
    ) -> None:
        self.covariance = covariance
        self.observations = observations
        points, values, drift, _ = observations
        self._factorize = factorizers.of(points, EXACT_TREND_UP_TO)
        trend = self._fit_trend()
        self._root, self._coefficients = trend.root, trend.coefficients(values)
        self._estimator = trend.estimator() if drift.size <= _KEPT_DRIFT_ENTRIES else None
        self._rule = int(neighbors), float(radius), local_trend

    def _windows(self) -> Windows:
        """The input of the compiled solver. It is not stored, because it copies the drift."""
        points, values, drift, noise = self.observations
        columns = np.ascontiguousarray(np.c_[drift, values - drift @ self._coefficients])
        sill = self.covariance.sill
        return Windows(self.covariance, sill, by_axis(points), noise, columns, *self._rule)

    @cached_property
    def trend(self) -> Trend:
        """The GLS trend, stored only on first use because it is most of a system's memory."""
        return self._fit_trend()

    def _fit_trend(self) -> Trend:
        _, _, drift, noise = self.observations
        return Trend.fit(self._factorize(self.covariance, noise), drift)

    def predict(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, variance: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._solve(points, drift, n_jobs, False)[0]

    def weights(self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None) -> Weights:
        moments, chunks = self._solve(points, drift, n_jobs, True)
        estimator = self._fit_trend().estimator() if self._estimator is None else self._estimator

        def subtract(values: np.ndarray, fields: np.ndarray) -> None:
            sources = np.r_[values.T, estimator @ values.T].astype(np.float32, order="C")
            for chunk in filter(None, chunks):
                _subtract_blocks(chunk, sources, fields)

        return Weights(subtract, lambda _: moments)

    def _solve(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, keep_weights: bool
    ) -> tuple[tuple[np.ndarray, np.ndarray], list[_Chunk | None]]:
        means, variances = np.empty(len(points)), np.empty(len(points))
        drift, windows = np.require(drift, float, ["C", "W"]), self._windows()

        def solve(order: np.ndarray) -> _Chunk | None:
            targets = by_axis(points.take(order, axis=0))
            out, blocks = solve_windows(windows, targets, order, drift, keep_weights)
            missed = self._root.T @ out[:-2]
            means[order] = drift.take(order, axis=0) @ self._coefficients + out[-2]
            variances[order] = out[-1] + np.einsum("ij,ij->j", missed, missed)
            return _joined(order, blocks) if keep_weights else None

        chunks = list(parallel_map(solve, _tasks(points), n_jobs=n_jobs, label="Kriging"))
        return (means, variances), chunks


def _joined(targets: np.ndarray, blocks: list[Block]) -> _Chunk:
    return _Chunk(
        targets,
        np.concatenate([block.sources for block in blocks]),
        np.concatenate([block.weights.ravel() for block in blocks]),
        np.array([block.weights.shape for block in blocks]),
    )


def _tasks(points: np.ndarray) -> list[np.ndarray]:
    return spatial_chunks(points, min(max(len(points) // 8, 1_024), 32_768))


@compiled
def _subtract_blocks(chunk: _Chunk, sources: np.ndarray, fields: np.ndarray) -> None:
    target = source = weight = 0
    for block in range(len(chunk.shapes)):
        size, count = chunk.shapes[block, 0], chunk.shapes[block, 1]
        values = np.empty((size, len(fields)), np.float32)
        for i in range(size):
            row = chunk.sources[source + i]
            for r in range(len(fields)):
                values[i, r] = sources[row, r]
        kriged = values.T @ chunk.weights[weight : weight + size * count].reshape(size, count)
        cells = chunk.targets[target : target + count]
        for r in range(len(fields)):
            for t in range(count):
                fields[r, np.uint64(cells[t])] -= kriged[r, t]
        target, source, weight = target + count, source + size, weight + size * count
