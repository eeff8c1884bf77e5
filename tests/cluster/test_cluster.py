"""A cluster of separate processes on loopback gives the numbers of one process."""

import json
import os
import pickle
import socket
import sys
import threading
import types
from collections import Counter
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from typer.testing import CliRunner

import geostat_assess as ga
from geostat_assess.cli.app import app
from geostat_assess.parallel import parallel_map

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def survey():
    samples = ga.datasets.load_meuse()
    model = ga.ExternalDriftKriging(["sqrt_dist"], transform="log", variogram="spherical", n_jobs=1)
    return samples, model.fit(samples.X, samples.y), ga.datasets.load_meuse_grid()


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("geostat_assess.grid.cells.TILE_CELLS", 400)
    monkeypatch.setattr("geostat_assess.validation.refitting._WORTH_PROCESSES", 0)
    monkeypatch.setattr("geostat_assess.validation.refitting._TASK_SECONDS", 0.02)


def witnessed(model, folder, dies_at=None):
    """A copy that logs each arrival and each use, and can kill the process of its n-th use."""
    owner, log, base = os.getpid(), Path(folder, "log"), type(model)

    def record(event):
        if os.getpid() != owner:
            with log.open("a") as file:
                file.write(f"{event} {os.getpid()}\n")
            used = log.read_text().count("used")
            if dies_at and used >= dies_at and not Path(folder, "died").exists():
                Path(folder, "died").touch()
                os._exit(1)

    class Witnessed(base):
        def __setstate__(self, state):
            record("arrived")
            vars(self).update(state)

        def __getstate__(self):
            return vars(self)

        def sampler(self, *arguments):
            record("used")
            return base.sampler(self, *arguments)

        def distribution(self, *arguments):
            record("used")
            return base.distribution(self, *arguments)

    copy = object.__new__(Witnessed)
    vars(copy).update(vars(model))

    def events(kind):
        return Counter(s.split()[1] for s in log.read_text().splitlines() if s.startswith(kind))

    return copy, events


def assert_same(found, expected):
    assert_array_equal(found.probability, expected.probability)
    assert_array_equal(found.share_draws, expected.share_draws)
    pd.testing.assert_frame_equal(found.areas, expected.areas)


def test_tiles_and_realisations_equal_a_serial_run_and_the_model_goes_once(
    client, survey, tmp_path
):
    _, model, grid = survey
    expected = ga.map_exceedance(model, grid, 500, 64, focus=False)
    maps, fields = ga.predict_grid(model, grid), ga.simulate(model, grid, 20)
    sent, events = witnessed(model, tmp_path)
    with ga.use_cluster(client.scheduler.address):
        assert_same(ga.map_exceedance(sent, grid, 500, 64, focus=False), expected)
        xr.testing.assert_identical(ga.predict_grid(sent, grid), maps)
        xr.testing.assert_identical(ga.simulate(sent, grid, 20), fields)
    assert events("used").total() > 30
    assert list(events("arrived").values()) == [1, 1]
    kept = client.run(lambda dask_worker: [n for n in dask_worker.plugins if "geostat" in n])
    assert list(kept.values()) == [[], []]


def test_a_coarsened_job_sends_its_model_once(client, survey, tmp_path):
    _, model, grid = survey
    sent, events = witnessed(model.refitted(), tmp_path)
    with ga.use_cluster(client):
        ga.map_exceedance(sent, grid, 500, 32, focus=False, coarsen=3)
    assert set(events("arrived").values()) == {1}


@pytest.mark.parametrize("options", [{"support": "cell"}, {"coarsen": 2}])
def test_one_parameter_set_is_shared_out_in_batches(client, survey, options):
    samples, fitted, grid = survey
    model = ga.OrdinaryKriging(variogram=fitted.variogram_, transform="log", neighbors=16)
    model.fit(samples.X, samples.y)
    options = options | {"weights": "sqrt_dist", "max_share": 0.8, "below": True}
    with ga.use_cluster(client):
        found = ga.map_exceedance(model, grid, 500, 100, **options)
    assert_same(found, ga.map_exceedance(model, grid, 500, 100, n_jobs=1, **options))


def test_folds_run_on_the_workers_and_equal_a_serial_run(client, survey, tmp_path):
    samples, model, _ = survey

    class Located(LinearRegression):
        def fit(self, X, y):
            (tmp_path / str(os.getpid())).touch()
            return super().fit(X, y)

    def profile():
        models, X = {"lm": Located(), "ked": model}, samples.X[["x", "y", "sqrt_dist"]]
        return ga.error_profile(models, X, samples.y, buffers=[0, 300], n_jobs=1).predictions

    with ga.use_cluster(client):
        found, check = profile(), ga.check_probabilities(model, [500], focus=False)
    assert len(list(tmp_path.iterdir())) == 3
    pd.testing.assert_frame_equal(found, profile())
    pd.testing.assert_frame_equal(check.scores, ga.check_probabilities(model, [500], False).scores)


