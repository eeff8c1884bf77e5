"""Run seeded random default jobs, and list those that break a law or are slow for their size.

    python -m benchmarks.cliffs [--jobs 200] [--first 0] [--cells 100000] [--command-line]

A job's number is its seed, so ``--first 17 --jobs 1`` repeats job 17. All jobs run in this process
on one thread. Their CPU time is fitted as a fixed cost plus costs for the samples and the cells,
each times the number of fields.
"""

import argparse
import json
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rioxarray
import shapely
import xarray as xr
from rasterio.features import shapes
from scipy.optimize import least_squares
from scipy.special import ndtr
from typer.testing import CliRunner

import geostat_assess as ga
from geostat_assess.cli.app import app

SIDE, WEST, SOUTH, CRS = 10_000.0, 500_000.0, 5_500_000.0, 25832
CLIFF = 4  # times the predicted CPU time
WAVES = 200

# Each takes coordinates between 0 and 1.
MASKS = {
    "square": lambda u, v: np.ones(np.shape(u), bool),
    "disc": lambda u, v: np.hypot(u - 0.5, v - 0.5) < 0.5,
    "river": lambda u, v: np.abs(v - 0.5 - 0.4 * np.sin(6 * u)) < 0.06,
    "islands": lambda u, v: np.abs(u + v - 1) > 0.55,
}
# A wave's frequency is a normal vector over the root of a chi-square with this many degrees.
FAMILIES = {"exponential": 1, "matern 1.5": 3, "gaussian": 200}
MARGINS = {
    "normal": lambda scores: 50 + 8 * scores,
    "signed": lambda scores: 3 * scores,
    "lognormal": lambda scores: 20 * np.exp(0.7 * scores),
    "very skewed": lambda scores: 0.01 * np.exp(1.8 * scores),
    "bounded": lambda scores: 100 * ndtr(1.5 * scores),
    "many zeros": lambda scores: 10 * scores.clip(0) ** 2,
}
COVARIATES = ["none"] * 4 + ["linear", "humped", "categorical", "constant", "many"]


@dataclass(frozen=True)
class Job:
    seed: int
    samples: int
    cells: int
    fields: int
    zones: int
    mask: str
    clustered: bool
    family: str
    scale: float  # as a share of the side
    ratio: float  # of the shortest range to the longest
    nugget: float
    margin: str
    censored: float  # share of the samples
    rounded: bool
    hot_spots: int
    covariates: str

    @classmethod
    def draw(cls, seed, most_samples, most_cells):
        random = np.random.default_rng(seed)

        def one_of(choices):
            return list(choices)[random.integers(len(choices))]

        def between(low, high):
            return float(np.exp(random.uniform(np.log(low), np.log(high))))

        return cls(
            seed=seed,
            samples=round(between(3, most_samples)),
            cells=round(between(100, most_cells)),
            fields=one_of([1] * 10 + [2, 3]),
            zones=one_of([0, 0, 4, 100]),
            mask=one_of(MASKS),
            clustered=one_of([False, False, True]),
            family=one_of(FAMILIES),
            scale=round(between(0.005, 2), 3),
            ratio=one_of([1, 1, 0.3, 0.05]),
            nugget=one_of([0, 0.1, 0.5]),
            margin=one_of(MARGINS),
            censored=one_of([0, 0, 0, 0.3, 0.8]),
            rounded=one_of([False, False, False, True]),
            hot_spots=one_of([0, 0, 0, 0, 1, 4]),
            covariates=one_of(COVARIATES),
        )


