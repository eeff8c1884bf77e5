"""The expected figures are those of the objects in R's sp package."""

import numpy as np
import pytest
from affine import Affine

from geostat_assess import datasets
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.samples.reading import read_samples
from geostat_assess.io.spatial.covariates import add_covariates
from geostat_assess.io.spatial.grids import read_grid


def test_samples():
    samples = datasets.load_meuse()
    assert list(samples.X) == ["x", "y", "dist", "sqrt_dist", "elev", "ffreq", "soil"]
    first = [181072, 333611, 0.00135803, 0.00135803**0.5, 7.909, 1, 1]
    assert samples.X.iloc[0].tolist() == pytest.approx(first)
    assert (samples.y.name, len(samples.y), samples.y.sum()) == ("zinc", 155, 72806)
    assert samples.X.ffreq.value_counts().to_dict() == {1: 84, 2: 48, 3: 23}
    assert (samples.crs.to_epsg(), samples.notes) == (28992, [])


def test_grid():
    grid = datasets.load_meuse_grid()
    assert grid_transform(grid) == Affine(40, 0, 178440, 0, -40, 333760)
    assert (grid.rio.crs.to_epsg(), int(grid["mask"].sum())) == (28992, 3103)
    assert grid.ffreq.to_series().value_counts().to_dict() == {1: 779, 2: 1335, 3: 989}
    assert float(grid.dist.sel(x=181220, y=333700)) == pytest.approx(0.0434678)
    np.testing.assert_allclose(grid.sqrt_dist**2, grid.dist, atol=1e-6)


def test_the_files_go_through_the_ordinary_readers():
    files = datasets.meuse_files()
    samples = read_samples(files["samples"], "zinc", crs=28992)
    rasters = {name: files[name] for name in ["dist", "ffreq"]}
    grid = read_grid(rasters, mask=files["area"], categorical=["ffreq"], samples=samples)
    samples = add_covariates(samples, rasters, grid)
    assert (grid["mask"].values == grid.dist.notnull().values).all()
    assert (len(samples.y), samples.notes, grid.notes) == (155, [], [])
    assert np.median(np.abs(samples.X.dist - datasets.load_meuse().X.dist)) < 1e-6
