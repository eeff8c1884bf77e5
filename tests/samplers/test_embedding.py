import numpy as np
import pytest

import geostat_assess as ga
from geostat_assess.samplers.embedding import Embedding, Lattice


class UnitVector:
    """Stands in for a random generator, and so reads off one column of the sampler's matrix."""

    def __init__(self, position):
        self.position, self.used = position, 0

    def standard_normal(self, count):
        values = np.zeros(count, np.float32)
        if 0 <= self.position - self.used < values.size:
            values.flat[self.position - self.used] = 1
        self.used += values.size
        return values


@pytest.mark.parametrize("size", [(9, 7), (8, 6)])
@pytest.mark.parametrize(
    "structure",
    [
        ga.Structure("exponential", 2, 1.5),
        ga.Structure("spherical", 1, 15, azimuth=30, ratio=0.3),
        ga.Structure("exponential", 1, 400, azimuth=100, ratio=0.5),
        ga.Structure("gaussian", 1, 300),
    ],
    ids=str,
)
def test_the_linear_map_from_noise_has_the_models_semivariance(structure, size, monkeypatch):
    monkeypatch.setattr(f"{Embedding.__module__}.white_noise", UnitVector.standard_normal)
    lattice = Lattice(np.zeros(2), np.array([1.0, -2.0]), np.array(size))
    embedding, counter = Embedding(structure, 0.0, lattice), UnitVector(-1)
    embedding.draw(counter)
    matrix = np.array([embedding.draw(UnitVector(i)).ravel() for i in range(counter.used)], float)
    found = np.sum((matrix - matrix[:, :1]) ** 2, axis=0) / 2
    wanted = ga.Variogram(0, [structure]).semivariance(*lattice.points(np.arange(lattice.count)).T)
    np.testing.assert_allclose(found, wanted, rtol=2e-3, atol=1e-10)


def test_long_waves_on_a_large_lattice_have_the_models_semivariance():
    structure = ga.Structure("exponential", 1, 600, azimuth=60, ratio=0.4)
    lattice = Lattice(np.zeros(2), np.array([1.0, -1.0]), np.array([150, 110]))
    embedding, random = Embedding(structure, 0.0, lattice), np.random.default_rng(0)
    nodes = np.array([0, 1, 150, 7, 1530, 149, 8000, lattice.count - 1])
    draws = np.array([embedding.draw(random).ravel()[nodes] for _ in range(2000)])
    wanted = ga.Variogram(0, [structure]).semivariance(*lattice.points(nodes).T)
    np.testing.assert_allclose(np.var(draws - draws[:, :1], axis=0) / 2, wanted, rtol=0.1)
    assert draws[:, 0].var() == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("family", ["exponential", "matern", "gaussian"])
def test_a_small_lattice_with_a_long_range_needs_few_nodes_and_a_small_torus(family):
    """The work grows with the cube of the nodes, so a small grid must not get a large grid's."""
    lattice = Lattice(np.zeros(2), np.array([1.0, -1.0]), np.array([50, 50]))
    structure = ga.Structure(family, 1, 200, 30, 0.5, shape=1.5 if family == "matern" else None)
    embedding = Embedding(structure, 1e-6, lattice)
    assert embedding.error <= 2e-3
    assert np.prod(embedding._long.factor.shape[:2]) < 600
    assert embedding._torus.prod() < 200**2
