"""The samples of several fields, which are substances, depth layers or periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.names import remark
from geostat_assess.io.paths import PathLike
from geostat_assess.io.samples.depths import belong_to_layer, layer_means
from geostat_assess.io.samples.merging import merge_rows, with_well_locations
from geostat_assess.io.samples.periods import checked_periods
from geostat_assess.io.samples.reading import SampleReader
from geostat_assess.io.samples.sample_set import Samples
from geostat_assess.notes import Note, prefixed
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.trends import well_trends


@dataclass(frozen=True, eq=False)
class FieldSamples:
    """The rows of one table, divided among several fields.

    Attributes
    ----------
    rows : Samples
        Each line that any field uses, with the notes of all fields. With several substances, a
        line has the value of the first substance measured in it, and is censored if any of them is.
    fields : dict
        The `Samples` of each field, by its name.
    details : DataFrame
        For each line of `rows`, the number of its well or location (``group``), and its ``well``,
        ``date``, ``top`` and ``bottom`` if those were read.
    """

    rows: Samples
    fields: dict[str, Samples]
    details: pd.DataFrame

    def placed_as(self, rows: Samples) -> "FieldSamples":
        """The same fields, with the coordinates and covariates that `rows` has for their lines."""
        fields = {}
        for name, own in self.fields.items():
            kept = own.take(np.flatnonzero(own.X.index.isin(rows.X.index)))
            if kept.y.empty:
                raise InputError(f"{rows.source}: the covariates cover no sample of {name}.")
            fields[name] = replace(kept, X=rows.X.loc[kept.X.index], crs=rows.crs)
        return FieldSamples(rows, fields, self.details.loc[rows.X.index])

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The X, Y, ``censored`` and ``above`` of a joint model, with a column for each field.

        Their index is the line in the file, which the model's notes quote.
        """
        fields = self.fields.items()
        Y = pd.DataFrame({name: own.y for name, own in fields})
        censored = pd.DataFrame(
            {name: pd.Series(own.censored, own.y.index) for name, own in fields}
        )
        above = pd.DataFrame({name: pd.Series(own.above, own.y.index) for name, own in fields})
        return self.rows.X.loc[Y.index], Y, censored.eq(True), above.eq(True)

    def trends(self, merge: str | None, level: float) -> pd.DataFrame:
        """A row for each well, with the trend of its yearly values under the rule `merge`."""
        groups = self.details["group"]
        dates = self.details["date"]
        by_year = self.details.groupby([groups, dates.dt.year]).ngroup().to_numpy()
        yearly = merge_rows(self.rows, by_year, merge, dates)
        lines = yearly.X.index
        results = Intervals.of(yearly.y.to_numpy(), yearly.censored, yearly.above)
        years = dates[lines].dt.year.to_numpy()
        trends = well_trends(groups[lines].to_numpy(), years, results, level)
        wells = self.rows.X[["x", "y"]].assign(name=self.rows.names)[["name", "x", "y"]]
        wells = wells.assign(line=wells.index).groupby(groups).first()
        named = wells["name"].fillna("") != ""
        wells["name"] = wells["name"].where(named, "line " + wells.pop("line").astype(str))
        return wells.join(trends).reset_index(drop=True)


def read_substances(
    path: PathLike, readers: Mapping[str, tuple[str, SampleReader]]
) -> FieldSamples:
    """Read each substance from its column of values, with its own reader."""
    fields, unmerged, wells = {}, [], []
    crs = None
    for name, (value, reader) in readers.items():
        others = [column for column, _ in readers.values() if column != value]
        rows, details = replace(reader, other_values=others).rows(path, value, to_crs=crs)
        crs = rows.crs
        fields[name] = merge_rows(
            rows, details["group"].to_numpy(), reader.merge, details.get("date")
        )
        unmerged.append(rows)
        wells.append(details.filter(["well"]))
    rows = replace(_union(unmerged), notes=_notes_of(fields))
    details = pd.concat(wells)
    details = details[~details.index.duplicated()].loc[rows.X.index]
    placed, groups = with_well_locations(rows, details.get("well"))
    rows = replace(rows, X=placed.X)
    return FieldSamples(rows, fields, details.assign(group=groups)).placed_as(rows)


def read_periods(path: PathLike, value: str, reader: SampleReader) -> FieldSamples:
    """Read a field for each of the reader's periods. The merge rule applies within each."""
    rows, details = reader.rows(path, value)
    fields = {}
    for period in checked_periods(reader.periods):
        inside = np.flatnonzero(period.holds(details["date"]))
        if not len(inside):
            raise InputError(f"{rows.source}: no row of {period.name} has a value and coordinates.")
        own = details.iloc[inside]
        groups = pd.factorize(own["group"])[0]
        samples = replace(rows.take(inside), notes=[])
        fields[period.name] = merge_rows(samples, groups, reader.merge, own["date"])
    return FieldSamples(replace(rows, notes=rows.notes + _notes_of(fields)), fields, details)


