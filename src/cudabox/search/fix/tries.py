"""The tries and proofs of one search, each within its share of the time."""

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

    tries: float  # for new remedies; it leaves time to check and prove what they found
    command: float

    @classmethod
    def before(cls, end: float, start: Trial) -> "Deadlines":
        return cls(end - min(2 * seconds_of(start), (end - time.monotonic()) / 4), end)


def seconds_of(trial: Trial) -> float:
    return sum(step.seconds for step in trial.record.steps)


def in_words(settings: Iterable[Setting]) -> str:
    return ", ".join(f"{each.name}={each.written}" for each in settings)


class Tries:
    """Raises `OutOfTriesError` or `Cancelled` for a try that the budget has no room for."""

    def __init__(self, runner: ChangeRunner, deadlines: Deadlines, trusted: Edits) -> None:
        """`trusted` are the edits that an earlier search has shown to matter."""
        self.runner = runner
        self.deadlines = deadlines
        self.evidence = Evidence(runner.start, trusted)
        self.goal = Goal(runner)
        self._context = runner.start.work.store.context

    def of(self, edits: Edits) -> TriedChange | None:
        """Try a remedy. The try shows as many errors as it can."""
        return self._try(edits, self.deadlines.tries, keeps_going=True)

    def smaller(self, edits: Edits, reserve: float) -> TriedChange | None:
        """See whether a part of a fix passes too, and leave `reserve` seconds for its proof."""
        deadline = min(self.deadlines.tries, self.deadlines.command - reserve)
        return self._try(edits, deadline, keeps_going=False)

    def check(self, edits: Edits, *, keeps_going: bool) -> TriedChange | None:
        """Make a try that no patch may go without, so it does not count towards `--tries`."""
        self.runner.allow_another_try()
        return self._try(edits, self.deadlines.command, keeps_going=keeps_going)

    def proved(self, change: TriedChange) -> TriedChange:
        """Return how a passing change ends from clean."""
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
        if len(self.runner.made) > count:
            change = self._judged(change)
            ending = change.shortfall or f"it {change.trial.in_words()}"
            self._context.observer.note(f"try {count + 1}: {in_words(change.settings)}: {ending}")
        self.evidence.record(edits, change)
        return change

    def _judged(self, change: TriedChange) -> TriedChange:
        """A pass that there is no time to look into counts as one that still needs its proof."""
        try:
            with until(self.deadlines.command, self._context.stop):
                return self.goal.judged(change)
        except Cancelled:
            self._context.stop.check()  # the user's own interruption
            unproved = replace(change.trial, needs_proof=True)
            return self.runner.remember(replace(change, trial=unproved))
