"""A kriging model's options, and the two steps of its fit: estimate, then condition."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geostat_assess.errors import (
    InputError,
    require_choice,
    require_count,
    require_positive,
    require_threshold,
)
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.fit.censoring import GaussianSamples, PseudoObservations
from geostat_assess.kriging.fit.joint import FIXED_TRANSFORMS, TRANSFORMS, JointFit
from geostat_assess.kriging.fit.refusals import (
    naming_close_samples,
    require_dense_size,
    require_stable,
)
from geostat_assess.kriging.fit.uncertainty import parameter_sets
from geostat_assess.kriging.fit.variogram import VariogramFitter
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.method_limits import ALL_UP_TO
from geostat_assess.parallel import parallel_map, single_threaded_blas
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.dense import DenseSystem
from geostat_assess.solvers.system import KrigingSystem, Observations
from geostat_assess.solvers.window import WindowSystem
from geostat_assess.variogram.model import Variogram
from geostat_assess.variogram.parameters import Fixed

AUTOMATIC_NEIGHBORS = 64


@dataclass(frozen=True)
class Parameters:
    """The transform and the variogram. They can be held while the samples change."""

    transform: Transform
    variogram: Variogram
    fit: JointFit | None = None


@dataclass(frozen=True)
class Options:
    """The checked arguments of a kriging estimator, other than the drift."""

    variogram: Any
    transform: str | Transform
    neighbors: Any
    radius: float | None
    trend: str
    fixed: Fixed | None
    anisotropy: bool | str
    fit_method: str
    censor_below: float | None
    n_jobs: int | None
    hot_spots_above: float | None = None  # higher values are left to a field of their own

    def __post_init__(self) -> None:
        require_choice("trend", self.trend, ("global", "local"))
        if self.neighbors == "all":
            object.__setattr__(self, "neighbors", None)
        if self.neighbors not in (None, "auto"):
            require_count("neighbors (or None for all)", self.neighbors)
        if self.radius is not None:
            require_positive("radius", self.radius)
        if hasattr(type(self.variogram), "len_rescaled"):
            object.__setattr__(self, "variogram", Variogram.from_gstools(self.variogram))
        if not isinstance(self.variogram, str | list | tuple | Variogram):
            raise InputError(
                "variogram must be 'auto', a family name, a list of them, a Variogram or a GSTools "
                f"model, not {self.variogram!r}."
            )
        if self.censor_below is not None:
            require_threshold(self.censor_below, "censor_below")
        if self.given and self.fixed:
            raise InputError("fixed applies to a variogram to be fitted. Give a family by name.")
        if not isinstance(self.transform, Transform):
            require_choice("transform", self.transform, TRANSFORMS)
        if self.transform == "auto" and (self.given or self.sized):
            object.__setattr__(self, "transform", "none")

    @property
    def given(self) -> Variogram | None:
        """The variogram, if it is not to be fitted."""
        return self.variogram if isinstance(self.variogram, Variogram) else None

    @property
    def sized(self) -> bool:
        """Whether a sill or a nugget is fixed above zero.

        Such a value has a meaning on one scale only, so "auto" then means no transform.
        """
        return any(np.any((self.fixed or {}).get(name)) for name in ("nugget", "partial_sill"))

    @property
    def has_free_parameters(self) -> bool:
        """Whether `estimate` depends on the values."""
        known = isinstance(self.transform, Transform) or self.transform in FIXED_TRANSFORMS
        return not (self.given and known)

    def modelled(self, training: Training) -> Training:
        """The samples as the field is to see them, with any low values or hot spots censored."""
        if self.hot_spots_above is not None:
            training = training.without_hot_spots(self.hot_spots_above)
        return training.censored_up_to(self.censor_below)

    def fitted(
        self, training: Training, like: Parameters | None = None
    ) -> tuple[Parameters, Field]:
        """Estimate the parameters, and condition on the same samples."""
        parameters = self.estimate(training, like)
        start = parameters.fit.pseudo_observations if parameters.fit else None
        field = self.condition(training, parameters, start)
        if self.given or "nugget" in (self.fixed or {}):
            require_stable(field.system, training, parameters.variogram)
        return parameters, field

    def estimate(self, training: Training, like: Parameters | None = None) -> Parameters:
        """Fit whatever of the transform and the variogram is not given.

        The variogram keeps the form of the one in `like`, which is much quicker than choosing one.
        """
        self.window(len(training.locations.points))  # refuses too large a system before the fit
        settings = self.variogram, self.fixed, self.anisotropy, self.fit_method
        fitter = VariogramFitter(training, *settings, n_jobs=self.n_jobs, with_prior=True)
        modelled = self.modelled(training)
        with naming_close_samples(training, self.given):
            fit = JointFit.run(
                modelled, self.transform, self.given, fitter, like.fit if like else None
            )
        return Parameters(fit.transform, fit.variogram, fit)

    def condition(
        self,
        training: Training,
        parameters: Parameters,
        start: PseudoObservations | None = None,
        hidden: np.ndarray | None = None,
    ) -> Field:
        """Condition on the samples, which need not be those that the parameters came from.

        The iteration for the pseudo-observations begins at `start`. The value of a `hidden` row,
        which validation will hold out, affects no pseudo-observation but its own.
        """
        transform = parameters.transform
        variogram = parameters.variogram
        gaussian = GaussianSamples.of(self.modelled(training), transform)
        covariance = variogram.compiled()
        with naming_close_samples(training, self.given):
            if hidden is None:
                observations = gaussian.settle(covariance, start)
            else:
                observations = gaussian.settle_without(covariance, hidden)
            system = self.system(covariance, observations, training)
        return Field(transform, variogram, system, training, training.certain)

    def parameter_set_fields(
        self,
        training: Training,
        parameters: Parameters,
        count: int | None = None,
        adjust: Callable[[Transform], Transform] | None = None,
    ) -> list[Field]:
        """Draw parameter sets for the uncertainty of the fit, and condition a field on each.

        `adjust` changes each drawn transform first.
        """
        fit = parameters.fit
        assert fit is not None
        with single_threaded_blas():
            sets = parameter_sets(fit, self.transform == "normal-score", count)

        def conditioned(drawn: tuple[Transform, Variogram]) -> Field:
            own = Parameters(adjust(drawn[0]) if adjust else drawn[0], drawn[1])
            return self.condition(training, own, fit.pseudo_observations)

        n_jobs = training.workers(self.n_jobs)
        return list(parallel_map(conditioned, sets, n_jobs=n_jobs, label="Parameter sets"))

    def without_nugget(self, field: Field) -> Field:
        """The field without the nugget at the targets. At the samples it remains, as noise."""
        covariance = field.system.covariance
        observations = field.system.observations
        noisy = observations._replace(noise=observations.noise + covariance.nugget)
        system = self.system(covariance.without_nugget(), noisy, field.training)
        return replace(field, system=system)

    def system(
        self, covariance: Covariance, observations: Observations, training: Training
    ) -> KrigingSystem:
        """Kriging from all observations, or in a moving window."""
        window = self.window(len(observations.values))
        if window is None:
            return DenseSystem(covariance, observations)
        return WindowSystem(
            covariance, observations, *window, self.trend == "local", training.factorizers
        )

    def window(self, count: int) -> tuple[int, float] | None:
        """The size and radius of a window among `count` samples, or None if it holds them all."""
        neighbors = count if self.neighbors is None else self.neighbors
        if neighbors == "auto":
            neighbors = count if count <= ALL_UP_TO else AUTOMATIC_NEIGHBORS
        require_dense_size(min(neighbors, count))
        if self.radius is None:
            return None if neighbors >= count else (neighbors, np.inf)
        return neighbors, self.radius
