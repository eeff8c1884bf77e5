"""Results appear whole or not at all, and no other file is touched."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from geostat_assess import InputError
from geostat_assess.io.spatial.styles import Legend, write_raster_style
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


def fail_moves(monkeypatch, fails):
    """Imitate Windows, which cannot rename a file that a program has open."""
    rename = Path.rename

    def unreliable(source, target):
        if fails(source, target):
            raise PermissionError(13, "The file is open in another program", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", unreliable)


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


def test_stale_styles_go_but_those_that_the_user_saved_or_edited_stay(tmp_path):
    def run(styles, colour):
        names = [*styles, "summary.json"]
        with output_folder(tmp_path, names, True, []) as staging:
            for name in styles:
                write_raster_style(staging / name, Legend.of_classes({"inside": colour}, 1))
            (staging / "summary.json").write_text(json.dumps({"files": names}))

    (tmp_path / "saved.qml").write_text("mine")
    run(["saved.qml", "edited.qml", "dropped.qml", "renewed.qml", "stale.qml"], "#111111")
    edited = (tmp_path / "edited.qml").read_text().replace("#111111", "#abcdef")
    for name in ("edited.qml", "dropped.qml"):
        (tmp_path / name).write_text(edited)
    run(["saved.qml", "edited.qml", "renewed.qml"], "#222222")
    found = content(tmp_path)
    assert "#222222" in found.pop("renewed.qml")
    del found["summary.json"]
    assert found == {"saved.qml": "mine", "edited.qml": edited, "dropped.qml": edited}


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
    moves = iter(range(99))
    fail_moves(monkeypatch, lambda source, target: source != target and next(moves) >= 2)
    with pytest.raises(OSError, match="open in another program"):
        write(tmp_path, overwrite=True)
    assert {"old", "new"} <= set(content(tmp_path).values())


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
    before, moves = content(tmp_path), iter(range(99))
    fail_moves(monkeypatch, lambda source, target: source != target and next(moves) == failing)
    with pytest.raises(OSError, match="The run is finished") as failure:
        write(tmp_path, "figures/b.png", overwrite=True)
    (kept,) = tmp_path.glob("finished-*")
    assert f"kept in {kept}" in str(failure.value)
    assert set(content(kept)) == {"figures", "figures/b.png", "summary.json"}
    shutil.rmtree(kept)
    assert content(tmp_path) == before


def test_a_result_that_is_open_in_excel_is_found_before_the_work(tmp_path, monkeypatch):
    write(tmp_path, "areas.csv", text="old")
    before = content(tmp_path)
    fail_moves(monkeypatch, lambda source, _: source == tmp_path / "areas.csv")
    with pytest.raises(InputError, match=r"areas\.csv cannot be replaced.*Excel"):
        write(tmp_path, "areas.csv", overwrite=True, interrupt=True)
    assert content(tmp_path) == before


def test_finished_work_outlives_a_file_that_appears_during_the_run(tmp_path):
    def run():
        with output_folder(tmp_path, ["a.tif"], False, []) as staging:
            (staging / "a.tif").write_text("new")
            (tmp_path / "a.tif").write_text("mine")

    with pytest.raises(InputError, match="kept in"):
        run()
    assert [path.read_text() for path in sorted(tmp_path.rglob("a.tif"))] == ["mine", "new"]


def test_what_a_gis_derived_goes_with_its_raster(tmp_path):
    write(tmp_path)
    theirs = ["a.qml", "mine.tif", "mine.tif.ovr"]
    for name in ["a.tif.ovr", "a.tif.aux.xml", "b.tif.ovr", *theirs]:
        (tmp_path / name).write_text("by a GIS")
    write(tmp_path, "b.tif", overwrite=True)
    assert set(content(tmp_path)) == {"b.tif", "summary.json", *theirs}


def test_the_staging_folder_has_the_rights_of_any_new_folder(tmp_path):
    (tmp_path / "usual").mkdir()
    with output_folder(tmp_path, [], False, []) as staging:
        rights = stat.S_IMODE(staging.stat().st_mode)
    assert rights == stat.S_IMODE((tmp_path / "usual").stat().st_mode)


def test_a_folder_without_write_rights_is_refused_at_once(tmp_path, monkeypatch):
    def denied(path, *_, **__):
        raise PermissionError(13, "Access is denied", str(path))

    monkeypatch.setattr("os.mkdir", denied)
    with pytest.raises(InputError, match="Access is denied"):
        write(tmp_path, interrupt=True)


def test_a_file_is_no_output_folder(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="--out"):
        write(tmp_path / "out")
