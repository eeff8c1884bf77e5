import csv
import datetime
import zipfile

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
import xlwt
from odf import opendocument, text
from openpyxl.formatting.rule import Rule
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat

from geostat_assess.errors import InputError
from geostat_assess.io.samples.reading import read_samples


def survey(rng, n=30):
    """Numbers with three decimals, which as text alone could be read in two ways."""
    columns = {
        "x": rng.uniform(500_000, 510_000, n).round(2),
        "y": rng.uniform(5_600_000, 5_610_000, n).round(2),
        "zinc": (10 ** rng.uniform(-2, 5, n)).round(3),
        "use": rng.choice(["Grünland", "wood; wet", 'the "old", mill'], n),
        "below": rng.random(n) < 0.3,
    }
    return pd.DataFrame(columns)


def assert_reads_back(path, frame, **options):
    samples = read_samples(path, "zinc", categorical=["use"], **options)
    read = samples.X.assign(zinc=samples.y, below=samples.censored)[frame.columns]
    assert sorted(read.to_numpy().tolist()) == sorted(frame.to_numpy().tolist())
    assert (samples.crs.to_epsg(), samples.n_used, samples.left_out) == (25832, len(frame), {})
    return samples


def write_book(path, sheets):
    with pd.ExcelWriter(path, engine="odf" if path.suffix == ".ods" else "openpyxl") as book:
        for name, rows in sheets.items():
            pd.DataFrame([dict(enumerate(row)) for row in rows]).to_excel(
                book, sheet_name=name, header=False, index=False
            )
    return path


