"""Scores of weighted predictions, with bootstrap bands."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse

RESAMPLES = 400
LEVEL = 0.9

Scores = dict[str, np.ndarray]  # the estimate first, then one value for each resample


@dataclass(frozen=True)
class Resampler:
    """A bootstrap of whole groups, so that all folds of a sample are drawn together.

    Every model gets the same resamples, so differences between models are paired.
    """

    group_of_row: np.ndarray
    seed: int | None

    def counts(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How often each group is drawn, (1 + resamples, groups), and each sample's group."""
        present, of_sample = np.unique(self.group_of_row[samples], return_inverse=True)
        return _draws(len(present), self.seed or 0).astype(float), of_sample

    def means(self, samples: np.ndarray, weight: np.ndarray, terms: pd.DataFrame) -> Scores:
        """Weighted mean of each column over the rows in which it is not NaN."""
        counts, group = self.counts(samples)
        by_group = sparse.csr_array((weight, (group, np.arange(len(group)))))
        values = terms.to_numpy(dtype=float)
        totals, weights = (
            counts @ (by_group @ a) for a in (np.nan_to_num(values), 1.0 * ~np.isnan(values))
        )
        means = np.divide(totals, weights, out=np.full_like(totals, np.nan), where=weights > 0)
        return dict(zip(terms.columns, means.T, strict=True))


@lru_cache(maxsize=16)
def _draws(groups: int, seed: int) -> np.ndarray:
    """Count how often each group is drawn. The first row, all ones, is the original sample.

    The counts are cached, because every model, feature and bin needs them. They fit in a byte.
    """
    draws = np.random.default_rng(seed).integers(groups, size=(RESAMPLES, groups))
    counts = [np.bincount(row, minlength=groups).astype(np.uint8) for row in draws]
    return np.array([np.ones(groups, np.uint8), *counts])


def loss_terms(rows: pd.DataFrame, classes: np.ndarray | None) -> pd.DataFrame:
    """What each prediction adds to the scores. A non-detect adds only to the Brier score."""
    terms = {}
    if classes is not None:
        terms["error_rate"] = 1.0 * (rows["predicted"] != rows["observed"])
    elif "predicted" in rows:
        observed = rows["observed"].mask(rows.filter(["censored"]).any(axis=1))
        predicted = rows["predicted"]
        above = rows.filter(["above"]).any(axis=1)
        if above.any():  # to leave these rows out would reward the models that predict too little
            predicted = predicted.clip(upper=observed.where(above, observed.max()))
        error = predicted - observed
        centred = observed - observed.mean()
        terms = {"mse": error**2, "mae": error.abs(), "bias": error, "y": centred, "yy": centred**2}
        if "crps" in rows:
            known = observed.notna() & ~above & rows["crps"].notna()
            terms["crps"] = rows["crps"].where(known)
            terms["coverage"] = (1.0 * observed.between(rows["lower"], rows["upper"])).where(known)
    if "probability" in rows:
        terms["brier"] = (rows["probability"] - _events(rows, classes)["probability"]) ** 2
    return pd.DataFrame(terms, rows.index)


def score(rows: pd.DataFrame, classes: np.ndarray | None, resampler: Resampler) -> Scores:
    """All scores that one model's predictions allow."""
    samples = rows["sample"].to_numpy()
    weight = rows["weight"].to_numpy()
    scores = resampler.means(samples, weight, loss_terms(rows, classes))
    if "mse" in scores:
        mse = scores.pop("mse")
        variance = scores.pop("yy") - scores.pop("y") ** 2
        varied = variance > 1e-12 * np.fmax.reduce(variance)
        unexplained = np.divide(mse, variance, out=np.full_like(mse, np.nan), where=varied)
        scores = {
            "rmse": np.sqrt(mse),
            "mae": scores.pop("mae"),
            "bias": scores.pop("bias"),
            "r2": 1 - unexplained,
        } | scores
    if classes is not None and (events := _events(rows, classes)):
        counts, group = resampler.counts(samples)
        areas = [
            _auc(rows[name].to_numpy(), event.to_numpy(), weight, counts, group)
            for name, event in events.items()
        ]
        scores["auc"] = pd.DataFrame(areas).mean().to_numpy()
    return scores


def with_bands(scores: Scores) -> dict[str, float]:
    """The estimates, then the bounds of their bands."""
    row = {name: float(values[0]) for name, values in scores.items()}
    for name, values in scores.items():
        row[f"{name}_lower"], row[f"{name}_upper"] = band(values)
    return row


def band(values: np.ndarray, level: float = LEVEL) -> tuple[float, float]:
    """The central interval of a score's bootstrap resamples."""
    finite = values[1:][np.isfinite(values[1:])]
    if not len(finite):
        return np.nan, np.nan
    lower, upper = np.quantile(finite, [(1 - level) / 2, (1 + level) / 2])
    return float(lower), float(upper)


def weighted_median(values: np.ndarray, weight: np.ndarray) -> float:
    """The smallest value at which half the weight is reached."""
    order = np.argsort(values)
    reached = np.cumsum(weight[order])
    return float(values[order[np.searchsorted(reached, reached[-1] / 2 * (1 - 1e-12))]])


def _events(rows: pd.DataFrame, classes: np.ndarray | None) -> dict[str, pd.Series]:
    """For each column of probabilities, whether its event happened."""
    if classes is None:
        return {"probability": rows["exceeds"]}
    names = (
        {"probability": classes[-1]}
        if len(classes) == 2
        else {f"probability_{c}": c for c in classes}
    )
    return {name: 1.0 * (rows["observed"] == c) for name, c in names.items() if name in rows}


def _auc(
    probability: np.ndarray,
    event: np.ndarray,
    weight: np.ndarray,
    counts: np.ndarray,
    group: np.ndarray,
) -> np.ndarray:
    """The chance that an event got a higher probability than a non-event, ties counting half."""
    if np.isnan(probability).any():
        return np.full(len(counts), np.nan)
    rank = np.unique(probability, return_inverse=True)[1]
    yes, no = (sparse.csr_array((weight * part, (rank, group))) for part in (event, 1 - event))
    areas = np.full(len(counts), np.nan)
    for resample, drawn in enumerate(counts):
        events = yes @ drawn
        others = no @ drawn
        if pairs := events.sum() * others.sum():
            areas[resample] = events @ (np.cumsum(others) - others / 2) / pairs
    return areas
