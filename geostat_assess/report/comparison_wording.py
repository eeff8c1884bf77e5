"""What a comparison found, in sentences that its report and the screen share."""

from collections.abc import Sequence

from geostat_assess.models.catalog import MODEL_NAMES
from geostat_assess.report.comparison_results import ComparisonResults

_MOST_NAMED = 3
_KRIGING = ("auto", "ok", "ked", "rk", "okrf")
_SHORTER = {"okrf": "a blend of ordinary kriging and random forest"}


def in_words(model: str) -> str:
    """A model's name within a sentence, followed by its short name.

    >>> in_words("ked+rf")
    'a blend of kriging with external drift and random forest (ked+rf)'
    """
    parts = [_plain_name(part.strip().lower()) for part in model.split("+")]
    return f"{'a blend of ' * (len(parts) > 1)}{' and '.join(parts)} ({model})"


def capitalized(model: str) -> str:
    """`in_words` for the start of a sentence or of a table's cell."""
    words = in_words(model)
    return words[0].upper() + words[1:]


def listed(models: Sequence[str], word: str = "and") -> str:
    """Several models within a sentence."""
    if len(models) > _MOST_NAMED:
        return f"{len(models)} other models ({', '.join(models)})"
    *others, last = map(in_words, models)
    return f"{', '.join(others)} {word} {last}" if others else last


def next_step(results: ComparisonResults) -> str:
    """Say which model the `map` command should get, and why if that is not the best one."""
    model = results.map_command.model
    step = f"Map the affected area with {in_words(model)}"
    step += (
        "." if model in _KRIGING else ". The command combines it with kriging, for the interval."
    )
    if model == results.best.strip().lower():
        return step
    ranked = [name.strip().lower() for name in results.map_error.scores["model"]]
    reason = "It is the best of those that do" if model in ranked else "It was not compared here"
    return f"The winner gives no area with an interval. {step} {reason}."


def command_remarks(results: ComparisonResults) -> list[str]:
    """What the user must know to run the `map` command."""
    remarks = ["Replace LIMIT with your limit."] * (results.threshold is None)
    if columns := results.map_command.columns:
        remarks.append(
            f"The command leaves out {', '.join(columns)}, which the comparison had only at the "
            "samples. The map may be worse for it, unless you add a raster with --covariate."
        )
    return remarks


def _plain_name(model: str) -> str:
    """The catalogue's name, without the remarks on covariates and in brackets."""
    name = _SHORTER.get(model) or MODEL_NAMES.get(model, model)
    for remark in (" (", " on the covariates", " of the covariates", ","):
        name = name.partition(remark)[0]
    return name[0].lower() + name[1:]
