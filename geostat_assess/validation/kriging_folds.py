"""Cross-validate kriging models, whose parameters are fitted once for each part of the samples."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.field import Predictive
from geostat_assess.kriging.notes import fit_notes
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.training import Training
from geostat_assess.model.distribution import Distribution
from geostat_assess.models.auto.estimator import AutoKriging
from geostat_assess.models.auto.learned_drift import LearnedDrift, RandomTrees, ShrunkSum
from geostat_assess.models.auto.parts import mixture
from geostat_assess.parallel import parallel_map
from geostat_assess.validation.answers import Answers, Columns, describe, explain, fit_rows, noted
from geostat_assess.validation.held_fields import HeldField, Run, targets
from geostat_assess.validation.refitting import record
from geostat_assess.validation.task import Task, Variants


def has_shortcut(model: object, refit: str) -> bool:
    """Whether `validate_kriging` applies. It would bypass a subclass's own fit or predict."""
    if isinstance(model, AutoKriging):
        return type(model) is AutoKriging and model.learner in ("auto", None) and refit != "always"
    own = getattr(type(model), "fit", None), getattr(type(model), "predict", None)
    return isinstance(model, Kriging) and own == (Kriging.fit, Kriging.predict)


def validate_kriging(model: Kriging, run: Run, refit: str) -> Answers:
    """Predict the test sample of every fold with a kriging model."""
    task, folds = run.task, run.folds
    training = Training.of(task.table, task.values, model.drift, **task.row_arguments)
    options = model.checked_options()
    answers = Answers(len(folds.table))
    if refit == "always" and options.has_free_parameters:
        fit = partial(_refitted, options, training, task, run.variants)
        record(run.fold_by_fold(fit, threadsafe=False), answers)
        return answers
    automatic = isinstance(model, AutoKriging)
    whole = refit == "never" or not (automatic or options.has_free_parameters)
    parts = np.zeros(len(task.values), dtype=int) if whole else folds.parts

    def prepare(part: int) -> _Held | str:
        hidden = None if whole else parts == part
        rows = np.flatnonzero(whole | (parts != part))
        try:
            if automatic:
                return _HeldAuto.of(fit_rows(model, task, rows), training, hidden)
            others = training if whole else training.subset(rows)
            parameters = options.estimate(others)
            notes = _notes(options, others, parameters)
            return _Held([HeldField.of(options, parameters, training, hidden)], notes)
        except ValueError as error:
            return explain(error)

    tested = np.unique(parts[folds.samples]).tolist()
    fitting = f"{run.label}: parameters"
    fits = list(parallel_map(prepare, tested, n_jobs=run.n_jobs, label=fitting, remote=not whole))
    for part, held in zip(tested, fits, strict=True):
        wanted = parts[folds.samples] == part
        if isinstance(held, str):
            answers.fail(np.flatnonzero(wanted), held)
        else:
            answers.notes.update(dict.fromkeys(held.notes, int(wanted.sum())))
            held.answer(replace(run, wanted=wanted), answers)
    return answers


@dataclass(frozen=True)
class _Held:
    """A kriging model with its parameters held, and the notes of their fit."""

    fields: list[HeldField]
    notes: Sequence[str]

    def answer(self, run: Run, answers: Answers) -> None:
        """Enter the predictions of the run's folds in `answers`."""
        kriged = self.krige(run)
        done = run.wanted.copy()
        for own in kriged:
            answers.failures.update(own.failures)
            done[list(own.failures)] = False
        if not done.any():
            return
        each = [
            field.predictive(own.columns["mean"][done], own.columns["variance"][done])
            for field, own in zip(self.fields, kriged, strict=True)
        ]
        tests = run.folds.samples[done]
        distribution = self.distribution(each, run, tests)
        columns = describe(distribution, run.task.values[tests], run.task.threshold)
        answers.put(np.flatnonzero(done), columns)

    def krige(self, run: Run) -> list[Answers]:
        return [field.krige(run) for field in self.fields]

    def distribution(self, each: list[Predictive], run: Run, tests: np.ndarray) -> Distribution:
        return each[0]


