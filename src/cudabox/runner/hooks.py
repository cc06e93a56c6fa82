"""The seam through which a feature, such as bundles, takes part in a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cudabox.engine.interface import Engine, Exit, Gpu, Job
from cudabox.model.record import CellRecord, RunRecord
from cudabox.runner.plan.tree import Node, Root
from cudabox.store.store import Store

if TYPE_CHECKING:  # a dry run imports nothing that only running needs
    from cudabox.runner.results.run_folder import RunFolder
    from cudabox.runner.step.cache import StepCache
    from cudabox.runner.step.steps import Outcome, State


class RunHooks:
    """The points at which a feature may take part in a run. As they are, they change nothing."""

    def starting_cells(self, pending: list[CellRecord], folder: "RunFolder") -> list[CellRecord]:
        """Return the cells' records before the first step."""
        return pending

    def starting_state(self, root: Root, state: "State") -> "State":
        """Return what a root's first steps start from."""
        return state

    def step_cache(self, store: Store) -> "StepCache | None":
        """Return a cache to use in place of the stored one."""
        return None

    def gpus_found(self, gpus: Sequence[Gpu]) -> None:
        pass

    def run_job(self, engine: Engine, job: Job) -> Exit:
        """Run a step, or a question that the diagnosis asks of its toolchain."""
        return engine.run(job)

    def step_finished(self, node: Node, outcome: "Outcome") -> None:
        pass

    def excuse(self, node: Node, outcome: "Outcome") -> str | None:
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
