"""Format numbers for reading, and show results as tables in a notebook."""

import math
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

import pandas as pd

_PER_KM2 = {"m²": 1e6, "ha": 100.0, "km²": 1.0}
_FEWEST_STEPS = 5  # An interval spans 5 to 50 steps of the last digit that is shown.


class Estimate(NamedTuple):
    """An estimate and its interval as text, rounded to what the interval supports."""

    number: str
    lower: str
    upper: str
    unit: str = ""

    @property
    def value(self) -> str:
        """The estimate with its unit."""
        return f"{self.number} {self.unit}".strip()

    @property
    def interval(self) -> str:
        """The interval with its unit."""
        return f"{self.lower} to {self.upper} {self.unit}".strip()

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


def estimate(value: float, lower: float, upper: float, unit: str | None = None) -> Estimate:
    """Round an estimate and its interval to two digits, or to more if the interval is narrow.

    >>> print(estimate(53_212, 50_871, 55_640, "people"))
    53,200 people (50,900 to 55,600 people)
    >>> print(estimate(186.4, 35.2, 651.7))
    190 (35 to 650)
    """
    # Digits far below those of the largest number would be noise.
    finest = _magnitude(max(abs(value), abs(lower), abs(upper))) - 3
    step = _magnitude((upper - lower) / _FEWEST_STEPS) if upper > lower else finest + 1
    number, low, high = (
        _to_power(x, max(min(step, _magnitude(x) - 1), finest)) for x in (value, lower, upper)
    )
    return Estimate(number, low, high, unit or "")


def count_estimate(value: float, lower: float, upper: float) -> Estimate:
    """Round a number of people or buildings and its interval, never to fractions.

    >>> print(count_estimate(3.4, 0, 11.6))
    3 (0 to 12)
    """
    return estimate(round(value), round(lower), round(upper))


def area_unit(km2: float) -> str:
    """The unit that suits an area: m² below 1 ha, ha below 10 km², and else km²."""
    return "m²" if km2 < 0.01 else "ha" if km2 < 10 else "km²"


def in_unit(km2: float, unit: str) -> float:
    """Convert an area from km² to "m²", "ha" or "km²"."""
    return km2 * _PER_KM2[unit]


def area_text(km2: float, unit: str | None = None, digits: int = 3) -> str:
    """Format an area that has no interval, by default in the unit that suits it.

    >>> area_text(0.00186), area_text(4.9648), area_text(357_114), area_text(1e-30)
    ('1,860 m²', '496 ha', '357,000 km²', '0 m²')
    """
    unit = unit or area_unit(km2)
    number = in_unit(km2, unit)
    finest = _magnitude(in_unit(1e-7, unit))
    return f"{_to_power(number, max(_magnitude(number) + 1 - digits, finest))} {unit}"


def area_estimate(km2: float, lower: float, upper: float, unit: str | None = None) -> Estimate:
    """Round an area and its interval, all given in km², by default in the unit that suits them.

    >>> print(area_estimate(0.000186, 0.000035, 0.000652))
    190 m² (35 to 650 m²)
    """
    unit = unit or area_unit(max(abs(km2), abs(lower), abs(upper)))
    value, low, high = (in_unit(round(float(x), 7), unit) for x in (km2, lower, upper))
    return estimate(value, low, high, unit)


def share_estimate(share: float, lower: float, upper: float) -> Estimate:
    """Round a share and its interval as percentages, without rounding any to 0% or 100%.

    >>> print(share_estimate(0.2184, 0.187, 0.251), share_estimate(0.0002, 0, 0.031))
    22% (19% to 25%) <0.1% (0% to 3.1%)
    """
    narrow = upper - lower < _FEWEST_STEPS / 100

    def spelled(x: float) -> str:
        if x in (0, 1) or not (narrow or x < 0.0995 or x > 0.99):
            return f"{x:.0%}"
        return percent(x)

    return Estimate(spelled(share), spelled(lower), spelled(upper))


def chance(probability: float) -> str:
    """Format a probability as a whole percentage, without claiming certainty.

    >>> chance(0.342), chance(1)
    ('34%', '>99%')
    """
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def counted(count: int, noun: str) -> str:
    """A count with its noun, which takes an s in the plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(number: float) -> str:
    """Format a number with three significant digits, or as a whole number from 100 upwards.

    >>> rounded(53210.4), rounded(1.2345)
    ('53,210', '1.23')
    """
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def percent(share: float) -> str:
    """Format a share as a percentage, without rounding it to 0% or 100%.

    >>> percent(0.2184), percent(0.0002), percent(0)
    ('21.8%', '<0.1%', '0.0%')
    """
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def quantity(number: float, unit: str | None) -> str:
    """Format a number that the user gave, such as a threshold, with its unit if known."""
    return f"{number:g} {unit}" if unit else f"{number:g}"


def notebook_html(title: str, table: pd.DataFrame, notes: Iterable[str] = ()) -> str:
    """Return a title, a table and the notes as HTML, for ``_repr_html_``."""
    rows = table.to_html(index=False, float_format=rounded, na_rep="", max_rows=30, border=0)
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return f"<div><p><b>{escape(title)}</b></p>{rows}{items and f'<ul>{items}</ul>'}</div>"


def _magnitude(number: float) -> int:
    """The power of ten of a number's first digit."""
    return math.floor(math.log10(abs(number)) + 1e-9) if number else 0


def _to_power(number: float, power: int) -> str:
    """Round to a multiple of a power of ten, and drop any zeros that end the decimals."""
    text = f"{round(float(number), -power) + 0.0:,.{max(-power, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
