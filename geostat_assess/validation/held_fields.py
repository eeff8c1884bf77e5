"""Krige every fold with a transform and a variogram that are held, on the Gaussian scale."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.training import Training
from geostat_assess.method_limits import ALL_UP_TO
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.samples.drift import has_full_rank
from geostat_assess.solvers.dense import DenseSystem
from geostat_assess.solvers.removal import Removal
from geostat_assess.solvers.system import KrigingSystem, Observations
from geostat_assess.validation.answers import Answers, Columns
from geostat_assess.validation.folds import Chain, Folds
from geostat_assess.validation.refitting import Fit, Reply, record, refit_all
from geostat_assess.validation.task import Task, Variants

_TARGETS_PER_TASK = 50_000
_SMALL_LOSS = 0.2  # the share of the samples that a fold may remove and keep the trend


@dataclass(frozen=True)
class Run:
    """Some folds to predict, and how."""

    task: Task
    variants: Variants
    folds: Folds
    wanted: np.ndarray  # a mask of the folds
    n_jobs: int | None
    label: str

    def fold_by_fold(self, fit: Fit, threadsafe: bool = True) -> list[Reply]:
        """Call `fit` for each distinct training set."""
        sets = self.folds.training_sets(self.wanted)
        count = len(self.task.values)
        return refit_all(fit, sets, self.folds.samples, count, self.n_jobs, self.label, threadsafe)


@dataclass(frozen=True)
class HeldField:
    """Parameters that owe nothing to the `hidden` rows, and the field that they give.

    A large survey is kriged in moving windows, which pass over the samples that a fold removes. Its
    trend and pseudo-observations are then held too, since to estimate them again would take a
    hundred times as long as the windows.
    """

    options: Options
    parameters: Parameters
    training: Training  # all samples
    hidden: np.ndarray | None
    field: Field | None  # of all samples; None if some of them are at fault
    windows: KrigingSystem | None  # with the trend of the samples that are not hidden

    @classmethod
    def of(
        cls, options: Options, parameters: Parameters, training: Training, hidden: np.ndarray | None
    ) -> "HeldField":
        held = cls(options, replace(parameters, fit=None), training, hidden, None, None)
        try:
            field = held.conditioned(training)
            return replace(held, field=field, windows=held._windows(field))
        except ValueError:  # the samples at fault may be absent from some training sets
            return held

    def conditioned(self, training: Training) -> Field:
        """The field of some of the samples. No hidden row affects another's pseudo-observation."""
        hidden = None if self.hidden is None else self.hidden[training.rows]
        return self.options.condition(training, self.parameters, hidden=hidden)

    def system(self, training: Training, settled: bool = False) -> KrigingSystem:
        """Kriging from some of the samples. With `settled`, they keep their pseudo-observations."""
        if self.field is None or not (settled or self.windows):
            return self.conditioned(training).system
        whole = self.field.system.observations
        kept = np.unique(self.training.locations.of_row[training.rows])
        observations = Observations(*(column[kept] for column in whole))
        observations = observations._replace(drift=training.drift_by_location)
        small_loss = len(kept) >= (1 - _SMALL_LOSS) * len(whole.points)
        if self.windows and small_loss and training.drift.terms == self.training.drift.terms:
            system = copy.copy(self.windows)
            system.observations = observations
            return system
        return self.options.system(self.field.system.covariance, observations, training)

    def krige(self, run: Run) -> Answers:
        """The columns "mean" and "variance" of the scores, each of the shape (folds, copies)."""
        answers = Answers(len(run.wanted))
        left = run.wanted.copy()
        if self.field and isinstance(self.field.system, DenseSystem):
            replies = self._closed_form(run, Removal(self.field.system))
            record(replies, answers)
            for done, _ in replies:
                left[done] = False
        if left.any():
            fit = partial(self._fit, run.task, run.variants)
            record(replace(run, wanted=left).fold_by_fold(fit), answers)
        return answers

    def predictive(self, mean: np.ndarray, variance: np.ndarray) -> Predictive:
        """The distribution in data units, from kriged scores."""
        return Predictive(self.parameters.transform, mean.ravel(), variance.clip(0).ravel() ** 0.5)

    def _windows(self, field: Field) -> KrigingSystem | None:
        training = self.training
        seen = np.full(len(training.values), True) if self.hidden is None else ~self.hidden
        kept = np.unique(training.locations.of_row[seen])
        large = len(training.locations.points) > ALL_UP_TO
        if not (large and self.options.window(int(len(kept) * (1 - _SMALL_LOSS)))):
            return None
        if not has_full_rank(training.drift_by_location[kept]):
            return None
        known = Observations(*(column[kept] for column in field.system.observations))
        return self.options.system(field.system.covariance, known, training.subset(seen))

    def _fit(self, task: Task, variants: Variants, rows: np.ndarray) -> Callable[..., Columns]:
        training = self.training.subset(rows)
        system = self.system(training)

        def answer(tests: np.ndarray) -> Columns:
            at, drift = targets(self.training, training, task, variants, tests)
            kriged = system.predict(self.training.locations.points[at], drift, 1)
            mean, variance = np.reshape(kriged, (2, len(tests), -1))
            return {"mean": mean, "variance": variance}

        return answer

    def _closed_form(self, run: Run, removal: Removal) -> list[Reply]:
        """Predict the folds from one factorisation of all samples, where that is possible."""
        chains = [chain for chain in run.folds.chains if run.wanted[chain.folds[0]]]
        size = max(1, _TARGETS_PER_TASK * len(chains) // (run.wanted.sum() * run.variants.count))
        tasks = [chains[part] for part in slices(len(chains), size)]
        return list(parallel_map(partial(self._solve, run, removal), tasks, n_jobs=run.n_jobs))

    def _solve(self, run: Run, removal: Removal, chains: list[Chain]) -> Reply:
        samples = run.folds.samples
        done = np.concatenate([chain.folds for chain in chains])
        tests = np.unique(samples[done])
        at, drift = targets(self.training, self.training, run.task, run.variants, tests)
        copies = np.arange(run.variants.count)
        results = []
        for chain in chains:
            own, of_fold = np.unique(tests.searchsorted(samples[chain.folds]), return_inverse=True)
            rows = (own[:, None] * len(copies) + copies).ravel()
            removed, counts = _removed_locations(self.training, chain)
            which = of_fold[:, None] * len(copies) + copies
            results.append(removal.predict(removed, counts, at[rows], drift[rows], which))
        mean, variance = np.concatenate(results, axis=1)
        reached = ~np.isnan(mean[:, 0])
        return done[reached], {"mean": mean[reached], "variance": variance[reached]}


def targets(
    whole: Training, training: Training, task: Task, variants: Variants, tests: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The test rows' locations in `whole` and their drift for `training`, in each variant."""
    locations = whole.locations.of_row[variants.sources("x", tests).ravel()]
    if training.drift is whole.drift and not variants.features:
        return locations, whole.drift_matrix[tests]
    return locations, training.drift.matrix(variants.rows(task.table, tests))


def _removed_locations(training: Training, chain: Chain) -> tuple[np.ndarray, np.ndarray]:
    """The locations that a chain of folds removes, in order, and how many each fold removes.

    The chain counts rows, but replicates at one location are a single observation in kriging.
    """
    if len(training.values) == len(training.locations.points):
        return training.locations.of_row[chain.rows], chain.removed
    locations = training.locations.of_row[chain.rows]
    first = np.sort(np.unique(locations, return_index=True)[1])
    return locations[first], first.searchsorted(chain.removed)
