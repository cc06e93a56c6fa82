"""Diagnose every failed cell of a run, from its limits, its log and its toolchain."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial

from cudabox.analysis.diagnosis.diagnose import Found, diagnose, not_understood
from cudabox.analysis.diagnosis.rules import Rule
from cudabox.analysis.diagnosis.siblings import Siblings
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.context.cancellation import in_background
from cudabox.fetch.sources.folders import Omission
from cudabox.logs.log import Log
from cudabox.model.errors import describe
from cudabox.model.limits import Limit, how_to_raise
from cudabox.model.once import Once
from cudabox.model.record import NOT_UNDERSTOOD, CellRecord, Diagnosis
from cudabox.project.draft import STAND_IN_MARK
from cudabox.runner.results.omissions import blame_omission
from cudabox.runner.results.witnesses import Questions, SandboxWitness
from cudabox.runner.step.checks import NO_CUDA_COMPILED
from cudabox.runner.step.state import Failure, Outcome

# Each limit's cause, and what to try first.
_LIMITS: dict[Limit, tuple[str, str]] = {
    "memory-limit": (
        "the step ran out of memory",
        "Run less at a time (--jobs, and `make -j$JOBS`). If the machine has more memory",
    ),
    "process-limit": (
        "the step started more processes and threads than it may",
        "Look for a script that calls itself, or a bare `make -j`. If it needs so many",
    ),
    "log-limit": (
        "the step printed too much for its check to be sure",
        "Use `contains`, which has no limit, or print less. To search it all at once",
    ),
}

_CUDA_LEFT_OUT = Diagnosis(
    cause="the build succeeded, but left its CUDA code out",
    kind="environment",
    phase="configure",
    evidence=(),
    advice="Many builds skip CUDA when they see no GPU, or unless an option asks for it. Look in "
    "the project's build files for one, such as FORCE_CUDA=1 or -DUSE_CUDA=ON.",
    rule="no-cuda",
    confidence="likely",
)


def _guess(cause: str, rule: str = "", advice: str = "") -> Found:
    return Found(Diagnosis(cause, "unknown", None, (), advice, rule, confidence="guess"))


def _cause_of(outcome: Outcome, rules: Sequence[Rule], witness: Witness) -> Found:
    result = outcome.result
    if limit := outcome.limit:
        cause, first_advice = _LIMITS[limit]
        advice = f"{first_advice}, {how_to_raise(limit)}."
        return Found(Diagnosis(cause, "environment", None, (), advice, limit, confidence="proved"))
    if result.timed_out:
        advice = "Raise its `timeout`, or see in the log where it hangs."
        return _guess(f"the step {result.reason}", "timeout", advice)
    if result.reason == NO_CUDA_COMPILED:
        return Found(_CUDA_LEFT_OUT)
    log = Log.read(outcome.log)
    found = diagnose(log, rules, witness)
    # A step that exited with 0 has survived whatever looks like a build error in its log.
    found = [each for each in found if result.exit_code or each.diagnosis.phase in ("load", "run")]
    if found:
        return found[0]
    if result.exit_code == 0:
        return _guess(f"the step exited with 0, but {result.reason}", "check")
    return Found(not_understood(log), is_weak=True)


def _without_blame(diagnosis: Diagnosis) -> Diagnosis:
    """Withdraw the blame from the project, since `init` made up the command that failed."""
    cause = "the code fails under cudabox's own nvcc command, which may lack a define or a flag"
    advice = "Add what the project's own build gives nvcc. If nothing is lacking, correct the code."
    return replace(diagnosis, kind="unknown", cause=cause, advice=advice, confidence="guess")


@dataclass
class Causes:
    """Finds each failure's cause once: early, while steps still run, or else at the end."""

    rules: Sequence[Rule]
    questions: Questions
    omissions: Mapping[str, Omission]

    def __post_init__(self) -> None:
        self._found = Once()
        self._early: Future[Found] | None = None
        self._started_count = 0

    def look_ahead(self, failures: Sequence[Failure]) -> None:
        """Start to diagnose the next failure in the background, unless one is under way."""
        if self._started_count < len(failures) and (self._early is None or self._early.done()):
            self._early = in_background(partial(self._cause, failures[self._started_count]))
            self._started_count += 1

    def added_to(
        self, cells: Sequence[CellRecord], failures: Sequence[Failure]
    ) -> list[CellRecord]:
        with ThreadPoolExecutor(self.questions.store.context.settings.jobs) as pool:
            causes = list(pool.map(self._cause, failures))
        diagnosed, siblings = list(cells), Siblings(cells)
        for failure, found in zip(failures, causes, strict=True):
            for position in failure.node.cells:
                cell = cells[position]
                diagnosis = found.diagnosis
                if found.is_weak:
                    diagnosis = siblings.refine(cell, diagnosis)
                if diagnosis.kind == "project" and STAND_IN_MARK in failure.node.step.run:
                    diagnosis = _without_blame(diagnosis)
                diagnosed[position] = replace(cell, diagnosis=diagnosis)
        return diagnosed

    def wait(self) -> None:
        """Wait for an early diagnosis, since its sandbox must not outlast the run."""
        wait([self._early] if self._early else [])

    def _cause(self, failure: Failure) -> Found:
        return self._found(failure.node, partial(self._find, failure))

    def _find(self, failure: Failure) -> Found:
        outcome = failure.outcome
        witness = SandboxWitness(self.questions, failure.node, failure.state)
        try:
            found = _cause_of(outcome, self.rules, witness)
            if self.omissions and outcome.result.exit_code and not outcome.limit:
                log, directory = Log.read(outcome.log), failure.node.directory
                if omission := blame_omission(found.diagnosis, log, directory, self.omissions):
                    return Found(omission)
            return found
        except Exception as error:  # a failed diagnosis must not lose the run's results
            self.questions.store.context.observer.note(f"no diagnosis: {describe(error)}")
            return _guess(NOT_UNDERSTOOD)
