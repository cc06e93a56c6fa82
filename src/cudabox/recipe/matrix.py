"""Expand a recipe's matrix into cells (one value for each axis), and apply `--cell`."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from cudabox.model.errors import UsageError
from cudabox.model.recipe import VERSION_AXES, Cell, Matrix, Recipe, Value
from cudabox.model.versions import version_order
from cudabox.recipe import limits
from cudabox.recipe.selectors import applies, comparisons, parse_cell_option, selects, vocabulary
from cudabox.recipe.variables import refuse_too_many_variables

# Given an axis, a value such as ">=12.4" and an `os`, this returns the releases that match.
Resolve = Callable[[str, Value, str | None], Sequence[Value]]
_Choices = dict[str, Sequence[Value]]  # for each axis, the values to multiply
_Resolved = dict[tuple[str, str, str | None], Value]  # by axis, version's name and `os`
_ONE_COMPILER = "a cell has one host compiler: give each its `rows`, or `include` those with clang"


def expand(recipe: Recipe, resolve: Resolve = lambda axis, value, system: [value]) -> list[Cell]:
    matrix = recipe.matrix
    rows: Mapping[str, Mapping[str, Value]] = matrix.rows or {"": {}}
    # Each row and each included cell fixes some axes, and is multiplied by all the others.
    groups = [*rows.items(), *(("", settings) for settings in matrix.include)]
    conditions = [each.when for each in recipe.steps + recipe.known_failures + recipe.entries]
    cost_per_cell = sum(map(comparisons, [matrix.exclude, *conditions])) + len(recipe.entries)

    def refuse_too_many(count: int) -> None:
        limits.CELLS.check(count, matrix.where)
        limits.COMPARISONS.check(count * cost_per_cell, matrix.where)

    # Count before ranges are resolved, which is cheap, and again after, when there may be more.
    refuse_too_many(sum(_count(_choices(matrix, settings)) for _, settings in groups))
    cells: list[Cell] = []
    count_so_far = 0
    for position, (row, settings) in enumerate(groups):
        choices = _choices(matrix, settings)
        if "cuda" not in choices:
            if not row:
                continue  # only `include` names versions
            hint = "give it one, or add a `cuda` axis"
            raise UsageError(f"the row `{row}` has no `cuda`", hint=hint, where=matrix.where)
        resolved = _resolve_versions(recipe, choices, resolve)
        count_so_far += _count(choices)
        refuse_too_many(count_so_far)
        for cell in _product(recipe, choices, row or None, resolved):
            if position >= len(rows):  # `exclude` does not apply to `include`
                cells.append(replace(cell, is_included=True))
            elif not any(selects(selector, cell) for selector in matrix.exclude):
                cells.append(cell)
    limits.CELL_STEPS.check(len(cells) * len(recipe.steps), matrix.where)
    refuse_too_many_variables(recipe, cells)
    if not cells and matrix.exclude:
        where = matrix.exclude[0].where
        raise UsageError("`exclude` leaves no cell", hint="narrow it", where=where)
    return _distinct(cells, matrix.where)


def _distinct(cells: Sequence[Cell], where: str) -> list[Cell]:
    """Return each cell once. Raise if one has two compilers, or if two share an id."""
    by_id: dict[str, Cell] = {}
    for cell in cells:
        if len(cell.compilers) > 1:
            raise UsageError(f"{cell.id} has both gcc and clang", hint=_ONE_COMPILER, where=where)
        first = by_id.setdefault(cell.id, cell)
        if first.axes != cell.axes:
            message = f"two different cells are both {cell.id}"
            raise UsageError(message, hint="give their values names", where=where)
        if cell.is_included:
            by_id[cell.id] = replace(first, is_included=True)
    return list(by_id.values())


def _choices(matrix: Matrix, settings: Mapping[str, Value]) -> _Choices:
    return {
        axis: [settings[axis]] if axis in settings else matrix.axes[axis]
        for axis in matrix.order
        if axis in settings or axis in matrix.axes
    }


def _count(choices: _Choices) -> int:
    return math.prod(map(len, choices.values())) if "cuda" in choices else 0


def _resolve_versions(recipe: Recipe, choices: _Choices, resolve: Resolve) -> _Resolved:
    """Replace each range in `choices`, in place, by its versions. Return them by system too."""
    # Resolve for each `os`, since not every system has every version.
    os_values: Sequence[Value | None] = choices.get("os") or [recipe.fixed.get("os")]
    systems = [each.text if each else None for each in os_values]
    resolved: _Resolved = {}
    for axis in (axis for axis in VERSION_AXES if axis in choices):
        names: dict[str, Value] = {}
        for value in choices[axis]:
            found = [(each, system) for system in systems for each in resolve(axis, value, system)]
            for each, system in sorted(found, key=lambda pair: version_order(pair[0].name)):
                resolved[axis, each.name, system] = names[each.name] = each
        choices[axis] = list(names.values())
    return resolved


def _product(
    recipe: Recipe, choices: _Choices, row: str | None, resolved: _Resolved
) -> Iterator[Cell]:
    for values in itertools.product(*choices.values()):
        axes = dict(zip(choices, values, strict=True))
        cell = Cell(axes, recipe.fixed, row, recipe.entries, patches=recipe.patches)
        system = cell.text("os")
        keys = {axis: (axis, axes[axis].name, system) for axis in VERSION_AXES if axis in axes}
        if all(key in resolved for key in keys.values()):  # otherwise this system lacks a version
            yield replace(cell, axes=axes | {axis: resolved[key] for axis, key in keys.items()})


def select(recipe: Recipe, cells: Sequence[Cell], options: Sequence[str]) -> list[Cell]:
    """Return the cells that the `--cell` options choose. Each must choose at least one."""
    known = vocabulary(recipe.matrix, recipe.fixed)
    selectors = [parse_cell_option(option, known) for option in options]
    limits.COMPARISONS.check(len(cells) * comparisons(selectors), "--cell")
    for selector in selectors:
        if not any(selects(selector, cell) for cell in cells):
            raise UsageError(
                "no cell matches",
                hint="--dry-run lists the cells, and --set AXIS=VALUE tries a new value",
                where=selector.where,
            )
    return [cell for cell in cells if applies(selectors, cell)]
