"""Fit the transform, the variogram and the pseudo-observations together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.declustering import row_weights
from geostat_assess.kriging.evidence import Evidence, Sites
from geostat_assess.kriging.fitter import VariogramFitter
from geostat_assess.kriging.normal_score import normal_scores
from geostat_assess.kriging.pilot import pilot_rows
from geostat_assess.kriging.requirements import require_fittable
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transform_families import BoxCoxFamily, SplineFamily, TransformFamily
from geostat_assess.kriging.transforms import Identity, Log, Transform
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.solvers.whitening import SingularCovariance
from geostat_assess.variogram.model import Variogram

TRANSFORMS = ("auto", "none", "log", "log10", "boxcox", "spline", "normal-score")
FIXED_TRANSFORMS: dict[str, Transform] = {
    "none": Identity(),
    "log": Log(),
    "log10": Log(decimal=True),
}
_FAMILIES = {"auto": SplineFamily, "spline": SplineFamily, "boxcox": BoxCoxFamily}
_SKETCHES, _ROUNDS = 4, 10
_SETTLED = 0.02  # change of the scores and of the log semivariance in a round
_OPTIMIZER: dict[str, Any] = {
    "method": "L-BFGS-B",
    "jac": True,
    "options": {"ftol": 1e-11, "gtol": 1e-5, "maxiter": 200},
}


@dataclass
class JointFit:
    """Improves one part at a time, the others held, until none moves."""

    training: Training
    fitter: VariogramFitter
    given: Variogram | None
    transform: Transform
    variogram: Variogram
    family: TransformFamily | None = None
    parameters: np.ndarray | None = None  # of the family
    sites: Sites | None = None

    @classmethod
    def run(
        cls,
        training: Training,
        choice: str | Transform,
        given: Variogram | None,
        fitter: VariogramFitter,
    ) -> "JointFit":
        """Fit whatever of the transform and the variogram is not given."""
        fit = cls(training, fitter, given, Identity(), given or Variogram(1.0))
        if not given and training.censored.all():
            raise TooLittleData("All samples are non-detects, so there is no variogram to fit.")
        if choice in _FAMILIES:
            require_fittable(training.observations(Identity()))
            fit.family = _FAMILIES[str(choice)](training)
            fit.parameters = fit.family.start
            fit.transform = fit.family.transform(fit.family.start)
        elif choice == "normal-score":
            weights = row_weights(training.locations)
            fit.transform = normal_scores(training.values, weights, training.censored)
        else:
            fit.transform = choice if isinstance(choice, Transform) else FIXED_TRANSFORMS[choice]
        evidence = Evidence.of(training, fit.transform)
        with single_threaded_blas():
            pilot = None if given else fit._pilot(choice)
            if fit.family or (evidence.soft.any() and not given):
                fit._alternate(evidence, pilot)
            elif not given:
                fit.variogram = fitter.fit(evidence.plain)
        return fit

    def _pilot(self, choice: str | Transform) -> "JointFit | None":
        """Fit a part of a large survey, and let the fitter go on from the form found there."""
        rows = pilot_rows(self.training) if self.fitter.method == "reml" else None
        if rows is None:
            return None
        part = self.training.subset(rows)
        try:
            pilot = self.run(part, choice, None, replace(self.fitter, training=part))
        except (TooLittleData, SingularCovariance):  # any message must be about all samples
            return None
        if not pilot.variogram.structures:  # all samples may yet show a weak one
            return None
        self.fitter.follow(pilot.fitter, pilot.variogram)
        return pilot

    def _alternate(self, evidence: Evidence, pilot: "JointFit | None") -> None:
        """Start from independent samples, and choose the variogram's form once all else is near."""
        self.variogram = Variogram(evidence.plain.values.var() or 1.0)
        self._update_transform(with_scale=True)
        if pilot:
            own, its = (fit.transform.forward(pilot.training.values).var() for fit in (self, pilot))
            self.variogram = pilot.variogram.rescaled(variance=own / its)
            self.fitter.follow(pilot.fitter, self.variogram)
            self._update_transform(with_scale=True)
        for sketch, rounds in ((True, 0 if pilot else _SKETCHES), (False, _ROUNDS)):
            for _ in range(rounds):
                before = self._state()
                observations = Evidence.of(self.training, self.transform).with_sites(self.sites)
                self.variogram = self.given or self.fitter.fit(observations, sketch)
                self._update_transform(with_scale=not self.given)
                if np.abs(self._state() - before).max() < _SETTLED:
                    break

    def _state(self) -> np.ndarray:
        """What must stop changing, free of the scale that transform and variogram can trade."""
        scores = self.transform.forward(self.training.values)
        lags = np.ptp(self.fitter.points, axis=0) * np.array([[1e-2], [3e-2], [0.1], [0.3]])
        semivariance = self.variogram.semivariance(*lags.T) / scores.var()
        return np.r_[(scores - scores.mean()) / scores.std() / 2, np.log(semivariance)]

    def _update_transform(self, with_scale: bool) -> None:
        """Settle the sites under the variogram, then fit the transform to both."""
        evidence, covariance = Evidence.of(self.training, self.transform), self.variogram.compiled()
        observations = evidence.settle(covariance, self.sites)
        self.sites = evidence.sites(observations)
        if self.family is None:
            return
        family, offset = self.family, self.sites.offset * evidence.censored
        trend = family.trend(covariance, observations)
        profile = with_scale and family.stretch is None and not evidence.censored.any()

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            residuals = trend.residuals(family.scores(parameters) + offset)
            deviance, factor = trend.deviance(residuals, profile)
            pull = 2 / factor * trend.whitener.transposed(residuals)
            gradient = family.gradient(parameters, pull)
            return (deviance + family.penalty(parameters)) / len(offset), gradient / len(offset)

        found = optimize.minimize(objective, self.parameters, bounds=family.bounds, **_OPTIMIZER)
        self.parameters, self.transform = found.x, family.transform(found.x)
