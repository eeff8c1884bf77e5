"""Place the knots of the spline transform, and extend it beyond the outermost ones.

Values are laid out on an axis, which is their logarithm unless some are negative. A value that
several samples share (a pile of ties) takes up a stretch of that axis, reaching halfway to its
neighbours, because it stands for everything that was rounded to it. Knots then cut the axis into
bins. These hold equal numbers of samples in the body of the distribution, and single samples at its
ends. A wide gap between two values, or a large pile, gets a bin of its own.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from geostat_assess.kriging.transforms.formulas import BoxCox, Identity, Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.samples.intervals import Intervals

# Fewer ties than this number, or this share of the samples, are taken as exact values.
_FEWEST_TIES, _LEAST_TIED_SHARE = 3, 0.0025
_BINS_PER_ROOT, _BINS = 1.0, (6, 48)  # bins in the body: per √(sample size), and their limits
_TAIL_RANKS = np.unique(np.round(1.7 ** np.arange(24)))
# A gap or a pile gets its own bin if it takes up this share of a bin's width or samples, and its
# density of samples differs from the rest of the bin by this factor.
_LARGE_PART, _UNLIKE = 1 / 3, 6.0
_SEGMENT, _MOST_SEGMENTS = 0.15, 12  # straight pieces that follow the logarithm within a bin
# The sd of the logarithm of a tail's slope: below and above measured values, and beyond limits.
_SPREADS, _CENSORED_SPREADS = (0.5, 0.5), (2.3, 1.5)
_FRACTIONS = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4])  # of a limit
# Few detections cannot show the sd of the log values, so one is assumed, with this much weight.
_ASSUMED_SD, _ASSUMED_SAMPLES = 1.0, 3


@dataclass(frozen=True)
class Knots:
    """The axis of one survey's values, and its bins."""

    axis: Transform
    edges: np.ndarray  # of the bins, on the axis
    # Straight lines through these points lead from values to the axis. Both are non-decreasing.
    values: np.ndarray
    positions: np.ndarray
    piles: tuple[int, int]  # the ties at the lowest and the highest value, if nothing lies beyond

    @classmethod
    def of(cls, known: Intervals, error_free: np.ndarray) -> "Knots":
        """Place the knots. Only the `error_free` locations can count as ties."""
        used = _informative(known)
        levels, which = np.unique(known.values[used], return_inverse=True)
        below, beyond, exact = (
            np.bincount(which, rows[used], len(levels))
            for rows in (known.censored, known.above, known.measured & error_free)
        )
        counts = np.bincount(which) - below - beyond
        coarse = np.count_nonzero(counts) <= counts.sum() / 2  # then no tie is a coincidence
        tied = exact >= max(2 if coarse else _FEWEST_TIES, _LEAST_TIED_SHARE * used.sum())
        tied[0] |= levels[0] == 0  # a zero stands for every score below some level
        axis = Identity() if levels[0] < 0 else BoxCox.for_values(levels, np.bincount(which))
        stretches = _stretches(axis.forward(levels), tied)

        starts = np.cumsum(below + counts + beyond) - counts - beyond
        ranks = starts[:, None] + counts[:, None] * np.where(tied[:, None], [0, 1], 0.5)
        open_ends = tied[0] and (not below[0] or levels[0] == 0), tied[-1] and not beyond[-1]
        inner = slice(int(open_ends[0]), max(2 * len(levels) - int(open_ends[1]), open_ends[0] + 1))
        edges = _edges(stretches.ravel()[inner], ranks.ravel()[inner], int(used.sum()))

        values, positions = _outline(axis, levels, stretches, edges)
        piles = int(counts[0] * open_ends[0]), int(counts[-1] * open_ends[1])
        return cls(axis, edges, values, positions.clip(edges[0], edges[-1]), piles)

    def locate(self, known: Intervals) -> Intervals:
        """The samples' bounds as positions on the axis, clipped to the outer knots."""
        lines = Piecewise("axis", self.values, self.positions)
        return Intervals(*np.clip(lines.score_bounds(*known), self.edges[0], self.edges[-1]))

    def passed(self, positions: np.ndarray) -> np.ndarray:
        """How much of each bin lies below each position, from 0 to 1: (positions, bins)."""
        return ((positions[:, None] - self.edges[:-1]) / np.diff(self.edges)).clip(0, 1)


