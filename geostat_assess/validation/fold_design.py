"""Choose the folds: every distinct buffer, given buffers, or a stratified sample of buffers.

In large surveys, test samples that lie far apart share one training set, so that fewer fits are
needed. A shared set omits the buffers of all its test samples. It may lose only a few per cent of
the samples beyond the largest of those buffers. No buffer comes near another fold's test sample, so
every fold keeps its prediction distance.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_count, require_positive
from geostat_assess.samples.survey import split_into_parts
from geostat_assess.samples.table import as_table
from geostat_assess.validation.folds import Chain, Folds, Neighborhoods, Radii, Steps
from geostat_assess.validation.splitters.groups import held_together
from geostat_assess.variogram.empirical import diagonal

MAX_FOLDS = 5_000_000
_BINS = 8
_FITS = (200, 1_250)
_FITTED_ROWS = 400_000
_MOST_FOLDS = 8_000
SHARE_FROM = 400  # samples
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
) -> Folds:
    """Make the folds. The arguments are those of `error_profile`."""
    group_of_row = held_together(as_table(points), groups)
    if group_of_row.max() < 1:
        raise InputError("Validation needs at least two locations, in different groups.")
    parts = split_into_parts(group_of_row, seed)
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
            else _sampled(around, radius_distribution, edges, folds, seed)
        )
    table, chains, notes = _assemble(choices, around)
    if buffers is None and folds != "all" and len(points) > SHARE_FROM:
        singles = [
            Single(c.rows[:n], f) for c in chains for f, n in zip(c.folds, c.removed, strict=True)
        ]
        chains = shared_chains(singles, table, points, parts, seed)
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
    nearest = Neighborhoods(around.points, around.group_of_row, 0.0)
    first = np.quantile([nearest.steps(sample).distance[0] for sample in probes], 0.3)
    if around.largest <= 1.5 * first:
        return np.array([0, max(first, around.largest)])
    return np.r_[0, np.linspace(first**0.5, around.largest**0.5, _BINS) ** 2]


def sharing_cost(removed: np.ndarray, count: int) -> float:
    """The expected number of fits per fold, given how many of `count` rows folds remove."""
    return float(np.mean(removed / (removed + _EXTRA_LOSS * count)))


def shared_chains(
    singles: list[Single],
    table: pd.DataFrame,
    points: np.ndarray,
    parts: np.ndarray,
    seed: int | None,
) -> list[Chain]:
    """Merge folds into shared training sets by first-fit packing, largest buffer first."""
    samples = table["sample"].to_numpy()
    distance = table["distance"].to_numpy()

    def fits(single: Single, sharing: list[Single]) -> bool:
        own = [single.fold]
        folds = [other.fold for other in sharing]
        if not _clear(
            points, samples[own], samples[folds], _CLEARANCE * (distance[folds] + distance[own])
        ):
            return False
        others = np.concatenate([other.rows for other in sharing])
        return _clear(points, single.rows, samples[folds], distance[folds]) and _clear(
            points, others, samples[own], distance[own]
        )

    shuffled = [singles[i] for i in np.random.default_rng(seed).permutation(len(singles))]
    sets: list[list[Single]] = []
    room = np.zeros(len(singles))
    part = np.full(len(singles), -1)
    for single in sorted(shuffled, key=lambda single: -len(single.rows)):
        own_part = parts[samples[single.fold]]
        for index in np.flatnonzero((room >= len(single.rows)) & (part == own_part)):
            if fits(single, sets[index]):
                sets[index].append(single)
                room[index] -= len(single.rows)
                break
        else:
            room[len(sets)], part[len(sets)] = _EXTRA_LOSS * len(points), own_part
            sets.append([single])
    return [_chain(sharing) for sharing in sets]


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
    seed: int | None,
) -> list[_Choice]:
    """Draw one step per sample and distance stratum, with the weight of all its steps there.

    This adds little sampling error, because errors differ more between samples than between the
    steps of one sample. With few folds, each stratum gets only some of the samples. With many, the
    strata are subdivided.
    """
    random = np.random.default_rng(seed)
    count = len(around.points)
    budget = _automatic_budget(around, edges) if folds == "auto" else int(folds)
    splits = max(1, round(budget / (count * (len(edges) - 1))))
    lower = np.linspace(
        edges[:-1], np.minimum(edges[1:], radius_distribution.largest), splits, endpoint=False
    )
    edges = np.unique(lower)
    strata = len(edges)
    place = random.permutation(count)
    per_stratum = min(count, -(-budget // strata))
    taken = (place[:, None] - np.arange(strata) * per_stratum) % count < per_stratum
    choices = []
    for sample in np.flatnonzero(taken.any(axis=1)).tolist():
        every = _all_steps(around, radius_distribution, sample)
        weight = np.where(np.isfinite(every.steps.distance), every.weight, 0)
        stratum = np.searchsorted(edges[1:], every.steps.distance)
        totals = np.bincount(stratum, weight, strata)
        used = np.flatnonzero(taken[sample] & (totals > 0))
        draws = np.cumsum(totals)[used] - totals[used] * random.uniform(1e-6, 1 - 1e-6, len(used))
        chosen = np.searchsorted(np.cumsum(weight), draws).clip(max=len(weight) - 1)
        weights = totals[used] * count / per_stratum
        choices.append(_Choice(sample, every.steps, chosen, every.buffer[chosen], weights))
    return choices


def _automatic_budget(around: Neighborhoods, edges: np.ndarray) -> int:
    """The number of folds that can be predicted with 200 to 1,250 fits."""
    count = len(around.points)
    fits = np.clip(_FITTED_ROWS / count, *_FITS)
    if count <= SHARE_FROM:
        return int(fits)
    probes = [around.steps(sample) for sample in range(0, count, count // 40)]
    middles = np.minimum((edges[1:] + edges[:-1]) / 2, around.largest)
    sizes = np.array([s.removed[np.searchsorted(s.buffer, middles, "right") - 1] for s in probes])
    return int(min(fits / sharing_cost(sizes, count), _MOST_FOLDS))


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
