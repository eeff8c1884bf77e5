"""The variogram families: GSTools' correlation functions on gstat's scale."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from geostat_assess.solvers.covariance import Covariance, tabulate


class Shape(NamedTuple):
    """The shape parameter of a family."""

    gstools_name: str
    default: float
    lowest: float
    highest: float


class Family(NamedTuple):
    """A variogram family, and the GSTools class that gives its correlation function."""

    gstools_class: str
    bounded: bool = False  # reaches its sill at `scale`
    shape: Shape | None = None
    # Gives GSTools' len_scale / rescale for a scale of 1, as a function of the shape.
    length: Callable[[Any], float] = lambda shape: 1.0


FAMILIES = {
    "exponential": Family("Exponential"),
    "spherical": Family("Spherical", bounded=True),
    "gaussian": Family("Gaussian"),
    "matern": Family("Matern", shape=Shape("nu", 1.0, 0.2, 20.0), length=np.sqrt),
    "stable": Family("Stable", shape=Shape("alpha", 1.5, 0.3, 2.0)),
    "cubic": Family("Cubic", bounded=True),
    "circular": Family("Circular", bounded=True),
}


def gstools_model(family: str, shape: float | None, scale: float, **options: Any) -> Any:
    """The two-dimensional GSTools model of a family."""
    import gstools  # imported here because it takes most of a second

    spec = FAMILIES[family]
    shapes = {spec.shape.gstools_name: shape} if spec.shape else {}
    model = getattr(gstools, spec.gstools_class)(dim=2, **shapes, **options)
    model.len_scale = scale * spec.length(shape) * model.rescale
    return model


@lru_cache(maxsize=64)
def correlation_table(family: str, shape: float | None) -> np.ndarray:
    """A family's correlation function for a scale of 1, tabulated and checked against GSTools."""
    model = gstools_model(family, shape, 1.0)

    def correlation(distances: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = model.correlation(distances)
        # GSTools returns 0 where a smooth Matérn's Bessel function overflows, next to the origin.
        return np.where((distances < 1e-6) & (values < 0.5), 1.0, values)

    table = tabulate(correlation)
    distances = np.geomspace(1e-9, 1e3, 200)
    tabulated = Covariance(0.0, np.ones(1), np.eye(2)[None], table[None]).at(distances, np.zeros(1))
    if not np.abs(tabulated - correlation(distances)).max() < 1e-5:
        raise ArithmeticError(f"The table of the {family} family does not match GSTools.")
    return table


@lru_cache(maxsize=64)
def distance_at(family: str, shape: float | None, correlation: float) -> float:
    """The distance, as a multiple of the scale, at which the correlation falls to `correlation`.

    For a bounded family it is the distance at which the correlation reaches zero.
    """
    if FAMILIES[family].bounded:
        return 1.0
    model = gstools_model(family, shape, 1.0)
    return float(brentq(lambda h: model.correlation(np.array([h]))[0] - correlation, 1e-3, 1e6))
