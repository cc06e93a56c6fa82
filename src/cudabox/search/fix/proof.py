"""For `cudabox fix`: check that a patch breaks no other cell of the matrix."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cudabox.mend.changes import with_patch
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import UsageError
from cudabox.model.recipe import Cell
from cudabox.model.record import CellRecord
from cudabox.model.wording import listed
from cudabox.runner.plan.workload import Workload

PASSING_STATUSES = ("passed", "built")


class MatrixProof:
    """Runs a recipe's cells with and without a patch, each at most once."""

    def __init__(self, work: Workload, trials: Trials, sample: Cell) -> None:
        """Only cells with the same sources as `sample` are checked, as the patch is for those."""
        self._work = work
        self._trials = trials
        self._sources = sample.sources
        self._cached: dict[tuple[Path | None, str], Trial] = {}  # by patch and cell id

    @cached_property
    def cells(self) -> list[Cell]:
        task = self._work.task
        whole = self._work.varied(replace(task, request=replace(task.request, cells=())))
        return [cell for cell in whole.plan.cells if cell.sources == self._sources]

    def remember_unpatched(self, unpatched: Sequence[Trial]) -> None:
        self._cached |= {(None, each.cell.id): each for each in unpatched}

    def run(self, cells: Sequence[Cell], patch: Path | None = None) -> list[Trial]:
        task = self._work.task
        if patch:
            recipe = with_patch(task.recipe, patch)
            task = replace(task, recipe=recipe, allowed=task.allowed | {"path"})
        if new := [cell for cell in cells if (patch, cell.id) not in self._cached]:
            how = "with the patch" if patch else "as they are"
            self._work.store.context.observer.note(
                f"running {len(new)} of the matrix's cells {how}"
            )
            trials = self._trials.run(self._work.varied(task, new))
            self._work.store.context.stop.check()
            self._cached |= {(patch, each.cell.id): each for each in trials}
        return [self._cached[patch, cell.id] for cell in cells]

    def broken_cells(self, patch: Path, mended: CellRecord) -> tuple[str, str]:
        """Return as text the other cells that the patch breaks, and why one could not be tried.

        A cell that passes is broken too if it now skips CUDA sources, unless `mended` also does.
        """

        def is_healthy(cell: CellRecord) -> bool:
            lacks_cuda = cell.skipped_cuda_sources and not mended.skipped_cuda_sources
            return cell.status in PASSING_STATUSES and not lacks_cuda

        try:
            after = self.run([cell for cell in self.cells if cell.id != mended.id], patch)
            unhealthy = [each for each in after if not is_healthy(each.record)]
            pairs = zip(self.run([each.cell for each in unhealthy]), unhealthy, strict=True)
        except UsageError as error:  # such as a permission that only other cells need
            return "", error.message
        worse = [new.record for old, new in pairs if is_healthy(old.record)]
        broken = [each.id for each in worse if each.status in ("failed", *PASSING_STATUSES)]
        untried = (f"{each.id}: {each.reason}" for each in worse if each.id not in broken)
        return listed(broken), next(untried, "")
