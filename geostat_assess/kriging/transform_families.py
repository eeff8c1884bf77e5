"""The transforms that are fitted by likelihood, as functions of a vector of parameters."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.declustering import declustering_weights
from geostat_assess.kriging.piecewise import Piecewise
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import BoxCox, Transform
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.likelihood import Trend
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import SparseWhitener

_KNOT_LEVELS = (0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.96)
_ROUGHNESS = 0.5  # sd of a step in the log slope from knot to knot, beside that of a power law
_POWER = 0.5, 1.0  # mean and sd of that power law's exponent
# Above the last inner knot the exponent may pass below 0, the logarithm, only by about this much.
_TAIL_SLACK = 0.05
_SEGMENT, _SEGMENTS = 0.15, (2, 12)
_FEWEST_DETECTED = 3
_PROBE = 1e-5


class TransformFamily(ABC):
    """Transforms of one set of samples."""

    start: np.ndarray
    bounds: np.ndarray  # (parameters, 2)
    stretch: np.ndarray | None = None  # its product with the parameters is the scores' log scale

    def __init__(self, training: Training) -> None:
        locations = training.locations
        self.detected = ~training.censored_locations[locations.of_row]
        self.shares = training.merged[0]
        self.values, self._locations = training.values, locations
        self._factorizers = training.factorizers
        distinct = len(np.unique(self.values[self.detected]))
        if distinct < _FEWEST_DETECTED and not self.detected.all():
            raise TooLittleData(
                f"Only {distinct} distinct value(s) lie above the detection limit or zero, too "
                "few to fit a transform. Name one, such as 'none' or 'log', or use "
                "IndicatorKriging."
            )

    @abstractmethod
    def transform(self, parameters: np.ndarray) -> Transform:
        """The transform at some parameters."""

    @abstractmethod
    def penalty(self, parameters: np.ndarray) -> float:
        """What the Jacobian and the prior add to the deviance."""

    @abstractmethod
    def gradient(self, parameters: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """The gradient of ``pull @ scores + penalty``."""

    def trend(self, covariance: Covariance, observations: Observations) -> Trend:
        """The drift and covariance under which scores are judged."""
        factorize = self._factorizers.of(observations.points)
        return Trend.fit(factorize(covariance, observations.noise), observations.drift)

    def scores(self, parameters: np.ndarray) -> np.ndarray:
        """The score or limit at each location."""
        return self._locations.average(self._row_scores(parameters), self.shares)

    def _row_scores(self, parameters: np.ndarray) -> np.ndarray:
        return self.transform(parameters).forward(self.values)


class BoxCoxFamily(TransformFamily):
    """The exponent. It is at least 0, since below that the predictive mean does not exist."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self._logarithm = BoxCox.for_values(self.values, self.shares * self.detected)
        self.start, self.bounds = np.array([0.5]), np.array([[0.0, 2.0]])

    def transform(self, parameters: np.ndarray) -> Transform:
        return replace(self._logarithm, exponent=float(parameters[0]))

    def penalty(self, parameters: np.ndarray) -> float:
        return 0.0

    def gradient(self, parameters: np.ndarray, pull: np.ndarray) -> np.ndarray:
        change = self.scores(parameters + _PROBE) - self.scores(parameters - _PROBE)
        return np.array([pull @ change / (2 * _PROBE)])


