"""An axis that reaches no step would show a pass for each value, though none was tried."""

from collections.abc import Iterator, Sequence

from cudabox.model.recipe import COMMAND_LINE, TOOLCHAIN_AXES, Cell, Recipe, Step, axis_variable
from cudabox.runner.plan.tree import Plan


def untried_axes(recipe: Recipe, plan: Plan) -> list[tuple[str, ...]]:
    """Return, for each cell, the axes whose value reaches none of its steps."""
    # Cells that end in the same run of a step share all their steps and their toolchain.
    sharing: dict[object, list[int]] = {}
    for position, path in enumerate(plan.paths):
        if path:
            sharing.setdefault(path[-1], []).append(position)
    every_axis = dict.fromkeys(axis for cell in plan.cells for axis in cell.axes)
    asked = [axis for axis in every_axis if _is_asked_about(axis, recipe, plan)]
    choosing = {axis for axis in asked if _chooses_something(axis, recipe)}
    untried: list[tuple[str, ...]] = [()] * len(plan.cells)
    for positions in sharing.values():
        cells, path = [plan.cells[each] for each in positions], plan.paths[positions[0]]
        hidden = [
            axis
            for axis in asked
            if all(_is_hidden(axis, node.step) for node in path)
            # A value that goes without a patch or a step is tried, unless another does the same.
            and (axis not in choosing or _varies(axis, cells))
        ]
        for position, cell in zip(positions, cells, strict=True):
            untried[position] = tuple(axis for axis in hidden if axis in cell.axes)
    return untried


def unseen_axis_notes(recipe: Recipe, plan: Plan) -> Iterator[str]:
    untried = untried_axes(recipe, plan)
    for axis in sorted({axis for axes in untried for axis in axes}):
        count, total = sum(axis in e for e in untried), sum(axis in c.axes for c in plan.cells)
        where = "" if count == total else f" in {count} of {total} cells"
        is_replaced = any(_replaces(axis, step) for step in recipe.steps)
        remedy = "a step's `env` replaces it" if is_replaced else "add it to a step's `sees`"
        yield f"the axis `{axis}` reaches no step{where}, so its values were not tried: {remedy}"


def _is_asked_about(axis: str, recipe: Recipe, plan: Plan) -> bool:
    """Tell whether an axis has several values, in this run or not, or one that --set gave."""
    values = [cell.axes[axis] for cell in plan.cells if axis in cell.axes]
    names = {each.name for each in (*values, *recipe.matrix.values(axis))}
    return axis not in TOOLCHAIN_AXES and (len(names) > 1 or values[0].where == COMMAND_LINE)


def _varies(axis: str, cells: Sequence[Cell]) -> bool:
    return len({cell.axes[axis].name for cell in cells if axis in cell.axes}) > 1


def _is_hidden(axis: str, step: Step) -> bool:
    if any(axis in selector.patterns for selector in step.when):
        return False
    return (step.sees is not None and axis not in step.sees) or _replaces(axis, step)


def _replaces(axis: str, step: Step) -> bool:
    """Tell whether the step's own `env` sets the axis's variable, and makes no use of its value."""
    variable = axis_variable(axis)
    is_used = axis == "env" or any(variable in (each.template or "") for each in step.env)
    return not is_used and any(each.name == variable for each in step.env)


def _chooses_something(axis: str, recipe: Recipe) -> bool:
    """Tell whether the axis decides which steps, patches or entries a cell gets."""
    conditions = [each.when for each in recipe.steps]
    conditions += [each.when for each in recipe.patches]
    conditions += [each.when for each in recipe.entries]
    return any(axis in selector.patterns for when in conditions for selector in when) or any(
        axis_variable(axis) in entry.text for entry in recipe.entries
    )
