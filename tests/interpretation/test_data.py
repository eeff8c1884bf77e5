"""The downloaded data sets, with a file of our own in their place."""

import hashlib

import pandas as pd
import pytest
import rdata

import geostat_assess as ga
from geostat_assess.datasets import remote


@pytest.fixture(autouse=True)
def _offline(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("offline")

    monkeypatch.setenv("GEOSTAT_ASSESS_DATA", str(tmp_path))
    monkeypatch.setattr("pooch.core.stream_download", refuse)


def test_a_file_in_the_folder_needs_no_download(tmp_path, monkeypatch):
    file = tmp_path / "maipo.rda"
    rdata.write_rda(file, {"maipo": pd.DataFrame({"utmx": [1.0], "utmy": [2.0]})})
    with pytest.raises(ga.InputError, match="or differs"):
        ga.datasets.load_maipo()
    monkeypatch.setitem(remote._FILES, "maipo", ("", hashlib.sha256(file.read_bytes()).hexdigest()))
    assert ga.datasets.load_maipo().to_dict("list") == {"x": [1], "y": [2]}


def test_a_failed_download_says_where_the_file_belongs():
    with pytest.raises(ga.InputError, match=r"gabor\.rda there, or set GEOSTAT_ASSESS_DATA"):
        ga.datasets.load_rock_glaciers()
