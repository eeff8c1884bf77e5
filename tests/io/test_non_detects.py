import numpy as np
import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.names import typed
from geostat_assess.io.samples.reading import read_samples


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
        ("censoring", "left", "none"),
        ("code", "ND", "D"),
        ("result_type", "non-detect", "detect"),
    ],
)
def test_flags_are_read_and_never_ignored(read, name, below, above):
    rows = f"zinc;{name}", f"0,5;{below}", f"3;{above}"
    assert pairs(read(*rows, flag=name)) == [(0.5, True), (3, False)]
    assert pairs(read(*rows)) == [(0.5, True), (3, False)]
    assert not read(*rows, flag="none").censored.any()


def test_flags_of_another_substance_are_only_noted(read):
    samples = read("zinc;lead;lead_flag;dry", "1;2;<;yes", "3;4;;no")
    assert not samples.censored.any()
    assert [note[:24] for note in samples.notes] == ["Column 'lead_flag' seems"]


def test_flags_are_found_without_a_name_or_a_value(read):
    assert pairs(read(";zinc", "<;1", ";3", flag="column 3")) == [(1, True), (3, False)]
    assert pairs(read(";zinc", "<;1", ";3")) == [(1, True), (3, False)]
    with pytest.raises(InputError, match="line 2: the empty cell is a non-detect without"):
        read("zinc_q;zinc", "U;", ";3")


def test_a_limit_column_completes_non_detects(read):
    rows = ["<LOD;;0,5", "n.d.;;<0,2", ";U;0,4", "0,2;U;0,4", "-9999;U;1", "5;U;1", "<2;;1"]
    options = {"flag": "q", "limit": "lod", "codes": {"empty": "missing"}}
    samples = read("zinc;q;lod", *rows, "0,1;;1", "7;;", ";;1", **options)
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


@pytest.mark.parametrize(
    "cell",
    [
        *["ND<0,5", "ND (0.5)", "nd(<0.5)", "0.5 U", "0,5UJ", "<0.5 U", "< LOQ (0.5)", "BDL 0.5"],
        *["less than 0.5", "＜0.5", "<5e-1", "*Non-detect", "Not Detected", "< BG", "n.n.", "U"],
        *["nicht nachweisbar", "below detection limit", "*Present <QL", "Trace"],
    ],
)
def test_a_cell_says_non_detect_in_many_ways(read, cell):
    samples = read("zinc;LOQ", f"{cell};0,5", "3 J;0,5", "0,5;0,5")
    assert pairs(samples) == [(0.5, True), (3, False), (0.5, False)]


@pytest.mark.parametrize(
    "cell", ["<0.5 mg/l", "0.5<", "<>0.5", "1-2", "E5", "detected", "5 R", "(0.5)", "0.5*"]
)
def test_a_cell_with_unknown_text_is_refused(read, cell):
    with pytest.raises(InputError, match=r"line 2: .* is not a number.*--code"):
        read("zinc", cell, "3")


def test_a_measurement_at_the_limit_of_marked_non_detects_stays_one(read):
    assert pairs(read("zinc", "<10", "10", "12")) == [(10, True), (10, False), (12, False)]


def test_users_explain_codes_that_are_not_known(read):
    rows = "zinc;remark_code", "1;K", "9;L", "5;R", "4;A", "3;", "Sp.;"
    with pytest.raises(InputError, match=r"'K' is not a known flag, nor 'L'.*--code K=below"):
        read(*rows)
    codes = {"K": "below", "l": "above", "R": "missing", "A": "measured", "Sp.": "<0.2"}
    samples = read(*rows, codes=codes)
    assert pairs(samples) == [(1, True), (9, False), (4, False), (3, False), (0.2, True)]
    assert (samples.above.tolist(), samples.left_out) == ([0, 1, 0, 0, 0], {"no value": [4]})
    with pytest.raises(InputError, match="cannot mean 'low'"):
        read(*rows, codes={"K": "low"})


@pytest.mark.parametrize(("name", "code"), [("zinc_flag", "K"), ("<LOQ", "x"), ("cens", "-1")])
def test_an_unknown_code_under_a_telling_name_is_never_a_measurement(read, name, code):
    rows = f"zinc;{name}", f"1;{code}", "3;"
    with pytest.raises(InputError, match=f"--code {code}=below"):
        read(*rows)
    assert pairs(read(*rows, codes={code: "below"})) == [(1, True), (3, False)]