@pytest.mark.parametrize("seed", range(40))
def test_any_dialect_reads_back_the_same(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "wells.txt"
    frame = survey(rng)
    marks = str(rng.choice([",.", ".,", " ,", "'.", "\u00a0,", "_.", "_,"]))
    spelling = str.maketrans({",": marks[0].strip("_"), ".": marks[1]})
    cells = frame.sample(frac=1, random_state=seed)
    for name in ["x", "y", "zinc"]:
        cells[name] = [f"{number:,}".translate(spelling) for number in cells[name]]
    cells["zinc"] = np.where(cells.pop("below"), rng.choice(["<", "< "]), "") + cells.zinc
    cells = cells[rng.permutation(cells.columns)]
    head = [["Survey, 2024"], []] * (seed % 2) + [[f" {name.upper()}" for name in cells]]
    head += [[{"zinc": "[µg/l]"}.get(name, "") for name in cells]] * (seed % 3 == 0)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    dialect = {
        "delimiter": str(rng.choice(list(",;\t|"))),
        "lineterminator": str(rng.choice(["\n", "\r\n"])),
        "quoting": int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    }
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(head + cells.to_numpy().tolist())
    assert assert_reads_back(path, frame, crs=25832).unit == (None if seed % 3 else "µg/l")


@pytest.mark.parametrize("kind", ["xlsx", "ods", "parquet", "geoparquet", "gpkg", "shp", "geojson"])
def test_any_kind_of_file_reads_back_the_same(tmp_path, kind):
    frame, path = survey(np.random.default_rng(1)), tmp_path / f"wells.{kind}"
    cells, crs = frame.sample(frac=1, random_state=2), 25832
    points = gpd.points_from_xy(cells.x, cells.y, crs=crs)
    layer = gpd.GeoDataFrame(cells.drop(columns=["x", "y"]), geometry=points)
    if kind == "parquet":
        cells.set_index("use").to_parquet(path)
    elif kind in ("xlsx", "ods"):
        write_book(path, {"data": [[*cells], *cells.to_numpy().tolist()]})
    else:
        crs = None
        (layer.to_parquet if kind == "geoparquet" else layer.to_file)(path)
    assert_reads_back(path, frame, crs=crs, flag="below")


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_a_laboratory_workbook(tmp_path, kind):
    day = datetime.date(2024, 2, 1)
    rows = [[], ["", "Survey"], ["", "x", "y", "Zinc", "day"], ["", "m", "m", "mg/kg"]]
    rows += [["", 500_000, 5_600_000, cell, day] for cell in [1.234, "<0,5", None, "2,345"]]
    path = write_book(tmp_path / f"lab.{kind}", {"About": [["Methods"]], "Soil": rows})
    samples = read_samples(path, "zinc", crs=25832)
    assert samples.y.to_dict() == {5: 1.234, 6: 0.5, 8: 2.345}
    assert samples.censored.tolist() == [False, True, False]
    assert (samples.unit, samples.left_out) == ("mg/kg", {"no value": [7]})
    assert read_samples(path, "zinc", merge="latest", date="day").y.item() == 1.234


def book_with_format(path, number_format):
    """Zinc on line 5 is in the format, and so is a depth on line 6."""
    rows = [[], ["", "x", "y", "zinc", "depth"], ["", 0, 9, 2.5, 1], []]
    rows += [["", 9, 9, 1.234, 2], ["", 9, 0, 7, 3]]
    book = openpyxl.load_workbook(write_book(path, {"About": [["Methods"]], "Soil": rows}))
    book["Soil"]["D5"].number_format = book["Soil"]["E6"].number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize("shown", ['"<"0.000', r"\<\ 0.0##", '"≤ "General', "[Red][<2]0.0;0.0"])
def test_a_number_that_is_shown_as_a_non_detect_is_one(tmp_path, shown):
    samples = read_samples(book_with_format(tmp_path / "lab.xlsx", shown), "zinc", crs="local")
    assert samples.y.to_dict() == {3: 2.5, 5: 1.234, 6: 7}
    assert samples.censored.tolist() == [False, "Red" not in shown, False]


@pytest.mark.parametrize("shown", ['[<2]"<2";0.0', '0.0;"<"0.0', '"<0.5"'])
def test_a_format_that_may_hide_another_limit_is_refused(tmp_path, shown):
    with pytest.raises(InputError, match=r"'zinc', line 5: the number format .* as CSV"):
        read_samples(book_with_format(tmp_path / "lab.xlsx", shown), "zinc", crs="local")


def test_an_open_document_number_shown_as_a_non_detect_is_refused(tmp_path):
    path = write_book(tmp_path / "lab.ods", {"Soil": [["x", "y", "zinc"], [1, 2, 0.5]]})
    book = opendocument.load(path)
    book.getElementsByType(text.P)[-1].firstChild.data = "<0.5"
    book.save(path)
    with pytest.raises(InputError, match="a format shows with a '<'"):
        read_samples(path, "zinc", crs="local")


def test_a_stored_number_says_nothing_of_the_texts_beside_it(tmp_path):
    rows = [["x", "y", "zinc"], [1000.5, 1000, 2.5], [2000, 1000, "<1,234"]]
    with pytest.raises(InputError, match="line 3: '1,234' is ambiguous"):
        read_samples(write_book(tmp_path / "lab.xlsx", {"a": rows}), "zinc")


def test_several_sheets_need_a_choice(tmp_path):
    sheets = {str(year): [["x", "y", "zinc"], [1000, 1000, year]] for year in (2023, 2024)}
    path = write_book(tmp_path / "lab.xlsx", sheets)
    assert read_samples(path, "zinc", sheet="2024").y.item() == 2024
    assert read_samples(f"{path}#2023", "zinc").y.item() == 2023
    with pytest.raises(InputError, match=r"'2023', '2024'.*--sheet"):
        read_samples(path, "zinc")
    with pytest.raises(InputError, match="no sheet '2025'"):
        read_samples(path, "zinc", sheet="2025")
    with pytest.raises(InputError, match="has no layers"):
        read_samples(path, "zinc", layer="2024")


def test_a_point_layer_brings_its_coordinates_and_crs(tmp_path):
    path, point = tmp_path / "site.gpkg", shapely.Point(9, 50)
    fields = {"zinc": np.float32([0.4427, 2, np.nan]), "x": 1, "y": 2}
    gpd.GeoDataFrame(fields, geometry=[point, None, point], crs=4326).to_file(path, layer="wells")
    gpd.GeoDataFrame(fields, geometry=[point.buffer(1)] * 3, crs=4326).to_file(path, layer="area")
    samples = read_samples(path, "zinc")
    assert (samples.y.to_dict(), samples.crs.to_epsg()) == ({1: 0.4427}, 32632)
    assert samples.X.x.item() == pytest.approx(500_000)
    assert samples.left_out == {"no coordinate": [2], "no value": [3]}
    with pytest.raises(InputError, match="declares EPSG:4326"):
        read_samples(path, "zinc", crs=25832)
    with pytest.raises(InputError, match="not a single point"):
        read_samples(path, "zinc", layer="area")


@pytest.mark.parametrize(
    "kind", ["xlsx", "xls", "ods", "parquet", "gpkg", "shp", "geojson", "zip", "kml", "ags"]
)
@pytest.mark.parametrize("content", [b"x,y,zinc\n1,2,3\n", b"PK\3\4\0\0", b'{"type": "Feat'])
def test_a_damaged_file_is_named(tmp_path, kind, content):
    path = tmp_path / f"broken.{kind}"
    path.write_bytes(content)
    with pytest.raises(InputError, match=path.name):
        read_samples(path, "zinc")


def old_book_with_format(path, number_format):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Soil")
    rows = {1: ["x", "y", "zinc"], 2: [0, 9, 2.5], 4: [9, 9, 1.234], 5: [9, 0, 7]}
    for row, cells in rows.items():
        for column, cell in enumerate(cells, 1):
            style = xlwt.easyxf(num_format_str=number_format if cell == 1.234 else "General")
            sheet.write(row, column, cell, style)
    book.save(path)
    return path


BOOKS = [("lab.xlsx", book_with_format), ("lab.xls", old_book_with_format)]


@pytest.mark.parametrize(("name", "write"), BOOKS)
@pytest.mark.parametrize(
    ("shown", "sign"),
    [
        *[('"<"0.0', "<"), ('0.0" U"', "<"), (r"0.0\ \U", "<"), ('"ND ("0.0")"', "<")],
        *[('">"0.0', ">"), ('0.0" J"', ""), ('0.00" mg/kg"', ""), ("0.00E+00", "")],
        ('_(* #,##0.00_);_(* (#,##0.00);_(* "-"??_);_(@_)', ""),
    ],
)
def test_numbers_are_read_as_they_are_displayed(tmp_path, name, write, shown, sign):
    samples = read_samples(write(tmp_path / name, shown), "zinc", crs="local")
    assert samples.y.to_dict() == {3: 2.5, 5: 1.234, 6: 7}
    assert samples.censored.tolist() == [False, sign == "<", False]
    assert samples.above.tolist() == [False, sign == ">", False]


@pytest.mark.parametrize(("name", "write"), BOOKS)
@pytest.mark.parametrize("shown", ['"ND"', '[<2]"n.d.";0.0', '0.0" R"'])
def test_a_number_that_is_displayed_as_a_word_is_refused(tmp_path, name, write, shown):
    with pytest.raises(InputError, match="'zinc', line 5: "):
        read_samples(write(tmp_path / name, shown), "zinc", crs="local")


def test_a_conditional_format_that_shows_non_detects_is_refused(tmp_path):
    book = openpyxl.load_workbook(path := book_with_format(tmp_path / "lab.xlsx", "0.0"))
    style = DifferentialStyle(numFmt=NumberFormat(200, '"<"0.0'))
    rule = Rule("cellIs", operator="lessThan", formula=["2"], dxf=style)
    book["Soil"].conditional_formatting.add("D3:D6", rule)
    book.save(path)
    with pytest.raises(InputError, match="a format shows with a '<'"):
        read_samples(path, "zinc", crs="local")


def test_merged_cells_hold_for_all_their_rows(tmp_path):
    rows = [["analyte", "x", "y", "result"], ["Zn", 1000, 1000, 1], [None, None, None, 2]]
    book = openpyxl.load_workbook(path := write_book(tmp_path / "lab.xlsx", {"a": rows}))
    for column in "ABC":
        book["a"].merge_cells(f"{column}2:{column}3")
    book.save(path)
    assert read_samples(path, "result", where={"analyte": "Zn"}).y.tolist() == [1, 2]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_zip_file_gives_the_table_with_the_value(tmp_path):
    members = {"read me.txt": "Zinc in wells", "data/results.csv": "well,zinc\nA,3\n"}
    members |= {"data/sites.csv": "well,x,y\nA,1000,2000\n", "__MACOSX/._results.csv": "zinc"}
    path = zipped(tmp_path / "download.zip", members)
    for source in [path, f"{path}#results.csv", f"{path}#data/results.csv"]:
        assert read_samples(source, "zinc", stations=path, well="well").X.y.tolist() == [2000]
    with pytest.raises(InputError, match=r"several tables with a column 'zinc'.*--layer"):
        read_samples(zipped(path, members | {"old.csv": "zinc,x,y\n1,2,3"}), "zinc")


def test_a_zip_file_may_hold_a_workbook_or_a_shapefile(tmp_path):
    book = write_book(tmp_path / "lab.xlsx", {"a": [["x", "y", "zinc"], [1000, 1000, 3]]})
    path = zipped(tmp_path / "lab.zip", {"lab.xlsx": book.read_bytes()})
    assert read_samples(path, "zinc").y.tolist() == [3]
    layer = gpd.GeoDataFrame({"zinc": [4]}, geometry=[shapely.Point(9, 50)], crs=4326)
    layer.to_file(tmp_path / "wells.shp")
    parts = {part.name: part.read_bytes() for part in tmp_path.glob("wells.*")}
    assert read_samples(zipped(path, parts | {"notes.txt": "zinc"}), "zinc").y.tolist() == [4]


@pytest.mark.parametrize("name", ["big.zip", "big.xlsx"])
def test_a_file_that_unpacks_hugely_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("geostat_assess.io.tables.formats.MOST_UNPACKED_BYTES", 1000)
    path = zipped(tmp_path / name, {"wells.csv": "x,y,zinc\n" + "1,2,3\n" * 1000})
    with pytest.raises(InputError, match=r"unpacks to .* the limit is"):
        read_samples(path, "zinc")


def test_placemarks_are_read_from_all_folders_of_a_kmz_file(tmp_path):
    def placemark(data, geometry="<Point><coordinates> 9,50.125,0 </coordinates></Point>"):
        return f"<Placemark><ExtendedData>{data}</ExtendedData>{geometry}</Placemark>"

    first = placemark('<Data name="zinc"><value>&lt;0.5</value></Data>')
    second = placemark('<SchemaData><SimpleData name="zinc">7</SimpleData></SchemaData>')
    folders = f"<Folder><name>A</name>{first}</Folder><Folder><name>B</name>{second}</Folder>"
    kml = (
        f'<kml xmlns="http://www.opengis.net/kml/2.2">{folders}{placemark("", "<Polygon/>")}</kml>'
    )
    samples = read_samples(
        zipped(tmp_path / "wells.kmz", {"doc.kml": kml}), "zinc", extra=["folder"]
    )
    assert (samples.y.tolist(), samples.censored.tolist()) == ([0.5, 7], [True, False])
    assert (samples.extra.folder.tolist(), samples.left_out) == (["A", "B"], {"no value": [3]})
    assert samples.X.x.tolist() == pytest.approx([500_000] * 2)
