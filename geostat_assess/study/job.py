"""What every study does around its own work: the folder, the study file, the summary."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geostat_assess.report.page import REPORT, Page
from geostat_assess.study.folder import SUMMARY, output_folder
from geostat_assess.study.inputs import Inputs
from geostat_assess.study.recording import STUDY_FILE, write_study
from geostat_assess.study.records import write_summary

Summary = dict[str, Any]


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
