"""For `cudabox bisect`: judge each point (a version or commit) as good or bad by how it fails."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

from cudabox.analysis.matrix.numbers import Shift
from cudabox.mend.trials import Trial
from cudabox.model.errors import ExitCode
from cudabox.model.limits import how_to_raise
from cudabox.runner.step.checks import output_matches
from cudabox.search.bisect.probes import Prober
from cudabox.search.bisect.result import ProbeVerdict
from cudabox.search.bisect.scales import short

GOOD = 0
BAD = 1  # fails as the bad end does; BAD + 1, BAD + 2 and so on are other failures

# Further failures count as one. Otherwise a random name in an error would get every point probed.
_MAX_DISTINCT_FAILURES = 8
_VERDICTS: dict[int | None, ProbeVerdict] = {None: "untested", GOOD: "good", BAD: "bad"}


class NoAnswerError(Exception):
    """The search ends without an answer, for this reason and with this exit code."""

    def __init__(self, code: ExitCode, problem: str) -> None:
        self.code = code
        self.problem = problem


class Criterion(ABC):
    """Probes points and judges them. The *ends* are the points of --good and --bad."""

    def __init__(self, prober: Prober) -> None:
        self._prober = prober

    def probe(self, points: Sequence[str]) -> None:
        self._prober.run(points)

    @abstractmethod
    def check_ends(self, good: str, bad: str) -> None:
        """Probe both ends. Raise NoAnswerError unless `good` is good and `bad` is bad."""

    @abstractmethod
    def result(self, point: str) -> Hashable | None:
        """Return a value that differs on the two sides of a boundary, or None if untested."""

    @abstractmethod
    def verdict(self, point: str) -> ProbeVerdict: ...

    @abstractmethod
    def why_inconclusive(self, point: str) -> str | None:
        """Return why a probed point is neither good nor bad, or None if it has a result."""

    @abstractmethod
    def confirm(self, before: str, after: str) -> Sequence[Shift] | None:
        """Check a boundary. Return the metrics that worsen there, or None to reject it."""


def end_names(good: str, bad: str) -> tuple[str, str]:
    return f"the good end ({short(good)})", f"the bad end ({short(bad)})"


class FailureCriterion(Criterion):
    """Sorts points into GOOD, BAD and other failures, by how the bad end fails."""

    def __init__(self, prober: Prober, match: str | None) -> None:
        super().__init__(prober)
        self._match = match
        self._distinct_failures: list[Trial] = []  # the first is the bad end's

    def check_ends(self, good: str, bad: str) -> None:
        self._distinct_failures = []
        self.probe([good, bad])
        good_end, bad_end = end_names(good, bad)
        for name, point in ((good_end, good), (bad_end, bad)):
            if reason := self._prober.probes[point].reason:
                raise NoAnswerError(ExitCode.INCOMPLETE, f"{name} was not tried: {reason}")
        at_good, at_bad = self._prober.trial(good), self._prober.trial(bad)
        if not at_bad.failed_step and at_good.failed_step:
            problem = f"{good_end} {at_good.in_words()}, and {bad_end} {at_bad.in_words()}"
            raise NoAnswerError(ExitCode.UNEXPECTED, f"{problem}; swap --good and --bad")
        if at_bad.record.status == "built":
            problem = f"{bad_end} builds, and its GPU steps cannot run: {at_bad.record.reason}"
            raise NoAnswerError(ExitCode.INCOMPLETE, problem)
        if not at_bad.failed_step:
            flaky = "; if it fails only now and then, add --repeat"
            raise NoAnswerError(ExitCode.UNEXPECTED, f"{bad_end} passes too{flaky}")
        if reason := self._truncated_log_warning(at_bad):
            raise NoAnswerError(ExitCode.INCOMPLETE, f"{bad_end} tells nothing: {reason}")
        if self._misses_match(at_bad):
            problem = f"{bad_end} {at_bad.in_words()}, but nothing in that log fits --match"
            raise NoAnswerError(ExitCode.UNEXPECTED, problem)
        self._distinct_failures = [at_bad]
        if reason := self.why_inconclusive(good):
            raise NoAnswerError(ExitCode.INCOMPLETE, f"{good_end} tells nothing: {reason}")
        if (result := self.result(good)) != GOOD:
            way, hint = ("the same", "") if result == BAD else ("another", ", or use --match")
            problem = f"{good_end} fails too, in {way} way; choose one that works{hint}"
            raise NoAnswerError(ExitCode.UNEXPECTED, problem)

    def result(self, point: str) -> int | None:
        trial = self._prober.probes[point].trial
        if trial is None or self.why_inconclusive(point):
            return None
        if not trial.failed_step:
            return GOOD
        if not self._distinct_failures:  # `check_ends` raised, so there is nothing to compare with
            return BAD
        if self._match:
            return GOOD if self._misses_match(trial) else BAD
        for position, other in enumerate(self._distinct_failures):
            if trial.fails_like(other):
                return BAD + position
        if len(self._distinct_failures) == _MAX_DISTINCT_FAILURES:
            return BAD + _MAX_DISTINCT_FAILURES
        self._distinct_failures.append(trial)
        return BAD + len(self._distinct_failures) - 1

    def verdict(self, point: str) -> ProbeVerdict:
        return _VERDICTS.get(self.result(point), "other-failure")

    def why_inconclusive(self, point: str) -> str | None:
        probe = self._prober.probes[point]
        if probe.trial is None or probe.reason or not self._distinct_failures:
            return probe.reason
        trial, step = probe.trial, self._distinct_failures[0].record.failed_step
        if reason := self._truncated_log_warning(trial):
            return reason
        if not trial.did_not_reach(step):
            return None
        if trial.record.status == "built":
            return f"`{step}` did not run, because {trial.record.reason}"
        if self._misses_match(trial):
            return f"it {trial.in_words()}, before `{step}` could show this failure"
        return None

    def confirm(self, before: str, after: str) -> Sequence[Shift]:
        return ()

    def _misses_match(self, trial: Trial) -> bool:
        """Tell whether --match was given, and the trial has no failure that fits it."""
        if not self._match:
            return False
        return not (trial.failed_step and output_matches(trial.failed_step, self._match))

    def _truncated_log_warning(self, trial: Trial) -> str | None:
        if trial.failed_step and trial.failed_step.left_out and self._misses_match(trial):
            return f"--match may fit what its log leaves out; {how_to_raise('log-limit')}"
        return None
