"""Point samples as the readers return them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import parse_crs
from geostat_assess.io.names import left_out_note, name_lines
from geostat_assess.io.spatial.crs import CRS_OPTION, Points, crs_name, move


@dataclass(frozen=True, eq=False)
class Samples:
    """Measurements at points, ready for a model's ``fit``.

    Attributes
    ----------
    X : DataFrame, shape (n, 2 + number of covariates)
        Projected coordinates ``x`` and ``y``, then the covariates. The index is the line number
        in the file.
    y : Series, shape (n,)
        The values, or the limit where a row is `censored` or `above`.
    censored : ndarray of bool, shape (n,)
        True for non-detects.
    crs : pyproj.CRS or None
        The CRS of `X`.
    notes : list of str
        What was assumed, converted or left out while reading.
    n_read : int
        The number of data rows in the file, used or not. With ``where``, only matching rows count.
    left_out : dict
        The line numbers of all unused rows, by reason.
    source_crs : pyproj.CRS or None
        The CRS in which the file's coordinates are written.
    source : str
        The path of the file, for use in messages.
    unit : str or None
        The unit of `y`, if the file has a row or a column of units.
    extra : DataFrame
        Further columns that are not covariates, with the index of `X`.
    merged_into : Series or None
        For each used line of the file, the index of the row of `X` into which it was merged.
        None if no rows were merged.
    above : ndarray of bool, shape (n,)
        True for rows that are only known to exceed their value, such as ``>100``.
    names : Series or None
        The name of the well or location in each used line of the file, if a column holds names.
    """

    X: pd.DataFrame
    y: pd.Series
    censored: np.ndarray
    crs: pyproj.CRS | None
    notes: list[str]
    n_read: int
    left_out: dict[str, list[int]] = field(default_factory=dict)
    source_crs: pyproj.CRS | None = None
    source: str = "the table"
    unit: str | None = None
    extra: pd.DataFrame = field(default_factory=pd.DataFrame)
    merged_into: pd.Series | None = None
    above: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=bool))
    names: pd.Series | None = None

    def __post_init__(self) -> None:
        if not len(self.above):
            object.__setattr__(self, "above", np.zeros(len(self.y), dtype=bool))

    @property
    def n_used(self) -> int:
        """The number of rows of the file that are used, counted before merging."""
        return len(self.y if self.merged_into is None else self.merged_into)

    @property
    def points(self) -> Points:
        """The coordinates as two arrays."""
        return self.X["x"].to_numpy(), self.X["y"].to_numpy()

    def to_crs(self, crs: Any) -> "Samples":
        """Transform the samples to another CRS.

        Parameters
        ----------
        crs : EPSG code or anything that pyproj reads
            A projected CRS.

        Returns
        -------
        Samples
            A copy with the coordinates in `crs`, in that CRS's unit of length.
        """
        target = parse_crs(crs)
        if not target.is_projected:
            raise InputError(
                f"{crs_name(target)} is not projected, so it measures no distances. Choose a "
                "projected CRS for the samples, or let read_samples choose one."
            )
        if self.crs is None:
            raise InputError(f"{self.source} has no CRS to start from. Give it with {CRS_OPTION}.")
        x, y = move(self.points, self.crs, target)
        if np.isnan(x).any():
            raise InputError(
                f"{self.source}, {name_lines(self.X.index[np.isnan(x)])}: the coordinates lie "
                f"outside {crs_name(target)}. Check them, their order and {CRS_OPTION}."
            )
        return replace(self, X=self.X.assign(x=x, y=y), crs=target)

    def take(self, positions: np.ndarray) -> "Samples":
        """Select some rows, without a note.

        Parameters
        ----------
        positions : ndarray of int
            The positions of the rows in `X`.

        Returns
        -------
        Samples
            Those rows, in that order.
        """
        X = self.X.iloc[positions]
        merged = self.merged_into
        return replace(
            self,
            X=X,
            y=self.y.iloc[positions],
            censored=self.censored[positions],
            above=self.above[positions],
            extra=self.extra.iloc[positions] if len(self.extra) else X[[]],
            merged_into=None if merged is None else merged[merged.isin(X.index)],
        )

    def leave_out(self, rows: np.ndarray, reason: str) -> "Samples":
        """Drop some rows, and record them in `left_out` and `notes`.

        Parameters
        ----------
        rows : ndarray of bool, shape (n,)
            True for the rows to leave out.
        reason : str
            Why they are dropped, worded to complete "2 rows have ...", such as "no depth".

        Returns
        -------
        Samples
            The remaining samples. The original object is not changed.
        """
        if not rows.any():
            return self
        lines = self.X.index[rows].tolist()
        if self.merged_into is not None:
            lines = self.merged_into.index[self.merged_into.isin(lines)].tolist()
        return replace(
            self.take(np.flatnonzero(~rows)),
            notes=[*self.notes, left_out_note(reason, lines)],
            left_out={**self.left_out, reason: sorted(self.left_out.get(reason, []) + lines)},
        )
