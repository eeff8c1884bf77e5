"""Choose sites one by one, each for what it adds to those before it.

For the designation, a site's merit is the fall in the expected Brier score Σ p(1 - p). Take a point
with the normal score a, of whose variance the earlier sites explain the share r. Explaining a
little more, δ, lowers its expected p(1 - p) in proportion to ``δ exp(-a²/(1 + r)) / √(1 - r²)``.
"""

import numpy as np
import pandas as pd

from geostat_assess.model.random_field import RandomField
from geostat_assess.planning.intervals import ShareIntervals
from geostat_assess.planning.land import LandPoints, stacked
from geostat_assess.planning.updating import Block, Knowledge
from geostat_assess.samples.table import coordinates


def choose_sites(
    model: RandomField,
    points: LandPoints,
    candidates: pd.DataFrame,
    count: int,
    widths: np.ndarray | None,
) -> np.ndarray:
    """The positions of the best `count` candidates, in the order in which they were chosen.

    Given the present `widths` of the zones' intervals, the aim is to narrow those.
    """
    errors = model.target_errors(stacked([points.table, candidates]))
    knowledge = Knowledge(points, coordinates(candidates), errors)
    intervals = None
    if widths is not None:
        intervals = ShareIntervals.of(widths, len(model.locations_), points, errors)
    merits = np.empty(len(candidates))
    changed = knowledge.blocks
    chosen: list[int] = []
    for _ in range(count):
        for block in changed:
            variances = knowledge.variances(block.sites)
            if intervals is None:
                merits[block.sites] = _sharpening(points, knowledge.explained, block) / variances
            else:
                merits[block.sites] = intervals.narrowing(
                    block.points, block.with_points, variances
                )
        merits[chosen] = -np.inf
        chosen.append(int(merits.argmax()))
        update, changed = knowledge.add(chosen[-1])
        intervals = intervals and intervals.after(update)
    return np.array(chosen)


def _sharpening(points: LandPoints, explained: np.ndarray, block: Block) -> np.ndarray:
    """The fall in the Brier score from a sample at each site of a block, times its variance."""
    scores, explained = points.scores[block.points], explained[block.points]
    slopes = points.stakes[block.points] * np.exp(-(scores**2) / (1 + explained))
    slopes /= np.sqrt(1 - explained**2)
    # Single precision is twice as fast, and needs numbers that are not tiny.
    scale = slopes.max() or 1.0
    return scale * (block.with_points**2 @ (slopes / scale).astype(np.float32)).astype(float)
