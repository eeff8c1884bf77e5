"""`JointKriging`, the estimator of correlated fields, and the view of one of its fields."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError, TooLittleData, suggestion
from geostat_assess.io.paths import PathLike
from geostat_assess.kriging.estimators import OrdinaryKriging, TransformParameter
from geostat_assess.kriging.field import Predictive
from geostat_assess.kriging.mixtures import equal_mixture
from geostat_assess.kriging.notes import target_cautions
from geostat_assess.kriging.options import Options
from geostat_assess.kriging.saving import joint_content, write_archive
from geostat_assess.model.distribution import Distribution
from geostat_assess.model.joint_fields import JointFields
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Sampler, Targets
from geostat_assess.model.spatial_model import Needs
from geostat_assess.models.auto.hot_spots import Overlaid
from geostat_assess.models.cokriging.chain import Chain, ChainSampler, Link
from geostat_assess.models.cokriging.fitting import fit_links
from geostat_assess.models.cokriging.overlays import Overlays, OverlaySampler
from geostat_assess.models.cokriging.sites import MAX_FIELDS, Sites, checked_surveys
from geostat_assess.parallel import parallel_map, single_threaded_blas
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.survey import Survey
from geostat_assess.samples.table import as_table, coordinates

__all__ = ["MAX_FIELDS", "JointKriging", "Marginal", "distributions"]


class JointKriging(TransformParameter, JointFields):
    """Co-kriging of up to 8 correlated fields, such as substances, depth layers or periods.

    Each field has its own transform. Its scores are regressed on those of the better sampled
    fields, and what remains has its own variogram. Every sample informs every field, whether or not
    the fields were measured at the same locations. With the default `variogram` and `transform`,
    each remainder has a local error scale, and a few values that stand far apart are modelled as
    hot spots, both as in `AutoKriging`.

    Parameters
    ----------
    drift : list of str, optional
        The covariates, as in `ExternalDriftKriging`. Default: every column except x and y.
    variogram : "auto", family name, list of names or Variogram
        The variogram of each field's remainder, as in `ExternalDriftKriging`.
    transform : {"auto", "none", "log", "log10", "boxcox", "spline", "normal-score"}
        The kind of transform that is fitted to each field, as in `ExternalDriftKriging`.
    neighbors : int, "auto", or None (or "all")
        The number of nearest locations for each prediction. None uses all. "auto" uses all up to
        1,000 locations, and the nearest 64 in a larger survey.
    anisotropy : True, False or "auto"
        Whether the ranges depend on direction.
    n_jobs : int, optional
        The number of threads. Default: all cores.

    Attributes
    ----------
    fields_ : list
        The names of the columns of `Y`.
    correlations_ : DataFrame
        The correlations between the fields' scores at the sampled locations, after any covariates.
    notes_ : list of str
        What the fit decided for you, and what you should check.

    References
    ----------
    Kennedy and O'Hagan (2000), Predicting the output from a complex computer code when fast
    approximations are available. Cressie and Zammit-Mangion (2016), Multivariate spatial covariance
    models: a conditional approach.

    Examples
    --------
    >>> import numpy as np, pandas as pd, geostat_assess as ga
    >>> random = np.random.default_rng(0)
    >>> X = pd.DataFrame(random.uniform(0, 100, (40, 2)), columns=["x", "y"])
    >>> zinc = np.exp(X.x / 30 + random.normal(4, 0.5, 40))
    >>> Y = pd.DataFrame({"Zn": zinc, "Cd": zinc * random.lognormal(-4, 0.2, 40)})
    >>> Y.loc[20:, "Cd"] = np.nan
    >>> joint = ga.JointKriging(variogram="exponential", transform="log").fit(X, Y)
    >>> joint.predict(X).shape
    (40, 2)
    """

    def __init__(
        self,
        drift: DriftTerms | None = None,
        *,
        variogram: Any = "auto",
        transform: str = "auto",
        neighbors: int | str | None = "auto",
        anisotropy: bool | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.drift = drift
        self.variogram = variogram
        self.transform = transform
        self.neighbors = neighbors
        self.anisotropy = anisotropy
        self.n_jobs = n_jobs

    def fit(self, X: Any, Y: Any, censored: Any = None, above: Any = None) -> Self:
        """Fit the fields' transforms and variograms, and how they depend on each other.

        Parameters
        ----------
        X : DataFrame or array with n rows
            The projected coordinates, in columns x and y or in an array's first two columns, and
            any covariates. There may be up to 20,000 distinct locations.
        Y : DataFrame or array of shape (n, fields)
            The values in data units, with NaN where a field was not measured. A field's rows that
            share a location enter the model as their arithmetic mean.
        censored : boolean DataFrame or array of shape (n, fields), optional
            True for a non-detect, whose value in `Y` is the detection limit.
        above : boolean DataFrame or array of shape (n, fields), optional
            True where the value is only known to exceed that in `Y`, as for a result ">100".

        Returns
        -------
        self
            The fitted model.
        """
        self._fit(checked_surveys(as_table(X), Y, censored, above))
        self._remember_columns(X)
        return self

    def predict(self, X: Any) -> pd.DataFrame:
        """The mean of each field at each target, at the fitted parameters.

        Parameters
        ----------
        X : DataFrame or array
            The targets, with the columns that the model was fitted on.

        Returns
        -------
        DataFrame
            A row for each target, and the columns of `Y`, in data units.
        """
        table = self.named(X)
        each, _ = distributions(self, self.positions(), 0, *self.located(table), self.n_jobs)
        means = [own.moments(self.n_jobs)[0] for own in each]
        return pd.DataFrame(dict(zip(self.fields_, means, strict=True)), table.index)

    def marginal(self, field: str) -> "Marginal":
        """One field as a model of its own, which still draws on the samples of all fields.

        Parameters
        ----------
        field : str
            A column of `Y`.

        Returns
        -------
        RandomField
            It serves `predict_grid`, `map_exceedance` and `simulate`, and gives quantiles.
        """
        return Marginal(self, field).remembered()

    def without(self, locations: np.ndarray) -> Self:
        """Fit a copy of the model without the samples of any field at some locations.

        Parameters
        ----------
        locations : integer array
            Positions in ``locations_``.

        Returns
        -------
        JointKriging
            The fitted copy. It lacks any field that has no sample left.
        """
        surveys = {}
        for field in (self.sites_.fields[position] for position in self.positions()):
            sites = field.measured[field.survey.locations.of_row]
            if len(left := np.flatnonzero(~np.isin(sites, locations))):
                surveys[field.name] = field.survey.subset(left)
        if not surveys:
            raise TooLittleData("No sample is left without these locations. Keep some.")
        model = copy.copy(self)
        model._fit(surveys)
        return model

    def save(self, path: PathLike) -> None:
        """Write the fitted model, with its samples, to a file that `load_model` reads.

        Parameters
        ----------
        path : str or Path
            The file, such as ``"model.npz"``. Its folder must exist. An existing file is replaced.
        """
        check_is_fitted(self)
        write_archive(path, joint_content(self))

    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        return _sampler(self, self.positions(), targets, parameter_set, n_jobs)

    def count_parameter_sets(self) -> int:
        return len(self.chains_) - 1

    def needs(self) -> Needs:
        training = self.chains_[0].remainders[0].training
        cautions = partial(target_cautions, self.checked_options(), training)
        return replace(Needs.of_drift(self.sites_.drift, self.locations_), cautions=cautions)

    def positions(self, fields: Sequence[str] | None = None) -> list[int]:
        """Find fields in the order of the model, which begins with the best sampled one.

        Parameters
        ----------
        fields : list of str, optional
            Columns of `Y`. Default: all.

        Returns
        -------
        list of int
        """
        check_is_fitted(self)
        for name in fields or []:
            if name not in self.fields_:
                raise InputError(
                    f"The model has no field {name!r}. {suggestion(name, self.fields_)}"
                )
        return [self.sites_.names.index(name) for name in fields or self.fields_]

    def located(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Convert targets to the arrays that the kriging systems take.

        Parameters
        ----------
        X : DataFrame or array
            The targets, with the columns that the model was fitted on.

        Returns
        -------
        two arrays
            The (targets, 2) coordinates and the (targets, terms) drift matrix.
        """
        table = self.named(X)
        return coordinates(table), self.sites_.drift.matrix(table)

    def checked_options(self) -> Options:
        """Check the estimator's arguments.

        Returns
        -------
        Options
            The options with which each field is fitted.
        """
        arguments = self.get_params()
        del arguments["drift"]
        return OrdinaryKriging(**arguments).checked_options()

    def set_fitted_state(
        self,
        fields: list[str],
        sites: Sites,
        links: list[list[Link]],
        overlays: Overlays,
        notes: list[str],
    ) -> None:
        """Store the result of a fit. `fit` and `load_model` call this; you need not.

        Parameters
        ----------
        fields : list of str
            The columns of `Y`.
        sites : Sites
            The samples.
        links : list of list of Link
            The fields' parameters: first those of the best fit, and then each parameter set.
        overlays : Overlays
            The fields' hot spots.
        notes : list of str
            The notes of the fit.
        """
        options = self.checked_options()

        def conditioned(number: int) -> Chain:
            return Chain(sites, links[number], options, seed=number)

        n_jobs = sites.fields[0].survey.workers(self.n_jobs)
        with single_threaded_blas():
            numbers = range(len(links))
            chains = list(parallel_map(conditioned, numbers, n_jobs=n_jobs, label="Parameter sets"))
        self.chains_ = chains
        self.overlays_ = overlays
        self.fields_ = fields
        self.sites_ = sites
        self.locations_ = sites.points
        self.notes_ = notes
        order = self.positions()
        self.correlations_ = pd.DataFrame(chains[0].correlations()[order][:, order], fields, fields)

    def _fit(self, surveys: dict[str, Survey]) -> None:
        options = self.checked_options()
        sites = Sites.of(surveys, self.drift)
        options.window(len(sites.points))  # refuses too large a system before the fit
        with single_threaded_blas():
            links, notes = fit_links(sites, options)
            overlays = Overlays.fit(sites, links[0], options)
            if any(overlays.each):
                links = fit_links(overlays.backgrounds(sites), options)[0]
        notes += overlays.notes(sites.names)
        self.set_fitted_state(list(surveys), sites, links, overlays, notes)


