"""The cautions of page one, in words for a client. The appendix has the notes as they were made."""

from collections.abc import Iterable
from typing import Any

from geostat_assess.notes import as_note
from geostat_assess.plotting.display import counted

_MOST = 5
_NO_RESULT = "no value", "a total or other summary"
_MANY_LEFT_OUT = 0.02  # share of the samples
_UNSTEADY = "The samples are too few to show how far pollution spreads, so the map is a rough one."
_NO_PATTERN = (
    "Results differ greatly between neighbouring locations, so the map says little about the land "
    "between them."
)
_UNRELIABLE = "The settings of the calculation do not suit the samples. Have it repeated."

# A client's wording for each kind of caution, the gravest first. Other kinds keep their own text.
_PLAIN = {
    "misfit": _UNRELIABLE,
    "small window": _UNRELIABLE,
    "no sample on the grid": "No sample lies in the assessed area, so nothing there is measured.",
    "bias": (
        "In a test on samples that were held back, the share predicted to fail the limit differed "
        "from the share that did. The estimated area may be off too."
    ),
    "undecided samples": (
        "At some locations the laboratory's reporting limit leaves open whether the limit is met. "
        "A more sensitive analysis would settle that."
    ),
    "missed by the samples": (
        "All samples lie on one side of the limit. Small patches on the other side may lie "
        "between them, and the map cannot show where."
    ),
    "extrapolated threshold": (
        "The limit lies outside the range of the measurements, so the chance of passing it is "
        "inferred, not observed."
    ),
    "outlier": "At least one result is extreme beside the rest. Have the laboratory confirm it.",
    "stray samples": "Some samples lie far from all others. Have their coordinates checked.",
    "guessed decimal mark": "Some numbers could be read in two ways. Have them confirmed.",
    "doubtful crs": "The samples' coordinate system may be wrong. Have their positions checked.",
    "unused flags": "Some of the laboratory's flags were not used. Have the non-detects checked.",
    "depth unit": "The depths were taken to be in metres. Have that confirmed.",
    "no skill": _NO_PATTERN,
    "no structure": _NO_PATTERN,
    "assumed variogram": _UNSTEADY,
    "few samples": _UNSTEADY,
    "small stratum": "Part of the area has too few samples of its own, so its map is a rough one.",
    "pile": (
        "Many results have exactly the same value, and count as measured. Ask the laboratory "
        "whether that is its detection limit."
    ),
    "negative values": "Some results are negative, and count as measured. Have them confirmed.",
    "failed self-check": "The map could not be fully tested against samples that were held back.",
    "few realisations": (
        "This was a quick calculation, so the stated ranges are too narrow. Have it repeated in "
        "full."
    ),
    "tied cells": (
        "The samples cannot rank the land at the region's edge, so the region differs in size "
        "from the estimated area."
    ),
    "cells left out": "Part of the area lacks supporting data, and is not counted in the figures.",
    "extrapolated cells": "Part of the area is unlike any place that was sampled, and less sure.",
    "missing counts": "Part of the area has no count, so more may be exposed than is stated.",
    "empty zones": "Some zones are too small for the map, or lie outside it, and have no result.",
    "split zones": "Places that share a name but lie apart count as one zone.",
    "lookalike names": "Some names differ only in spelling, and count as different things.",
}
_NOT_OUTLINED = {
    "convex hull": "everything between the outermost samples",
    "covariates": "all land with background data, such as terrain or soil maps",
    "template": "all land that the given grid covers",
}


def client_cautions(summary: dict[str, Any], first: Iterable[str] = ()) -> list[str]:
    """The few cautions of a study that could change the decision, after those in `first`."""
    land = not_outlined(summary)
    outline = [f"No boundary was given, so the figures are for {land}."] if land else []
    found = [*first, *outline, *_reworded(summary["notes"]), *_left_out(summary)]
    cautions = list(dict.fromkeys(found))
    if len(cautions) <= _MOST + 1:
        return cautions
    return [*cautions[:_MOST], f"The appendix has {len(cautions) - _MOST} further cautions."]


def not_outlined(summary: dict[str, Any]) -> str | None:
    """What land was assessed, if the user gave no boundary.

    Readers would otherwise take the figures to be those of a country or of a property.
    """
    return _NOT_OUTLINED.get(summary.get("assessed_area", ""))


def _reworded(notes: Iterable[str]) -> list[str]:
    ranks = {kind: rank for rank, kind in enumerate(_PLAIN)}
    found: dict[str, tuple[int, list[str]]] = {}
    for note in map(as_note, notes):
        # `prefixed` puts a stratum or a substance before the kind.
        part, _, kind = note.kind.rpartition(": ")
        # Page one says where the map does not apply, with the figure.
        if not note.caution or kind == "not applicable":
            continue
        if kind in _PLAIN:
            found.setdefault(_PLAIN[kind], (ranks[kind], []))[1].append(part)
        else:
            found.setdefault(str(note), (len(ranks), [""]))
    if _PLAIN["missed by the samples"] in found:  # It says the same, and more plainly.
        found.pop(_PLAIN["extrapolated threshold"], None)
    return [
        f"{', '.join(dict.fromkeys(parts))}: {text}" if all(parts) else text
        for text, (_, parts) in sorted(found.items(), key=lambda entry: entry[1][0])
    ]


def _left_out(summary: dict[str, Any]) -> list[str]:
    """Count the measurements that were not used. A row without a value is no measurement."""
    left_out = summary.get("left_out") or {}
    count = sum(len(lines) for reason, lines in left_out.items() if reason not in _NO_RESULT)
    if not count or count < _MANY_LEFT_OUT * summary["samples"]["used"]:
        return []
    return [
        f"{counted(count, 'measurement')} could not be used, for lack of a position or of other "
        "data. The appendix gives the reasons."
    ]
