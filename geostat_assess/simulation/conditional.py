"""Draw realisations in batches, and reduce each batch as it comes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from geostat_assess.errors import InputError, require_count
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Realizations, Sampler, Streams, Targets
from geostat_assess.parallel import (
    cluster_size,
    parallel_map,
    single_threaded_blas,
    slices,
    worker_count,
)

Result = TypeVar("Result")

MAX_REALIZATIONS, MAX_TARGETS = 1_000_000, 40_000_000
_BATCH_VALUES, _MAX_BATCH = 16_000_000, 32
# Each worker holds the weights of its own parameter set, about this much for each target.
_BYTES_PER_TARGET, _WORKING_BYTES = 800, 1.5e9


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


class Batch:
    """Some realisations, as rows, of the targets or of their blocks."""

    def __init__(self, targets: Targets, drawn: Realizations, streams: Streams) -> None:
        self._targets, self.drawn, self.streams = targets, drawn, streams

    @cached_property
    def values(self) -> np.ndarray:
        """The values at the targets, or the means of the blocks, in data units."""
        if self._targets.blocks is None:
            return self.drawn.values()
        return self.drawn.block_sums(len(self._targets.sizes)) / self._targets.sizes

    def above(self, threshold: float) -> np.ndarray:
        """True where `values` exceed the threshold."""
        at_points = self._targets.blocks is None
        return self.drawn.above(threshold) if at_points else self.values > threshold


def reduce_realizations(
    model: RandomField,
    targets: Targets,
    function: Callable[[Batch, np.ndarray], Result],
    realizations: int,
    seed: int | None,
    n_jobs: int | None,
    series: int = 0,
) -> Iterator[Result]:
    """Yield ``function(batch, numbers of its realisations)``, which may run on another machine.

    Realisation r has its own random stream, and the parameter set r modulo their number, so it
    does not depend on how many are drawn or by whom. Another `series` is independent of the first.
    """
    job = _Job(targets, function, np.random.SeedSequence(seed).entropy, series, n_jobs)
    tasks = _tasks(realizations, model.count_parameter_sets(), len(targets.table))
    workers = min(worker_count(n_jobs), len(tasks))
    if workers * len(targets.table) * _BYTES_PER_TARGET > _WORKING_BYTES:
        workers = 1  # one task at a time, which then has all cores
    each: Iterable[Iterable[Result]] = (job.run(model, task) for task in tasks)
    if workers > 1 or cluster_size():
        options: dict[str, Any] = {"n_jobs": workers, "label": "Simulating", "remote": True}
        each = parallel_map(_run_whole, tasks, shared=(model, job), **options)
    for results in each:
        yield from results


class _Task(NamedTuple):
    member: int
    batches: list[np.ndarray]  # the numbers of their realisations


def _tasks(realizations: int, sets: int, targets: int) -> list[_Task]:
    """One for each parameter set, since preparing it is dear, unless a cluster would stand idle."""
    size, tasks = int(np.clip(_BATCH_VALUES // targets, 1, _MAX_BATCH)), []
    shares = max(1, cluster_size() // sets)
    for member in range(min(sets, realizations)):
        numbers = np.arange(member, realizations, sets)
        batches = [numbers[part] for part in slices(len(numbers), size)]
        parts = slices(len(batches), -(-len(batches) // shares))
        tasks += [_Task(member, batches[part]) for part in parts]
    return tasks


@dataclass(frozen=True)
class _Job:
    targets: Targets
    function: Callable[[Batch, np.ndarray], Any]
    entropy: Any
    series: int
    n_jobs: int | None

    def run(self, model: RandomField, task: _Task) -> Iterator[Any]:
        with single_threaded_blas():
            draw = partial(self._draw, model.sampler(self.targets, task.member, self.n_jobs))
        return parallel_map(draw, task.batches, n_jobs=self.n_jobs, label="Simulating")

    def _draw(self, sampler: Sampler, numbers: np.ndarray) -> Any:
        seeds = [np.random.SeedSequence(self.entropy, spawn_key=[self.series, r]) for r in numbers]
        streams = [np.random.Generator(np.random.SFC64(own)) for own in seeds]
        return self.function(Batch(self.targets, sampler(streams), streams), numbers)


def _run_whole(model: RandomField, job: _Job, task: _Task) -> list[Any]:
    return list(job.run(model, task))
