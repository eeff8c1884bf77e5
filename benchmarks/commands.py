"""Time whole commands with their default settings, reports included, once they are compiled."""

import argparse
import subprocess
import sys
import tempfile
import time

import psutil

import geostat_assess as ga
from benchmarks import data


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


def resident_megabytes(process):
    """Of a process together with its workers."""
    try:
        return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]) / 1e6
    except psutil.Error:  # one of them has just ended
        return 0


def run(name, folder):
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "geostat_assess", *JOBS[name](), f"--out={folder}/{name}"]
    process = psutil.Popen(command)
    while process.poll() is None:
        peak = max(peak, resident_megabytes(process))
        time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    print(f"\n== {name}: {time.perf_counter() - start:.0f} s, peak {peak:,.0f} MB\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--keep", help="folder for the results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs:
            run(job, options.keep or scratch)
