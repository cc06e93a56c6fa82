"""For `cudabox fix`: run *tries* (incremental builds) and *proofs* (clean ones) within --time."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from cudabox.mend.changes import ChangeRunner, Edits, TriedChange, until
from cudabox.mend.edits import Setting
from cudabox.mend.trials import Trial
from cudabox.model.errors import Cancelled
from cudabox.search.fix.evidence import Evidence
from cudabox.search.fix.goal import Goal


@dataclass(frozen=True)
class Deadlines:
    """Times of `time.monotonic`, which are infinite where there is no limit."""

    tries: float  # for new remedies: earlier by two runs of the cell, or by 1/4 of the time left
    command: float  # for the whole command, proofs included

    @classmethod
    def ending_at(cls, end: float, start: Trial) -> "Deadlines":
        return cls(end - min(2 * seconds_of(start), (end - time.monotonic()) / 4), end)


def seconds_of(trial: Trial) -> float:
    return sum(step.seconds for step in trial.record.steps)


def in_words(settings: Iterable[Setting]) -> str:
    return ", ".join(f"{each.name}={each.written}" for each in settings)


class Tries:
    """Runs tries. Raises `OutOfTriesError` past --tries, and `Cancelled` past a deadline."""

    def __init__(self, runner: ChangeRunner, deadlines: Deadlines, trusted: Edits) -> None:
        """`trusted` are the edits that an earlier search has shown to matter."""
        self.runner = runner
        self.deadlines = deadlines
        self.evidence = Evidence(runner.start, trusted)
        self.goal = Goal(runner)
        self._context = runner.start.work.store.context

    def try_remedy(self, edits: Edits) -> TriedChange | None:
        """Try a remedy, and keep the build going after an error so that it shows them all."""
        return self._try(edits, self.deadlines.tries, keeps_going=True)

    def try_smaller(self, edits: Edits, reserve: float) -> TriedChange | None:
        """See whether a part of a fix passes too, and leave `reserve` seconds for its proof."""
        deadline = min(self.deadlines.tries, self.deadlines.command - reserve)
        return self._try(edits, deadline, keeps_going=False)

    def try_required(self, edits: Edits, *, keeps_going: bool) -> TriedChange | None:
        """Make a try that the patch's correctness needs. It does not count towards --tries."""
        self.runner.allow_another_try()
        return self._try(edits, self.deadlines.command, keeps_going=keeps_going)

    def proved(self, change: TriedChange) -> TriedChange:
        """Return the result of a passing change in a clean build."""
        if not (change.meets_goal and change.trial.needs_proof):
            return change
        with until(self.deadlines.command, self._context.stop):
            proved = self.goal.judged(self.runner.proved(change))
        if proved.shortfall:
            self._context.observer.note(f"from clean, {proved.shortfall}")
        self.evidence.record(change.edits, proved)
        return proved

    def _try(self, edits: Edits, deadline: float, *, keeps_going: bool) -> TriedChange | None:
        count, had_time = len(self.runner.made), time.monotonic() < deadline
        try:
            with until(deadline, self._context.stop):
                change = self.runner.of(edits, keeps_going=keeps_going)
        except Cancelled:
            if had_time and not self._context.stop.interrupted:
                self.runner.note_cut_off(edits)
            raise
        if change is None:
            return None
        if len(self.runner.made) > count:  # it is a new try, and not a remembered one
            change = self._judged(change)
            ending = change.shortfall or f"it {change.trial.in_words()}"
            self._context.observer.note(f"try {count + 1}: {in_words(change.settings)}: {ending}")
        self.evidence.record(edits, change)
        return change

    def _judged(self, change: TriedChange) -> TriedChange:
        """Check that a pass hides no error. If the time runs out, mark it as needing a proof."""
        try:
            with until(self.deadlines.command, self._context.stop):
                return self.goal.judged(change)
        except Cancelled:
            self._context.stop.check()  # raises if it was Ctrl-C, and not the deadline
            unproved = replace(change.trial, needs_proof=True)
            return self.runner.remember(replace(change, trial=unproved))
