"""Fit the default transform, a monotone spline.

It is smooth in the body of the distribution, and follows the sample counts in the tails and across
gaps. The parameters are the logarithms of the rises: how much the score increases across each bin
of transforms/knots.py.

Without a prior, their likelihood would be that of the samples' ranks: if k of n independent samples
lie above a knot, the share above it and its interval are those of that count. The prior favours
similar slopes in neighbouring bins. It is weak where bins hold few samples or their slopes clearly
differ, so an extreme value counts merely as the highest, however far out it lies.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats

from geostat_assess.kriging.fit.censoring import GaussianSamples
from geostat_assess.kriging.outliers import top_of_background
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Identity
from geostat_assess.kriging.transforms.knots import Knots, with_tails
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.locations import likelihood_weights
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.descent import descend
from geostat_assess.solvers.propagation import leave_one_out, pull_of_bounds
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import SparseWhitener, Trend

_ROUGHNESS = 0.25  # variance of the change in the log slope over one unit of the scores
_YIELDING = 0.5  # that variance grows by this share of any squared change beyond sampling noise
_LONE_BIN = 9.0  # extra variance of the log slope in a bin that holds a single sample
_POWER = 0.5, 1.0  # mean and sd of the exponent of the power law that the curve is drawn towards
_LEAST_COUNT = 0.25  # an empty bin counts as this many samples, so that its rise stays defined
_LEAST_RISE = 1e-5
_WIDEST_STEP = 3.0
_TOLERANCE = 1e-7


class _Trial(NamedTuple):
    vector: np.ndarray
    deviance: float


class Spline:
    """Fits the spline transform, and draws other splines for the parameter sets."""

    def __init__(self, training: Training) -> None:
        known = training.intervals
        self._knots = knots = Knots.of(known, training.noise == 0)
        self._positions = knots.locate(known)
        self._censored_ends = (
            bool((known.censored & (known.high <= knots.values[0])).any()),
            bool((known.above & (known.low >= knots.values[-1])).any()),
        )
        self._count = len(known.low)
        self._detected = int(np.sum(~known.censored))
        self._weights = likelihood_weights(training.locations.points)
        counts, scores = self._counted(known.censored, known.above)
        self._counted_rises = np.diff(scores)
        self._unit = 1.0
        self._log_rises = np.log(self._counted_rises)
        self._centre = np.average(knots.passed(self._positions.values), 0, self._weights)
        self._level = scores[0] + self._centre @ np.diff(scores)
        self._prior_mean, self._prior = _prior(knots, counts, scores)
        self._precision = np.diag(counts)
        self._least_scores = self._scores_of_hot_spots(known)
        self.transform = self._transform(np.diff(scores))

    @property
    def size(self) -> int:
        """The number of uncertain parameters: one for each bin and each tail."""
        return len(self._log_rises) + 2

    def refit(
        self, gaussian: GaussianSamples, covariance: Covariance, settled: Observations
    ) -> None:
        """Refit the transform, given a covariance and the observations `settled` under it."""
        upward, weight, mean_score = self._pulls(gaussian, covariance, settled)
        low, high = map(self._knots.passed, self._positions)
        rises = np.exp(self._log_rises)
        counts = self._counts(self._weights * weight, (high - low) * rises)
        # The drift takes as many degrees of freedom from the slopes as from the residuals.
        counts *= max(1 - (settled.drift.shape[1] - 1) / max(counts.sum(), 1), 0.1)
        # A pseudo-observation moves with whichever bound of its interval constrains the score.
        values = np.where(gaussian.scores.measured, gaussian.plain.values, settled.values)
        design = low + upward[:, None] * (high - low)
        trend = self._weighted_trend(gaussian.training, covariance, settled)
        residuals = trend.residuals(np.c_[design, values - design @ rises])
        if len(rises):
            self._maximize(residuals.T @ residuals, counts)
            self._lift_hot_spots(mean_score)
        self.transform = self._transform(np.exp(self._log_rises))

    def drawn(self, normals: np.ndarray) -> list[Piecewise]:
        """A transform for each row of (sets, size) standard normals.

        Rises are drawn from gamma distributions, as the gaps between ranked samples are.
        """
        values, vectors = np.linalg.eigh(self._precision)
        root = (vectors / np.sqrt(values)) @ vectors.T
        shapes = 1 / np.sum(root**2, axis=0)
        # The first columns of the normals are the most even, and the highest bins matter most.
        levels = special.ndtr(normals[:, :1:-1] @ root * np.sqrt(shapes))
        factors = special.gammaincinv(shapes, levels)
        rises = np.exp(self._log_rises) * factors / factors.mean(axis=0)
        tails = special.ndtri((stats.rankdata(normals[:, :2], axis=0) - 0.5) / len(normals))
        return list(map(self._transform, rises, tails))

    def _transform(self, rises: np.ndarray, tails: np.ndarray | None = None) -> Piecewise:
        knots = self._knots
        scores = np.interp(knots.positions, knots.edges, np.r_[0, np.cumsum(rises)])
        scores = np.r_[0, np.cumsum(np.diff(scores).clip(_LEAST_RISE * self._unit))]
        scores += self._level - self._centre @ rises
        counts = self._count, self._detected
        return with_tails(knots, scores, self._unit, counts, self._censored_ends, tails)

    def _counts(self, weights: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """The total weight of the samples in each bin.

        A value on a knot counts half on either side. An interval is shared among the bins in
        proportion to its row of `spans`, which has shape (samples, bins).
        """
        edges = self._knots.edges
        positions = self._positions
        point = positions.measured
        bins = (edges.searchsorted(positions.low[point], side) for side in ("left", "right"))
        counts = sum(np.bincount(own, weights[point] / 2, len(edges) + 1) for own in bins)
        return np.asarray(counts)[1:-1] + weights / spans.sum(axis=1).clip(1e-300) @ spans

    def _counted(self, censored: np.ndarray, above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The samples in each bin, and the knots' normal scores by Kaplan and Meier's estimate."""
        knots = self._knots
        low, high = self._positions
        lowest = (high <= knots.edges[0]) & (knots.piles[0] > 0) & ~censored
        highest = (low >= knots.edges[-1]) & (above | (knots.piles[1] > 0)) & ~censored & ~lowest
        weights = self._weights * ~(censored | above | lowest | highest)
        counts = self._counts(weights, knots.passed(high) - knots.passed(low)).clip(_LEAST_COUNT)
        # A non-detect is known to lie below the bins that end above its limit.
        limits = knots.edges.searchsorted(high[censored], "right").clip(1) - 1
        lower = np.bincount(limits, self._weights[censored], len(knots.edges)).cumsum()[:-1]
        lower = lower + self._weights @ lowest + np.cumsum(counts) - counts + 1
        top = 1 - (self._weights @ highest + 1) / (self._weights.sum() + 2)
        shares = top * np.append(np.cumprod((lower / (lower + counts))[::-1])[::-1], 1)
        return counts, special.ndtri(shares)

    def _pulls(
        self, gaussian: GaussianSamples, covariance: Covariance, settled: Observations
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The two results of `pull_of_bounds` at each location, and the mean of the scores.

        It also stores the standard deviation of the scores in `_unit`.
        """
        upward, weight = np.zeros(self._count), np.ones(self._count)
        scores, variances = settled.values, np.zeros(self._count)
        if (bounded := ~gaussian.scores.measured).any():
            whitener = gaussian.training.factorizers.of(settled.points)(covariance, settled.noise)
            trend = Trend.fit(whitener, settled.drift)
            mean, variance = leave_one_out(trend, settled, covariance.sill)
            arrays = mean, variance, *gaussian.finite_bounds(covariance.sill)
            upward[bounded], weight[bounded] = pull_of_bounds(*(a[bounded] for a in arrays))
            gain = variance / (variance + settled.noise)
            scores, variances = mean + gain * (scores - mean), gain * settled.noise
            low, high = self._positions
            one_sided = [
                gaussian.scores.censored | (high <= self._knots.edges[0]),
                gaussian.scores.above | (low >= self._knots.edges[-1]),
            ]
            upward = np.select(one_sided, [1, 0], upward)
            weight[bounded & (one_sided[0] | one_sided[1])] = 0
        centre = float(np.average(scores, weights=self._weights))
        self._unit = np.average((scores - centre) ** 2 + variances, weights=self._weights) ** 0.5
        return upward, weight, centre

    def _scores_of_hot_spots(self, known: Intervals) -> np.ndarray:
        """The normal scores of the knots above the background, by rank; -inf for the others."""
        top = top_of_background(known)
        edges = self._knots.edges
        low, high = self._positions
        if top is None:
            return np.full(len(edges), -np.inf)
        weights = self._weights * ~known.censored / self._weights.sum()
        higher = (low > edges[:, None]) / 2 + (low >= edges[:, None]) / 2
        scores = -special.ndtri((higher @ weights).clip(0.25 / self._count))
        return np.where(edges >= high[known.values <= top].max(), scores, -np.inf)

    def _lift_hot_spots(self, mean_score: float) -> None:
        """Make hot spots no more common than they are among the samples.

        Where a wide gap sets them apart, they have a source of their own. The likelihood would draw
        their scores towards those of the background around them, and so spread them over the map.
        """
        rises = np.exp(self._log_rises)
        scores = self._level - self._centre @ rises + np.r_[0, np.cumsum(rises)]
        lifts = (mean_score + self._unit * self._least_scores - scores).clip(0)
        self._log_rises = np.log(rises + np.diff(np.maximum.accumulate(lifts)))

    def _weighted_trend(
        self, training: Training, covariance: Covariance, settled: Observations
    ) -> Trend:
        """Fit the trend with each sample's likelihood term weighted for declustering.

        No Gaussian field is exactly right. Without the weights, the transform would fit best where
        samples are dense, which is often at hot spots, at the cost of the rest of the map.
        """
        whitener = training.factorizers.of(settled.points, 0)(covariance, settled.noise)
        assert isinstance(whitener, SparseWhitener)
        return Trend.fit(whitener.weighted(self._weights), settled.drift)

    def _maximize(self, products: np.ndarray, counts: np.ndarray) -> None:
        """Find the most probable log rises, and their precision.

        The residuals are linear in the rises, so the cross-`products` of their columns are enough.
        """
        lacking = (_LEAST_COUNT - counts).clip(0) + _LEAST_COUNT / 10
        gram = products[:-1, :-1]
        counts = counts + lacking
        cross = products[-1, :-1] + lacking / (self._unit * self._counted_rises)

        def evaluate(logs: np.ndarray) -> _Trial:
            rises = np.exp(logs)
            away = logs - self._prior_mean
            squares = rises @ (gram @ rises + 2 * cross) + away @ self._prior @ away
            return _Trial(logs, float(squares - 2 * counts @ logs))

        def derivatives(trial: _Trial) -> tuple[np.ndarray, np.ndarray]:
            rises = np.exp(trial.vector)
            away = trial.vector - self._prior_mean
            pull = rises * (gram @ rises + cross)
            curvature = gram * np.outer(rises, rises) + np.diag(counts) + self._prior
            return 2 * (pull - counts + self._prior @ away), 2 * curvature

        bounds = self._log_rises[:, None] + [-_WIDEST_STEP, _WIDEST_STEP]
        best = descend(evaluate(self._log_rises), evaluate, derivatives, bounds, _TOLERANCE)
        self._log_rises = best.vector
        self._precision = derivatives(best)[1] / 2


def _prior(knots: Knots, counts: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prior mean and precision of the log rises. It leaves their common factor free."""
    if not len(counts):
        return counts, np.empty((0, 0))
    log_widths = np.log(np.diff(knots.edges))
    middles = (knots.edges[1:] + knots.edges[:-1]) / 2 * (not isinstance(knots.axis, Identity))
    seen = np.diff(np.log(np.diff(scores)) - log_widths)
    plain = (seen**2 - 2 / counts[1:] - 2 / counts[:-1]).clip(0)
    variances = _ROUGHNESS * (scores[2:] - scores[:-2]) / 2 + _YIELDING * plain
    steps = np.diff(np.eye(len(counts)), axis=0)
    covariance = np.diag(variances) + steps * (_LONE_BIN / counts**2) @ steps.T
    covariance += _POWER[1] ** 2 * np.outer(np.diff(middles), np.diff(middles))
    precision = steps.T @ linalg.solve(covariance, steps) if len(steps) else np.zeros((1, 1))
    return log_widths + (_POWER[0] - 1) * middles, precision
