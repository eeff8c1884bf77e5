"""Distance-based leave-one-out validation (Brenning 2023): error and importance profiles."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.validation.answers import Answers, censoring_notes, prediction_table
from geostat_assess.validation.engine import Engine, common_folds, named_models
from geostat_assess.validation.fold_design import design_folds
from geostat_assess.validation.metrics import Resampler
from geostat_assess.validation.profile_results import ErrorProfile, ImportanceProfile
from geostat_assess.validation.task import Features, Task, Variants

_MAX_PREDICTIONS = 200_000_000


def error_profile(
    models: Any,
    X: Any,
    y: Any,
    max_distance: float | None = None,
    *,
    buffers: Sequence[float] | None = None,
    folds: int | str = "auto",
    radii: Any = None,
    bins: Any = None,
    groups: Any = None,
    refit: str = "auto",
    threshold: float | None = None,
    censored: Any = None,
    above: Any = None,
    error_variance: Any = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
) -> ErrorProfile:
    """Cross-validate models as a function of the prediction distance.

    Each sample is predicted after removing it and all samples within a buffer around it. This is
    repeated over a range of buffer radii, with the same folds for every model.

    Parameters
    ----------
    models : dict of name to estimator, list of estimators, or one estimator
        Models of this package, or any scikit-learn regressor, classifier or pipeline. Each receives
        all columns of `X`; see `without_coordinates`.
    X : DataFrame with columns x and y, or array of shape (n, 2 or more)
        The samples. In an array, the first two columns are the coordinates.
    y : array of shape (n,)
        The values or classes.
    max_distance : float, optional
        The largest buffer radius, in coordinate units. Default: a quarter of the diagonal of the
        samples' bounding box, or the upper end of `radii` if that is given.
    buffers : list of float, optional
        Hold out every sample with each of these radii, instead of using a range.
    folds : "auto", "all" or int
        "all" takes every buffer that gives a different training set. A number takes about that many
        folds, stratified by sample and distance. "auto" takes as many as can be predicted with 200
        to 1,250 fits of a model.
    radii : SciPy distribution, optional
        The distribution of the buffer radius, which gives the folds their weights. Default:
        uniform.
    bins : list of float, optional
        Edges of the distance bins. They stratify the folds, and are the default for the scores.
    groups : array of shape (n,), optional
        The test sample's whole group is held out with it, and the bootstrap resamples whole groups.
    refit : "auto", "never" or "always"
        How often the kriging estimators fit their transform and variogram. "auto" fits them to four
        fifths of the samples at a time, or to half of a large survey, never including the test
        sample. "never" fits them once, to all samples. "always" fits them in every fold.
    threshold : float, optional
        Also score the probability of exceeding this value. Classifiers are then trained to predict
        whether it is exceeded.
    censored, above : bool arrays of shape (n,), optional
        Mark non-detects, and results such as ">100". For these rows `y` holds the limit. They are
        passed to the models whose ``fit`` takes them.
    error_variance : array of shape (n,), optional
        Measurement error, in data units squared, for the models whose ``fit`` takes it.
    seed : int
        Fixes the folds, the bootstrap bands, and every ``random_state`` of a model that is None.
    n_jobs : int, optional
        Number of workers. Default: all cores.

    Returns
    -------
    ErrorProfile
        The held-out predictions, with methods that score and plot them by distance.

    References
    ----------
    Brenning (2023), Spatial machine-learning model diagnostics: a model-agnostic distance-based
    approach.

    Examples
    --------
    >>> import numpy as np, geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> models = {"NN": ga.NearestNeighbor()}
    >>> profile = ga.error_profile(models, meuse.X, np.log10(meuse.y), buffers=[0])
    >>> profile.scores(bins=1)[["model", "n", "rmse"]].round(4)
      model    n    rmse
    0    NN  155  0.2456
    """
    return _validate(permute=None, **locals())[0]


def importance_profile(
    models: Any,
    X: Any,
    y: Any,
    max_distance: float | None = None,
    *,
    features: Features | None = None,
    repeats: int = 10,
    space: Any = None,
    **options: Any,
) -> ImportanceProfile:
    """Compute permutation importance as a function of the prediction distance.

    In each fold of `error_profile`, one feature of the test sample is replaced by that of a random
    sample, and the prediction is repeated without refitting. The importance is the rise in RMSE, or
    for classes in the error rate.

    Parameters
    ----------
    models : dict of name to estimator, list of estimators, or one estimator
        Models of this package, or any scikit-learn regressor, classifier or pipeline. Each receives
        all columns of `X`; see `without_coordinates`.
    X : DataFrame with columns x and y, or array of shape (n, 2 or more)
        The samples. In an array, the first two columns are the coordinates.
    y : array of shape (n,)
        The values or classes.
    max_distance : float, optional
        The largest buffer radius, in coordinate units. Default: a quarter of the diagonal of the
        samples' bounding box, or the upper end of `radii` if that is given.
    features : list of columns, or dict of name to columns, optional
        The columns of one entry are replaced together. "location" means x and y. Default: each
        covariate, and the location.
    repeats : int
        Number of replacements for each sample and feature.
    space : space, optional
        A transformation such as `PrincipalComponents`. Its components are then the features that
        are replaced, while the models still receive the original columns. All folds use the same
        fitted transformation.
    **options
        Any keyword argument of `error_profile`.

    Returns
    -------
    ImportanceProfile
        The losses before and after each replacement, with methods that score and plot them.

    References
    ----------
    Brenning (2023), Spatial machine-learning model diagnostics: a model-agnostic distance-based
    approach.

    Examples
    --------
    >>> import numpy as np, geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> X, model = meuse.X[["x", "y", "sqrt_dist"]], ga.ExternalDriftKriging(transform="none")
    >>> importance = ga.importance_profile({"KED": model}, X, np.log10(meuse.y), 1100)
    >>> far = importance.scores(bins=[800, 1100]).set_index("feature")["importance"]
    >>> bool(far["sqrt_dist"] > far["location"])
    True
    """
    arguments = error_profile.__kwdefaults__ or {}
    for name in options.keys() - arguments.keys():
        raise TypeError(f"importance_profile() got an unexpected keyword argument {name!r}")
    errors, losses = _validate(
        models, X, y, (features, repeats, space), max_distance=max_distance, **arguments | options
    )
    if not losses:
        raise InputError(
            "Importance is the rise in RMSE or error rate. Leave out threshold= for classifiers."
        )
    return ImportanceProfile(pd.concat(losses, ignore_index=True), errors)


def _validate(
    models: Any,
    X: Any,
    y: Any,
    permute: tuple[Features | None, int, Any] | None,
    *,
    refit: str,
    threshold: float | None,
    censored: Any,
    above: Any,
    error_variance: Any,
    n_jobs: int | None,
    **design: Any,
) -> tuple[ErrorProfile, list[pd.DataFrame]]:
    seed = design["seed"]
    models = named_models(models, seed)
    task = Task.of(models, X, y, threshold, censored, error_variance, above=above)
    variants = Variants.of(task.table, *permute[:2], seed, permute[2]) if permute else Variants()
    folds = design_folds(
        task.points, values=task.values if task.classes is None else None, **design
    )
    if len(folds.table) * variants.count > _MAX_PREDICTIONS:
        raise InputError(
            f"{len(folds.table):,} folds with {variants.count:,} predictions each are above the "
            f"limit of {_MAX_PREDICTIONS:,}. Use fewer folds or repeats, or group the features."
        )
    engine = Engine(task, variants, folds, refit, n_jobs)
    answers = {name: engine.answers(model, name) for name, model in models.items()}
    names, kept, failures, notes = common_folds(answers, len(folds.table))
    predictions = prediction_table(task, folds.table, answers, names, kept)
    notes = folds.notes + notes + censoring_notes(task)
    resampler = Resampler(folds.group_of_row, seed)
    errors = ErrorProfile(
        predictions, failures, folds.bins, notes, task.table, task.classes, resampler
    )
    head = ["sample", "buffer", "distance", "weight"]
    tests = folds.table.loc[kept & task.measured[folds.samples], head]
    losses = [
        table.assign(model=name)[["model", *table.columns]]
        for name in names
        for table in permutation_losses(task, variants, tests, answers[name])
    ]
    return errors, losses


def permutation_losses(
    task: Task, variants: Variants, tests: pd.DataFrame, answers: Answers
) -> list[pd.DataFrame]:
    """For each feature, the columns of `tests` with the loss before and after replacing it."""
    if not variants.features or "predicted" not in answers.columns:
        return []
    error = answers.columns["predicted"][tests.index] - task.values[tests["sample"], None]
    loss = error**2 if task.classes is None else 1.0 * (error != 0)
    permuted = (
        loss[:, 1:].reshape(len(loss), len(variants.features), len(variants.donors)).mean(axis=2)
    )
    return [
        pd.DataFrame(
            {"feature": feature, **tests, "baseline": loss[:, 0], "permuted": permuted[:, i]}
        )
        for i, feature in enumerate(variants.features)
    ]
