"""The samples of several fields: checked, put in order, and matched by location.

A site is a location at which any field was measured.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, TooLittleData, listing
from geostat_assess.notes import Note
from geostat_assess.samples.drift import Drift, DriftTerms
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.locations import Locations, find_points
from geostat_assess.samples.survey import Survey
from geostat_assess.samples.table import coordinates, in_row_order, numbers
from geostat_assess.solvers.whitening import Factorizer, Factorizers

MAX_FIELDS = 8
MAX_SITES = 20_000
MAX_UNKNOWN = 15_000


@dataclass(frozen=True)
class FieldSamples:
    """One field's samples, and where they lie among the sites."""

    name: str
    survey: Survey
    measured: np.ndarray  # the site of each location of the survey
    reach: np.ndarray  # the sites of this field and of all later ones, which tell about it too
    points: np.ndarray  # the coordinates of `reach`

    @cached_property
    def factorizers(self) -> Factorizers:
        """Keeps the search for neighbours among `points`, which all parameter sets share."""
        return Factorizers()

    @property
    def sparse_factorizer(self) -> Factorizer:
        """Factorises a covariance at `points` by Vecchia's approximation."""
        return self.factorizers.of(self.points, 0)

    @cached_property
    def own(self) -> np.ndarray:
        """The positions of the field's own locations in `reach`."""
        return self.reach.searchsorted(self.measured)

    @cached_property
    def certain(self) -> Intervals:
        """The bounds on the field's value in `reach`. There are none where it was not measured."""
        bounds = np.full((2, len(self.reach)), [[-np.inf], [np.inf]])
        bounds[:, self.own] = self.survey.intervals
        return Intervals(*bounds)


@dataclass(frozen=True)
class Sites:
    """The samples of all fields, with the best sampled field first."""

    fields: list[FieldSamples]
    points: np.ndarray  # (sites, 2)
    drift: Drift
    drift_matrix: np.ndarray  # (sites, terms)

    @classmethod
    def of(cls, surveys: dict[str, Survey], terms: DriftTerms | None) -> "Sites":
        """Match the surveys, which all take their rows from one table."""
        rows = np.unique(np.concatenate([survey.rows for survey in surveys.values()]))
        table = next(iter(surveys.values())).table.iloc[rows]
        locations = Locations.of(coordinates(table))
        if len(locations.points) > MAX_SITES:
            raise InputError(
                f"The fields were measured at {len(locations.points):,} locations; the limit of a "
                f"joint model is {MAX_SITES:,}. Divide the study area, or map each field alone."
            )
        fields: list[FieldSamples] = []
        reach = np.empty(0, dtype=int)
        for name in sorted(surveys, key=lambda name: (_information(surveys[name]), str(name)))[
            ::-1
        ]:
            measured = find_points(surveys[name].locations.points, locations.points)
            reach = np.union1d(reach, measured)
            fields.append(
                FieldSamples(name, surveys[name], measured, reach, locations.points[reach])
            )
        require_few_unknown(sum(int(np.sum(~field.certain.measured)) for field in fields))
        drift = Drift.fit(table, terms, locations)
        return cls(fields[::-1], locations.points, drift, locations.average(drift.matrix(table)))

    @property
    def names(self) -> list[str]:
        """The fields' names, in the order in which they are modelled."""
        return [field.name for field in self.fields]

    def usable_terms(self, field: FieldSamples) -> tuple[list[int], list[str]]:
        """The columns of the drift matrix that a field can use, besides the intercept, and notes.

        A categorical covariate is left out if the field has no sample in one of its categories.
        """
        table = field.survey.table_of()
        lacking = [
            name
            for name, levels in self.drift.levels.items()
            if len(np.unique(self.drift.codes(table[name]))) < len(levels)
        ]
        columns = [
            1 + position
            for position, term in enumerate(self.drift.terms)
            if not any(name in lacking for name, _ in term.factors)
        ]
        text = f"Left out of the drift, as some category has no sample: {listing(lacking)}."
        return columns, [Note(text, "unsampled category")] if lacking else []


