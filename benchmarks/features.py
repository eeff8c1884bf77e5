"""Time every feature on a small, a usual and a ten-times input (see sites.py).

Everything is compiled first. Each row runs in its own process, after an untimed small run. The
large input has ten times the samples and ten times the cells, so a linear cost grows tenfold.
"""

import argparse
import itertools
import multiprocessing
import tempfile
from functools import partial as call
from pathlib import Path

import geostat_assess as ga
from benchmarks.harness import alone, command, cost, machine
from benchmarks.sites import CRS, NESTED, SIZES, THRESHOLD, Site

DRAWS = 50
cli = call(call, command, quiet=True)


def in_turn(*steps):
    return lambda: [step() for step in steps]


def fit_and_map(model, X, y, grid):
    return lambda: ga.predict_grid(model.fit(X, y), grid)


def named(*names):
    return lambda s: in_turn(
        *(fit_and_map(ga.named_model(n, s.X, threshold=3), s.X, s.logs, s.grid) for n in names)
    )


def exceedance(model, grid, **options):
    return call(ga.map_exceedances, model, grid, [10, THRESHOLD], DRAWS, **options)


def profile(function, models, s, **options):
    return call(function, models, s.X, s.y, 30_000, **options)


def variograms(s):
    options = {"drift": ["a", "b"], "azimuths": [0, 45, 90, 135]}
    return lambda: ga.fit_variogram(ga.empirical_variogram(s.X, s.logs, **options))


def save_and_load(s):
    path = s.folder / "model.npz"
    return in_turn(call(s.model.save, path), call(ga.load_model, path))


def splitters(s):
    schemes = [ga.RandomFolds(), ga.KMeansBlocks(), ga.Tiles(), ga.MatchedFolds(s.grid)]
    schemes.append(ga.BufferedLeaveOneOut(5_000))
    return call(ga.validation_distances, s.X, {repr(scheme): scheme for scheme in schemes})


