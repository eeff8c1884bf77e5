"""The steps that all studies share: the output folder, the study file, tables and summary.json."""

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
        """Write the report, if one is wanted, and summary.json. Return the summary."""
        summary = found | {"record": self.record}
        if self.study.report:
            page = report(summary)
            page.title = self.study.title or page.title
            page.author = self.study.author
            page.write(self.folder)
        write_summary(self.folder, summary)
        return summary


@contextmanager
def start_job(
    study: Inputs, command: str, files: Iterable[str], figures: Iterable[str] = ()
) -> Iterator[Job]:
    """Open the output folder of a study, write its study file, and yield the running job.

    `files` and `figures` name what the study and its report will write, so that a clash with an
    existing file is reported before the work starts.
    """
    names = [*files, SUMMARY, STUDY_FILE, *[REPORT, *figures] * study.report]
    with output_folder(study.out, names, study.overwrite, study.input_files()) as staging:
        yield Job(study, staging, write_study(staging, study, command))


def summary_head(samples: Samples) -> dict[str, Any]:
    """The keys with which every summary.json begins."""
    return {
        "format": FORMAT,
        "version": version("geostat-assess"),
        "crs": crs_label(samples.crs),
        "value": str(samples.y.name),
        **row_counts(samples),
    }


def row_counts(samples: Samples) -> dict[str, Any]:
    """How many rows were read and used, and the line numbers of those that were left out."""
    return {
        "samples": {
            "read": samples.n_read,
            "used": samples.n_used,
            "censored": int(samples.censored.sum()),
        },
        "left_out": samples.left_out,
    }


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows of a table as dicts for JSON, with None in place of NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    """Add the list of the folder's files to the summary, and write it as summary.json."""
    summary["files"] = [*files_in(folder), SUMMARY]
    text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
    (folder / SUMMARY).write_text(text + "\n", encoding="utf-8")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV file. Text that a spreadsheet would run as a formula gets a leading quote."""
    text = table.select_dtypes(exclude=["number", "bool"]).astype(str)
    # In pandas 2, astype(str) turns empty cells into "nan" or "None", so they are emptied again.
    filled = table[text.columns].notna()
    guarded = table.assign(**text.replace(_FORMULA, "'", regex=True).where(filled))
    guarded.columns = [_FORMULA.sub("'", str(name)) for name in table.columns]
    # The byte-order mark tells Excel the encoding, and a plain ASCII file needs none.
    cells = [*guarded.columns, *(cell for name in text for cell in text[name].dropna().unique())]
    plain = all(cell.isascii() for cell in cells)
    guarded.to_csv(path, index=False, encoding="utf-8" if plain else "utf-8-sig")
