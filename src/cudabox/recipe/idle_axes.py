"""An axis `python: [3.12, 3.13]` that chooses no Python would report a pass for both."""

import re
from collections.abc import Iterator

from cudabox.model.errors import UsageError
from cudabox.model.recipe import COMMAND_LINE, TOOLCHAIN_AXES, Entry, Recipe, axis_variable
from cudabox.model.supplies import name_of
from cudabox.model.versions import parse_version


def refuse_idle_axes(recipe: Recipe) -> None:
    """Refuse an axis of versions that is named after a tool or library, and that nothing reads."""
    for axis in (each for each in recipe.matrix.order if each not in TOOLCHAIN_AXES):
        values = recipe.matrix.values(axis)
        # A bare number is more often a switch, as in `nccl: [0, 1]`.
        versions = [e for e in values if "." in (e.text or "") and parse_version(e.text or "")]
        is_set = any(each.where == COMMAND_LINE for each in values)
        is_varied = is_set or len({each.text for each in values}) > 1
        name = re.sub(r"[-_]ver(sion)?$", "", axis.lower())
        name = "python" if name == "py" else name
        entries = _supplying(recipe, name)
        if not (versions and is_varied and entries) or _is_read(recipe, axis):
            continue
        if not any(each.when or "$" in each.text for each in entries if name_of(each.text) == name):
            key = "tools" if name == "python" else entries[0].key
            entry = f"{name}{'==' if key == 'pip' else '='}${axis_variable(axis)}"
            raise UsageError(
                f"the axis `{axis}` has no say in which {name} a cell gets",
                hint=f"write `{key}: [{entry}]`, or rename the axis if it means something else",
                where=entries[0].where,
            )


def _supplying(recipe: Recipe, name: str) -> list[Entry]:
    named = [e for e in recipe.entries if e.key != "packages" and name_of(e.text).lower() == name]
    return named or [e for e in recipe.entries if (e.key, name) == ("pip", "python")]


def _is_read(recipe: Recipe, axis: str) -> bool:
    use = re.compile(rf"\$\{{?{axis_variable(axis)}\b")
    conditions = (each for step in recipe.steps for each in step.when)
    return any(map(use.search, _texts(recipe))) or any(axis in e.patterns for e in conditions)


def _texts(recipe: Recipe) -> Iterator[str]:
    yield from (each.text for each in recipe.entries)
    for value in recipe.matrix.values("env"):
        yield from (each.template or "" for each in value.variables)
    for step in recipe.steps:
        yield from (step.run, step.directory, *(each.template or "" for each in step.env))
