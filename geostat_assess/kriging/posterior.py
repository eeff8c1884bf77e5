"""Parameter sets that the samples cannot tell from the fitted one (Laplace's approximation)."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from geostat_assess.kriging.declustering import row_weights
from geostat_assess.kriging.evidence import Evidence
from geostat_assess.kriging.fitting import JointFit
from geostat_assess.kriging.normal_score import normal_scores
from geostat_assess.kriging.reml import Search
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import Transform
from geostat_assess.solvers.system import Observations
from geostat_assess.variogram.model import Variogram

MEMBERS = 16
_STEP = 0.04
_SOFTENING = 1e-4  # amplitudes vary on their log scale, down to about this share of the variance
_WIDEST = 1.0  # sd, on the log scales of the search, in directions where the likelihood is flat


def parameter_sets(fit: JointFit, resample_scores: bool) -> list[tuple[Transform, Variogram]]:
    """Sets with exactly the approximation's mean and covariance, the same on every call.

    With `resample_scores`, the normal scores are refitted under Bayesian bootstrap weights.
    """
    evidence = Evidence.of(fit.training, fit.transform)
    observations = evidence.with_sites(fit.sites)
    search, precisions = None, [np.empty((0, 0))] * 2
    if not fit.given:
        template = fit.fitter.template_for(fit.variogram)
        search = Search(fit.fitter.likelihood(observations), template, False, _SOFTENING)
        centre = search.locate(fit.variogram)
        precisions[0] = _curvature(search.deviances, centre)
    if fit.family:
        precisions[1] = _transform_precision(fit, evidence, observations)
    steps, shifts = np.hsplit(_draws(linalg.block_diag(*precisions)), [len(precisions[0])])
    variograms = [search.variogram(centre + step) if search else fit.variogram for step in steps]
    transforms = [fit.transform] * len(steps)
    if fit.family:
        drawn = (fit.parameters + shifts).clip(*fit.family.bounds.T)
        transforms = list(map(fit.family.transform, drawn))
    elif resample_scores:
        transforms = _resampled_scores(fit.training, len(steps))
    return list(zip(transforms, variograms, strict=True))


def _resampled_scores(training: Training, count: int) -> list[Transform]:
    locations = training.locations
    shaken = np.random.default_rng(0).exponential(size=(count, len(locations.points)))
    weights = row_weights(locations) * shaken[:, locations.of_row]
    return [normal_scores(training.values, w, training.censored) for w in weights]


def _transform_precision(
    fit: JointFit, evidence: Evidence, observations: Observations
) -> np.ndarray:
    family = fit.family
    assert family is not None
    assert fit.parameters is not None
    trend = family.trend(fit.variogram.compiled(), observations)
    offset = (observations.values - evidence.plain.values) * evidence.censored

    def deviance(vector: np.ndarray) -> float:
        residuals = trend.residuals(family.scores(vector) + offset)
        return trend.deviance(residuals, profile=False)[0] + family.penalty(vector)

    precision = _curvature(lambda vectors: list(map(deviance, vectors)), fit.parameters)
    if family.stretch is None or fit.given:
        return precision
    # The scale of the scores is the sill's to vary, and then the two parts are nearly independent.
    return precision + 1e8 * np.outer(family.stretch, family.stretch)


def _curvature(
    deviances: Callable[[list[np.ndarray]], list[float]], centre: np.ndarray
) -> np.ndarray:
    """Half the Hessian, by central differences. A step without a finite deviance is a wall."""
    axes = _STEP * np.eye(len(centre))
    first, second = np.triu_indices(len(centre), 1)
    steps = np.r_[axes, axes[first] + axes[second]]
    middle, *found = deviances([centre, *(centre + steps), *(centre - steps)])
    bends = (np.reshape(found, (2, -1)).sum(axis=0) - 2 * middle) / (2 * _STEP**2)
    own, joint = np.split(np.where(np.isfinite(bends), bends, 1e6), [len(centre)])
    matrix = np.diag(own)
    matrix[first, second] = matrix[second, first] = (joint - own[first] - own[second]) / 2
    return matrix


def _draws(precision: np.ndarray) -> np.ndarray:
    """(members, parameters) with mean 0 and exactly the inverse of `precision` as covariance."""
    size = len(precision)
    count = MEMBERS * (1 + size // MEMBERS)
    normals = np.random.default_rng(0).standard_normal((count, size))
    white = np.linalg.qr(normals - normals.mean(axis=0))[0] * count**0.5
    values, vectors = np.linalg.eigh(precision)
    return white @ (vectors / np.sqrt(values.clip(0) + _WIDEST**-2)) @ vectors.T
