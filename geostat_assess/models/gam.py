"""A generalised additive model whose penalties are chosen by restricted maximum likelihood."""

import numpy as np

from geostat_assess.models.learners import Design, LearnerSum, Problem

_MOST_UPDATES = 200
_SETTLED = 1e-4  # largest change of a fitted mean
_PENALTIES = 1e-6, 1e10
_SEPARATED = (
    "The features separate a class from the rest without any overlap, so the samples set no limit "
    "to the GAM's log-odds: read the terms for their shape only, and distrust probabilities near 0 "
    "or 1. Check that no feature restates the class, or use boost."
)


def fit_gam(problem: Problem, splines: bool) -> LearnerSum:
    """Alternate a penalised Newton step with the update of Wood and Fasiolo (2017).

    That sets a learner's penalty to the noise variance, times its effective degrees of freedom,
    over its squared coefficients. Lines are penalised too, so a useless feature fades away.
    """
    design, count = Design.of(problem, splines), len(problem.target)
    matrix = np.c_[np.ones(count), design.matrix(problem.codes)]
    coefficients = np.r_[problem.constant(), np.zeros(len(design.owner))]
    penalties, gram = np.ones(len(design.learners)), matrix.T @ matrix
    mean = problem.mean(matrix @ coefficients)
    notes: tuple[str, ...] = ()
    for _ in range(_MOST_UPDATES):
        if problem.binary:
            weighted = matrix * np.sqrt((mean * (1 - mean)).clip(1e-6))[:, None]
            gram = weighted.T @ weighted
        ridge = np.r_[0, penalties[design.owner]]
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coefficients += inverse @ (matrix.T @ (problem.target - mean) - ridge * coefficients)
        previous, mean = mean, problem.mean(matrix @ coefficients)
        if np.abs(mean - previous).max() < _SETTLED:
            break
        freedom = design.totals((1 - ridge * np.diag(inverse))[1:]).clip(1e-12)
        noise = np.sum((problem.target - mean) ** 2) / max(count - 1 - freedom.sum(), 1)
        sizes = design.totals(coefficients[1:] ** 2).clip(1e-30)
        penalties = ((1 if problem.binary else noise) * freedom / sizes).clip(*_PENALTIES)
    else:
        notes = (
            f"The GAM had not settled after {_MOST_UPDATES} updates, so its terms are approximate. "
            "Leave out features that nearly repeat others, or use boost.",
        )
    if problem.binary and mean[problem.target == 1].min() > mean[problem.target == 0].max():
        notes = (_SEPARATED,)
    return LearnerSum(design, coefficients[0], coefficients[1:], notes)
