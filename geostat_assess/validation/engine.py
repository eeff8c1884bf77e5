"""Run several models through the same folds, and summarise their failures and notes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, require_choice
from geostat_assess.models.blend import DistanceBlend
from geostat_assess.notes import Note, as_note
from geostat_assess.validation.answers import Answers, seeded
from geostat_assess.validation.folds import Folds
from geostat_assess.validation.held_fields import Run
from geostat_assess.validation.kriging_folds import has_shortcut, validate_kriging
from geostat_assess.validation.refitting import PlainFit, record
from geostat_assess.validation.task import Task, Variants

REFITS = ("auto", "never", "always")


def named_models(models: Any, seed: int | None) -> dict[str, Any]:
    """Make named, seeded copies of the models, given as a mapping, a list or a single model."""
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        kinds = [type(model).__name__ for model in listed]
        numbered = len(set(kinds)) < len(kinds)
        models = {
            f"{k} {i + 1}" if numbered else k: m
            for i, (k, m) in enumerate(zip(kinds, listed, strict=True))
        }
    if not models:
        raise InputError("models is empty. Give {'name': model, ...}.")
    for name, model in models.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise InputError(
                f"The model {name!r} must be an estimator with fit and predict, not {model!r}."
            )
    return {name: seeded(model, seed) for name, model in models.items()}


@dataclass
class Engine:
    """Runs models in the same folds. Results are cached, so the parts of a blend run only once."""

    task: Task
    variants: Variants
    folds: Folds
    refit: str
    n_jobs: int | None
    _known: dict[str, Answers] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("refit", self.refit, REFITS)

    def answers(self, model: Any, name: str) -> Answers:
        """What a model predicts in each fold, and where it fails."""
        key = _fingerprint(model)
        if key not in self._known:
            self._known[key] = self._run(model, name).with_gaps_as_failures()
        return self._known[key]

    def _run(self, model: Any, name: str) -> Answers:
        if isinstance(model, DistanceBlend):
            return self._blend(model, name)
        wanted = np.full(len(self.folds.table), True)
        run = Run(self.task, self.variants, self.folds, wanted, self.n_jobs, f"Validating {name}")
        if has_shortcut(model, self.refit):
            return validate_kriging(model, run, self.refit)
        answers = Answers(len(wanted))
        fit = PlainFit(model, self.task, self.variants)
        record(run.fold_by_fold(fit, threadsafe=False), answers)
        return answers

    def _blend(self, model: DistanceBlend, name: str) -> Answers:
        near = self.answers(model.near, name)
        far = self.answers(model.far, name)
        blended = Answers(near.count, {}, near.failures | far.failures, near.notes | far.notes)
        if "predicted" in near.columns and "predicted" in far.columns:
            points = self.task.points
            for removed, folds in self.folds.training_sets():
                left = np.delete(points, removed, axis=0)
                targets = points[self.variants.sources("x", self.folds.samples[folds])]
                parts = near.columns["predicted"][folds], far.columns["predicted"][folds]
                mixed = model.blend(
                    *parts, KDTree(left).query(targets)[0], model.resolved_distance(left)
                )
                blended.put(folds, {"predicted": mixed})
        return blended


def _fingerprint(model: Any) -> str:
    try:
        return joblib.hash(model)
    except Exception:  # a model that cannot be pickled, as with a lambda, is keyed by identity
        return str(id(model))


def common_folds(
    answers: Mapping[str, Answers], count: int, what: str = "folds"
) -> tuple[Sequence[str], np.ndarray, pd.DataFrame, list[str]]:
    """Find the folds in which the models can be compared.

    Returns the names of the models to score, the mask of the folds that all of them predicted, a
    table of the failures, and notes. A model that predicts at most half as many folds as the most
    successful one is left out, so that the others do not lose those folds.
    """
    rows = []
    for name, own in answers.items():
        reasons = pd.Series(own.failures, dtype=str)
        # Messages that differ only in their numbers have one cause.
        for _, same in reasons.groupby(
            reasons.str.replace(r"[\d.,\s]+", "", regex=True), sort=False
        ):
            rows.append((name, len(same), same.iloc[0]))
    failures = pd.DataFrame(rows, columns=["model", what, "reason"])
    notes = [f"{name} failed in {n:,} of {count:,} {what}. {reason}" for name, n, reason in rows]
    answered = {name: count - len(own.failures) for name, own in answers.items()}
    names = [name for name, n in answered.items() if n > max(answered.values()) / 2]
    common = np.ones(count, dtype=bool)
    for name in names:
        common[list(answers[name].failures)] = False
    if not names or not common.any():
        raise InputError(
            " ".join(["There is no fold that the models could all predict.", *notes[:5]])
        )
    notes += [
        Note(f"{name} is left out of the comparison.", "failed model", caution=True)
        for name in answers
        if name not in names
    ]
    if not common.all():
        notes.append(f"All models are scored on the same {common.sum():,} of {count:,} {what}.")
    return names, common, failures, notes + fit_notes(answers, what)


def fit_notes(answers: Mapping[str, Answers], what: str) -> list[str]:
    """One line for each kind of note: which models made it, how often, and its usual wording."""
    kinds: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for name, own in answers.items():
        for note, count in sorted(own.notes.items()):
            kinds[as_note(note).kind][name][note] = count
    lines = []
    for by_model in kinds.values():
        often = [
            f"{name} ({min(own.total(), answers[name].count):,} of {answers[name].count:,} {what})"
            for name, own in by_model.items()
        ]
        forms: Counter[str] = sum(by_model.values(), Counter())
        example = ", for example" if len(forms) > 1 else ""
        lines.append(f"In fitting {', '.join(often)}{example}: {forms.most_common(1)[0][0]}")
    return lines