def with_tails(
    knots: Knots,
    scores: np.ndarray,
    unit: float,
    counts: tuple[int, int],
    censored: tuple[bool, bool],
    normals: np.ndarray | None,
) -> Piecewise:
    """Build the whole transform, tails included, from the `scores` of ``knots.values``.

    The samples say how much probability lies in a tail, but not how far the tail reaches. Beyond
    measured values that matters little. But a tail below a detection limit, or above a result such
    as ">100", can hold most of the survey. The parameter sets then differ widely: in some, nearly
    all non-detects lie just below their limit, and in others close to zero.

    Parameters
    ----------
    unit : float
        The standard deviation of the samples' scores.
    counts : (int, int)
        The number of locations, and the number of those that are not non-detects.
    censored : (bool, bool)
        Whether the lowest and the highest value are limits.
    normals : array of shape (2,), optional
        The draws that make the lower and the upper tail longer or shorter than the likeliest.
    """
    values = knots.values
    count, detected = counts
    spreads = np.where(censored, _CENSORED_SPREADS, _SPREADS)
    longer = np.ones(2) if normals is None else np.exp(spreads * normals)
    # Each tail continues at the mean slope over the outermost standard deviation of the scores.
    inner = np.interp([scores[0] + unit, scores[-1] - unit], scores, values)
    run = np.clip(np.ptp(scores), unit / 2, unit)
    slopes = np.array([inner[0] - values[0], values[-1] - inner[1]]) / run
    slopes[slopes <= 0] = (np.ptp(values) or abs(values[0]) or 1.0) / unit
    if censored[1] and inner[1] > 0 and values[-1] > inner[1]:
        slopes[1] = values[-1] * np.log(values[-1] / inner[1]) / run
    scores = scores.copy()
    scores[0] -= unit * _pile_width(knots.piles[0], count)
    scores[-1] += unit * _pile_width(knots.piles[1], count)
    slopes *= longer
    if censored[0] and values[0] > 0:
        rates = np.log(inner[0] / values[0]) / run, _ASSUMED_SD / unit
        rate = np.average(rates, weights=[detected, _ASSUMED_SAMPLES]) * longer[0]
        scores = np.r_[scores[0] + np.log(_FRACTIONS) / rate, scores]
        values = np.r_[values[0] * _FRACTIONS, values]
        slopes[0] = values[0] * rate
    return Piecewise.with_tails("spline", values, scores, *slopes)


def _informative(known: Intervals) -> np.ndarray:
    """False for the limits beyond all other values, which say nothing of the distribution."""
    values = known.values
    if known.censored.all() or known.above.all():
        return values == np.quantile(values, 0.5, method="lower")
    highest, lowest = values[~known.censored].max(), values[~known.above].min()
    return ~((known.censored & (values > highest)) | (known.above & (values < lowest)))


def _stretches(centres: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Where each distinct value starts and ends on the axis: (values, 2)."""
    alone = len(centres) == 1
    ends = (
        centres + np.arange(-1, 2) if alone else np.pad(centres, 1, "reflect", reflect_type="odd")
    )
    halfway = (ends[1:] + ends[:-1]) / 2
    return np.where(tied[:, None], np.c_[halfway[:-1], halfway[1:]], centres[:, None])


def _edges(positions: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
    """Choose knots among rising `positions`, which have `ranks` of the `count` samples below."""
    positions, first = np.unique(positions, return_index=True)
    ranks = ranks[first]
    bins = int(np.clip(_BINS_PER_ROOT * count**0.5, *_BINS))
    tail = _TAIL_RANKS[count / bins > _TAIL_RANKS] - 0.5
    wanted = np.r_[tail, np.arange(1, bins) * count / bins, count - tail]
    nearest = np.interp(wanted, ranks, np.arange(len(ranks)))
    knots = np.unique(np.r_[0, np.floor(nearest + 0.5 + 1e-9), len(ranks) - 1].astype(int))
    while True:
        found = [a + _odd_step(positions[a : b + 1], ranks[a : b + 1]) for a, b in pairwise(knots)]
        more = np.union1d(knots, np.concatenate([knots, *found]))
        if len(more) == len(knots):
            return positions[knots]
        knots = more


def _odd_step(positions: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The indices of the two ends of a gap or a pile within one bin; empty if there is none."""
    if len(positions) > 2 and ranks[-1] > ranks[0]:
        widths = np.diff(positions) / np.ptp(positions)
        counts = np.diff(ranks) / np.ptp(ranks)
        for part, other in ((widths, counts), (counts, widths)):
            odds = part * (1 - other) - _UNLIKE * other * (1 - part)
            odd = np.flatnonzero((part > _LARGE_PART + 1e-9) & (odds > 1e-9))
            if len(odd):
                return odd[0] + np.arange(2)
    return np.arange(0)


def _outline(
    axis: Transform, levels: np.ndarray, stretches: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Enough points (value, position) to follow the axis, and to hold every tie and knot."""
    tied = stretches[:, 1] > stretches[:, 0]
    kept = tied | np.roll(tied, 1) | np.roll(tied, -1) | np.isin(stretches[:, 0], edges)
    kept[[0, -1]] = True
    pieces = np.ceil(np.diff(edges) / _SEGMENT - 1e-9).clip(1, _MOST_SEGMENTS).astype(int)
    # Across a bin without samples, a straight line keeps the mean of the values on either side.
    pieces[np.diff(np.searchsorted(stretches[:, 1], edges)) < 2] = 1
    between = [
        np.linspace(a, b, n + 1)[1:-1] for (a, b), n in zip(pairwise(edges), pieces, strict=True)
    ]
    extra = np.concatenate([[], *([] if isinstance(axis, Identity) else between)])
    before = np.searchsorted(stretches[:, 0], extra + 1e-9) - 1
    extra = extra[extra > stretches[before, 1] + 1e-9]
    points = np.c_[np.repeat(levels[kept], 2), stretches[kept].ravel()]
    values, positions = np.unique(np.r_[points, np.c_[axis.inverse(extra), extra]], axis=0).T
    return values, positions


def _pile_width(ties: int, count: int) -> float:
    """The width in scores of a pile of ties at the lowest or the highest value.

    The more samples share that value, the less probability is left beyond it.
    """
    return float(ndtri(ties / (count + 1)) - ndtri(1 / (ties * (count + 1)))) if ties > 1 else 0.0
