"""Correlated fields as a chain, conditioned on the samples of all of them.

Each field's score is a linear function of the earlier fields' scores at the same place, plus a
remainder with its own drift and variogram (Kennedy and O'Hagan 2000). The remainders are
independent, so each is kriged and simulated alone, and a field is a weighted sum of them.

That needs every earlier score at the sites of a field. Those that were not measured, or are
non-detects, are drawn together from their distribution given all samples. A sample of any field
thus informs the earlier fields as well as the later ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from geostat_assess.errors import InputError
from geostat_assess.kriging.field import Field, Predictive
from geostat_assess.kriging.options import Options
from geostat_assess.kriging.sampler import KrigingSampler
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.model.realizations import Realizations, Streams, Targets
from geostat_assess.models.auto.local_scale import interpolate
from geostat_assess.models.cokriging.sites import Sites, require_few_unknown, survey_fields
from geostat_assess.samplers.unconditional import normals
from geostat_assess.solvers.system import Observations, spatial_chunks
from geostat_assess.variogram.model import Variogram

# The variance that unknown scores add at a target is estimated from this many draws of them.
_DRAWS = 32
_TARGETS_AT_ONCE = 50_000
_PAIRS = 5_000  # of sites, whose mean semivariance is the variance within the survey


@dataclass(frozen=True)
class Link:
    """One field of a chain, under one parameter set."""

    transform: Transform
    variogram: Variogram  # of the remainder
    slopes: np.ndarray  # on the scores of the earlier fields
    columns: np.ndarray  # the columns of the drift matrix that the remainder uses
    scores: np.ndarray  # at the field's own locations; pseudo-observations for non-detects
    noise: np.ndarray  # the error variance of those
    lattice: np.ndarray  # x and y of the first node of `log_factors`, and the nodes' spacing
    log_factors: np.ndarray  # of the local scale; see `LocalScale`

    def factors(self, points: np.ndarray) -> np.ndarray:
        """The local factor on the remainder's kriging error at (m, 2) points."""
        positions = ((points - self.lattice[:2]) / self.lattice[2]).T.astype(np.float32, order="C")
        return np.exp(interpolate(self.log_factors, *positions))


