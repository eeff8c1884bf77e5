"""Write the `map` command that follows from a comparison."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from geostat_assess.report.comparison_results import MapCommand
from geostat_assess.study.declaration import flag_of
from geostat_assess.study.map_model import MAP_MODELS
from geostat_assess.study.options import CommonOptions, ComparisonOptions

_NOT_PASSED_ON = ("samples", "out", "title", "jobs", "overwrite", "report")
LIMIT = "LIMIT"


def map_command(study: ComparisonOptions, ranked: Sequence[str]) -> MapCommand:
    """The command that maps the study's data with the best of the `ranked` models that can."""
    names = (name.strip().lower() for name in ranked)
    possible = [name for name in MAP_MODELS if study.covariates or name not in ("ked", "gwr")]
    model = next((name for name in names if name in possible), "auto")
    options = {entry.name: getattr(study, entry.name) for entry in fields(CommonOptions)}
    # A column of the table is known only at the samples, so no map can use it.
    options["categorical"] = [name for name in study.categorical if name not in study.columns]
    options["drift"] = [
        term
        for term in ([study.drift] if isinstance(study.drift, str) else study.drift or ())
        if model != "ok" and not {*map(str.strip, re.split("[:*]", term)), term} & {*study.columns}
    ]
    samples = os.fspath(study.samples)
    words = ["geostat-assess", "map", f"./{samples}" if samples.startswith("-") else samples]
    for entry in fields(CommonOptions):
        if entry.name not in _NOT_PASSED_ON:
            for text in _spellings(entry, options[entry.name]):
                words += _flagged(flag_of(entry), text)
    out = Path(study.out)
    out = out.resolve() if out.name in ("", "..") else out
    words += _flagged("--threshold", LIMIT if study.threshold is None else _text(study.threshold))
    words += ["--model", model, *_flagged("--out", f"{out}-map")]
    line = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    return MapCommand(model, line, tuple(study.columns))


def _spellings(entry: Field[Any], value: Any) -> Iterator[str]:
    """The text for each use of an option's flag. There is none for its default."""
    if isinstance(value, Mapping):
        for key, items in value.items():
            listed = items if isinstance(items, list | tuple | set) else [items]
            yield from (f"{key}={_text(item)}" for item in listed)
    elif isinstance(value, list | tuple):
        yield from map(_text, value)
    elif value is not None and _text(value) != _text(entry.default):
        yield _text(value)


def _text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _flagged(flag: str, text: str) -> list[str]:
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]
