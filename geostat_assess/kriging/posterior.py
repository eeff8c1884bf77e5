"""Parameter sets that the samples cannot tell from the fitted one (Laplace's approximation)."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import linalg

from geostat_assess.kriging.evidence import Evidence
from geostat_assess.kriging.fitting import JointFit, row_weights
from geostat_assess.kriging.normal_score import normal_scores
from geostat_assess.kriging.reml import Search
from geostat_assess.kriging.transforms import Transform
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import SingularCovariance
from geostat_assess.variogram.model import Variogram

MEMBERS = 16
_STEP = 0.04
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
        search = Search(observations, fit.fitter.factorize, template, profile=False)
        centre = search.locate(fit.variogram)
        precisions[0] = _curvature(lambda vector: search.evaluate(vector).deviance, centre)
    if fit.family:
        precisions[1] = _transform_precision(fit, evidence, observations)
    steps, shifts = np.hsplit(_draws(linalg.block_diag(*precisions)), [len(precisions[0])])
    variograms = [search.variogram(centre + step) if search else fit.variogram for step in steps]
    transforms = [fit.transform] * len(steps)
    if fit.family:
        drawn = (fit.parameters + shifts).clip(*fit.family.bounds.T)
        transforms = list(map(fit.family.transform, drawn))
    elif resample_scores:
        training, random = fit.training, np.random.default_rng(0)
        shaken = random.exponential(size=(len(steps), len(observations.values)))
        weights = row_weights(training) * shaken[:, training.locations.of_row]
        transforms = [normal_scores(training.values, w, training.censored) for w in weights]
    return list(zip(transforms, variograms, strict=True))


def _transform_precision(
    fit: JointFit, evidence: Evidence, observations: Observations
) -> np.ndarray:
    family = fit.family
    assert family is not None
    assert fit.parameters is not None
    trend = family.trend(fit.variogram.compiled(), observations)
    offset = (observations.values - evidence.plain.values) * evidence.censored

    def deviance(vector: np.ndarray) -> float:
        return trend.deviance(family.scores(vector) + offset, False)[0] + family.penalty(vector)

    precision = _curvature(deviance, fit.parameters)
    if family.stretch is None or fit.given:
        return precision
    # The scale of the scores is the sill's to vary, and then the two parts are nearly independent.
    return precision + 1e8 * np.outer(family.stretch, family.stretch)


def _curvature(deviance: Callable[[np.ndarray], float], centre: np.ndarray) -> np.ndarray:
    """Half the Hessian, by central differences."""
    steps, middle = _STEP * np.eye(len(centre)), deviance(centre)

    def bend(step: np.ndarray) -> float:
        try:
            return (deviance(centre + step) + deviance(centre - step) - 2 * middle) / (2 * _STEP**2)
        except SingularCovariance:
            return 1e6

    matrix = np.diag([bend(step) for step in steps]).reshape(steps.shape)
    for i, j in itertools.combinations(range(len(centre)), 2):
        matrix[i, j] = matrix[j, i] = (bend(steps[i] + steps[j]) - matrix[i, i] - matrix[j, j]) / 2
    return matrix


def _draws(precision: np.ndarray) -> np.ndarray:
    """(members, parameters) with mean 0 and exactly the inverse of `precision` as covariance."""
    size = len(precision)
    count = MEMBERS * (1 + size // MEMBERS)
    normals = np.random.default_rng(0).standard_normal((count, size))
    white = np.linalg.qr(normals - normals.mean(axis=0))[0] * count**0.5
    values, vectors = np.linalg.eigh(precision)
    return white @ (vectors / np.sqrt(values.clip(0) + _WIDEST**-2)) @ vectors.T
