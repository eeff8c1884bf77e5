"""Mixtures of kriged distributions, such as those of a model's parameter sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from geostat_assess.model.distribution import Distribution, joined
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.solvers.system import spatial_chunks

_TARGETS_AT_ONCE = 40_000
_QUANTILES_AT_ONCE = 100_000
_CRPS_NODES = 200

# Kriges (m, 2) points with (m, terms) drift, on a number of threads.
Krige = Callable[[np.ndarray, np.ndarray, int | None], Any]


@dataclass(frozen=True)
class Weighted(Distribution):
    """A mixture of distributions at the same targets. The weights add up to 1."""

    components: Sequence[Any]  # distributions that also have the method `cumulative`
    weights: np.ndarray

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        each = parallel_map(lambda own: own.moments(), self.components, n_jobs=n_jobs)
        means, sds = np.stack(list(each), axis=1)
        # Measuring from the first mean keeps a value exact if all components agree on it.
        mean = means[0] + self.weights @ (means - means[0])
        return mean, np.sqrt(self.weights @ (sds**2 + (means - mean) ** 2))

    def exceedances(self, thresholds: Sequence[float]) -> np.ndarray:
        each = np.array([own.exceedances(thresholds) for own in self.components])
        return (each[0] + np.tensordot(self.weights, each - each[0], 1)).clip(0, 1)

    def quantiles(self, probabilities: Any) -> np.ndarray:
        count = len(self.components[0].quantiles([0.5]))
        parts = slices(count, max(1, _QUANTILES_AT_ONCE // np.size(probabilities))) or [slice(0)]
        return np.concatenate([self.take(part)._bisect(probabilities) for part in parts])

    def crps(self, observed: np.ndarray) -> np.ndarray:
        """Integrate between the components' own quantiles, which spares finding the mixture's."""
        levels = ndtr(np.linspace(-4.5, 4.5, max(24, _CRPS_NODES // len(self.components))))
        scores = np.empty(len(observed))
        for part in slices(len(observed), _QUANTILES_AT_ONCE // _CRPS_NODES):
            own = self.take(part)
            each = [component.quantiles(levels).T for component in own.components]
            nodes = np.sort(np.vstack([*each, observed[part]]), axis=0)
            middles = (nodes[1:] + nodes[:-1]) / 2
            misses = own._cumulative(middles) - (middles > observed[part])
            scores[part] = np.sum(misses**2 * np.diff(nodes, axis=0), axis=0)
        return scores

    def take(self, targets: np.ndarray | slice) -> "Weighted":
        return replace(self, components=[own.take(targets) for own in self.components])

    def _cumulative(self, values: np.ndarray) -> np.ndarray:
        """The probability of at most each of (m, targets) values."""
        below = [own.cumulative(values) for own in self.components]
        return np.tensordot(self.weights, below, 1)

    def _bisect(self, probabilities: Any) -> np.ndarray:
        """Find the quantiles between the lowest and the highest of the components' own."""
        each = np.array([own.quantiles(probabilities).T for own in self.components])
        low, high = each.min(axis=0), each.max(axis=0)

        def reached(values: np.ndarray) -> np.ndarray:
            return self._cumulative(values) >= np.reshape(probabilities, (-1, 1))

        high = np.where(reached(low), low, high)
        for _ in range(32):
            middle = (low + high) / 2
            enough = reached(middle)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return high.T


@dataclass(frozen=True)
class InPieces(Distribution):
    """A distribution at many targets. It is kriged on demand, a piece at a time, to save memory."""

    krige: Krige
    points: np.ndarray
    drift: np.ndarray
    n_jobs: int | None

    @classmethod
    def of(
        cls, krige: Krige, points: np.ndarray, drift: np.ndarray, n_jobs: int | None
    ) -> Distribution:
        """The distribution that `krige` gives, which is computed at once if the targets are few."""
        if len(points) <= _TARGETS_AT_ONCE:
            return krige(points, drift, n_jobs)
        return cls(krige, points, drift, n_jobs)

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        mean, sd = self._gather(lambda own: np.array(own.moments()), "Means")
        return mean, sd

    def exceedances(self, thresholds: Sequence[float]) -> np.ndarray:
        return self._gather(lambda own: own.exceedances(thresholds), "Probabilities")

    def summary(self, thresholds: Sequence[float], n_jobs: int | None = None) -> np.ndarray:
        return self._gather(lambda own: own.summary(thresholds), "Maps")

    def quantiles(self, probabilities: Any) -> np.ndarray:
        return self._gather(lambda own: own.quantiles(probabilities).T, "Quantiles").T

    def take(self, targets: np.ndarray | slice) -> Distribution:
        return self.of(self.krige, self.points[targets], self.drift[targets], self.n_jobs)

    def _gather(self, ask: Callable[[Distribution], np.ndarray], label: str) -> np.ndarray:
        def answer(rows: np.ndarray) -> np.ndarray:
            return ask(self.krige(self.points[rows], self.drift[rows], self.n_jobs))

        pieces = spatial_chunks(self.points, _TARGETS_AT_ONCE // 2)
        return joined(list(parallel_map(answer, pieces, n_jobs=self.n_jobs, label=label)), pieces)


def equal_mixture(
    sets: Sequence[Krige], points: np.ndarray, drift: np.ndarray, n_jobs: int | None
) -> Distribution:
    """The mixture of the distributions that equally likely parameter sets give."""
    return InPieces.of(partial(_krige_each, sets), points, drift, n_jobs)


def _krige_each(
    sets: Sequence[Krige], points: np.ndarray, drift: np.ndarray, n_jobs: int | None
) -> Weighted:
    each = parallel_map(lambda krige: krige(points, drift, n_jobs), sets, n_jobs=n_jobs)
    return Weighted(list(each), np.full(len(sets), 1 / len(sets)))
