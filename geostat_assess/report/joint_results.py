"""The results of a map of several substances, layers or periods, for its files and its report."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.self_check import SelfCheck
from geostat_assess.io.samples.fields import FieldSamples
from geostat_assess.joint.result import Change, JointExceedance
from geostat_assess.report.finding import Finding

SUBSTANCES, LAYERS, PERIODS = "substances", "layers", "periods"
ANY = "any"  # stands for all fields together, in tables and in the names of files
# Beyond this probability a change is called possible. The intervals' level makes it probable.
POSSIBLE = 0.7
CHANGE_COLOURS = {
    "probably improved": "#2166ac",
    "possibly improved": "#a6cee3",
    "no clear change": "#eeeeee",
    "possibly worsened": "#fdc58f",
    "probably worsened": "#c8500a",
}
_FIELD_COLOURS = [
    "#D55E00",
    "#0072B2",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#F0E442",
    "#555555",
]


@dataclass(frozen=True, eq=False)
class JointResults:
    """Everything that a map of several fields computes. The dicts are by the fields' names."""

    kind: str  # SUBSTANCES, LAYERS or PERIODS
    value: str  # the substance, or all of them with commas between
    samples: FieldSamples
    grid: xr.Dataset
    result: JointExceedance
    findings: dict[str, Finding]
    maps: dict[str, xr.Dataset]  # the predicted mean and standard deviation
    checks: dict[str, SelfCheck]
    correlations: pd.DataFrame
    models: pd.DataFrame  # a row per field, with its transform and its variogram in words
    thicknesses: dict[str, float]  # in metres; empty unless the fields are layers
    trends: pd.DataFrame | None  # of periods
    parcels: pd.DataFrame | None

    @property
    def last(self) -> Finding:
        """The last field. Layers and periods all share its limit and its unit."""
        return [*self.findings.values()][-1]

    @property
    def main(self) -> Exceedance:
        """The result to act on: that of the last period, or else where any field exceeds."""
        return self.last.result if self.kind == PERIODS else self.result

    @property
    def exceedances(self) -> dict[str, Exceedance]:
        """Each field's result, after that of "any" unless the fields are periods."""
        return ({} if self.kind == PERIODS else {ANY: self.result}) | self.result.fields

    @property
    def event(self) -> str:
        """What the `main` result counts as affected, in words that follow "land that has"."""
        if self.kind == SUBSTANCES:
            return f"at least one substance {self.result.side} its limit"
        when = "in some layer" if self.kind == LAYERS else f"in {spoken([*self.findings][-1])}"
        return f"{self.value} {self.last.limit} {when}"

    def areas(self) -> pd.DataFrame:
        """The table of areas.csv: a row per field and zone, with areas in km²."""
        return by_field({name: own.areas for name, own in self.exceedances.items()})

    def scores(self) -> pd.DataFrame:
        """The scores of the self-check, with a row per field."""
        return by_field({name: check.scores for name, check in self.checks.items()})

    def volumes(self) -> pd.DataFrame:
        """The table of volumes.csv: a row per zone for "all" layers, and then for each."""
        each = {name: {name: metres} for name, metres in self.thicknesses.items()}
        chosen = {"all": self.thicknesses} | each
        return by_field({name: self.result.volumes(layers) for name, layers in chosen.items()})

    def changes(self) -> pd.DataFrame:
        """The table of change.csv: from the first period to the last, and then step by step."""
        names = [*self.findings]
        pairs = dict.fromkeys([(names[0], names[-1]), *pairwise(names)])
        tables = {pair: self.result.change(*pair).areas for pair in pairs}
        return (
            pd.concat(tables, names=["before", "after"]).reset_index([0, 1]).reset_index(drop=True)
        )

    @cached_property
    def change(self) -> Change:
        """The change from the first period to the last."""
        return self.result.change()

    @property
    def probable(self) -> float:
        """The probability from which a change is called probable."""
        return max(self.result.level, POSSIBLE)

    @cached_property
    def change_classes(self) -> xr.DataArray:
        """Each cell's position in CHANGE_COLOURS, and 255 where it is not assessed."""
        improved, worsened = self.change.improved.values, self.change.worsened.values
        codes = np.full(improved.shape, 2, np.uint8)
        codes[improved >= POSSIBLE] = 1
        codes[improved >= self.probable] = 0
        codes[worsened >= POSSIBLE] = 3
        codes[worsened >= self.probable] = 4
        codes[np.isnan(improved)] = 255
        return self.change.improved.copy(data=codes)

    def change_shares(self) -> dict[str, float]:
        """The share of the assessed area in each class of change."""
        return _shares(self.change_classes, list(CHANGE_COLOURS))

    @cached_property
    def deciding(self) -> xr.DataArray:
        """The position of the field most likely to exceed, in the designated region; else 255."""
        codes = self.result.deciding
        return codes.copy(
            data=np.where(self.result.region.values == 1, codes.values, np.uint8(255))
        )

    def deciding_shares(self) -> dict[str, float]:
        """The share of the designated region that each field decides."""
        return _shares(self.deciding, list(self.findings))

    @property
    def colours(self) -> dict[str, str]:
        """A colour for each field."""
        return dict(zip(self.findings, _FIELD_COLOURS, strict=False))

    @cached_property
    def thickness(self) -> xr.DataArray:
        """The expected thickness that exceeds, in metres. Over all cells it gives the volume."""
        fields = self.result.fields
        total = sum(fields[name].probability.values * m for name, m in self.thicknesses.items())
        return self.result.probability.copy(data=total)


def by_field(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join the tables of several fields, whose names become the first column."""
    return pd.concat(tables, names=["field"]).reset_index(level=0).reset_index(drop=True)


def spoken(period: str) -> str:
    """A period as a sentence names it.

    >>> spoken("2016..2019"), spoken("2019-04..2019-09")
    ('2016–2019', '2019-04 to 2019-09')
    """
    return period.replace("..", " to " if "-" in period else "–")


def _shares(codes: xr.DataArray, names: list[str]) -> dict[str, float]:
    counts = np.array([np.count_nonzero(codes.values == code) for code in range(len(names))])
    return dict(zip(names, (counts / max(counts.sum(), 1)).tolist(), strict=True))
