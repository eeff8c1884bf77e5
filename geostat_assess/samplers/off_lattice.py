"""Continue a field from a lattice to points between and beyond its nodes.

The points are drawn in sequence, each given the nodes around it and the nearest points already
drawn. Nodes come at several spacings, so that a point agrees with the field at long distances too.
"""

import numpy as np
from scipy import sparse

from geostat_assess.parallel import parallel_map, slices
from geostat_assess.samplers.embedding import Lattice
from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.conditionals import conditionals, earlier_neighbors, scattered_order
from geostat_assess.solvers.covariance import Covariance, by_axis

_EARLIER = 30
# The number of spacings, and of nodes at each. Points outside the lattice need the larger pair.
_USUAL, _CAREFUL = (2, 16), (5, 48)
_NEAREST_OUTSIDE = 2_000  # points farther out than these barely affect the map, so get _USUAL
_TASK = 32_768


class OffLatticeSampler:
    """Draws (n, 2) points given a field on the lattice whose nodes carry `node_noise`.

    Attributes
    ----------
    nodes : array
        The nodes that the draws depend on.
    order : array
        The sequence of the points.
    weights : sparse (n, nodes + n) matrix
        For each point in sequence, its weights for those nodes and for the points in sequence.
    sd : array
        The conditional standard deviation of each point in sequence.
    """

    def __init__(
        self,
        covariance: Covariance,
        lattice: Lattice,
        points: np.ndarray,
        node_noise: float,
        n_jobs: int | None,
    ) -> None:
        self.order = scattered_order(len(points))
        points = points[self.order]
        # Distances follow the structure with the largest sill, whose anisotropy may be extreme.
        metric = covariance.axes[covariance.sills.argmax()]
        earlier = earlier_neighbors((points - points[0]) @ metric.T, _EARLIER)
        tasks = _node_lists(lattice, points, metric * lattice.step)
        used = np.zeros(lattice.count, dtype=bool)
        for _, nodes in tasks:
            used[nodes[nodes >= 0]] = True
        self.nodes = np.flatnonzero(used)
        first = len(self.nodes)
        everything = by_axis(np.r_[lattice.points(self.nodes), points])
        noise = np.r_[np.full(first, node_noise), np.zeros(len(points))]

        def weigh(task: tuple[np.ndarray, np.ndarray]) -> tuple[sparse.csr_array, np.ndarray]:
            rows, nodes = task
            nodes = np.where(nodes < 0, -1, self.nodes.searchsorted(nodes))
            given = np.c_[nodes, np.where(earlier[rows] < 0, -1, first + earlier[rows])]
            groups, floor = np.c_[given, first + rows], 1e-10 * covariance.sill
            weights, variances = conditionals(covariance, everything, noise, groups, floor)
            starts = np.arange(0, weights.size + 1, weights.shape[1], dtype=np.int32)
            entries = weights.ravel(), given.clip(0).astype(np.int32).ravel(), starts
            return sparse.csr_array(entries, (len(rows), len(noise))), variances

        blocks, variances = zip(*parallel_map(weigh, tasks, n_jobs=n_jobs), strict=True)
        back = np.argsort(np.concatenate([rows for rows, _ in tasks]))
        self.weights = sparse.vstack(blocks, format="csr")[back]
        self.sd = np.sqrt(np.concatenate(variances)[back].clip(0))

    def draw(self, nodes: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(m, n) values from (m, nodes) values of the field and (m, n) standard normals."""
        values = np.r_[nodes.T, normals.T * self.sd[:, None]].astype(float, order="C")
        _add_in_sequence(self.weights.indptr, self.weights.indices, self.weights.data, values)
        return values[len(self.nodes) + np.argsort(self.order)].T


def _stencil(metric: np.ndarray, count: int) -> np.ndarray:
    """Offsets, from a cell's first corner, of its corners and the nodes nearest to its centre."""
    offsets = np.array(list(np.ndindex(16, 16))) - 7
    corner = np.abs(offsets - 0.5).max(axis=1) < 1
    distances = np.where(corner, 0, np.hypot(*((offsets - 0.5) @ metric.T).T))
    return offsets[np.argsort((distances / distances.max()).round(9), kind="stable")[:count]]


def _nearest_on_lattice(lattice: Lattice, positions: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """The positions themselves, or for those outside the nearest point of the lattice's border."""
    nearest, last = positions.copy(), lattice.size - 1
    outside = ((positions < 0) | (positions > last)).any(axis=1)
    form, points, feet = metric.T @ metric, positions[outside], []
    for axis, side in np.ndindex(2, 2):
        foot, other = np.empty_like(points), 1 - axis
        foot[:, axis] = side * last[axis]
        slide = (points - foot)[:, axis] * form[0, 1] / form[other, other]
        foot[:, other] = (points[:, other] + slide).clip(0, last[other])
        feet.append(foot)
    distances = np.linalg.norm((np.array(feet) - points) @ metric.T, axis=2)
    nearest[outside] = np.array(feet)[distances.argmin(axis=0), np.arange(len(points))]
    return nearest


def _node_lists(
    lattice: Lattice, points: np.ndarray, metric: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Groups of points, each with the nodes that its points are conditioned on, padded with -1."""
    positions = lattice.positions(points)
    anchors = _nearest_on_lattice(lattice, positions, metric)
    gap = np.hypot(*(positions - anchors).T)
    careful = np.zeros(len(points), dtype=bool)
    careful[np.flatnonzero(gap)[np.argsort(gap[gap > 0])[:_NEAREST_OUTSIDE]]] = True
    coarsest = max(int(np.log2(lattice.size.max())) - 2, 0)
    tasks = []
    for chosen, (count, size) in ((~careful, _USUAL), (careful, _CAREFUL)):
        selected, stencil = np.flatnonzero(chosen), _stencil(metric, size)
        for rows in (selected[part] for part in slices(len(selected), _TASK // (count * size))):
            finest = np.log2(np.maximum(gap[rows] / 3, 1)).clip(max=max(coarsest - count + 1, 0))
            strides = (2 ** (finest.astype(int)[:, None] + np.arange(count)))[..., None, None]
            corners = (anchors[rows, None, None] // strides).astype(int)
            nodes = ((corners + stencil) * strides).clip(0, lattice.size - 1)
            tasks.append((rows, _distinct(lattice.flat(nodes).reshape(len(rows), -1))))
    return tasks


def _distinct(nodes: np.ndarray) -> np.ndarray:
    nodes = np.sort(nodes, axis=1)
    nodes[:, 1:][nodes[:, 1:] == nodes[:, :-1]] = -1
    nodes.sort(axis=1)
    return nodes[:, (nodes >= 0).any(axis=0)]


@compiled
def _add_in_sequence(
    starts: np.ndarray, sources: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> None:
    """Add to each point's row of `values`, in order, the weighted sum of its conditioning rows."""
    first = len(values) - len(starts) + 1
    total = np.empty(values.shape[1])
    for point in range(len(starts) - 1):
        total[:] = 0
        for entry in range(starts[point], starts[point + 1]):
            source, weight = sources[entry], weights[entry]
            for r in range(len(total)):
                total[r] += weight * values[source, r]
        for r in range(len(total)):
            values[first + point, r] += total[r]
