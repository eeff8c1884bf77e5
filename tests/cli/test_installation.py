"""The first run of a copy of the package, also where nothing can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import geostat_assess as ga

MAP = ["map", ga.datasets.meuse_files()["samples"], "--value=zinc", "--crs=28992"]
MAP += ["--threshold=500", "--resolution=200", "--realizations=5", "--focus=off"]
MAP += ["--transform=log", "--variogram=exponential"]


def test_it_runs_where_neither_the_installation_nor_the_home_can_be_written(tmp_path):
    installed = tmp_path / "site/geostat_assess"
    shutil.copytree(Path(ga.__file__).parent, installed, ignore=lambda *_: ["__pycache__"])
    # A file in the place of a folder stops even root, whom permissions do not.
    for module in installed.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    redirections = ("NUMBA_", "MPL", "XDG_")
    settings = {
        name: text for name, text in os.environ.items() if not name.startswith(redirections)
    }
    settings |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(installed.parent)}

    command = [sys.executable, "-m", "geostat_assess", *MAP, "--out=out"]
    shown = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)

    assert shown.returncode == 0, shown.stderr
    assert (tmp_path / "out/report.html").exists()
    assert shown.stderr.count("Compiling the fast code") == 1
    if sys.platform != "win32":  # where HOME does not place the cache
        assert shown.stderr.count("Set NUMBA_CACHE_DIR") == 1
        assert not list(tmp_path.rglob("*.nbi"))


def test_a_run_that_compiles_nothing_does_not_speak_of_it(succeed, invoke, tmp_path):
    succeed(*MAP, "--no-report")
    result = invoke(*MAP, "--no-report", "--out", tmp_path)
    assert (result.exit_code, result.stderr) == (0, "")
