"""Cut many targets into compact groups, each of which is one task for a thread."""

import numpy as np

from geostat_assess.parallel import slices

_SLACK = 1e-9  # keeps the farthest point inside the last box


def spatial_chunks(points: np.ndarray, size: int) -> list[np.ndarray]:
    """Split the row numbers of (n, 2) points into compact groups of about `size` or fewer."""
    if len(points) <= size:
        return [np.arange(len(points))]
    offsets = [axis - axis.min() for axis in points.T]
    sides, wanted = np.array([axis.max() for axis in offsets]), min(len(points) / size, 15_000)
    width = max(np.sqrt(sides.prod() / wanted), sides.max() / wanted) or 1.0
    counts = np.maximum(np.round(sides / width), 1)
    factors = counts * (1 - _SLACK) / np.where(sides, sides, 1)
    column, row = ((offsets[axis] * factors[axis]).astype(np.uint16) for axis in range(2))
    boxes = row * np.uint16(counts[0]) + column  # 16 bits get a radix sort
    groups = np.split(np.argsort(boxes, kind="stable"), np.cumsum(np.bincount(boxes))[:-1])
    return [group[part] for group in groups for part in slices(len(group), 3 * size)]
