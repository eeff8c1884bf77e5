"""Group targets into tiles that share most of their nearest samples.

Let a tile fit in a circle of radius r, and let d be the distance from its centre to the k-th
nearest sample. By the triangle inequality, no target of the tile has a sample farther than d + 2r
from the centre among its k nearest, and every target has all those nearer than d - 2r. Boxes are
halved, each handing its candidates down to its halves, until few candidates are in doubt.
"""

from typing import NamedTuple

import numpy as np

from geostat_assess.solvers.compiled import compiled_exactly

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
    chosen: np.ndarray  # (slots, targets) positions in `samples`; -1 in slots left empty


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
    """Whether each target's window holds each doubtful sample: (doubtful, targets).

    It does if the sample is within `radius` and among the target's `k` nearest doubtful samples.
    """
    count = len(xs)
    squared = np.empty((len(doubtful), count))
    for i, c in enumerate(doubtful):
        x, y = samples[0, c], samples[1, c]
        for t in range(count):
            squared[i, t] = (xs[t] - x) ** 2 + (ys[t] - y) ** 2
    in_window = np.empty((len(doubtful), count), np.bool_)
    ranks = np.zeros((len(doubtful), count), np.int64)
    rank = np.empty(count, np.int64)
    for i in range(len(doubtful)):
        for t in range(count):
            rank[t] = ranks[i, t]
        for j in range(i + 1, len(doubtful)):
            for t in range(count):
                nearer = np.int64(squared[j, t] < squared[i, t])
                rank[t] += nearer
                ranks[j, t] += 1 - nearer
        for t in range(count):
            in_window[i, t] = (rank[t] < k) & (squared[i, t] <= radius * radius)
    return in_window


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
    users = np.empty_like(doubtful)
    for i, c in enumerate(doubtful):
        users[i] = in_window[i].sum()
        used[core] = c
        core += users[i] == len(xs)
    chosen, size = _share_out(in_window, users, doubtful, used, core)
    return Tile(start, stop, used[:size], core, chosen)


@compiled_exactly
def _share_out(
    in_window: np.ndarray, users: np.ndarray, doubtful: np.ndarray, used: np.ndarray, core: int
) -> tuple[np.ndarray, int]:
    """Append the fringe to the core in `used`, and list each target's part of it."""
    count = in_window.shape[1]
    chosen = np.full((len(doubtful) + 1, count), -1)
    filled = np.zeros(count, np.uint64)
    size, slots = core, 0
    for i, c in enumerate(doubtful):
        if 0 < users[i] < count:
            for t in range(count):
                chosen[filled[t], t] = size if in_window[i, t] else -1
                filled[t] += np.uint64(in_window[i, t])
            used[size] = c
            size += 1
    for t in range(count):
        slots = max(slots, int(np.int64(filled[t])))
    return chosen[:slots], size
