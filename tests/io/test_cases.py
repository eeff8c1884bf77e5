"""Small invented files, each of a kind that is easily misread, with their right answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.samples.reading import read_samples
from geostat_assess.study.study_file import read_study

CASES = Path(__file__).parent / "cases"


def read(name, value, **options):
    return read_samples(CASES / name, value, **{"crs": 32632} | options)


def rows(samples):
    return np.column_stack([samples.X, samples.y, samples.censored]).tolist()


@pytest.mark.parametrize(
    ("name", "value", "crs"),
    [
        ("spaces.txt", "pb", 32632),
        ("geoeas.dat", "pb", 32632),
        ("no_header.xyz", "column 3", 32632),
        ("zipped_table.zip", "pb", 32632),
        ("points.kml", "pb", None),
        ("dos_end_mark.csv", "pb", 32632),
        ("names_site.csv", "no2", 4326),
        ("names_measure.csv", "no2", 4326),
        ("names_dotted.csv", "no2", 32632),
        ("names_yttrium.csv", "Zn", 32632),
    ],
)
def test_formats_and_names(name, value, crs):
    samples = read(name, value, crs=crs)
    assert (len(samples.y), samples.y.mean()) == (12, pytest.approx(13, abs=0.05))
    first = [501286, 5704993] if crs == 32632 else [483_460, 4_476_050]
    assert samples.X.iloc[0].tolist() == pytest.approx(first, abs=20)


@pytest.mark.parametrize(
    ("name", "labels"), [("utf_8.csv", {"≤0.5", "Nord"}), ("windows_1252.csv", {"N°5", "Gießen"})]
)
def test_labels_are_read_as_typed(name, labels):
    assert labels <= set(read(name, "v", extra=["site"]).extra.site)


@pytest.mark.parametrize(
    ("name", "value", "column", "kept", "other"),
    [
        ("long_substances.csv", "result", "determinand.label", "nitrate-N", "conductivity"),
        ("long_format.csv", "v", "parameter", "nitrate", "ammonium"),
        (
            "long_units.csv",
            "ResultMeasureValue",
            "ResultMeasure/MeasureUnitCode",
            "mg/l as N",
            "NO3",
        ),
        ("mixed_units_uom.csv", "v", "result_unit", "mg/l", "µg/l"),
    ],
)
@pytest.mark.parametrize("merge", [None, "mean", "maximum"])
def test_substances_and_units_are_never_pooled(name, value, column, kept, other, merge):
    with pytest.raises(
        InputError, match=f"'{column}' holds several.*--where \"?{column}="
    ) as error:
        read(name, value, merge=merge)
    assert kept in str(error.value)
    assert other in str(error.value)
    samples, frame = read(name, value, where={column: kept}, merge=merge), pd.read_csv(CASES / name)
    assert samples.y.tolist() == frame[value][frame[column] == kept].tolist()
    if len(frame) == 40:
        assert rows(samples) == rows(read("long_right.csv", "result"))


@pytest.mark.parametrize(
    ("name", "value", "column", "top", "depths"),
    [("two_depths.csv", "v", "depth", 0.1, 2), ("boreholes.csv", "Pb", "depth_from", 0, 3)],
)
def test_depths_need_a_decision(name, value, column, top, depths):
    with pytest.raises(InputError, match=f"several depths.*--where {column}={top}.*--merge"):
        read(name, value)
    count = len(read(name, value, merge="mean").y)
    assert len(read(name, value, where={column: top}).y) == count / depths
    assert len(read(name, value, merge="maximum").y) == count / depths


def test_a_study_file_that_states_the_mean_has_decided_about_depths(tmp_path):
    keys = f"samples = '{CASES / 'two_depths.csv'}'\nvalue = 'v'\nthresholds = [50]\nout = '.'\n"
    (tmp_path / "study.toml").write_text(f"command = 'map'\n{keys}merge = 'mean'\n", "utf-8")
    assert len(read_study(tmp_path / "study.toml").read_samples().y) == 200


@pytest.mark.parametrize(
    "name",
    ["four_rows_per_well", "two_limits_per_well", "detect_and_nondetect", "more_rows_at_bad_wells"],
)
def test_repeats_need_no_decision(name):
    assert len(read(f"{name}.csv", "v").y) == len(pd.read_csv(CASES / f"{name}.csv"))


def test_tables_side_by_side_are_joined_by_name():
    frame = pd.read_csv(CASES / "side_by_side.csv")
    expected = frame.set_index("WellName").loc[frame.Well, ["XCoord", "YCoord"]]
    samples = read("side_by_side.csv", "Result")
    assert samples.X.to_numpy().tolist() == expected.to_numpy().tolist()
    assert samples.y.tolist() == frame.Result.tolist()


def test_negative_limits_need_a_decision():
    with pytest.raises(InputError, match=r"--negatives limits.*--negatives values"):
        read("negative_limits.csv", "arsenic")
    limits = read("negative_limits.csv", "arsenic", negatives="limits")
    assert rows(limits) == rows(read("negative_limits_right.csv", "arsenic"))
    assert read("negative_limits.csv", "arsenic", negatives="values").y.min() == -10


@pytest.mark.parametrize(
    ("name", "value", "options"),
    [
        ("empty_nondetects.csv", "ResultMeasureValue", {"limit": "limit_value"}),
        ("empty_nondetects.csv", "ResultMeasureValue", {}),
        ("flag_phrases.csv", "ResultMeasureValue", {}),
        ("flag_phrases.csv", "ResultMeasureValue", {"flag": "ResultDetectionConditionText"}),
        ("nd_prefix.csv", "benzene", {}),
        ("remark_code.csv", "resultat", {}),
        (
            "remark_code.csv",
            "resultat",
            {"flag": "code_remarque", "limit": "limite_quantification"},
        ),
        ("greater_flag.csv", "result", {}),
        ("greater_flag.csv", "result", {"flag": "qualifier"}),
    ],
)
def test_non_detects_as_agencies_write_them(name, value, options):
    samples = read(name, value, **options)
    assert (len(samples.y), samples.y[samples.censored].tolist()) == (40, [6] * 11)
    assert samples.y[samples.above].tolist() == [30.6] * (name == "greater_flag.csv")


def test_greater_than_flags_are_read_unasked():
    samples = read("greater_than_flag.csv", "v")
    assert (samples.y[samples.above].tolist(), samples.censored.any()) == ([100] * 12, False)
