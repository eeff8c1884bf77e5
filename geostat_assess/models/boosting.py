"""Component-wise boosting (Bühlmann and Hothorn 2007): one learner improves in each step."""

from collections.abc import Callable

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
        self._gram = None if problem.binary else self.matrix.T @ self.matrix
        self._take_gradient()
        squares = (self.matrix**2).sum(axis=0)
        self._inverse = 1 / (squares + _penalties(self.design, squares)[self.design.owner])
        self._gain = self._inverse * (2 - squares * self._inverse)
        self._starts = self.design.owner.searchsorted(np.arange(len(self.design.learners) + 1))

    def step(self) -> None:
        """Add a part of the learner that best fits the negative gradient."""
        if not self.design.learners:
            return
        best = self.design.totals(self._products**2 * self._gain).argmax()
        own = slice(self._starts[best], self._starts[best + 1])
        # The logistic loss curves by at most a quarter, so its steps may be four times as long.
        rate = _RATE * (4 if self.problem.binary else 1)
        change = rate * self._products[own] * self._inverse[own]
        self.coefficients[own] += change
        if self._gram is not None:  # squared loss and centred bases: no need to visit the samples
            self._products -= self._gram[:, own] @ change
            return
        self.intercept += rate * self._bias
        self._score += self.matrix[:, own] @ change + rate * self._bias
        self._take_gradient()

    def loss_on(self, tests: Problem) -> Callable[[], float]:
        """A function that gives the current total loss on other samples."""
        matrix = np.c_[np.ones(len(tests.target)), self.design.matrix(tests.codes)]
        # A few rows with the same sum of squares as all, whatever the coefficients.
        short = np.linalg.qr(np.c_[matrix, tests.target], mode="r")

        def squared() -> float:
            return np.sum(
                (short @ np.append(self.intercept, np.append(self.coefficients, -1))) ** 2
            )

        def logistic() -> float:
            score = matrix @ np.append(self.intercept, self.coefficients)
            return np.sum(np.logaddexp(0, score) - tests.target * score)

        return logistic if tests.binary else squared

    def _take_gradient(self) -> None:
        residuals = self.problem.target - self.problem.mean(self._score)
        self._products, self._bias = residuals @ self.matrix, residuals.mean()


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
    losses = [own.loss_on(problem.subset(folds == fold)) for fold, own in enumerate(boosters)]
    best, least = 0, np.inf
    for step in range(_MOST_STEPS + 1):
        if (total := sum(loss() for loss in losses)) < least * (1 - 1e-4):
            best, least = step, total
        if step >= best + _PATIENCE:
            break
        for booster in boosters:
            booster.step()
    return best
