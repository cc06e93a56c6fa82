"""`cudabox run --dry-run`: what a run would do."""

from dataclasses import dataclass, replace

from cudabox.context.progress import Missing
from cudabox.model.record import CellRecord
from cudabox.recipe.permissions import needed_permissions
from cudabox.runner.plan.pending import pending_cells
from cudabox.runner.plan.tree import Plan
from cudabox.runner.plan.workload import Workload
from cudabox.toolchain.interface import Spec


@dataclass(frozen=True)
class Preview:
    name: str
    plan: Plan
    toolchains: dict[Spec, Spec]  # each with its system
    cells: list[CellRecord]
    downloads: list[Missing]
    problems: list[str]
    notes: list[str]


def preview(work: Workload) -> Preview:
    versions, task = work.toolchains.versions, work.task
    work.require_known_cells()
    downloads, problems = work.missing()
    pending = pending_cells(task.recipe, work.plan, task.request.rerun_command)
    cells = [
        replace(record, reason=str(versions.problem(Spec.of(cell)) or "") or None)
        for cell, record in zip(work.plan.cells, pending, strict=True)
    ]
    problems = list(dict.fromkeys([*(cell.reason for cell in cells if cell.reason), *problems]))
    toolchains = {spec: work.toolchains.with_system(spec) for spec in work.specs}
    notes = work.notes()
    if lacking := needed_permissions(task.recipe, work.plan.cells, task.mirrors) - task.allowed:
        notes.append(f"to run this recipe, add --allow {','.join(sorted(lacking))}")
    return Preview(task.recipe.name, work.plan, toolchains, cells, downloads, problems, notes)
