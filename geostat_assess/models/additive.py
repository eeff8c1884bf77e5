"""Additive regressors and classifiers, whose prediction is a sum of one curve per feature.

The methods "gam" and "boost" are fitted in `additive_fits`. The method "ebm" is the explainable
boosting machine of `interpret-core`, without interaction terms.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError, require_choice, require_count
from geostat_assess.extras import import_extra
from geostat_assess.model.spatial_model import Needs, SpatialModel
from geostat_assess.models.additive_fits import LearnerSum, Problem, fit_boosting, fit_gam
from geostat_assess.models.base import SpatialRegressor, in_pieces
from geostat_assess.models.effects import PREDICTION, Effects, class_outputs
from geostat_assess.models.encoded import every_term
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import COORDINATES, in_row_order, per_row, require_columns

# These are cheaper than the library's defaults, because an error profile takes hundreds of fits.
_EBM_SETTINGS = {
    "interactions": 0,
    "outer_bags": 4,
    "max_bins": 64,
    "learning_rate": 0.05,
    "smoothing_rounds": 100,
    "early_stopping_rounds": 30,
    "max_rounds": 1_000,
    "n_jobs": 1,
}
METHODS = ("gam", "boost", "ebm")
_CURVE_POINTS = 101


@dataclass(frozen=True)
class MachineSum:
    """A fitted explainable boosting machine, with the same interface as `LearnerSum`."""

    machine: Any
    intercept: float
    notes: tuple[str, ...] = ()

    def terms(self, codes: np.ndarray) -> np.ndarray:
        """Return each feature's contribution to the score, of shape (rows, features)."""
        return self.machine.eval_terms(codes)


class _Additive(SpatialModel):
    """What the regressor and the classifier share: one additive score for each output.

    A score is on the scale of the link function: the centred value, or the log-odds.
    """

    _outputs: list[str]
    _scale: float = 1.0

    def __init__(
        self,
        method: str = "gam",
        *,
        splines: bool = True,
        n_steps: int | None = None,
        coordinates: bool = True,
        seed: int = 0,
    ) -> None:
        self.method = method
        self.splines = splines
        self.n_steps = n_steps
        self.coordinates = coordinates
        self.seed = seed

    def needs(self) -> Needs:
        """State what the fitted model must be given to predict.

        Returns
        -------
        Needs
            The columns that have a curve, and their known categories.
        """
        return Needs.of_drift(self.drift_, None)

    def terms(self) -> Effects:
        """Return the fitted curve of each feature.

        Returns
        -------
        Effects
            Each feature's contribution to the prediction, in the units of `y` for a regressor and
            in log-odds for a classifier.
        """
        check_is_fitted(self)
        grid = np.quantile(self._codes(self._data), np.linspace(0, 1, _CURVE_POINTS), axis=0)
        curves = {}
        for column, name in enumerate(self._data.columns):
            levels = self.drift_.levels.get(name)
            values = np.arange(len(levels)) if levels else np.unique(grid[:, column])
            codes = np.tile(self._codes(self._data[:1]), (len(values), 1))
            codes[:, column] = values
            effects = np.column_stack([own.terms(codes)[:, column] for own in self.sums_])
            curves[name] = (
                np.array(levels, dtype=object) if levels else values,
                effects * self._scale,
            )
        return Effects.of("Term of the model", curves, self._outputs, self._data)

    def _fit_sums(self, table: pd.DataFrame, targets: list[np.ndarray], binary: bool) -> None:
        require_method(self.method)
        if self.n_steps is not None:
            require_count("n_steps", self.n_steps, minimum=0)
        names = [name for name in table.columns if self.coordinates or name not in COORDINATES]
        if not names:
            raise InputError("With coordinates=False, X needs a column beside x and y.")
        rows = Locations(np.empty((len(table), 2)), np.arange(len(table)), np.ones(len(table)))
        self.drift_ = every_term(table, names, rows)
        self._data = table[names]
        levels = [len(self.drift_.levels.get(name, ())) for name in names]
        codes = self._codes(table)
        with single_threaded_blas():
            self.sums_ = [self._fit_sum(Problem(codes, levels, own, binary)) for own in targets]
        self.notes_ = list(dict.fromkeys(note for own in self.sums_ for note in own.notes))

    def _fit_sum(self, problem: Problem) -> LearnerSum | MachineSum:
        if self.method == "gam":
            return fit_gam(problem, self.splines)
        if self.method == "boost":
            return fit_boosting(problem, self.splines, self.n_steps, self.seed)
        return fit_ebm(problem, self.seed)

    def _codes(self, table: pd.DataFrame) -> np.ndarray:
        """Return the features as a float matrix, with each category replaced by its index."""
        require_columns(table, self._data.columns)
        return np.column_stack([self.drift_.read(table[n]) for n in self._data]).astype(float)

    def _scores(self, X: Any) -> np.ndarray:
        """Return the intercept plus all terms, of shape (rows, outputs)."""
        codes = self._codes(self.named(X))

        def score(rows: slice) -> np.ndarray:
            return np.array([own.intercept + own.terms(codes[rows]).sum(1) for own in self.sums_])

        return in_pieces(score, len(codes), codes.shape[1] + 16).T * self._scale


