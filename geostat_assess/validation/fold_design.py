"""Choose the folds: every distinct buffer, given buffers, or a stratified sample of buffers.

In large surveys, test samples that lie far apart share one training set, so that fewer fits are
needed. A shared set omits the buffers of all its test samples. It may lose only a few per cent of
the samples beyond the largest of those buffers. No buffer comes near another fold's test sample, so
every fold keeps its prediction distance.

Small buffers are cheap and matter most to a map, so every sample is held out with them if the
budget allows. Other buffers get fewer samples, always from the top of one list, so that the same
samples are compared across distances. Samples that are likely to have large errors lead the list,
and count for less in return. A few outliers then cannot make a score depend on the seed.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, require_count, require_positive
from geostat_assess.method_limits import SHARED_FOLDS_FROM
from geostat_assess.samples.survey import PARTS, split_into_parts
from geostat_assess.samples.table import as_table
from geostat_assess.validation.folds import Chain, Folds, Neighborhoods, Radii, Steps
from geostat_assess.validation.splitters.groups import held_together
from geostat_assess.variogram.empirical import diagonal

MAX_FOLDS = 5_000_000
_BINS = 8
_FITS = (200, 1_250)
_FITTED_ROWS = 400_000
_MOST_FOLDS = 24_000
_LEAST_SHARED = (1_200_000, 400)  # fitted rows and fits, whichever is reached first
_EVEN_SHARE = 0.3
_MOST_DRAWS = 6
_PROBES = 200
_NEIGHBORS = 8
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_ENOUGH_FOR_PARAMETERS = 2_000  # samples
_EXTRA_LOSS = 0.05
_CLEARANCE = 1.5  # least separation of two test samples, over the sum of their fold distances


class _Choice(NamedTuple):
    """The buffer steps that were chosen around one sample, with their weights."""

    sample: int
    steps: Steps
    chosen: np.ndarray
    buffer: np.ndarray
    weight: np.ndarray


class Single(NamedTuple):
    """One fold and the rows that it holds out, before it is merged into a shared set."""

    rows: np.ndarray
    fold: int


def design_folds(
    points: np.ndarray,
    *,
    max_distance: float | None = None,
    buffers: Sequence[float] | None = None,
    folds: int | str = "auto",
    radii: Any = None,
    bins: Any = None,
    groups: Any = None,
    seed: int | None = 0,
    values: np.ndarray | None = None,
) -> Folds:
    """Make the folds. The arguments are those of `error_profile`.

    The `values`, if they are numbers, tell which samples matter most to the scores.
    """
    group_of_row = held_together(as_table(points), groups)
    if group_of_row.max() < 1:
        raise InputError("Validation needs at least two locations, in different groups.")
    parts = split_into_parts(group_of_row, seed, _count_parts(group_of_row.max() + 1))
    if folds not in ("auto", "all"):
        require_count("folds ('auto', 'all' or a number)", folds)
    if buffers is not None:
        sizes = _checked_buffers(buffers, max_distance, radii)
        around = Neighborhoods(points, group_of_row, sizes[-1])
        choices = _at_buffers(around, sizes)
    else:
        radius_distribution = Radii.of(radii, max_distance, diagonal(points) / 4)
        around = Neighborhoods(points, group_of_row, radius_distribution.largest)
    edges = default_bins(around) if bins is None else checked_bins(bins)
    if buffers is None:
        choices = (
            _every_step(around, radius_distribution)
            if folds == "all"
            else _sampled(
                around, radius_distribution, edges, folds, _influence(points, values), seed
            )
        )
    table, chains, notes = _assemble(choices, around)
    if buffers is None and folds != "all" and len(points) > SHARED_FOLDS_FROM:
        singles = [
            Single(c.rows[:n], f) for c in chains for f, n in zip(c.folds, c.removed, strict=True)
        ]
        chains = shared_chains(singles, table, points, parts, groups is not None, seed)
        for chain in chains:
            table.loc[chain.folds, "n_train"] = len(points) - len(chain.rows)
    if bins is None:
        edges[-1] = max(edges[-1], table["distance"].max())
    return Folds(table, chains, group_of_row, parts, edges, notes)


def checked_bins(bins: Any) -> np.ndarray:
    """Check that the edges of the distance bins increase, and return them as an array."""
    edges = np.array(bins, dtype=float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise InputError(f"bins must be two or more rising edges of distance, not {bins!r}.")
    return edges


def default_bins(around: Neighborhoods) -> np.ndarray:
    """Edges of bins that widen with distance. The first bin ends at about the sample spacing."""
    probes = np.linspace(0, len(around.points) - 1, min(len(around.points), 200)).astype(int)
    first = np.quantile(around.gaps(probes), 0.3)
    if around.largest <= 1.5 * first:
        return np.array([0, max(first, around.largest)])
    return np.r_[0, np.linspace(first**0.5, around.largest**0.5, _BINS) ** 2]


def shared_chains(
    singles: list[Single],
    table: pd.DataFrame,
    points: np.ndarray,
    parts: np.ndarray,
    grouped: bool,
    seed: int | None,
) -> list[Chain]:
    """Merge folds into shared training sets by first-fit packing, largest buffer first."""
    samples = table["sample"].to_numpy()
    distance = table["distance"].to_numpy()

    def groups_are_clear(single: Single, sharing: list[Single]) -> bool:
        """A group can reach far beyond the buffer of its test sample."""
        own = [single.fold]
        folds = [other.fold for other in sharing]
        others = np.concatenate([other.rows for other in sharing])
        return _clear(points, single.rows, samples[folds], distance[folds]) and _clear(
            points, others, samples[own], distance[own]
        )

    shuffled = [singles[i] for i in np.random.default_rng(seed).permutation(len(singles))]
    shuffled.sort(key=lambda single: -len(single.rows))
    chains: list[Chain] = []
    for part in np.unique(parts):
        queue = [single for single in shuffled if parts[samples[single.fold]] == part]
        folds = [single.fold for single in queue]
        x, y = np.array(points[samples[folds]].T, order="C")
        reach = _CLEARANCE * distance[folds]
        sets: list[list[Single]] = []
        room = np.zeros(len(queue))
        set_of = np.empty(len(queue), dtype=int)
        for i, single in enumerate(queue):
            free = room[: len(sets)] >= len(single.rows)
            near = (x[:i] - x[i]) ** 2 + (y[:i] - y[i]) ** 2 <= (reach[:i] + reach[i]) ** 2
            free[set_of[:i][near]] = False
            for index in np.flatnonzero(free):
                if not grouped or groups_are_clear(single, sets[index]):
                    sets[index].append(single)
                    room[index] -= len(single.rows)
                    set_of[i] = index
                    break
            else:
                room[len(sets)], set_of[i] = _EXTRA_LOSS * len(points), len(sets)
                sets.append([single])
        chains += map(_chain, sets)
    return chains


def _count_parts(groups: int) -> int:
    """The fewest parts, up to five, of which all but one are enough to fit a variogram."""
    enough = (n for n in range(2, PARTS) if groups * (n - 1) / n >= _ENOUGH_FOR_PARAMETERS)
    return next(enough, PARTS)


def _checked_buffers(buffers: Sequence[float], max_distance: Any, radii: Any) -> np.ndarray:
    if max_distance is not None or radii is not None:
        raise InputError("Give either buffers, or max_distance and radii, but not both.")
    if np.ndim(buffers) != 1 or not len(buffers):
        raise InputError(f"buffers must be a list of distances, not {buffers!r}.")
    for buffer in buffers:
        require_positive("Each buffer", buffer, or_zero=True)
    return np.unique(np.asarray(buffers, dtype=float))


def _at_buffers(around: Neighborhoods, sizes: np.ndarray) -> list[_Choice]:
    choices = []
    for sample in range(len(around.points)):
        steps = around.steps(sample)
        chosen = np.searchsorted(steps.buffer, sizes, side="right") - 1
        choices.append(_Choice(sample, steps, chosen, sizes, np.full(len(sizes), 1 / len(sizes))))
    usable = np.any([np.isfinite(c.steps.distance[c.chosen]) for c in choices], axis=0)
    if not usable.all():
        raise InputError(
            f"A buffer of {sizes[~usable][0]:g} leaves no training sample for any sample: they "
            f"span only {diagonal(around.points):.4g}. Use smaller buffers."
        )
    return choices


def _all_steps(around: Neighborhoods, radius_distribution: Radii, sample: int) -> _Choice:
    steps = around.steps(sample)
    weight = radius_distribution.probability(steps.buffer, steps.distance)
    return _Choice(sample, steps, np.arange(len(weight)), steps.buffer, weight)


def _every_step(around: Neighborhoods, radius_distribution: Radii) -> list[_Choice]:
    count = len(around.points)
    probes = range(0, count, max(1, count // 30))
    expected = count * np.mean([len(around.steps(sample).buffer) for sample in probes])
    if expected > MAX_FOLDS:
        raise InputError(
            f"folds='all' would give about {expected:,.0f} folds; the limit is {MAX_FOLDS:,}. "
            "Use folds='auto' or a number, or lower max_distance."
        )
    return [_all_steps(around, radius_distribution, sample) for sample in range(count)]


def _sampled(
    around: Neighborhoods,
    radius_distribution: Radii,
    edges: np.ndarray,
    folds: int | str,
    influence: np.ndarray,
    seed: int | None,
) -> list[_Choice]:
    """Draw one step per sample and distance stratum, with the weight of all its steps there.

    This adds little sampling error, because errors differ more between samples than between the
    steps of one sample. Near an outlier they do not, so a large survey draws several steps there.
    With few folds, each stratum gets only some of the samples. With many, strata are subdivided.
    """
    random = np.random.default_rng(seed)
    count = len(around.points)
    fits = _automatic_fits(count) if folds == "auto" else int(folds)
    splits = max(1, round(fits / (count * (len(edges) - 1))))
    lower = np.linspace(
        edges[:-1], np.minimum(edges[1:], radius_distribution.largest), splits, endpoint=False
    )
    edges = np.unique(lower)
    sharing = folds == "auto" and count > SHARED_FOLDS_FROM
    sizes = _stratum_sizes(around, radius_distribution, edges, fits, sharing)
    # Further steps of one sample cannot share a training set, so only the full strata get them.
    repeats = np.outer(influence / influence.mean(), sharing & (sizes > count / 2))
    repeats = repeats.astype(int).clip(1, _MOST_DRAWS)
    chances = np.column_stack([_capped(influence, size, 1) for size in sizes])
    # One number per sample serves all strata. The numbers are spread evenly over the influences.
    rank = np.argsort(np.lexsort((random.random(count), influence)))
    taken = (rank[:, None] * _GOLDEN_RATIO + random.random()) % 1 < chances
    choices = []
    for sample in np.flatnonzero(taken.any(axis=1)).tolist():
        every = _all_steps(around, radius_distribution, sample)
        weight = np.where(np.isfinite(every.steps.distance), every.weight, 0)
        stratum = np.searchsorted(edges[1:], every.steps.distance)
        drawn = _drawn(weight, stratum, repeats[sample], random)
        chosen = np.flatnonzero((drawn > 0) & taken[sample, stratum])
        weights = drawn[chosen] / chances[sample, stratum[chosen]]
        choices.append(_Choice(sample, every.steps, chosen, every.buffer[chosen], weights))
    return choices


def _drawn(
    weight: np.ndarray, stratum: np.ndarray, repeats: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Move the weight of each stratum's steps onto its `repeats` of them, drawn systematically."""
    totals = np.bincount(stratum, weight, len(repeats))
    counts = repeats[totals > 0]
    shares = np.repeat(totals[totals > 0] / counts, counts)
    offsets = np.repeat(random.uniform(1e-6, 1 - 1e-6, len(counts)), counts)
    steps = np.searchsorted(np.cumsum(weight), np.cumsum(shares) - shares * offsets)
    drawn = np.bincount(steps.clip(max=len(weight) - 1), shares, len(weight))
    # Few folds are as short as the distances of a map's nearest cells, so each counts for much.
    if len(repeats) > 1 and np.sum(stratum == 0) <= _MOST_DRAWS:
        return np.where(stratum == 0, weight, drawn)
    return drawn


