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
from geostat_assess.solvers.window_kernel import Blocks, Windows, solve_windows

_KEPT_DRIFT_ENTRIES = 1_000_000  # beyond this, the parameter sets would fill the memory


class _Chunk(NamedTuple):
    """The kriging weights of one chunk of targets."""

    targets: np.ndarray  # rising
    places: np.ndarray  # of each target among the columns of the blocks
    blocks: Blocks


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
                _subtract_chunk(chunk, _apply_blocks(chunk.blocks, sources), fields)

        return Weights(subtract, lambda _: moments)

    def _solve(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, keep_weights: bool
    ) -> tuple[tuple[np.ndarray, np.ndarray], list[_Chunk | None]]:
        means, variances = np.empty(len(points)), np.empty(len(points))
        windows = self._windows()

        def solve(rows: np.ndarray) -> _Chunk | None:
            targets, order = by_axis(points.take(rows, axis=0)), np.arange(len(rows))
            own = drift.take(rows, axis=0).astype(float, copy=False)
            out, blocks = solve_windows(windows, targets, order, own, keep_weights)
            places = np.empty(len(rows), np.uint32)
            places[order] = np.arange(len(rows))
            missed = self._root.T @ out[:-2]
            means[rows] = own @ self._coefficients + out[-2].take(places)
            variances[rows] = (out[-1] + np.einsum("ij,ij->j", missed, missed)).take(places)
            return _Chunk(rows.astype(np.uint32), places, blocks) if keep_weights else None

        chunks = list(parallel_map(solve, _tasks(points), n_jobs=n_jobs, label="Kriging"))
        return (means, variances), chunks


def _tasks(points: np.ndarray) -> list[np.ndarray]:
    return spatial_chunks(points, min(max(len(points) // 8, 1_024), 32_768))


@compiled
def _apply_blocks(blocks: Blocks, sources: np.ndarray) -> np.ndarray:
    """Krige (sources, realisations) values, and return (realisations, columns of the blocks)."""
    realizations = sources.shape[1]
    kriged = np.empty((realizations, blocks.shapes[:, 1].sum()), np.float32)
    column = source = weight = 0
    for block in range(len(blocks.shapes)):
        size, count = blocks.shapes[block, 0], blocks.shapes[block, 1]
        values = np.empty((size, realizations), np.float32)
        for i in range(size):
            row = np.uint64(blocks.sources[source + i])
            for r in range(realizations):
                values[i, r] = sources[row, r]
        # BLAS would read the weights in strides, which is slow unless a copy has cached them.
        weights = blocks.weights[weight : weight + size * count].copy()
        product = values.T @ weights.reshape(size, count)
        for r in range(realizations):
            for t in range(count):
                kriged[r, np.uint64(column + t)] = product[r, t]
        column, source, weight = column + count, source + size, weight + size * count
    return kriged


@compiled
def _subtract_chunk(chunk: _Chunk, kriged: np.ndarray, fields: np.ndarray) -> None:
    """Going through the targets in rising order is much faster than going tile by tile."""
    for r in range(len(fields)):
        for t in range(len(chunk.targets)):
            fields[r, chunk.targets[t]] -= kriged[r, chunk.places[t]]
