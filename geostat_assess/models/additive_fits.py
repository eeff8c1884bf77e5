"""Fit additive models, as a generalised additive model (GAM) or by component-wise boosting.

Both methods sum the same base learners: lines, splines and category effects. A spline is a cubic
P-spline (Eilers and Marx 1996), reparametrised so that its penalty is the sum of its squared
coefficients and so that it has no linear part (Kneib, Hothorn and Tutz 2009).

The GAM chooses its penalties by restricted maximum likelihood. Boosting (Bühlmann and Hothorn
2007) updates the one best learner in each step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import expit, logit

_SEGMENTS = 10
_SPLINE_FROM = 5  # a feature with fewer distinct values gets only a line
_MOST_UPDATES = 200
_SETTLED = 1e-4  # the GAM has converged when no fitted mean changes by this much
_PENALTIES = 1e-6, 1e10
_SEPARATED = (
    "The features separate a class from the rest without any overlap, so the samples set no limit "
    "to the GAM's log-odds: read the terms for their shape only, and distrust probabilities near 0 "
    "or 1. Check that no feature restates the class, or use boost."
)
_RATE = 0.1
_FOLDS = 5
_MOST_STEPS = 2_000
_PATIENCE = 100


class Problem(NamedTuple):
    """The encoded features and the response that an additive model is fitted to."""

    codes: np.ndarray  # (n, features): numeric values, or category indices
    levels: list[int]  # the number of each feature's categories, 0 for numbers
    target: np.ndarray  # standardised, or 0 and 1
    binary: bool

    def subset(self, rows: np.ndarray) -> "Problem":
        """Return the same problem with only these rows."""
        return self._replace(codes=self.codes[rows], target=self.target[rows])

    def mean(self, score: np.ndarray) -> np.ndarray:
        """The inverse link."""
        return expit(score) if self.binary else score

    def constant(self) -> float:
        """Return the intercept of the model without features, on the scale of the link."""
        mean = self.target.mean()
        return float(logit(mean.clip(1e-3, 1 - 1e-3)) if self.binary else mean)


@dataclass(frozen=True)
class Learner:
    """Basis functions of one feature, which at the samples are centred and orthogonal."""

    feature: int
    kind: str  # "linear", "spline" or "category"
    low: float
    high: float
    mixing: np.ndarray  # the matrix that turns `_raw_columns` into the basis

    @classmethod
    def fit(cls, feature: int, kind: str, values: np.ndarray, levels: int) -> "Learner":
        """Build the basis from a feature's values, and scale it to a total variance of 1."""
        low, high = (0, levels - 1) if levels else (values.min(), values.max())
        raw = _raw_columns(kind, values, low, high)
        free = 2 if kind == "spline" else 1
        overlap = np.linalg.lstsq(raw[:, :free], raw[:, free:], rcond=None)[0]
        mixing = np.r_[-overlap, np.eye(raw.shape[1] - free)]
        _, sizes, axes = np.linalg.svd(raw @ mixing, full_matrices=False)
        kept = axes[sizes > 1e-8 * sizes[0]].T
        return cls(
            feature, kind, low, high, mixing @ kept * len(raw) ** 0.5 / np.linalg.norm(sizes)
        )

    def basis(self, codes: np.ndarray) -> np.ndarray:
        """Evaluate the basis functions. The result has the shape (rows, functions)."""
        return _raw_columns(self.kind, codes[:, self.feature], self.low, self.high) @ self.mixing


@dataclass(frozen=True)
class Design:
    """The learners of all non-constant features, whose bases form the design matrix."""

    learners: list[Learner]
    owner: np.ndarray  # the learner of each column

    @classmethod
    def of(cls, problem: Problem, splines: bool) -> "Design":
        """Give a numeric feature a line and a spline, and a categorical one a single learner."""
        learners = []
        for feature, (values, levels) in enumerate(
            zip(problem.codes.T, problem.levels, strict=True)
        ):
            distinct = len(np.unique(values))
            kinds = ["linear", "spline"] if splines and distinct >= _SPLINE_FROM else ["linear"]
            if distinct > 1:
                kinds = ["category"] if levels else kinds
                learners += [Learner.fit(feature, kind, values, levels) for kind in kinds]
        widths = [learner.mixing.shape[1] for learner in learners]
        return cls(learners, np.repeat(np.arange(len(learners)), np.array(widths, dtype=int)))

    def matrix(self, codes: np.ndarray) -> np.ndarray:
        """Return the design matrix, without an intercept column."""
        return np.hstack([codes[:, :0], *(learner.basis(codes) for learner in self.learners)])

    def totals(self, per_column: np.ndarray) -> np.ndarray:
        """Sums over the columns of each learner."""
        return np.bincount(self.owner, per_column, len(self.learners))


