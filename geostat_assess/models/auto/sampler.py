"""Realisations of one parameter set: kriging errors times a local scale, spliced if need be."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from geostat_assess.kriging.field import Predictive
from geostat_assess.kriging.sampler import KrigingSampler
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.model.realizations import Realizations, Streams
from geostat_assess.models.auto.local_scale import LocalScale, interpolate
from geostat_assess.models.auto.splice import Spliced

# The table of means over the nugget has these log factors, and this many scores.
_LOG_FACTORS = np.linspace(-2.6, 1.6, 22)  # it includes 0
_SCORES = 768
_REACH = 7.0  # standard deviations of the field
_GOLDEN = (5**0.5 - 1) / 2


class LocalSampler:
    """Draws realisations, each under one of some `variants` of the transform.

    A variant is the distribution at the targets under its transform. Its row of `shifts` says how
    much that transform changes the samples' scores.
    """

    def __init__(
        self,
        kriging: KrigingSampler,
        scale: LocalScale,
        points: np.ndarray,
        variants: Sequence[Predictive],
        shifts: np.ndarray,
    ) -> None:
        self.targets = kriging.targets
        self.variants = variants
        self.nugget_sd = kriging.nugget**0.5
        self._kriging = kriging
        self._scale = scale
        self._positions = scale.positions(points)
        self._shifts = shifts
        self._tables: dict[tuple[int, float, float], np.ndarray] = {}

    def __call__(self, streams: Streams) -> "ScaledErrors":
        chosen = np.array([stream.integers(len(self.variants)) for stream in streams])
        errors = self._kriging.errors(streams, self._shifts[chosen])
        log_factors = self._scale.draw(self._positions, streams)
        errors *= np.exp(log_factors)
        return ScaledErrors(self, chosen, errors, log_factors)

    @cached_property
    def scores(self) -> np.ndarray:
        """The scores at which a `nugget_table` is given."""
        mean = self.variants[0].mean
        reach = _REACH * self._kriging.sill**0.5
        return np.linspace(mean.min() - reach, mean.max() + reach, _SCORES)

    def nugget_table(self, variant: int, low: float, high: float) -> np.ndarray:
        """The mean over the nugget of a variant's clipped values, by score and log factor."""
        key = variant, low, high
        if key not in self._tables:
            transform = self.variants[variant].transform
            transform = (
                transform.clipped(low, high) if isinstance(transform, Piecewise) else transform
            )
            scores, logs = (
                a.ravel() for a in np.meshgrid(self.scores, _LOG_FACTORS, indexing="ij")
            )
            means = transform.moments(scores, (self.nugget_sd * np.exp(logs)).clip(1e-100))[0]
            self._tables[key] = means.reshape(len(self.scores), -1)
        return self._tables[key]

    @cached_property
    def even_nuggets(self) -> np.ndarray:
        """A nugget for each target, such that any run of targets holds an even sample of them."""
        levels = (np.arange(len(self.targets.table)) * _GOLDEN + 0.5) % 1
        return (self.nugget_sd * ndtri(levels.clip(1e-9))).astype(np.float32)


class ScaledErrors(Realizations):
    """Realisations as errors on the transformed scale, with the variant and scale of each."""

    def __init__(
        self, sampler: LocalSampler, chosen: np.ndarray, errors: np.ndarray, log_factors: np.ndarray
    ) -> None:
        self.targets = sampler.targets
        self._sampler = sampler
        self._chosen = chosen
        self._errors = errors
        self._log_factors = log_factors

    def values(self) -> np.ndarray:
        return self._by_variant(lambda own, rows: own.values(self._errors[rows]), float)

    def above(self, threshold: float) -> np.ndarray:
        return self._by_variant(lambda own, rows: self._errors[rows] > own.margin(threshold), bool)

    def shares(self, threshold: float) -> np.ndarray:
        """The share of the ground at each target that exceeds, once the nugget is added."""

        def gaps(own: Predictive, rows: np.ndarray | slice) -> np.ndarray:
            return self._errors[rows] - own.margin(threshold).astype(np.float32)

        gap = self._by_variant(gaps, np.float32)
        gap *= np.exp(-self._log_factors) / np.float32(max(self._sampler.nugget_sd, 1e-15))
        return ndtr(gap, out=gap)

    def block_sums(self, count: int) -> np.ndarray:
        return Realizations(self.targets, self.means_over_nugget()).block_sums(count)

    def means_over_nugget(self, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
        """The (realisations, targets) means over the nugget of the values, within two bounds."""
        return np.array([self._mean(row, low, high) for row in range(len(self._errors))])

    def _mean(self, row: int, low: float, high: float) -> np.ndarray:
        sampler = self._sampler
        variant = sampler.variants[self._chosen[row]]
        scores = variant.mean + self._errors[row]
        logs = self._log_factors[row]
        low = variant.level if isinstance(variant, Spliced) else low
        means = interpolate(
            sampler.nugget_table(self._chosen[row], low, high),
            (scores - sampler.scores[0]) / (sampler.scores[1] - sampler.scores[0]),
            (logs - _LOG_FACTORS[0]) / (_LOG_FACTORS[1] - _LOG_FACTORS[0]),
        )
        if isinstance(variant, Spliced):
            # Below the level each target has its own transform, so no table serves. The values
            # there are bounded, and an even sample of the nugget within a block averages them.
            values = variant.values_of(scores + np.exp(logs) * sampler.even_nuggets)
            means += np.minimum(values - low, 0)
        return means

    def _by_variant(
        self, ask: Callable[[Predictive, np.ndarray | slice], np.ndarray], kind: type
    ) -> np.ndarray:
        variants = self._sampler.variants
        if len(variants) == 1:
            return ask(variants[0], slice(None))
        found: np.ndarray = np.empty(self._errors.shape, kind)
        for number in np.unique(self._chosen):
            rows = np.flatnonzero(self._chosen == number)
            found[rows] = ask(variants[number], rows)
        return found
