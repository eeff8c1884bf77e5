"""The result of `plan_samples`."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from geostat_assess.errors import require_choice
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.plotting.axes import with_unit
from geostat_assess.plotting.display import (
    area_text,
    area_unit,
    counted,
    in_unit,
    notebook_html,
    percent,
    rounded,
)
from geostat_assess.plotting.plans import mark_sites, plot_forecast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What the columns of the curve hold, in words that fit into a sentence.
MEASURES = {
    "misclassified_km2": "misclassified area",
    "misclassified_weight": "count on misclassified land",
    "width": "width of the share's interval",
    "zone_width": "mean width of the zones' intervals",
}
# The headline says that new samples help little if they lower the error by less than the first
# share, or by less than the second for each doubling of the samples.
_LITTLE = 0.05
_LITTLE_IF_DOUBLED = 0.12
_SETTLED = 0.001  # with less than this share of the area misclassified, no samples are needed


@dataclass(frozen=True, eq=False, repr=False)
class SamplingPlan:
    """Where to take new samples, and what they are expected to gain.

    Attributes
    ----------
    sites : DataFrame
        The sites, best first: ``x`` and ``y`` in the grid's CRS, the expected
        ``gain`` in the unit of the column `measure`, the present ``probability`` in the site's
        cell, and with `candidates` the ``name`` of the point or polygon.
    curve : DataFrame
        The errors to expect for each ``siting``, "planned" or "random", and number of samples
        ``added``: ``misclassified_km2`` by the area-true region, ``misclassified_weight`` if there
        are weights, the ``brier`` score, the ``width`` of the 90% interval of the whole area's
        share, and ``zone_width``, the mean of the zones' widths.
    zones : DataFrame
        Each ``zone`` with its present ``share`` and the ``width`` of its interval, and that width
        after all new samples: ``width_planned`` and ``width_random``. The first zone is "all".
    existing : DataFrame
        The sampled locations, most valuable first, under the labels of their first rows: ``x``,
        ``y`` and the ``loss``, the share by which the Brier score would rise without that one.
    present : Exceedance
        The map from the present samples.
    aim : "designation" or "zones"
        What the sites were chosen for.
    candidates : int
        The number of places at which a sample could be taken.
    notes : list of str
        What was decided automatically, and any cautions.

    Examples
    --------
    >>> plan = ga.plan_samples(model, grid, threshold=500, count=30)  # doctest: +SKIP
    >>> plan.sites.head(10).to_csv("first_ten.csv")  # doctest: +SKIP
    """

    sites: pd.DataFrame
    curve: pd.DataFrame
    zones: pd.DataFrame
    existing: pd.DataFrame
    present: Exceedance
    aim: str
    candidates: int
    notes: list[str]

    @property
    def measure(self) -> str:
        """The column of `curve` that the sites are meant to lower."""
        return aim_column(self.curve, self.aim)

    @property
    def fall(self) -> float:
        """The share by which all the sites together are expected to lower the `measure`."""
        now, planned, _ = self.outcomes(self.measure)
        return max(1 - planned / now, 0.0) if now else 0.0

    @property
    def reservation(self) -> str | None:
        """A sentence that says why the new samples will help little, or None if they will help."""
        count, sampled = len(self.sites), len(self.existing)
        misclassified = self.curve["misclassified_km2"].iloc[0]
        if misclassified < _SETTLED * self.present.areas["total_km2"].iloc[0]:
            return (
                "More samples will help little: the model leaves hardly any land in doubt. Hot "
                "spots that it knows nothing of are best sought with evenly spread samples."
            )
        if self.fall < _LITTLE_IF_DOUBLED * min(math.log2(1 + count / sampled), 1):
            if "name" in self.sites:  # The choice was confined to the user's candidates.
                return (
                    "Samples at these candidates will help little: they tell little about the "
                    "land in doubt. A plan without candidates shows whether other places do better."
                )
            return (
                "More samples will help little: a sample here tells little about the land in "
                "doubt, as when values differ greatly between close neighbours (a large nugget)."
            )
        if self.fall < _LITTLE:
            return (
                f"These samples will help little: they are few beside the {sampled:,} present ones."
            )
        return None

    @property
    def forecast(self) -> str:
        """What all the sites together are expected to gain, in words."""
        now, planned, random = in_words(self.outcomes(self.measure), self.measure)
        return (
            f"With {counted(len(self.sites), 'new sample')} as planned, the "
            f"{MEASURES[self.measure]} is expected to fall by {percent(self.fall)}, from {now} to "
            f"{planned}. Random sites would leave {random}."
        )

    @property
    def headline(self) -> str:
        """The `forecast`, after the `reservation` if there is one."""
        return " ".join(filter(None, [self.reservation, self.forecast]))

    def outcomes(self, measure: str) -> tuple[float, float, float]:
        """Read the two ends of the `curve`.

        Parameters
        ----------
        measure : str
            One of its columns, such as "misclassified_km2" or "width".

        Returns
        -------
        now, planned, random : float
            The present value, that with all the sites, and that with as many at random.
        """
        require_choice("measure", measure, self.curve.columns[2:])
        last = self.curve.groupby("siting")[measure].last()
        return self.curve[measure].iloc[0], last["planned"], last["random"]

    def plot(self, ax: "Axes | None" = None, unit: str | None = None) -> "Axes":
        """Map the sites and the present samples over the present probability.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        unit : str, optional
            The threshold's unit of measurement, such as "mg/kg", for the labels.

        Returns
        -------
        matplotlib Axes
        """
        ax = self.present.plot(ax, unit)
        mark_sites(self.sites[["x", "y"]].to_numpy(), self.existing[["x", "y"]].to_numpy(), ax)
        return ax

    def plot_curve(self, ax: "Axes | None" = None, measure: str | None = None) -> "Axes":
        """Draw an expected error against the number of new samples, planned and at random.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        measure : str, optional
            "misclassified_km2", "misclassified_weight", "width" or "zone_width". Default: the one
            that the sites are meant to lower.

        Returns
        -------
        matplotlib Axes
        """
        measure = measure or self.measure
        require_choice("measure", measure, [name for name in MEASURES if name in self.curve])
        errors = self.curve.pivot(index="added", columns="siting", values=measure)
        factor, unit = _unit_for(errors.iloc[0, 0], measure)
        return plot_forecast(factor * errors, with_unit(MEASURES[measure].capitalize(), unit), ax)

    def _repr_html_(self) -> str:
        return notebook_html(self.headline, self.sites, self.notes)

    def __repr__(self) -> str:
        return self.headline


def aim_column(curve: pd.DataFrame, aim: str) -> str:
    """The column of a plan's curve that an aim seeks to lower."""
    if aim == "zones":
        return "zone_width" if "zone_width" in curve else "width"
    return "misclassified_weight" if "misclassified_weight" in curve else "misclassified_km2"


def in_words(numbers: Collection[float], measure: str) -> list[str]:
    """Values from a column of a plan's curve, in the unit that suits the largest."""
    factor, unit = _unit_for(max(numbers), measure)
    if measure == "misclassified_km2":
        return [area_text(number, unit) for number in numbers]
    return [f"{rounded(round(factor * number, 4))} {unit}".strip() for number in numbers]


def _unit_for(number: float, measure: str) -> tuple[float, str]:
    """The conversion factor and the unit with which to show a value of a measure."""
    if measure == "misclassified_km2":
        return in_unit(1, area_unit(number)), area_unit(number)
    return (1, "") if measure == "misclassified_weight" else (100, "percentage points")
