import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.samples import read_samples


@pytest.fixture
def read(table):
    def read(header, *rows, **options):
        body = "".join(f"{500_000 + i};5600000;{row}\n" for i, row in enumerate(rows))
        return read_samples(table(f"x;y;{header}\n{body}"), "zinc", crs=25832, **options)

    return read


def pairs(samples):
    return list(zip(samples.y, samples.censored, strict=True))


@pytest.mark.parametrize(
    ("name", "below", "above"),
    [
        ("flag", "<", ""),
        ("flag", "U", "J"),
        ("flag", "ND", "="),
        ("flag", "<LOD", "-"),
        ("censored", "TRUE", "false"),
        ("NonDetect", "1", "0"),
        ("below_detection", "yes", ""),
        ("DETECT_FLAG", "N", "Y"),
        ("detected", "0", "1"),
    ],
)
def test_flags_are_read_and_never_ignored(read, name, below, above):
    rows = f"zinc;{name}", f"0,5;{below}", f"3;{above}"
    assert pairs(read(*rows, flag=name)) == [(0.5, True), (3, False)]
    with pytest.raises(InputError, match=f"'{name}' seems to flag.*--flag"):
        read(*rows)
    assert not read(*rows, flag="none").censored.any()


def test_flags_of_another_substance_are_only_noted(read):
    samples = read("zinc;lead;lead_flag;dry", "1;2;<;yes", "3;4;;no")
    assert not samples.censored.any()
    assert [note[:24] for note in samples.notes] == ["Column 'lead_flag' seems"]


def test_flags_are_found_without_a_name_or_a_value(read):
    assert pairs(read(";zinc", "<;1", ";3", flag="column 3")) == [(1, True), (3, False)]
    for rows in [(";zinc", "<;1", ";3"), ("zinc_q;zinc", "U;", ";3")]:
        with pytest.raises(InputError, match="seems to flag"):
            read(*rows)


def test_a_limit_column_completes_non_detects(read):
    rows = ["<LOD;;0,5", "n.d.;;<0,2", ";U;0,4", "0,2;U;0,4", "-9999;U;1", "5;U;1", "<2;;1"]
    samples = read("zinc;q;lod", *rows, "0,1;;1", "7;;", ";;1", flag="q", limit="lod")
    assert samples.y.tolist() == [0.5, 0.2, 0.4, 0.4, 1, 5, 2, 0.1, 7]
    assert samples.censored.tolist() == [True] * 7 + [False] * 2
    assert samples.left_out == {"no value": [11]}
    assert samples.notes[1].endswith("gave the limit: lines 7, 8.")
    assert samples.notes[2].endswith("used as measurements: line 9.")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1;R;1", "'R' is not a known flag"),
        ("<1;=;1", "the flag says detected"),
        (";U;", "without a detection limit"),
        ("n.d.;;-9999", "without a detection limit"),
        ("-9999;U;", "must be above 0"),
        ("n.d.;;low", "'low' is not a number"),
    ],
)
def test_unclear_non_detects_are_refused(read, row, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read("zinc;q;lod", "2;;1", row, flag="q", limit="lod")


def test_a_declared_limit_marks_equal_values_only(read):
    rows = "zinc", "0,4427", "0,1", "3", "1"
    samples = read(*rows, detection_limits=[0.4427, 1])
    assert samples.censored.tolist() == [True, False, False, True]
    assert "0.4427 were taken as non-detects: 1" in samples.notes[0]
    with pytest.raises(InputError, match=r"the nearest is 0\.4427"):
        read(*rows, detection_limits=[0.44])


@pytest.mark.parametrize("flag", [None, "qualifier"])
def test_values_above_a_limit_are_marked_by_their_cell_or_a_flag(read, flag):
    rows = ">100;", "≥ 7,5;", ">=3;", "100;>", "100;", "<2;"
    samples = read("zinc;qualifier", *rows, flag=flag)
    assert samples.y.tolist() == [100, 7.5, 3, 100, 100, 2]
    assert samples.above.tolist() == [True] * 4 + [False] * 2
    assert samples.censored.tolist() == [False] * 5 + [True]
    assert samples.leave_out(samples.y.to_numpy() < 50, "no soil").above.tolist() == [1, 1, 0]
