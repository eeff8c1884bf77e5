"""The `compare` job: which model predicts best at the distances from the cells to the samples."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.errors import (
    InputError,
    require_choice,
    require_count,
    require_positive,
    require_threshold,
)
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import in_metres, metres_per_unit
from geostat_assess.io.paths import PathLike
from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.covariates import add_covariates
from geostat_assess.models.catalog import named_model
from geostat_assess.report.comparison_report import comparison_report, figure_files
from geostat_assess.report.comparison_results import ComparisonResults
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.table import name_rows
from geostat_assess.study.comparison_command import map_command
from geostat_assess.study.comparison_outputs import (
    file_names,
    summarize,
    write_results,
)
from geostat_assess.study.declaration import with_parameters
from geostat_assess.study.inputs import Inputs, KrigingOptions
from geostat_assess.study.job import start_job
from geostat_assess.study.options import ComparisonOptions
from geostat_assess.study.previews import preview_models
from geostat_assess.validation.distances import (
    prediction_distances,
    typical_cells,
    validation_distances,
)
from geostat_assess.validation.engine import REFITS
from geostat_assess.validation.holdout import HoldoutScores, score_holdout
from geostat_assess.validation.profiles import importance_profile
from geostat_assess.validation.ranking import ranking_score, with_probabilities

_DEFAULT_MODELS = ("nn", "lm", "gwr", "ok", "ked", "auto", "rf", "okrf")
_NEED_COVARIATES = ("gwr", "ked")


@dataclass(frozen=True, eq=False)
class ComparisonOutcome(ComparisonResults):
    """What a `ComparisonStudy` found. `summary` is the content of summary.json."""

    summary: dict[str, Any]
    folder: Path

    def plot(self, ax: Any = None) -> Any:
        """Draw each model's expected error over the map, and return the axes."""
        return self.map_error.plot(ax)

    def _repr_html_(self) -> str:
        return self.map_error._repr_html_()


