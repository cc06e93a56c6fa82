"""What a patch does to the rest of the matrix."""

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

GOOD = ("passed", "built")


class MatrixProof:
    """Runs a recipe's cells with and without a patch, each at most once."""

    def __init__(self, work: Workload, trials: Trials, like: Cell) -> None:
        """Cells of another source than `like` has are none of the patch's business."""
        self._work = work
        self._trials = trials
        self._sources = like.sources
        self._made: dict[tuple[Path | None, str], Trial] = {}

    @cached_property
    def cells(self) -> list[Cell]:
        task = self._work.task
        whole = self._work.varied(replace(task, request=replace(task.request, cells=())))
        return [cell for cell in whole.plan.cells if cell.sources == self._sources]

    def know(self, unpatched: Sequence[Trial]) -> None:
        self._made |= {(None, each.cell.id): each for each in unpatched}

    def run(self, cells: Sequence[Cell], patch: Path | None = None) -> list[Trial]:
        task = self._work.task
        recipe = with_patch(task.recipe, patch) if patch else task.recipe
        task = replace(task, recipe=recipe, allowed=task.allowed | {"path"}) if patch else task
        if new := [cell for cell in cells if (patch, cell.id) not in self._made]:
            how = "with the patch" if patch else "as they are"
            self._work.store.context.observer.note(
                f"running {len(new)} of the matrix's cells {how}"
            )
            made = self._trials.run(self._work.varied(task, new))
            self._work.store.context.stop.check()
            self._made |= {(patch, each.cell.id): each for each in made}
        return [self._made[patch, cell.id] for cell in cells]

    def harm_of(self, patch: Path, mended: CellRecord) -> tuple[str, str]:
        """Return the ids of the other cells that it breaks, and why any could not be tried.

        A cell is broken too if it passes, and no longer compiles CUDA code as `mended` does.
        """

        def is_well(cell: CellRecord) -> bool:
            lacks_cuda = cell.skipped_cuda_sources and not mended.skipped_cuda_sources
            return cell.status in GOOD and not lacks_cuda

        try:
            after = self.run([cell for cell in self.cells if cell.id != mended.id], patch)
            doubtful = [each for each in after if not is_well(each.record)]
            pairs = zip(self.run([each.cell for each in doubtful]), doubtful, strict=True)
        except UsageError as error:  # such as a permission that only other cells need
            return "", error.message
        worse = [new.record for old, new in pairs if is_well(old.record)]
        broken = [each.id for each in worse if each.status in ("failed", *GOOD)]
        untried = (f"{each.id}: {each.reason}" for each in worse if each.id not in broken)
        return listed(broken), next(untried, "")
