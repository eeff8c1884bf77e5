"""The notes of hundreds of fits, in a few lines."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from geostat_assess.notes import as_note
from geostat_assess.validation.answers import Answers


def fit_notes(answers: Mapping[str, Answers], what: str) -> list[str]:
    """One line for each kind of note: which models made it, how often, and its commonest form."""
    kinds: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for name, own in answers.items():
        for note, count in sorted(own.notes.items()):
            kinds[as_note(note).kind][name][note] = count
    lines = []
    for by_model in kinds.values():
        often = [
            f"{name} ({min(own.total(), answers[name].count):,} of {answers[name].count:,} {what})"
            for name, own in by_model.items()
        ]
        forms: Counter[str] = sum(by_model.values(), Counter())
        example = ", for example" if len(forms) > 1 else ""
        lines.append(f"In fitting {', '.join(often)}{example}: {forms.most_common(1)[0][0]}")
    return lines
