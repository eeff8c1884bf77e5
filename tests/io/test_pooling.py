"""Rows that do not belong on one map are refused, and all others run unasked."""

import numpy as np
import pandas as pd
import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.samples.reading import read_samples

SITES = 40


def survey(column, factors, *, together=True, seed=0):
    """Each site with a row for every label, or for one. A label multiplies the site's value."""
    rng, labels = np.random.default_rng(seed), list(factors)
    sites = pd.DataFrame(rng.integers(1000, 9000, (SITES, 2)), columns=["x", "y"])
    sites["result"] = rng.lognormal(2, 0.5, SITES)
    frame = sites.loc[sites.index.repeat(len(labels) if together else 1)]
    frame = frame.assign(**{column: np.resize(labels, len(frame))})
    noise = rng.lognormal(0, 0.2, len(frame))
    return frame.assign(result=(frame.result * frame[column].map(factors) * noise).round(4))


@pytest.fixture
def read(table):
    def read(frame, **options):
        return read_samples(table(frame.to_csv(index=False)), "result", crs="local", **options)

    return read


@pytest.mark.parametrize(
    ("column", "factors", "together"),
    [
        ("Analyte", {"Dieldrin": 1, "Endrin": 1}, False),
        ("code_param", {"1340": 1, "1339": 1}, False),
        ("wskaźnik", {"Cu": 1, "Zn": 1, "Pb": 1}, True),
        ("wskaźnik", {"azotany": 1, "siarczany": 3}, True),
        ("kod", {"1340": 1, "1338": 3}, True),
        ("wskaźnik", {"azotany": 1, "przewodność": 100}, False),
        ("jednostka", {"mg/kg": 1, "%": 1}, False),
        ("unit", {"m": 1, "ft": 3.3}, False),
        ("speciation", {"as N": 1, "as NO3": 4.4}, False),
        ("Matrix", {"SO": 1, "WG": 1}, False),
        ("kind", {"Soil": 1, "Groundwater": 1}, False),
        ("ResultSampleFractionText", {"Total": 1, "Dissolved": 0.9}, True),
        ("sample_type_code", {"N": 1, "TB": 1}, False),
    ],
)
@pytest.mark.parametrize("merge", [None, "median"])
def test_different_results_are_refused_until_one_is_chosen(read, column, factors, together, merge):
    frame, first = survey(column, factors, together=together), next(iter(factors))
    with pytest.raises(InputError, match=f"column '{column}' .*'{first}'.*--where \"?{column}="):
        read(frame, merge=merge)
    chosen = read(frame, where={column: first})
    assert chosen.y.tolist() == frame.result[frame[column] == first].tolist()
    assert chosen.n_read == chosen.n_used


@pytest.mark.parametrize(
    ("column", "factors"),
    [
        ("Tiefe [m]", {"0,3": 1, "1,0": 1}),
        ("Depth (m below ground level)", {"0.3": 1, "1": 1}),
        ("SAMP_TOP", {"0.30": 1, "1.00": 1}),
        ("well_depth", {"12": 1, "80": 1}),
        ("warstwa", {"0-30": 1, "30-60": 1}),
        ("z", {"0.5": 1, "2": 0.2}),
    ],
)
def test_depths_are_refused_until_one_or_a_rule_is_chosen(read, column, factors):
    frame = survey(column, factors)
    with pytest.raises(InputError, match=r"--where .*--merge"):
        read(frame)
    assert len(read(frame, merge="maximum").y) == SITES
    assert len(read(frame, where={column: next(iter(factors))}).y) == SITES
    assert len(read(frame, where={column: list(factors)}).y) == 2 * SITES


