"""Fit a model to each distinct training set, on all cores."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pickle import PicklingError
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.samples.mix_ups import SAME_CRS
from geostat_assess.validation.answers import Answers, Columns, ask, explain, fit_rows
from geostat_assess.validation.folds import TrainingSet
from geostat_assess.validation.task import Task, Variants

# Takes the training rows, and returns a function that predicts test rows and their variants.
Fit = Callable[[np.ndarray], Callable[[np.ndarray], Columns]]
Reply = tuple[np.ndarray, Columns | str]

MAX_FITS = 200_000
_WORTH_PROCESSES = 4.0  # seconds of work; about twice the cost of starting worker processes
_WORTH_RUNNING_PROCESSES = 1.0  # the same, if they have been started before
_WORTH_THREADS = 0.02  # seconds per fit; faster fits are mostly Python, which holds the GIL
_TASK_SECONDS = 0.25
_MOST_KEPT_ENTRIES = 50_000


@dataclass(frozen=True)
class PlainFit:
    """Fits any scikit-learn estimator from scratch."""

    model: Any
    task: Task
    variants: Variants

    def __call__(self, rows: np.ndarray) -> Callable[[np.ndarray], Columns]:
        fitted = fit_rows(self.model, self.task, rows)
        task = self.task

        def answer(tests: np.ndarray) -> Columns:
            targets = self._targets(tests)
            targets.attrs[SAME_CRS] = True
            return ask(fitted, task, targets, task.values[tests])

        return answer

    def _targets(self, tests: np.ndarray) -> pd.DataFrame:
        """The copies of the test rows. A small survey's are made once, as each is needed often."""
        count = self.variants.count
        if self.variants.space is not None or self.task.table.size * count > _MOST_KEPT_ENTRIES:
            return self.variants.rows(self.task.table, tests)
        return self._all_targets.take((tests[:, None] * count + np.arange(count)).ravel())

    @cached_property
    def _all_targets(self) -> pd.DataFrame:
        return self.variants.rows(self.task.table, np.arange(len(self.task.table))).copy()


def refit_all(
    fit: Fit,
    sets: list[TrainingSet],
    samples: np.ndarray,
    count: int,
    n_jobs: int | None,
    label: str | None,
    threadsafe: bool = False,
) -> list[Reply]:
    """Fit to each training set. Return its folds with their predictions or an error message.

    The first fits are timed to decide whether worker processes or a cluster are worth starting. If
    they are not, threads may be used, provided that the fit is `threadsafe`.
    """
    if len(sets) > MAX_FITS:
        raise InputError(
            f"The folds need {len(sets):,} fits of one model; the limit is {MAX_FITS:,}. Use "
            "folds='auto' or a number."
        )
    run = partial(_run, fit, count)
    jobs = [(removed, folds, samples[folds]) for removed, folds in sets]
    replies: list[Reply] = []
    seconds = np.inf
    for _ in range(min(len(jobs), 3)):
        start = time.perf_counter()
        (done,) = parallel_map(run, [[jobs.pop()]])
        replies += done
        seconds = min(seconds, time.perf_counter() - start)
    tasks = [jobs[part] for part in slices(len(jobs), max(1, int(_TASK_SECONDS / seconds)))]
    slow = seconds * len(jobs) > _WORTH_PROCESSES
    running = any("Loky" in child.name for child in multiprocessing.active_children())
    processes = slow or (running and seconds * len(jobs) > _WORTH_RUNNING_PROCESSES)
    workers = n_jobs if processes or (threadsafe and seconds > _WORTH_THREADS) else 1
    finished: list[list[Reply]] = []
    # If the workers cannot receive or import the model, the remaining tasks run in this process.
    with suppress(BrokenExecutor, PicklingError):
        finished.extend(
            parallel_map(run, tasks, n_jobs=workers, label=label, processes=processes, remote=slow)
        )
    finished.extend(parallel_map(run, tasks[len(finished) :], n_jobs=1))
    return replies + [reply for done in finished for reply in done]


def record(replies: list[Reply], answers: Answers) -> None:
    """Store the predictions and failures of `replies` in `answers`."""
    for folds, reply in replies:
        if isinstance(reply, str):
            answers.fail(folds, reply)
        else:
            answers.put(folds, reply)


def answer_each(
    answer: Callable[[np.ndarray], Columns], folds: np.ndarray, tests: np.ndarray
) -> list[Reply]:
    """Predict all test rows at once. If that fails, bisect to find the rows that cause it."""
    try:
        return [(folds, answer(tests))]
    except Exception as error:
        if len(folds) <= 1:
            return [(folds, explain(error))]
    half = len(folds) // 2
    return answer_each(answer, folds[:half], tests[:half]) + answer_each(
        answer, folds[half:], tests[half:]
    )


def _run(
    fit: Fit, count: int, jobs: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
) -> list[Reply]:
    replies: list[Reply] = []
    for removed, folds, tests in jobs:
        kept = np.ones(count, dtype=bool)
        kept[removed] = False
        try:
            answer = fit(np.flatnonzero(kept))
        except Exception as error:  # an error in a user's model must fail only these folds
            replies.append((folds, explain(error)))
        else:
            replies += answer_each(answer, folds, tests)
    return _merged(replies)


def _merged(replies: list[Reply]) -> list[Reply]:
    """Join the successful replies, since thousands of tiny arrays are slow to send and store."""
    answered = [(folds, reply) for folds, reply in replies if not isinstance(reply, str)]
    if len(answered) < 2:
        return replies
    folds, columns = zip(*answered, strict=True)
    joined = {name: np.concatenate([own[name] for own in columns]) for name in columns[0]}
    failures = [reply for reply in replies if isinstance(reply[1], str)]
    return [(np.concatenate(folds), joined), *failures]