class AdditiveRegressor(_Additive, SpatialRegressor):
    """Additive regression: a constant plus one curve for each covariate, for x and for y.

    After fitting, `terms` returns the curves.

    Parameters
    ----------
    method : {"gam", "boost", "ebm"}
        Penalised splines, component-wise boosting, or the explainable boosting machine, which
        needs the extra ``interpret``.
    splines : bool
        If False, "gam" and "boost" fit a straight line to each numeric feature.
    n_steps : int, optional
        Number of steps of "boost". Default: chosen by 5-fold cross-validation.
    coordinates : bool
        Whether x and y are used as features.
    seed : int
        Seeds the cross-validation of "boost" and the bagging of "ebm".

    Attributes
    ----------
    notes_ : list of str
        What was decided during the fit, and any warnings.

    References
    ----------
    Eilers and Marx (1996) for the splines, Wood and Fasiolo (2017) for their penalties, and
    Bühlmann and Hothorn (2007) for boosting.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> X = meuse.X[["x", "y", "dist", "soil"]]
    >>> AdditiveRegressor("gam").fit(X, np.log10(meuse.y)).terms().ranking()[0]
    'dist'
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the curves. Replicates are not merged, so every row counts as a sample.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The measured values.

        Returns
        -------
        self
        """
        table, values, _ = self._samples(X, y)
        self._outputs = [PREDICTION]
        self._centre = values.mean()
        self._scale = values.std() if np.ptp(values) else 1.0
        self._fit_sums(table, [(values - self._centre) / self._scale], binary=False)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the constant plus the sum of the curves.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets,)
            The predictions, in the units of `y`.
        """
        return self._scores(X)[:, 0] + self._centre


class AdditiveClassifier(ClassifierMixin, _Additive):
    """Additive classification: the log-odds are a constant plus one curve for each feature.

    With more than two classes, each is modelled against all others, and the probabilities are
    rescaled to sum to 1. After fitting, `terms` returns the curves.

    Parameters
    ----------
    method : {"gam", "boost", "ebm"}
        Penalised splines, component-wise boosting, or the explainable boosting machine, which
        needs the extra ``interpret``. `AdditiveRegressor` gives the references.
    splines : bool
        If False, "gam" and "boost" fit a straight line to each numeric feature.
    n_steps : int, optional
        Number of steps of "boost". Default: chosen by 5-fold cross-validation.
    coordinates : bool
        Whether x and y are used as features.
    seed : int
        Seeds the cross-validation of "boost" and the bagging of "ebm".

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The class labels, sorted.
    notes_ : list of str
        What was decided during the fit, and any warnings.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> X = meuse.X[["x", "y", "dist"]]
    >>> model = AdditiveClassifier(coordinates=False).fit(X, np.where(meuse.y > 500, "high", "low"))
    >>> model.predict(X[:2].assign(dist=[0.0, 0.5])).tolist()
    ['high', 'low']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the curves of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The class labels. There must be at least two classes.

        Returns
        -------
        self
        """
        table = self._remember_columns(X)
        labels = column_or_1d(in_row_order(table, y, "y"), warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class. A classifier needs samples of at least 2.")
        self._outputs = class_outputs(self.classes_, "logit")
        codes = per_row(table, codes, "y")
        modelled = range(len(self.classes_))[-len(self._outputs) :]
        self._fit_sums(table, [1.0 * (codes == code) for code in modelled], binary=True)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        scores = self._scores(X)
        return softmax(
            log_expit(np.c_[-scores, scores] if scores.shape[1] == 1 else scores), axis=1
        )

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets,)
            The class labels.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def require_method(method: str) -> str:
    """Refuse a method that is unknown or not installed."""
    require_choice("method", method, METHODS)
    if method == "ebm":
        glassbox()
    return method


def fit_ebm(problem: Problem, seed: int) -> MachineSum:
    """Boost shallow trees on one feature at a time, and average over bags."""
    kind = "ExplainableBoostingClassifier" if problem.binary else "ExplainableBoostingRegressor"
    types = ["nominal" if levels else "continuous" for levels in problem.levels]
    machine = getattr(glassbox(), kind)(feature_types=types, random_state=seed, **_EBM_SETTINGS)
    machine.fit(problem.codes, problem.target.astype(int if problem.binary else float))
    return MachineSum(machine, float(np.ravel(machine.intercept_)[0]))


def glassbox() -> Any:
    """Import ``interpret.glassbox``, which is an optional dependency."""
    return import_extra(
        "interpret.glassbox",
        "interpret",
        "The model 'ebm' cannot be computed without interpret.glassbox",
    )
