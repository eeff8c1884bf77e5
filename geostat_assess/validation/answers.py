"""Fit any model, predict the test rows, and collect the predictions in one table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from geostat_assess.model.distribution import Distribution
from geostat_assess.model.random_field import field_within, normal_distribution
from geostat_assess.models.wrappers import fit_arguments
from geostat_assess.notes import as_note
from geostat_assess.validation.task import Task

INTERVAL = 0.9

Columns = dict[str, np.ndarray]


@dataclass
class Answers:
    """One model's predictions, failures and notes in `count` folds.

    The column "predicted" has the shape (folds, copies), with the copies of `Variants`. The other
    columns have the shape (folds,).
    """

    count: int
    columns: Columns = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)  # the number of folds with each note

    def put(self, folds: np.ndarray, columns: Columns) -> None:
        """Record the answers of some folds."""
        for name, values in columns.items():
            if name == "notes":
                self.notes.update(note for notes in values for note in notes)
                continue
            if name not in self.columns:
                self.columns[name] = np.full((self.count, *values.shape[1:]), np.nan)
            self.columns[name][folds] = values

    def fail(self, folds: np.ndarray, reason: str) -> None:
        """Record that some folds have no answer."""
        self.failures.update(dict.fromkeys(folds.tolist(), reason))

    def with_gaps_as_failures(self) -> "Answers":
        """Count a prediction that is not a number as a failure."""
        main = self.columns.get("predicted", self.columns.get("probability", np.zeros(self.count)))
        gaps = np.flatnonzero(~np.isfinite(main.reshape(self.count, -1)).all(axis=1))
        found = dict.fromkeys(gaps.tolist(), "The prediction is NaN or infinite.")
        return replace(self, failures=found | self.failures)


def explain(error: Exception) -> str:
    """Describe an exception in one line."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0] if lines else ''}"


def seeded(model: Any, seed: int | None) -> Any:
    """An unfitted copy of the model, in which every ``random_state`` of None is set to `seed`."""
    model = clone(model, safe=False)
    if hasattr(model, "get_params"):
        open_ = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        model.set_params(**dict.fromkeys(open_, seed))
    return model


def predicts_classes(model: Any, task: Task) -> bool:
    """Whether the model is a classifier, of the task's classes or of exceeding its threshold."""
    return task.classes is not None or (
        task.threshold is not None and hasattr(model, "predict_proba")
    )


def fit_rows(model: Any, task: Task, rows: np.ndarray) -> Any:
    """Fit a copy of the model to some rows, with the per-row arguments that it takes."""
    target: Any = task.values
    if task.classes is not None:
        target = task.classes[task.values.astype(int)]
    elif predicts_classes(model, task):
        exceeding = task.exceeding()
        rows, target = rows[~np.isnan(exceeding[rows])], exceeding > 0
    taken = fit_arguments(model, {k: v[rows] for k, v in task.row_arguments.items()})
    fitted = clone(model, safe=False)
    fitted.fit(task.as_input(task.table.iloc[rows]), target[rows], **taken)
    return fitted


def ask(model: Any, task: Task, targets: pd.DataFrame, observed: np.ndarray) -> Columns:
    """Predict with a fitted model. `targets` holds the same number of copies of each test row."""
    return _ask(model, task, targets, observed) | noted(getattr(model, "notes_", []), len(observed))


def noted(notes: list[str], count: int) -> Columns:
    """The notes of a fit, as a column among the answers for `count` tests."""
    column = np.empty(count, dtype=object)
    column.fill(tuple(map(as_note, notes)))
    return {"notes": column}


def describe(distribution: Distribution, observed: np.ndarray, threshold: float | None) -> Columns:
    """The mean of every copy, and the sd, interval, CRPS and probability of each original row."""
    mean, sd = distribution.moments()
    copies = len(mean) // len(observed)
    columns = {"predicted": mean.reshape(-1, copies), "sd": sd[::copies]}
    own = distribution.take(slice(None, None, copies)) if copies > 1 else distribution
    columns["lower"], columns["upper"] = own.quantiles([(1 - INTERVAL) / 2, (1 + INTERVAL) / 2]).T
    columns["crps"] = own.crps(observed)
    if threshold is not None:
        columns["probability"] = own.exceedance(threshold)
    return columns


def prediction_table(
    task: Task,
    tests: pd.DataFrame,
    answers: Mapping[str, Answers],
    names: Sequence[str],
    kept: np.ndarray,
) -> pd.DataFrame:
    """A row per model and kept test. The column ``sample`` of `tests` holds row positions."""
    tests = tests[kept].reset_index(drop=True)
    samples = tests["sample"].to_numpy()

    def labels(values: np.ndarray) -> np.ndarray:
        return values if task.classes is None else task.classes[values.astype(int)]

    flags = {"censored": task.censored, "above": task.above}
    truth = {name: rows[samples] for name, rows in flags.items() if rows.any()}
    if task.threshold is not None:
        truth["exceeds"] = task.exceeding()[samples]
    tables = []
    for name in names:
        columns = {key: values[kept] for key, values in answers[name].columns.items()}
        predicted = labels(columns.pop("predicted")[:, 0]) if "predicted" in columns else np.nan
        head = {"observed": labels(task.values[samples]), "predicted": predicted, "sd": np.nan}
        tables.append(pd.DataFrame({"model": name, **tests, **head, **columns, **truth}))
    return pd.concat(tables, ignore_index=True)


def censoring_notes(task: Task) -> list[str]:
    """Say how non-detects and results such as ">100" enter the scores."""
    notes = []
    if task.censored.any():
        brier = "The Brier score also uses those whose limit is at most the threshold. "
        notes.append(
            f"RMSE and the other scores of values use the detected samples only, not the "
            f"{task.censored.sum():,} non-detects. {'' if task.threshold is None else brier}Models "
            "that cannot take non-detects were trained on their limits."
        )
    if task.above.any():
        notes.append(
            f"{task.above.sum():,} results lie above a limit. For RMSE, MAE and bias, predictions "
            "are cut off where the results are. Models that take no limits were trained on them."
        )
    return notes


def _ask(model: Any, task: Task, targets: pd.DataFrame, observed: np.ndarray) -> Columns:
    copies = len(targets) // len(observed)
    X = task.as_input(targets)
    if predicts_classes(model, task):
        return _classify(model, task, X, copies)
    if within := field_within(model, X):
        field, seen = within
        return describe(field.distribution(seen, True), observed, task.threshold)
    if normal := normal_distribution(model, X):
        columns = describe(normal, observed, task.threshold)
    else:
        columns = {"predicted": np.asarray(model.predict(X), dtype=float).reshape(-1, copies)}
    if task.threshold is not None and hasattr(model, "predict_exceedance"):
        columns["probability"] = model.predict_exceedance(X[::copies], task.threshold)
    return columns


def _classify(model: Any, task: Task, X: Any, copies: int) -> Columns:
    classes = pd.Index([False, True] if task.classes is None else task.classes)
    columns = {}
    if task.classes is not None:
        codes = classes.get_indexer(np.ravel(model.predict(X))).astype(float)
        columns["predicted"] = codes.reshape(-1, copies)
    if hasattr(model, "predict_proba"):
        chances = np.zeros((len(X) // copies, len(classes)))
        chances[:, classes.get_indexer(model.classes_)] = model.predict_proba(X[::copies])
        if len(classes) == 2:
            return columns | {"probability": chances[:, 1]}
        columns |= {f"probability_{name}": chances[:, i] for i, name in enumerate(classes)}
    return columns
