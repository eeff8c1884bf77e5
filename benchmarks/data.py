"""Public data sets: those of R's gstat, and those in a folder that the user names."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd


@cache
def from_gstat(data_set, name):
    """One table of a data set that ships with gstat."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        code = (
            f"suppressMessages({{library(sp); library(gstat)}}); data({data_set}); "
            f"write.csv(as.data.frame({name}), commandArgs(TRUE), row.names = FALSE)"
        )
        subprocess.run(["Rscript", "-e", code, file], check=True)
        return pd.read_csv(file)


def path(relative):
    """A file in the folder GEOSTAT_ASSESS_DATA. docs/figures.md says where to get each."""
    file = Path(os.environ.get("GEOSTAT_ASSESS_DATA", "data"), relative)
    if not file.exists():
        raise SystemExit(f"{file} is missing. See docs/figures.md, and set GEOSTAT_ASSESS_DATA.")
    return file