def checked_surveys(table: pd.DataFrame, Y: Any, censored: Any, above: Any) -> dict[str, Survey]:
    """Check the arguments of `JointKriging.fit`, and return each field's survey in Y's order."""
    values = _by_field(table, Y, "Y")
    if not 1 <= values.shape[1] <= MAX_FIELDS:
        raise InputError(
            f"A joint model takes 1 to {MAX_FIELDS} fields, but Y has {values.shape[1]:,}. Choose "
            "among the substances, or merge some layers or periods."
        )
    flags = [_flags(table, values, *pair) for pair in ((censored, "censored"), (above, "above"))]
    shared = table.copy()
    surveys = {}
    for name in values.columns:
        rows = np.flatnonzero(values[name].notna())
        if not len(rows):
            raise TooLittleData(f"Y has no value of {name!r}. Leave that column out.")
        own = numbers(values[name].iloc[rows], f"Column {name!r} of Y")
        limits = (None if flag is None else flag[name].to_numpy()[rows] for flag in flags)
        try:
            surveys[name] = survey_of_rows(shared, rows, own, *limits)
        except InputError as error:
            raise about_field(name, error) from None
    return surveys


def survey_of_rows(
    table: pd.DataFrame, rows: np.ndarray, values: np.ndarray, censored: Any, above: Any
) -> Survey:
    """The survey of some rows of a table that all fields share."""
    return replace(
        Survey.checked(table.iloc[rows], values, censored, above), table=table, rows=rows
    )


def require_few_unknown(count: int) -> None:
    """Refuse more unknown values at the sites than can be drawn together in reasonable time."""
    if count > MAX_UNKNOWN:
        raise InputError(
            f"{count:,} values at the sampled locations are missing, tied or non-detects; the "
            f"limit of a joint model is {MAX_UNKNOWN:,}. Use fewer fields, or a smaller area."
        )


def survey_fields(survey: Survey) -> dict[str, Any]:
    """The arguments with which a subclass of `Survey` takes over a survey's samples."""
    return {name: getattr(survey, name) for name in Survey.__dataclass_fields__}


def about_field(name: str, error: InputError) -> InputError:
    """The error with the name of the field that caused it."""
    return type(error)(f"{name}: {error}")


def _information(survey: Survey) -> tuple[int, int]:
    """A key that sorts first the fields with most detections, and then those with most samples."""
    known = survey.intervals
    return -int(np.sum(~known.censored & ~known.above)), -len(known.low)


def _by_field(table: pd.DataFrame, values: Any, what: str) -> pd.DataFrame:
    """An argument with a column for each field, as a table with the row labels of X."""
    if isinstance(values, pd.DataFrame):
        in_row_order(table, values, what)
    elif np.ndim(values) != 2:
        raise InputError(
            f"{what} must be a table with a column for each field, not {type(values).__name__} "
            f"of shape {np.shape(values)}."
        )
    frame = pd.DataFrame(values)
    if len(frame) != len(table):
        raise InputError(f"X has {len(table):,} rows but {what} has {len(frame):,}.")
    if frame.columns.has_duplicates:
        repeated = listing(map(repr, frame.columns[frame.columns.duplicated()].unique()))
        raise InputError(f"{what} has several columns named {repeated}. Keep one of each.")
    return frame.set_axis(table.index)


def _flags(table: pd.DataFrame, values: pd.DataFrame, flags: Any, what: str) -> pd.DataFrame | None:
    """The argument `censored` or `above` with the columns of Y."""
    if flags is None:
        return None
    frame = _by_field(table, flags, what)
    if not isinstance(flags, pd.DataFrame) and frame.shape == values.shape:
        return frame.set_axis(values.columns, axis=1)
    if not isinstance(flags, pd.DataFrame) or not set(frame.columns) <= set(values.columns):
        raise InputError(
            f"{what} has the columns {listing(frame.columns)}, but Y has "
            f"{listing(values.columns)}. Give it a column for each field."
        )
    return frame.reindex(columns=values.columns, fill_value=False)
