"""Permutation importance under several validation schemes, side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geostat_assess.interpretation.transformers import as_space
from geostat_assess.parallel import slices
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.interpretation import plot_importance
from geostat_assess.plotting.profiles import score_label
from geostat_assess.validation.answers import Answers, Columns, censoring_notes
from geostat_assess.validation.engine import common_folds, named_models
from geostat_assess.validation.folds import TrainingSet
from geostat_assess.validation.metrics import Resampler, with_bands
from geostat_assess.validation.profiles import permutation_losses
from geostat_assess.validation.refitting import PlainFit, record, refit_all
from geostat_assess.validation.splitters.blocks import KMeansBlocks, RandomFolds
from geostat_assess.validation.splitters.groups import held_together
from geostat_assess.validation.task import Features, Task, Variants

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BATCH_ENTRIES = 2_000_000


@dataclass(frozen=True, eq=False)
class PermutationImportance:
    """How much the held-out error rises when a feature's value is taken from another sample.

    Attributes
    ----------
    scores : DataFrame
        One row for each ``scheme`` and ``feature``. ``importance`` is the rise in error, and
        ``importance_lower`` and ``importance_upper`` are its 90% confidence band.
    errors : DataFrame
        One row for each ``scheme``, with the ``error`` before permuting and its band.
    metric : {"rmse", "error_rate"}
        The measure of error: RMSE in the units of `y`, or the share of misclassified samples.
    notes : list of str
        Warnings, such as test samples that had to be left out.
    """

    scores: pd.DataFrame
    errors: pd.DataFrame
    metric: str
    notes: list[str]

    def ranking(self) -> list[str]:
        """Rank the features by their mean importance over the schemes.

        Returns
        -------
        list of str
            The features, with the most important first.
        """
        means = self.scores.groupby("feature", sort=False)["importance"].mean()
        return list(means.sort_values(ascending=False, kind="stable").index)

    def clearly_important(self) -> list[str]:
        """List the features whose importance is clearly above zero.

        Returns
        -------
        list of str
            The features whose band lies wholly above zero under at least one scheme, and wholly
            below zero under none. They are in the order of `ranking`.
        """
        # Rounding alone can lift a feature that the model ignores just above zero.
        clear = self.scores["importance_lower"] > 1e-9 * self.errors["error"].max()
        harmful = self.scores["importance_upper"] < 0
        names = set(self.scores["feature"][clear]) - set(self.scores["feature"][harmful])
        return [name for name in self.ranking() if name in names]

    def plot(self, ax: "Axes | None" = None, top: int = 15) -> "Axes":
        """Draw the importances as bars with their bands, in one colour for each scheme.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        top : int
            How many of the most important features to draw.

        Returns
        -------
        matplotlib Axes
        """
        label = f"{score_label(self.metric)}: rise after permuting"
        return plot_importance(self.scores, "scheme", self.ranking()[:top], label, ax)

    def _repr_html_(self) -> str:
        ranked = self.scores.set_index("feature").loc[self.ranking()].reset_index()
        return notebook_html("Permutation importance", ranked, self.notes)


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    space: Any = None,
    features: Features | None = None,
    schemes: Mapping[str, Any] | None = None,
    groups: Any = None,
    repeats: int = 10,
    censored: Any = None,
    above: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> PermutationImportance:
    """Compute cross-validated permutation importance, under random and spatial folds.

    In each fold a copy of the model is fitted to the original features. A feature that matters
    only under random folds helps the model to recognise sampled places, and will not help it to
    predict new ones.

    Parameters
    ----------
    model : scikit-learn regressor or classifier
        It need not be fitted.
    X : DataFrame or array of shape (n_samples, n_columns)
        The projected coordinates x and y, and any covariates. In an array, the first two
        columns are the coordinates.
    y : array of shape (n_samples,)
        The measured values, or the class labels.
    space : feature space or scikit-learn transformer, optional
        An invertible transformation such as `PrincipalComponents`, whose components are then
        explained. Default: the original features.
    features : list of str, or dict of str to list of str, optional
        The columns to permute. Those of one dict entry are permuted together, and "location"
        stands for x and y. Default: each covariate, and the location.
    schemes : dict of str to splitter, optional
        The cross-validation schemes by name. Default: "random" is ``RandomFolds(5)`` and
        "spatial" is ``KMeansBlocks(5)``.
    groups : array of shape (n_samples,), optional
        Labels of rows that belong together, such as the pixels of one field. They are passed to
        the splitters, and each group is resampled as a whole for the confidence bands.
    repeats : int
        Number of permutations of each feature.
    censored, above : bool arrays of shape (n_samples,), optional
        True for non-detects, and for results such as ``>100``. There, `y` holds the limit.
    seed : int
        Seeds the default folds, the permutations and the confidence bands.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Returns
    -------
    PermutationImportance
        The rise in RMSE, or for classes in the error rate, for each scheme and feature.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> X = meuse.X[["x", "y", "sqrt_dist", "elev"]]
    >>> permutation_importance(ga.named_model("lm", X), X, np.log10(meuse.y)).ranking()[0]
    'sqrt_dist'
    """
    models = named_models([model], seed)
    task = Task.of(models, X, y, censored=censored, above=above)
    variants = Variants.of(task.table, features, repeats, seed, as_space(space))
    fit = _FitInBatches(next(iter(models.values())), task, variants)
    resampler = Resampler(held_together(task.table, groups), seed)
    schemes = schemes or {"random": RandomFolds(5, seed), "spatial": KMeansBlocks(5, seed)}
    scores = []
    errors = []
    notes = censoring_notes(task)
    for scheme, splitter in schemes.items():
        splits = list(splitter.split(task.table, task.values, groups))
        losses, failures = _held_out_losses(fit, splits, f"Validation by {scheme} folds", n_jobs)
        for own in losses:
            before, after = _errors(own, resampler, task)
            rise = with_bands({"importance": after - before})
            scores.append({"scheme": scheme, "feature": own["feature"].iloc[0], **rise})
        errors.append({"scheme": scheme, **with_bands({"error": before})})
        notes += failures
    metric = "rmse" if task.classes is None else "error_rate"
    return PermutationImportance(pd.DataFrame(scores), pd.DataFrame(errors), metric, notes)


class _FitInBatches(PlainFit):
    """Predicts in batches, since all permuted copies of a fold may not fit into memory."""

    def __call__(self, rows: np.ndarray) -> Callable[[np.ndarray], Columns]:
        answer = super().__call__(rows)
        size = max(1, _BATCH_ENTRIES // (self.variants.count * self.task.table.shape[1]))
        return lambda tests: {
            "predicted": np.concatenate(
                [answer(tests[part])["predicted"] for part in slices(len(tests), size)]
            )
        }


def _held_out_losses(
    fit: PlainFit, splits: list[tuple[np.ndarray, np.ndarray]], label: str, n_jobs: int | None
) -> tuple[list[pd.DataFrame], list[str]]:
    """Return a table of losses for each feature, and notes on test samples left unpredicted."""
    everything = np.arange(len(fit.task.values))
    samples = np.concatenate([t for _, t in splits])
    folds = np.split(np.arange(len(samples)), np.cumsum([len(test) for _, test in splits]))
    sets = [TrainingSet(np.setdiff1d(everything, s[0]), folds[i]) for i, s in enumerate(splits)]
    answers = Answers(len(samples))
    record(refit_all(fit, sets, samples, len(everything), n_jobs, label), answers)
    answers = answers.with_gaps_as_failures()
    kept = common_folds({label: answers}, len(samples), "test samples")[1]
    # One rare category gives many failures, whose messages would bury the other notes.
    notes = [
        f"{label} leaves out {len(answers.failures):,} of {len(samples):,} test samples, which "
        f"the model of their fold cannot predict. For example: {reason}"
        for reason in sorted(answers.failures.values(), key=len)[:1]
    ]
    tests = pd.DataFrame({"sample": samples})[kept & fit.task.measured[samples]]
    return permutation_losses(fit.task, fit.variants, tests, answers), notes


def _errors(losses: pd.DataFrame, resampler: Resampler, task: Task) -> np.ndarray:
    """The error before and after permuting, for the samples and for their resamples."""
    terms = losses[["baseline", "permuted"]]
    means = resampler.means(losses["sample"].to_numpy(), np.ones(len(losses)), terms)
    return np.array(list(means.values())) ** (0.5 if task.classes is None else 1)
