"""Rules that turn exceedance probabilities into a designated region.

Every rule takes the blocks (cells or polygons) in order of decreasing probability, and the rules
differ only in where they stop. Blocks of equal probability are all taken or all left out.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_positive, suggestion
from geostat_assess.exceedance.regions import Region
from geostat_assess.exceedance.support import Support
from geostat_assess.grid.storage import WINDOW_CELLS
from geostat_assess.notes import Note
from geostat_assess.parallel import slices

RULES = ("area-true", "inner", "outer")
_TIED = 1e-8  # probabilities that differ by less than this share differ by rounding alone


def cutoff_of(rule: str) -> float | None:
    """The probability cut-off of "cutoff=P" or "cost=RATIO", or None for one of `RULES`."""
    if rule in RULES:
        return None
    kind, _, text = (part.strip() for part in str(rule).partition("="))
    try:
        number = float(text)
    except ValueError:
        kind = ""
    if kind == "cost":
        require_positive("The cost of a false negative over that of a false positive", number)
        return 1 / (1 + number)
    if kind == "cutoff" and 0 <= number <= 1:
        return number
    hint = suggestion(rule, [*RULES, "cutoff=0.5", "cost=3"])
    raise InputError(f"region={rule!r} is not a rule; a cut-off lies between 0 and 1. {hint}")


@dataclass(frozen=True, eq=False)
class Ranking:
    """The blocks in order of decreasing probability, from which regions are cut.

    Attributes
    ----------
    extremes : (realisations, 2) array or None
        For each realisation, the first rank that does not exceed, and the last that does or -1.
        None if only a coarser grid was simulated. The inner and outer regions then follow from
        Bonferroni's inequality.
    """

    support: Support
    probability: np.ndarray
    extremes: np.ndarray | None
    level: float
    _regions: dict[str, Region] = field(default_factory=dict, repr=False)

    def region(self, rule: str) -> Region:
        """The region under a rule."""
        cutoff_of(rule)
        if rule not in self._regions:
            self._regions[rule] = self._delineate(rule)
        return self._regions[rule]

    def trade_off(self, steps: int = 101) -> pd.DataFrame:
        """The area and the expected errors of the region at each cut-off from 0 to 1."""
        ranked, sizes = self._ranked()
        cutoffs = np.linspace(0, 1, steps)
        counts = np.searchsorted(-ranked, -cutoffs.astype(ranked.dtype), side="right")
        sums = [_sums(ranked[a:b], sizes[a:b]) for a, b in pairwise([0, *counts[::-1]])]
        area, right = np.cumsum(sums, axis=0)[::-1].T * self.support.cell_km2
        errors = {"false_positive_km2": area - right, "false_negative_km2": right[0] - right}
        return pd.DataFrame({"cutoff": cutoffs, "area_km2": area, **errors})

    def _ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and sizes in rank order. They are not cached, to save memory."""
        sizes = self.support.sizes
        if self.support.polygons is not None:
            sizes = sizes[np.argsort(-self.probability, kind="stable")]
        return np.sort(self.probability)[::-1], sizes

    def _delineate(self, rule: str) -> Region:
        ranked, sizes = self._ranked()
        km2 = self.support.cell_km2
        wanted = self._count(rule, ranked, sizes)
        without, with_all = _around_ties(ranked, wanted)
        nearer = rule == "area-true" and with_all - wanted < wanted - without
        count = with_all if nearer or rule not in ("area-true", "inner") else without
        lowest = float(ranked[count - 1]) if count else math.nan
        inside = self.probability >= lowest
        notes: list[str] = []
        if rule == "area-true" and abs(count - wanted) > 0.01 * wanted + 1:
            notes.append(
                Note(
                    f"{with_all - without:,} cells share the probability {ranked[without]:.2g} at "
                    "the edge of the region. The data do not say which of them exceed, so it "
                    f"takes {'all' if nearer else 'none'} of them, and differs from the estimated "
                    "area.",
                    "tied cells",
                    caution=True,
                )
            )
        area, right = _sums(ranked[:count], sizes[:count])
        missed = _sums(ranked[count:], sizes[count:])[1]
        areas = area * km2, max(area - right, 0) * km2, missed * km2
        return Region(rule, lowest, *areas, notes, inside, self.support)

    def _count(self, rule: str, ranked: np.ndarray, sizes: np.ndarray) -> int:
        cutoff = cutoff_of(rule)
        risk = 1 - self.level
        if cutoff is not None:
            return int(np.count_nonzero(ranked >= cutoff))
        if rule == "area-true":
            expected = _sums(ranked, sizes)[1]
            count = _within(sizes, expected)
            return count + int(expected - sizes[:count].sum() > sizes[count:][:1].sum() / 2 > 0)
        if self.extremes is None:
            inner = rule == "inner"
            return _within(1 - ranked, risk) if inner else len(ranked) - _within(ranked[::-1], risk)
        # A fresh realisation passes the k-th most extreme of R with probability k / (R + 1).
        k = int(risk * (len(self.extremes) + 1) + 1e-9)
        first_below, last_above = np.sort(self.extremes, axis=0).T
        if rule == "inner":
            return int(first_below[k - 1]) if k else 0
        return int(last_above[-k]) + 1 if k else len(ranked)


def _around_ties(ranked: np.ndarray, count: int) -> tuple[int, int]:
    """The nearest counts at or below and at or above `count` that split no tied blocks."""
    if not 0 < count < len(ranked) or ranked[count] < ranked[count - 1] * (1 - _TIED):
        return count, count
    above = ranked > ranked[count] * (1 + _TIED)
    within = ranked >= ranked[count] * (1 - _TIED)
    return int(np.count_nonzero(above)), int(np.count_nonzero(within))


def _sums(probability: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """The area of some blocks, and how much of it is expected to exceed."""
    return float(sizes.sum()), float(np.einsum("i,i", sizes, probability, dtype=float))


def _within(amounts: np.ndarray, budget: float) -> int:
    """How many of the leading amounts add up to at most the budget."""
    for part in slices(len(amounts), WINDOW_CELLS):
        spent = np.cumsum(amounts[part], dtype=float)
        if spent[-1] > budget:
            return part.start + int(spent.searchsorted(budget, side="right"))
        budget -= spent[-1]
    return len(amounts)
