"""Results appear whole or not at all, and no other file is touched."""

import json
from pathlib import Path

import pytest

from geostat_assess import InputError
from geostat_assess.study.folder import output_folder


def write(out, name="a.tif", text="new", overwrite=False, inputs=(), interrupt=False):
    names = [name, "summary.json"]
    with output_folder(out, names, overwrite, list(inputs)) as staging:
        (staging / name).parent.mkdir(exist_ok=True)
        (staging / name).write_text(text)
        if interrupt:
            raise KeyboardInterrupt
        (staging / "summary.json").write_text(json.dumps({"files": names}))


def content(folder):
    return {
        p.relative_to(folder).as_posix(): p.is_file() and p.read_text() for p in folder.rglob("*")
    }


def test_earlier_results_need_overwrite_and_then_go_entirely(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    write(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, "b.tif")
    write(tmp_path, "b.tif", overwrite=True)
    assert set(content(tmp_path)) == {"mine.txt", "b.tif", "summary.json"}


@pytest.mark.parametrize("name", ["a.tif", "summary.json"])
def test_a_file_of_the_user_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write(tmp_path, overwrite=True)
    assert content(tmp_path) == {name: "mine"}


def test_stale_figures_go_but_the_users_own_stay(tmp_path):
    write(tmp_path, "figures/a.png")
    write(tmp_path, overwrite=True)
    assert set(content(tmp_path)) == {"a.tif", "summary.json"}
    write(tmp_path, "figures/a.png", overwrite=True)
    (tmp_path / "figures/mine.png").write_text("mine")
    with pytest.raises(InputError, match="mine"):
        write(tmp_path, "figures/mine.png", overwrite=True)
    write(tmp_path, overwrite=True)
    assert set(content(tmp_path)) == {"a.tif", "summary.json", "figures", "figures/mine.png"}


def test_a_file_in_place_of_a_subfolder_is_reported(tmp_path):
    (tmp_path / "figures").write_text("mine")
    with pytest.raises(InputError, match="figures"):
        write(tmp_path, "figures/a.png")


def test_earlier_results_outlive_a_failure_to_swap_back(tmp_path, monkeypatch):
    write(tmp_path, text="old")
    rename, calls = Path.rename, iter(range(99))
    monkeypatch.setattr(Path, "rename", lambda a, b: rename(a, b if next(calls) < 2 else a / "x"))
    with pytest.raises(OSError, match="x"):
        write(tmp_path, overwrite=True)
    assert "old" in content(tmp_path).values()


def test_an_input_is_never_replaced(tmp_path):
    write(tmp_path)
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path, overwrite=True, inputs=[tmp_path / "a.tif"])


def test_a_summary_cannot_claim_files_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine.txt").write_text("mine")
    (tmp_path / "out/summary.json").write_text('{"files": ["../mine.txt", "summary.json"]}')
    write(tmp_path / "out", overwrite=True)
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_an_interrupted_run_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "new" / "out", interrupt=True)
    assert content(tmp_path) == {}


@pytest.mark.parametrize("failing", range(4))
@pytest.mark.parametrize("name", ["a.tif", "figures/a.png"])
def test_a_failed_swap_restores_the_earlier_results(tmp_path, monkeypatch, failing, name):
    write(tmp_path, name, text="old")
    before, rename, calls = content(tmp_path), Path.rename, iter(range(99))

    def unreliable(source, target):
        if next(calls) == failing:
            raise PermissionError(13, "The file is open in another program", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", unreliable)
    with pytest.raises((OSError, InputError)):
        write(tmp_path, "figures/b.png", overwrite=True)
    assert content(tmp_path) == before


def test_a_file_is_no_output_folder(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="--out"):
        write(tmp_path / "out")
