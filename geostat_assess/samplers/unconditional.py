"""Unconditional draws of the continuous part of a variogram, jointly at targets and samples."""

from typing import Protocol

import numpy as np
from scipy import linalg

from geostat_assess.model.realizations import Streams
from geostat_assess.samplers.embedding import Embedding, Lattice
from geostat_assess.samplers.off_lattice import OffLatticeSampler
from geostat_assess.variogram.model import Variogram

# Up to these numbers of points, a Cholesky factor is used instead of a lattice.
_DENSE_ON_GRID = 1_200
_DENSE_SCATTERED = 2_500
THIN = 100  # nodes for each point, above which a lattice is mostly empty
_MARGIN = 4
_HELPER_NODES = 20_000, 1_000_000


class Sampler(Protocol):
    """Draws unconditional fields. It is prepared once and then used for many draws."""

    def draw(self, streams: Streams) -> tuple[np.ndarray, np.ndarray]:
        """A row for each stream, at the targets (float32) and at the samples."""


def prepare_sampler(
    variogram: Variogram,
    targets: np.ndarray,
    samples: np.ndarray,
    step: np.ndarray | None,
    n_jobs: int | None,
) -> Sampler:
    """Choose a dense or a lattice sampler. `step` is the spacing, if the targets lie on a grid."""
    if not any(part.partial_sill for part in variogram.structures):
        return _NoStructure(len(targets), len(samples))
    count = len(targets) + len(samples)
    filled = step is not None and Lattice.around(targets, step, 0).count < THIN * count
    if count <= (_DENSE_ON_GRID if filled else _DENSE_SCATTERED):
        return DenseSampler(variogram, targets, samples)
    return LatticeSampler(variogram, targets, samples, step if filled else None, n_jobs)


def normals(streams: Streams, count: int) -> np.ndarray:
    """(streams, count) standard normals."""
    return np.array([stream.standard_normal(count) for stream in streams])


class _NoStructure:
    """The sampler of a pure nugget, whose continuous part is zero."""

    def __init__(self, targets: int, samples: int) -> None:
        self._counts = targets, samples

    def draw(self, streams: Streams) -> tuple[np.ndarray, np.ndarray]:
        targets, samples = self._counts
        return np.zeros((len(streams), targets), np.float32), np.zeros((len(streams), samples))


class DenseSampler:
    """Exact draws through a Cholesky factor. Pivoting lets points coincide."""

    def __init__(self, variogram: Variogram, targets: np.ndarray, samples: np.ndarray) -> None:
        self._targets = len(targets)
        matrix = variogram.compiled().without_nugget().upper_triangle(np.r_[targets, samples]).T
        floor = 1e-12 * matrix[0, 0]
        lower, pivots, rank, _ = linalg.lapack.dpstrf(matrix, floor, lower=True, overwrite_a=True)
        self._factor = lower[np.argsort(pivots), :rank]

    def draw(self, streams: Streams) -> tuple[np.ndarray, np.ndarray]:
        values = normals(streams, self._factor.shape[1]) @ self._factor.T
        return values[:, : self._targets].astype(np.float32, order="C"), values[:, self._targets :]


class LatticeSampler:
    """Draws a field on a lattice, and then at the samples conditional on that field.

    Targets that do not lie on the lattice are drawn in the same way as the samples.
    """

    def __init__(
        self,
        variogram: Variogram,
        targets: np.ndarray,
        samples: np.ndarray,
        step: np.ndarray | None,
        n_jobs: int | None,
    ) -> None:
        self._targets = len(targets)
        if step is None:
            lattice = Lattice.around(targets, _helper_step(targets, variogram), _MARGIN)
            self.target_nodes, points = None, np.r_[targets, samples]
        else:
            lattice, points = Lattice.around(targets, step, _MARGIN), samples
            self.target_nodes = lattice.flat(lattice.positions(targets).round().astype(np.int64))
        parts = [part for part in variogram.structures if part.partial_sill > 0]
        self._embeddings = [Embedding(part, variogram.nugget, lattice) for part in parts]
        # The embedding's error counts as noise at the nodes, or smooth families would amplify it.
        error = max(embedding.error for embedding in self._embeddings)
        noise = (
            error * variogram.semivariance(*np.diag(lattice.step)).min() + 1e-12 * variogram.sill
        )
        covariance = variogram.compiled().without_nugget()
        self.lattice = lattice
        self.points = OffLatticeSampler(covariance, lattice, points, noise, n_jobs)

    def draw(self, streams: Streams) -> tuple[np.ndarray, np.ndarray]:
        targets = np.empty((len(streams), self._targets), np.float32)
        nodes = np.empty((len(streams), len(self.points.nodes)))
        for row, stream in enumerate(streams):
            field = self._embeddings[0].draw(stream).ravel()
            for embedding in self._embeddings[1:]:
                field += embedding.draw(stream).ravel()
            nodes[row] = field[self.points.nodes]
            if self.target_nodes is not None:
                field.take(self.target_nodes, out=targets[row], mode="clip")
        points = self.points.draw(nodes, normals(streams, len(self.points.order)))
        if self.target_nodes is not None:
            return targets, points
        targets[:] = points[:, : self._targets]
        return targets, points[:, self._targets :]


def _helper_step(targets: np.ndarray, variogram: Variogram) -> np.ndarray:
    """Spacing of a lattice with a few nodes for each scattered target."""
    sides, count = np.ptp(targets, axis=0), np.clip(4 * len(targets), *_HELPER_NODES)
    step = max(np.sqrt(sides.prod() / count), sides.max() / np.sqrt(count) / 4)
    return np.full(2, step or variogram.structures[0].scale / 100)
