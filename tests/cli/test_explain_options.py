"""`--group` means in `explain` what it means in `compare`, and the earlier spellings still work."""

import pytest

import geostat_assess as ga


@pytest.mark.parametrize(
    "words",
    [
        "--components a=b*,c --components d=e --group farm",
        "--group a=b*,c --group=d=e --hold-out farm",
        "--group=farm --group a=b*,c --components=d=e",
    ],
)
def test_components_and_groups_reach_the_study(invoke, monkeypatch, words):
    monkeypatch.setattr(ga.ExplanationStudy, "run", lambda study: study)
    monkeypatch.setattr("geostat_assess.cli.app.show_explanation", (shown := []).append)
    invoke("explain", "cells.csv", "--value=crop", "--model=lm", "--out=why", *words.split())
    assert (shown[0].group, shown[0].components) == ("farm", {"a": ["b*", "c"], "d": ["e"]})