def test_a_model_that_is_refitted_is_sent_again(client, survey):
    samples, _, grid = survey
    model = ga.NearestNeighbor()
    with ga.use_cluster(client):
        first = ga.predict_grid(model.fit(samples.X, samples.y), grid)
        second = ga.predict_grid(model.fit(samples.X, 2 * samples.y), grid)
    assert_allclose(second.prediction, 2 * first.prediction)


def test_an_error_on_a_worker_keeps_its_kind_and_the_cluster_stays_usable(client):
    with ga.use_cluster(client):
        with pytest.raises(ga.InputError, match="resolution"):
            list(parallel_map(ga.make_grid, [1, -1, 1], remote=True, shared=((0, 0, 2, 2),)))
        assert list(parallel_map(np.negative, range(9), remote=True)) == list(range(0, -9, -1))


def test_a_model_that_cannot_reach_the_workers_is_refused(client, survey, monkeypatch):
    samples, _, grid = survey
    module = types.ModuleType("only_here")
    module.Own = type("Own", (LinearRegression,), {"__module__": "only_here"})
    monkeypatch.setitem(sys.modules, "only_here", module)
    model = module.Own().fit(samples.X[["x", "y"]], samples.y)
    with ga.use_cluster(client):
        with pytest.raises(ga.InputError, match=r"only_here.*every worker"):
            ga.predict_grid(model, grid)
        model.lock = threading.Lock()
        with pytest.raises(ga.InputError, match="cannot be sent"):
            ga.predict_grid(model, grid)


def test_another_version_is_refused_at_the_start_and_later(client, monkeypatch):
    with ga.use_cluster(client):
        monkeypatch.setattr("geostat_assess.cluster.workers._VERSION", "0.0.0.1")
        with pytest.raises(ga.InputError, match="Install the same"):
            list(parallel_map(np.negative, [1], remote=True))
    with pytest.raises(ga.InputError, match="Install the same"), ga.use_cluster(client):
        pass


def test_a_connection_that_is_lost_between_two_steps_is_named(client, survey):
    _, model, grid = survey
    with Client(client.scheduler.address, set_as_default=False) as own, ga.use_cluster(own):
        own.close()
        with pytest.raises(ConnectionError, match="scheduler was lost"):
            ga.predict_grid(model, grid)


def test_the_command_gives_the_same_summary_and_does_not_record_the_address(client, tmp_path):
    files, address = ga.datasets.meuse_files(), client.scheduler.address
    command = ["map", str(files["samples"]), "--value=zinc", "--crs=28992", "--threshold=500"]
    command += ["--transform=log", "--resolution=80", "--realizations=32", "--no-report"]
    summaries = []
    for name, option in {"here": "--jobs=1", "there": f"--scheduler={address}"}.items():
        result = CliRunner().invoke(app, [*command, f"--out={tmp_path / name}", option])
        assert result.exit_code == 0, result.output
        summaries.append(json.loads((tmp_path / name / "summary.json").read_text()))
    assert summaries[0] == summaries[1]
    assert "scheduler" not in (tmp_path / "there" / "study.toml").read_text()


@pytest.mark.parametrize(("focus", "models"), [("auto", 1), ("on", 2)])
def test_a_whole_study_sends_each_model_once(client, tmp_path, monkeypatch, focus, models):
    sent, register = [], client.register_plugin

    def count(parcel, name):
        sent.append(pickle.loads(parcel._content))
        register(parcel, name=name)

    monkeypatch.setattr(client, "register_plugin", count)
    options = {"value": "zinc", "crs": 28992, "resolution": 80, "realizations": 16, "focus": focus}
    table = ga.datasets.meuse_files()["samples"]
    with ga.use_cluster(client):
        ga.MapStudy(samples=table, thresholds=[500], out=tmp_path, report=False, **options).run()
    assert (
        sum(isinstance(value, ga.ExternalDriftKriging | ga.AutoKriging) for value in sent) == models
    )


def test_a_worker_that_is_killed_part_way_changes_nothing(client, survey, tmp_path):
    _, model, grid = survey
    expected = ga.map_exceedance(model, grid, 500, 64, focus=False)
    sent, events = witnessed(model, tmp_path, dies_at=14)
    with ga.use_cluster(client):
        assert_same(ga.map_exceedance(sent, grid, 500, 64, focus=False), expected)
    assert (tmp_path / "died").exists()
    assert set(events("arrived").values()) == {1}
    client.wait_for_workers(2)


def test_a_task_that_kills_every_worker_is_an_error_and_no_endless_wait(client):
    def allow(count):
        client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, *count))

    allow(("allowed_failures", 0))
    with ga.use_cluster(client), pytest.raises(ConnectionError, match="enough memory"):
        list(parallel_map(os._exit, [1], remote=True))
    allow(("allowed_failures", 3))
    client.wait_for_workers(2)


def test_an_address_without_a_scheduler_is_refused():
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", "", None):
            with pytest.raises(ga.InputError, match="dask scheduler"), ga.use_cluster(address):
                pass
