"""Declare commands' options for Typer with `takes`, and the options that commands share."""

import functools
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cudabox.api.calls import FileName
from cudabox.cli.invocation import Invocation
from cudabox.model.engines import ISOLATING_ENGINES
from cudabox.model.toolkit_sources import TOOLKIT_SOURCES

Command = Callable[..., int]

_DEFAULT_ENGINES = ", ".join(ISOLATING_ENGINES)
_SWITCHES = {
    "as_json": Option("--json", help="Print one JSON document."),
    "offline": Option("--offline", help="Download nothing."),
    "no_cache": Option("--no-cache", help="Run every step again. Toolchains stay."),
    "locked": Option("--locked", help="Fail if the lock file is missing or stale."),
    "fail_fast": Option("--fail-fast", help="Stop at the first unexpected result."),
    "require_gpu": Option("--require-gpu", help="Exit with 3 if a GPU step finds no GPU."),
}
_LISTS = {
    "cells": Option(
        "--cell", metavar="AXIS=VALUE,...", help="Only the cells that match. Repeat for more."
    ),
    "set": Option(metavar="AXIS=VALUE", help="Replace or add an axis. Repeat for more values."),
    "allow": Option(metavar="WHAT", help="Grant network, secrets, profiling, path, image or host."),
    "report": Option(
        metavar="FILE", help="Write a report: .xml (JUnit), .md, .html or .svg. Repeat for more."
    ),
}
_VALUES = {
    "recipe": Argument(metavar="RECIPE", help="The recipe's YAML file."),
    "step": Option(metavar="NAME", help="Stop before this step."),
    "engine": Option(
        metavar="NAME", help=f"proot, or by default the first that works of {_DEFAULT_ENGINES}."
    ),
    "toolkits": Option(metavar="SOURCE", help=f"{', '.join(TOOLKIT_SOURCES)}. By default, slim."),
    "image": Option(
        metavar="TEMPLATE", help="Other images than NVIDIA's. The tag may hold {cuda} and {os}."
    ),
    "gpus": Option(metavar="LIST", help="all, none, or the numbers or UUIDs of GPUs."),
    "jobs": Option(
        "--jobs", "-j", metavar="N", help="Steps at a time. By default, one for each core."
    ),
    "on": Option(metavar="WHERE", help="local (the default), or slurm for a cluster's nodes."),
    "out": Option(
        metavar="FOLDER", help="Where each run gets its folder. By default, .cudabox/runs."
    ),
}
# The type that Typer is given for each type of the API that it cannot parse.
_PARSED_AS: dict[object, Any] = {
    FileName: Path,
    FileName | None: Path | None,
    Sequence[str]: list[str] | None,
    Sequence[FileName]: list[Path] | None,
}


def shared(names: str) -> dict[str, Any]:
    """Return the declarations of these options, for `takes`."""
    known = _SWITCHES | _LISTS | _VALUES
    return {name: known[name] for name in names.split()}


def takes(
    function: Callable[..., object] | None = None, /, **declared: Any
) -> Callable[[Command], Command]:
    """Give a command these options and arguments, in this order.

    Each takes its type and default from the parameter of the same name, in the command or else in
    `function`, the API function that the command calls. A value for which the command has no
    parameter is passed in its first argument, an `Invocation`.
    """

    def decorated(command: Command) -> Command:
        _, *direct_names = signature(command).parameters
        by_name = {**signature(function or command).parameters, **signature(command).parameters}

        @functools.wraps(command)
        def invoke(**given: Any) -> int:
            arguments = {name: given.pop(name) for name in direct_names}
            return command(Invocation(**given), **arguments)

        parameters = [_parameter(name, each, by_name.get(name)) for name, each in declared.items()]
        if "context" in direct_names:  # Typer passes its context by this parameter
            parameters.append(by_name["context"].replace(kind=Parameter.KEYWORD_ONLY))
        invoke.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {}  # which typer would prefer to the signature's
        return invoke

    return decorated


def _parameter(name: str, declaration: Any, source: Parameter | None) -> Parameter:
    kind: Any
    if source:
        kind = _PARSED_AS.get(source.annotation, source.annotation)
        default = None if source.default == () else source.default
    elif name in _SWITCHES:
        kind, default = bool, False
    else:
        kind, default = (list[str] if name in _LISTS else str) | None, None
    annotation = Annotated[kind, declaration]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
