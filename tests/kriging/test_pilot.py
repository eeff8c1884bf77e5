"""A large survey's variogram takes its form from a part, and its numbers from all samples."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga
from geostat_assess.kriging.fit import joint as pilot
from geostat_assess.kriging.training import Training


@pytest.fixture
def small_pilot(monkeypatch):
    """Let 300 samples count as a large survey."""

    def shrink():
        monkeypatch.setattr(pilot, "_PATCHES", ((60, 1), (10, 8)))
        monkeypatch.setattr(pilot, "PILOT_ABOVE", 210)

    return shrink


def spread(model):
    return np.std([np.log(field.variogram.structures[0].scale) for field in model.parameter_sets()])


@pytest.mark.parametrize(
    ("transform", "share"), [("auto", 0), ("auto", 0.5), ("boxcox", 0), ("log", 0), ("log", 0.5)]
)
def test_the_fit_and_its_uncertainty_are_those_of_all_samples(
    gaussian_field, small_pilot, transform, share
):
    X, z = gaussian_field(300, 0, scale=80)
    limit = np.quantile(z, share)
    samples = X, np.exp(z.clip(limit)), z < limit
    direct = ga.OrdinaryKriging(variogram="exponential", transform=transform).fit(*samples)
    small_pilot()
    model = ga.OrdinaryKriging(variogram="exponential", transform=transform).fit(*samples)
    assert model.variogram_ != direct.variogram_
    assert_allclose(*(m.predict_exceedance(X + 15, 2) for m in (model, direct)), atol=0.01)
    assert spread(model) == pytest.approx(spread(direct), rel=0.05)


def test_the_form_comes_from_the_part_and_a_note_says_so(gaussian_field, small_pilot):
    small_pilot()
    X, z = gaussian_field(300, 0, scale=400, nugget=0.02, azimuth=30, ratio=0.1)
    model = pickle.loads(pickle.dumps(ga.OrdinaryKriging().fit(X, np.exp(z))))
    assert model.variogram_.structures[0].azimuth == pytest.approx(30, abs=5)
    assert f"chosen on {len(pilot.pilot_rows(model.training_))} of" in " ".join(model.notes_)


@pytest.mark.parametrize("part", ["constant", "noise"])
def test_all_samples_choose_if_the_part_shows_nothing(gaussian_field, small_pilot, part):
    X, z = gaussian_field(300, 0)
    small_pilot()
    rows = pilot.pilot_rows(Training.of(X, z, []))
    z[rows] = 0 if part == "constant" else np.resize([0.1, -0.1], len(rows))
    model = ga.OrdinaryKriging(transform="none").fit(X, z)
    assert model.variogram_.structures
    assert "chosen on" not in " ".join(model.notes_)


def test_the_part_depends_on_the_values_only_by_how_many_are_detected(gaussian_field, small_pilot):
    small_pilot()
    X, z = gaussian_field(600, 0)
    plain, high, low = (
        pilot.pilot_rows(Training.of(X, z, [], censored=flags))
        for flags in (None, z < np.quantile(z, 0.85), z > np.quantile(z, 0.15))
    )
    assert_array_equal(high, low)
    assert len(high) > 1.5 * len(plain)