@dataclass(frozen=True)
class _HeldAuto(_Held):
    """`AutoKriging` with its local scale and its splice held too.

    A learned drift is learned anew in each fold. If it had seen the samples in the buffer, it would
    seem better at long distances than it is.
    """

    model: AutoKriging
    linear: Training  # all samples, with the linear drift

    @classmethod
    def of(cls, model: AutoKriging, linear: Training, hidden: np.ndarray | None) -> "_HeldAuto":
        training = linear
        # A hidden row may have a category that the model lacks. The linear drift then stands in.
        with suppress(ValueError):
            training = _with_learned_terms(model.learned_drift_, linear)
        fields = [HeldField.of(p.options, p.parameters, training, hidden) for p in model.parts_]
        return cls(fields, model.notes_, model, linear)

    def distribution(self, each: list[Predictive], run: Run, tests: np.ndarray) -> Distribution:
        points = run.task.points[run.variants.sources("x", tests).ravel()]
        return mixture(self.model.parts_, [[own] for own in each], each[0], points)

    def krige(self, run: Run) -> list[Answers]:
        drift = self.model.learned_drift_
        if not (drift.shrunk or drift.learner):
            return super().krige(run)
        both = Answers(len(run.wanted))
        record(run.fold_by_fold(partial(self._learn, run.task, run.variants, self._scores())), both)
        return [
            replace(both, columns={name: own[:, number] for name, own in both.columns.items()})
            for number in range(len(self.fields))
        ]

    def _scores(self) -> np.ndarray:
        """What the learner is to predict at each location, on the Gaussian scale."""
        fitted = self.model.parts_[0].field
        known = self.linear.intervals.values
        scores = fitted.transform.forward(known.clip(fitted.training.intervals.values.min()))
        scores = scores.clip(max=fitted.transform.highest_score)
        hidden = self.fields[0].hidden
        seen = slice(None) if hidden is None else self.linear.locations.total(hidden) == 0
        scores[seen] = fitted.plausible_scores()
        return scores

    def _learn(
        self, task: Task, variants: Variants, scores: np.ndarray, rows: np.ndarray
    ) -> Callable[[np.ndarray], Columns]:
        linear = self.linear.subset(rows)
        scores = scores[np.unique(self.linear.locations.of_row[rows])]
        chosen = self.model.learned_drift_
        drift = LearnedDrift(
            linear,
            ShrunkSum.fit(linear) if chosen.shrunk else None,
            RandomTrees.fit(linear, scores) if chosen.learner else None,
        )
        training = drift.applied()
        systems = [field.system(training, settled=True) for field in self.fields]

        def answer(tests: np.ndarray) -> Columns:
            points = task.points[variants.sources("x", tests).ravel()]
            matrix = drift.matrix(variants.rows(task.table, tests), 1)
            kriged = np.array([system.predict(points, matrix, 1) for system in systems])
            kriged = kriged.reshape(len(systems), 2, len(tests), -1).transpose(1, 2, 0, 3)
            return dict(zip(("mean", "variance"), kriged, strict=True))

        return answer


def _with_learned_terms(drift: LearnedDrift, linear: Training) -> Training:
    """All samples, with the terms that were learned from some of them."""
    learned = {name: own for name in ("shrunk", "learner") if (own := getattr(drift, name))}
    if not learned:
        return linear
    table = linear.one_row_each(np.arange(len(linear.values)))[1]
    columns = drift.matrix(table, 1).T[-len(learned) :]
    each = zip(learned.items(), columns, strict=True)
    terms = {name: replace(own, at_samples=column) for (name, own), column in each}
    return LearnedDrift(linear, **terms).applied()


def _refitted(
    options: Options, whole: Training, task: Task, variants: Variants, rows: np.ndarray
) -> Callable[[np.ndarray], Columns]:
    """Fit the parameters to a fold's own training set."""
    training = whole.subset(rows)
    parameters = options.estimate(training)
    field = options.condition(training, parameters)
    # A least-squares fit is so quick that computing the notes would take most of the time.
    notes = fit_notes(options, parameters, field) if options.fit_method == "reml" else []

    def answer(tests: np.ndarray) -> Columns:
        at, drift = targets(whole, training, task, variants, tests)
        predictive = field.predictive(whole.locations.points[at], drift, 1)
        return describe(predictive, task.values[tests], task.threshold) | noted(notes, len(tests))

    return answer


def _notes(options: Options, training: Training, parameters: Parameters) -> list[str]:
    start = parameters.fit.pseudo_observations if parameters.fit else None
    try:
        return fit_notes(options, parameters, options.condition(training, parameters, start))
    except ValueError:  # the samples at fault fail only the folds that hold them
        return []
