"""The two interfaces through which bundles and other features plug into a run.

`Work` supplies the cells to run. `RunHooks` lets a feature observe or alter the run.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from cudabox.context.progress import Missing
from cudabox.engine.interface import Engine, Exit, Gpu, Job
from cudabox.fetch.sources.folders import Omission
from cudabox.model.record import CellRecord, RunRecord, Split
from cudabox.runner.plan.request import Task
from cudabox.runner.plan.tree import Node, Plan, Root
from cudabox.runner.step.state import Outcome, State, StepCache
from cudabox.store.store import Store

if TYPE_CHECKING:  # a dry run imports nothing that only running needs
    from cudabox.runner.results.run_folder import RunFolder


class Work(Protocol):
    """The cells to run: those of a recipe, or the unfinished ones of a bundle."""

    task: Task
    plan: Plan
    split: Split | None  # how the matrix was cut, if this is a shard of it
    omissions: dict[str, Omission]  # the user's files that were not copied to /work, so far

    def notes(self) -> list[str]:
        """Return the notes for the user that concern the whole run."""

    def downloads(self) -> list[Missing]:
        """Return what `prepare` is certain to download."""

    def head_starts(self) -> Sequence[Callable[[], object]]:
        """Return the parts of `prepare` that can go ahead in the background."""

    def prepare(self, root: Root) -> State:
        """Provide the toolchain and the files from which a root's first steps start."""


class RunHooks:
    """The points at which a feature may take part in a run. The defaults change nothing."""

    def starting_cells(self, pending: list[CellRecord], folder: "RunFolder") -> list[CellRecord]:
        """Return the cells' records before the first step."""
        return pending

    def starting_state(self, root: Root, state: State) -> State:
        """Return what a root's first steps start from."""
        return state

    def step_cache(self, store: Store) -> StepCache:
        """Return where the steps' results are looked up and kept."""
        return StepCache(store)

    def gpus_found(self, gpus: Sequence[Gpu]) -> None:
        pass

    def run_job(self, engine: Engine, job: Job) -> Exit:
        """Run a step, or a question that the diagnosis asks of its toolchain."""
        return engine.run(job)

    def step_finished(self, node: Node, outcome: Outcome) -> None:
        pass

    def excuse(self, node: Node, outcome: Outcome) -> str | None:
        """Return why a step's failure is not the project's, if that is so."""
        return None

    def left_without_gpu(self, node: Node, reason: str) -> str:
        """Return the reason to record for a step that cannot run here."""
        return reason

    def amend(self, record: RunRecord) -> RunRecord:
        """Return the record to save. It is saved many times while the run goes on."""
        return record

    def conclude(self, record: RunRecord) -> RunRecord:
        """Return the final record, given the saved one of the finished run."""
        return record
