"""One attempt of `cudabox repro`: a run of a draft recipe, compared with the bug report."""

from dataclasses import dataclass, replace
from typing import Literal

from cudabox.mend.changes import TriedChange
from cudabox.mend.loop import Standing
from cudabox.mend.remedies import in_words
from cudabox.mend.trials import Trial
from cudabox.model.record import CellRecord, RunRecord, StepRecord
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.failures import Error
from cudabox.reproduce.remedies import is_keep_going, is_supply, stops_at_a_file
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.verdicts import judge

# "same" and "different" compare errors, "built" lacked a GPU, and "error" is cudabox's own failure.
Outcome = Literal["same", "different", "passed", "built", "timed-out", "error"]
# Why there is no verdict.
Doubt = Literal[
    "no-error",
    "toolkit-unknown",
    "toolkit-unavailable",
    "pytorch-unknown",
    "machine-unknown",
    "not-installed",
    "command-unknown",
    "only-printed",
    "target-unknown",
    "stopped-short",
    "needs-gpu",
    "timed-out",
    "our-fault",
]
Obstacle = tuple[Doubt, str]  # a doubt, and the sentence that explains it


@dataclass(frozen=True)
class Replay:
    draft: Draft
    work: Workload
    trial: Trial
    record: RunRecord
    tried: TriedChange | None = None  # the edits that were made to get past other errors
    outcome: Outcome = "error"
    step: StepRecord | None = None  # that failed, or printed the error
    error: Error | None = None  # the reported one as it appears here, or else the first
    obstacle: str | None = None  # what kept the build from reaching the reported failure
    doubt: Doubt | None = None  # the kind of that obstacle
    earlier: tuple["Replay", ...] = ()  # attempts with the same draft and fewer edits

    def stopped_by(self, doubt: Doubt, obstacle: str) -> "Replay":
        return replace(self, doubt=doubt, obstacle=obstacle)

    @property
    def cuda(self) -> str:
        return self.cell.toolchain.cuda if self.cell.toolchain else self.draft.spec.cuda

    @property
    def cell(self) -> CellRecord:
        return self.trial.record

    @property
    def changes(self) -> tuple[str, ...]:
        """Describe the edits that may affect the result. Added dependencies do not count."""
        edits = self.tried.edits if self.tried else ()
        return tuple(in_words(e) for e in edits if not (is_supply(e) or is_keep_going(e)))

    @property
    def keeps_going(self) -> bool:
        return self.tried is not None and any(map(is_keep_going, self.tried.edits))

    @property
    def is_reproduced(self) -> bool:
        return self.outcome == "same" and self.obstacle is None

    @property
    def meets_goal(self) -> bool:
        return self.obstacle is None

    @property
    def standing(self) -> Standing | None:
        """How far the build got, by which `mend.loop` compares attempts."""
        standing = self.tried.standing if self.tried else None
        # Only the unedited build stops at its first error. A dummy fault makes going on a gain.
        if standing and self.tried and not self.tried.edits and stops_at_a_file(self.tried):
            return replace(standing, faults=standing.faults | {"it stops early"})
        return standing

    @property
    def known_failure(self) -> str | None:
        """The reason that the maintainer's recipe gives, if it expects this failure."""
        draft, cell = self.draft, self.cell
        is_expected, entry = judge(draft.recipe, draft.cell, cell.status, cell.steps)
        return entry.reason or "with no reason given" if is_expected and entry else None
