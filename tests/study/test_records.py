"""The tables that jobs write."""

import pandas as pd

from geostat_assess.study.job import write_table


def test_tables_guard_formulas_in_cells_and_headings_but_leave_numbers(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"=größe": [-1e-05, "=1+1", "-3"]}))
    lines = (tmp_path / "t.csv").read_text("utf-8").splitlines()
    assert lines == ["\ufeff'=größe", "-1e-05", "'=1+1", "-3"]


def test_missing_text_is_an_empty_cell(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"zone": ["a", None], "none": None, "n": [1, 2]}))
    assert (tmp_path / "t.csv").read_text().splitlines() == ["zone,none,n", "a,,1", ",,2"]
