"""The interface of a model of several correlated fields, such as substances, layers or periods."""

from abc import abstractmethod

from geostat_assess.model.realizations import Sampler, Targets
from geostat_assess.model.spatial_model import SpatialModel


class JointFields(SpatialModel):
    """A model whose realisations each hold a map of every field.

    Attributes
    ----------
    fields_ : list
        The names of the fields.
    """

    fields_: list[str]
    n_jobs: int | None = None

    @abstractmethod
    def count_parameter_sets(self) -> int:
        """Count the parameter sets that represent the uncertainty of the fit.

        Returns
        -------
        int
        """

    @abstractmethod
    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        """Prepare to draw realisations of all fields that honour the samples.

        Parameters
        ----------
        targets : Targets
            The points or cells at which to simulate.
        parameter_set : int
            Which of the `count_parameter_sets` sets to draw with.
        n_jobs : int or None
            The number of threads.

        Returns
        -------
        callable
            It takes a list of random generators, and returns `Realizations` whose values have the
            shape (realisations, fields, targets).
        """
