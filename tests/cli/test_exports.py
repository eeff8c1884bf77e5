"""Invented results in the layouts of agencies and laboratory databases, each mapped by one command.

Every file holds the same nitrate survey among other rows, so all must give the same samples.
"""

import csv
import re
import shlex
import tomllib
import zipfile

import numpy as np
import pandas as pd
import pyproj
import pytest

import geostat_assess as ga

LIMIT = 5
QUICK = ["--threshold", 12, "--resolution", 1000, "--realizations", 20, "--no-report", "--jobs", 1]
QUICK += ["--variogram", "exponential", "--transform", "log"]


def survey(crs, west, south):
    """Nitrate and chloride at 24 wells. A non-detect has its limit as its value."""
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 9000, (2, 24))
    nitrate = np.exp(1.4 + x / 5000 + rng.normal(0, 0.4, 24)).round(1)
    lon, lat = pyproj.Proj(crs)(west + x, south + y, inverse=True)
    wells = pd.DataFrame({"well": [f"MW-{i}" for i in range(24)], "x": west + x, "y": south + y})
    wells = wells.assign(lon=lon.round(7), lat=lat.round(7))
    results = [
        wells.assign(name="Nitrate", value=nitrate.clip(LIMIT), below=nitrate < LIMIT),
        wells.assign(name="Chloride", value=rng.integers(20, 90, 24), below=False),
    ]
    return wells, pd.concat(results).sort_index(kind="stable").reset_index(drop=True)


def write(path, columns, **dialect):
    pd.DataFrame(columns).to_csv(path, index=False, **dialect)


def either(rows, below, otherwise):
    return pd.Series(below, rows.index, object).where(rows.below, otherwise)


def water_quality_portal():
    """Non-detects have neither a value nor a unit, and the stations come in a second zip file."""
    wells, rows = survey(32614, 480_000, 4_470_000)
    results = {
        "ActivityTypeCode": "Sample-Routine",
        "ActivityMediaName": "Water",
        "ActivityStartDate": "2023-05-02",
        "ActivityDepthHeightMeasure/MeasureUnitCode": "ft",
        "MonitoringLocationIdentifier": rows.well,
        "ResultDetectionConditionText": either(rows, "Not Detected", ""),
        "CharacteristicName": rows.name,
        "ResultSampleFractionText": "Dissolved",
        "ResultMeasureValue": either(rows, "", rows.value),
        "ResultMeasure/MeasureUnitCode": either(rows, "", "mg/l as N"),
        "MeasureQualifierCode": "",
        "ResultStatusIdentifier": "Accepted",
        "DetectionQuantitationLimitTypeName": "Laboratory Reporting Level",
        "DetectionQuantitationLimitMeasure/MeasureValue": LIMIT,
        "DetectionQuantitationLimitMeasure/MeasureUnitCode": "mg/l as N",
    }
    other_unit = pd.DataFrame(results)[~rows.below & (rows.name == "Nitrate")]
    other_unit["ResultMeasureValue"] *= 4.43
    other_unit["ResultMeasure/MeasureUnitCode"] = "mg/l asNO3"
    stations = {"MonitoringLocationIdentifier": wells.well, "MonitoringLocationTypeName": "Well"}
    stations |= {"LatitudeMeasure": wells.lat, "LongitudeMeasure": wells.lon}
    tables = {"result": pd.concat([pd.DataFrame(results), other_unit]), "station": stations}
    for name, table in tables.items():
        with zipfile.ZipFile(f"{name}.zip", "w") as archive:
            archive.writestr(f"{name}.csv", pd.DataFrame(table).to_csv(index=False))
    return (
        "result.zip --value ResultMeasureValue --crs 4326 --stations station.zip "
        "--well MonitoringLocationIdentifier --where CharacteristicName=Nitrate "
        '--where "ResultMeasure/MeasureUnitCode=mg/l as N"'
    )


