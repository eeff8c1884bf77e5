"""A kriging model's options, checked, and the two steps of its fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from geostat_assess.errors import InputError, require_choice, require_count, require_positive
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.fitting import TRANSFORMS, fit_parameters
from geostat_assess.kriging.outliers import Caps, screen_outliers
from geostat_assess.kriging.selection import VariogramFitter, require_dense_size
from geostat_assess.kriging.stability import require_stable, too_close
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import Transform
from geostat_assess.solvers.dense import DenseSystem
from geostat_assess.solvers.system import KrigingSystem, Observations
from geostat_assess.solvers.whitening import SingularCovariance
from geostat_assess.solvers.window import WindowSystem
from geostat_assess.variogram.model import Variogram
from geostat_assess.variogram.parameters import Fixed

_ALL_UP_TO, _AUTOMATIC_NEIGHBORS = 1_000, 64
_FEW_SAMPLES = 30


@dataclass(frozen=True)
class Parameters:
    """What is estimated from the values, and can then be held while the samples change."""

    transform: Transform
    variogram: Variogram
    caps: Caps = field(default_factory=Caps)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Recipe:
    """The arguments of the estimators, other than the drift."""

    variogram: Any
    transform: str | Transform
    neighbors: Any
    radius: float | None
    trend: str
    fixed: Fixed | None
    anisotropy: bool | str
    fit_method: str
    n_jobs: int | None

    def __post_init__(self) -> None:
        require_choice("trend", self.trend, ("global", "local"))
        if self.neighbors not in (None, "auto"):
            require_count("neighbors", self.neighbors)
        if self.radius is not None:
            require_positive("radius", self.radius)
        if hasattr(type(self.variogram), "len_rescaled"):
            object.__setattr__(self, "variogram", Variogram.from_gstools(self.variogram))
        if not isinstance(self.variogram, str | list | tuple | Variogram):
            raise InputError(
                "variogram must be 'auto', a family name, a list of them, a Variogram or a GSTools "
                f"model, not {self.variogram!r}."
            )
        if self.given and self.fixed:
            raise InputError("fixed applies to a variogram to be fitted. Give a family by name.")
        if not isinstance(self.transform, Transform):
            require_choice("transform", self.transform, TRANSFORMS)
        # A sill or a nugget belongs to one scale, which must then be the data's.
        sized = any(np.any((self.fixed or {}).get(name)) for name in ("nugget", "partial_sill"))
        if self.transform == "auto" and (self.given or sized):
            object.__setattr__(self, "transform", "none")

    @property
    def given(self) -> Variogram | None:
        """The variogram, if it is not to be fitted."""
        return self.variogram if isinstance(self.variogram, Variogram) else None

    @property
    def has_free_parameters(self) -> bool:
        """Whether `estimate` depends on the values."""
        known = isinstance(self.transform, Transform) or self.transform in ("none", "log", "log10")
        return not (self.given and known)

    def estimate(self, training: Training) -> Parameters:
        """Fit whatever of the transform and the variogram is not given."""
        self.window(len(training.locations.points))
        caps = screen_outliers(training, True)[0] if self.transform == "auto" else Caps()
        options = self.variogram, self.fixed, self.anisotropy, self.fit_method
        fitter = VariogramFitter(training.locations.points, *options, n_jobs=self.n_jobs)
        try:
            fitted = fit_parameters(caps.apply(training), self.transform, self.given, fitter)
        except SingularCovariance as error:
            raise too_close(training, error.sample, self.given) from None
        return Parameters(*fitted, caps, fitter.notes)

    def condition(self, training: Training, parameters: Parameters) -> Field:
        """Condition on the samples, which need not be those that the parameters came from."""
        transform, variogram = parameters.transform, parameters.variogram
        try:
            system = self._system(variogram, parameters.caps.apply(training).observations(transform))
        except SingularCovariance as error:
            raise too_close(training, error.sample, self.given) from None
        if self.given or "nugget" in (self.fixed or {}):
            require_stable(system, training, variogram)
        return Field(transform, variogram, system, training)

    def window(self, count: int) -> tuple[int, float] | None:
        """The size and radius of a window among `count` samples, or None if it holds them all."""
        neighbors = count if self.neighbors is None else self.neighbors
        if neighbors == "auto":
            neighbors = count if count <= _ALL_UP_TO else _AUTOMATIC_NEIGHBORS
        require_dense_size(min(neighbors, count))
        if self.radius is None:
            return None if neighbors >= count else (neighbors, np.inf)
        return neighbors, self.radius

    def notes(self, training: Training) -> list[str]:
        """What these options come to on these samples."""
        count = len(training.locations.points)
        notes = screen_outliers(training, self.transform == "auto")[1]
        if self.neighbors == "auto" and count > _ALL_UP_TO:
            notes.append(f"Each prediction uses the {_AUTOMATIC_NEIGHBORS} nearest samples.")
        if self.window(count) and self.trend == "local" and (training.drift.terms or self.radius):
            notes.append(
                "Where a window cannot estimate a drift term (it is empty, or a covariate or "
                "category is constant in it), the estimate from all samples stands in."
            )
        if not self.given and count < _FEW_SAMPLES:
            notes.append(f"A variogram fitted to only {count} locations is very uncertain.")
        return notes

    def _system(self, variogram: Variogram, observations: Observations) -> KrigingSystem:
        window = self.window(len(observations.values))
        if window is None:
            return DenseSystem(variogram.compiled(), observations)
        return WindowSystem(variogram.compiled(), observations, *window, self.trend == "local")
