"""Cross-validate the probabilities of all fields of a joint model, with refits that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geostat_assess.errors import InputError
from geostat_assess.exceedance.self_check import SelfCheck, check_probabilities
from geostat_assess.joint.mapping import checked_joint_limits
from geostat_assess.models.cokriging.model import JointKriging, Marginal
from geostat_assess.models.cokriging.sites import survey_fields
from geostat_assess.parallel import parallel_map
from geostat_assess.samples.survey import PARTS, Survey, split_into_parts


def check_joint_probabilities(
    model: JointKriging,
    thresholds: Mapping[str, float] | float,
    below: bool | Sequence[str] = False,
    n_jobs: int | None = None,
) -> dict[str, SelfCheck]:
    """Run `check_probabilities` for each field, with the arguments of `map_joint_exceedance`.

    A fifth of the locations is held out at a time, with the samples of all fields there.
    """
    limits = checked_joint_limits(model, thresholds, below)
    fields = [model.sites_.fields[position] for position in model.positions(list(limits))]
    part_of_site = split_into_parts(np.arange(len(model.locations_)), seed=2, count=PARTS)
    needed = max(len(field.survey.held_out_parts(seed=2)) for field in fields)
    held = [np.flatnonzero(part_of_site == part) for part in range(needed)]
    n_jobs = fields[0].survey.workers(model.n_jobs if n_jobs is None else n_jobs)
    options: dict[str, Any] = {"n_jobs": n_jobs, "label": "Self-check", "remote": True}
    refits = list(parallel_map(_refit, held, shared=(model,), **options))
    checks = {}
    for field, limit in zip(fields, limits.values(), strict=True):
        parts = part_of_site[field.measured[field.survey.locations.of_row]]
        prepared = _Prepared(model, field.name).with_refits(parts, refits)
        checks[field.name] = check_probabilities(
            prepared, [limit.threshold], False, n_jobs, below=limit.below
        )
    return checks


def _refit(model: JointKriging, held: np.ndarray) -> JointKriging | InputError:
    try:
        return model.without(held)
    except InputError as error:
        return error


@dataclass(frozen=True)
class _DividedSurvey(Survey):
    """A survey whose parts to hold out are given."""

    parts: list[np.ndarray]

    def held_out_parts(self, seed: int) -> list[np.ndarray]:
        return self.parts


class _Prepared(Marginal):
    """A field whose refits, one for each part of the locations, are already made."""

    def with_refits(self, parts: np.ndarray, refits: list[JointKriging | InputError]) -> Any:
        survey = self.remembered().survey_
        masks = [parts == part for part in range(len(refits)) if (parts == part).any()]
        self.survey_ = _DividedSurvey(**survey_fields(survey), parts=masks)
        self._parts = parts
        self._refits = refits
        return self

    def refitted(self, rows: np.ndarray) -> Any:
        refit = self._refits[np.delete(self._parts, rows)[0]]
        if isinstance(refit, InputError):
            raise refit
        return refit.marginal(self.field)
