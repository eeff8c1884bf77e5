"""The plain and the focused field of the default model, and their mixture at any targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.fit.censoring import GaussianSamples
from geostat_assess.kriging.fit.uncertainty import drawn_transforms, even_normals
from geostat_assess.kriging.mixtures import Weighted
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.sampler import KrigingSampler
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.method_limits import ALL_UP_TO
from geostat_assess.model.realizations import Targets
from geostat_assess.models.auto.local_scale import LocalScale
from geostat_assess.models.auto.sampler import LocalSampler
from geostat_assess.models.auto.splice import Spliced, joined_transform
from geostat_assess.parallel import parallel_map

_TRANSFORMS_PER_SET = 8


class ParameterSet(NamedTuple):
    """A conditioned field, and the transforms among which its realisations alternate.

    A small survey leaves the variogram uncertain, so each set has its own, with one transform. In a
    large survey all sets share the fitted variogram, and one kriging serves several transforms.
    """

    field: Field
    transforms: Sequence[Transform]


@dataclass(frozen=True)
class Part:
    """A fitted field with its local scale. A focused one has the `level` at which it is spliced."""

    options: Options
    parameters: Parameters
    field: Field
    scale: LocalScale
    count: int  # of parameter sets, which is also its weight in the mixture

    @property
    def level(self) -> float | None:
        """The level up to which the values are censored, or None for the plain field."""
        return self.options.censor_below

    @property
    def is_large(self) -> bool:
        """Whether the samples are so many that the uncertainty of the variogram is negligible."""
        return len(self.field.training.locations.points) > ALL_UP_TO

    def draw_sets(self) -> list[ParameterSet]:
        """Draw `count` parameter sets, the same on every call."""
        fit = self.parameters.fit
        if not self.count or fit is None or not self.options.has_free_parameters:
            return [ParameterSet(self.field, [self.field.transform])] * self.count
        if not self.is_large:
            training = self.field.training
            fields = self.options.parameter_set_fields(training, self.parameters, self.count)
            return [ParameterSet(own, [own.transform]) for own in fields]
        normals = even_normals(
            self.count * _TRANSFORMS_PER_SET, fit.family.size if fit.family else 0
        )
        transforms = drawn_transforms(fit, normals, self.options.transform == "normal-score")
        return [ParameterSet(self.field, transforms[n :: self.count]) for n in range(self.count)]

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
        kriging = KrigingSampler(drawn, targets, points, drift, n_jobs, self.level is not None)
        predictive = kriging.predictive
        if self.level is not None:
            sd = np.sqrt(predictive.sd**2 + without_nugget * field.variogram.nugget)
            lower = plain.field.predictive(points, drift, n_jobs)
            predictive = self._spliced(replace(predictive, sd=sd), plain, lower, points)
        variants = [replace(predictive, transform=self._whole(t, plain)) for t in own.transforms]
        modelled = field.training.censored_up_to(self.level)
        scores = [GaussianSamples.of(modelled, t).plain.values for t in own.transforms]
        shifts = scores - GaussianSamples.of(modelled, field.transform).plain.values
        return LocalSampler(kriging, self.scale, points, variants, shifts)

    def scaled(
        self,
        kriged: Sequence[Predictive],
        plain: "Part",
        lower: Predictive,
        points: np.ndarray,
    ) -> list[Predictive]:
        """Apply the local scale and the splice to equally likely distributions of this field.

        Each takes another quantile of the scale, so that together they carry its uncertainty. One
        distribution is used twice. `lower` is that of the plain field at the fitted parameters.
        """
        factor = self.scale.at(points)
        if self.level is not None:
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
        scaled = (
            replace(own, sd=own.sd * part.scale.at(points).expected)
            for own, part in ((upper, self), (lower, plain))
        )
        return replace(Spliced.of(*scaled, self.level), sd=upper.sd)

    def _whole(self, transform: Transform, plain: "Part") -> Transform:
        """One of this part's transforms, continued below any level by the plain field's."""
        if self.level is None:
            return transform
        assert isinstance(transform, Piecewise)
        assert isinstance(plain.field.transform, Piecewise)
        return joined_transform(transform, plain.field.transform, self.level)


def mixture(
    parts: Sequence[Part],
    kriged: Sequence[Sequence[Predictive]],
    lower: Predictive,
    points: np.ndarray,
) -> Weighted:
    """Mix the parts, the plain one first, given some equally likely distributions of each."""
    components: list[Predictive] = []
    weights: list[float] = []
    for part, own in zip(parts, kriged, strict=True):
        if part.count:
            scaled = part.scaled(own, parts[0], lower, points)
            components += scaled
            weights += [part.count / len(scaled)] * len(scaled)
    return Weighted(components, np.divide(weights, sum(weights)))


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
