"""The `explain` job: what a model has learned from a table of samples."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from geostat_assess.errors import InputError, require_count
from geostat_assess.interpretation.components import PrincipalComponents
from geostat_assess.interpretation.explanation import Explanation, explain_model
from geostat_assess.io.samples.reading import Samples
from geostat_assess.models.catalog import CLASSIFIER_NAMES, named_classifier, named_model
from geostat_assess.report.explanation_report import explanation_report
from geostat_assess.study.declaration import with_parameters
from geostat_assess.study.explanation_columns import choose_columns, require_classes
from geostat_assess.study.inputs import Inputs, KrigingOptions
from geostat_assess.study.job import as_records, start_job, summary_head, write_table
from geostat_assess.study.options import ExplanationOptions

_TABLES = ("importance", "effects", "shapley", "terms", "loadings")


@dataclass(frozen=True, eq=False)
class ExplanationOutcome:
    """What an `ExplanationStudy` found. `summary` is the content of summary.json."""

    samples: Samples
    explanation: Explanation
    summary: dict[str, Any]
    folder: Path

    def plot(self, ax: Any = None) -> Any:
        """Draw the permutation importance of the features, and return the axes."""
        return self.explanation.importance.plot(ax)

    def _repr_html_(self) -> str:
        return self.explanation.importance._repr_html_()


@with_parameters
@dataclass(frozen=True, kw_only=True)
class ExplanationStudy(ExplanationOptions, Inputs):
    """Show which features a model relies on, and how, as ``geostat-assess explain`` does.

    All arguments are given by keyword. They are the command's options, and distances are in
    metres. The options of the grid matter only with `covariates`. Nothing is read or written
    before `run`.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import tempfile, geostat_assess as ga
    >>> table = ga.datasets.meuse_files()["samples"]
    >>> options = dict(value="zinc", model="lm", columns=["elev"], shapley_rows=0, report=False)
    >>> with tempfile.TemporaryDirectory() as out:
    ...     ExplanationStudy(samples=table, crs=28992, out=out, **options).run().summary["features"]
    ['x', 'y', 'elev']
    """

    def run(self) -> ExplanationOutcome:
        """Check the options and the inputs, fit and explain the model, and write the folder `out`.

        Returns
        -------
        ExplanationOutcome
            ``explanation`` is the `Explanation` of the model, which was fitted to ``samples``.
            ``summary`` is the content of summary.json, and ``folder`` is where it lies.

        Raises
        ------
        InputError
            If an option or an input file cannot be used. Earlier results stay as they were.
        """
        options = self.kriging_options()
        require_count("repeats", self.repeats)
        require_count("shapley_rows", self.shapley_rows, minimum=0)
        with start_job(self, "explain", [f"{name}.csv" for name in _TABLES]) as job:
            samples, classes = self._read()
            found = explain_model(
                self._model(samples, classes, options),
                samples.X,
                samples.y,
                space=PrincipalComponents(self.components) if self.components else None,
                groups=samples.extra[self.group] if self.group else None,
                censored=samples.censored,
                above=samples.above,
                repeats=self.repeats,
                shapley_rows=self.shapley_rows,
                seed=self.seed,
                n_jobs=self.jobs,
            )
            for name, table in _tables(found, samples).items():
                write_table(job.folder / f"{name}.csv", table)
            facts = summary_head(samples) | self._summary(found, samples)
            summary = job.finish(facts, partial(explanation_report, found, samples))
        return ExplanationOutcome(samples, found, summary, Path(self.out))

    def _read(self) -> tuple[Samples, bool]:
        """The samples, and whether their values are classes."""
        chosen = choose_columns(self, self.columns, self.exclude, [self.group])
        reader = replace(self, categorical=[*self.categorical, *chosen.categorical])
        classes = bool(self.classes or chosen.value_is_text)
        samples = reader.read_samples(self.samples, chosen.features, self.group, classes)
        if classes:
            require_classes(samples.y, samples.source)
        if self.covariates:
            samples = self.read_grid(samples)[0]
        return replace(samples, notes=chosen.notes + samples.notes), classes

    def _model(self, samples: Samples, classes: bool, options: KrigingOptions) -> Any:
        if classes:
            return named_classifier(self.model, seed=self.seed)
        if self.model == "lda":
            raise InputError(
                f"--model lda predicts classes, but {self.value!r} holds numbers. Add --classes if "
                f"they are codes. {', '.join(CLASSIFIER_NAMES)} can predict those."
            )
        metres = samples.crs.axis_info[0].unit_conversion_factor if samples.crs else 1.0
        kriging = options.in_units_of(metres)
        return named_model(self.model, samples.X, kriging=kriging, drift=self.drift, seed=self.seed)

    def _summary(self, found: Explanation, samples: Samples) -> dict[str, Any]:
        variance = getattr(found.space, "variance_", pd.DataFrame())
        return {
            "unit": self.unit or samples.unit,
            "model": self.model,
            "classes": list(getattr(found.model, "classes_", [])) or None,
            "features": list(samples.X.columns),
            "components": as_records(variance.reset_index(names="component")),
            "metric": found.importance.metric,
            "errors": as_records(found.importance.errors),
            "ranking": found.importance.ranking(),
            "important": found.importance.clearly_important(),
            "seed": int(self.seed),
            "notes": list(dict.fromkeys(samples.notes + found.notes)),
        }


def _tables(found: Explanation, samples: Samples) -> dict[str, pd.DataFrame]:
    effects = [
        curves.table.assign(kind=curves.kind) for curves in (found.effects, found.dependence)
    ]
    tables = {
        "importance": found.importance.scores,
        "effects": pd.concat(effects, ignore_index=True),
    }
    if found.shapley:
        shares = found.shapley.values.to_dataframe("shapley").reset_index()
        tables["shapley"] = shares.assign(line=samples.X.index[shares["sample"]])
    if found.terms:
        tables["terms"] = found.terms.table
    if found.space.inputs_:
        tables["loadings"] = found.space.loadings_.reset_index(names="feature")
    return tables