def test_substitutes_beside_a_named_limit_are_non_detects(read):
    assert pairs(read("zinc;lod", "0;1", "0,5;1", limit="lod")) == [(1, True), (0.5, False)]
    halved = read("zinc;lod", "0,5;1", "1;2", "0,5;1", "1;1", limit="lod")
    assert pairs(halved) == [(1, True), (2, True), (1, True), (1, False)]


def test_a_number_among_the_flags_is_no_yes_and_touches_no_value(read):
    rows = "zinc;remark_code", "10;1", "2;10"
    for codes in [{}, {"10": "below"}]:
        with pytest.raises(InputError, match="'1' is not a known flag"):
            read(*rows, codes=codes)
    assert pairs(read(*rows, codes={10: "below", 1: "measured"})) == [(10, False), (2, True)]
    with pytest.raises(InputError, match="no column of flags"):
        read("zinc;kind", "10;1", "2;10", codes={"10": "below"})


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("zinc;lead;flag", "1;2;<", "3;4;"),
        ("zinc;Q;lead;Q", "1;U;2;", "3;;4;U"),
        ("zinc;flag", "1;1", "3;0"),
        ("zinc;below_limit", "1;yes", "3;no"),
        ("zinc;odour_detected", "1;no", "3;yes"),
        ("zinc;remark", "1;bdl", "3;fine"),
        ("zinc;finding", "1;ND", "3;D"),
        ("zinc;comment", "1;not detected", "3;turbid water"),
        ("zinc;lead_flag", "1;<", "3;"),
        ("zinc;depth;depth_symbol", "1;2;>", "3;4;"),
    ],
)
def test_a_column_that_may_or_may_not_flag_the_value_is_refused(read, header, first, second):
    with pytest.raises(InputError, match=r"seems to flag.*--flag .*--flag none"):
        read(header, first, second)
    assert not read(header, first, second, flag="none").censored.any()


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("zinc;sample_type", "1;U", "3;D"),
        ("zinc;operator", "1;AB", "3;CD"),
        ("zinc;detects", "1;12", "3;4"),
        ("zinc;state", "1;ND", "3;SD"),
        ("zinc;quality_flag", "1;A", "3;B"),
        ("zinc;mercury", "1;<LOD", "3;<LOD"),
        ("zinc;atrazine", "1;ND", "3;ND"),
        ("zinc;position", "1;below", "3;above"),
        ("total_zinc;total_lead;total_lead_flag", "1;2;<", "3;4;"),
    ],
)
def test_labels_and_other_substances_are_no_flags(table, header, first, second):
    path = table(f"x;y;{header}\n1000;1000;{first}\n2000;1000;{second}\n")
    assert pairs(read_samples(path, header.split(";")[0])) == [(1, False), (3, False)]


def test_a_column_of_results_does_not_claim_every_label(table):
    def read(name, first, second):
        text = f"x,y,result,{name}\n1000,1000,1,{first}\n2000,1000,3,{second}\n"
        return read_samples(table(text), "result")

    assert not read("state", "ND", "ND").censored.any()
    for column in [("type", "U", ""), ("coliforms", "not detected", "detected")]:
        with pytest.raises(InputError, match=f"'{column[0]}' seems to flag"):
            read(*column)


def test_a_flag_far_down_a_long_table_is_found(read):
    samples = read("zinc;", *["3;"] * 2500, "1;<", *["3;"] * 2500)
    assert samples.y[samples.censored].to_dict() == {2502: 1}


def test_an_empty_value_beside_a_limit_is_never_dropped_unasked(read):
    rows = "zinc;detection_limit", ";0,5", "3;0,5", ";"
    with pytest.raises(InputError, match=r"line 2: .*--limit detection_limit.*empty=missing"):
        read(*rows)
    assert pairs(read(*rows, limit="detection_limit")) == [(0.5, True), (3, False)]
    assert read(*rows, codes={"empty": "missing"}).left_out == {"no value": [2, 4]}


def test_a_word_for_a_missing_value_is_no_empty_cell(read):
    rows = "zinc;LOQ", "NA;0,5", "3;0,5"
    with pytest.raises(InputError, match=r"--code na=below.*--code na=missing"):
        read(*rows, limit="LOQ")
    assert pairs(read(*rows, codes={"NA": "below"})) == [(0.5, True), (3, False)]
    assert pairs(read(*rows, limit="LOQ", codes={"NA": "missing"})) == [(3, False)]


def test_the_column_of_limits_is_found_if_there_is_one_that_can_be_meant(read):
    assert pairs(read("zinc;q;LOQ", "0,25;U;0,5", "3;;0,5")) == [(0.5, True), (3, False)]
    assert pairs(read("zinc;lead;lead_LOD;zinc_LOD", "ND;1;7;2"))[0] == (2, True)
    with pytest.raises(InputError, match="--limit MDL or --limit RL"):
        read("zinc;MDL;RL", "ND;0,1;0,5", "3;0,1;0,5")
    with pytest.raises(InputError, match="without a detection limit"):
        read("zinc;limit", "ND;50", "3;50")


