"""Bring the content of a saved model from format 1 to format 2.

What was estimated stays as it is. Format 2 adds the rows that lie above their value, and stores
what is certain at each location, which format 1 worked out from the rows and the scores.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from geostat_assess.kriging.transforms import Transform
from geostat_assess.samples.replicates import Locations

Content = dict[str, Any]


def from_format_1(content: Content, as_transform: Callable[[Content], Transform]) -> Content:
    """The same model in format 2. `as_transform` reads a stored transform."""
    samples = content["samples"] | {"above": None}
    if "strata" in content:
        strata = {name: from_format_1(own, as_transform) for name, own in content["strata"].items()}
        return content | {"samples": samples, "strata": strata}
    field, *members = (
        own | _certain(samples, as_transform(own["transform"]).inverse(own["scores"]))
        for own in (content["field"], *content["members"])
    )
    return content | {"samples": samples, "field": field, "members": members}


def _certain(samples: Content, means: np.ndarray) -> Content:
    """A location had its mean, held between its exact rows, or else its highest detection limit."""
    locations = Locations.of(np.column_stack([samples["columns"][axis] for axis in "xy"]))
    values, censored = samples["values"], samples["censored"]
    exact = (samples["error_variance"] == 0) & ~censored
    lowest = locations.lowest(np.where(exact, values, np.inf))
    highest = -locations.lowest(np.where(exact, -values, np.inf))
    known, value = lowest <= highest, np.minimum(np.maximum(means, lowest), highest)
    limits = np.where(locations.total(~censored) == 0, -locations.lowest(-values), np.inf)
    return {"low": np.where(known, value, -np.inf), "high": np.where(known, value, limits)}