@dataclass(frozen=True)
class LearnerSum:
    """A fitted score: the intercept plus a term for each feature."""

    design: Design
    intercept: float
    coefficients: np.ndarray
    notes: tuple[str, ...] = ()

    def terms(self, codes: np.ndarray) -> np.ndarray:
        """Return each feature's contribution to the score, of shape (rows, features)."""
        terms = np.zeros(codes.shape)
        for index, learner in enumerate(self.design.learners):
            own = self.coefficients[self.design.owner == index]
            terms[:, learner.feature] += learner.basis(codes) @ own
        return terms


def fit_gam(problem: Problem, splines: bool) -> LearnerSum:
    """Fit a GAM by alternating a penalised Newton step with an update of the penalties.

    The update (Wood and Fasiolo 2017) sets a learner's penalty to the noise variance times its
    effective degrees of freedom, divided by the sum of its squared coefficients. Lines are
    penalised too, so the term of an uninformative feature shrinks to zero.
    """
    design = Design.of(problem, splines)
    count = len(problem.target)
    matrix = np.c_[np.ones(count), design.matrix(problem.codes)]
    coefficients = np.r_[problem.constant(), np.zeros(len(design.owner))]
    penalties = np.ones(len(design.learners))
    gram = matrix.T @ matrix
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


def fit_boosting(problem: Problem, splines: bool, steps: int | None, seed: int) -> LearnerSum:
    """Boost for `steps` steps. If None, choose the number by random 5-fold cross-validation."""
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


class Booster:
    """The state of a boosting fit. Each learner has one degree of freedom, so none is favoured."""

    def __init__(self, problem: Problem, splines: bool) -> None:
        self.problem = problem
        self.design = Design.of(problem, splines)
        self.matrix = np.asfortranarray(self.design.matrix(problem.codes))
        self.intercept = problem.constant()
        self.coefficients = np.zeros(self.matrix.shape[1])
        self._score = np.full(len(problem.target), self.intercept)
        self._gram = None if problem.binary else self.matrix.T @ self.matrix
        self._take_gradient()
        squares = (self.matrix**2).sum(axis=0)
        self._inverse = 1 / (squares + _penalties(self.design, squares)[self.design.owner])
        self._gain = self._inverse * (2 - squares * self._inverse)
        self._starts = self.design.owner.searchsorted(np.arange(len(self.design.learners) + 1))

    def step(self) -> None:
        """Add a fraction of the learner that best fits the negative gradient."""
        if not self.design.learners:
            return
        best = self.design.totals(self._products**2 * self._gain).argmax()
        own = slice(self._starts[best], self._starts[best + 1])
        # The logistic loss has a second derivative of at most 1/4, so steps can be 4 times as long.
        rate = _RATE * (4 if self.problem.binary else 1)
        change = rate * self._products[own] * self._inverse[own]
        self.coefficients[own] += change
        if self._gram is not None:
            # With squared loss and centred bases, the Gram matrix alone updates the gradient.
            self._products -= self._gram[:, own] @ change
            return
        self.intercept += rate * self._bias
        self._score += self.matrix[:, own] @ change + rate * self._bias
        self._take_gradient()

    def loss_on(self, tests: Problem) -> Callable[[], float]:
        """A function that gives the current total loss on other samples."""
        matrix = np.c_[np.ones(len(tests.target)), self.design.matrix(tests.codes)]
        # The R factor gives the same residual sum of squares as the full matrix, with fewer rows.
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
        self._products = residuals @ self.matrix
        self._bias = residuals.mean()


def _penalties(design: Design, squares: np.ndarray) -> np.ndarray:
    """The ridge penalty that leaves each learner a hat matrix of trace 1, by Newton's method."""
    penalties = np.zeros(len(design.learners))
    for _ in range(100):
        shrunk = squares + penalties[design.owner]
        penalties += (design.totals(squares / shrunk) - 1) / design.totals(squares / shrunk**2)
    return penalties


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


def _raw_columns(kind: str, values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return a constant column and a learner's basis functions, before orthogonalisation.

    A spline is constant outside the range of the samples, so only the lines extrapolate.
    """
    ones = np.ones(len(values))
    scaled = (values - low) / (high - low)
    if kind == "category":
        return np.c_[ones, values[:, None] == np.arange(high + 1)]
    if kind == "linear":
        return np.c_[ones, scaled]
    knots = np.arange(-3, _SEGMENTS + 4) / _SEGMENTS
    inside = scaled.clip(0, 1)
    from_differences = np.linalg.pinv(np.diff(np.eye(_SEGMENTS + 3), 2, axis=0))
    return np.c_[ones, inside, BSpline(knots, from_differences, 3)(inside)]
