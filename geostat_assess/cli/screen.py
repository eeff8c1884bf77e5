"""The short summary that a job leaves on the screen."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.table import Column, Table

from geostat_assess.cli.progress import plain_console
from geostat_assess.errors import listing
from geostat_assess.notes import as_note

if TYPE_CHECKING:
    from geostat_assess.exceedance.result import Exceedance
    from geostat_assess.report.finding import Finding
    from geostat_assess.study.comparison import ComparisonOutcome
    from geostat_assess.study.demo import DemoOutcome
    from geostat_assess.study.explanation import ExplanationOutcome
    from geostat_assess.study.joint_mapping import JointOutcome
    from geostat_assess.study.mapping import MapOutcome
    from geostat_assess.study.planning import PlanOutcome

_MOST_ZONES = 20


def show_map(outcome: "MapOutcome") -> None:
    """Print the areas, then the samples behind them and the cautions."""
    from geostat_assess.report.provenance import assessed_cells

    console = plain_console()
    summary = outcome.summary
    console.print(outcome.label, style="bold")
    for finding in outcome.findings(summary["unit"]):
        show_exceedance(finding.result, summary.get("weights"))
        console.print(_measured(finding))
    console.print()
    _show_samples(summary)
    console.print(f"Area       {assessed_cells(summary)}")
    _show_end(summary, outcome.folder)


def show_joint_map(outcome: "JointOutcome") -> None:
    """Print the answer for several substances, layers or periods, and what lies behind it."""
    from geostat_assess.report.joint_first_page import depth_cautions, details
    from geostat_assess.report.provenance import assessed_cells

    console = plain_console()
    summary = outcome.summary
    console.print(summary["headline"], style="bold", end="\n\n")
    if outcome.result.caveat:
        console.print(outcome.result.caveat)
    for topic, text in details(outcome).items():
        console.print(f"{topic}: {text}")
    if len(outcome.main.areas) > 1 or summary["weights"] or summary["max_share"] is not None:
        console.print(f"\nLand with {outcome.event}")
        show_exceedance(outcome.main, summary["weights"])
    console.print()
    _show_samples(summary)
    console.print(f"Area       {assessed_cells(summary)}")
    for caution in depth_cautions(outcome):
        console.print(f"Caution: {caution}")
    _show_end(summary, outcome.folder)


def show_plan(outcome: "PlanOutcome") -> None:
    """Print what the new samples are expected to gain, then the present state."""
    from geostat_assess.report.provenance import assessed_cells

    console = plain_console()
    summary = outcome.summary
    console.print(summary["headline"], style="bold", end="\n\n")
    console.print(f"Now        {outcome.plan.present!r}")
    _show_samples(summary)
    console.print(f"Area       {assessed_cells(summary)}")
    console.print(f"Sites      the best of {summary['candidates']:,} places, in sites.csv")
    _show_end(summary, outcome.folder)


def show_exceedance(result: "Exceedance", weights: str | None = None) -> None:
    """Print one result's area, and any verdicts, counts exposed and zones."""
    from geostat_assess.report.first_page import zone_facts

    console = plain_console()
    console.print(repr(result), style="bold")
    facts = zone_facts(result, weights)
    for name in filter(facts.__contains__, ("Verdict", "Exposed")):
        console.print(facts[name])
    zones = result.areas.iloc[1:].sort_values("share", ascending=False, kind="stable")
    if len(zones):
        console.print(_zone_table(zones[:_MOST_ZONES], result.side))
    if len(zones) > _MOST_ZONES:
        console.print(f"{len(zones) - _MOST_ZONES:,} more zones are in areas.csv.")


def show_comparison(outcome: "ComparisonOutcome") -> None:
    """Print the best model, the ranking and how it was scored, and the command for its map."""
    from geostat_assess.plotting.profiles import score_label
    from geostat_assess.report import comparison_wording as wording

    console = plain_console()
    summary = outcome.summary
    console.print(_verdict(summary), style="bold")
    metric = summary["ranked_by"]
    tested = {row["model"]: row for row in summary["test"] or []}
    heads = f"Expected {score_label(metric)}", "90% band", *["Test RMSE"] * bool(tested)
    table = Table("Model", *heads, box=None)
    for row in summary["ranking"]:
        score, lower, upper = (row[metric + end] for end in ("", "_lower", "_upper"))
        numbers = ["", ""] if score is None else [f"{score:.4g}", f"{lower:.4g} to {upper:.4g}"]
        if test := tested.get(row["model"]):
            numbers.append(f"{test['rmse']:.4g} ± {test['rmse_se'] or 0:.2g}")
        table.add_row(wording.capitalized(row["model"]), *numbers)
    console.print(table)
    console.print()
    _show_samples(summary)
    console.print(f"Scores     of {outcome.label}, from {summary['folds']:,} folds")
    distances = ", ".join(
        f"{name} {mean:,.0f} m" for name, mean in summary["mean_distances"].items()
    )
    console.print(f"Distances  {distances}")
    _show_end(summary, outcome.folder)
    console.print(" ".join([wording.next_step(outcome), *wording.command_remarks(outcome)]))
    console.print(outcome.map_command.line, style="bold")


