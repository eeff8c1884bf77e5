"""Draw transforms and variograms that fit about as well as the best (Laplace's approximation)."""

from collections.abc import Callable, Sequence

import numpy as np

from geostat_assess.kriging.fit.joint import JointFit
from geostat_assess.kriging.fit.likelihood import Search
from geostat_assess.kriging.fit.spline import Spline
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.kriging.transforms.piecewise import normal_scores
from geostat_assess.samples.locations import declustering_weights
from geostat_assess.variogram.model import Variogram

_SETS = 16
_STEP = 0.04
_SOFTENING = 1e-4  # amplitudes vary on their log scale, down to about this share of the variance
_WIDEST = 1.0  # sd, on the log scales of the search, in directions where the likelihood is flat


def parameter_sets(
    fit: JointFit, resample_scores: bool, count: int | None = None
) -> list[tuple[Transform, Variogram]]:
    """Draw parameter sets with the approximation's mean and covariance, the same on every call.

    With `resample_scores`, the normal scores are refitted under Bayesian bootstrap weights.
    """
    search = None
    if not fit.given:
        template = fit.fitter.template_for(fit.variogram)
        search = Search(fit.fitter.likelihood(fit.observations()), template, False, _SOFTENING)
    size = len(search.bounds) if search else 0
    count = count or _SETS * (1 + size // _SETS)
    normals = even_normals(count, size + (fit.family.size if fit.family else 0))
    variograms = _variograms(fit, search, normals[:, :size]) if search else [fit.variogram] * count
    transforms = drawn_transforms(fit, normals[:, size:], resample_scores)
    return list(zip(transforms, variograms, strict=True))


def drawn_transforms(
    fit: JointFit, normals: np.ndarray, resample_scores: bool
) -> Sequence[Transform]:
    """A transform for each row of standard normals, which has one for each of its parameters."""
    if fit.family:
        return fit.family.drawn(normals)
    count = len(normals)
    return _resampled_scores(fit.training, count) if resample_scores else [fit.transform] * count


def _variograms(fit: JointFit, search: Search, normals: np.ndarray) -> list[Variogram]:
    centre = search.locate(fit.variogram)
    values, vectors = np.linalg.eigh(_curvature(search.deviances, centre))
    values = values.clip(0) + _WIDEST**-2
    steps = normals @ (vectors / np.sqrt(values)) @ vectors.T
    if not isinstance(fit.family, Spline) or search.held.any():
        return [search.variogram(centre + step) for step in steps]
    # A larger sill means the same as a flatter spline, whose draws already allow for that. So each
    # variogram gets the size that suits its shape best.
    larger = (np.arange(len(centre)) >= len(centre) - len(search.free)) * 1.0
    pull = (vectors * values) @ vectors.T @ larger
    points = [centre, *(centre + steps - np.outer(steps @ pull / (larger @ pull), larger))]
    own, *sizes = (search.best_size(trial) if trial else 1.0 for trial in search.attempts(points))
    return [search.variogram(p, size / own) for p, size in zip(points[1:], sizes, strict=True)]


def _resampled_scores(training: Training, count: int) -> list[Transform]:
    known = training.intervals
    weights = declustering_weights(training.locations.points)
    shaken = weights * np.random.default_rng(0).exponential(size=(count, len(weights)))
    return [normal_scores(known, own) for own in shaken]


def _curvature(
    deviances: Callable[[list[np.ndarray]], list[float]], centre: np.ndarray
) -> np.ndarray:
    """Half the Hessian of the deviance, by central differences.

    A step to a singular covariance counts as a very large curvature, which keeps draws away from
    it.
    """
    axes = _STEP * np.eye(len(centre))
    first, second = np.triu_indices(len(centre), 1)
    steps = np.r_[axes, axes[first] + axes[second]]
    middle, *found = deviances([centre, *(centre + steps), *(centre - steps)])
    bends = (np.reshape(found, (2, -1)).sum(axis=0) - 2 * middle) / (2 * _STEP**2)
    own, joint = np.split(np.where(np.isfinite(bends), bends, 1e6), [len(centre)])
    matrix = np.diag(own)
    matrix[first, second] = matrix[second, first] = (joint - own[first] - own[second]) / 2
    return matrix


def even_normals(count: int, size: int) -> np.ndarray:
    """(count, size) normals with mean 0 and variance 1, uncorrelated in runs of `count` - 1."""
    random = np.random.default_rng(0)
    runs = []
    for _ in range(1 + size // (count - 1)):
        normals = random.standard_normal((count, count - 1))
        runs.append(np.linalg.qr(normals - normals.mean(axis=0))[0] * count**0.5)
    return np.hstack(runs)[:, :size]
