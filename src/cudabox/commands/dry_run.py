"""`cudabox run --dry-run`: list the cells, toolchains and downloads that a run would have."""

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
    toolchains: dict[Spec, Spec]  # from each requested toolchain to it with its base system
    cells: list[CellRecord]
    downloads: list[Missing] | None  # None if they could not be looked up
    problems: list[str]
    notes: list[str]


def preview(work: Workload) -> Preview:
    task = work.task
    pending = pending_cells(task.recipe, work.plan, task.request.rerun_command)
    lacking = needed_permissions(task.recipe, work.plan.cells, task.mirrors) - task.allowed
    allow = f"add --allow {','.join(sorted(lacking))}"
    if task.is_listed_as_written:  # a lookup would need a permission that was not given
        specs = {root.toolchain: root.toolchain for root in work.plan.roots}
        note = f"the versions are as written: to look them and the downloads up, or to run, {allow}"
        return Preview(task.recipe.name, work.plan, specs, pending, None, [], [note])
    work.require_known_cells()
    versions = work.toolchains.versions
    downloads, problems = work.missing()
    cells = [
        replace(record, reason=str(versions.problem(Spec.of(cell)) or "") or None)
        for cell, record in zip(work.plan.cells, pending, strict=True)
    ]
    problems = list(dict.fromkeys([*(cell.reason for cell in cells if cell.reason), *problems]))
    toolchains = {spec: work.toolchains.with_system(spec) for spec in work.specs}
    notes = [*work.notes(), *([f"to run this recipe, {allow}"] if lacking else [])]
    return Preview(task.recipe.name, work.plan, toolchains, cells, downloads, problems, notes)