@with_parameters
@dataclass(frozen=True, kw_only=True)
class ComparisonStudy(ComparisonOptions, Inputs):
    """Rank models by the error to expect on a map, as ``geostat-assess compare`` does.

    All arguments are given by keyword. They are the command's options, and distances are in
    metres. Nothing is read or written before `run`.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import tempfile, geostat_assess as ga
    >>> table = ga.datasets.meuse_files()["samples"]
    >>> with tempfile.TemporaryDirectory() as out:
    ...     options = dict(value="zinc", crs=28992, models=["nn", "idw"], folds=200, resolution=100)
    ...     ComparisonStudy(samples=table, out=out, report=False, **options).run().best
    'idw'
    """

    def run(self) -> ComparisonOutcome:
        """Check the options and the inputs, validate the models, and write the folder `out`.

        Returns
        -------
        ComparisonOutcome
            ``best`` names the model with the lowest expected error over the map. ``map_error``
            is the ranking, ``profile`` the error by distance, ``importance`` the importance by
            distance, and ``holdout`` the scores on any `test` samples. Distances are in metres.
            ``map_command.line`` is the command that maps with the best model that gives intervals.
            ``summary`` is the content of summary.json, and ``folder`` is where it lies.

        Raises
        ------
        InputError
            If an option or an input file cannot be used. Earlier results stay as they were.
        """
        options = self.kriging_options()
        self._check_options()
        with start_job(self, "compare", file_names(self.test is not None), figure_files()) as job:
            results = self._compute(options)
            write_results(job.folder, results)
            settings = {
                "unit": self.unit or results.samples.unit,
                "score_scale": self.score_scale,
                "threshold": self.threshold,
                "refit": self.refit,
                "seed": int(self.seed),
            }
            if self.report:
                results = replace(results, previews=preview_models(results, self.seed))
            summary = job.finish(summarize(results) | settings, partial(comparison_report, results))
        return ComparisonOutcome(**vars(results), summary=summary, folder=Path(self.out))

    def _check_options(self) -> None:
        require_choice("score_scale", self.score_scale, ("data", "log10"))
        require_choice("refit", self.refit, REFITS)
        require_count("repeats", self.repeats)
        for name in self.models or ():
            named_model(name, [])
        if self.max_distance is not None:
            require_positive("max_distance", self.max_distance, or_zero=True)
        if self.threshold is not None:
            require_threshold(self.threshold)
            if self.score_scale == "log10":
                require_positive("On the log10 scale, threshold", self.threshold)
        if self.weight and not self.test:
            raise InputError("--weight names a column of the --test file, which is not given.")

    def _compute(self, options: KrigingOptions) -> ComparisonResults:
        samples, grid = self.read_grid(self.read_samples(self.samples, self.columns, self.group))
        if (samples.censored | samples.above).all():
            raise InputError(
                f"Every result in {samples.source} is only a limit, so no prediction can be "
                "scored. To map them, use the map command."
            )
        test = self._read_test(self.test, grid) if self.test else None
        metres = metres_per_unit(grid)
        cells = in_metres(grid)
        X, y = self._on_scale(samples, metres)
        threshold = self.threshold
        label = self.label(samples)
        if self.score_scale == "log10":
            threshold = None if threshold is None else float(np.log10(threshold))
            label = f"log10 of {label}"
        models = self._models(X, options, threshold)
        groups = samples.extra[self.group] if self.group else None
        largest = self.max_distance
        if largest is None:
            largest = float(
                np.quantile(prediction_distances(X, typical_cells(Cells.of(cells))), 0.999)
            )
        shared: dict[str, Any] = {
            "threshold": threshold,
            "censored": samples.censored,
            "above": samples.above,
            "seed": self.seed,
        }
        design: dict[str, Any] = {
            "folds": self.folds,
            "groups": groups,
            "refit": self.refit,
            "n_jobs": self.jobs,
        }
        importance = importance_profile(
            models, X, y, largest, repeats=self.repeats, **design, **shared
        )
        if threshold is not None:
            importance = replace(importance, errors=with_probabilities(importance.errors))
        values = Intervals.of(*map(np.asarray, (y, samples.censored, samples.above)))
        metric, reasons = ranking_score(values, threshold)
        matched = list(self.covariates) * self.match_covariates
        error = importance.errors.map_error(cells, matched, metric)
        error.notes.extend(reasons)
        holdout = self._score_test(models, X, y, test, metres, shared) if test else None
        distances = validation_distances(X, groups=groups)
        schemes = distances.groupby("scheme", sort=False)["distance"].mean()
        return ComparisonResults(
            label=label,
            samples=samples,
            grid=grid,
            X=X,
            y=y,
            threshold=threshold,
            models=models,
            max_distance=largest,
            importance=importance,
            map_error=error,
            schemes=schemes,
            holdout=holdout,
            test_samples=test,
            map_command=map_command(self, list(error.scores["model"])),
            previews=None,
        )

    def _score_test(
        self,
        models: dict[str, Any],
        X: Any,
        y: Any,
        test: Samples,
        metres: float,
        shared: dict[str, Any],
    ) -> HoldoutScores:
        weights = test.extra[self.weight] if self.weight else None
        data = (X, y, *self._on_scale(test, metres))
        holdout = score_holdout(
            models,
            *data,
            weights=weights,
            censored_test=test.censored,
            above_test=test.above,
            **shared,
        )
        holdout.notes.extend(f"Test samples: {note}" for note in test.notes)
        return holdout

    def _read_test(self, path: PathLike, grid: xr.Dataset) -> Samples:
        test = self.read_samples(path, self.columns, self.weight)
        classes = [name for name in self.categorical if name in self.covariates]
        return add_covariates(test, self.covariates, grid, categorical=classes)

    def _on_scale(self, samples: Samples, metres: float) -> tuple[Any, Any]:
        """The samples' table with its coordinates in metres, and their values on `score_scale`."""
        X = samples.X.assign(x=samples.X["x"] * metres, y=samples.X["y"] * metres)
        if self.score_scale == "data":
            return X, samples.y
        if (samples.y <= 0).any():
            rows = name_rows(samples.y.index, (samples.y <= 0).to_numpy())
            raise InputError(
                f"{samples.source}, {rows}: log10 needs values above 0. Leave out --score-scale."
            )
        return X, np.log10(samples.y)

    def _models(self, X: Any, options: KrigingOptions, threshold: float | None) -> dict[str, Any]:
        if self.score_scale == "log10" and options.transform == "auto":
            options = replace(options, transform="none")
        usual = [name for name in _DEFAULT_MODELS if X.shape[1] > 2 or name not in _NEED_COVARIATES]
        shared: dict[str, Any] = {
            "kriging": options.in_units_of(1.0),
            "drift": self.drift,
            "threshold": threshold,
            "seed": self.seed,
        }
        return {name: named_model(name, X, **shared) for name in self.models or usual}