def environment_agency():
    _, rows = survey(27700, 420_000, 280_000)
    columns = {
        "sample.samplingPoint.notation": rows.well,
        "sample.sampleDateTime": "2023-05-02T09:11:00",
        "determinand.label": rows.name,
        "determinand.notation": rows.name.map({"Nitrate": "0117", "Chloride": "0172"}),
        "resultQualifier.notation": either(rows, "<", ""),
        "result": rows.value,
        "codedResultInterpretation.interpretation": "",
        "determinand.unit.label": "mg/l",
        "sample.sampledMaterialType.label": "GROUNDWATER",
        "sample.isComplianceSample": "false",
        "sample.samplingPoint.easting": rows.x,
        "sample.samplingPoint.northing": rows.y,
    }
    write("archive.csv", columns)
    return "archive.csv --value result --crs 27700 --where determinand.notation=117"


def hub_eau():
    _, rows = survey(2154, 600_000, 6_750_000)
    columns = {
        "bss_id": rows.well,
        "longitude": rows.lon,
        "latitude": rows.lat,
        "date_debut_prelevement": "2023-05-02T00:00:00Z",
        "code_param": rows.name.map({"Nitrate": 1340, "Chloride": 1337}),
        "nom_param": rows.name.map({"Nitrate": "Nitrates", "Chloride": "Chlorures"}),
        "nom_fraction": "Eau brute",
        "resultat": rows.value,
        "code_remarque_analyse": either(rows, 10, 1),
        "nom_remarque_analyse": either(
            rows,
            "Résultat < au seuil de quantification",
            "Résultat > seuil de quantification et < au seuil de saturation ou Résultat = 0",
        ),
        "code_qualification": 1,
        "nom_unite": "milligramme de nitrate par litre",
        "symbole_unite": "mg(NO3)/L",
        "limite_detection": 1,
        "limite_quantification": LIMIT,
    }
    write("analyses.csv", columns, sep=";")
    return "analyses.csv --value resultat --crs 4326 --where code_param=1340"


def equis():
    """A report in a workbook. Three limits could be meant, so the command names one."""
    _, rows = survey(32618, 520_000, 4_480_000)
    columns = {
        "SYS_LOC_CODE": rows.well,
        "X_COORD": rows.x,
        "Y_COORD": rows.y,
        "SAMPLE_DATE": pd.Timestamp("2023-05-02"),
        "SAMPLE_TYPE_CODE": "N",
        "MATRIX_CODE": "WG",
        "START_DEPTH": 12,
        "DEPTH_UNIT": "ft",
        "CAS_RN": rows.name.map({"Nitrate": "14797-55-8", "Chloride": "16887-00-6"}),
        "CHEMICAL_NAME": rows.name,
        "REPORT_RESULT_VALUE": either(rows, None, rows.value),
        "REPORT_RESULT_UNIT": "mg/L",
        "REPORT_RESULT_LIMIT": LIMIT,
        "REPORTABLE_RESULT": "Yes",
        "DETECT_FLAG": either(rows, "N", "Y"),
        "LAB_QUALIFIERS": either(rows, "U", np.where(rows.value < 7, "J", "")),
        "METHOD_DETECTION_LIMIT": 1,
        "QUANTITATION_LIMIT": 8,
    }
    pd.DataFrame(columns).to_excel("report.xlsx", index=False)
    return (
        "report.xlsx --value REPORT_RESULT_VALUE --crs 32618 --where CHEMICAL_NAME=Nitrate "
        "--limit REPORT_RESULT_LIMIT"
    )