# Each takes a site, prepares what is not to be timed, and returns the call that is.
FEATURES = {
    "read CSV, 40 rows a sample": lambda s: call(
        ga.read_samples, s.table("csv", 40), "value", crs=CRS
    ),
    "read workbook, 4 rows a sample": lambda s: call(
        ga.read_samples, s.table("xlsx", 4), "value", crs=CRS
    ),
    "read grid and zones": lambda s: call(
        ga.read_grid, s.rasters, zones=s.polygons, zone_field="name"
    ),
    "variogram, 4 directions, least squares": variograms,
    "fit, defaults": lambda s: call(ga.ExternalDriftKriging().fit, s.X, s.y),
    "fit, 70% censored": lambda s: call(ga.ExternalDriftKriging().fit, *s.censored()),
    "fit and krige, 6 strata": lambda s: fit_and_map(
        ga.StratifiedKriging(), s.with_strata(s.X), s.y, s.with_strata(s.grid)
    ),
    "save and load": save_and_load,
    "krige": lambda s: call(ga.predict_grid, s.model, s.grid),
    "krige, river corridor": lambda s: call(ga.predict_grid, s.model, s.river),
    "krige, nested and anisotropic": lambda s: fit_and_map(s.kriging(NESTED), s.X, s.y, s.grid),
    "krige, 40 categories": lambda s: fit_and_map(
        s.kriging(), s.with_soil(s.X), s.y, s.with_soil(s.grid)
    ),
    "krige quantiles, scattered": lambda s: call(
        s.model.predict_quantiles, s.targets, [0.05, 0.5, 0.95]
    ),
    "simulate": lambda s: call(ga.simulate, s.model, s.grid, DRAWS),
    "simulate, scattered": lambda s: call(ga.simulate, s.model, s.targets, DRAWS),
    "simulate, nested and anisotropic": lambda s: call(
        ga.simulate, s.kriging(NESTED).fit(s.X, s.y), s.grid, DRAWS
    ),
    "exceedance by zone": lambda s: exceedance(s.model, s.zoned),
    "exceedance, river corridor": lambda s: exceedance(s.model, s.river),
    "exceedance, 70% censored": lambda s: exceedance(s.kriging().fit(*s.censored()), s.grid),
    "exceedance of cell means": lambda s: exceedance(s.model, s.grid, support="cell"),
    "exceedance of polygon means": lambda s: exceedance(s.model, s.grid, support=s.polygons),
    "region to polygons and parcels": lambda s: in_turn(
        s.exceedance.delineate().polygons, call(s.exceedance.delineate().parcels, s.polygons)
    ),
    "self-check": lambda s: call(ga.check_probabilities, s.model, [THRESHOLD]),
    **{f"model {n}": named(n) for n in ("idw", "gwr", "ik", "rf", "rk")},
    "model nn, lm, gb, gam, boost": named("nn", "lm", "gb", "gam", "boost"),
    "splitters": splitters,
    "profile, kriging": lambda s: profile(ga.error_profile, s.kriging(), s),
    "profile of importance, idw": lambda s: profile(ga.importance_profile, ga.InverseDistance(), s),
    "map error": lambda s: call(
        profile(ga.error_profile, ga.NearestNeighbor(), s)().map_error, s.grid, ["a"]
    ),
    "ALE and interaction": lambda s: in_turn(
        call(ga.accumulated_local_effects, s.forest, s.X),
        call(ga.accumulated_interaction, s.forest, s.X, ["a", "b"]),
    ),
    "Shapley values": lambda s: call(ga.shapley_values, s.forest, s.X),
    "permutation importance": lambda s: call(
        ga.permutation_importance, ga.named_model("lm", s.X), s.X, s.logs
    ),
    "`map`": lambda s: cli("map", *s.options(), f"--threshold={THRESHOLD}"),
    "`run`, a map by zone": lambda s: cli("run", s.study_file(), "--overwrite"),
    "`compare` idw, lm, ked": lambda s: cli("compare", *s.options(), "--models=idw,lm,ked"),
    "`explain` gam": lambda s: cli("explain", *s.options(), "--model=gam"),
}
# These reach the compiled loops of large inputs and of the commands.
COMPILING = [
    "fit, 70% censored",
    "exceedance by zone",
    "simulate, scattered",
    "self-check",
    "variogram, 4 directions, least squares",
    "model idw",
    "model ik",
]


def compile_loops(folder):
    sites = Site("warm-up", folder), Site("usual", folder)
    for site, name in itertools.product(sites, COMPILING):
        FEATURES[name](site)()


def is_command(name):
    return name.startswith("`")


def measure(name, sites):
    if not is_command(name):
        FEATURES[name](sites[0])()
    return [cost(FEATURES[name](site), outside=is_command(name)) for site in sites[1:]]


def row(name, costs):
    cells = [f"{c.seconds:.2f} / {c.cpu_seconds:.2f} / {c.megabytes:,.0f}" for c in costs.values()]
    growth = ""
    if {"usual", "large"} <= costs.keys():
        growth = f"{costs['large'].seconds / costs['usual'].seconds:.1f}x"
    return f"| {name} | {' | '.join(cells)} | {growth} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="how the rows' names begin")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    chosen = [n for n in FEATURES if n.startswith(tuple(options.names))]
    if not chosen:
        parser.error(f"No such row. There are: {'; '.join(FEATURES)}")
    print(f"{machine()}\nEach entry is wall seconds / CPU seconds / peak MB.\n")
    heads = [f"{SIZES[size][0]:,} samples, {SIZES[size][1] ** 2:,} cells" for size in options.sizes]
    print(f"| Feature | {' | '.join(heads)} | Growth |\n{'|---' * (len(heads) + 2)}|")
    with tempfile.TemporaryDirectory() as folder:
        sites = [Site(size, Path(folder)) for size in ["small", *options.sizes]]
        multiprocessing.set_forkserver_preload(["geostat_assess.study.study_file"])
        alone(compile_loops, Path(folder), start="forkserver")
        for name in chosen:
            costs = alone(measure, name, sites, start="forkserver")
            print(row(name, dict(zip(options.sizes, costs, strict=True))), flush=True)


if __name__ == "__main__":
    main()
