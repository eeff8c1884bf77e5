"""Group targets into tiles that share most of their nearest samples.

Let a tile fit in a circle of radius r, and let d be the distance from its centre to the k-th
nearest sample. By the triangle inequality, no target of the tile has a sample farther than d + 2r
from the centre among its k nearest, and every target has all those nearer than d - 2r. Boxes are
halved, each handing its candidates down to its halves, until few candidates are in doubt.
"""

from typing import NamedTuple

import numpy as np

from geostat_assess.solvers.compiled import compiled_exactly, compiled_inline
from geostat_assess.solvers.lanes import (
    LANES,
    Lanes,
    aligned,
    any_less,
    if_less,
    load,
    padded,
    spread,
    store,
)

_MAX_TARGETS = 128
_MAX_DOUBTFUL = 200
_SLACK = 1e-9


class Tile(NamedTuple):
    """A group of nearby targets and the samples in their windows.

    The "core" is the samples that are in every target's window. The "fringe" is those that are in
    only some of the windows.
    """

    start: int  # the tile's targets are order[start:stop]
    stop: int
    samples: np.ndarray  # the core, then the fringe
    core: int
    chosen: np.ndarray  # (slots, padded targets) positions in `samples`; -1 in slots left empty


@compiled_exactly
def all_pending(samples: np.ndarray, targets: np.ndarray) -> list[tuple[int, int, np.ndarray]]:
    """The initial stack of boxes for `next_tile`: one box with all targets and all samples."""
    return [(0, targets.shape[1], np.arange(samples.shape[1]))]


@compiled_exactly
def next_tile(
    pending: list[tuple[int, int, np.ndarray]],
    samples: np.ndarray,
    targets: np.ndarray,
    order: np.ndarray,
    k: int,
    radius: float,
) -> Tile:
    """Cut the next tile from the pending boxes, permuting (2, m) `targets` and `order` to match.

    A window holds the `k` nearest samples within `radius`. Ties go to the earlier sample. This is
    not a generator, because Numba's generators never free the arrays that they yield.
    """
    start, stop, candidates = pending.pop()
    while True:
        x, y, half_width, half_height = _box(targets, start, stop)
        reach = np.hypot(half_width, half_height)
        candidates, sure = _narrow(samples, candidates, x, y, reach, k, radius)
        if not _worth_halving(stop - start, len(candidates), sure.sum()):
            return _tile(samples, targets, start, stop, candidates, sure, k, radius)
        axis = 0 if half_width >= half_height else 1
        middle = _partition(targets, order, start, stop, axis, y if axis else x)
        if not start < middle < stop:
            middle = (start + stop) // 2
        pending.append((middle, stop, candidates))
        stop = middle


@compiled_exactly
def _worth_halving(targets: int, candidates: int, sure: int) -> bool:
    # Sharing a factorisation among few targets only pays if they share most of their samples.
    doubtful = candidates - sure
    too_many = doubtful > min(candidates * 0.7 + targets * 0.1, _MAX_DOUBTFUL)
    return targets > _MAX_TARGETS or (targets > 1 and too_many)


@compiled_exactly
def _box(targets: np.ndarray, start: int, stop: int) -> tuple[float, float, float, float]:
    left = right = targets[0, start]
    bottom = top = targets[1, start]
    for t in range(start, stop):
        left, right = min(left, targets[0, t]), max(right, targets[0, t])
        bottom, top = min(bottom, targets[1, t]), max(top, targets[1, t])
    x, y = (left + right) / 2, (bottom + top) / 2
    return x, y, max(right - x, x - left), max(top - y, y - bottom)


@compiled_exactly
def _partition(
    targets: np.ndarray, order: np.ndarray, start: int, stop: int, axis: int, limit: float
) -> int:
    middle = start
    for t in range(start, stop):
        if targets[axis, t] < limit:
            targets[0, t], targets[0, middle] = targets[0, middle], targets[0, t]
            targets[1, t], targets[1, middle] = targets[1, middle], targets[1, t]
            order[t], order[middle] = order[middle], order[t]
            middle += 1
    return middle


