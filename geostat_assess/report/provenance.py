"""The sections that say what went into a job, and how to repeat it."""

from pathlib import Path
from typing import Any

from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.crs import crs_name
from geostat_assess.notes import as_note
from geostat_assess.report.cautions import not_outlined
from geostat_assess.report.page import Page

PREFERENTIAL_SAMPLING = (
    "The samples were not sited by their unmeasured value. If wells were drilled where pollution "
    "was suspected, or closed because of it, and the covariates do not carry that knowledge, the "
    "results are biased. No method survives such siting, and validation on the same samples "
    "cannot reveal it."
)


def sample_count(summary: dict[str, Any]) -> str:
    """A phrase that says how many rows were used, and how many of them are non-detects."""
    counts = summary["samples"]
    kind = "a non-detect" if counts["censored"] == 1 else "non-detects"
    censored = f", {counts['censored']:,} of them {kind}" if counts["censored"] else ""
    return f"{counts['used']:,} of {counts['read']:,} rows of {summary['value']}{censored}"


def left_out_count(left_out: dict[str, list[int]]) -> str:
    """A phrase that says how many rows were left out for each reason."""
    return "; ".join(f"{len(lines):,} with {reason}" for reason, lines in left_out.items())


def assessed_cells(summary: dict[str, Any]) -> str:
    """A phrase that gives the number and size of the cells, and what defined their area."""
    size = " x ".join(f"{side:,.5g}" for side in summary["cell_size_m"])
    return f"{summary['cells']:,} cells of {size} m, from the {summary['assessed_area']}"


def area_cautions(summary: dict[str, Any]) -> list[str]:
    """A caution, if the user gave no boundary of the assessed area."""
    land = not_outlined(summary)
    if land is None:
        return []
    return [
        f"Without a mask or zones, the figures are for {land}. If that includes sea or land "
        "outside your study, give its boundary with --mask."
    ]


def subtitle(samples: Samples, summary: dict[str, Any]) -> str:
    """What a report rests on, for the line under its title."""
    return f"{samples.n_used:,} samples from {Path(samples.source).name}"


def add_data(page: Page, samples: Samples, summary: dict[str, Any]) -> None:
    """Add the section on which rows were used or left out, with the run's notes."""
    page.heading("What was done to the data")
    left_out = {
        f"Left out for {reason}": f"{len(lines):,}" for reason, lines in samples.left_out.items()
    }
    covariates = [name for name in samples.X if name not in ("x", "y")]
    page.facts(
        {
            "Samples used": sample_count(summary),
            **left_out,
            "Covariates": ", ".join(covariates) or "none",
            "Coordinates": crs_name(samples.crs) if samples.crs else "a local grid in metres",
        }
    )
    if left_out:
        page.text("summary.json lists every line that was left out.")
    notes = [as_note(note) for note in summary["notes"]]
    cautions = area_cautions(summary) + [note for note in notes if note.caution]
    page.bullets(f"Caution: {note}" for note in cautions)
    page.bullets(note for note in notes if not note.caution)


def add_repeating(page: Page, summary: dict[str, Any]) -> None:
    """Add the section on repeating the study: the seed, versions and inputs' checksums."""
    page.heading("Repeating this study")
    page.text(
        "The file study.toml, beside this report, holds every option. To repeat the study, run: "
        "geostat-assess run study.toml --out NEW_FOLDER"
    )
    record = summary["record"]
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    page.facts({"Seed": summary["seed"], "Software": versions})
    checksums = [(Path(path).name, digest) for path, digest in record["sha256"].items()]
    page.bullets(f"{name}: SHA-256 {digest}" for name, digest in checksums)