def esdat():
    """The laboratory's chemistry file, with a blank that belongs to no location."""
    wells, rows = survey(28356, 330_000, 6_250_000)
    rows = pd.concat([rows, rows[:1].assign(well="BLANK-1", below=True)], ignore_index=True)
    columns = {
        "SampleCode": rows.well,
        "ChemCode": rows.name.map({"Nitrate": "14797-55-8", "Chloride": "16887-00-6"}),
        "OriginalChemName": rows.name,
        "Prefix": either(rows, "<", ""),
        "Result": rows.value,
        "Result_Unit": "µg/L",
        "Total_or_Filtered": "T",
        "Result_Type": "REG",
        "Analysed_Date": "26 May 2023",
        "EQL": LIMIT,
        "EQL_Units": "µg/L",
        "Lab_Qualifier": "",
    }
    write("Chemistry2e.csv", columns, encoding="cp1252")
    write("Samples.csv", {"SampleCode": wells.well, "x_coord": wells.x, "y_coord": wells.y})
    return (
        "Chemistry2e.csv --value Result --crs 28356 --stations Samples.csv --well SampleCode "
        "--where OriginalChemName=Nitrate"
    )


def ags():
    wells, rows = survey(27700, 420_000, 280_000)
    rows = pd.concat([rows.assign(top="0.50"), rows.assign(top="2.00", value=LIMIT)])
    rows = rows.reset_index(drop=True)
    groups = {
        "PROJ": {"PROJ_ID": ["1"], "PROJ_NAME": ["Old works, phase 2"]},
        "LOCA": {"LOCA_ID": wells.well, "LOCA_NATE": wells.x, "LOCA_NATN": wells.y},
        "ERES": {
            "LOCA_ID": rows.well,
            "SAMP_TOP": rows.top,
            "SAMP_TYPE": "ES",
            "ERES_MATX": "SOLID",
            "ERES_NAME": rows.name,
            "ERES_RVAL": rows.value,
            "ERES_RUNI": "mg/kg",
            "ERES_RTXT": either(rows, "<", "") + rows.value.astype(str),
            "ERES_DETF": either(rows, "N", "Y"),
            "ERES_IQLF": either(rows, "<", ""),
            "ERES_RDLM": LIMIT,
            "ERES_DUNI": "mg/kg",
        },
    }
    with open("site.ags", "w", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for name, columns in groups.items():
            head = [["GROUP", name], ["HEADING", *columns]]
            head += [["UNIT", *[""] * len(columns)], ["TYPE", *"X" * len(columns)]]
            data = [["DATA", *row] for row in pd.DataFrame(columns).to_numpy()]
            writer.writerows([*head, *data, []])
    return "site.ags --value ERES_RVAL --crs 27700 --where ERES_NAME=Nitrate --where SAMP_TOP=0.5"


def waterbase():
    wells, rows = survey(25833, 400_000, 5_700_000)
    columns = {
        "monitoringSiteIdentifier": rows.well,
        "parameterWaterBodyCategory": "GW",
        "observedPropertyDeterminandLabel": rows.name,
        "procedureAnalysedMatrix": "W",
        "resultUom": "mg{NO3}/L",
        "phenomenonTimeSamplingDate": 20230502,
        "resultObservedValue": rows.value,
        "resultQualityObservedValueBelowLOQ": rows.below.astype(int),
        "procedureLOQValue": LIMIT,
        "parameterSampleDepth": "",
        "metadata_observationStatus": np.where(rows.index % 9, "A", "U"),
    }
    write("DisaggregatedData.csv", columns)
    sites = {"monitoringSiteIdentifier": wells.well, "lon": wells.lon, "lat": wells.lat}
    write("SpatialObject.csv", sites)
    return (
        "DisaggregatedData.csv --value resultObservedValue --crs 4326 --stations SpatialObject.csv "
        "--well monitoringSiteIdentifier --where observedPropertyDeterminandLabel=Nitrate"
    )


def dutch_water_board():
    """The Aquo standard's columns, with decimal commas."""
    _, rows = survey(28992, 150_000, 450_000)
    columns = {
        "Meetobject.code": rows.well,
        "GeometriePunt.X": rows.x,
        "GeometriePunt.Y": rows.y,
        "Begindatum": "02-05-2023",
        "Grootheid.code": "CONCTTE",
        "Parameter.code": rows.name.map({"Nitrate": "NO3", "Chloride": "Cl"}),
        "Eenheid.code": "mg/l",
        "Hoedanigheid.code": "nf",
        "Limietsymbool": either(rows, "<", ""),
        "Numeriekewaarde": rows.value,
        "Kwaliteitsoordeel.code": "00",
    }
    write("meetwaarden.csv", columns, sep=";", decimal=",")
    return "meetwaarden.csv --value Numeriekewaarde --crs 28992 --where Parameter.code=NO3"


def german_state():
    _, rows = survey(25832, 400_000, 5_700_000)
    columns = {
        "Messstelle": rows.well,
        "Ostwert": rows.x,
        "Nordwert": rows.y,
        "Probenahmedatum": "02.05.2023",
        "Kenngröße": rows.name.str.removesuffix("e"),
        "Hinweis": either(rows, "< BG", ""),
        "Messwert": rows.value.mask(rows.below),
        "Einheit": "mg/l",
        "Bestimmungsgrenze": LIMIT,
    }
    write("Grundwasser.csv", columns, sep=";", decimal=",", encoding="cp1252")
    return "Grundwasser.csv --value Messwert --crs 25832 --where Kenngröße=Nitrat"


EXPORTS = [water_quality_portal, environment_agency, hub_eau, equis, esdat, ags, waterbase]
EXPORTS += [dutch_water_board, german_state]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_mapped_with_one_command(export, succeed):
    out, summary, _ = succeed("map", *shlex.split(export()), *QUICK)
    expected = survey(25832, 400_000, 5_700_000)[1].query("name == 'Nitrate'")
    assert (summary["samples"]["used"], summary["samples"]["censored"]) == (
        24,
        expected.below.sum(),
    )
    assert 0.2 < summary["areas"][0]["share"] < 0.6
    samples = ga.read_study(out / "study.toml").read_samples()
    assert samples.y.tolist() == expected.value.tolist()
    assert samples.censored.tolist() == expected.below.tolist()
    distances = [
        np.hypot(*(xy - xy[0]).T) for xy in (samples.X.values, expected[["x", "y"]].values)
    ]
    np.testing.assert_allclose(*distances, rtol=0.002)


@pytest.mark.parametrize("export", EXPORTS)
def test_the_options_that_the_refusals_name_lead_to_one_substance(export, invoke):
    words = shlex.split(re.sub(r'--where ("[^"]*"|\S+)', "", export()))
    for _ in range(4):
        result = invoke("map", *words, *QUICK, "--out", "out")
        if result.exit_code != 2:
            break
        words += shlex.split(re.search(r'--where ("[^"]*"|\S+)', result.output)[0])
    assert (result.exit_code, "--where" in words) == (0, True), result.output


def test_a_study_file_records_the_stations_and_takes_the_new_keys(succeed, tmp_path):
    esdat()
    (tmp_path / "study.toml").write_text(
        'command = "explain"\nsamples = "Chemistry2e.csv"\nvalue = "Result"\ncrs = 28356\n'
        'stations = "Samples.csv"\nwell = "SampleCode"\nencoding = "latin-1"\nmodel = "lm"\n'
        'negatives = "values"\nreport = false\nshapley_rows = 0\n'
        'where = { OriginalChemName = "Nitrate", EQL = 5 }\ncodes = { K = "below" }\n'
    )
    out, summary, _ = succeed("run", "study.toml")
    assert (summary["features"], summary["samples"]["used"]) == (["x", "y"], 24)
    assert any(name.endswith("Samples.csv") for name in summary["record"]["sha256"])
    assert "merge" not in tomllib.loads((out / "study.toml").read_text("utf-8"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--value Messwert", "--value names a column more than once"),
        ("--crs=4326", "--crs is given 2 times"),
        ("--report", "--report is given 2 times"),
        ("--where Einheit", "needs a column and a value"),
        ("--code K", "needs a name and a value"),
        ("--negatives both", "'limits', 'values'"),
    ],
)
def test_unclear_options_are_refused(invoke, words, message):
    result = invoke("map", *shlex.split(f"{german_state()} {words}"), *QUICK, "--out", "out")
    assert (result.exit_code, message in result.output) == (2, True), result.output
