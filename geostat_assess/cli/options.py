"""Build a command's options from the fields that `study/options.py` declares.

An option that is not given is not passed on, so the defaults are the study's own.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, fields
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer.core import TyperCommand

from geostat_assess.study.declaration import alternatives, declared, flag_of, is_path, is_required
from geostat_assess.study.options import RUN

SCHEDULER_HELP = "A Dask cluster to share the work with."


class StrictCommand(TyperCommand):
    """A command that refuses an option given twice, of which only the last would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(args=list(args))[2])
        for option, count in given.items():
            if count > 1 and not option.multiple and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[0]} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


class ExplainCommand(StrictCommand):
    """A command that also takes ``--group NAME=GLOB`` and ``--hold-out``, as version 0.1 did."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        renamed = []
        for word, following in zip_longest(args, args[1:], fillvalue=""):
            flag, sign, value = word.partition("=")
            if flag == "--group" and "=" in (value if sign else following):
                flag = "--components"
            elif flag == "--hold-out":
                flag = "--group"
            renamed.append(flag + sign + value)
        return super().parse_args(ctx, renamed)


def with_options(
    study: Any, panels: Sequence[str], moved: Mapping[str, str] | None = None
) -> Callable[[Any], Any]:
    """Give a command of ``**options`` the options of a `study`, and ``--scheduler``.

    The command offers the options of these `panels`, in that order. `moved` adds single options
    of other panels: it maps the name of each to the panel that lists it.
    """
    parameters = []
    for panel in panels:
        own = [entry for entry in fields(study) if declared(entry).panel == panel]
        guests = [entry for entry in fields(study) if (moved or {}).get(entry.name) == panel]
        parameters += [_parameter(entry, panel) for entry in own + guests]
    # The cluster is not a field of the study, for it has no bearing on the results.
    scheduler = _typer_option("--scheduler", "ADDRESS", SCHEDULER_HELP, RUN)
    after_jobs = [parameter.name for parameter in parameters].index("jobs") + 1
    parameters.insert(after_jobs, _keyword("scheduler", Annotated[str, scheduler]))

    def decorate(command: Any) -> Any:
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def study_arguments(study: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Turn the options that a command was given into the arguments of its `study`."""
    arguments = {}
    for entry in fields(study):
        value = options.get(entry.name)
        if value is not None and value != []:
            parse = declared(entry).parse
            arguments[entry.name] = parse(flag_of(entry), value) if parse else value
    return arguments


def _parameter(entry: Field[Any], panel: str) -> inspect.Parameter:
    option = declared(entry)
    if entry.name == "samples":
        info = typer.Argument(help=option.help)
    else:
        info = _typer_option(flag_of(entry), option.metavar, option.help, panel)
    return _keyword(entry.name, Annotated[_typer_type(entry), info], is_required(entry))


def _typer_option(flag: str, metavar: str, text: str, panel: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _keyword(name: str, annotation: Any, required: bool = False) -> inspect.Parameter:
    default = inspect.Parameter.empty if required else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _typer_type(entry: Field[Any]) -> Any:
    """The type as which Typer reads a field. Lists and dicts become repeatable options."""
    if is_path(entry):
        return Path
    kind, *others = alternatives(entry.type)
    if others == [Sequence[kind]]:  # type: ignore[valid-type]
        return list[str]
    if declared(entry).text or others or kind is Any:
        return str
    if get_origin(kind) is Mapping:
        return list[str]
    if get_origin(kind) is Sequence:
        return list[float] if get_args(kind) == (float,) else list[str]
    return kind
