"""The fields of the default model, their parameter sets, and their mixture at any targets.

The plain field is fitted to all values. A second, focused one treats those up to a level as
non-detects. Usually it is spliced onto the plain field (splice.py), and takes over some of the
parameter sets. If it describes a few hot spots, it is laid over every set (hot_spots.py).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.fit.censoring import GaussianSamples
from geostat_assess.kriging.fit.uncertainty import drawn_transforms, even_normals
from geostat_assess.kriging.mixtures import Weighted
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.sampler import KrigingSampler
from geostat_assess.kriging.transforms.formulas import Identity, Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.method_limits import OWN_VARIOGRAMS_UP_TO, PILOT_ABOVE
from geostat_assess.model.realizations import Sampler, Targets
from geostat_assess.models.auto.hot_spots import (
    Overlaid,
    OverlaidRealizations,
    shorter_tail,
    without_hot_background,
)
from geostat_assess.models.auto.local_scale import LocalScale, Stretch
from geostat_assess.models.auto.sampler import LocalSampler
from geostat_assess.models.auto.splice import Spliced, joined_transform, splice_level, splice_weight
from geostat_assess.parallel import parallel_map

_SETS, _SHARED_SETS = 16, 4
_TRANSFORMS_PER_SHARED_SET = 8


class ParameterSet(NamedTuple):
    """A conditioned field, and the transforms among which its realisations alternate.

    A small survey leaves the variogram uncertain, so each set has its own, with one transform. In a
    large survey all sets share the fitted variogram, and one kriging serves several transforms.
    """

    field: Field
    transforms: Sequence[Transform]


@dataclass(frozen=True)
class Part:
    """A fitted field with its local scale."""

    options: Options
    parameters: Parameters
    field: Field
    scale: LocalScale
    count: int = _SETS  # of parameter sets, which is also its weight in the mixture
    shared: bool = False  # whether its parameter sets share the fitted variogram
    hot_spots: bool = False
    stretch: Callable[[Transform], Transform] | None = None  # as done to the fitted one

    @classmethod
    def of(cls, options: Options, parameters: Parameters, field: Field) -> "Part":
        """Fit a local scale to a field, and stretch the transform for it."""
        if not isinstance(field.transform, Piecewise):
            # A logarithm cannot be stretched, and would turn a large scale into a huge mean.
            linear = isinstance(field.transform, Identity)
            scale = LocalScale.fit(field) if linear else LocalScale.constant()
            return cls(options, parameters, field, scale)
        scale = LocalScale.fit(field)
        stretch = Stretch.of(field, scale)
        parameters = replace(parameters, transform=stretch(parameters.transform))
        start = parameters.fit.pseudo_observations if parameters.fit else None
        field = options.condition(field.training, parameters, start)
        return cls(options, parameters, field, scale, stretch=stretch)

    @property
    def level(self) -> float | None:
        """The level up to which the values are censored, or None for the plain field."""
        return self.options.censor_below

    @property
    def is_spliced(self) -> bool:
        """Whether the low values come from the plain field, through a splice."""
        return self.level is not None and not self.hot_spots

    def draw_sets(self) -> list[ParameterSet]:
        """Draw `count` parameter sets, the same on every call."""
        fit = self.parameters.fit
        if not self.count or fit is None or not self.options.has_free_parameters:
            return [ParameterSet(self.field, [self.field.transform])] * self.count
        if not self.shared:
            arguments = self.field.training, self.parameters, self.count, self.stretch
            fields = self.options.parameter_set_fields(*arguments)
            if self.hot_spots and self.level is not None:
                fields = [without_hot_background(own, self.level) for own in fields]
            return [ParameterSet(own, [own.transform]) for own in fields]
        count = max(self.count * _TRANSFORMS_PER_SHARED_SET, _SETS)
        normals = even_normals(count, fit.family.size if fit.family else 0)
        drawn = drawn_transforms(fit, normals, self.options.transform == "normal-score")
        drawn = list(map(self.stretch, drawn)) if self.stretch else drawn
        return [ParameterSet(self.field, drawn[n :: self.count]) for n in range(self.count)]

    def sampler(
        self,
        own: ParameterSet,
        plain: "Part",
        targets: Targets,
        points: np.ndarray,
        drift: np.ndarray,
        n_jobs: int | None,
    ) -> LocalSampler:
        """Prepare to draw one of this part's parameter sets."""
        field = own.field
        without_nugget = targets.blocks is not None or not targets.nugget
        drawn = self.options.without_nugget(field) if without_nugget else field
        kriging = KrigingSampler(drawn, targets, points, drift, n_jobs, self.is_spliced)
        predictive, transforms = kriging.predictive, own.transforms
        if self.is_spliced:
            sd = np.sqrt(predictive.sd**2 + without_nugget * field.variogram.nugget)
            lower = plain.field.predictive(points, drift, n_jobs)
            predictive = self._spliced(replace(predictive, sd=sd), plain, lower, points)
            transforms = [
                joined_transform(t, lower.transform, predictive.level) for t in transforms
            ]
        variants = [replace(predictive, transform=transform) for transform in transforms]
        modelled = self.options.modelled(field.training)
        scores = [GaussianSamples.of(modelled, t).plain.values for t in own.transforms]
        shifts = scores - GaussianSamples.of(modelled, field.transform).plain.values
        return LocalSampler(kriging, self.scale, points, variants, shifts)

    def scaled(
        self, kriged: Sequence[Predictive], plain: "Part", lower: Predictive, points: np.ndarray
    ) -> list[Predictive]:
        """Apply the local scale, and any splice onto `lower`, to equally likely distributions.

        Each takes another quantile of the scale, so that together they carry its uncertainty. A
        single distribution is used twice.
        """
        factor = self.scale.at(points)
        if self.is_spliced:
            kriged = [self._spliced(own, plain, lower, points) for own in kriged]
        kriged = [*kriged, *kriged] if len(kriged) == 1 else kriged
        scores = ndtri((np.arange(len(kriged)) + 0.5) / len(kriged))
        each = zip(kriged, scores / scores.std(), strict=True)
        return [replace(own, sd=own.sd * factor.quantile(score)) for own, score in each]

    def _spliced(
        self, upper: Predictive, plain: "Part", lower: Predictive, points: np.ndarray
    ) -> Spliced:
        """The splice for the mean local scales. Its sd stays that of `upper`, without a scale."""
        assert self.level is not None
        wider, wider_below = (
            replace(own, sd=own.sd * part.scale.at(points).expected)
            for own, part in ((upper, self), (lower, plain))
        )
        return replace(Spliced.of(wider, wider_below, self.level), sd=upper.sd)


