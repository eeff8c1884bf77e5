"""The covariates and categories that a model made of other models needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.samples.drift import Drift


@dataclass(frozen=True)
class JointDrift:
    """What `Drift` states for one model, stated for several.

    With `strata`, each drift serves the rows of one of its levels. Otherwise each serves all.
    `others` are the columns of parts that state no drift.
    """

    drifts: list[Any]
    strata: Drift | None = None
    others: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The covariate columns that any part reads."""
        names = [name for drift in self.drifts for name in drift.columns]
        return list(dict.fromkeys([*names, *self.others]))

    @property
    def levels(self) -> dict[str, list[str]]:
        """The sampled levels of each categorical column."""
        drifts = filter(None, [*self.drifts, self.strata])
        return {name: known for drift in drifts for name, known in drift.levels.items()}

    def unknown_levels(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each categorical column, the mask of rows with a level that their part lacks."""
        unknown = {}
        if self.strata:
            (by,) = self.strata.levels
            codes = self.strata.codes(table[by])
            unknown[by] = codes < 0
        for code, drift in enumerate(self.drifts):
            served = codes == code if self.strata else True
            for name, rows in drift.unknown_levels(table).items():
                unknown[name] = unknown.get(name, False) | (rows & served)
        return unknown
