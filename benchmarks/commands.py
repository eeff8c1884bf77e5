"""Time whole commands with their default settings, reports included, once they are compiled."""

import argparse
import tempfile
from pathlib import Path

import geostat_assess as ga
from benchmarks import data
from benchmarks.harness import command, cost


def germany():
    elevation, states = (
        data.path(f"germany/{n}") for n in ("DEU_elv_msk.tif", "bundeslaender.topojson")
    )
    return [
        *(data.path("germany/nitrate.csv"), "--value=median", "--crs=4326", "--resolution=1000"),
        *(f"--covariate=elevation={elevation}", f"--zones={states}", "--zone-field=GEN"),
    ]


def meuse():
    files = ga.datasets.meuse_files()
    return [
        files["samples"],
        "--value=zinc",
        "--crs=28992",
        f"--covariate=sqrt_dist={files['sqrt_dist']}",
    ]


JOBS = {
    "meuse-map": lambda: ["map", *meuse(), "--threshold=500"],
    "meuse-compare": lambda: ["compare", *meuse(), "--column=elev", "--max-distance=1100"],
    "germany-map": lambda: ["map", *germany(), "--threshold=50"],
    "germany-plan": lambda: ["plan", *germany(), "--threshold=50", "--add=100"],
    "germany-compare": lambda: [
        "compare",
        *germany(),
        "--models=idw,ok,ked,rf",
        "--max-distance=30000",
    ],
    "bangladesh-map": lambda: [
        *("map", data.path("bangladesh/NationalSurveyData.csv")),
        *("--value=As", "--crs=4326", "--threshold=50"),
    ],
}


def run(name, folder, checkout=None):
    label = f"{name} of the release" if checkout else name
    arguments = [*JOBS[name](), f"--out={Path(folder, label).resolve()}"]
    seconds, cpu, peak = cost(lambda: command(*arguments, checkout=checkout), outside=True)
    print(f"\n== {label}: {seconds:.1f} s, {cpu:.0f} s of CPU, peak {peak:,.0f} MB\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--keep", help="folder for the results")
    parser.add_argument("--release", help="a checkout of the release, to time beside this one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs:
            run(job, options.keep or scratch)
            if options.release:
                run(job, options.keep or scratch, options.release)