def has_free_spline(options: Options) -> bool:
    """Whether the transform and the variogram are both fitted, as a second field needs."""
    return not (options.given or options.sized) and options.transform in ("auto", "spline")


def fit_parts(options: Options, parameters: Parameters, field: Field) -> list[Part]:
    """The plain part, from its fitted field, and then the focused one if it has any weight."""
    known = field.training.intervals
    shared = len(known.low) > OWN_VARIOGRAMS_UP_TO
    plain = Part.of(options, parameters, field)
    alone = [replace(plain, count=1, shared=True) if shared else plain]
    if not has_free_spline(options):
        return alone
    top = options.hot_spots_above
    # The splice gains about 1%, which in the largest surveys is not worth doubling the time.
    level = splice_level(field.training) if top is None and len(known.low) <= PILOT_ABOVE else top
    if level is None:
        return alone
    focusing = replace(options, censor_below=level, hot_spots_above=None)
    try:
        focused = focusing.fitted(field.training, parameters if top is None else None)
    except TooLittleData:
        if top is not None:  # the background alone would leave the hot spots out of the map
            raise
        return alone
    if top is not None:
        shorten = shorter_tail(focused[1], top)
        parameters = replace(focused[0], transform=shorten(focused[0].transform))
        field = without_hot_background(replace(focused[1], transform=parameters.transform), top)
        hot = Part(
            focusing, parameters, field, LocalScale.constant(), hot_spots=True, stretch=shorten
        )
        return [*alone, replace(hot, count=alone[0].count, shared=shared)]
    # With a variogram of its own, a single set could not show the spread of the parameters.
    total, step = (_SHARED_SETS, 1) if shared else (_SETS, 2)
    count = step * round(splice_weight(field, focused[1], level) * total / step)
    if not count:
        return alone
    common = math.gcd(count, total) if shared else 1
    return [
        replace(plain, count=(total - count) // common, shared=shared),
        replace(Part.of(focusing, *focused), count=count // common, shared=shared),
    ]


def mixture(
    parts: Sequence[Part],
    kriged: Sequence[Sequence[Predictive]],
    lower: Predictive,
    points: np.ndarray,
) -> Weighted:
    """Mix the parts, the plain one first, given some equally likely distributions of each.

    `lower` is the plain field's distribution at the fitted parameters.
    """
    each = [(p, own) for p, own in zip(parts, kriged, strict=True) if p.count]
    scaled = [part.scaled(own, parts[0], lower, points) for part, own in each]
    if parts[-1].hot_spots and (level := parts[-1].level) is not None:
        overlaid = [Overlaid(hot, own, level) for own, hot in zip(*scaled, strict=True)]
        return Weighted(overlaid, np.full(len(overlaid), 1 / len(overlaid)))
    weights = [p.count / len(own) for (p, _), own in zip(each, scaled, strict=True) for _ in own]
    return Weighted([one for own in scaled for one in own], np.divide(weights, sum(weights)))


def kriged_mixture(
    parts: Sequence[Part],
    sets: Sequence[Sequence[ParameterSet]] | None,
    points: np.ndarray,
    drift: np.ndarray,
    n_jobs: int | None,
) -> Weighted:
    """Krige and mix the parts, under their parameter sets or else at the fitted parameters."""
    krige = partial(Field.predictive, points=points, drift=drift, n_jobs=n_jobs)
    lower = krige(parts[0].field)
    if sets is None:
        kriged = [[lower], *([krige(part.field)] for part in parts[1:])]
    else:
        kriged = [list(parallel_map(krige, [s.field for s in own], n_jobs=n_jobs)) for own in sets]
    return mixture(parts, kriged, lower, points)


def mixture_sampler(
    parts: Sequence[Part], sets: Sequence[Sequence[ParameterSet]], number: int, *where: Any
) -> Sampler:
    """The sampler of the parameter set with a number. `where` is passed to `Part.sampler`."""
    pairs = [(part, one) for part, own in zip(parts, sets, strict=True) for one in own]
    if parts[-1].hot_spots and (level := parts[-1].level) is not None:
        both = pairs[number % parts[0].count :: parts[0].count]
        background, hot = (part.sampler(own, parts[0], *where) for part, own in both)
        return lambda streams: OverlaidRealizations(hot(streams), background(streams), level)
    # Spreading each part's sets evenly keeps the parts' shares in any run of realisations.
    places = [(n + 0.5) / part.count for part in parts for n in range(part.count)]
    part, own = pairs[np.argsort(places, kind="stable")[number % len(pairs)]]
    return part.sampler(own, parts[0], *where)
