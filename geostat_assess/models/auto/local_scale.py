"""A factor on the kriging error that follows the landscape: small on plains, large in hills.

One variogram gives the same error everywhere. The leave-one-out errors show where it is too large
or too small. The logarithm of the factor is a smooth random field, held on a coarse lattice, and is
fitted to those errors by Laplace's approximation. Each realisation draws its own factor, so the
interval of a zone also allows for how little its few samples say about its roughness.

A varying factor gives the scores heavier tails than the transform was fitted for. A `Stretch` of
the transform undoes that, so the factor moves probability between places but adds none.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from geostat_assess.kriging.field import Field
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.model.realizations import Streams
from geostat_assess.samples.locations import declustering_weights
from geostat_assess.solvers.compiled import compiled

_FEWEST_NODES, _MOST_NODES = 100, 800
_RANGE = 0.4  # of the survey's width
# The prior of the log factor's standard deviation: its median, and its own spread on a log scale.
_USUAL_SPREAD, _DOUBT = 0.8, 0.3
_TRIED_SPREADS = 2.0 ** np.array([-2, -1, 0, 1])
_FEW_ERRORS = 50  # with this many errors, the prior variance is halved
_FREEDOM = 12  # of Student's distribution, so that one wild error does not set a region's scale
_INDEPENDENCE = 0.7  # neighbours enter each other's errors, so an error counts as less than one
_MODES = 128
_REFINEMENT = 3
_MATCHED_SAMPLES = 1_500
_MATCHED_RARITY = 4.5  # normal scores; farther out, the stretch goes on as a straight line
_LIMIT = 3.0  # of the log factor


class Lattice(NamedTuple):
    """Square cells whose corners cover the samples."""

    origin: np.ndarray
    step: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, points: np.ndarray, nodes: int) -> "Lattice":
        sides = np.ptp(points, axis=0)
        step = max(math.sqrt(sides.prod() / nodes), 4 * sides.max() / nodes) or 1.0
        columns, rows = np.ceil(sides / step + 1e-6).astype(int) + 1
        centre = points.min(axis=0) + sides / 2
        origin = centre - step * (np.array([columns, rows]) - 1) / 2
        return cls(origin, step, (int(columns), int(rows)))

    def positions(self, points: np.ndarray) -> np.ndarray:
        """The (2, m) positions of (m, 2) points, counted in cells."""
        return np.array(((points - self.origin) / self.step).T, np.float32, order="C")

    def weights(self, points: np.ndarray) -> sparse.csr_array:
        """The (points, nodes) matrix that interpolates from the nodes."""
        positions = ((points - self.origin) / self.step).clip(0, np.array(self.shape) - 1.001)
        corners = positions.astype(int)[:, None] + np.array(list(np.ndindex(2, 2)))
        shares = np.prod(1 - np.abs(corners - positions[:, None]), axis=2)
        nodes = corners @ [self.shape[1], 1]
        entries = shares.ravel(), nodes.ravel(), np.arange(0, shares.size + 1, 4)
        return sparse.csr_array(entries, (len(points), math.prod(self.shape)))


@dataclass(frozen=True)
class LocalScale:
    """The log factor at the nodes: `centre`, plus a standard normal times each of the `modes`.

    The factor's mean over the samples is 1, so the variogram still sets the usual error.
    """

    origin: np.ndarray
    step: float
    centre: np.ndarray  # (columns, rows)
    modes: np.ndarray  # (modes, columns, rows)

    @classmethod
    def fit(cls, field: Field) -> "LocalScale":
        """Fit the factor to a field's leave-one-out errors."""
        points, values, _, noise = field.system.observations
        mean, variance = field.left_out
        lattice = Lattice.around(points, int(np.clip(len(points), _FEWEST_NODES, _MOST_NODES)))
        weights = lattice.weights(points)
        errors = _Errors((values - mean) ** 2 / (variance + noise), variance / (variance + noise))
        centre, root = _posterior(lattice, weights, errors)
        modes = root @ np.random.default_rng(0).standard_normal((len(root), _MODES)) / _MODES**0.5
        # The parameter sets already carry the uncertainty of the usual error.
        factors = np.exp(weights @ centre)
        modes -= (weights.T @ factors / factors.sum()) @ modes
        shaped = np.array(modes.T.reshape(-1, *lattice.shape), np.float32, order="C")
        scale = cls(lattice.origin, lattice.step, centre.reshape(lattice.shape), shaped)
        level = math.log(scale.at(points).expected.mean())
        neutral = -np.sum(modes**2, axis=1) / 2  # at which the factor's mean is 1
        centre = neutral + _relevance(field, lattice) * (centre - level - neutral)
        return cls(lattice.origin, lattice.step, centre.reshape(lattice.shape), shaped)

    @classmethod
    def constant(cls) -> "LocalScale":
        """A factor of 1 everywhere."""
        return cls(np.zeros(2), 1.0, np.zeros((2, 2)), np.zeros((1, 2, 2), np.float32))

    def positions(self, points: np.ndarray) -> np.ndarray:
        """The positions of (m, 2) points on the lattice, as `draw` takes them."""
        return Lattice(self.origin, self.step, self.centre.shape).positions(points)

    def at(self, points: np.ndarray) -> "LogFactor":
        """The distribution of the log factor at (m, 2) points."""
        positions = self.positions(points)
        return LogFactor(
            interpolate(self.centre.astype(np.float32), *positions).astype(float),
            interpolate(self._sd, *(positions * np.float32(_REFINEMENT))).astype(float),
        )

    def draw(self, positions: np.ndarray, streams: Streams) -> np.ndarray:
        """A log factor from each stream: (streams, targets)."""
        drawn = np.empty((len(streams), positions.shape[1]), np.float32)
        modes = self.modes.reshape(len(self.modes), -1)
        for row, stream in zip(drawn, streams, strict=True):
            nodes = stream.standard_normal(len(modes), np.float32) @ modes
            row[:] = interpolate(nodes.reshape(self.centre.shape) + self._centre32, *positions)
        return drawn

    def __reduce__(self) -> tuple:
        """Leave out the cached arrays, or a cluster would take the model for a changed one."""
        return type(self), (self.origin, self.step, self.centre, self.modes)

    @cached_property
    def _centre32(self) -> np.ndarray:
        return self.centre.astype(np.float32)

    @cached_property
    def _sd(self) -> np.ndarray:
        """The standard deviation on a finer lattice, since it dips between the nodes."""
        shape = (np.array(self.centre.shape) - 1) * _REFINEMENT + 1
        positions = np.indices(shape, np.float32).reshape(2, -1) / np.float32(_REFINEMENT)
        each = [interpolate(mode, *positions) for mode in self.modes]
        return np.linalg.norm(each, axis=0).reshape(shape)