def show_explanation(outcome: "ExplanationOutcome") -> None:
    """Print the most important features, then the model's error."""
    from geostat_assess.report.explanation_report import findings

    console = plain_console()
    headline, errors = findings(outcome.summary)
    console.print(headline, style="bold")
    console.print(errors, end="\n\n")
    _show_samples(outcome.summary)
    console.print(f"Features   {listing(outcome.summary['features'], 20)}")
    # These say which features and analyses are missing, which is part of the answer here.
    for note in outcome.summary["notes"]:
        if not as_note(note).caution:
            console.print(f"Note: {note}")
    _show_end(outcome.summary, outcome.folder)


def show_outcome(outcome: Any) -> None:
    """Print the outcome of any study, as its own command does."""
    shows: dict[str, Any] = {
        "MapOutcome": show_map,
        "JointOutcome": show_joint_map,
        "PlanOutcome": show_plan,
        "ComparisonOutcome": show_comparison,
        "ExplanationOutcome": show_explanation,
    }
    shows[type(outcome).__name__](outcome)


def show_demo(outcome: "DemoOutcome") -> None:
    """Print the map's summary, the best model, and where the template is."""
    console = plain_console()
    comparison = outcome.comparison
    show_map(outcome.map)
    console.print(f"{_verdict(comparison.summary)} See {comparison.folder / 'report.html'}")
    console.print(f"For your own data, copy {outcome.template} and edit its map.toml.")


def _verdict(summary: dict[str, Any]) -> str:
    from geostat_assess.report.comparison_wording import in_words, listed

    ties = summary["ranking"][0]["tied_with"]
    caveat = f", but it cannot be told apart from {listed(ties, 'or')}" if ties else ""
    return f"Best for this map: {in_words(summary['best'])}{caveat}."


def _show_samples(summary: dict[str, Any]) -> None:
    from geostat_assess.report.provenance import left_out_count, sample_count

    console = plain_console()
    for title, rows in (("Samples", summary), ("Test", summary.get("test_samples"))):
        if rows:
            console.print(f"{title:<10} {sample_count(summary | rows)}")
        if rows and rows["left_out"]:
            console.print(f"Left out   {left_out_count(rows['left_out'])}")


def _measured(finding: "Finding") -> str:
    text = f"Measured {finding.limit}: {len(finding.exceeding):,} of {len(finding.locations):,}"
    missed = len(finding.missed)
    outside = f", {missed:,} of them outside the designated region" if missed else ""
    return f"{text} locations{outside}"


def _show_end(summary: dict[str, Any], folder: Path, first: str = "report.html") -> None:
    """Print the cautions, and say where the other notes and the results are."""
    from geostat_assess.plotting.display import counted
    from geostat_assess.report.provenance import area_cautions

    console = plain_console()
    first = first if first in summary["files"] else "summary.json"
    cautions = [note for note in summary["notes"] if as_note(note).caution]
    for caution in area_cautions(summary) + cautions:
        console.print(f"Caution: {caution}")
    others = len(summary["notes"]) - len(cautions)
    notes = f", with {counted(others, 'note')} on the processing" if others else ""
    console.print(f"\nWrote {len(summary['files'])} files{notes}. Start with {folder / first}")


def _zone_table(zones: Any, side: str) -> Table:
    from geostat_assess.plotting.display import area_unit
    from geostat_assess.report.first_page import area_and_share

    unit = area_unit(zones["area_upper_km2"].max())
    table = Table(Column("Zone", overflow="fold"), box=None, pad_edge=False)
    for heading in (f"{side.capitalize()} ({unit})", "Share", "Interval", "Samples"):
        table.add_column(heading, justify="right")
    if "verdict" in zones:
        table.add_column("Verdict")
    for row in zones.itertuples():
        if not row.total_km2:
            table.add_row(row.zone, "no cells")
            continue
        area, share = area_and_share(row, unit)
        samples = f"{row.samples:,}"
        verdict = [row.verdict] if "verdict" in zones else []
        table.add_row(row.zone, area.number, share.value, share.interval, samples, *verdict)
    return table
