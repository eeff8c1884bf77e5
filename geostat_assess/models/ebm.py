"""The explainable boosting machine of `interpret-core`, with one term per feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geostat_assess.extras import import_extra
from geostat_assess.models.learners import Problem

# Lighter than the library's defaults, since an error profile takes hundreds of fits.
_SETTINGS = {
    "interactions": 0,
    "outer_bags": 4,
    "max_bins": 64,
    "learning_rate": 0.05,
    "smoothing_rounds": 100,
    "early_stopping_rounds": 30,
    "max_rounds": 1_000,
    "n_jobs": 1,
}


@dataclass(frozen=True)
class MachineSum:
    """A fitted machine, as an intercept and terms."""

    machine: Any
    intercept: float
    notes: tuple[str, ...] = ()

    def terms(self, codes: np.ndarray) -> np.ndarray:
        """The (rows, features) terms."""
        return self.machine.eval_terms(codes)


def glassbox() -> Any:
    """The library's module of models."""
    return import_extra(
        "interpret.glassbox",
        "interpret",
        "The model 'ebm' cannot be computed without interpret.glassbox",
    )


def fit_ebm(problem: Problem, seed: int) -> MachineSum:
    """Boost shallow trees on one feature at a time, and average over bags."""
    kind = "ExplainableBoostingClassifier" if problem.binary else "ExplainableBoostingRegressor"
    types = ["nominal" if levels else "continuous" for levels in problem.levels]
    machine = getattr(glassbox(), kind)(feature_types=types, random_state=seed, **_SETTINGS)
    machine.fit(problem.codes, problem.target.astype(int if problem.binary else float))
    return MachineSum(machine, float(np.ravel(machine.intercept_)[0]))
