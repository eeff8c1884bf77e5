"""The long table of held-out predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from geostat_assess.validation.answers import Answers
from geostat_assess.validation.task import Task


def prediction_table(
    task: Task,
    tests: pd.DataFrame,
    answers: Mapping[str, Answers],
    names: Sequence[str],
    kept: np.ndarray,
) -> pd.DataFrame:
    """A row per model and kept test. `tests` names the task's row in its column ``sample``."""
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
