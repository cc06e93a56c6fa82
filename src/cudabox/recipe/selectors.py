"""Choosing cells: `exclude`, `when` and `--cell`."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from cudabox.model.errors import UsageError, suggest
from cudabox.model.recipe import ROWS, VERSION_AXES, Cell, Matrix, Selector, Value
from cudabox.model.versions import Range, is_within, parse_version
from cudabox.recipe.values import without_prefix

Vocabulary = Mapping[str, Sequence[Value]]


def vocabulary(matrix: Matrix, fixed: Mapping[str, Value]) -> Vocabulary:
    """The axes that a selector may name, and their values."""
    known = {axis: [value] for axis, value in fixed.items()}
    for axis in matrix.order:
        known[axis] = matrix.values(axis) + known.get(axis, [])
    if matrix.rows:
        known[ROWS] = [Value(name) for name in matrix.rows]
    return known


def make_selector(patterns: Mapping[str, Sequence[str]], known: Vocabulary, where: str) -> Selector:
    """A selector that can match: a misspelt one would silently select nothing."""
    checked = {}
    for axis, alternatives in patterns.items():
        if axis not in known:
            raise UsageError(f"`{axis}` is not an axis", hint=suggest(axis, known), where=where)
        checked[axis] = tuple(_pattern(axis, text, known[axis], where) for text in alternatives)
    return Selector(checked, where)


def _pattern(axis: str, text: str, values: Sequence[Value], where: str) -> str:
    names = list(dict.fromkeys(value.name for value in values))
    if text in names or any(text == value.text for value in values):
        return text
    if axis in VERSION_AXES and parse_version(without_prefix(text)):
        return without_prefix(text)
    is_numeric = axis in VERSION_AXES or any(parse_version(v.text or "") for v in values)
    if is_numeric and Range.parse(text):
        return text
    raise UsageError(f"`{axis}` has no value `{text}`", hint=suggest(text, names), where=where)


def parse_cell_option(text: str, known: Vocabulary) -> Selector:
    """Read `cuda=12.4,12.9,env=clean` or `cuda>=12.4,<13`. A cell's id selects that cell."""
    where = f"--cell {text}"
    patterns: dict[str, list[str]] = {}
    alternatives: list[str] | None = None
    for piece in text.split(","):
        if match := re.fullmatch(r"\s*([A-Za-z][\w-]*)(?:=(?!=)|(?=[<>]|[!=]=))(.*)", piece, re.S):
            if match[1] in patterns:
                raise UsageError(
                    f"`{match[1]}` is named twice", hint="repeat --cell instead", where=where
                )
            alternatives = patterns[match[1]] = [unquote(match[2])]
        elif alternatives is None:
            raise UsageError("not a cell", hint="write AXIS=VALUE, as in cuda=12.9", where=where)
        elif Range.parse(f"{alternatives[-1]},{piece}"):
            alternatives[-1] += f",{piece}"
        else:
            alternatives.append(unquote(piece))
    return make_selector(patterns, known, where)


def selects(selector: Selector, cell: Cell) -> bool:
    for axis, alternatives in selector.patterns.items():
        value = Value(cell.row) if axis == ROWS and cell.row else cell.get(axis)
        if value is None or not any(_matches(axis, text, value) for text in alternatives):
            return False
    return True


def applies(when: Sequence[Selector], cell: Cell) -> bool:
    """No selector means every cell; several mean any of them."""
    return not when or any(selects(selector, cell) for selector in when)


def _matches(axis: str, pattern: str, value: Value) -> bool:
    if pattern in (value.name, value.text):
        return True
    if span := Range.parse(pattern):
        return (value.text or "") in span
    return axis in VERSION_AXES and is_within(value.text or "", pattern)
