"""The `explain` command."""

from typing import Any

from geostat_assess.cli.options import (
    GRID,
    RUN,
    TABLE,
    Option,
    Panels,
    named_values,
    study_arguments,
    with_options,
)
from geostat_assess.cli.progress import running
from geostat_assess.cli.screen import show_explanation

EXPLAIN: Panels = {
    "Explanation": {
        "model": Option(
            str,
            "NAME",
            "Any model of compare. For classes: lm, lda, rf, gb, gam, boost or ebm.",
            required=True,
        ),
        "groups": Option(
            list[str],
            "NAME=GLOB",
            "Correlated columns to read through their principal components. Commas separate "
            "patterns. Repeatable.",
            "--group",
        ),
        "columns": Option(
            list[str], "GLOB", "Features. Repeatable. Default: all usable columns.", "--column"
        ),
        "exclude": Option(list[str], "GLOB", "Columns to leave out. Repeatable."),
        **{name: GRID["Grid and area"][name] for name in ("covariates", "categorical")},
        "classes": Option(bool, "", "The value's numbers are codes of classes."),
        "hold_out": Option(str, "COLUMN", "Samples that share this label are held out together."),
        "repeats": Option(int, "N", "Permutations for importance. Default: 5."),
        "shapley_rows": Option(int, "N", "Samples that get Shapley values. Default: 100."),
    },
    "Kriging": GRID["Kriging"],
}


@with_options(TABLE, EXPLAIN, RUN)
def explain(**options: Any) -> None:
    """Show which features a model relies on, and how they act.

    Example: geostat-assess explain cells.csv --value crop --model rf --group "bands=b*" --out why
    """
    with running(options.pop("scheduler")):
        from geostat_assess.study.explanation import ExplanationStudy

        arguments = study_arguments(options)
        groups = named_values("--group", arguments.pop("groups", []), "'bands=b*'")
        patterns = {name: [p.strip() for p in text.split(",")] for name, text in groups.items()}
        outcome = ExplanationStudy(groups=patterns, **arguments).run()
    show_explanation(outcome)