@compiled_exactly
def _narrow(
    samples: np.ndarray,
    candidates: np.ndarray,
    x: float,
    y: float,
    reach: float,
    k: int,
    radius: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the candidates that a target within `reach` of (x, y) may use.

    Also returns a mask of the kept ones that every such target is sure to use.
    """
    distances = np.empty(len(candidates))
    for i, c in enumerate(candidates):
        distances[i] = np.sqrt((samples[0, c] - x) ** 2 + (samples[1, c] - y) ** 2)
    kth = _select(distances.copy(), k - 1) if len(candidates) > k else np.inf
    outer = min(kth + 2 * reach, radius + reach) * (1 + _SLACK)
    inner = min(kth - 2 * reach, radius - reach) * (1 - _SLACK)
    kept, sure = np.empty_like(candidates), np.empty(len(candidates), np.bool_)
    count = 0
    for i, c in enumerate(candidates):
        kept[count], sure[count] = c, distances[i] < inner
        count += distances[i] <= outer
    return kept[:count], sure[:count]


@compiled_exactly
def _select(values: np.ndarray, rank: int) -> float:
    """The value at position `rank` of the sorted values, by Hoare's selection."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < rank else low), (j if rank < i else high)
    return values[rank]


@compiled_exactly
def _membership(
    samples: np.ndarray, doubtful: np.ndarray, xs: np.ndarray, ys: np.ndarray, k: int, radius: float
) -> np.ndarray:
    """Whether each window holds each doubtful sample, as (doubtful, padded targets) 0 or 1.

    It does if the sample is within `radius` and among the target's `k` nearest doubtful samples.
    """
    count = len(xs)
    points = np.empty((2, padded(count)))
    for t in range(points.shape[1]):
        points[0, t], points[1, t] = xs[min(t, count - 1)], ys[min(t, count - 1)]
    squared, in_window = aligned((len(doubtful), LANES)), aligned((len(doubtful), padded(count)))
    for t in range(0, count, LANES):
        for i, c in enumerate(doubtful):
            dx, dy = load(points, (0, t)) - samples[0, c], load(points, (1, t)) - samples[1, c]
            store(squared, (i, 0), dx * dx + dy * dy)
        cut = _cut(squared, k)
        places = k - _count_below(squared, cut)  # left for samples that lie exactly at the cut
        for i in range(len(doubtful)):
            distance = load(squared, (i, 0))
            tied = if_less(cut, distance, 0, if_less(0, places, 1, 0))
            places -= if_less(distance, cut, 0, tied)
            nearest = if_less(distance, cut, 1, tied)
            store(in_window, (i, t), if_less(radius * radius, distance, 0, nearest))
    return in_window


@compiled_inline
def _cut(values: np.ndarray, k: int) -> Lanes:
    """Bisect each lane for a limit with at most `k` values below it and at least `k` up to it."""
    if len(values) <= k:
        return spread(np.inf)
    low = high = load(values, (0, 0))
    for i in range(len(values)):
        value = load(values, (i, 0))
        low, high = if_less(value, low, value, low), if_less(high, value, value, high)
    high *= 1 + _SLACK
    middle = (low + high) / 2
    while any_less(low, if_less(middle, high, middle, low)):
        below = _count_below(values, middle)
        low, high = if_less(k, below, low, middle), if_less(below, k, high, middle)
        middle = (low + high) / 2
    return low


@compiled_inline
def _count_below(values: np.ndarray, limit: Lanes) -> Lanes:
    count = spread(0)
    for i in range(len(values)):
        count += if_less(load(values, (i, 0)), limit, 1, 0)
    return count


@compiled_exactly
def _tile(
    samples: np.ndarray,
    targets: np.ndarray,
    start: int,
    stop: int,
    candidates: np.ndarray,
    sure: np.ndarray,
    k: int,
    radius: float,
) -> Tile:
    used, doubtful = np.empty_like(candidates), np.empty_like(candidates)
    core = 0
    for i, c in enumerate(candidates):
        used[core] = doubtful[i - core] = c
        core += sure[i]
    doubtful = doubtful[: len(candidates) - core]
    xs, ys = targets[0, start:stop], targets[1, start:stop]
    in_window = _membership(samples, doubtful, xs, ys, k - core, radius)
    fringe = np.empty(len(doubtful), np.bool_)
    for i, c in enumerate(doubtful):
        everywhere, somewhere = _usage(in_window, i)
        used[core], fringe[i] = c, somewhere and not everywhere
        core += everywhere
    chosen, size = _share_out(in_window, fringe, doubtful, used, core)
    return Tile(start, stop, used[:size], core, chosen)


@compiled_inline
def _usage(in_window: np.ndarray, i: int) -> tuple[bool, bool]:
    """Whether doubtful sample `i` is in all windows, and whether it is in any."""
    users = spread(0)
    for t in range(0, in_window.shape[1], LANES):
        users += load(in_window, (i, t))
    return not any_less(users, spread(in_window.shape[1] / LANES)), any_less(spread(0), users)


@compiled_exactly
def _share_out(
    in_window: np.ndarray, fringe: np.ndarray, doubtful: np.ndarray, used: np.ndarray, core: int
) -> tuple[np.ndarray, int]:
    """Append the fringe to the core in `used`, and list each target's part of it."""
    count = in_window.shape[1]
    chosen = np.full((fringe.sum() + 1, count), -1)
    filled = np.zeros(count, np.uint64)
    size, slots = core, 0
    for i, c in enumerate(doubtful):
        if fringe[i]:
            for t in range(count):
                holds = in_window[i, t] > 0
                chosen[filled[t], t] = size if holds else -1
                filled[t] += np.uint64(holds)
            used[size] = c
            size += 1
    for t in range(count):
        slots = max(slots, int(np.int64(filled[t])))
    return chosen[:slots], size
