"""The records of a plan's cells before anything has run."""

from collections.abc import Callable
from dataclasses import replace

from cudabox.model.recipe import Cell, Recipe
from cudabox.model.record import CellRecord, StepRecord
from cudabox.runner.plan.tree import Plan
from cudabox.runner.plan.unseen_axes import untried_axes


def pending_cells(recipe: Recipe, plan: Plan, rerun: Callable[[Cell], str]) -> list[CellRecord]:
    cells = []
    untried, unbuilt = untried_axes(recipe, plan), untried_axes(recipe, plan, has_gpu=False)
    for position, (cell, path) in enumerate(zip(plan.cells, plan.paths, strict=True)):
        applying = {node.step.name for node in path}
        steps = tuple(
            StepRecord(step.name, "not-run" if step.name in applying else "skipped")
            for step in recipe.steps
        )
        axes = {axis: value.name for axis, value in cell.axes.items()}
        record = CellRecord(cell.id, axes, "not-run", steps, rerun(cell), cell.row)
        gpu_only = tuple(axis for axis in unbuilt[position] if axis not in untried[position])
        cells.append(replace(record, untried_axes=untried[position], gpu_only_axes=gpu_only))
    return cells
