"""Minimise a deviance within bounds by Newton's method, with an approximate Hessian."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

_STEPS = 100
_LONGEST = 1.5  # the largest change of any coordinate in one step
_SHORTENINGS = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
_RIDGE = 1e-3  # prevents steps in directions along which the deviance is flat
# After a step that lowers the deviance as predicted, about this share of that drop still remains.
_REMAINDER = 0.03


class Trial(Protocol):
    """One evaluation of the deviance during a search."""

    @property
    def vector(self) -> np.ndarray:
        """The parameters at which it was evaluated."""

    @property
    def deviance(self) -> float:
        """The value to be minimised."""


Point = TypeVar("Point", bound=Trial)


def descend(
    start: Point,
    evaluate: Callable[[np.ndarray], Point | None],
    derivatives: Callable[[Point], tuple[np.ndarray, np.ndarray]],
    bounds: np.ndarray,
    tolerance: float,
) -> Point:
    """The nearest minimum, to within about `tolerance` in the deviance.

    `evaluate` returns None where there is no deviance. `derivatives` returns the gradient and a
    positive semidefinite approximation of the Hessian, which gets a BFGS update from the last step.
    """
    here, before = start, None
    for _ in range(_STEPS if len(bounds) else 0):
        gradient, curvature = derivatives(here)
        curvature = curvature + _RIDGE * np.eye(len(gradient))
        if before is not None:
            curvature = _corrected(curvature, here.vector - before[0], gradient - before[1])
        before = here.vector, gradient
        room = (bounds.T - here.vector).clip(-_LONGEST, _LONGEST)
        step = _newton_step(gradient, curvature, *room)
        expected = -step @ (gradient + curvature @ step / 2)
        if not expected > _REMAINDER * tolerance:
            break
        trials = (evaluate(here.vector + share * step) for share in _SHORTENINGS)
        better = next((t for t in trials if t is not None and t.deviance < here.deviance), None)
        if better is None:
            break
        gain, here = here.deviance - better.deviance, better
        if max(_REMAINDER * expected, abs(gain - expected)) < tolerance:
            break
    return here


def _corrected(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The BFGS update for a step that changed the gradient by `change`, with Powell's damping."""
    pushed = curvature @ step
    assumed, found = step @ pushed, step @ change
    share = 1.0 if found > 0.2 * assumed else 0.8 * assumed / (assumed - found)
    change = share * change + (1 - share) * pushed
    added, removed = np.outer(change, change / (step @ change)), np.outer(pushed, pushed / assumed)
    return curvature + added - removed


def _newton_step(
    gradient: np.ndarray, curvature: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The step from `low` to `high` that minimises the quadratic model of the deviance."""
    values, vectors, _ = lapack.dsyev(curvature)
    roots = np.sqrt(np.maximum(values, 1e-14 * values[-1]))
    target = -(gradient @ vectors) / roots
    step = vectors @ (target / roots)
    if ((low <= step) & (step <= high)).all():
        return step
    return optimize.lsq_linear((vectors * roots).T, target, (low, high), "bvls").x
