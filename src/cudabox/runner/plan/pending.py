"""The records of a plan's cells before anything has run."""

from collections.abc import Callable

from cudabox.model.recipe import Cell, Recipe
from cudabox.model.record import CellRecord, StepRecord
from cudabox.runner.plan.tree import Plan
from cudabox.runner.plan.unseen_axes import untried_axes


def pending_cells(recipe: Recipe, plan: Plan, rerun: Callable[[Cell], str]) -> list[CellRecord]:
    cells = []
    for cell, path, untried in zip(plan.cells, plan.paths, untried_axes(recipe, plan), strict=True):
        applying = {node.step.name for node in path}
        steps = tuple(
            StepRecord(step.name, "not-run" if step.name in applying else "skipped")
            for step in recipe.steps
        )
        axes = {axis: value.name for axis, value in cell.axes.items()}
        cells.append(
            CellRecord(cell.id, axes, "not-run", steps, rerun(cell), cell.row, untried_axes=untried)
        )
    return cells
