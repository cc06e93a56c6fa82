"""Make the records of a plan's cells before anything has run, and find the untried axes.

A matrix axis is untried in a cell if its value reaches no step and selects nothing. Reports must
say so, or they would show a pass for each value although all ran the same build.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from cudabox.model.recipe import COMMAND_LINE, TOOLCHAIN_AXES, Cell, Recipe, Step, axis_variable
from cudabox.model.record import CellRecord, StepRecord
from cudabox.recipe.selectors import applies
from cudabox.recipe.variables import settings_of, surviving_settings
from cudabox.runner.plan.tree import Plan


def pending_cells(recipe: Recipe, plan: Plan, rerun: Callable[[Cell], str]) -> list[CellRecord]:
    cells = []
    untried = _untried_axes(recipe, plan)
    without_gpu = _untried_axes(recipe, plan, has_gpu=False)
    for position, (cell, path) in enumerate(zip(plan.cells, plan.paths, strict=True)):
        applying = {node.step.name for node in path}
        steps = tuple(
            StepRecord(step.name, "not-run" if step.name in applying else "skipped")
            for step in recipe.steps
        )
        axes = {axis: value.name for axis, value in cell.axes.items()}
        record = CellRecord(cell.id, axes, "not-run", steps, rerun(cell), cell.row)
        gpu_only = tuple(axis for axis in without_gpu[position] if axis not in untried[position])
        cells.append(replace(record, untried_axes=untried[position], gpu_only_axes=gpu_only))
    return cells


def _untried_axes(recipe: Recipe, plan: Plan, *, has_gpu: bool = True) -> list[tuple[str, ...]]:
    """Return, for each cell, the axes whose value reaches none of the steps that can run."""
    every_axis = dict.fromkeys(axis for cell in plan.cells for axis in cell.axes)
    varied = [axis for axis in every_axis if _is_varied(axis, recipe, plan)]
    possible = [step for step in recipe.steps if has_gpu or not step.gpu]
    untried = []
    for cell, path in zip(plan.cells, plan.paths, strict=True):
        steps = [node.step for node in takewhile(lambda node: has_gpu or not node.step.gpu, path)]
        axes = [axis for axis in varied if path and axis in cell.axes]
        unseen = (axis for axis in axes if not _reaches(axis, recipe, cell, steps))
        untried.append(tuple(axis for axis in unseen if not _selects(axis, recipe, cell, possible)))
    return untried


def unseen_axis_notes(recipe: Recipe, plan: Plan) -> Iterator[str]:
    untried = _untried_axes(recipe, plan)
    for axis in sorted({axis for axes in untried for axis in axes}):
        count = len([axes for axes in untried if axis in axes])
        total = len([cell for cell in plan.cells if axis in cell.axes])
        where = "" if count == total else f" in {count} of {total} cells"
        is_hidden = any(step.sees is not None and axis not in step.sees for step in recipe.steps)
        remedy = "add it to a step's `sees`" if is_hidden else "an `env` replaces it"
        yield f"the axis `{axis}` reaches no step{where}, so its values were not tried: {remedy}"


def _is_varied(axis: str, recipe: Recipe, plan: Plan) -> bool:
    """Tell whether an axis has several values, in this run or the recipe, or one from --set."""
    values = [cell.axes[axis] for cell in plan.cells if axis in cell.axes]
    names = {each.name for each in (*values, *recipe.matrix.values(axis))}
    return axis not in TOOLCHAIN_AXES and (len(names) > 1 or values[0].where == COMMAND_LINE)


def _reaches(axis: str, recipe: Recipe, cell: Cell, steps: Sequence[Step]) -> bool:
    """Tell whether each variable that the axis sets gets to some step without being overridden."""
    missing = set(settings_of(axis, cell.axes[axis]))
    for step in steps:
        if step.sees is None or axis in step.sees:
            missing -= surviving_settings(recipe, cell, step)
            if not missing:
                return True
    return False


def _selects(axis: str, recipe: Recipe, cell: Cell, steps: Sequence[Step]) -> bool:
    """Tell whether the value gives the cell steps, patches or entries that no other value would."""
    if any(axis_variable(axis) in entry.text for entry in recipe.entries):
        return True
    every_when = [each.when for kind in (steps, recipe.patches, recipe.entries) for each in kind]
    conditions = [when for when in every_when if any(axis in each.patterns for each in when)]
    others = (
        replace(cell, axes={**cell.axes, axis: value})
        for value in recipe.matrix.values(axis)
        if value.name != cell.axes[axis].name
    )
    return bool(conditions) and all(
        any(applies(when, other) != applies(when, cell) for when in conditions) for other in others
    )
