"""Join two distributions at a level: a focused field's above it, and the plain field's below.

Low concentrations often vary for reasons that have nothing to do with high ones. A focused field
treats the samples up to a level as non-detects, so its transform and variogram suit the
high values. It says nothing about the low ones. Its scores below the level are therefore moved and
stretched, target by target, to the mean and spread that the plain field has there.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import erfcx

from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.samples.locations import likelihood_weights
from geostat_assess.samples.survey import Survey

_CENSORED_SHARE = 2 / 3
_FEWEST_ABOVE, _FEWEST_DISTINCT = 20, 10
_FEWEST_CENSORED = 0.05  # share of the locations
_SCORED_SHARES = [0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]
# The weight of the splice before any held-out sample is seen, and its standard deviation.
_USUAL_WEIGHT, _DOUBT = 0.4, 0.3
_FARTHEST = 8.0  # standard deviations above the level


def splice_level(survey: Survey) -> float | None:
    """The level up to which values are censored, or None if too few lie on either side."""
    known = survey.intervals
    level = float(_quantiles(survey, [_CENSORED_SHARE])[0])
    detected = known.values[~known.censored]
    above = detected[detected > level]
    if len(above) < _FEWEST_ABOVE or len(np.unique(above)) < _FEWEST_DISTINCT:
        return None
    return level if len(detected) - len(above) >= _FEWEST_CENSORED * len(known.low) else None


def splice_weight(plain: Field, focused: Field, level: float) -> float:
    """The share of the splice in its mixture with the plain field, from leave-one-out errors.

    It minimises the Brier score, summed over thresholds from the median upwards, and is drawn
    towards the usual weight as far as the samples leave it uncertain.
    """
    lower, upper = (
        Predictive(own.transform, own.left_out[0], np.sqrt(own.left_out[1]))
        for own in (plain, focused)
    )
    known = plain.training.intervals
    weights = likelihood_weights(plain.training.locations.points)
    thresholds = _quantiles(plain.training, _SCORED_SHARES).tolist()
    alone = lower.exceedances(thresholds)
    errors = np.array([known.exceeding(threshold) for threshold in thresholds]) - alone
    changes = Spliced.of(upper, lower, level).exceedances(thresholds) - alone
    curvature = np.sum(~np.isnan(errors) * changes**2 * weights) + 1e-12
    pulls = np.nansum(changes * errors, axis=0) * weights
    precision = curvature**2 / (np.sum(pulls**2) + 1e-12)
    best = pulls.sum() / curvature
    weight = (best * precision + _USUAL_WEIGHT / _DOUBT**2) / (precision + _DOUBT**-2)
    return float(np.clip(weight, 0, 1))


def joined_transform(upper: Transform, lower: Transform, level: float) -> Piecewise:
    """The `upper` transform above the level, continued below it by the `lower` one."""
    assert isinstance(upper, Piecewise)
    assert isinstance(lower, Piecewise)
    cut = float(upper.cut(level))
    shifted = lower.scores + cut - lower.cut(level)
    below, above = shifted < cut - 1e-9, upper.scores > cut + 1e-9
    values = np.r_[lower.values[below], level, upper.values[above]]
    return Piecewise(upper.kind, values, np.r_[shifted[below], cut, upper.scores[above]])


@dataclass(frozen=True)
class Spliced(Predictive):
    """A focused field's distribution, in which the scores below a level's `cut` are moved.

    A score at the depth d below the cut stands for one at the depth ``offset + stretch * d``, or
    for the level itself if that is negative. So a higher score never gives a lower value.
    """

    level: float = 0.0
    offset: np.ndarray = field(default_factory=lambda: np.empty(0))
    stretch: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, upper: Predictive, lower: Predictive, level: float) -> "Spliced":
        """Splice two distributions at the same targets. Both must have piecewise transforms."""
        (depth, spread), (wanted, wanted_spread) = (_depth(own, level) for own in (upper, lower))
        stretch = wanted_spread / spread
        return cls(
            joined_transform(upper.transform, lower.transform, level),
            upper.mean,
            upper.sd,
            upper.on_samples,
            upper.certain,
            level,
            wanted - stretch * depth,
            stretch,
        )

    @property
    def cut(self) -> float:
        """The score of the level."""
        return float(self.transform.cut(self.level))

    def take(self, targets: np.ndarray | slice) -> "Spliced":
        taken = super().take(targets)
        return replace(taken, offset=self.offset[targets], stretch=self.stretch[targets])

    def scores_of(self, values: np.ndarray | float) -> np.ndarray:
        scores = self.transform.cut(values)
        if np.all(values >= self.level):
            return scores
        depth = (self.cut - scores - self.offset) / self.stretch
        return np.where(values >= self.level, scores, self.cut - depth.clip(0))

    def values_of(self, scores: np.ndarray) -> np.ndarray:
        cut = self.cut
        moved = cut - (self.offset + self.stretch * (cut - scores)).clip(0)
        return self.transform.inverse(np.where(scores > cut, scores, moved))

    def moments_of(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(self.transform, Piecewise)
        cut = self.cut
        mean, sd = self.mean[part], self.sd[part].clip(1e-12)
        offset, stretch = self.offset[part], self.stretch[part]
        border = (cut - mean) / sd
        centre = np.full(len(mean), self.level)
        endless = np.full(len(mean), np.inf)
        above = self.transform.partial_moments(mean, sd, centre, border, endless)
        # Scores that are moved above the cut give the level itself, which adds nothing here.
        stop = border + np.minimum(offset / stretch, 0) / sd
        moved = cut - offset - stretch * (cut - mean)
        below = self.transform.partial_moments(moved, stretch * sd, centre, -endless, stop)
        first, second = np.add(above, below)
        return self.level + first, np.sqrt((second - first**2).clip(0))


def _quantiles(survey: Survey, shares: list[float]) -> np.ndarray:
    """Declustered quantiles of the values and limits. Limits above every detection do not count."""
    known = survey.intervals
    blind = known.censored & (known.high > known.low.max())
    weights = likelihood_weights(survey.locations.points) * (blind.all() | ~blind)
    return np.quantile(known.values, shares, method="inverted_cdf", weights=weights)


def _depth(predictive: Predictive, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of how far a score lies below the level's, given that it does."""
    sd = predictive.sd.clip(1e-6)
    border = ((predictive.transform.cut(level) - predictive.mean) / sd).clip(-_FARTHEST)
    hazard = math.sqrt(2 / math.pi) / erfcx(-border.clip(max=20) / math.sqrt(2))
    depth = border + hazard
    return sd * depth, sd * np.sqrt((1 - hazard * np.minimum(depth, 20)).clip(1e-6))
