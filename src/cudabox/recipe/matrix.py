"""From a matrix to its cells."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from cudabox.model.errors import UsageError
from cudabox.model.recipe import VERSION_AXES, Cell, Recipe, Value
from cudabox.model.versions import version_order
from cudabox.recipe.selectors import applies, parse_cell_option, selects, vocabulary

MAX_CELLS = 10_000

# The values that a value of a version axis stands for on a system, with their versions resolved.
Resolve = Callable[[str, Value, str | None], Sequence[Value]]


def expand(recipe: Recipe, resolve: Resolve = lambda axis, value, system: [value]) -> list[Cell]:
    matrix = recipe.matrix
    rows: Mapping[str, Mapping[str, Value]] = matrix.rows or {"": {}}
    cells: dict[str, Cell] = {}
    for name, row in rows.items():
        for cell in _product(recipe, row, name or None, resolve, room=MAX_CELLS - len(cells)):
            if not any(selects(selector, cell) for selector in matrix.exclude):
                _add(cells, cell, recipe)
    for settings in matrix.include:
        for cell in _product(recipe, settings, None, resolve, room=MAX_CELLS - len(cells)):
            _add(cells, cell, recipe)
    if not cells and matrix.exclude:
        raise UsageError(
            "`exclude` leaves no cell", hint="narrow it", where=matrix.exclude[0].where
        )
    return list(cells.values())


def _add(cells: dict[str, Cell], cell: Cell, recipe: Recipe) -> None:
    if len(cell.compilers) > 1:
        hint = "a cell has one host compiler: give each its `rows`, or `include` those with clang"
        raise UsageError(f"{cell.id} has both gcc and clang", hint=hint, where=recipe.matrix.where)
    if cells.setdefault(cell.id, cell).axes != cell.axes:
        message, hint = f"two different cells are both {cell.id}", "give their values names"
        raise UsageError(message, hint=hint, where=recipe.matrix.where)


def _product(
    recipe: Recipe, settings: Mapping[str, Value], row: str | None, resolve: Resolve, room: int
) -> Iterator[Cell]:
    matrix = recipe.matrix
    choices: dict[str, Sequence[Value]] = {
        axis: [settings[axis]] if axis in settings else matrix.axes[axis]
        for axis in matrix.order
        if axis in settings or axis in matrix.axes
    }
    if "cuda" not in choices:
        if row is None:
            return  # only `include` names versions
        hint = "give it one, or add a `cuda` axis"
        raise UsageError(f"the row `{row}` has no `cuda`", hint=hint, where=matrix.where)
    # Not every system has every version.
    on_offer: Sequence[Value | None] = choices.get("os") or [recipe.fixed.get("os")]
    systems = [each.text if each else None for each in on_offer]
    resolved: dict[tuple[str, str, str | None], Value] = {}
    for axis in (axis for axis in VERSION_AXES if axis in choices):
        names: dict[str, Value] = {}
        for value in choices[axis]:
            found = [(each, system) for system in systems for each in resolve(axis, value, system)]
            for each, system in sorted(found, key=lambda pair: version_order(pair[0].name)):
                resolved[axis, each.name, system] = names[each.name] = each
        choices[axis] = list(names.values())
    if math.prod(map(len, choices.values())) > room:
        message = f"the matrix has more than {MAX_CELLS:,} cells"
        raise UsageError(message, hint="use `rows`, or split the recipe", where=matrix.where)
    for values in itertools.product(*choices.values()):
        cell = Cell(dict(zip(choices, values, strict=True)), recipe.fixed, row)
        keys = [
            (axis, cell.axes[axis].name, cell.text("os"))
            for axis in VERSION_AXES
            if axis in choices
        ]
        if all(key in resolved for key in keys):
            yield replace(cell, axes={**cell.axes, **{key[0]: resolved[key] for key in keys}})


def select(recipe: Recipe, cells: Sequence[Cell], options: Sequence[str]) -> list[Cell]:
    """The cells that the `--cell` options choose. Each must choose at least one."""
    known = vocabulary(recipe.matrix, recipe.fixed)
    selectors = [parse_cell_option(option, known) for option in options]
    for selector in selectors:
        if not any(selects(selector, cell) for cell in cells):
            raise UsageError(
                "no cell matches",
                hint="--dry-run lists the cells, and --set AXIS=VALUE tries a new value",
                where=selector.where,
            )
    return [cell for cell in cells if applies(selectors, cell)]