def distributions(
    model: JointKriging, positions: Sequence[int], number: int, *where: Any
) -> tuple[list[Predictive | Overlaid], np.ndarray]:
    """Some fields' distributions under the chain with a number, and its scores' covariances.

    `where` is the targets' coordinates and drift, and `n_jobs`.
    """
    each, covariances = model.chains_[number].predict(positions, *where)
    pairs = zip(each, positions, strict=True)
    return [model.overlays_.laid_over(own, n, number, *where) for own, n in pairs], covariances


def _sampler(
    model: JointKriging,
    positions: Sequence[int],
    targets: Targets,
    parameter_set: int,
    n_jobs: int | None,
) -> OverlaySampler:
    number = 1 + parameter_set % model.count_parameter_sets()
    where = targets, *model.located(targets.table), n_jobs
    backgrounds = ChainSampler(model.chains_[number], positions, *where)
    return OverlaySampler(model.overlays_, backgrounds, positions, number, *where)


class Marginal(RandomField):
    """One field of a fitted `JointKriging`, given the samples of all its fields."""

    def __init__(self, joint: JointKriging, field: str) -> None:
        self.joint = joint
        self.field = field

    def remembered(self) -> Self:
        """Take the field's samples and parameters from the joint model."""
        (self._position,) = self.joint.positions([self.field])
        self.joint = joint = copy.copy(self.joint)  # the user may fit the original again
        link = joint.chains_[0].links[self._position]
        self.survey_ = joint.sites_.fields[self._position].survey
        self.locations_ = self.survey_.locations.points
        self.transform_ = link.transform
        self.variogram_ = link.variogram
        self.notes_ = [note for note in joint.notes_ if note.startswith(f"{self.field}: ")]
        self.n_features_in_ = joint.n_features_in_
        self.n_jobs = joint.n_jobs
        return self

    def fit(self, X: Any, y: Any) -> Self:
        raise InputError(f"{self.field!r} is one field of a joint model. Fit the JointKriging.")

    def named(self, X: Any) -> pd.DataFrame:
        return self.joint.named(X)

    def needs(self) -> Needs:
        return self.joint.needs()

    def distribution(
        self, X: Any, at_fitted_parameters: bool = False, n_jobs: int | None = None
    ) -> Distribution:
        located = self.joint.located(X)
        best, *sets = (partial(self._kriged, n) for n in range(len(self.joint.chains_)))
        return (
            best(*located, n_jobs)
            if at_fitted_parameters
            else equal_mixture(sets, *located, n_jobs)
        )

    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        draw = _sampler(self.joint, [self._position], targets, parameter_set, n_jobs)
        return lambda streams: draw(streams).fields[0]

    def count_parameter_sets(self) -> int:
        return self.joint.count_parameter_sets()

    def refitted(self, rows: np.ndarray) -> Self:
        """Fit the joint model again without the other locations of this field.

        All fields lose their samples there. Otherwise a held-out sample would be far easier to
        predict than the unsampled land.
        """
        own = self.joint.sites_.fields[self._position]
        lost = np.setdiff1d(own.measured, own.measured[own.survey.locations.of_row[rows]])
        return type(self)(self.joint.without(lost), self.field).remembered()

    def _kriged(self, number: int, *where: Any) -> Distribution:
        return distributions(self.joint, [self._position], number, *where)[0][0]
