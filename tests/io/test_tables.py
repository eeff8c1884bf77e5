import time

import numpy as np
import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.samples.reading import read_samples

CLEAN = "site,x,y,zinc\nBrücke,500100.5,5600100,1234.5\nB,500200,5600300,<0.5\nC,500400,5600200,7\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def column(*cells, delimiter=";"):
    rows = [(f"{500000 + 100 * i}", "5600000", cell) for i, cell in enumerate(cells)]
    return "".join(delimiter.join(row) + "\n" for row in [("x", "y", "zinc"), *rows])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.replace("1234,5", "1.234,5").replace("<", "< "),
        CLEAN.replace("1234.5", '"1,234.5"').replace("<0.5", '"<0,5"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("\nB,", '\n\n,,,\n"B, by the\nmill",'),
        "sep=;\nZinc, lead, and more, 2024\nParameter;zinc\n\n" + GERMAN,
        GERMAN.replace("zinc\n", "zinc\n;m;m;µg/l\n"),
        GERMAN.replace("x;y", "Rechtswert;Hochwert"),
        CLEAN.replace("x,y", "Easting (m),NORTHING_M"),
        CLEAN.replace("\nC", "\nsite,x,y,zinc\nC"),
    ],
)
def test_a_table_reads_as_its_clean_twin(table, text, encoding):
    samples = read_samples(table(text, encoding), "zinc", crs=25832)
    assert samples.X.to_dict("list") == {
        "x": [500100.5, 500200, 500400],
        "y": [5600100, 5600300, 5600200],
    }
    assert samples.y.tolist() == [1234.5, 0.5, 7]
    assert samples.censored.tolist() == [False, True, False]
    assert (samples.n_read, samples.left_out) == (3, {})


def test_unusable_rows_are_listed_by_their_line_in_the_file(table):
    text = (
        'Survey\n\nx,y,zinc,dist,remark\n1000,1000,1,2,"two\nlines"\n1100,1000,,2,\n,1000,3,2,\n'
        "1300,1000,4,NA,\n1400,1000,-9999,2,\n1500,1000,6,-999,\n1600,1000,0,2,\n"
    )
    samples = read_samples(table(text), "zinc", covariates=["dist"])
    assert samples.y.to_dict() == {4: 1, 11: 0}
    assert samples.X.index.name == "line"
    assert samples.n_read == 7
    assert samples.left_out == {
        "no value": [6],
        "no coordinate": [7],
        "no 'dist'": [8],
        "a code such as -9999 as value": [9],
        "a code such as -9999 as 'dist'": [10],
    }
    assert "1 row has no value and was left out: line 6." in samples.notes


@pytest.mark.parametrize("code", ["-9999", "-999,0", "-99", "99999", "-3.4e38", "9999"])
def test_codes_for_missing_values_are_left_out(table, code):
    assert read_samples(table(column("3", code, "40")), "zinc").y.tolist() == [3, 40]


@pytest.mark.parametrize("cell", ["9999", "-1"])
def test_a_possible_code_is_refused_until_it_is_explained(table, cell):
    path = table(column("3000", cell, "40"))
    with pytest.raises(InputError, match=f"line 3: .*--code={cell}=missing"):
        read_samples(path, "zinc")
    assert read_samples(path, "zinc", codes={cell: "missing"}).left_out == {"no value": [3]}
    assert read_samples(path, "zinc", codes={cell: "measured"}).y[3] == float(cell)


