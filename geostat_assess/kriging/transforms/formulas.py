"""The interface of a transform, and those given by a formula: none, logarithm and Box-Cox.

A score is a value on the transformed, Gaussian scale, where kriging works.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)
_TAIL = 6.5


class Transform(ABC):
    """A fitted transform. `inverse` is defined and non-decreasing on the whole real line."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The name under which users ask for it."""

    @abstractmethod
    def forward(self, values: np.ndarray) -> np.ndarray:
        """From data units to the Gaussian scale."""

    @abstractmethod
    def inverse(self, scores: np.ndarray) -> np.ndarray:
        """From the Gaussian scale to data units."""

    @abstractmethod
    def moments(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mean and standard deviation in data units of normal scores with sd > 0."""

    @property
    def floor(self) -> float:
        """The lowest value that `inverse` returns or approaches."""
        return -math.inf

    @property
    def highest_score(self) -> float:
        """The score of the highest value that the transform was fitted to; infinite if unknown."""
        return math.inf

    def cut(self, thresholds: np.ndarray | float) -> np.ndarray:
        """The score of each threshold: a value exceeds it exactly if its score is higher."""
        with np.errstate(divide="ignore"):
            scores = self.forward(np.maximum(thresholds, self.floor))
        return np.where(thresholds < self.floor, -math.inf, scores)

    def first_score(self, values: np.ndarray) -> np.ndarray:
        """The lowest score that gives each value. It is below `cut` where many scores give it."""
        return self.forward(values)

    def score_bounds(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Transform the bounds on values, some of them infinite, to bounds on their scores."""
        censored = np.isinf(low)
        above = np.isinf(high)
        lower, upper = np.array([self.first_score(low), self.last_score(high)])
        lower[censored], upper[above] = -np.inf, np.inf
        # A non-detect lies below any measurements that equal its limit, if anything can.
        limits = self.first_score(high[censored])
        upper[censored] = np.where(np.isfinite(limits), limits, upper[censored])
        lower[above] = self.last_score(low[above])
        return lower, upper

    def last_score(self, values: np.ndarray) -> np.ndarray:
        """The highest score that gives each value."""
        return self.forward(values)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Identity(Transform):
    """No transform."""

    name: ClassVar[str] = "none"

    def forward(self, values: np.ndarray) -> np.ndarray:
        return values

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def moments(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mean, sd


@dataclass(frozen=True)
class Log(Transform):
    """The natural or the decimal logarithm."""

    decimal: bool = False
    floor: ClassVar[float] = 0.0

    @property
    def name(self) -> str:
        return "log10" if self.decimal else "log"

    @property
    def _unit(self) -> float:
        return math.log(10) if self.decimal else 1.0

    def forward(self, values: np.ndarray) -> np.ndarray:
        return np.log(values) / self._unit

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores * self._unit)

    def moments(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variance = (sd * self._unit) ** 2
        expected = np.exp(mean * self._unit + variance / 2)
        return expected, expected * np.sqrt(np.expm1(variance))


@dataclass(frozen=True)
class BoxCox(Transform):
    """``(u**exponent - 1) / exponent`` of ``u = (value + shift) / unit``; log u at exponent 0.

    `unit` is the geometric mean of the shifted samples. The scores then do not depend on the
    data's unit, and the likelihood needs no Jacobian. Scores below that of `lowest` map to it.
    """

    exponent: float
    shift: float = 0.0
    unit: float = 1.0
    lowest: float = 0.0
    name: ClassVar[str] = "boxcox"

    @classmethod
    def for_values(cls, values: np.ndarray, weights: np.ndarray) -> "BoxCox":
        """The logarithm, with the shift and unit that suit these samples."""
        smallest = values.min()
        shift = 0.0
        if smallest < 0:
            shift = values.std() - smallest
        elif smallest == 0:
            shift = np.quantile(values[values > 0], 0.05) / 2 if values.any() else 1.0
        unit = np.exp(np.average(np.log(values + shift), weights=weights))
        return cls(0.0, float(shift), float(unit), 0.0 if smallest >= 0 else -float(shift))

    @property
    def floor(self) -> float:
        return self.lowest

    def forward(self, values: np.ndarray) -> np.ndarray:
        logs = np.log((values + self.shift) / self.unit)
        return np.expm1(self.exponent * logs) / self.exponent if self.exponent else logs

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        if self.exponent:
            with np.errstate(divide="ignore"):
                scores = np.log1p(np.maximum(self.exponent * scores, -1)) / self.exponent
        return np.maximum(np.exp(scores) * self.unit - self.shift, self.lowest)

    def moments(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gauss-Legendre quadrature above the floor, where the integrand is smooth."""
        top = _TAIL + 2 * (np.minimum(sd, 2 / self.exponent**0.5) if self.exponent else sd)
        bottom = np.clip((self.cut(self.lowest) - mean) / sd, -_TAIL, top)
        half = ((top - bottom) / 2)[:, None]
        nodes = bottom[:, None] + half * (1 + _NODES)
        weights = half * _WEIGHTS * np.exp(-(nodes**2) / 2) / math.sqrt(2 * math.pi)
        values = self.inverse(mean[:, None] + sd[:, None] * nodes)
        # The remaining probability is put at the lower end: the floor, or far out in the tail.
        rest = np.maximum(1 - weights.sum(axis=1), 0)
        base = self.inverse(mean + sd * bottom)
        expected = base + np.einsum("ij,ij->i", weights, values - base[:, None])
        variance = np.einsum("ij,ij->i", weights, (values - expected[:, None]) ** 2)
        return expected, np.sqrt(variance + rest * (base - expected) ** 2)

    def __str__(self) -> str:
        shift = f", shift {self.shift:.3g}" if self.shift else ""
        return f"boxcox (λ = {self.exponent:.2f}{shift})"