class LogFactor(NamedTuple):
    """The normal distribution of the factor's logarithm at some targets."""

    mean: np.ndarray
    sd: np.ndarray

    @property
    def expected(self) -> np.ndarray:
        """The mean of the factor itself."""
        return np.exp(self.mean + self.sd**2 / 2)

    def quantile(self, normal_score: float) -> np.ndarray:
        """The factor at this many standard deviations from the mean of its logarithm."""
        return np.exp(self.mean + normal_score * self.sd)


@dataclass(frozen=True)
class Stretch:
    """Moves each of the scores `before` to the score `after`, which is as rare under the scale."""

    before: np.ndarray
    after: np.ndarray

    @classmethod
    def of(cls, field: Field, scale: LocalScale) -> "Stretch":
        """Match the leave-one-out distributions, averaged over the area, with and without it."""
        points = field.system.observations.points
        some = slice(None, None, -(-len(points) // _MATCHED_SAMPLES))
        weights = declustering_weights(points)[some]
        mean, sd = field.left_out[0][some], np.sqrt(field.left_out[1][some])
        sd = sd.clip(max=3 * field.variogram.sill**0.5)  # of the only sample of a category
        centre = np.average(mean, weights=weights)
        spread = np.average((mean - centre) ** 2 + sd**2, weights=weights) ** 0.5
        scores = centre + spread * np.sinh(np.linspace(-3.6, 3.6, 73))
        factor = scale.at(points[some])
        nodes, shares = np.polynomial.hermite_e.hermegauss(5)

        def rarities(sds: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
            """The normal score of the share of the area below each of the scores."""
            signed = np.sign(scores - centre + 1e-12 * spread)
            tails = [
                ndtr(signed[:, None] * (mean - scores[:, None]) / own) @ weights for own in sds
            ]
            tail = shares @ tails / weights.sum() / shares.sum()
            return -signed * ndtri(tail.clip(1e-300, 1 - 1e-15))

        plain = rarities([sd], np.ones(1))
        scaled = rarities([sd * factor.quantile(node) for node in nodes], shares)
        kept = np.abs(plain) < _MATCHED_RARITY
        return cls(scores[kept], np.interp(plain[kept], scaled, scores))

    def __call__(self, transform: Transform) -> Transform:
        """The stretched transform. Only a piecewise one can be stretched."""
        if not isinstance(transform, Piecewise):
            return transform
        before, after = self.before, self.after
        inner = before[(before > transform.scores[0]) & (before < transform.scores[-1])]
        # The outer pieces are long, so they need knots of their own to bend at.
        outer = inner[(inner < transform.scores[1]) | (inner > transform.scores[-2])]
        scores = np.union1d(transform.scores, outer[::2])
        slopes = np.diff(after)[[0, -1]] / np.diff(before)[[0, -1]]
        beyond = slopes[0] * (scores - before[0]).clip(max=0) + slopes[1] * (
            scores - before[-1]
        ).clip(0)
        moved = np.interp(scores, before, after) + beyond
        moved += 1e-9 * (scores - scores.mean())  # keeps the knots apart
        return replace(transform, values=transform.inverse(scores), scores=moved)


class _Errors(NamedTuple):
    """Squared standardised leave-one-out errors, and the part of their variance that is scaled.

    The rest of the variance is measurement error, or the vagueness of a non-detect.
    """

    squares: np.ndarray
    scaled: np.ndarray

    def likelihood(self, log_factors: np.ndarray) -> tuple[float, np.ndarray]:
        """The log likelihood, and its derivative by each log factor."""
        part = self.scaled * np.exp(2 * log_factors.clip(-_LIMIT, _LIMIT))
        variance = part + 1 - self.scaled
        ratio = self.squares / variance / (_FREEDOM - 2)
        total = -np.sum(np.log(variance) + (_FREEDOM + 1) * np.log1p(ratio)) / 2
        slopes = part / variance * ((_FREEDOM + 1) * ratio / (1 + ratio) - 1)
        return _INDEPENDENCE * float(total), _INDEPENDENCE * slopes

    @property
    def information(self) -> np.ndarray:
        """Fisher's information of each error about its log factor."""
        return _INDEPENDENCE * 2 * _FREEDOM / (_FREEDOM + 3) * self.scaled**2


def _relevance(field: Field, lattice: Lattice) -> np.ndarray:
    """How much the leave-one-out errors say about the error at each node, from 0 to 1.

    They show the roughness between neighbouring samples. In a wide gap, most of the error comes
    from longer distances, which they do not show.
    """
    nodes = lattice.origin + lattice.step * np.array(list(np.ndindex(lattice.shape)))
    drift = np.tile(field.system.observations.drift.mean(axis=0), (len(nodes), 1))
    variances = field.system.predict(nodes, drift, 1)[1]
    tested = 2 * np.quantile(field.left_out[1], 0.9)
    return tested / np.maximum(variances, tested)


def _posterior(
    lattice: Lattice, weights: sparse.csr_array, errors: _Errors
) -> tuple[np.ndarray, np.ndarray]:
    """The most probable log factor at the nodes, and a square root of its covariance.

    In the basis used here, the prior and the information are both diagonal, so trying several
    prior spreads costs little. The spread that is used is their mean, weighted by the evidence.
    """
    nodes = np.array(list(np.ndindex(lattice.shape)))
    width = math.sqrt(math.prod(lattice.shape))
    prior_root = linalg.cholesky(np.exp(-cdist(nodes, nodes) / (_RANGE * width)), lower=True)
    information = weights.T @ sparse.diags_array(errors.information) @ weights
    gains, rotation = linalg.eigh(prior_root.T @ (information @ prior_root), driver="evd")
    basis = prior_root @ rotation

    def most_probable(spread: float) -> tuple[np.ndarray, float]:
        amounts = np.zeros(len(gains))
        for _ in range(20):
            total, slopes = errors.likelihood(weights @ (basis @ amounts))
            step = (basis.T @ (weights.T @ slopes) - amounts / spread**2) / (gains + spread**-2)
            amounts += 0.7 * step
            if np.abs(basis @ step).max() < 0.01:
                break
        penalty = amounts @ amounts / spread**2 + np.log1p(gains.clip(0) * spread**2).sum()
        return amounts, total - penalty / 2

    # Few errors cannot show a local scale, and a guessed one would only fatten the tails.
    # A non-detect says too little to count here.
    count = np.sum(errors.scaled**2) * min(np.sum(errors.scaled > 0.8) / _FEW_ERRORS, 1) ** 2
    usual = _USUAL_SPREAD * math.sqrt(count / (count + _FEW_ERRORS)) + 1e-6
    evidence = [most_probable(usual * tried)[1] for tried in _TRIED_SPREADS]
    logs = np.log(np.geomspace(_TRIED_SPREADS[0], _TRIED_SPREADS[-1], 25))
    fitted = np.polyval(np.polyfit(np.log(_TRIED_SPREADS), evidence, 3), logs)
    curve = fitted - (logs / _DOUBT) ** 2 / 2
    spread = usual * math.exp(np.average(logs, weights=np.exp(curve - curve.max())))
    return basis @ most_probable(spread)[0], basis / np.sqrt(gains + spread**-2)


@compiled
def interpolate(table: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Bilinear interpolation at fractional indices. Beyond the table, its edge continues."""
    found = np.empty(len(first), table.dtype)
    last_i, last_j = table.shape[0] - 1, table.shape[1] - 1
    for target in range(len(first)):
        a, b = min(max(first[target], 0), last_i), min(max(second[target], 0), last_j)
        i, j = np.uint64(min(int(a), last_i - 1)), np.uint64(min(int(b), last_j - 1))
        one = np.uint64(1)
        low = table[i, j] + (b - j) * (table[i, j + one] - table[i, j])
        high = table[i + one, j] + (b - j) * (table[i + one, j + one] - table[i + one, j])
        found[target] = low + (a - i) * (high - low)
    return found
