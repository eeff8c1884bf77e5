"""Component-wise boosting (Bühlmann and Hothorn 2007): one learner improves in each step."""

import numpy as np

from geostat_assess.models.learners import Design, LearnerSum, Problem

_RATE = 0.1
_FOLDS = 5
_MOST_STEPS = 2_000
_PATIENCE = 100


class Booster:
    """A fit in progress. All learners have one degree of freedom, so none is favoured."""

    def __init__(self, problem: Problem, splines: bool) -> None:
        self.problem, self.design = problem, Design.of(problem, splines)
        self.matrix = np.asfortranarray(self.design.matrix(problem.codes))
        self.intercept, self.coefficients = problem.constant(), np.zeros(self.matrix.shape[1])
        self._score = np.full(len(problem.target), self.intercept)
        squares = (self.matrix**2).sum(axis=0)
        self._inverse = 1 / (squares + _penalties(self.design, squares)[self.design.owner])
        self._gain = self._inverse * (2 - squares * self._inverse)
        self._starts = self.design.owner.searchsorted(np.arange(len(self.design.learners) + 1))

    def step(self) -> None:
        """Add a part of the learner that best fits the negative gradient."""
        if not self.design.learners:
            return
        residuals = self.problem.target - self.problem.mean(self._score)
        products = residuals @ self.matrix
        best = self.design.totals(products**2 * self._gain).argmax()
        own = slice(self._starts[best], self._starts[best + 1])
        # The logistic loss curves by at most a quarter, so its steps may be four times as long.
        rate = _RATE * (4 if self.problem.binary else 1)
        change, shift = rate * products[own] * self._inverse[own], rate * residuals.mean()
        self.coefficients[own] += change
        self.intercept += shift
        self._score += self.matrix[:, own] @ change + shift


def _penalties(design: Design, squares: np.ndarray) -> np.ndarray:
    """The ridge penalty that leaves each learner a hat matrix of trace 1, by Newton's method."""
    penalties = np.zeros(len(design.learners))
    for _ in range(100):
        shrunk = squares + penalties[design.owner]
        penalties += (design.totals(squares / shrunk) - 1) / design.totals(squares / shrunk**2)
    return penalties


def fit_boosting(problem: Problem, splines: bool, steps: int | None, seed: int) -> LearnerSum:
    """Take `steps` steps, or as many as do best in random 5-fold cross-validation."""
    booster = Booster(problem, splines)
    taken = _best_steps(problem, splines, seed) if steps is None else steps
    for _ in range(taken):
        booster.step()
    note = (
        f"Boosting was still improving at its limit of {_MOST_STEPS:,} steps, so its terms may be "
        "too flat. Set n_steps higher, or use gam."
    )
    notes = (note,) if steps is None and taken + _PATIENCE > _MOST_STEPS else ()
    return LearnerSum(booster.design, booster.intercept, booster.coefficients, notes)


def _best_steps(problem: Problem, splines: bool, seed: int) -> int:
    if len(problem.target) < _FOLDS:
        return _PATIENCE
    folds = np.random.default_rng(seed).permutation(len(problem.target)) % _FOLDS
    boosters = [Booster(problem.subset(folds != fold), splines) for fold in range(_FOLDS)]
    held_out = [b.design.matrix(problem.codes[folds == f]) for f, b in enumerate(boosters)]
    target = problem.target[np.argsort(folds, kind="stable")]
    best, least = 0, np.inf
    for step in range(_MOST_STEPS + 1):
        parts = [m @ b.coefficients + b.intercept for m, b in zip(held_out, boosters, strict=True)]
        score = np.concatenate(parts)
        losses = (
            np.logaddexp(0, score) - target * score if problem.binary else (score - target) ** 2
        )
        if losses.sum() < least * (1 - 1e-4):
            best, least = step, losses.sum()
        if step >= best + _PATIENCE:
            break
        for booster in boosters:
            booster.step()
    return best
