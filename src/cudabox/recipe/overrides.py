"""Apply `--set AXIS=VALUE` to a matrix, and hide secrets in the texts of `--set` and `--cell`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from cudabox.model.errors import UsageError, suggest
from cudabox.model.recipe import (
    COMMAND_LINE,
    COMPILER_AXES,
    ROWS,
    TOOLCHAIN_AXES,
    Assignment,
    Matrix,
    Value,
)
from cudabox.model.secrets import with_stand_ins
from cudabox.recipe import limits
from cudabox.recipe.revisions import at_revision
from cudabox.recipe.values import check_axis_name, env_value, find_named, folder_source, text_value

T = TypeVar("T")

NOT_AXES = (
    *("toolkits", "image", "components", "packages", "extra-toolkits", "mounts", "targets"),
    *("exclude", "include", "compiler-cache", "tools", "pip"),
)


def set_option_without_secrets(option: str, matrix: Matrix) -> str:
    axis, equals, text = option.partition("=")
    if not equals:  # this is an error, whose message will quote the option
        return with_stand_ins("", option)
    return f"{axis}={_without_secrets(axis, text, matrix)}"


def cell_option_without_secrets(option: str, matrix: Matrix) -> str:
    """Return a `--cell` text with each secret replaced by the same placeholder as in `--set`."""
    axis, pieces = "", []
    for piece in option.split(","):
        start = ""  # a piece that names no axis is a further value of the last one
        if named := re.match(r"\s*([\w-]+)(?:=|(?=[<>!]))", piece):
            start, axis = named[0], named[1]
        text = unquote(piece.removeprefix(start))
        hidden = _without_secrets(axis, text, matrix)
        pieces.append(piece if hidden == text else start + quote(hidden, safe="*/:@ "))
    return ",".join(pieces)


def _without_secrets(axis: str, text: str, matrix: Matrix) -> str:
    """Replace a value's secrets by placeholders, unless the recipe itself lists the value."""
    is_listed = any(text in (each.name, each.text) for each in matrix.values(axis))
    if is_listed or axis in (*TOOLCHAIN_AXES, ROWS):
        return text
    if axis == "env":
        name, equals, value = text.partition("=")
        return name + equals + with_stand_ins(name, value)
    return with_stand_ins(axis, text)


def apply_overrides(
    matrix: Matrix, fixed: Mapping[str, Value], overrides: Sequence[str]
) -> tuple[Matrix, Mapping[str, Value]]:
    """Return the matrix and the top-level (`fixed`) axes as the `--set` options change them."""
    chosen: dict[str, dict[str, Value]] = {}  # the new values, by axis and name
    rows: dict[str, Mapping[str, Value]] = {}
    for override in (set_option_without_secrets(each, matrix) for each in overrides):
        where = f"--set {override}"
        axis, equals, text = override.partition("=")
        if not equals:
            raise UsageError("no value", hint="write AXIS=VALUE, as in cuda=12.6", where=where)
        if axis == ROWS:
            if text not in matrix.rows:
                hint = suggest(text, matrix.rows)
                raise UsageError(f"there is no row `{text}`", hint=hint, where=where)
            rows[text] = matrix.rows[text]
            continue
        if axis in NOT_AXES and axis not in matrix.order:
            hint = f"use --{axis}" if axis in ("toolkits", "image") else "change it in the recipe"
            raise UsageError(f"`{axis}` is not an axis", hint=hint, where=where)
        check_axis_name(axis, [*matrix.order, *chosen], where)
        limits.AXES.check(len({axis, *matrix.order, *chosen}), where)
        written: dict[str, Value] = {}  # the recipe's own values of this axis, by name
        for each in matrix.values(axis):
            written.setdefault(each.name, each)
        if axis == "source" and "@" in text and not os.path.isdir(text):
            value = _revision(text, written, fixed.get(axis), where)
        else:
            value = _value(axis, text, written, where)
        chosen.setdefault(axis, {})[value.name] = value

    # A cell has one host compiler, so choosing clang takes the recipe's gcc away.
    has_compiler = any(axis in chosen for axis in COMPILER_AXES)
    rivals = set(COMPILER_AXES) - set(chosen) if has_compiler else set()

    def without_chosen(settings: Mapping[str, T]) -> dict[str, T]:
        return {axis: each for axis, each in settings.items() if axis not in {*chosen, *rivals}}

    # Rows and included cells lose the axis, and so take its new values like any other cell.
    changed = replace(
        matrix,
        order=tuple(axis for axis in dict.fromkeys([*matrix.order, *chosen]) if axis not in rivals),
        axes=without_chosen(matrix.axes)
        | {axis: tuple(values.values()) for axis, values in chosen.items()},
        rows={name: without_chosen(row) for name, row in (rows or matrix.rows).items()},
        include=tuple(without_chosen(cell) for cell in matrix.include),
    )
    return changed, without_chosen(fixed)


def _revision(text: str, named: Mapping[str, Value], top_level: Value | None, where: str) -> Value:
    """Read `source=@REF`, or `source=NAME@REF` where there are several sources."""
    name, _, ref = text.rpartition("@")
    if text in named or not re.fullmatch(r"[^-+\s:][^\s:*]*", ref):  # no git ref
        return _value("source", text, named, where)
    sources = {top_level.name: top_level} if top_level and not named else named
    chosen = {key: each for key, each in sources.items() if name in ("", key)}
    if len(chosen) != 1:
        hint = f"write one of {', '.join(f'{each}@{ref}' for each in sources)}"
        raise UsageError("which source is meant?", hint=hint, where=where)
    [value] = chosen.values()
    return replace(at_revision(value, ref, where), name=text)


def _value(axis: str, text: str, named: Mapping[str, Value], where: str) -> Value:
    if value := find_named(axis, text, named):
        # COMMAND_LINE waives `--allow`, so the user must have typed `host`, not a name for it.
        return replace(value, where=COMMAND_LINE) if value.text == text else value
    if axis == "source":
        source = replace(folder_source(Path(), text, where), where=COMMAND_LINE)
        return Value(text, sources=(source,), where=COMMAND_LINE)
    if axis != "env":
        return replace(text_value(axis, text, where), where=COMMAND_LINE)
    if match := re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", text, re.DOTALL):
        return env_value((Assignment(match[1], match[2], where),), COMMAND_LINE)
    hint = suggest(text, named) if named else "write env=NAME=VALUE"
    raise UsageError(f"`env` has no value `{text}`", hint=hint, where=where)