def test_a_limit_in_another_unit_is_not_used(read):
    header = "zinc;unit;LOQ;LOQ unit"
    assert read(header, "ND;mg/l;1;mg/L", "3;mg/l;1;µg/l").y.tolist() == [1, 3]
    with pytest.raises(InputError, match=r"line 2: .*another unit"):
        read(header, "ND;mg/l;500;µg/l", "3;mg/l;500;µg/l")
    with pytest.raises(InputError, match="another unit"):
        read("zinc;LOQ (µg/l)\n;;mg/l;", "ND;500", "3;500")


@pytest.mark.parametrize("digits", [1, 2, 3, 12])
@pytest.mark.parametrize("mean", [-8, -1, 0, 0.5])
def test_a_quantity_that_can_be_negative_runs_unasked(read, mean, digits):
    values = np.random.default_rng(0).normal(mean, 1, 80).round(digits)
    assert read("zinc", *values, decimal=".").y.tolist() == values.tolist()


def test_negative_limits_that_differ_from_sample_to_sample_are_refused(read):
    limits = [f"-0.{digits}" for digits in range(41, 60)]
    with pytest.raises(InputError, match="--negatives"):
        read("zinc", *limits, *range(1, 30))
    samples = read("zinc", "-0.4", "-9999", "3", negatives="limits")
    assert pairs(samples) == [(0.4, True), (3, False)]


@pytest.mark.parametrize("options", [{}, {"limit": "LOQ"}])
def test_an_empty_value_beside_a_limit_is_not_dropped_because_others_are_marked(read, options):
    rows = "zinc;LOQ", "<1;1", ";2", "3;1"
    with pytest.raises(InputError, match=r"line 3: .*--code empty=below.*--code empty=missing"):
        read(*rows, **options)
    below = read(*rows, codes={"empty": "below"}, **options)
    assert pairs(below) == [(1, True), (2, True), (3, False)]
    assert read(*rows, codes={"empty": "missing"}, **options).left_out == {"no value": [3]}


@pytest.mark.parametrize(
    "name",
    ["Límite de cuantificación", "Limite di rilevabilità", "Detektionsgrænse", "DetLim"],
)
def test_a_column_of_limits_is_known_in_other_languages(read, name):
    with pytest.raises(InputError, match="may be a non-detect"):
        read(f"zinc;{name}", ";2", "3;1")


@pytest.mark.parametrize(
    ("name", "below", "detected"),
    [
        ("Onder rapportagegrens", "ja", "nee"),
        ("Bestimmungsgrenze unterschritten", "ja", "nein"),
        ("Sotto limite di quantificazione", "sì", "no"),
        ("Menor LD", "Sí", "No"),
        ("über BG", "nein", "ja"),
        ("isBLQ", "1", "0"),
        ("Hit", "N", "Y"),
        ("Relation", "less than", "equal"),
        ("Observaciones", "inferior al límite de cuantificación", ""),
        ("Note", "non rilevato", ""),
        ("Status", "BDL", "Valid"),
    ],
)
def test_foreign_flags_are_read_or_refused_with_the_option_that_reads_them(
    read, name, below, detected
):
    rows = f"zinc;{name}", f"1;{below}", f"3;{detected}"
    assert pairs(read(*rows, flag=name)) == [(1, True), (3, False)]
    try:
        outcome = pairs(read(*rows))
    except InputError as error:
        outcome = str(error)
    assert outcome == [(1, True), (3, False)] or f"flag= ({typed('--flag', name)})" in outcome


def test_the_remedy_for_a_limit_with_a_unit_keeps_the_non_detect(read):
    rows = "zinc", "< 0,5 mg/l", "3"
    with pytest.raises(InputError, match='--code "< 0,5 mg/l=<0,5"'):
        read(*rows)
    assert pairs(read(*rows, codes={"< 0,5 mg/l": "<0,5"})) == [(0.5, True), (3, False)]


@pytest.mark.parametrize("name", ["ORP_mV", "Eh", "Water temperature", "Redoxpotential"])
def test_a_signed_quantity_has_no_negative_limits(table, name):
    path = table(f"x,y,{name}\n0,0,-10\n1,0,-10\n2,0,25\n")
    assert read_samples(path, name, crs="local").y.tolist() == [-10, -10, 25]