class UnknownScores:
    """The joint normal distribution of the scores that are not known exactly.

    Let u hold those scores and the drift coefficients. The whitened remainders and the standardised
    misfits to the pseudo-observations are independent standard normals, and together equal Gu - r.
    So the mean of u is the least-squares solution, and noise added to r gives a draw.

    Scores and remainders are stacked field after field, each over the `reach` of its field.
    """

    def __init__(self, sites: Sites, links: Sequence[Link]) -> None:
        pairs = list(zip(sites.fields, links, strict=False))
        self._starts = np.cumsum([0] + [len(field.reach) for field, _ in pairs])
        self.mean = np.zeros(self._starts[-1])
        noise = np.full(len(self.mean), np.inf)
        for start, (field, link) in zip(self._starts, pairs, strict=False):
            self.mean[start + field.own] = link.scores
            noise[start + field.own] = link.noise
        self._to_remainders = _to_remainders(sites, links)
        self._factors = np.concatenate([link.factors(field.points) for field, link in pairs])
        self._unknown = np.flatnonzero(noise > 0)
        require_few_unknown(len(self._unknown))
        if self.any:
            self._solve(sites, links, (noise**0.5 * self._factors)[self._unknown] ** -1)

    @property
    def any(self) -> bool:
        """Whether any score is unknown."""
        return bool(len(self._unknown))

    def by_field(self, stacked: np.ndarray) -> list[np.ndarray]:
        """Split stacked rows into those of each field."""
        return np.split(stacked, self._starts[1:-1])

    def deviations(self, streams: Streams) -> np.ndarray:
        """A draw of the scores' deviations from their mean for each stream: (stacked, streams)."""
        drawn = np.zeros((len(self.mean), len(streams)))
        if self.any:
            drawn[self._unknown] = self._least_squares(normals(streams, self._design.shape[0]).T)
        return drawn

    def expected_remainders(self) -> list[np.ndarray]:
        """The mean of each field's remainder."""
        return self.by_field(self._to_remainders @ self.mean)

    def remainder_deviations(self, streams: Streams) -> list[np.ndarray]:
        """For each field, (streams, sites) draws of its remainder's deviation from the mean.

        They are divided by the local scale, which is applied again after kriging them.
        """
        drawn = self._to_remainders @ self.deviations(streams) / self._factors[:, None]
        return [own.T for own in self.by_field(drawn)]

    def _solve(self, sites: Sites, links: Sequence[Link], weights: np.ndarray) -> None:
        """Build G and r, and find the mean. `weights` are 1 / sd of the pseudo-observations."""
        roots = []
        drifts = []
        for field, link in zip(sites.fields, links, strict=False):
            count = len(field.reach)
            whitener = field.sparse_factorizer(link.variogram.compiled(), np.zeros(count))
            roots.append(whitener.whiten(sparse.eye_array(count, format="csr")))
            drifts.append(whitener.whiten(sites.drift_matrix[field.reach][:, link.columns]))
        unscaled = sparse.diags_array(1 / self._factors)
        whitened = (unscaled @ sparse.block_diag(roots, "csr") @ self._to_remainders).tocsc()
        observed = weights * self.mean[self._unknown]
        self.mean[self._unknown] = 0
        self._design = sparse.block_array(
            [
                [whitened[:, self._unknown], -unscaled @ sparse.block_diag(drifts)],
                [sparse.diags_array(weights), None],
            ],
            format="csc",
        )
        self._factor = splu(
            (self._design.T @ self._design).tocsc(),
            "MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        self.mean[self._unknown] = self._least_squares(np.r_[-(whitened @ self.mean), observed])

    def _least_squares(self, right: np.ndarray) -> np.ndarray:
        return self._factor.solve(self._design.T @ right)[: len(self._unknown)]


class Chain:
    """All fields under one parameter set, conditioned on the samples."""

    def __init__(self, sites: Sites, links: Sequence[Link], options: Options, seed: int) -> None:
        self.sites = sites
        self.links = links
        slopes = np.array(
            [np.pad(link.slopes, (0, len(links) - n)) for n, link in enumerate(links)]
        )
        identity = np.eye(len(links))
        # Row j holds the weight of each remainder in field j.
        self.loadings = linalg.solve_triangular(identity - slopes, identity, lower=True)
        unknown = UnknownScores(sites, links)
        remainders = unknown.expected_remainders()
        self.remainders = [self._kriged(n, own, options) for n, own in enumerate(remainders)]
        self._deviations = None
        if unknown.any:
            drawn = unknown.remainder_deviations(np.random.default_rng(seed).spawn(_DRAWS))
            self._deviations = [own.astype(np.float32) for own in drawn]

    def predict(
        self, wanted: Sequence[int], points: np.ndarray, drift: np.ndarray, n_jobs: int | None
    ) -> tuple[list[Predictive], np.ndarray]:
        """The distributions of some fields, and their (targets, fields, fields) covariances."""
        loadings = self.loadings[list(wanted)]
        means = np.zeros((len(wanted), len(points)))
        covariances = np.zeros((len(points), len(wanted), len(wanted)))
        for part in spatial_chunks(points, _TARGETS_AT_ONCE):
            means[:, part], covariances[part] = self._moments(
                loadings, points[part], drift[part], n_jobs
            )
        each = [
            self.describe(position, points, drift, means[n], covariances[:, n, n].copy())
            for n, position in enumerate(wanted)
        ]
        return each, covariances

    def describe(
        self,
        position: int,
        points: np.ndarray,
        drift: np.ndarray,
        mean: np.ndarray,
        variances: np.ndarray,
    ) -> Predictive:
        """A field's distribution from the moments of its score, with its samples honoured."""
        own = drift[:, self.links[position].columns]
        return self.remainders[position].describe(points, own, mean, variances)

    def correlations(self) -> np.ndarray:
        """The correlations of the fields' scores at the sites, after their drift."""
        variances = []
        for field in self.remainders:
            points = field.system.observations.points
            others = np.random.default_rng(0).choice(len(points), (2, _PAIRS))
            lags = (points[others[0]] - points[others[1]]).T
            variances.append(field.variogram.semivariance(*lags).mean())
        covariance = self.loadings * variances @ self.loadings.T
        sds = np.sqrt(covariance.diagonal())
        return covariance / np.outer(sds, sds)

    def _moments(
        self, loadings: np.ndarray, points: np.ndarray, drift: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        means = np.zeros((len(loadings), len(points)))
        covariances = np.zeros((len(points), len(loadings), len(loadings)))
        spread = np.zeros((len(loadings), _DRAWS * bool(self._deviations), len(points)), np.float32)
        for position in np.flatnonzero(loadings.any(axis=0)).tolist():
            system = self.remainders[position].system
            own = drift[:, self.links[position].columns]
            loading = loadings[:, position]
            factors = self.links[position].factors(points)
            if self._deviations and self._deviations[position].any():
                weights = system.weights(points, own, n_jobs)
                mean, variance = weights.predict(True)
                kriged = np.zeros((_DRAWS, len(points)), np.float32)
                weights.subtract(self._deviations[position].astype(float), kriged)
                kriged *= factors
                for row in np.flatnonzero(loading):
                    spread[row] += np.float32(loading[row]) * kriged
            else:
                mean, variance = system.predict(points, own, n_jobs)
            means += loading[:, None] * mean
            variance = variance.clip(0) * factors**2
            covariances += variance[:, None, None] * np.outer(loading, loading)
        if self._deviations:
            covariances += np.einsum("irt,jrt->tij", spread, spread) / _DRAWS
        return means, covariances

    def _kriged(self, position: int, values: np.ndarray, options: Options) -> Field:
        """A remainder conditioned on its expected values, with the field's transform and bounds."""
        field = self.sites.fields[position]
        link = self.links[position]
        drift = self.sites.drift_matrix[field.reach][:, link.columns]
        observations = Observations(field.points, values, drift, np.zeros(len(values)))
        training = Training(
            **survey_fields(field.survey),
            terms=None,
            drift=self.sites.drift,
            drift_matrix=drift[field.own][field.survey.locations.of_row],
            factorizers=field.factorizers,
        )
        system = options.system(link.variogram.compiled(), observations, training)
        return Field(link.transform, link.variogram, system, training, field.certain)


class ChainSampler:
    """Draws some fields of a chain at fixed targets: (m, 2) points with (m, terms) drift."""

    def __init__(
        self,
        chain: Chain,
        wanted: Sequence[int],
        targets: Targets,
        points: np.ndarray,
        drift: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        if targets.blocks is not None and targets.nugget:
            raise InputError(
                "A joint model gives values at points, not the means of cells or polygons. Use "
                "the support 'point', or fit the field alone."
            )
        self._targets = targets
        self._loadings = chain.loadings[list(wanted)]
        self._unknown = UnknownScores(chain.sites, chain.links)
        self._samplers = {
            position: KrigingSampler(
                chain.remainders[position],
                replace(targets, blocks=None, nugget=True),
                points,
                drift[:, chain.links[position].columns],
                n_jobs,
            )
            for position in np.flatnonzero(self._loadings.any(axis=0)).tolist()
        }
        self._factors = [link.factors(points) for link in chain.links]
        kriged = [sampler.predictive.mean for sampler in self._samplers.values()]
        means = self._loadings[:, list(self._samplers)] @ kriged
        self._predictives = [
            chain.describe(position, points, drift, mean, np.zeros(len(mean)))
            for position, mean in zip(wanted, means, strict=True)
        ]

    def __call__(self, streams: Streams) -> "JointRealizations":
        shifts = self._unknown.remainder_deviations(streams)
        errors = np.zeros((len(self._loadings), len(streams), len(self._targets.table)), np.float32)
        for position, sampler in self._samplers.items():
            own = sampler.errors(streams, shifts[position])
            own *= self._factors[position]
            for row in np.flatnonzero(self._loadings[:, position]):
                errors[row] += np.float32(self._loadings[row, position]) * own
        pairs = zip(self._predictives, errors, strict=True)
        return JointRealizations(self._targets, [Errors(self._targets, *pair) for pair in pairs])


class JointRealizations(Realizations):
    """A batch of realisations of several fields."""

    def __init__(self, targets: Targets, fields: Sequence[Realizations]) -> None:
        self.targets = targets
        self.fields = fields

    def values(self) -> np.ndarray:
        """The (realisations, fields, targets) values in data units."""
        return np.stack([field.values() for field in self.fields], axis=1)

    def block_sums(self, count: int) -> np.ndarray:
        """The (realisations, fields, blocks) sums of the values."""
        return np.stack([field.block_sums(count) for field in self.fields], axis=1)


class Errors(Realizations):
    """One field's realisations, as deviations of its score from the kriged one."""

    def __init__(self, targets: Targets, predictive: Predictive, errors: np.ndarray) -> None:
        self.targets = targets
        self._predictive = predictive
        self._errors = errors

    def values(self) -> np.ndarray:
        return self._predictive.values(self._errors)

    def above(self, threshold: float) -> np.ndarray:
        return self._errors > self._predictive.margin(threshold)

    def means_over_nugget(self, low: float, high: float) -> np.ndarray:
        """The values within two bounds. Their nugget is drawn, so there is none to average over."""
        return self.values().clip(low, high)


def _to_remainders(sites: Sites, links: Sequence[Link]) -> sparse.csr_array:
    """The matrix that turns the stacked scores into the stacked remainders."""
    fields = sites.fields[: len(links)]
    blocks: list[list[sparse.csr_array | None]] = [[None] * len(links) for _ in links]
    for row, (field, link) in enumerate(zip(fields, links, strict=True)):
        for column, weight in enumerate([*-link.slopes, 1.0]):
            reach = fields[column].reach
            if weight:
                identity = sparse.eye_array(len(reach), format="csr")
                blocks[row][column] = weight * identity[reach.searchsorted(field.reach)]
    return sparse.block_array(blocks, format="csr")