class SplineFamily(TransformFamily):
    """The log of the slope at knots on quantiles of the samples, linear in the log value between.

    That is a power law from knot to knot, and the prior draws it towards one power law overall,
    so few samples give about a Box-Cox transform. It is evaluated on short straight segments.

    Each sample's term of the likelihood, given the earlier samples, has its declustering weight.
    No transform is exactly right, and without the weights it would be made to fit where samples
    crowd, which is often the hot spots, at the cost of the area that the map is about.
    """

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        base = BoxCox.for_values(self.values, self.shares * self.detected)
        logs, ends = base.forward(self.values), np.array([self.values.min(), self.values.max()])
        knots = _knots(logs[self.detected], logs.min(), logs.max())
        edges = _subdivided(knots)
        self._edges = np.r_[ends[0], base.inverse(edges[1:-1]), ends[1]]
        middles = (edges[1:] + edges[:-1]) / 2
        self._hats = np.column_stack([np.interp(middles, knots, row) for row in np.eye(len(knots))])
        self._widths = np.diff(self._edges) / (base.unit * logs.std())
        self._segment = np.searchsorted(edges[1:-1], logs + 1e-9)  # ties with a knot in any unit
        above_edge = self.values - self._edges[self._segment]
        self._part = above_edge / np.diff(self._edges)[self._segment]
        weights = declustering_weights(self._locations.points)
        self._weights = weights / np.sum(weights**2)  # they add up to the effective sample size
        by_row = self.shares * self.detected * self._weights[self._locations.of_row]
        counts = np.bincount(self._segment, by_row, len(middles))
        self.stretch = counts @ self._hats / counts.sum()
        # The drift takes as many degrees of freedom from the Jacobian as from the residuals.
        self._freedom = max(counts.sum() - training.drift_matrix.shape[1], 1.0)
        self._steps = np.diff(knots)
        self._prior = _prior_precision(self._steps)
        self.start, self.bounds = -knots / 2, np.array([[-200.0, 200.0]] * len(knots))

    def transform(self, parameters: np.ndarray) -> Transform:
        scores = np.r_[0, np.cumsum(self._rises(parameters))]
        centred = scores - np.average(self._row_scores(parameters), weights=self.shares)
        slopes = np.diff(self._edges) / np.diff(scores)
        return Piecewise.with_tails("spline", self._edges, centred, slopes[0], slopes[-1])

    def penalty(self, parameters: np.ndarray) -> float:
        assert self.stretch is not None
        steps, beyond = self._departures(parameters)
        return float(
            beyond**2 + steps @ self._prior @ steps - 2 * self._freedom * self.stretch @ parameters
        )

    def trend(self, covariance: Covariance, observations: Observations) -> Trend:
        whitener = self._factorizers.of(observations.points, 0)(covariance, observations.noise)
        assert isinstance(whitener, SparseWhitener)
        weighted = np.sqrt(self._weights)[:, None] * whitener.entries
        return Trend.fit(replace(whitener, entries=weighted), observations.drift)

    def gradient(self, parameters: np.ndarray, pull: np.ndarray) -> np.ndarray:
        assert self.stretch is not None
        by_row, count = pull[self._locations.of_row] * self.shares, len(self._widths)
        within = np.bincount(self._segment, by_row, count)
        # A segment's rise lifts all higher samples, and its own by their part of it.
        by_rise = within.sum() - within.cumsum()
        by_rise += np.bincount(self._segment, by_row * self._part, count)
        steps, beyond = self._departures(parameters)
        by_step = 2 * self._prior @ steps
        by_step[-1] += 2 * beyond / (_TAIL_SLACK * self._steps[-1])
        gradient = (by_rise * self._rises(parameters)) @ self._hats
        gradient[1:] += by_step
        gradient[:-1] -= by_step
        return gradient - 2 * self._freedom * self.stretch

    def _departures(self, parameters: np.ndarray) -> tuple[np.ndarray, float]:
        """How far each step is from the prior's power law, and the last beyond the logarithm."""
        steps = parameters[1:] - parameters[:-1]
        beyond = min(steps[-1] / self._steps[-1] + 1, 0) / _TAIL_SLACK
        return steps - (_POWER[0] - 1) * self._steps, beyond

    def _rises(self, parameters: np.ndarray) -> np.ndarray:
        return np.exp(self._hats @ parameters) * self._widths

    def _row_scores(self, parameters: np.ndarray) -> np.ndarray:
        rises = self._rises(parameters)
        return (np.cumsum(rises) - rises)[self._segment] + rises[self._segment] * self._part


def _prior_precision(steps: np.ndarray) -> np.ndarray:
    """Of the changes in the log slope over `steps`: one uncertain power law, and roughness."""
    power_law = _POWER[1] ** 2 * np.outer(steps, steps)
    return np.linalg.inv(_ROUGHNESS**2 * np.eye(len(steps)) + power_law)


def _knots(detected: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """The ends, and quantiles of the detected values that stand apart from each other."""
    knots, apart = [lowest], 1e-3 * (highest - lowest)
    for knot in np.quantile(detected, _KNOT_LEVELS):
        if knots[-1] + apart < knot < highest - apart:
            knots.append(knot)
    return np.array([*knots, highest])


def _subdivided(knots: np.ndarray) -> np.ndarray:
    counts = np.ceil(np.diff(knots) / _SEGMENT).clip(*_SEGMENTS).astype(int)
    pieces = map(np.linspace, knots[:-1], knots[1:], counts + 1)
    return np.concatenate([knots[:1], *(piece[1:] for piece in pieces)])
