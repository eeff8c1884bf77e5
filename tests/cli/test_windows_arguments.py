"""Windows leaves wildcards to the program, and ours stand for columns, not for files."""

import os
from types import SimpleNamespace

import pytest

from geostat_assess.cli.app import app


def test_a_pattern_is_not_replaced_with_file_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "boundary.toml").write_text("")
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("sys.argv", ["geostat-assess", "run", "b*"])
    with pytest.raises(SystemExit):
        app(prog_name="geostat-assess")
    assert "b* does not exist" in capsys.readouterr().err
