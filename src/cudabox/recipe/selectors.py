"""Match matrix cells against the selectors of `exclude`, `when` and `--cell`.

A selector gives patterns for some axes. A pattern is a value's name or text, the start of a
version (12 matches 12.4), or a range. A cell is selected if one pattern of each axis matches.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from urllib.parse import unquote

from cudabox.model.errors import UsageError, suggest
from cudabox.model.recipe import ROWS, VERSION_AXES, Cell, Matrix, Selector, Value
from cudabox.model.versions import Range, is_within, parse_version
from cudabox.recipe.values import without_prefix

_parse_range = lru_cache(maxsize=1024)(Range.parse)  # a pattern is compared with every cell


class AxisValues:
    def __init__(self, values: Sequence[Value]) -> None:
        self.values = values
        self.names_and_texts = {word for value in values for word in (value.name, value.text)}
        self.has_numbers = any(parse_version(value.text or "") for value in values)


Vocabulary = Mapping[str, AxisValues]


def vocabulary(
    matrix: Matrix, fixed: Mapping[str, Value], earlier: Vocabulary | None = None
) -> Vocabulary:
    """Return by axis the values of `matrix`, `fixed` and `earlier`, which selectors may name."""
    known = {axis: list(each.values) for axis, each in (earlier or {}).items()}
    for axis in dict.fromkeys([*fixed, *matrix.order]):
        known.setdefault(axis, []).extend(matrix.values(axis))
        if axis in fixed:
            known[axis].append(fixed[axis])
    if matrix.rows:
        known.setdefault(ROWS, []).extend(map(Value, matrix.rows))
    return {axis: AxisValues(values) for axis, values in known.items()}


def checked_patterns(
    axis: str, texts: Sequence[str], known: Vocabulary, where: str
) -> tuple[str, ...]:
    """Return an axis's patterns. Raise for one that cannot match, and so would select nothing."""
    if axis not in known:
        raise UsageError(f"`{axis}` is not an axis", hint=suggest(axis, known), where=where)
    return tuple(_checked_pattern(axis, text, known[axis], where) for text in texts)


def _checked_pattern(axis: str, text: str, known: AxisValues, where: str) -> str:
    if text in known.names_and_texts:
        return text
    if axis in VERSION_AXES:
        plain = without_prefix(text, axis)
        if parse_version(plain) or Range.parse(plain):
            return plain
    elif known.has_numbers and Range.parse(text):
        return text
    names = dict.fromkeys(value.name for value in known.values)
    raise UsageError(f"`{axis}` has no value `{text}`", hint=suggest(text, names), where=where)


def parse_cell_option(text: str, known: Vocabulary) -> Selector:
    """Read `cuda=12.4,12.9,env=clean` or `cuda>=12.4,<13`. A cell's id selects that cell."""
    where = f"--cell {text}"
    patterns: dict[str, list[str]] = {}
    alternatives: list[str] | None = None  # the patterns of the axis that was named last
    is_in_range = False
    for piece in text.split(","):
        # A piece that names an axis looks like `cuda=12.4`, `cuda>=12.4` or `cuda==12.4`.
        if match := re.fullmatch(r"\s*([A-Za-z][\w-]*)(?:=(?!=)|(?=[<>]|[!=]=))(.*)", piece, re.S):
            if match[1] in patterns:
                hint = "repeat --cell instead"
                raise UsageError(f"`{match[1]}` is named twice", hint=hint, where=where)
            alternatives = patterns[match[1]] = [unquote(match[2])]
            is_in_range = _is_range(alternatives[0])
        elif alternatives is None:
            raise UsageError("not a cell", hint="write AXIS=VALUE, as in cuda=12.9", where=where)
        elif is_in_range and _is_range(piece):  # the `<13` of `>=12.4,<13`
            alternatives[-1] += f",{piece}"
        else:
            alternatives.append(unquote(piece))
            is_in_range = _is_range(alternatives[-1])
    checked = {axis: checked_patterns(axis, each, known, where) for axis, each in patterns.items()}
    return Selector(checked, where)


def _is_range(text: str) -> bool:
    return Range.parse(without_prefix(text)) is not None


def selects(selector: Selector, cell: Cell) -> bool:
    for axis, alternatives in selector.patterns.items():
        value = Value(cell.row) if axis == ROWS and cell.row else cell.get(axis)
        if value is None or not any(_matches(axis, text, value) for text in alternatives):
            return False
    return True


def applies(when: Sequence[Selector], cell: Cell) -> bool:
    """Whether any of the selectors matches the cell. With none, every cell matches."""
    return not when or any(selects(selector, cell) for selector in when)


def comparisons(selectors: Iterable[Selector]) -> int:
    """Count the comparisons that it takes at most to try the selectors on one cell."""
    return sum(
        sum(1 + text.count(",") for texts in each.patterns.values() for text in texts) or 1
        for each in selectors
    )


def _matches(axis: str, pattern: str, value: Value) -> bool:
    if pattern in (value.name, value.text):
        return True
    if versions := _parse_range(pattern):
        return (value.text or "") in versions
    return axis in VERSION_AXES and is_within(value.text or "", pattern)