@pytest.mark.parametrize(
    ("text", "decimal", "first"),
    [
        (column("1,234", "5"), ",", 1.234),
        (column("1,234", "5"), ".", 1234),
        (column("1,234", "5,5"), None, 1.234),
        (column("1,234", "5.5"), None, 1234),
        (column("1.234", "<0,5"), None, 1234),
        (column("1.234", "5", delimiter=","), None, 1.234),
        (column("1,234", "5").replace("500000", "500000,5"), None, 1.234),
    ],
)
def test_what_settles_the_decimal_mark(table, text, decimal, first):
    assert read_samples(table(text), "zinc", decimal=decimal).y.iloc[0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column("1,234", "5"), "line 2: '1,234' is ambiguous.*--decimal"),
        (column("1.234", "5"), "ambiguous"),
        (column('"1,234"', "5", delimiter=","), "ambiguous"),
        (column("1,234", "5").replace("500000", "500000.5"), "ambiguous"),
        (column("1,234", "5,5", "5.5"), "ambiguous"),
        (column("n.d.", "5"), "line 2: 'n.d.'.*detection limit"),
        (column("5", "<LOD"), "line 3: '<LOD'.*detection limit"),
        (column("5", "<0"), "line 3: a detection limit must be above 0"),
        (column("5", ">high"), "line 3: '>high' is not a number"),
        (column("5", "inf"), "not a number"),
        (column("5", "1.2.3"), "not a number"),
        (column("5", "3,5", "4", delimiter=","), "line 3: more cells"),
        (column("5", '"3', "4", "6"), "line 3: a quotation mark"),
        (column("", "NA"), "no usable row"),
        (column("5").replace("zinc", "zink"), "no column 'zinc'. Did you mean 'zink'"),
        ("x,y,zinc,zinc\n1,2,3,4\n", "2 columns named 'zinc'"),
        ("a,b,zinc\n1,2,3\n", "no coordinates.*--x"),
        ("x,y,easting,northing,zinc\n1,2,3,4,5\n", "several pairs"),
        ("x,y,zinc\n", "no rows"),
        ("", "is empty"),
        ("\n \n", "no columns"),
        ("PK\3\4\0\0\0\0\1", "is not text"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(table, text, message):
    with pytest.raises(InputError, match=f"wells.csv.*{message}"):
        read_samples(table(text), "zinc")


def test_an_inferred_thousands_separator_is_noted(table):
    notes = read_samples(table(column("1,234", "5.5")), "zinc").notes
    assert any("'1,234' was read as 1234" in note for note in notes)


def test_a_wrong_path_is_refused(table, tmp_path):
    table(CLEAN)
    with pytest.raises(InputError, match=r"does not exist. Did you mean 'wells.csv'"):
        read_samples(tmp_path / "well.csv", "zinc")
    with pytest.raises(InputError, match="cannot be read"):
        read_samples(tmp_path, "zinc")


def test_cobalt_is_not_carbon_monoxide(table):
    path = table("x,y,CO,Co\n1000,1000,1,2\n")
    assert read_samples(path, "Co").y.tolist() == [2]
    with pytest.raises(InputError, match="2 columns"):
        read_samples(path, "co")


def test_classes_are_integers_or_text(table):
    path = table("x;y;zinc;Soil;use\n1000;1000;1;1,0;none\n1100;1000;1;2;wood\n")
    X = read_samples(path, "zinc", covariates=["soil"], categorical=["soil", "use"]).X
    assert X["soil"].cat.categories.tolist() == [1, 2]
    assert X["use"].cat.categories.tolist() == ["none", "wood"]


def test_classes_that_look_alike_stay_apart_and_are_noted(table):
    path = table("x,y,zinc,use\n1000,1000,1,Wood\n1100,1000,1,wood.\n")
    samples = read_samples(path, "zinc", crs="local", categorical=["use"])
    assert samples.X["use"].nunique() == 2
    assert any("'Wood' and 'wood.'" in note for note in samples.notes)


def test_a_long_table_reads_quickly(table):
    values = np.arange(100_000) / 4
    path = table(column(*(f"{value:.2f}".replace(".", ",") for value in values)))
    start = time.process_time()
    samples = read_samples(path, "zinc")
    assert time.process_time() - start < 10
    assert samples.y.tolist() == values.tolist()


def test_a_row_of_totals_is_not_a_sample(table):
    samples = read_samples(table(CLEAN + "Mean:,500233,5600200,414\n"), "zinc")
    assert samples.left_out == {"a total or other summary": [5]}
    fractions = "fraction,x,y,zinc\nTotal,1000,1000,1\nDissolved,1000,1000,1\nTotal,2000,1000,2\n"
    both = {"fraction": ["Total", "Dissolved"]}
    assert read_samples(table(fractions), "zinc", where=both).n_used == 3


@pytest.mark.parametrize(
    "text",
    [
        "x y zinc\n500100.5  5600100\t7 \n 500200 5600300 <0.5\n",
        "# Survey of x and y\n# x y zinc\n500100,5 5600100 7\n500200 5600300 <0,5\n",
        "#x,y,zinc\n500100.5,5600100,7\n500200,5600300,<0.5\n\x1a\n",
        "# A comment\n" * 300
        + "x\ty\tzinc\n9n\t9n\t5s\n500100.5\t5600100\t7\n500200\t5600300\t<.5",
        "'x','y','site','zinc'\n500100.5,5600100,'a, b',7\n500200,5600300,'c','<0.5'\n",
        'site x y zinc\n"Mill Lane" 500100.5 5600100 7\nB 500200 5600300 <0.5\n',
        "Survey\n3 1 1 1\nEasting   m\nNorthing  m\nzinc      ppm\n"
        "500100.5 5600100 7\n500200 5600300 <0.5\n500300 5600300 1E31\n",
        "500100,5;5600100;7\n500200;5600300;<0,5\n",
        "Survey\n500100.5, 5600100, 7\n500200, 5600300, <0.5\n",
        "x,y,zinc,remark\n500100.5,5600100,7\n500200,5600300,<0.5,\n",
    ],
)
def test_other_layouts_of_text(table, text):
    samples = read_samples(table(text), "zinc", crs=25832)
    assert samples.X.to_numpy().tolist() == [[500100.5, 5600100], [500200, 5600300]]
    assert (samples.y.tolist(), samples.censored.tolist()) == ([7, 0.5], [False, True])


def test_columns_without_a_header_go_by_their_number(table):
    path = table("W1,50.1,9.1,7\nW2,50.2,9.3,8\n")
    samples = read_samples(path, "column 4", x="column 3", y="column 2", crs=4326)
    assert samples.y.to_dict() == {1: 7, 2: 8}
    with pytest.raises(InputError, match=r"no coordinates.*--x"):
        read_samples(table("50.1,9.1,7\n50.2,9.3,8\n"), "column 3", crs=4326)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,zinc,lead\n1000,1000,1,2\n2000,1000,4\n3000,1000,5,6\n",
        "x y zinc lead\n1000 1000 1 2\n2000 1000   4\n3000 1000 5 6\n",
        "x,y,zinc,lead,use\n1000,1000,1,2,wood\n2000,1000,4,wood\n3000,1000,5,6,lawn\n",
    ],
)
def test_a_short_row_whose_cells_may_have_shifted_is_refused(table, text):
    with pytest.raises(InputError, match="line 3: fewer cells"):
        read_samples(table(text), "zinc")


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le"])
def test_another_encoding_can_be_named(table, encoding):
    path = table("x,y,zinc,town\n1000,1000,1,Łódź\n2000,1000,2,Ťahanovce\n", encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_samples(path, "zinc")
    samples = read_samples(path, "zinc", encoding=encoding, extra=["town"])
    assert samples.extra.town.tolist() == ["Łódź", "Ťahanovce"]
    for wrong in ["utf-8", "unheard-of"]:
        with pytest.raises(InputError, match=f"cannot be read as '{wrong}'"):
            read_samples(path, "zinc", encoding=wrong)
