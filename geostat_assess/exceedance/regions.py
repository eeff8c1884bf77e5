"""From probabilities to a region."""

import numpy as np


def area_true_region(probability: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Take cells by falling probability until they have the expected area (Vorob'ev).

    Returns the mask of those cells, and a note if ties made the choice arbitrary.
    """
    count = round(float(probability.sum()))
    if not count:
        return np.zeros(len(probability), dtype=bool), []
    cutoff = np.partition(probability, -count)[-count]
    region, tied = probability > cutoff, np.flatnonzero(probability == cutoff)
    needed = count - region.sum()
    region[tied[:needed]] = True
    if len(tied) - needed <= 0.01 * count + 1:
        return region, []
    return region, [
        f"{len(tied):,} cells share the probability {cutoff:.2g} at the edge of the region, and "
        f"the first {needed:,} were taken. The data do not say which of them exceed."
    ]
