"""Fit the transform, the variogram and the pseudo-observations together.

Each depends on the other two, so they are updated in turn. In a large survey, the variogram's form
is first chosen on a subset of the locations, the pilot.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.fit.boxcox import BoxCoxFit
from geostat_assess.kriging.fit.censoring import GaussianSamples, PseudoObservations
from geostat_assess.kriging.fit.likelihood import assumed_variogram
from geostat_assess.kriging.fit.refusals import require_enough, require_fittable
from geostat_assess.kriging.fit.spline import Spline
from geostat_assess.kriging.fit.variogram import CLEAR_STRUCTURE, VariogramFitter, gain_over_noise
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Identity, Log, Transform
from geostat_assess.kriging.transforms.piecewise import normal_scores
from geostat_assess.method_limits import PILOT_ABOVE
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.samples.locations import declustering_weights
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import SingularCovariance
from geostat_assess.variogram.model import Variogram

TRANSFORMS = ("auto", "none", "log", "log10", "boxcox", "spline", "normal-score")
FIXED_TRANSFORMS: dict[str, Transform] = {
    "none": Identity(),
    "log": Log(),
    "log10": Log(decimal=True),
}
_SKETCHES = 4
_ROUNDS = 10
_SETTLED = 0.02  # change of the scores and of the log semivariance in a round
_LONGEST_STEP = 2.0  # factor by which a round may change the size of the variogram
# The pilot's design, as (number of patches, locations in each). Scattered single locations show the
# long ranges, and patches of neighbours the short ones.
_PATCHES = ((2_500, 1), (250, 12), (10, 250))
_ENOUGH_DETECTED = 0.3  # share of the locations; with less, the pilot grows in proportion


@dataclass
class JointFit:
    """Updates transform, variogram and pseudo-observations in turn, until they converge."""

    training: Training
    fitter: VariogramFitter
    given: Variogram | None  # the variogram, if the user gave it or the samples cannot show it
    transform: Transform
    variogram: Variogram
    family: Spline | BoxCoxFit | None = None  # what fits the transform, unless that is fixed
    pseudo_observations: PseudoObservations | None = None

    @classmethod
    def run(
        cls,
        training: Training,
        choice: str | Transform,
        given: Variogram | None,
        fitter: VariogramFitter,
        like: "JointFit | None" = None,
    ) -> "JointFit":
        """Fit whatever of the transform and the variogram is not given.

        An earlier fit, `like`, gives the variogram's form and its starting values.
        """
        fit = cls(training, fitter, given, Identity(), given or Variogram(1.0))
        alike = not (given or training.intervals.differ or training.intervals.measured.all())
        if alike and choice not in ("auto", "spline"):
            raise TooLittleData(
                "No sample is known to be higher than another, as when all are non-detects, so "
                "there is no variogram to fit. Use the transform 'auto', which assumes one."
            )
        fit._start_transform(choice)
        if alike:
            fit.given = fit.variogram = assumed_variogram(fitter.points)
            return fit
        gaussian = GaussianSamples.of(training, fit.transform)
        with single_threaded_blas():
            pilot = None if given else fit._follow(like) or fit._pilot(choice)
            if fit.family or (gaussian.soft.any() and not given):
                fit._alternate(gaussian, pilot)
            elif not given:
                fit.variogram = fitter.fit(gaussian.plain)
        return fit

    def _start_transform(self, choice: str | Transform) -> None:
        known = self.training.intervals
        if isinstance(choice, Transform):
            self.transform = choice
        elif choice in FIXED_TRANSFORMS:
            self.transform = FIXED_TRANSFORMS[choice]
        elif choice == "normal-score":
            weights = declustering_weights(self.training.locations.points)
            self.transform = normal_scores(known, weights)
        else:
            check = require_fittable if known.measured.all() else require_enough
            check(self.training.observations())
            boxcox = choice == "boxcox"
            self.family = (
                BoxCoxFit(self.training, not self.given) if boxcox else Spline(self.training)
            )
            self.transform = self.family.transform

    def _follow(self, like: "JointFit | None") -> "JointFit | None":
        """Pass the variogram form of an earlier fit to the fitter, if that fit chose one."""
        if like is None or like.given or self.fitter.method != "reml":
            return None
        self.fitter.follow(like.fitter, like.variogram)
        return like

    def _pilot(self, choice: str | Transform) -> "JointFit | None":
        """Fit the pilot subset of a large survey, and pass its variogram form to the fitter."""
        rows = pilot_rows(self.training) if self.fitter.method == "reml" else None
        if rows is None:
            return None
        part = self.training.subset(rows)
        try:
            pilot = self.run(part, choice, None, replace(self.fitter, training=part))
        except (TooLittleData, SingularCovariance):  # any message must be about all samples
            return None
        likelihood = pilot.fitter.likelihood(pilot.observations())
        if pilot.given or gain_over_noise(likelihood, pilot.variogram) < CLEAR_STRUCTURE:
            return None  # all samples may yet show a weak structure
        self.fitter.follow(pilot.fitter, pilot.variogram)
        return pilot

    def _alternate(self, gaussian: GaussianSamples, pilot: "JointFit | None") -> None:
        """Alternate between the variogram and the transform, starting from a pure nugget.

        Choosing the variogram's form is slow, so it waits until a few provisional rounds have
        brought the transform close.
        """
        standard = isinstance(self.family, Spline) or not np.ptp(gaussian.plain.values)
        self.variogram = Variogram(1.0 if standard else gaussian.plain.values.var())
        self._update_transform()
        if pilot:
            self.variogram = pilot.variogram.rescaled(variance=self._variance() / pilot._variance())
            self.fitter.follow(pilot.fitter, self.variogram)
            self._update_transform()
        for sketch, rounds in ((True, 0 if pilot else _SKETCHES), (False, _ROUNDS)):
            for _ in range(rounds):
                before = self._state()
                self.variogram = self.given or self._next_variogram(sketch)
                self._update_transform()
                if np.abs(self._state() - before).max() < _SETTLED:
                    break

    def _next_variogram(self, sketch: bool) -> Variogram:
        """Fit the variogram to the current scores.

        Pseudo-observations are valid only near the variance that they were computed with, and a fit
        to few of them can lose the sill altogether. The spline can absorb any scale, so with it the
        sill is allowed to change only by a limited factor in each round.
        """
        observations = self.observations()
        found = self.fitter.fit(observations, sketch)
        if not (isinstance(self.family, Spline) and observations.noise.any()) or self.fitter.fixed:
            return found
        change = self._semivariances(found)[-1] / self._semivariances(self.variogram)[-1]
        return found.rescaled(variance=np.clip(change, 1 / _LONGEST_STEP, _LONGEST_STEP) / change)

    def _semivariances(self, variogram: Variogram) -> np.ndarray:
        """The semivariances at four lags, from 1% to 30% of the samples' bounding-box diagonal."""
        lags = np.ptp(self.fitter.points, axis=0) * np.array([[1e-2], [3e-2], [0.1], [0.3]])
        return variogram.semivariance(*lags.T)

    def observations(self) -> Observations:
        """The current scores and pseudo-observations."""
        return GaussianSamples.of(self.training, self.transform).with_pseudo_observations(
            self.pseudo_observations, self.variogram.sill
        )

    def _variance(self) -> float:
        """The variance of the scores, in which uncertain scores have less weight."""
        _, values, _, noise = self.observations()
        weights = 1 / (self.variogram.sill + noise)
        squares = (values - np.average(values, weights=weights)) ** 2
        return float(self.variogram.sill * np.mean(squares * weights))

    def _state(self) -> np.ndarray:
        """The scores and semivariances whose change decides convergence.

        They are standardised, since stretching the scores and raising the sill gives the same
        model.
        """
        scores = GaussianSamples.of(self.training, self.transform).plain.values
        semivariance = self._semivariances(self.variogram)
        variance = max(scores.var(), semivariance[-1])
        return np.r_[(scores - scores.mean()) / variance**0.5 / 2, np.log(semivariance / variance)]

    def _update_transform(self) -> None:
        """Update the pseudo-observations under the variogram, then fit the transform to both."""
        gaussian = GaussianSamples.of(self.training, self.transform)
        covariance = self.variogram.compiled()
        observations = gaussian.settle(covariance, self.pseudo_observations)
        self.pseudo_observations = gaussian.pseudo_observations(observations)
        if self.family is not None:
            self.family.refit(gaussian, covariance, observations)
            self.transform = self.family.transform


def pilot_rows(training: Training) -> np.ndarray | None:
    """The rows at about 8,000 locations, or None if that would be most of the survey.

    The subset grows if detections are rare. It never depends on where they are, which would bias
    the variogram.
    """
    points = training.locations.points
    detected = np.mean(~training.intervals.censored)
    growth = max(1.0, _ENOUGH_DETECTED / max(detected, 1e-9))
    if len(points) <= PILOT_ABOVE * growth:
        return None
    tree = KDTree(points)
    random = np.random.default_rng(0)
    patches = [
        np.ravel(tree.query(random.choice(points, int(growth * count), replace=False), size)[1])
        for count, size in _PATCHES
    ]
    return np.flatnonzero(training.locations.rows_at(np.concatenate(patches)))
