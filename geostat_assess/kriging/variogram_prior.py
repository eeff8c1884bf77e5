"""What is assumed of a variogram where the samples say little about it.

A few dozen samples, or a few detections among non-detects, cannot rule out a short range. The
likelihood alone would then often settle on a pure nugget, under which the ground beside a hot spot
is as clean as any. With enough samples this prior has next to no effect.
"""

import math
from dataclasses import dataclass

import numpy as np

from geostat_assess.variogram.empirical import diagonal
from geostat_assess.variogram.model import Structure, Variogram

_RANGE_SD = 1.5  # of the logarithm of the practical range
_RATIO_SD = 1.0  # of the logarithm of the anisotropy ratio
_STRUCTURE_SD = 1.0  # of the logarithm of the share of the sill that is not nugget


@dataclass(frozen=True)
class VariogramPrior:
    """Some of the variation has a structure, with a range between the spacing and the extent."""

    log_range: float

    @classmethod
    def for_points(cls, points: np.ndarray) -> "VariogramPrior":
        return cls(math.log(_spacing(points) * diagonal(points) / 2) / 2)

    def residuals(self, variogram: Variogram) -> np.ndarray:
        """How many standard deviations range, nugget and anisotropy lie from what is expected."""
        parts = variogram.structures
        sills = np.array([part.partial_sill for part in parts])
        shares, ratios = sills / sills.sum(), np.log([part.ratio for part in parts])
        ranges = np.log([part.practical_range for part in parts]) + ratios / 2
        angles = np.radians([2 * part.azimuth for part in parts])
        return np.array(
            [
                (shares @ ranges - self.log_range) / _RANGE_SD,
                math.log(sills.sum() / variogram.sill) / _STRUCTURE_SD,
                shares @ (ratios * np.cos(angles)) / _RATIO_SD,
                shares @ (ratios * np.sin(angles)) / _RATIO_SD,
            ]
        )


def assumed_variogram(points: np.ndarray) -> Variogram:
    """A variogram of unit sill, under which each sample speaks only for the ground around it."""
    return Variogram(0, [Structure("spherical", 1, _spacing(points))])


def _spacing(points: np.ndarray) -> float:
    """The distance between samples that would evenly fill a square with the same diagonal."""
    return diagonal(points) / math.sqrt(2 * len(points))
