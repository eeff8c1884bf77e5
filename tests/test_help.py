"""`help()` on any public name says what each argument means and what comes back."""

import dataclasses
import inspect
import re

import pytest

import geostat_assess as ga


def public_callables():
    """Each public function, class and method that is ours, by its name."""
    found = {name: getattr(ga, name) for name in ga.__all__ if callable(getattr(ga, name))}
    found |= {f"datasets.{name}": getattr(ga.datasets, name) for name in ga.datasets.__all__}
    methods = {}
    for owner in filter(inspect.isclass, found.values()):
        for name, method in inspect.getmembers(owner, inspect.isroutine):
            ours = getattr(method, "__module__", None) or ""
            if not name.startswith("_") and ours.startswith("geostat_assess"):
                methods.setdefault(method.__qualname__, method)
    return found, methods


NAMES, METHODS = public_callables()
EVERYTHING = NAMES | METHODS


def listed(text):
    """The names that a numpydoc docstring lists, each at the start of a line of its own."""
    lines = re.findall(r"^((?:\*{0,2}\w+, )*\*{0,2}\w+)(?: : .*)?$", text, flags=re.MULTILINE)
    return {name.lstrip("*") for line in lines for name in line.split(", ")}


@pytest.mark.parametrize("name", EVERYTHING)
def test_help_explains_every_argument(name):
    thing = EVERYTHING[name]
    text = inspect.getdoc(thing)
    assert text
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return
    arguments = set(inspect.signature(thing).parameters) - {"self", "cls"}
    assert not {name for name in arguments if not name.startswith("_")} - listed(text)


@pytest.mark.parametrize("name", [n for n, f in EVERYTHING.items() if not inspect.isclass(f)])
def test_help_says_what_comes_back(name):
    function = EVERYTHING[name]
    if inspect.signature(function).return_annotation not in (None, "None"):
        assert re.search(r"^(Returns|Yields)\n-+$", inspect.getdoc(function), flags=re.MULTILINE)


@pytest.mark.parametrize("name", NAMES)
def test_help_has_an_example_unless_it_is_of_a_result(name):
    thing = NAMES[name]
    is_result = dataclasses.is_dataclass(thing) and "Attributes\n---" in inspect.getdoc(thing)
    assert is_result or ">>>" in inspect.getdoc(thing)
