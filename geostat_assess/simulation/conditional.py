"""Draw realisations in batches, and reduce each batch as it comes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_count
from geostat_assess.grid.prediction import require_fitted
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.parallel import parallel_map, single_threaded_blas, slices, worker_count
from geostat_assess.simulation.averaging import Averager, add_to_blocks
from geostat_assess.simulation.errors import ErrorSampler

Result = TypeVar("Result")

MAX_REALIZATIONS, MAX_TARGETS = 1_000_000, 40_000_000
_BATCH_VALUES, _MAX_BATCH = 16_000_000, 32
# Each worker holds the weights of its own parameter set, about this much for each target.
_BYTES_PER_TARGET, _WORKING_BYTES = 600, 3e9


def require_draws(realizations: int, seed: int | None) -> None:
    """Check the number of realisations and the seed."""
    require_count("realizations", realizations)
    if realizations > MAX_REALIZATIONS:
        raise InputError(
            f"realizations={realizations:,} is above the limit of {MAX_REALIZATIONS:,}."
        )
    if seed is not None:
        require_count("seed", seed, minimum=0)


def require_cells(count: int) -> None:
    """Refuse more targets than one worker can hold the weights of."""
    if count > MAX_TARGETS:
        raise InputError(
            f"Simulating {count:,} cells needs about {count * _BYTES_PER_TARGET / 1e9:.0f} GB; "
            f"the limit is {MAX_TARGETS:,} cells. Choose a coarser resolution or a smaller area."
        )


def require_kriging(model: Any) -> None:
    """Refuse a model that cannot be simulated."""
    if not isinstance(model, KrigingModel):
        raise InputError(
            "Simulation needs a fitted OrdinaryKriging, ExternalDriftKriging or StratifiedKriging, "
            f"not {type(model).__name__}."
        )
    require_fitted(model)


@dataclass(frozen=True)
class Targets:
    """Where to simulate."""

    table: pd.DataFrame
    step: np.ndarray | None = None  # (dx, dy), if the targets lie on a grid
    blocks: np.ndarray | None = None  # the block of each target, if block means are wanted

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of targets in each block."""
        assert self.blocks is not None
        return np.bincount(self.blocks)


class _Piece:
    """One parameter set of the model of one stratum, at its targets."""

    def __init__(
        self,
        model: Kriging,
        member: int,
        rows: Any,
        located: tuple[np.ndarray, np.ndarray],
        targets: Targets,
        n_jobs: int | None,
    ) -> None:
        members, self.rows = model.members(), rows
        field = members[member % len(members)]
        if targets.blocks is None:
            self.predictive = field.predictive(*located, n_jobs, variance=False)
        else:
            field, self.blocks = model.continuous(field), targets.blocks[rows]
            self.averager = Averager.of(field.predictive(*located, n_jobs), field.variogram.nugget)
        self.errors = ErrorSampler(field, *located, targets.step, n_jobs)


class Batch:
    """Some realisations, as rows, of the targets or of their blocks."""

    def __init__(self, targets: Targets, parts: list[tuple[_Piece, np.ndarray]]) -> None:
        self._targets, self._parts = targets, parts

    @cached_property
    def values(self) -> np.ndarray:
        """In data units."""
        if self._targets.blocks is None:
            return self._joined([piece.predictive.values(errors) for piece, errors in self._parts])
        totals = np.zeros((len(self._parts[0][1]), len(self._targets.sizes)))
        for piece, errors in self._parts:
            add_to_blocks(piece.averager, errors, piece.blocks, totals)
        return totals / self._targets.sizes

    def above(self, threshold: float) -> np.ndarray:
        """``values > threshold``, which at points needs no back-transform."""
        if self._targets.blocks is not None:
            return self.values > threshold
        return self._joined(
            [errors > piece.predictive.margin(threshold) for piece, errors in self._parts]
        )

    def _joined(self, arrays: list[np.ndarray]) -> np.ndarray:
        if len(arrays) == 1:
            return arrays[0]
        joined = np.empty((len(arrays[0]), len(self._targets.table)), arrays[0].dtype)
        for (piece, _), array in zip(self._parts, arrays, strict=True):
            joined[:, piece.rows] = array
        return joined


def reduce_realizations(
    model: KrigingModel,
    targets: Targets,
    function: Callable[[Batch, np.ndarray], Result],
    realizations: int,
    seed: int | None,
    n_jobs: int | None,
    series: int = 0,
) -> Iterator[Result]:
    """Yield ``function(batch, numbers of its realisations)``, and drop the batch.

    Realisation r has its own random stream, and the parameter set r modulo their number, so it
    does not depend on how many are drawn or by whom. Another `series` is independent of the first.
    """
    entropy = np.random.SeedSequence(seed).entropy
    strata = [
        (part, rows, part.targets(targets.table.iloc[rows]))
        for part, rows in model.pieces(targets.table)
    ]
    count = max(len(part.members()) for part, _, _ in strata)
    size = int(np.clip(_BATCH_VALUES // len(targets.table), 1, _MAX_BATCH))

    def run(member: int) -> list[Result]:
        with single_threaded_blas():
            pieces = [_Piece(part, member, rows, at, targets, n_jobs) for part, rows, at in strata]

        def draw(numbers: np.ndarray) -> Result:
            seeds = [np.random.SeedSequence(entropy, spawn_key=[series, r]) for r in numbers]
            streams = [np.random.Generator(np.random.SFC64(own)) for own in seeds]
            return function(Batch(targets, [(p, p.errors.draw(streams)) for p in pieces]), numbers)

        numbers = np.arange(member, realizations, count)
        batches = [numbers[part] for part in slices(len(numbers), size)]
        return list(parallel_map(draw, batches, n_jobs=n_jobs, label="Simulating"))

    members = range(min(count, realizations))
    workers = min(
        worker_count(n_jobs), int(_WORKING_BYTES / _BYTES_PER_TARGET / len(targets.table))
    )
    if workers > 1 and len(members) > 1:
        each = parallel_map(run, members, n_jobs=workers, label="Simulating")
    else:
        each = map(run, members)
    for results in each:
        yield from results