def test_one_borehole_among_surface_samples_is_enough(read):
    frame = survey("depth", {0.1: 1}, together=False)
    with pytest.raises(InputError, match="several depths"):
        read(pd.concat([frame, frame[:1].assign(depth=2)]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("column", "factors", "together"),
    [
        ("land_use", {"forest": 1, "industry": 300, "water": 1}, False),
        ("ffreq", {"a": 1, "b": 8}, False),
        ("geological unit", {"Lias": 1, "Trias": 3}, False),
        ("unit", {"A": 1, "B": 3}, False),
        ("parent_material", {"till": 1, "loess": 3}, False),
        ("chemical_status", {"good": 1, "poor": 9}, False),
        ("depth", {"10": 1, "80": 0.01}, False),
        ("unit", {"µg/L": 1, "ug/l": 1}, True),
        ("parameter", {"Nitrate": 1, "NITRATE": 1}, True),
        ("date", {"2020-01-01": 1, "2024-01-01": 5}, True),
        ("kiedy", {"2020": 1, "2024": 5}, True),
        ("when", {"spring": 1, "autumn": 5}, True),
        ("replicate", {"A": 1, "B": 1, "C": 1}, True),
        ("laboratory", {"North": 1, "South": 1.2}, True),
        ("depth_to_water", {"3.2": 1, "4.1": 1}, True),
    ],
)
def test_labels_classes_and_repeats_run_unasked(read, column, factors, together, seed):
    frame = survey(column, factors, together=together, seed=seed)
    assert read(frame).y.tolist() == frame.result.tolist()


@pytest.mark.parametrize("repeats", [2, 4, 12])
def test_a_class_derived_from_the_value_is_no_substance(read, repeats):
    frame = survey("n", dict.fromkeys(range(repeats), 1))
    frame["result"] = np.random.default_rng(1).lognormal(2, 1, len(frame)).round(4)
    frame["rating"] = np.where(frame.result > 7, "high", "low")
    assert len(read(frame).y) == len(frame)


def test_substances_and_units_cannot_be_chosen_together(read):
    frame = survey("unit", {"mg/l": 1, "µg/l": 1000})
    with pytest.raises(InputError, match="several units"):
        read(frame, where={"unit": ["mg/l", "µg/l"]})


def test_only_the_unit_of_the_value_counts(read):
    frame = survey("lead_unit", {"mg/l": 1, "µg/l": 1}).assign(lead=5.5, result_unit="mg/l")
    assert (
        read(frame.assign(depth_unit=frame.lead_unit.map({"mg/l": "m"}).fillna("ft"))).unit
        == "mg/l"
    )


def test_where_forgives_spelling_but_names_what_it_cannot_find(table):
    rows = ["Co;mg/L;0,10;1", "CO;mg/l;0,1;2", "Co.;MG/L;0,1;3", "Co;mg/l;2;4", "Na;g/l;2;5"]
    body = "".join(f"{1000 + i};1000;{row}\n" for i, row in enumerate(rows))
    path = table(f"x;y;analyte;unit;depth;result\n{body}")
    where = {"Analyte": "Co", "unit": "mg/l", "depth": 0.1}
    assert read_samples(path, "result", where=where).y.to_dict() == {2: 1, 4: 3}
    assert read_samples(path, "result", where={"analyte": "Na"}).y.tolist() == [5]
    for wrong, message in [
        ({"analyte": "Cox"}, "no row has 'Cox'. Did you mean"),
        ({"analyt": "Co"}, "no column 'analyt'"),
        ({"analyte": "Na", "unit": "mg/l"}, "other conditions.*'g/l'"),
        ("analyte=Co", "where must give each column"),
    ]:
        with pytest.raises(InputError, match=message):
            read_samples(path, "result", where=wrong)


def test_choosing_a_unit_loses_no_non_detect(table):
    path = table("x,y,result,unit\n1000,1000,3,mg/l\n2000,1000,<1,\n3000,1000,900,ug/l\n")
    with pytest.raises(InputError, match=r"line 3: non-detects without a unit.*--where unit= "):
        read_samples(path, "result", where={"unit": "mg/l"})
    assert read_samples(path, "result", where={"unit": ["mg/l", ""]}).y.tolist() == [3, 1]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("Parámetro", ["Plomo", "Cobre"]),
        ("Ämne", ["Bly", "Koppar"]),
        ("Matriz", ["Suelo", "Sedimento"]),
        ("Profondità", ["0.5", "1.5"]),
        ("Filternummer", ["1", "2"]),
    ],
)
def test_substances_media_and_depths_are_known_in_other_languages(read, column, labels):
    frame = survey(column, dict.fromkeys(labels, 1))
    with pytest.raises(InputError, match=f"--where {column}={labels[0]}"):
        read(frame)
    assert len(read(frame, where={column: labels[0]}).y) == SITES


def test_unrelated_results_of_one_size_are_no_repeats(read):
    frame = survey("Test", {"Barium": 1, "Boron": 1})
    frame["result"] = np.random.default_rng(1).lognormal(2, 0.5, len(frame)).round(2)
    with pytest.raises(InputError, match="--where Test=Barium"):
        read(frame)
    assert len(read(frame.rename(columns={"Test": "Replicate"})).y) == 2 * SITES


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("Saison", ["Frühjahr", "Herbst"]),
        ("Monsoon", ["pre", "post"]),
        ("t", ["03/2020", "09/2020"]),
    ],
)
def test_seasons_and_months_are_repeats(read, column, labels):
    assert len(read(survey(column, dict(zip(labels, [1, 3], strict=True)))).y) == 2 * SITES
