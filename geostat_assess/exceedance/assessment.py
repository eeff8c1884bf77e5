"""From a model to the results: probabilities, then realisations, then regions and tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.areas import area_table, mean_columns, with_what_samples_missed
from geostat_assess.exceedance.chances import PointChances, block_chances
from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.layout import Layout
from geostat_assess.exceedance.region_rules import Ranking
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.tally import Draws, Tally, shifted, tally, tally_coarsely
from geostat_assess.exceedance.tiled_means import tally_by_tile
from geostat_assess.model.random_field import RandomField
from geostat_assess.notes import Note, prefixed

_FEW_REALIZATIONS = 100
_TAIL_REALIZATIONS = 10
_MANY_UNDECIDED = 0.05  # share of the locations


@dataclass(frozen=True)
class Assessment:
    """The probabilities of each limit, and the sums over each realisation."""

    layout: Layout
    level: float
    probabilities: np.ndarray  # (limits, cells or polygons)
    tallies: list[Tally]
    means: np.ndarray  # (realisations, zones)
    blocks: pd.DataFrame | None
    notes: list[str]
    maps: xr.Dataset | None = None

    def result(
        self, position: int, model: RandomField, limit: Limit, region: str, max_share: float | None
    ) -> Exceedance:
        """The result for the limit at `position`, with any cautions about the model's samples."""
        support = self.layout.support
        probability = self.probabilities[position]
        amounts, extremes = self.tallies[position]
        ranking = Ranking(support, probability, extremes, self.level)
        designated = ranking.region(region)
        drawn, missed = with_what_samples_missed(amounts, self.layout, probability, model, limit)
        areas = area_table(
            self.layout, probability, designated.inside, drawn, self.level, max_share
        )
        areas.insert(0, "threshold", float(limit.threshold))
        prefix = f"{limit.side.capitalize()} {limit.threshold:g}: "
        notes = self.layout.notes + self.notes + [prefixed(prefix, n) for n in designated.notes]
        notes += threshold_notes(model, limit.threshold, len(drawn[0]), self.level) + missed
        return Exceedance(
            threshold=limit.threshold,
            probability=support.raster(probability, "probability"),
            designated=designated,
            areas=areas.assign(**mean_columns(self.means, self.level)),
            share_draws=drawn[0, :, 0] / support.sizes.sum(),
            level=self.level,
            model=model,
            notes=notes,
            support=support.name,
            blocks=None if self.blocks is None else self.blocks.assign(probability=probability),
            ranking=ranking,
            caveat=undecided_caveat(model, limit),
            below=limit.below,
            max_share=max_share,
            applicable=self.layout.applicable,
            maps=self.maps,
            area_draws=drawn[0] * support.cell_km2,
        )


def assess(
    model: RandomField,
    layout: Layout,
    limits: list[Limit],
    draws: Draws,
    level: float,
    with_means: bool = True,
    chances: PointChances | None = None,
    with_maps: bool = False,
) -> Assessment:
    """Compute the probabilities on the support, and add up each realisation.

    `chances` computes the probabilities at points, if the limits are events of several fields.
    `with_maps` asks for the mean and sd too. They are left out if they would need a second kriging.
    """
    # Draw the parameter sets now, or else every worker of a cluster would draw them again.
    model.count_parameter_sets()
    support = layout.support
    chances = chances or PointChances(limits, draws.n_jobs)
    blocks = maps = None
    with_maps = with_maps and not model.predicts_at_fitted_parameters
    if layout.coarse is not None:
        return _assess_coarsely(model, layout, chances, draws, level, with_means, with_maps)
    if support.points_per_cell > 1:
        probabilities, maps = chances.of_divided_cells(model, support, with_maps)
    elif support.name == "point":
        probabilities, maps = _at_cells(model, layout, chances, with_maps)
    else:
        probabilities, blocks = block_chances(model, support, limits, draws, level)
    if blocks is not None and support.tiled_side:
        cell_means = blocks["mean"].to_numpy()
        tallies, means = tally_by_tile(model, layout, limits, probabilities, cell_means, draws)
    else:
        tallies, means = tally(model, layout, limits, probabilities, draws, with_means)
    return Assessment(layout, level, probabilities, tallies, means, blocks, [], maps)


def _assess_coarsely(
    model: RandomField,
    layout: Layout,
    chances: PointChances,
    draws: Draws,
    level: float,
    with_means: bool,
    with_maps: bool,
) -> Assessment:
    """Compute the probabilities in every cell, but simulate on the coarse grid only."""
    coarse = layout.coarse
    assert coarse is not None
    # This fills the model's caches. If they changed later, a cluster would be sent the model twice.
    chances, notes = chances.cheapest(model, coarse.targets.table)
    # Simulating first frees its working memory before the probabilities are allocated.
    drawn, means = tally_coarsely(model, layout, chances.limits, draws, with_means)
    probabilities, maps = _at_cells(model, layout, chances, with_maps)
    rough = chances(model, coarse.targets.table)
    each = zip(drawn, probabilities, rough, strict=True)
    tallies = [shifted(amounts, layout, exact, approximate) for amounts, exact, approximate in each]
    return Assessment(
        layout, level, probabilities, tallies, means, None, [coarse.note, *notes], maps
    )


def _at_cells(
    model: RandomField, layout: Layout, chances: PointChances, with_maps: bool
) -> tuple[np.ndarray, xr.Dataset | None]:
    if with_maps:
        return chances.with_maps(model, layout.support.cells)
    return chances.of_cells(model, layout.support.cells), None


def zone_means(model: RandomField, layout: Layout, draws: Draws) -> np.ndarray:
    """Simulate the (realisations, zones) means alone."""
    if layout.coarse is None:
        return tally(model, layout, [], [], draws)[1]
    return tally_coarsely(model, layout, [], draws)[1]


def undecided_caveat(model: RandomField, limit: Limit) -> str | None:
    """A warning for the area if, at many locations, a laboratory's limit hides the side."""
    known = model.survey_.intervals
    undecided = np.isnan(limit.observed(known))
    if undecided.mean() < _MANY_UNDECIDED:
        return None
    below = (undecided & known.above).sum() < undecided.sum() / 2
    where = "below the detection limit" if below else "above the highest measurable value"
    return (
        f"The threshold lies {where} at {undecided.sum():,} of {len(undecided):,} locations, so "
        "the samples cannot settle the area. The interval spans what they allow, and the estimate "
        "is only a guess within it."
    )


def threshold_notes(
    model: RandomField, threshold: float, realizations: int, level: float
) -> list[str]:
    """Warn of a threshold outside the range of the samples, and of too few realisations."""
    notes: list[str] = []
    values = model.survey_.intervals.values
    if not values.min() <= threshold <= values.max():
        notes.append(
            Note(
                f"The threshold {threshold:g} lies beyond every sample ({values.min():g} to "
                f"{values.max():g}), so its probabilities are extrapolated from the model's tail.",
                "extrapolated threshold",
                caution=True,
            )
        )
    enough = max(_FEW_REALIZATIONS, round(_TAIL_REALIZATIONS / (1 - level)))
    if realizations < enough:
        notes.append(
            Note(
                f"An interval from {realizations} realisation(s) is unsteady and too narrow, and "
                f"the credible regions are crude. Use {enough:,} or more.",
                "few realisations",
                caution=True,
            )
        )
    return notes
