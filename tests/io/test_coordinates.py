import numpy as np
import pyproj
import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.samples.reading import read_samples
from geostat_assess.io.spatial.crs import crs_label
from geostat_assess.io.spatial.placement import hull


def corners(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north)]


@pytest.mark.parametrize(
    ("box", "crs", "name"),
    [
        ((9, 50, 9.5, 50.5), 4326, "UTM zone 32N"),
        ((-99, -31, -98, -30), 4326, "UTM zone 14S"),
        ((179.2, -17, -179.6, -16), 4326, "UTM zone 60S"),
        ((259, 40, 260, 41), 4326, "UTM zone 14N"),
        ((6, 47, 15, 55), 4326, "equal-area"),
        ((172, 52, -170, 60), 4326, "equal-area"),
        ((9, 50, 9.5, 50.5), 3857, "UTM zone 32N"),
        ((-74, 40.6, -73.8, 40.8), 2263, "UTM zone 18N"),
        ((9, 50, 9.5, 50.5), 25832, "ETRS89 / UTM zone 32N"),
    ],
)
def test_samples_come_out_in_metres_with_true_areas(samples_at, box, crs, name):
    lon, lat = np.array(corners(*box)).T
    x, y = (lon, lat) if crs == 4326 else pyproj.Proj(crs)(lon, lat)
    samples = samples_at(zip(x, y, strict=True), crs)
    true_area = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(lon, lat)[0]
    assert name in samples.crs.name
    assert hull(samples.points).area == pytest.approx(true_area, rel=0.005)
    assert any("projected to" in note for note in samples.notes) == (crs != 25832)


@pytest.mark.parametrize(
    ("points", "crs", "message"),
    [
        (corners(9, 50, 10, 51), None, "look like degrees.*--crs"),
        ([*corners(9, 50, 10, 51), (9.5, 5050)], None, "look like degrees"),
        (corners(9, 50, 10, 51), 25832, "look like degrees"),
        (corners(9, 50, 10, 51), 3857, "look like degrees"),
        (corners(5e5, 56e5, 6e5, 57e5), 4326, "not a longitude"),
        ([*corners(9, 50, 10, 51), (9.5, 505)], 4326, "line 6"),
        (corners(23, 100, 24, 101), 4326, "swapped"),
        (corners(56e5, 5e5, 57e5, 6e5), 25832, "swapped"),
        (corners(35e5, 56e5, 36e5, 57e5), 25832, "outside the region"),
        (corners(325e5, 56e5, 326e5, 57e5), 25832, "outside the region"),
        (corners(9, 50, 10, 51), "gps", "not a known CRS"),
    ],
)
def test_coordinates_that_contradict_their_crs_are_refused(samples_at, points, crs, message):
    with pytest.raises(InputError, match=message):
        samples_at(points, crs)


def test_a_site_grid_needs_no_crs(samples_at):
    assert samples_at(corners(0, 0, 30, 20), "local").X.x.tolist() == [0, 30, 30, 0]
    assert samples_at(corners(0, 0, 3000, 2000), None).crs is None


def test_the_crs_picks_between_degrees_and_metres(table):
    path = table("LAT_DEG,LONG_DEG,x,y,As\n0,9,123456,5600000,1\n")
    assert read_samples(path, "as", crs=4326).X.iloc[0].tolist() == pytest.approx([500_000, 0])
    assert read_samples(path, "as", crs=25832).X.iloc[0].tolist() == [123456, 5600000]
    with pytest.raises(InputError, match="swapped"):
        read_samples(path, "as", x="lat_deg", y="long_deg", crs=4326)


def test_zero_zero_is_no_location(samples_at):
    samples = samples_at([*corners(9, 50, 10, 51), (0, 0)], 4326)
    assert samples.left_out == {"(0, 0) in place of coordinates": [6]}
    assert samples.crs.to_epsg() == 32632


def test_to_crs_keeps_feet_and_refuses_degrees(table):
    samples = read_samples(table("x,y,v\n990000,200000,1\n"), "v", crs=2263, to_crs=2263)
    assert samples.X.x.tolist() == [990000]
    assert samples.to_crs(32118).X.x.tolist() == pytest.approx([990000 * 1200 / 3937])
    with pytest.raises(InputError, match="not projected"):
        samples.to_crs(4326)


def test_a_label_is_a_code_only_if_that_is_exact():
    custom = pyproj.CRS("+proj=utm +zone=32 +ellps=GRS80")
    assert crs_label(pyproj.CRS(28992).to_wkt("WKT1_GDAL")) == "EPSG:28992"
    assert crs_label(custom) == custom.to_wkt()
    assert crs_label(None) is None


