"""Run the cells of a search (`bisect`, `fix` and others), and give each result as a `Trial`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from cudabox.analysis.diagnosis.signature import Signature, signature
from cudabox.logs.log import Log
from cudabox.mend.attempts import Attempts, Proving
from cudabox.mend.keep_going import has_stopped_early
from cudabox.model.errors import Cancelled, CudaboxError, NetworkError, UnavailableError
from cudabox.model.limits import how_to_raise
from cudabox.model.recipe import Cell
from cudabox.model.record import CellRecord, RunRecord, StepRecord
from cudabox.runner.plan.tree import Node
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.results.witnesses import Questions, SandboxWitness
from cudabox.runner.seams import RunHooks
from cudabox.runner.session import Session
from cudabox.runner.step.state import Failure, State
from cudabox.toolchain.interface import Spec


@dataclass(frozen=True)
class Trial:
    cell: Cell
    record: CellRecord
    path: Sequence[Node]
    failure: Failure | None = None
    error: Exception | None = None  # what was raised, if its status is `error`
    signature: Signature | None = None  # identifies its error, to compare failures
    is_fault: bool = False  # the error is cudabox's or this machine's, and may be temporary
    needs_proof: bool = False  # it passed as an incremental try, but a clean run might not

    @property
    def failed_step(self) -> StepRecord | None:
        return self.record.failure

    @property
    def obstacle(self) -> str | None:
        """Why the result says nothing about the project, or None if it does."""
        if (step := self.failed_step) and step.limit:
            return f"in `{step.name}`, {step.reason}; {how_to_raise(step.limit)}"
        return self.record.reason if self.record.status == "error" else None

    def fails_like(self, other: "Trial") -> bool:
        return (
            self.signature is not None
            and other.signature is not None
            and self.record.failed_step == other.record.failed_step
            and self.signature.is_same(other.signature)
        )

    def did_not_reach(self, step: str | None) -> bool:
        return any(each.name == step and each.status == "not-run" for each in self.record.steps)

    def in_words(self) -> str:
        record = self.record
        if self.obstacle:
            return f"could not be tried ({self.obstacle})"
        if record.status == "failed":
            fails = "fails now and then" if record.flaky else "fails"
            return f"{fails} at `{record.failed_step}`"
        words = {"passed": "passes", "built": "builds", "not-run": "was stopped"}
        return words[record.status]


class Trials:
    """The runs of one search, which share a folder."""

    def __init__(
        self, session: Session, work: Workload, purpose: str, folder: RunFolder | None = None
    ) -> None:
        session.check(work)
        session.engine()  # without one there is nothing to search, so its fault ends the command
        for note in work.notes_on_sources():
            work.store.context.observer.note(note)
        self._session = session
        self._steps = session.steps(work)
        self.folder = folder or session.start_folder(f"{work.task.recipe.name}-{purpose}")
        self.records: list[RunRecord] = []
        self._rules = work.task.rules
        self._attempts = Attempts(session.store)

    def run(self, work: Workload) -> list[Trial]:
        """Run cells as their recipe is written."""
        return self._run(work, RunHooks())

    def run_as_proof(self, work: Workload) -> Trial:
        """Run one cell as its recipe is written, and note the failures that its build hides."""
        [trial] = self._run(work, Proving())
        return trial

    def attempt(
        self, work: Workload, *, keeps_going: bool = True, may_be_its_proof: bool = False
    ) -> Trial:
        """Try one cell incrementally, from an earlier attempt's files if they fit.

        With `keeps_going`, the build goes on past errors, to show them all. With
        `may_be_its_proof`, an attempt that must start clean runs as written, so that a pass needs
        no second, clean run. If that fails, the attempt continues from what it built.
        """
        if work.task.request.repeat > 1:  # each repetition must build anew
            return self.run_as_proof(work)
        self._attempts.start(
            may_continue=True, keeps_going=keeps_going, may_be_its_proof=may_be_its_proof
        )
        trial = self._attempt(work)
        if self._attempts.is_as_written and keeps_going and _could_have_gone_on(trial):
            return self.attempt(work)
        if trial.record.failed_step in self._attempts.continued_steps:
            # Not every script can run twice in one folder: think of `git clone` or `ln -s`.
            cause = trial.record.diagnosis
            if not (trial.obstacle or (cause and cause.phase in ("compile", "link", "load"))):
                self._attempts.start(may_continue=False, keeps_going=keeps_going)
                return self._attempt(work)
        return trial

    def prove(self, work: Workload, trial: Trial) -> Trial:
        """Run an attempt that passed again from clean, as its recipe is written."""
        if not trial.needs_proof:
            return trial
        work.store.context.observer.note("proving it from clean")
        proof = self.run_as_proof(work)
        if proof.failure:  # the incremental builds have misled, so drop them
            self._attempts.forget_builds()
        return proof

    def _attempt(self, work: Workload) -> Trial:
        [trial] = self._run(work, self._attempts)
        # Even from clean, a script that ignores make's failure may pass only by keeping going.
        has_passed = trial.record.status in ("passed", "built")
        return replace(trial, needs_proof=has_passed and not self._attempts.is_as_written)

    def _run(self, work: Workload, hooks: RunHooks) -> list[Trial]:
        results = self._session.run(work, hooks)
        self.records.append(results.record)
        cells = zip(work.plan.cells, results.cells, work.plan.paths, strict=True)
        return [
            self._classified(Trial(*each, results.failures.get(at), results.errors.get(at)), work)
            for at, each in enumerate(cells)
        ]

    def _classified(self, trial: Trial, work: Workload) -> Trial:
        if trial.record.status == "error":
            return replace(trial, is_fault=not self._is_unavailable(work, trial.cell))
        step = trial.failed_step
        if step is None:
            return trial
        if step.limit:
            return replace(trial, failure=None, is_fault=True)
        from_log = signature(log_of_step(step), self._rules) if step.exit_code else None
        return replace(trial, signature=from_log or Signature.of(step.reason or ""))

    def _is_unavailable(self, work: Workload, cell: Cell) -> bool:
        """Whether the cell's toolchain or source does not exist, as opposed to a passing fault."""
        position = work.plan.cells.index(cell)
        try:
            work.prepare(next(root for root in work.plan.roots if position in root.cells))
        except (Cancelled, CudaboxError, OSError) as error:
            return isinstance(error, UnavailableError) and not isinstance(error, NetworkError)
        return False

    def witness(self, failure: Failure) -> SandboxWitness:
        """Return what answers a diagnosis's questions about the sandbox of a failed step."""
        return SandboxWitness(self.questions(), failure.node, failure.state)

    def questions(self) -> Questions:
        return Questions(self._steps)

    def is_cached(self, work: Workload) -> bool:
        """Whether the workload's one cell would download nothing and run no step."""
        request = work.task.request
        if request.no_cache or request.repeat > 1:
            return False
        steps = self._session.steps(work)
        with suppress(CudaboxError):
            if any(work.toolchains.missing(spec) for spec in work.specs):
                return False
            state: State | None = work.prepare(work.plan.roots[0])
            for node in work.plan.paths[0]:
                if state is None or (node.step.gpu and node is not work.plan.paths[0][0]):
                    break
                if (outcome := steps.cached(node, state)) is None:
                    return False
                state = outcome.after
            return True
        return False

    def fetch_meanwhile(self, work: Workload, spec: Spec) -> None:
        self._session.download_early(partial(work.toolchains.download, spec))


def _could_have_gone_on(trial: Trial) -> bool:
    """Tell whether make or the like stopped the step, and so may have left errors unseen."""
    log = Log.read(trial.failure.outcome.log).plain if trial.failure else ""
    return has_stopped_early(log)


@lru_cache(maxsize=4)
def log_of_step(step: StepRecord) -> Log:
    """Return the log of a step that has run. Several checks of one try share the reading."""
    return Log.read(Path(step.log or ""))