class Survey:
    """A job's grid, samples and thresholds."""

    def __init__(self, job):
        self.job = job
        self.random = np.random.default_rng([job.seed, 1])
        self.grid = self._grid()
        self.X = self._sites()
        common = self._field(self.X) + self._drift()
        columns = {f"z{number}": self._values(common) for number in range(job.fields)}
        self.Y = pd.DataFrame(columns)
        limits = self.Y.quantile(job.censored)
        self.censored = (limits > self.Y) & (limits > 0)
        self.Y = self.Y.mask(self.censored, limits, axis=1)
        self.thresholds = sorted({float(f"{t:.4g}") for t in self.Y.z0.quantile([0.85, 0.95])})

    def _field(self, points):
        """A sum of random waves, which is nearly Gaussian, with mean 0 and variance 1."""
        job, random = self.job, self.random
        freedom = FAMILIES[job.family]
        waves = random.normal(size=(2, WAVES)) / np.sqrt(random.chisquare(freedom, WAVES) / freedom)
        waves = np.array([[0.8, -0.6 / job.ratio], [0.6, 0.8 / job.ratio]]) @ waves
        phases = points[["x", "y"]].to_numpy() @ waves / (job.scale * SIDE)
        return np.cos(phases + random.uniform(0, 2 * np.pi, WAVES)).sum(axis=1) / (WAVES / 2) ** 0.5

    def _grid(self):
        job = self.job
        share = MASKS[job.mask](*self.random.random((2, 5_000))).mean()
        step = SIDE / round((job.cells / share) ** 0.5)
        grid = ga.make_grid((WEST, SOUTH, WEST + SIDE, SOUTH + SIDE), step, CRS)
        u, v = np.meshgrid((grid.x - WEST) / SIDE, (grid.y - SOUTH) / SIDE)
        layers = {"mask": MASKS[job.mask](u, v)}
        for number in range({"none": 0, "many": 25}.get(job.covariates, 1)):
            a, b, phase = self.random.normal(0, 8, 3)
            layer = np.sin(a * u + b * v + phase) + self.random.normal(0, 0.3, u.shape)
            if job.covariates == "categorical":
                layer = np.digitize(layer, [-1.2, -0.3, 0.3, 1.2])
            layers[f"c{number}"] = layer * (job.covariates != "constant")
        if side := round(job.zones**0.5):
            layers["zone"] = (u * side).astype(int) * side + (v * side).astype(int)
        return grid.assign({name: (("y", "x"), layer) for name, layer in layers.items()})

    def _sites(self):
        job, random = self.job, self.random
        cells = self.grid.drop_vars("spatial_ref").to_dataframe().reset_index()
        cells = cells[cells.pop("mask")].drop(columns="zone", errors="ignore")
        chances = np.exp(1.5 * job.clustered * np.sin(cells.x / 900) * np.sin(cells.y / 700) * 2)
        sites = cells.sample(job.samples, replace=True, weights=chances, random_state=random)
        step = float(self.grid.x[1] - self.grid.x[0])
        sites[["x", "y"]] += step * random.uniform(-0.49, 0.49, (job.samples, 2))
        sites = sites.astype({"c0": "category"}) if job.covariates == "categorical" else sites
        return sites[["x", "y", *sites.columns.drop(["x", "y"])]].reset_index(drop=True)

    def _drift(self):
        if "c0" not in self.X:
            return 0
        first = self.X.c0.to_numpy(float)
        term = first**2 if self.job.covariates == "humped" else first
        return 0.7 * (term - term.mean()) / (term.std() or 1)

    def _values(self, common):
        job, random = self.job, self.random
        scores = common if job.fields == 1 else 0.8 * common + 0.6 * self._field(self.X)
        noise = random.normal(size=job.samples)
        values = MARGINS[job.margin]((1 - job.nugget) ** 0.5 * scores + job.nugget**0.5 * noise)
        if job.rounded and (step := values.std() / 2):
            values = np.round(values / step) * step
        hot = random.permutation(job.samples)[: min(job.hot_spots, job.samples // 20)]
        values[hot] = np.abs(values).max() * random.uniform(30, 300, len(hot))
        return values

    def write(self, folder):
        """Write the input files, and return the arguments of the command."""
        job = self.job
        results = self.Y.astype(str).mask(self.censored, "<" + self.Y.astype(str))
        self.X[["x", "y"]].join(results).to_csv(folder / "samples.csv", index=False)
        line = ["map", folder / "samples.csv", "--crs", CRS, "--out", folder / "out", "--jobs", 1]
        line += ["--grid", folder / "mask.tif", "--mask", folder / "mask.gpkg", "--no-report"]
        line += ["--negatives", "values"]
        inside = self.grid["mask"].values
        pieces = shapes(inside.astype("uint8"), inside, transform=self.grid.rio.transform())
        outlines = [shapely.geometry.shape(piece) for piece, _ in pieces]
        gpd.GeoDataFrame(geometry=outlines, crs=CRS).to_file(folder / "mask.gpkg")
        for name in ["mask", *self.X.columns[2:]]:
            self.grid[name].astype("float32").rio.to_raster(folder / f"{name}.tif")
            line += ["--covariate", f"{name}={folder / name}.tif"] * (name != "mask")
        line += ["--categorical", "c0"] * (job.covariates == "categorical")
        if side := round(job.zones**0.5):
            corners = np.array(list(np.ndindex(side, side))) * SIDE / side + [WEST, SOUTH]
            boxes = shapely.box(*corners.T, *(corners + SIDE / side).T)
            gpd.GeoDataFrame(geometry=boxes, crs=CRS).to_file(folder / "zones.gpkg")
            line += ["--zones", folder / "zones.gpkg"]
        for name in self.Y:
            line += ["--value", name]
        for threshold in self.thresholds if job.fields == 1 else self.thresholds[:1] * job.fields:
            line += [f"--threshold={threshold}"]
        return list(map(str, line))


def in_python(survey, realizations):
    """Do the job. The result is a function that lists the broken laws."""
    X, Y, grid, thresholds = survey.X, survey.Y, survey.grid, survey.thresholds
    if survey.job.fields == 1:
        model = ga.AutoKriging(n_jobs=1).fit(X, Y.z0, survey.censored.z0)
        results = ga.map_exceedances(
            model, grid, thresholds, realizations, with_maps=True, n_jobs=1
        )
        maps = results[thresholds[0]].maps
    else:
        joint = ga.JointKriging(n_jobs=1).fit(X, Y, survey.censored)
        found = ga.map_joint_exceedance(joint, grid, thresholds[0], realizations, n_jobs=1)
        results, model = {thresholds[0]: found.fields["z0"]}, joint.marginal("z0")
        maps = ga.predict_grid(model, grid)
    probabilities = {threshold: own.probability for threshold, own in results.items()}
    areas = pd.concat(own.areas for own in results.values())
    return lambda: broken_laws(survey, model, maps.prediction, maps.sd, probabilities, areas)


def on_command_line(survey, realizations):
    """As `in_python`. The laws are checked for one field only."""
    folder = tempfile.TemporaryDirectory()
    line = [*survey.write(Path(folder.name)), "--realizations", str(realizations)]
    done = CliRunner().invoke(app, line, catch_exceptions=False)
    if done.exit_code:
        raise (ga.InputError if done.exit_code == 2 else RuntimeError)(done.output[-300:].strip())

    def check():
        with folder:
            out = Path(folder.name, "out")
            if survey.job.fields > 1:
                return []

            def raster(name):
                with rioxarray.open_rasterio(out / f"{name}.tif", masked=True) as file:
                    return file[0].load()

            probabilities = {t: raster(f"exceedance_{t:g}") for t in survey.thresholds}
            areas = pd.DataFrame(json.loads((out / "summary.json").read_text())["areas"])
            model = ga.load_model(out / "model.npz")
            maps = raster("prediction"), raster("sd")
            return broken_laws(survey, model, *maps, probabilities, areas)

    return check


def broken_laws(survey, model, mean: xr.DataArray, sd, probabilities, areas):
    """The names of the laws that a job's results break."""
    values, detected = survey.Y.z0.to_numpy(), ~survey.censored.z0.to_numpy()
    assessed = survey.grid["mask"].values & np.isfinite(next(iter(probabilities.values())).values)
    mean, sd = mean.values[assessed], sd.values[assessed]
    chances = {threshold: own.values[assessed] for threshold, own in probabilities.items()}
    areas = areas.dropna(subset="share")
    whole = areas[areas.zone == "all"]
    some = np.flatnonzero(detected)[:50]
    size = np.abs(values).max()
    # Non-detects, clusters and trends move the map's mean away from the samples', but not far.
    reach = 2 * values.std() + 1e-6 * size + np.abs(values[~detected]).max(initial=0)
    laws = {
        "finite maps": np.isfinite([mean, sd, *chances.values()]).all() and assessed.any(),
        "P(Z > t) <= mean / t": values.min() < 0
        or all((own * t <= mean * (1 + 1e-5) + 1e-12 * size).all() for t, own in chances.items()),
        "mean near the samples'": abs(mean.mean() - values.mean()) <= reach,
        "no cell ten times the highest sample": np.abs(mean).max() <= 10 * size,
        # A rare event can lift the expected area a little above the 95th percentile.
        "area inside its interval": whole.share.between(
            whole.share_lower - 0.01, whole.share_upper + 0.01
        ).all(),
        "samples honoured": np.allclose(
            model.predict(survey.X.iloc[some]), values[some], rtol=1e-5, atol=1e-9 * size
        ),
    }
    return [law for law, holds in laws.items() if not holds]


def run(job, how, realizations):
    """A job's CPU seconds, which are NaN if it did not finish, and what is to be said of it."""
    survey = Survey(job)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            start = time.process_time()
            check = how(survey, realizations)
            return time.process_time() - start, [f"BREAKS {law}" for law in check()]
        except ga.InputError as error:
            return np.nan, [f"refused: {error}"]
        except Exception as error:
            return np.nan, [f"CRASH {error!r}"]


def predicted_seconds(table):
    """Fit the CPU time on a log scale, in such a way that the cliffs have little pull."""
    sizes = np.c_[np.ones(len(table)), table.samples, table.cells] * table[["fields"]].to_numpy()
    sizes /= sizes.mean(axis=0)

    def misfits(logs):
        return np.log(sizes @ np.exp(logs) / table.seconds)

    return sizes @ np.exp(least_squares(misfits, np.zeros(3), loss="soft_l1", f_scale=0.3).x)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the number of the first job")
    parser.add_argument("--samples", type=int, default=3_000, help="the most in a job")
    parser.add_argument("--cells", type=int, default=100_000, help="the most in a job")
    parser.add_argument("--realizations", type=int, default=500)
    parser.add_argument("--command-line", action="store_true")
    given = parser.parse_args()
    how = on_command_line if given.command_line else in_python
    run(Job.draw(given.first, 100, 200), how, 32)  # loads the compiled code
    rows = []
    for seed in range(given.first, given.first + given.jobs):
        job = Job.draw(seed, given.samples, given.cells)
        seconds, remarks = run(job, how, given.realizations)
        print(f"{seconds:6.2f} s", job, *remarks, flush=True)
        rows.append(vars(job) | {"seconds": seconds, "remarks": "; ".join(remarks)[:200]})
    table = pd.DataFrame(rows).set_index("seed")
    done = table.dropna(subset="seconds")
    table.loc[done.index, "times_predicted"] = done.seconds / predicted_seconds(done)
    cliffs = table[table.times_predicted > CLIFF].drop(columns="remarks")
    print(f"\n{len(done)} of {len(table)} jobs finished.")
    print(f"The slowest took {table.times_predicted.max():.1f} times what its size predicts.")
    print(f"{len(cliffs)} took over {CLIFF} times:")
    print(cliffs.round(2).to_string() if len(cliffs) else "")
    for seed, remarks in table.remarks[table.remarks != ""].items():
        print(f"Job {seed}: {remarks}")


if __name__ == "__main__":
    main()
