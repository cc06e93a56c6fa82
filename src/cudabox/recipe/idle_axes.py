"""Refuse an axis such as `python: [3.12, 3.13]` if every cell would still get the same Python."""

import re
from collections.abc import Iterator

from cudabox.model.errors import UsageError
from cudabox.model.recipe import COMMAND_LINE, TOOLCHAIN_AXES, Entry, Recipe, Value, axis_variable
from cudabox.model.supplies import name_of
from cudabox.model.versions import parse_version


def refuse_idle_axes(recipe: Recipe) -> None:
    """Refuse an axis of versions that is named after a tool or library but never used."""
    for axis in recipe.matrix.order:
        if axis in TOOLCHAIN_AXES or not _varies_a_version(recipe.matrix.values(axis)):
            continue
        name = re.sub(r"[-_]ver(sion)?$", "", axis.lower())  # cmake_version means cmake
        name = "python" if name == "py" else name
        entries = _entries_that_supply(recipe, name)
        if not entries or _is_used(recipe, axis):
            continue
        named = [each for each in entries if name_of(each.text) == name]
        if not any(each.when or "$" in each.text for each in named):  # no entry varies by cell
            key = "tools" if name == "python" else entries[0].key
            entry = f"{name}{'==' if key == 'pip' else '='}${axis_variable(axis)}"
            raise UsageError(
                f"the axis `{axis}` has no say in which {name} a cell gets",
                hint=f"write `{key}: [{entry}]`, or rename the axis if it means something else",
                where=entries[0].where,
            )


def _varies_a_version(values: list[Value]) -> bool:
    texts = {value.text for value in values}
    is_varied = len(texts) > 1 or any(value.where == COMMAND_LINE for value in values)
    # A number with no dot is more often a switch, as in `nccl: [0, 1]`.
    return is_varied and any("." in text and parse_version(text) for text in texts if text)


def _entries_that_supply(recipe: Recipe, name: str) -> list[Entry]:
    entries = [entry for entry in recipe.entries if entry.key != "packages"]
    named = [entry for entry in entries if name_of(entry.text).lower() == name]
    if name == "python" and not named:  # `pip` brings a Python along
        return [entry for entry in entries if entry.key == "pip"]
    return named


def _is_used(recipe: Recipe, axis: str) -> bool:
    reference = re.compile(rf"\$\{{?{axis_variable(axis)}\b")
    in_when = {name for step in recipe.steps for each in step.when for name in each.patterns}
    return axis in in_when or any(map(reference.search, _expandable_texts(recipe)))


def _expandable_texts(recipe: Recipe) -> Iterator[str]:
    yield from (each.text for each in recipe.entries)
    for value in recipe.matrix.values("env"):
        yield from (each.template or "" for each in value.variables)
    for step in recipe.steps:
        yield from (step.run, step.directory, *(each.template or "" for each in step.env))