@pytest.mark.parametrize(
    ("east", "north", "crs"),
    [
        ("ActivityLocation/LongitudeMeasure", "ActivityLocation/LatitudeMeasure", 4326),
        ("dec_long_va", "dec_lat_va", 4326),
        ("TargetLongitude", "TargetLatitude", 4326),
        ("geogr. Länge", "geogr. Breite", 4326),
        ("sample.samplingPoint.easting", "sample.samplingPoint.northing", 25832),
        ("GeometriePunt.X_RD", "GeometriePunt.Y_RD", 25832),
        ("xcoordinaat", "ycoordinaat", 25832),
        ("UTM_E", "UTM_N", 25832),
        ("e32", "n32", 25832),
        ("LOCA_NATE", "LOCA_NATN", 25832),
    ],
)
def test_the_coordinates_of_portals_are_found(table, east, north, crs):
    point = "0,9" if crs == 4326 else "5600000,500000"
    path = table(f"{north},{east},slope_x,slope_y,Y,E,N,zinc\n{point},1,2,3,4,5,6\n")
    assert read_samples(path, "zinc", crs=crs).X.x.item() == pytest.approx(500_000)


@pytest.mark.parametrize(
    ("box", "crs"),
    [((2, 3, 40, 50), None), ((500, 5600, 510, 5610), 25832), ((400, 300, 410, 310), 27700)],
)
def test_kilometres_are_converted_once_they_are_known(table, box, crs):
    body = "".join(f"{x},{y},1\n" for x, y in corners(*box))
    with pytest.raises(InputError, match="--xy-unit km"):
        read_samples(table(f"x,y,v\n{body}"), "v", crs=crs)
    for header, unit in [("x,y,v", "km"), ("x_km,y_km,v", None), ("x,y,v\nkm,km,", None)]:
        samples = read_samples(table(f"{header}\n{body}"), "v", crs=crs, xy_unit=unit)
        np.testing.assert_allclose(samples.X, 1000 * np.array(corners(*box)))


def test_feet_on_a_site_grid_do_not_pass_for_metres(table):
    path = table("Easting (ft),Northing (ft),v\n1000,2000,1\n")
    with pytest.raises(InputError, match="--xy-unit ft"):
        read_samples(path, "v", crs="local")
    assert read_samples(path, "v", crs="local", xy_unit="ft").X.x.item() == pytest.approx(304.8)


def test_no_chosen_crs_carries_the_whole_globe(table):
    path = table("lon,lat,zinc\n-170,0,1\n-50,40,2\n60,-30,3\n170,10,4\n")
    with pytest.raises(InputError, match="too much of the globe"):
        read_samples(path, "zinc", crs=4326, to_crs=6933)


@pytest.mark.parametrize(
    ("name", "labels", "refused"),
    [
        ("HorizontalCoordinateReferenceSystemDatumName", ["NAD83", "NAD27"], True),
        ("Datum", ["WGS 84", "ED50"], True),
        ("EPSG", ["4326", "4267"], True),
        ("HorizontalCoordinateReferenceSystemDatumName", ["NAD83", "WGS84", "UNKWN"], False),
        ("VerticalCoordinateReferenceSystemDatumName", ["NAVD88", "NGVD29"], False),
        ("Datum", ["1.2.2020", "3.4.2021"], False),
        ("UTM zone", ["10", "11"], False),
    ],
)
def test_degrees_on_several_datums_are_refused(table, name, labels, refused):
    rows = "".join(f"-120.{i},40.{i},{i + 1},{label}\n" for i, label in enumerate(labels))
    path = table(f"lon,lat,zinc,{name}\n{rows}")
    if refused:
        with pytest.raises(InputError, match=f"several coordinate systems.*{name}={labels[0]}"):
            read_samples(path, "zinc", crs=4326)
    where = {name: labels} if refused else None
    assert len(read_samples(path, "zinc", crs=4326, where=where).y) == len(labels)


def test_eastings_of_several_zones_are_refused(table):
    text = "x,y,zinc,UTM_Zone\n700000,5700000,1,32U\n300000,5700000,2,{}\n"
    assert len(read_samples(table(text.format("32T")), "zinc", crs=25832).y) == 2
    with pytest.raises(InputError, match="--where UTM_Zone=32U"):
        read_samples(table(text.format("33U")), "zinc", crs=25832)
