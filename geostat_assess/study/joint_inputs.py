"""Check the options of a map of several substances, layers or periods, and read its samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from geostat_assess.errors import InputError, listing, require_threshold
from geostat_assess.io.names import fold
from geostat_assess.io.samples.depths import checked_layers
from geostat_assess.io.samples.fields import (
    FieldSamples,
    read_layers,
    read_periods,
    read_substances,
)
from geostat_assess.io.samples.periods import checked_periods
from geostat_assess.io.samples.reading import SampleReader
from geostat_assess.io.samples.selection import checked_conditions
from geostat_assess.models.cokriging.model import MAX_FIELDS
from geostat_assess.report.joint_results import ANY, LAYERS, PERIODS, SUBSTANCES
from geostat_assess.study.declaration import flag_of
from geostat_assess.study.options import MapOptions

_ONE_FIELD_ONLY = ("support", "strata", "focus", "model", "radius", "trend")
_ONE_AT_A_TIME = {
    SUBSTANCES: "one --value",
    LAYERS: "one depth, chosen with --where",
    PERIODS: "one --period",
}


@dataclass(frozen=True)
class JointRequest:
    """The fields for which the options of `map` ask.

    `kind` is "substances", "layers" or "periods", and `thresholds` holds each field's, by name.
    """

    options: MapOptions
    kind: str
    thresholds: dict[str, float]

    @classmethod
    def of(cls, options: MapOptions) -> "JointRequest":
        """Check the options. Nothing is read."""
        kind = _kind(options)
        if kind == SUBSTANCES:
            names = list(_substances(options))
        elif kind == LAYERS:
            names = list(_layers(options))
        else:
            names = [period.name for period in checked_periods(options.periods)]
        if len(names) > MAX_FIELDS:
            raise InputError(
                f"One run maps at most {MAX_FIELDS} {kind}, not {len(names)}. Give fewer, or "
                "divide them among several runs."
            )
        _refuse_options_for_one_field(options, kind)
        return cls(options, kind, _thresholds(options, kind, names))

    @property
    def thicknesses(self) -> dict[str, float]:
        """The thickness of each layer in metres."""
        return {name: bottom - top for name, (top, bottom) in _layers(self.options).items()}

    @property
    def tags(self) -> dict[str, str]:
        """For each field, the end of its files' names, which differ even on Windows."""
        plain = (re.sub(r"(?<=\d)\.\.(?=\d)", "_to_", name) for name in self.thresholds)
        tags = [re.sub(r"[^\w.-]+", "_", name).strip("._")[:40] for name in plain]
        if len({"", ANY, *map(fold, tags)}) < len(tags) + 2:
            tags = [f"{number}_{tag}".rstrip("_") for number, tag in enumerate(tags, 1)]
        return dict(zip(self.thresholds, tags, strict=True))

    def read(self, reader: SampleReader) -> FieldSamples:
        """Read the samples of each field."""
        options = self.options
        path, value = options.samples, str(options.value)
        if self.kind == LAYERS:
            return read_layers(path, value, reader, options.depth or (), _layers(options))
        if self.kind == PERIODS:
            return read_periods(path, value, reader)
        readers = {
            name: (column, replace(reader, where=where))
            for name, (column, where) in _substances(options).items()
        }
        return read_substances(path, readers)


def _kind(options: MapOptions) -> str:
    asked = {
        SUBSTANCES: not isinstance(options.value, str),
        LAYERS: options.depth is not None or options.layers is not None,
        PERIODS: len(options.periods) > 1,
    }
    kind, *others = (kind for kind in asked if asked[kind])
    if others:
        remedies = ", or ".join(_ONE_AT_A_TIME[name] for name in (kind, *others))
        raise InputError(
            f"The options ask for several {' and '.join([kind, *others])}, but one run maps only "
            f"one of those. Give each run {remedies}."
        )
    return kind


def _layers(options: MapOptions) -> dict[str, tuple[float, float]]:
    if options.depth is None or options.layers is None:
        raise InputError(
            "--depth and --layers need each other, as in --depth top,bottom --layers 0,1,2,3."
        )
    if len(options.depth) not in (1, 2) or len(set(options.depth)) < len(options.depth):
        raise InputError(
            "--depth takes one column of depths, or two with the tops and the bottoms, not "
            f"{list(options.depth)!r}."
        )
    return checked_layers(options.layers)


def _substances(options: MapOptions) -> dict[str, tuple[str, dict[str, list[str]]]]:
    """The column of values and the conditions on the rows of each substance, by its name."""
    columns = [str(column) for column in options.value]
    where = checked_conditions(options.where)
    if not columns:
        raise InputError("value is empty. Name the column of measurements.")
    if len(set(columns)) == len(columns):
        _refuse_shared_columns(options)
        return {column: (column, where) for column in columns}
    # In a table with one row per result, the substances share a column and `where` names them.
    naming = [name for name, labels in where.items() if len(set(labels)) == len(columns)]
    if len(set(columns)) > 1 or not naming or len(where[naming[0]]) > len(columns):
        raise InputError(
            f"--value names a column more than once: {listing(columns)}. Give each substance its "
            "own column or, if they all share one, its own --where, as in --value result --where "
            "substance=Cd --threshold 0.8 --value result --where substance=Pb --threshold 50."
        )
    return {label: (columns[0], where | {naming[0]: [label]}) for label in where[naming[0]]}


def _refuse_shared_columns(options: MapOptions) -> None:
    flag = None if options.flag == "none" else options.flag
    for option, column in (("--flag", flag), ("--limit", options.limit)):
        if column is not None:
            raise InputError(
                f"{option} {column} would apply to all of {listing(options.value)}. Leave it out, "
                f"and name such columns after their substance, as in '{options.value[0]} "
                f"{option[2:]}', or write non-detects as in <0.5."
            )


def _refuse_options_for_one_field(options: MapOptions, kind: str) -> None:
    given = [
        flag_of(entry)
        for entry in fields(options)
        if entry.name in _ONE_FIELD_ONLY and getattr(options, entry.name) != entry.default
    ]
    if fold(options.variogram).endswith(".json"):
        given.append("--variogram with a file")
    if kind == SUBSTANCES and options.detection_limits not in ((), []):
        given.append("--detection-limit")
    if given:
        raise InputError(
            f"A map of {kind} does not take {listing(given)}. Leave that out, or map with "
            f"{_ONE_AT_A_TIME[kind]}."
        )


def _thresholds(options: MapOptions, kind: str, names: list[str]) -> dict[str, float]:
    given = options.thresholds
    thresholds: Sequence[float] = [given] if isinstance(given, int | float) else list(given)
    for threshold in thresholds:
        require_threshold(threshold)
    if kind == SUBSTANCES and len(thresholds) != len(names):
        raise InputError(
            f"The {len(names)} substances {listing(names)} need one --threshold each, in that "
            f"order, and not {len(thresholds)}."
        )
    if kind != SUBSTANCES and len(thresholds) != 1:
        raise InputError(
            f"A map of {kind} takes one --threshold, not {len(thresholds)}. Give each its own run."
        )
    each = thresholds if kind == SUBSTANCES else [thresholds[0]] * len(names)
    return dict(zip(names, map(float, each), strict=True))