def read_layers(
    path: PathLike,
    value: str,
    reader: SampleReader,
    depth: Sequence[str],
    layers: Mapping[str, tuple[float, float]],
) -> FieldSamples:
    """Read a field for each of the `layers`, whose tops and bottoms are in metres."""
    rows, details = reader.rows(path, value, depth=depth)
    samples = replace(rows, notes=[])
    picks_one = reader.merge in ("median", "maximum")
    cores = details.groupby(["group", "top", "bottom"]).ngroup().to_numpy()
    if not picks_one:
        samples = merge_rows(samples, cores, reader.merge, details.get("date"))
    own = details.loc[samples.X.index]
    fields = {}
    spans = np.zeros(len(own), dtype=int)
    for name, (top, bottom) in layers.items():
        belongs = belong_to_layer(own, top, bottom, deepest=name == [*layers][-1])
        _require_sampled(name, top, bottom, own[belongs], details, rows.source)
        spans += belongs & (own["bottom"] - own["top"] >= 2 * (bottom - top) - 1e-9).to_numpy()
        if picks_one:
            groups = pd.factorize(own["group"][belongs])[0]
            inside = samples.take(np.flatnonzero(belongs))
            fields[name] = merge_rows(inside, groups, reader.merge, None)
        else:
            fields[name] = layer_means(replace(samples, notes=[]), own, top, bottom, belongs)
    used = np.concatenate([_lines_behind(field) for field in fields.values()])
    outside = ~np.isin(cores, cores[details.index.isin(used)])
    notes = rows.notes + samples.notes + _notes_of(fields) + _long_sample_notes(spans > 0)
    notes += remark("Rows outside the layers were not read", pd.Series(outside, details.index))
    rows = rows.take(np.flatnonzero(~outside))
    rows = replace(rows, notes=notes, n_read=rows.n_read - int(outside.sum()))
    return FieldSamples(rows, fields, details[~outside])


def _require_sampled(
    name: str, top: float, bottom: float, inside: pd.DataFrame, depths: pd.DataFrame, source: str
) -> None:
    """Refuse a layer without samples, or one that reaches far beyond all sampled intervals."""
    shallowest, deepest = depths["top"].min(), depths["bottom"].max()
    reached = min(bottom, deepest) - max(top, shallowest)
    are_intervals = (depths["bottom"] > depths["top"]).all()
    if inside.empty or (are_intervals and 2 * reached < bottom - top - 1e-9):
        fault = "no sample lies in" if inside.empty else "the samples reach less than half of"
        raise InputError(
            f"{source}: {fault} the layer {name}. They lie from {shallowest:g} to {deepest:g} m "
            "deep. Give --layers that fit them, in metres."
        )


def _long_sample_notes(long: np.ndarray) -> list[str]:
    if not long.any():
        return []
    text = (
        f"{long.sum():,} of {len(long):,} samples are at least twice as long as a layer. Their "
        "mixed value stands for each layer that they cross, which hides differences between layers."
    )
    return [Note(text, "long samples", caution=bool(long.mean() > 0.2))]


def _lines_behind(samples: Samples) -> pd.Index:
    return samples.X.index if samples.merged_into is None else samples.merged_into.index


def _notes_of(fields: Mapping[str, Samples]) -> list[str]:
    """The notes of all fields. A note gets its field's name unless all fields share it."""
    shared = set.intersection(*(set(own.notes) for own in fields.values()))
    notes = [
        note if note in shared else prefixed(f"{name}: ", note)
        for name, own in fields.items()
        for note in own.notes
    ]
    return list(dict.fromkeys(notes))


def _union(parts: Sequence[Samples]) -> Samples:
    """Every line that is used in one of the `parts`. The others count as left out."""
    X = pd.concat([part.X for part in parts])
    stacked = replace(
        parts[0],
        X=X,
        y=pd.concat([part.y for part in parts]),
        censored=X.index.isin(np.concatenate([part.X.index[part.censored] for part in parts])),
        above=np.concatenate([part.above for part in parts]),
        extra=X[[]],
    )
    rows = stacked.take(np.unique(X.index, return_index=True)[1])
    if named := [part.names for part in parts if part.names is not None]:
        names = pd.concat(named)
        rows = replace(rows, names=names[~names.index.duplicated()].reindex(rows.X.index))
    counted = set(X.index)
    left_out: dict[str, list[int]] = {}
    for part in parts:
        for reason, lines in part.left_out.items():
            if unused := set(lines) - counted:
                left_out[reason] = sorted([*left_out.get(reason, []), *unused])
                counted |= unused
    return replace(rows, left_out=left_out, n_read=len(counted))
