"""The lines, splines and category effects from which additive models are summed.

A spline is a cubic P-spline (Eilers and Marx 1996), rewritten so that its penalty is the sum of
its squared coefficients and so that it holds no straight line (Kneib, Hothorn and Tutz 2009).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import expit, logit

_SEGMENTS = 10
_SPLINE_FROM = 5  # distinct values


class Problem(NamedTuple):
    """What an additive model is fitted to."""

    codes: np.ndarray  # (n, features): numbers, or the positions of categories
    levels: list[int]  # the number of each feature's categories, 0 for numbers
    target: np.ndarray  # standardised, or 0 and 1
    binary: bool

    def subset(self, rows: np.ndarray) -> "Problem":
        """The problem of some rows."""
        return self._replace(codes=self.codes[rows], target=self.target[rows])

    def mean(self, score: np.ndarray) -> np.ndarray:
        """The inverse link."""
        return expit(score) if self.binary else score

    def constant(self) -> float:
        """The best score without any feature."""
        mean = self.target.mean()
        return float(logit(mean.clip(1e-3, 1 - 1e-3)) if self.binary else mean)


@dataclass(frozen=True)
class Learner:
    """Basis functions of one feature, which at the samples are centred and orthogonal."""

    feature: int
    kind: str  # "linear", "spline" or "category"
    low: float
    high: float
    mixing: np.ndarray  # from the raw columns to the basis

    @classmethod
    def fit(cls, feature: int, kind: str, values: np.ndarray, levels: int) -> "Learner":
        """The basis is scaled to a total variance of 1."""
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
        """The (rows, functions) matrix."""
        return _raw_columns(self.kind, codes[:, self.feature], self.low, self.high) @ self.mixing


def _raw_columns(kind: str, values: np.ndarray, low: float, high: float) -> np.ndarray:
    """A constant, then the rest. A spline is level beyond the samples, so only lines go on."""
    ones, unit = np.ones(len(values)), (values - low) / (high - low)
    if kind == "category":
        return np.c_[ones, values[:, None] == np.arange(high + 1)]
    if kind == "linear":
        return np.c_[ones, unit]
    knots, inside = np.arange(-3, _SEGMENTS + 4) / _SEGMENTS, unit.clip(0, 1)
    from_differences = np.linalg.pinv(np.diff(np.eye(_SEGMENTS + 3), 2, axis=0))
    return np.c_[ones, inside, BSpline(knots, from_differences, 3)(inside)]


@dataclass(frozen=True)
class Design:
    """The learners of all features that vary, side by side."""

    learners: list[Learner]
    owner: np.ndarray  # the learner of each column

    @classmethod
    def of(cls, problem: Problem, splines: bool) -> "Design":
        """A line and a spline for a number, and one learner for the categories of a feature."""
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
        """The (rows, columns) bases."""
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
        """The (rows, features) terms."""
        terms = np.zeros(codes.shape)
        for index, learner in enumerate(self.design.learners):
            own = self.coefficients[self.design.owner == index]
            terms[:, learner.feature] += learner.basis(codes) @ own
        return terms
