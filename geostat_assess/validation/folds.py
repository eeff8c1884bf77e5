"""The folds of a distance-based validation, which all models share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd


class Chain(NamedTuple):
    """Folds whose held-out rows are the beginnings of one list."""

    rows: np.ndarray
    folds: np.ndarray
    removed: np.ndarray  # the length of each fold's beginning


class TrainingSet(NamedTuple):
    """Folds that are predicted from the same rows."""

    removed: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class Folds:
    """One test sample per fold. The folds of a chain test samples of one part."""

    table: pd.DataFrame  # sample, buffer, distance, weight, n_train
    chains: list[Chain]
    units: np.ndarray  # per row: what is held out, and resampled, as a whole
    parts: np.ndarray  # per row
    bins: np.ndarray  # edges on the distance that suit these folds
    notes: list[str]

    @property
    def samples(self) -> np.ndarray:
        """The test row of each fold."""
        return self.table["sample"].to_numpy()

    def training_sets(self, wanted: np.ndarray | None = None) -> list[TrainingSet]:
        """The distinct training sets of all folds, or of those in the mask `wanted`."""
        # A set is known by the sum of its rows' random 64-bit tags.
        tags = np.random.default_rng(0).integers(2**64, size=len(self.units), dtype=np.uint64)
        found: dict[int, tuple[np.ndarray, list[int]]] = {}
        for chain in self.chains:
            keys = np.cumsum(tags[chain.rows])[chain.removed - 1]
            for fold, size, key in zip(
                chain.folds.tolist(), chain.removed, keys.tolist(), strict=True
            ):
                if wanted is None or wanted[fold]:
                    found.setdefault(key, (chain.rows[:size], []))[1].append(fold)
        return [TrainingSet(rows, np.array(folds)) for rows, folds in found.values()]
