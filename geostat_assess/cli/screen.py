"""The short summary that a job leaves on the screen."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.table import Table

from geostat_assess.cli.progress import plain_console

if TYPE_CHECKING:
    from geostat_assess.study.mapping import MapOutcome

_MOST_ZONES = 20


def show_map(outcome: "MapOutcome") -> None:
    """Lead with the areas, then say what they rest on."""
    from geostat_assess.variogram.model import Variogram

    console, summary = plain_console(), outcome.summary
    for result in outcome.exceedances.values():
        console.print(repr(result), style="bold")
        zones = result.areas.iloc[1:].sort_values("area_km2", ascending=False, kind="stable")
        if len(zones):
            console.print(_zone_table(zones[:_MOST_ZONES]))
        if len(zones) > _MOST_ZONES:
            console.print(f"{len(zones) - _MOST_ZONES:,} more zones are in areas.csv.")
    size = " x ".join(f"{side:.4g}" for side in summary["cell_size_m"])
    terms = ", ".join(row["term"] for row in summary["drift"][1:]) or "none (ordinary kriging)"
    console.print()
    _show_samples(summary)
    console.print(
        f"Area       {summary['cells']:,} cells of {size} m, from the {summary['assessed_area']}"
    )
    console.print(f"Transform  {summary['transform_detail']}")
    console.print(f"Drift      {terms}")
    console.print(f"Variogram  {Variogram.from_dict(summary['variogram'])}")
    _show_end(summary, outcome.folder, "overview.png")


def _show_samples(summary: dict[str, Any]) -> None:
    counts = summary["samples"]
    plain_console().print(
        f"Samples    {counts['used']:,} of {counts['read']:,} rows of {summary['value']}"
    )


def _show_end(summary: dict[str, Any], folder: Path, first: str) -> None:
    console = plain_console()
    for note in summary["notes"]:
        console.print(f"Note: {note}")
    console.print(f"\nWrote {len(summary['files'])} files. Start with {folder / first}")


def _zone_table(zones: Any) -> Table:
    table = Table("Zone", box=None)
    for heading in ("km²", "Share", "Interval", "Samples"):
        table.add_column(heading, justify="right")
    for row in zones.itertuples():
        if not row.total_km2:
            table.add_row(row.zone, "no cells")
            continue
        interval = f"{row.share_lower:.1%} to {row.share_upper:.1%}"
        samples = (
            f"{row.samples:,}" if row.samples else f"0 (nearest {row.nearest_sample_m:,.0f} m)"
        )
        table.add_row(row.zone, f"{row.area_km2:,.2f}", f"{row.share:.1%}", interval, samples)
    return table