def _automatic_fits(count: int) -> float:
    """How many fits of a model a survey of `count` samples can afford."""
    rows, fits = _LEAST_SHARED
    return float(np.clip(max(_FITTED_ROWS / count, min(rows / count, fits)), *_FITS))


def _stratum_sizes(
    around: Neighborhoods, radius_distribution: Radii, lower: np.ndarray, fits: float, sharing: bool
) -> np.ndarray:
    """How many samples each stratum can take, given its lower edge and the number of fits.

    This is Neyman's allocation: in proportion to a stratum's importance, over the root of the cost
    of a fold. Without `sharing`, each fold costs one fit.
    """
    count = len(around.points)
    probes = np.unique(np.linspace(0, count - 1, _PROBES).astype(int))
    removed = np.zeros((len(probes), len(lower)))
    for own, sample in zip(removed, probes, strict=True):
        every = _all_steps(around, radius_distribution, sample)
        usable = np.isfinite(every.steps.distance) & (every.weight > 0)
        stratum = np.searchsorted(lower[1:], every.steps.distance[usable])
        totals = np.bincount(stratum, every.steps.removed[usable], len(lower))
        own[:] = totals / np.bincount(stratum, minlength=len(lower)).clip(1)
    # Not every sample has a fold in every stratum: its nearest neighbour may be too far away.
    present = np.count_nonzero(removed, axis=0).clip(1)
    possible = count * present / len(probes)
    cost = np.ones(len(lower))
    if sharing:
        removed[0] = np.where(removed.any(axis=0), removed[0], 1)
        cost = np.sum(removed / (removed + _EXTRA_LOSS * count), axis=0) / present
    importance = _EVEN_SHARE / len(lower) + (1 - _EVEN_SHARE) * _land_shares(around.points, lower)
    folds = _capped(importance * np.sqrt(cost), fits, possible * cost) / cost
    if sharing:
        folds = _capped(importance, _MOST_FOLDS, folds)
    return count * folds / possible


