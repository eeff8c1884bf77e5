"""What every study does around its own work: the folder, the study file, the summary.

The tables and the summary that jobs write.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.crs import crs_label
from geostat_assess.report.page import REPORT, Page
from geostat_assess.study.folder import SUMMARY, files_in, output_folder
from geostat_assess.study.inputs import Inputs
from geostat_assess.study.recording import STUDY_FILE, write_study

Summary = dict[str, Any]
FORMAT = 1
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?![+-]?[\d.]+(?:[eE][+-]?\d+)?$)")


@dataclass(frozen=True)
class Job:
    """A study that is running. Its results go into `folder`."""

    study: Inputs
    folder: Path
    record: dict[str, Any]

    def finish(self, found: Summary, report: Callable[[Summary], Page]) -> Summary:
        """Write the report, if one is wanted, and the summary, which is returned."""
        summary = found | {"record": self.record}
        if self.study.report:
            report(summary).write(self.folder)
        write_summary(self.folder, summary)
        return summary


@contextmanager
def start_job(
    study: Inputs, command: str, files: Iterable[str], figures: Iterable[str] = ()
) -> Iterator[Job]:
    """Make room for a study's own `files` and its report's `figures`, and record its options."""
    names = [*files, SUMMARY, STUDY_FILE, *[REPORT, *figures] * study.report]
    with output_folder(study.out, names, study.overwrite, study.input_files()) as staging:
        yield Job(study, staging, write_study(staging, study, command))


def summary_head(samples: Samples) -> dict[str, Any]:
    """What every summary.json begins with."""
    return {
        "format": FORMAT,
        "version": version("geostat-assess"),
        "crs": crs_label(samples.crs),
        "value": str(samples.y.name),
        **row_counts(samples),
    }


def row_counts(samples: Samples) -> dict[str, Any]:
    """How many rows were used, and the lines of all others."""
    return {
        "samples": {
            "read": samples.n_read,
            "used": samples.n_used,
            "censored": int(samples.censored.sum()),
        },
        "left_out": samples.left_out,
    }


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, with null for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    """Add the list of the folder's files to the summary, and write it as the last of them."""
    summary["files"] = [*files_in(folder), SUMMARY]
    text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
    (folder / SUMMARY).write_text(text + "\n", encoding="utf-8")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write CSV in which a spreadsheet takes no text for a formula."""
    text = table.select_dtypes(exclude=["number", "bool"]).astype(str)
    filled = table[text.columns].notna()  # pandas 2 has just spelled the others "nan" or "None"
    guarded = table.assign(**text.replace(_FORMULA, "'", regex=True).where(filled))
    guarded.columns = [_FORMULA.sub("'", str(name)) for name in table.columns]
    # The byte-order mark tells Excel the encoding, and is only needed beyond ASCII.
    cells = [*guarded.columns, *(cell for name in text for cell in text[name].dropna().unique())]
    plain = all(cell.isascii() for cell in cells)
    guarded.to_csv(path, index=False, encoding="utf-8" if plain else "utf-8-sig")
