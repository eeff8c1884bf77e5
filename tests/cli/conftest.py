import json

import pytest
from typer.testing import CliRunner

from geostat_assess.cli.app import app


@pytest.fixture(scope="session")
def invoke():
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def succeed(invoke, tmp_path_factory):
    """Run a command into a new folder, and return that, its summary and the screen."""

    def succeed(*words):
        out = tmp_path_factory.mktemp("out")
        result = invoke(*words, "--out", out)
        assert result.exit_code == 0, result.output
        return out, json.loads((out / "summary.json").read_text(encoding="utf-8")), result.stdout

    return succeed
