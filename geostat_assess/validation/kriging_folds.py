"""Cross-validate kriging models: in closed form if they use all samples, else fold by fold."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.notes import fit_notes
from geostat_assess.kriging.options import ALL_UP_TO, Options, Parameters
from geostat_assess.kriging.training import Training
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.samples.drift import has_full_rank
from geostat_assess.samples.survey import PARTS
from geostat_assess.solvers.dense import DenseSystem
from geostat_assess.solvers.removal import Removal
from geostat_assess.solvers.system import Observations
from geostat_assess.validation.answers import Answers, Columns, describe, explain, noted
from geostat_assess.validation.folds import Chain, Folds
from geostat_assess.validation.refitting import Fit, Reply, record, refit_all
from geostat_assess.validation.task import Task, Variants

_TARGETS_PER_TASK = 50_000
_SMALL_LOSS = 0.1  # the share of the samples that a fold may remove and keep the trend


@dataclass(frozen=True)
class KrigingFit:
    """Conditions a kriging model on some rows, with held parameters or with new ones."""

    options: Options
    task: Task
    variants: Variants
    training: Training
    parameters: Parameters | None = None
    hidden: np.ndarray | None = None  # rows that were left out when the parameters were fitted
    notes: Sequence[str] = ()  # of the fit that gave the parameters

    def __call__(self, rows: np.ndarray) -> Callable[[np.ndarray], Columns]:
        training = self.training.subset(rows)
        parameters = self.parameters or self.options.estimate(training)
        field = self.condition(training, parameters)
        # A least-squares fit is so quick that computing the notes would take most of the time.
        checked = not self.parameters and self.options.fit_method == "reml"
        notes = fit_notes(self.options, parameters, field) if checked else []
        return lambda tests: self.answer(training, field, tests) | noted(notes, len(tests))

    def condition(self, training: Training, parameters: Parameters) -> Field:
        """Condition the field so that no hidden row affects another row's pseudo-observation."""
        hidden = None if self.hidden is None else self.hidden[training.rows]
        return self.options.condition(training, parameters, hidden=hidden)

    def targets(self, training: Training, tests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The location indices and drift matrix of the test rows, in each of their variants."""
        locations = self.training.locations.of_row[self.variants.sources("x", tests).ravel()]
        if training.drift is self.training.drift and not self.variants.features:
            return locations, self.training.drift_matrix[tests]
        return locations, training.drift.matrix(self.variants.rows(self.task.table, tests))

    def answer(self, training: Training, field: Field, tests: np.ndarray) -> Columns:
        locations, drift = self.targets(training, tests)
        predictive = field.predictive(self.training.locations.points[locations], drift, 1)
        return describe(predictive, self.task.values[tests], self.task.threshold)


@dataclass(frozen=True)
class WindowFit:
    """Kriges a large survey in moving windows, which pass over the samples that a fold removes.

    The trend and the pseudo-observations are held, like the parameters, and owe nothing to the
    hidden rows. To estimate them again would take a hundred times as long as the windows.
    """

    fit: KrigingFit
    field: Field  # of all samples, but with the trend of those that are not hidden

    @classmethod
    def of(cls, fit: KrigingFit) -> Fit:
        """This shortcut, or `fit` itself where the shortcut does not apply."""
        training = fit.training
        count = len(training.locations.points)
        seen = (
            np.full(count, True)
            if fit.hidden is None
            else training.locations.total(fit.hidden) == 0
        )
        if count <= ALL_UP_TO or not fit.options.window(int(seen.sum() * (1 - _SMALL_LOSS))):
            return fit
        if not has_full_rank(training.drift_by_location[seen]):
            return fit
        assert fit.parameters is not None
        try:
            field = fit.condition(training, fit.parameters)
            known = Observations(*(column[seen] for column in field.system.observations))
            others = training.subset(training.locations.rows_at(np.flatnonzero(seen)))
            system = fit.options.system(field.system.covariance, known, others)
        except ValueError:  # the samples at fault may be absent from some training sets
            return fit
        system.observations = field.system.observations
        return cls(fit, replace(field, system=system))

    def __call__(self, rows: np.ndarray) -> Callable[[np.ndarray], Columns]:
        whole = self.fit.training
        training = whole.subset(rows)
        kept = np.unique(whole.locations.of_row[rows])
        if (
            len(kept) < (1 - _SMALL_LOSS) * len(whole.locations.points)
            or training.drift is not whole.drift
        ):
            return self.fit(rows)
        system = copy.copy(self.field.system)
        system.observations = Observations(*(column[kept] for column in system.observations))
        field = replace(self.field, system=system, training=training, certain=training.certain)
        return partial(self.fit.answer, training, field)


def validate_kriging(
    model: Kriging,
    task: Task,
    variants: Variants,
    folds: Folds,
    refit: str,
    n_jobs: int | None,
    label: str,
) -> Answers:
    """Predict the test sample of every fold with a kriging model."""
    training = Training.of(task.table, task.values, model.drift, **task.row_arguments)
    options = model.checked_options()
    answers = Answers(len(folds.table))
    count = len(task.values)
    if refit == "always" and options.has_free_parameters:
        fit = KrigingFit(options, task, variants, training)
        record(refit_all(fit, folds.training_sets(), folds.samples, count, n_jobs, label), answers)
        return answers
    whole = refit == "never" or not options.has_free_parameters
    parts = np.zeros(count, dtype=int) if whole else folds.parts

    def prepare(part: int) -> KrigingFit | str:
        try:
            others = training if whole else training.subset(np.flatnonzero(parts != part))
            parameters = options.estimate(others)
            hidden = None if whole else parts == part
            notes = _notes(options, others, parameters)
            held = replace(parameters, fit=None)
            return KrigingFit(options, task, variants, training, held, hidden, notes)
        except ValueError as error:
            return explain(error)

    tested = [part for part in range(PARTS) if (parts[folds.samples] == part).any()]
    fitting = f"{label}: parameters"
    fits = list(parallel_map(prepare, tested, n_jobs=n_jobs, label=fitting, remote=not whole))
    for part, held in zip(tested, fits, strict=True):
        wanted = parts[folds.samples] == part
        if isinstance(held, str):
            answers.fail(np.flatnonzero(wanted), held)
            continue
        answers.notes.update(dict.fromkeys(held.notes, int(wanted.sum())))
        for done, columns in _closed_form(held, folds, wanted, n_jobs):
            record([(done, columns)], answers)
            wanted[done] = False
        if wanted.any():
            sets = folds.training_sets(wanted)
            windows = WindowFit.of(held)
            replies = refit_all(windows, sets, folds.samples, count, n_jobs, label, threadsafe=True)
            record(replies, answers)
    return answers


def _notes(options: Options, training: Training, parameters: Parameters) -> list[str]:
    start = parameters.fit.pseudo_observations if parameters.fit else None
    try:
        return fit_notes(options, parameters, options.condition(training, parameters, start))
    except ValueError:  # the samples at fault fail only the folds that hold them
        return []


def _closed_form(
    fit: KrigingFit, folds: Folds, wanted: np.ndarray, n_jobs: int | None
) -> list[Reply]:
    """Predict the wanted folds from one factorisation of all samples, where that is possible."""
    assert fit.parameters is not None
    if fit.options.window(len(fit.training.locations.points)):
        return []
    try:
        field = fit.condition(fit.training, fit.parameters)
    except ValueError:  # the samples at fault may be absent from some training sets
        return []
    assert isinstance(field.system, DenseSystem)
    chains = [chain for chain in folds.chains if wanted[chain.folds[0]]]
    size = max(1, _TARGETS_PER_TASK * len(chains) // (wanted.sum() * fit.variants.count))
    solve = partial(_solve_chains, fit, field, Removal(field.system), folds.samples)
    tasks = [chains[part] for part in slices(len(chains), size)]
    return [reply for reply in parallel_map(solve, tasks, n_jobs=n_jobs) if reply is not None]


def _solve_chains(
    fit: KrigingFit, field: Field, removal: Removal, samples: np.ndarray, chains: list[Chain]
) -> Reply | None:
    done = np.concatenate([chain.folds for chain in chains])
    tests = np.unique(samples[done])
    at, drift = fit.targets(fit.training, tests)
    copies = np.arange(fit.variants.count)
    results = []
    for chain in chains:
        own, of_fold = np.unique(tests.searchsorted(samples[chain.folds]), return_inverse=True)
        targets = (own[:, None] * len(copies) + copies).ravel()
        removed, counts = _removed_locations(fit.training, chain)
        which = of_fold[:, None] * len(copies) + copies
        results.append(removal.predict(removed, counts, at[targets], drift[targets], which))
    mean, variance = np.concatenate(results, axis=1)
    reached = ~np.isnan(mean[:, 0])
    if not reached.any():
        return None
    sd = np.sqrt(variance[reached].clip(0)).ravel()
    predictive = Predictive(field.transform, mean[reached].ravel(), sd)
    return done[reached], describe(
        predictive, fit.task.values[samples[done[reached]]], fit.task.threshold
    )


def _removed_locations(training: Training, chain: Chain) -> tuple[np.ndarray, np.ndarray]:
    """The locations that a chain of folds removes, in order, and how many each fold removes.

    The chain counts rows, but replicates at one location are a single observation in kriging.
    """
    locations = training.locations.of_row[chain.rows]
    first = np.sort(np.unique(locations, return_index=True)[1])
    return locations[first], first.searchsorted(chain.removed)
