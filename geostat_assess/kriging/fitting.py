"""Fit the transform and the variogram together."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import optimize

from geostat_assess.errors import InputError, require_choice
from geostat_assess.kriging.normal_score import NormalScore, declustering_weights
from geostat_assess.kriging.selection import VariogramFitter, require_fittable
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import BoxCox, Identity, Log, Transform
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import as_table, name_rows
from geostat_assess.solvers.likelihood import Trend
from geostat_assess.variogram.model import Variogram
from geostat_assess.variogram.parameters import Families, Fixed

TRANSFORMS = ("auto", "none", "log", "log10", "boxcox", "normal-score")
_EXPONENTS = 0.0, 2.0
_ROUNDS = 6


def fit_variogram_reml(
    X: Any,
    y: Any,
    family: Families = "auto",
    *,
    drift: DriftTerms | None = None,
    fixed: Fixed | None = None,
    anisotropy: bool | str = "auto",
    neighbors: int | str | None = "auto",
    error_variance: Any = None,
    n_jobs: int | None = None,
) -> Variogram:
    """Fit a variogram to untransformed values by restricted maximum likelihood.

    Parameters
    ----------
    X, y, drift
        As in `empirical_variogram`.
    family, fixed, anisotropy, n_jobs
        As `variogram`, `fixed`, `anisotropy` and `n_jobs` in `ExternalDriftKriging`, whose
        ``notes_`` also say what the fit found.
    neighbors : int, None or "auto"
        Earlier neighbours in Vecchia's approximation; None for the exact likelihood. "auto" is
        exact up to 600 samples, and takes 30 beyond.
    error_variance : float or array of shape (n,), optional
        Known measurement error, which is kept out of the nugget.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> fitted = ga.fit_variogram_reml(meuse.X, np.log(meuse.y), "exponential", drift=["sqrt_dist"])
    >>> round(fitted.nugget, 3), round(fitted.structures[0].scale, -1)
    (0.049, 190.0)
    """
    training = Training.of(as_table(X), y, [] if drift is None else drift, error_variance)
    points = training.locations.points
    fitter = VariogramFitter(points, family, fixed, anisotropy, "reml", neighbors, n_jobs)
    return fitter.fit(training.observations(Identity()))


def fit_parameters(
    training: Training, choice: str | Transform, given: Variogram | None, fitter: VariogramFitter
) -> tuple[Transform, Variogram]:
    """Fit whatever of the transform and the variogram is not given."""
    if choice in ("auto", "boxcox"):
        with single_threaded_blas():
            return _fit_boxcox(training, given, fitter)
    transform = choice if isinstance(choice, Transform) else _by_name(training, choice)
    _require_domain(training, transform)
    return transform, given or fitter.fit(training.observations(transform))


def _by_name(training: Training, name: str) -> Transform:
    require_choice("transform", name, TRANSFORMS)
    if name == "normal-score":
        locations = training.locations
        weights = declustering_weights(locations.points) / locations.counts
        return NormalScore.fit(training.values, weights[locations.of_row])
    return Identity() if name == "none" else Log(decimal=name == "log10")


def _require_domain(training: Training, transform: Transform) -> None:
    with np.errstate(all="ignore"):
        outside = ~np.isfinite(transform.forward(training.values))
    if outside.any():
        raise InputError(
            f"The {transform.name} transform needs positive values, but they are zero or negative "
            f"in {name_rows(training.index, outside)}. Use the transform 'auto'."
        )


def _fit_boxcox(
    training: Training, given: Variogram | None, fitter: VariogramFitter
) -> tuple[Transform, Variogram]:
    """Take turns between the exponent and the variogram, starting from independent samples."""
    require_fittable(training.observations(Identity()))
    locations = training.locations
    transform = BoxCox.for_values(training.values, 1 / locations.counts[locations.of_row])
    if given:
        return _best_exponent(training, transform, given, fitter, False), given
    transform = _best_exponent(training, transform, Variogram(1.0), fitter, True)
    variogram = fitter.fit(training.observations(transform))
    for _ in range(_ROUNDS):
        better = _best_exponent(training, transform, variogram, fitter, True)
        if abs(better.exponent - transform.exponent) < 0.005:
            break
        transform, variogram = better, fitter.fit(training.observations(better))
    return transform, variogram


def _best_exponent(
    training: Training, start: BoxCox, variogram: Variogram, fitter: VariogramFitter, profile: bool
) -> BoxCox:
    observations = training.observations(start)
    trend = Trend.fit(
        fitter.factorize(variogram.compiled(), observations.noise), observations.drift
    )
    shares, _ = training.locations.pool(training.error_variance * start.slope(training.values) ** 2)

    def deviance(exponent: float) -> float:
        scores = replace(start, exponent=exponent).forward(training.values)
        return trend.deviance(training.locations.average(scores, shares), profile)[0]

    inside = optimize.minimize_scalar(deviance, bounds=_EXPONENTS, options={"xatol": 1e-6}).x
    return replace(start, exponent=min((*_EXPONENTS, float(inside)), key=deviance))
