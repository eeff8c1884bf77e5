"""Grow and evaluate regression trees, which are held in plain arrays.

The rows are sorted once by each feature. A node is a stretch of each of those orders, and a split
divides the stretches without disturbing them, so no node ever has to sort.

A tree is an array with a row for each node, the root first. The columns are the feature (-1 in a
leaf), the threshold (in a leaf, the mean), and the position of the left child, which takes the rows
up to the threshold. The right child follows it.
"""

import numpy as np

from geostat_assess.solvers.compiled import compiled

FEATURE, NUMBER, LEFT = range(3)
LEAF = -1
_BATCH = 256


@compiled
def grow_tree(
    features: np.ndarray,
    sorted_rows: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    tried: int,
    smallest: int,
    seed: int,
    random_cuts: bool = False,
) -> np.ndarray:
    """Grow a tree on the rows that have weight, by least squares.

    `features` is (features, rows), and `sorted_rows` holds the order of the rows in each. A node
    with at least `smallest` rows is split on the best of `tried` random features. With
    `random_cuts` each is tried at one random threshold only, which gives a smoother forest.
    """
    orders = _weighted_rows(sorted_rows, weights)
    count = orders.shape[1]
    nodes = np.empty((2 * count, 3))
    stretches = np.empty((2 * count, 2), np.int64)
    stretches[0, 0], stretches[0, 1] = 0, count
    shuffled = np.arange(len(features))
    spare = np.empty(count, np.uint32)
    node, made = 0, 1
    while node < made:
        start, stop = stretches[node, 0], stretches[node, 1]
        total, mean, varies = _summary(orders, start, stop, values, weights)
        feature, middle, best, threshold = LEAF, 0, -1.0, 0.0
        for turn in range(len(features) if varies and stop - start >= smallest else 0):
            if turn >= tried and feature != LEAF:  # more are tried only if all were constant
                break
            seed = (seed * 48_271) % 2_147_483_647  # Park and Miller's generator
            other = turn + seed * (len(features) - turn) // 2_147_483_647
            shuffled[turn], shuffled[other] = shuffled[other], shuffled[turn]
            own = shuffled[turn]
            ranked, levels = orders[own, start:stop], features[own]
            if random_cuts:
                seed = (seed * 48_271) % 2_147_483_647
                found = _random_cut(levels, ranked, values, weights, total, mean, seed / 2**31)
            else:
                found = _best_cut(levels, ranked, values, weights, total, mean)
            if found[0] > best:
                feature, best, middle, threshold = own, found[0], start + found[1], found[2]
        nodes[node, FEATURE], nodes[node, NUMBER], nodes[node, LEFT] = feature, mean, made
        if feature != LEAF:
            low = features[feature, orders[feature, middle - 1]]
            nodes[node, NUMBER] = threshold
            _divide(features, orders, feature, start, stop, low, spare)
            stretches[made, 0], stretches[made, 1] = start, middle
            stretches[made + 1, 0], stretches[made + 1, 1] = middle, stop
            made += 2
        node += 1
    return nodes[:made].copy()


@compiled
def add_tree(sums: np.ndarray, nodes: np.ndarray, rows: np.ndarray) -> None:
    """Add a tree's prediction for each of (rows, features) to `sums`.

    A batch of rows descends a level at a time, so that the processor can work on several at once.
    """
    at = np.empty(_BATCH, np.uint32)
    moving = np.empty(_BATCH, np.uint32)
    for first in range(0, len(rows), _BATCH):
        batch = rows[first : first + _BATCH]
        for row in range(len(batch)):
            at[row], moving[row] = 0, row
        count = len(batch) if nodes[0, FEATURE] != LEAF else 0
        while count:
            going_on = 0
            for place in range(count):
                own = moving[place]
                node = at[own]
                above = batch[own, np.uint32(nodes[node, FEATURE])] > nodes[node, NUMBER]
                at[own] = np.uint32(nodes[node, LEFT]) + above
                moving[np.uint32(going_on)] = own
                going_on += nodes[at[own], FEATURE] != LEAF
            count = going_on
        for row in range(len(batch)):
            sums[first + row] += nodes[at[row], NUMBER]


@compiled
def _weighted_rows(sorted_rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    count = 0
    for weight in weights:
        count += weight > 0
    orders = np.empty((len(sorted_rows), count), np.uint32)
    for feature in range(len(sorted_rows)):
        source = place = 0
        while place < count:
            orders[feature, place] = sorted_rows[feature, source]
            place += weights[sorted_rows[feature, source]] > 0
            source += 1
    return orders


@compiled
def _summary(
    orders: np.ndarray, start: int, stop: int, values: np.ndarray, weights: np.ndarray
) -> tuple[float, float, bool]:
    """The weight of a node, its mean, and whether its values differ."""
    first = values[orders[0, start]]
    total = moment = 0.0
    varies = False
    for place in range(np.uint64(start), np.uint64(stop)):
        row = orders[0, place]
        total += weights[row]
        moment += weights[row] * (values[row] - first)
        varies |= values[row] != first
    return total, first + moment / total, varies


@compiled
def _best_cut(
    levels: np.ndarray,
    ranked: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    total: float,
    mean: float,
) -> tuple[float, int, float]:
    """The largest fall in the node's variance or -1, the rows on the left, and the threshold.

    `ranked` holds the node's rows in the order of their `levels` of one feature.
    """
    best, cut = -1.0, 1
    weight = moment = 0.0
    row = ranked[0]
    for place in range(np.uint64(1), np.uint64(len(ranked))):
        weight += weights[row]
        moment += weights[row] * (values[row] - mean)
        level = levels[row]
        row = ranked[place]
        gain = moment**2 / (weight * (total - weight)) if levels[row] > level else -1.0
        cut = int(np.int64(place)) if gain > best else cut
        best = max(gain, best)
    return best, cut, (np.float64(levels[ranked[cut - 1]]) + np.float64(levels[ranked[cut]])) / 2


@compiled
def _random_cut(
    levels: np.ndarray,
    ranked: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    total: float,
    mean: float,
    share: float,
) -> tuple[float, int, float]:
    """As `_best_cut`, for the threshold at a `share` of the way across the node's levels."""
    low, high = np.float64(levels[ranked[0]]), np.float64(levels[ranked[-1]])
    threshold = low + share * (high - low)
    if not threshold < high:
        return -1.0, 0, 0.0
    weight = moment = 0.0
    cut = 0
    while levels[ranked[cut]] <= threshold:
        weight += weights[ranked[cut]]
        moment += weights[ranked[cut]] * (values[ranked[cut]] - mean)
        cut += 1
    return moment**2 / (weight * (total - weight)), cut, threshold


@compiled
def _divide(
    features: np.ndarray,
    orders: np.ndarray,
    feature: int,
    start: int,
    stop: int,
    highest: float,
    spare: np.ndarray,
) -> None:
    """In every order, move the rows up to `highest` in `feature` to the front of the stretch."""
    for other in range(len(orders)):
        if other == feature:
            continue
        left, right = np.uint64(start), np.uint64(0)
        for place in range(np.uint64(start), np.uint64(stop)):
            # Writing to both sides avoids a branch that the processor could not predict.
            row = orders[other, place]
            orders[other, left] = spare[right] = row
            goes_left = features[feature, row] <= highest
            left += np.uint64(goes_left)
            right += np.uint64(not goes_left)
        for place in range(right):
            orders[other, left + place] = spare[place]
