"""Notes on what a fit decided, and on what deserves a look."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geostat_assess.kriging.field import Field
from geostat_assess.kriging.fit.variogram import CLEAR_STRUCTURE, gain_over_noise
from geostat_assess.kriging.options import AUTOMATIC_NEIGHBORS, Options, Parameters
from geostat_assess.kriging.outliers import outlier_notes
from geostat_assess.kriging.training import Training
from geostat_assess.method_limits import ALL_UP_TO
from geostat_assess.notes import Note
from geostat_assess.samples.table import coordinates, numbers
from geostat_assess.variogram.empirical import diagonal

_FEW_SAMPLES = 30
_MISFIT = 4.0  # factor between a given variogram and the samples' own variance
_FEW_PER_TERM = 4
_PILE_ROWS = 10
_PILE_SHARE = 0.05


def fit_notes(options: Options, parameters: Parameters, field: Field) -> list[str]:
    """All notes of a fitted model."""
    training = field.training
    notes = training.notes + training.drift.notes + outlier_notes(training, field.transform.name)
    notes += _censoring_notes(training) + _window_notes(options, training)
    if options.censor_below is not None:
        notes.append(
            Note(
                f"Values up to {options.censor_below:g} are censored, so this model says nothing "
                "about lower concentrations.",
                "focus",
            )
        )
    return notes + (_given_notes(field) if options.given else _fitted_notes(parameters, field))


def target_cautions(options: Options, training: Training, table: pd.DataFrame) -> Counter[str]:
    """Count the cells whose covariates lie far beyond the samples', or whose window is empty."""
    counts: Counter[str] = Counter()
    for name in training.drift.columns:
        if name not in training.drift.levels:
            sampled = numbers(training.table[name], f"Column {name!r}")
            values = numbers(table[name], f"Column {name!r}")
            low, high, margin = sampled.min(), sampled.max(), np.ptp(sampled) / 2
            what = (
                f"have {name!r} far beyond its range at the samples ({low:.4g} to {high:.4g}). "
                "The drift is extrapolated there."
            )
            counts[what] = int(np.sum((values < low - margin) | (values > high + margin)))
    if options.radius is not None:
        nearest = KDTree(training.locations.points).query(coordinates(table))[0]
        what = "have no sample within the radius and get only the trend."
        counts[what] = int(np.sum(nearest > options.radius))
    return counts


def _fitted_notes(parameters: Parameters, field: Field) -> list[str]:
    assert parameters.fit is not None
    if parameters.fit.given:
        return [
            Note(
                "No sample is known to be higher than another, so the variogram is assumed, with a "
                "range of the samples' spacing. The area rests on their number alone.",
                "assumed variogram",
                caution=True,
            )
        ]
    notes: list[str] = []
    observations = field.system.observations
    if part := parameters.fit.fitter.chosen_on:
        notes.append(
            Note(
                "The variogram's family, anisotropy and number of structures were chosen on "
                f"{part:,} of the locations. Its parameters were fitted to all.",
                "pilot",
            )
        )
    likelihood = parameters.fit.fitter.likelihood(observations)
    if gain_over_noise(likelihood, field.variogram) < CLEAR_STRUCTURE:
        notes.append(
            Note(
                "The samples show no spatial structure beyond what chance gives, so the map is "
                "little more than the trend, except right beside the samples.",
                "no structure",
                caution=True,
            )
        )
    extent = diagonal(observations.points)
    if any(part.practical_range > 2 * extent for part in field.variogram.structures):
        notes.append(
            Note(
                "The variogram does not level off within the samples, so only its slope is "
                "known, not its sill or range. That does no harm among the samples; far outside "
                "them the uncertainty is a guess.",
                "no sill",
            )
        )
    if len(observations.values) < _FEW_SAMPLES:
        notes.append(
            Note(
                f"A variogram fitted to only {len(observations.values)} locations is very "
                "uncertain.",
                "few samples",
                caution=True,
            )
        )
    return notes


def _given_notes(field: Field) -> list[str]:
    """Warn if the samples vary much more or much less than the given variogram implies."""
    _, values, drift, noise = field.system.observations
    if len(values) - drift.shape[1] < 10 or not np.ptp(values):
        return []
    trend = field.system.trend
    factor = trend.deviance(trend.residuals(values), profile=True)[1]
    if factor < _MISFIT and (factor > 1 / _MISFIT or noise.any()):
        return []
    return [
        Note(
            "The given variogram does not fit the samples: under the transform "
            f"{field.transform.name!r} they vary {factor:.3g} times as much as it says, so "
            "standard deviations, probabilities and intervals are wrong. Check the transform and "
            "the drift that it was fitted with.",
            "misfit",
            caution=True,
        )
    ]


def _censoring_notes(training: Training) -> list[str]:
    """Count the censored results, and warn of ties that look like an undeclared detection limit."""
    notes: list[str] = []
    if training.censored.any():
        notes.append(
            Note(
                f"{training.censored.sum():,} non-detects are modelled as below their limits.",
                "non-detects",
            )
        )
    if training.above.any():
        notes.append(
            Note(
                f"{training.above.sum():,} results are modelled as above their stated values.",
                "results above a limit",
            )
        )
    detected = training.values[~(training.censored | training.above)]
    distinct, counts = np.unique(detected[detected > 0], return_counts=True)
    if len(distinct) > 5:
        most, usual = np.sort(counts)[[-1, -3]]
        value = distinct[counts.argmax()]
        piled = most >= max(_PILE_ROWS, _PILE_SHARE * len(detected), 2 * usual)
        if piled and value < distinct[-1]:
            notes.append(
                Note(
                    f"{most:,} values are exactly {value:.10g} and were taken as measured. If "
                    f"that is a detection limit, write it as <{value:.10g} or, in a map of one "
                    f"substance, give --detection-limit {value:.10g}.",
                    "pile",
                    caution=True,
                )
            )
    return notes


def _window_notes(options: Options, training: Training) -> list[str]:
    notes: list[str] = []
    count = len(training.locations.points)
    window = options.window(count)
    terms = len(training.drift.terms)
    if options.neighbors == "auto" and count > ALL_UP_TO:
        notes.append(
            Note(f"Each prediction uses the {AUTOMATIC_NEIGHBORS} nearest samples.", "window")
        )
    if window and options.trend == "local" and (terms or options.radius):
        notes.append(
            Note(
                "Where a window cannot estimate a drift term (it is empty, or a covariate or "
                "category is constant in it), the estimate from all samples stands in.",
                "local trend",
            )
        )
        if window[0] < _FEW_PER_TERM * (terms + 1) and terms:
            notes.append(
                Note(
                    f"{window[0]} neighbours are too few for a local trend with {terms} terms, "
                    "which can then swing wildly. Use more, or the global trend.",
                    "small window",
                    caution=True,
                )
            )
    return notes
