import numpy as np
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.05, [ga.Structure("exponential", 0.2, 300)])
WINDOWS = [{}, {"neighbors": 12}, {"neighbors": 12, "trend": "local"}]


def kriged(X, y, drift, **options):
    model = ga.ExternalDriftKriging(drift, variogram=VARIOGRAM, **options).fit(X, np.log(y))
    return model, np.array(model.predict(X.assign(y=X.y + 30.5), return_std=True))


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_redundant_covariates_give_the_full_rank_answer_and_a_note(meuse, window):
    X = meuse.X.assign(double=2 * meuse.X.dist + 1, flat=0.1)
    model, found = kriged(X, meuse.y, ["dist", "double", "flat"], **window)
    assert_allclose(found, kriged(X, meuse.y, ["dist"], **window)[1], rtol=1e-9)
    assert "double, flat" in " ".join(model.notes_)


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("drift", [["x", "y"], ["x*y"]], ids=str)
def test_utm_coordinates_as_drift_give_the_centred_answer(meuse, window, drift):
    utm = meuse.X.assign(x=meuse.X.x + 5e5, y=meuse.X.y + 5.3e6)
    centred = meuse.X.assign(x=meuse.X.x - 180_000, y=meuse.X.y - 331_000)
    found, expected = (kriged(X, meuse.y, drift, **window)[1] for X in (utm, centred))
    assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_a_drift_is_reproduced_even_where_a_category_is_constant_in_a_window(meuse, window):
    def surface(X):
        return 2 * X.dist + np.array([0, 1.0, -3.0])[X.ffreq.astype(int) - 1]

    targets = meuse.X.assign(x=meuse.X.x + 30, ffreq=np.resize([1, 2, 3], 155))
    model = ga.ExternalDriftKriging(["dist", "ffreq"], variogram=VARIOGRAM, **window)
    mean, sd = model.fit(meuse.X, surface(meuse.X)).predict(targets, return_std=True)
    assert_allclose(mean, surface(targets), atol=1e-7)
    assert sd.max() < 3


def test_categories_equal_dummy_columns_whatever_their_labels(meuse):
    level = meuse.X.ffreq.astype(int)
    X = meuse.X.assign(word=level.map({1: "z", 2: "a", 3: "m"}), two=level == 2, three=level // 3)
    expected = kriged(X, meuse.y, ["two", "three"])[1]
    for column in ("ffreq", "word"):
        assert_allclose(kriged(X, meuse.y, [column])[1], expected)


def test_an_unseen_category_is_named(meuse):
    model, _ = kriged(meuse.X, meuse.y, ["ffreq"])
    with pytest.raises(ga.InputError, match=r"ffreq.*\(9\)"):
        model.predict(meuse.X.assign(ffreq=9))


@pytest.mark.parametrize("column", ["x", "dist", "ffreq", "zinc"])
def test_nan_is_refused_by_row(meuse, column):
    table = meuse.X.assign(zinc=meuse.y).reset_index(drop=True)
    table.loc[[4, 17], column] = np.nan
    with pytest.raises(ga.InputError, match="rows 4, 17"):
        kriged(table, table.zinc, ["dist", "ffreq"])


def test_values_in_another_order_than_the_rows_are_refused(meuse):
    with pytest.raises(ga.InputError, match="different orders"):
        kriged(meuse.X, meuse.y.sort_values(), [])
