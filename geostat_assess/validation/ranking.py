"""Choose the score that ranks the models, and give every model a value of it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from geostat_assess.notes import Note
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.survey import split_into_parts
from geostat_assess.validation.profile_results import ErrorProfile

_FEWEST_ON_A_SIDE = 10  # samples above the threshold, and below it


def ranking_score(values: Intervals, threshold: float | None) -> tuple[str, list[Note]]:
    """The name of the score that fits the question and the skew, and notes that give the reason."""
    notes = []
    if threshold is not None:
        exceeding = values.exceeding(threshold)
        above, below = int(np.sum(exceeding == 1)), int(np.sum(exceeding == 0))
        if min(above, below) >= _FEWEST_ON_A_SIDE:
            return "brier", []
        text = (
            f"The limit has {above:,} samples above it and {below:,} below, which is too few on "
            "one side to tell which model finds exceedances best. The ranking is of the values."
        )
        notes.append(Note(text, "one-sided threshold", caution=True))
    measured = values.values[values.measured]
    squares = np.sort((measured - measured.mean()) ** 2) if len(measured) else measured
    largest = -(-len(squares) // 100)
    if squares[-largest:].sum() <= squares.sum() / 2:
        return "rmse", notes
    text = (
        f"The most extreme 1% of the values hold {squares[-largest:].sum() / squares.sum():.0%} of "
        "their variance and would decide the RMSE alone, so the models are ranked by the MAE."
    )
    return "mae", [*notes, Note(text, "skewed scores")]


def with_probabilities(profile: ErrorProfile) -> ErrorProfile:
    """Give a probability of exceedance to the models of a profile that predict only a value.

    It is how often such a prediction, at such a distance, went with an exceedance at other samples.
    """
    table = profile.predictions
    table = table.assign(probability=table.get("probability", np.nan))
    parts = split_into_parts(profile.resampler.group_of_row, profile.resampler.seed)
    lacking = []
    for name, rows in table.groupby("model", sort=False):
        if rows["probability"].isna().all():
            table.loc[rows.index, "probability"] = _calibrated(rows, parts[rows["sample"]])
            lacking.append(str(name))
    text = (
        f"The probabilities of {', '.join(lacking)} come from a logistic regression of exceedance "
        "on the held-out predictions at other samples, since such models give only a value."
    )
    notes = [Note(text, "derived probabilities")] * bool(lacking)
    return replace(profile, predictions=table, notes=profile.notes + notes)


def _calibrated(rows: pd.DataFrame, parts: np.ndarray) -> np.ndarray:
    """Each fold's probability, from a regression on the folds in the other parts."""
    level, distance = (
        special.ndtri(stats.rankdata(rows[name]) / (len(rows) + 1))
        for name in ("predicted", "distance")
    )
    terms = scale(np.column_stack([level, level**2, distance, level * distance]))
    exceeds = rows["exceeds"].to_numpy()
    # The weights sum to the number of samples, so the penalty on the slopes is worth about one.
    weight = rows["weight"].to_numpy() * rows["sample"].nunique() / rows["weight"].sum()
    probability = np.full(len(rows), np.nan)
    for part in np.unique(parts):
        others = (parts != part) & ~np.isnan(exceeds)
        if len(outcomes := np.unique(exceeds[others])) == 2:
            fit = LogisticRegression().fit(terms[others], exceeds[others], weight[others])
            probability[parts == part] = fit.predict_proba(terms[parts == part])[:, 1]
        elif len(outcomes):
            probability[parts == part] = outcomes[0]
    return probability
