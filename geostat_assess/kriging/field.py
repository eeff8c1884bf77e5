"""A transformed Gaussian field, conditioned on the samples."""

from dataclasses import dataclass

import numpy as np

from geostat_assess.kriging.predictive import Predictive
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import Transform
from geostat_assess.samples.replicates import find_points
from geostat_assess.solvers.system import KrigingSystem
from geostat_assess.variogram.model import Variogram


@dataclass(frozen=True)
class Field:
    """Everything that prediction and simulation need of a fitted model."""

    transform: Transform
    variogram: Variogram
    system: KrigingSystem
    training: Training

    def predictive(self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None) -> Predictive:
        """The distribution at (m, 2) points with (m, terms) drift."""
        mean, variance = self.system.predict(points, drift, n_jobs)
        observations = self.system.observations
        settled = np.flatnonzero(variance < 1e-9 * self.variogram.sill)
        location = find_points(points[settled], observations.points)
        on_sample = (location >= 0) & (observations.noise[location] == 0)
        settled, location = settled[on_sample], location[on_sample]
        mean[settled], variance[settled] = observations.values[location], 0
        values = self.training.settled_values(self.transform)[location] if len(location) else mean[:0]
        sd = np.sqrt(variance.clip(0))
        return Predictive(self.transform, mean, sd, settled, values)