def _land_shares(points: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """The share of the samples' convex hull whose distance to a sample lies in each stratum."""
    axes = np.linspace(points.min(axis=0), points.max(axis=0), 60).T
    x, y = (axis.ravel() for axis in np.meshgrid(*axes))
    inside = shapely.contains_xy(shapely.multipoints(points).convex_hull, x, y)
    if not inside.any():
        return np.full(len(lower), 1 / len(lower))
    distances = KDTree(points).query(np.column_stack([x, y])[inside])[0]
    return np.bincount(np.searchsorted(lower[1:], distances), minlength=len(lower)) / inside.sum()


def _influence(points: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    """A rough guess of each sample's error: how far it and its neighbours are from the median."""
    if values is None or not np.ptp(values):
        return np.ones(len(points))
    squares = (values - np.median(values)) ** 2
    neighbors = KDTree(points).query(points, min(_NEIGHBORS + 1, len(points)))[1]
    errors = np.sqrt(squares + squares[neighbors].mean(axis=1))
    return errors + errors.mean()


def _capped(sizes: np.ndarray, total: float, caps: Any) -> np.ndarray:
    """Share out `total` in proportion to `sizes`, but give no entry more than its cap."""
    caps = np.broadcast_to(caps, sizes.shape).astype(float)
    full = np.zeros(len(sizes), dtype=bool)
    while not full.all():
        shares = sizes * (total - caps[full].sum()) / sizes[~full].sum()
        if not (over := ~full & (shares >= caps)).any():
            return np.where(full, caps, shares)
        full |= over
    return caps


def _assemble(
    choices: Iterable[_Choice], around: Neighborhoods
) -> tuple[pd.DataFrame, list[Chain], list[str]]:
    """Number the folds, without those that leave nothing to train on."""
    chains = []
    columns = []
    first = 0
    empty = 0
    for sample, steps, chosen, buffer, weight in choices:
        kept = np.isfinite(steps.distance[chosen])
        empty += len(kept) - kept.sum()
        if not kept.any():
            continue
        removed = steps.removed[chosen[kept]]
        distance = steps.distance[chosen[kept]]
        chains.append(Chain(steps.rows[: removed.max()], first + np.arange(len(removed)), removed))
        left = len(around.points) - removed
        columns.append([np.full(len(left), sample), buffer[kept], distance, weight[kept], left])
        first += len(removed)
    if not chains:
        raise InputError("No fold leaves a sample to train on. Lower max_distance or the radii.")
    names = "sample", "buffer", "distance", "weight", "n_train"
    table = pd.DataFrame(
        dict(zip(names, map(np.concatenate, zip(*columns, strict=True)), strict=True))
    )
    notes = [f"{empty:,} folds leave no sample to train on and were left out."] if empty else []
    return table, chains, notes


def _clear(points: np.ndarray, rows: np.ndarray, tests: np.ndarray, distances: np.ndarray) -> bool:
    """Whether all `rows` are farther from each test sample than its entry in `distances`."""
    offsets = points[rows][:, None] - points[tests]
    return bool((np.hypot(offsets[..., 0], offsets[..., 1]) > distances).all())


def _chain(sharing: list[Single]) -> Chain:
    rows = np.unique(np.concatenate([single.rows for single in sharing]))
    folds = np.array([single.fold for single in sharing])
    return Chain(rows, folds, np.full(len(folds), len(rows)))
