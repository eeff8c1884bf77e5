import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine

from geostat_assess.io.samples.reading import read_samples


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "wells.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def samples_at(table):
    def read(points, crs=25832):
        rows = "".join(f"{x},{y},{i + 1}\n" for i, (x, y) in enumerate(points))
        return read_samples(table("x,y,zinc\n" + rows), "zinc", crs=crs)

    return read


@pytest.fixture
def raster(tmp_path):
    """By default 100 m cells from (500000, 5600000) to the south-east, in EPSG:25832."""

    def write(cells, transform=None, crs=25832, name="raster.tif", scaling=(1, 0), **profile):
        cells = np.asarray(cells)
        profile |= {"height": cells.shape[0], "width": cells.shape[1], "dtype": cells.dtype}
        profile["transform"] = transform or Affine(100, 0, 500_000, 0, -100, 5_600_000)
        profile["crs"] = crs and f"EPSG:{crs}"
        with rasterio.open(tmp_path / name, "w", "GTiff", count=1, **profile) as file:
            file.write(cells, 1)
            file.scales, file.offsets = scaling[:1], scaling[1:]
        return tmp_path / name

    return write


@pytest.fixture
def polygons(tmp_path):
    def write(shapes, names=None, crs=25832, name="zones.gpkg"):
        fields = {"name": names or list("abcdef")[: len(shapes)]}
        gpd.GeoDataFrame(fields, geometry=shapes, crs=crs or 25832).to_file(tmp_path / name)
        if crs is None:
            (tmp_path / name).with_suffix(".prj").unlink()
        return tmp_path / name

    return write
