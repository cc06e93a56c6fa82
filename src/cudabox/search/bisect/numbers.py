"""`cudabox bisect --metric`: judge each point (a version or commit) by a number.

A kernel's static numbers, such as its registers, are exact. A number that a step prints, such as
a timing, may be noisy. A `Shift` is one metric's change from one point to another. The *tracked*
metrics are those that are worse at the end given by --bad than at the one given by --good.
"""

import statistics
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

from cudabox.analysis.matrix.numbers import Pairing, Shift, is_past, named, number, pair_up, pooled
from cudabox.model.errors import ExitCode, UsageError, suggest
from cudabox.model.recipe import Recipe
from cudabox.model.record import KERNEL_METRICS, Metric
from cudabox.search.bisect.criterion import Criterion, NoAnswerError, end_names
from cudabox.search.bisect.probes import Prober
from cudabox.search.bisect.result import ProbeVerdict, WantedMetric
from cudabox.search.bisect.scales import short

_RUNS_TO_COMPARE = 7
_RUNS_TO_CLASSIFY = 3  # fewer, since it only has to show which end a point is nearer to
_MAX_BATCHES = 3
_DEFAULT_NOISY_THRESHOLD = 0.03
_MIN_SIGNAL_TO_NOISE = 2

_Samples = dict[str, list[Metric]]  # for each point, the number of each step that prints it


def is_printed(recipe: Recipe, wanted: WantedMetric) -> bool:
    """Tell whether a step prints the number. Raises if the recipe does not measure it at all."""
    printed = [each.name for step in recipe.steps for each in step.metrics]
    has_kernels = any(step.kernels for step in recipe.steps)
    if wanted.name not in printed and not (has_kernels and wanted.name in KERNEL_METRICS):
        known = [*printed, *(KERNEL_METRICS if has_kernels else ())]
        is_misspelt = known and wanted.name not in KERNEL_METRICS
        hint = suggest(wanted.name, known) if is_misspelt else "give a step `kernels` or `metrics`"
        raise UsageError(f"no step measures `{wanted.name}`", hint=hint, where="--metric")
    return wanted.name in printed


class ExactCriterion(Criterion):
    """Judges points by numbers that are the same in every run."""

    def __init__(self, prober: Prober, wanted: WantedMetric) -> None:
        super().__init__(prober)
        self._wanted = wanted
        self._at_good_end: list[Metric] = []
        self._tracked: list[Metric] = []

    def _numbers(self, point: str) -> list[Metric]:
        """Return a point's wanted metrics. A kernel that occurs in several places gets one each."""
        probe = self._prober.probes[point]
        metrics = probe.trial.record.metrics if probe.trial and not probe.reason else ()
        return [
            replace(each, places=each.places[at : at + 1])
            for each in filter(self._wanted.selects, metrics)
            for at in range(len(each.places) or 1)
        ]

    def _shifts_from_good(self, point: str) -> dict[Metric, Shift]:
        """Return each tracked metric's change since the good end; of several, the worst."""
        pairs = pair_up(self._at_good_end, self._numbers(point)).pairs
        tracked, worst_last = set(self._tracked), sorted(pairs, key=lambda each: each.worsening)
        return {each.before: each for each in worst_last if each.before in tracked}

    def why_inconclusive(self, point: str) -> str | None:
        probe, wanted, numbers = self._prober.probes[point], self._wanted, self._numbers(point)
        if probe.trial is None or probe.reason:
            return probe.reason
        record = probe.trial.record
        if not numbers and record.status != "passed" and not record.metrics:
            return f"it {probe.trial.in_words()}, with no `{wanted.name}` measured: {record.reason}"
        if not numbers:
            which = f"kernel that fits `{wanted.kernel}`" if wanted.kernel else f"`{wanted.name}`"
            return f"it has no {which}" + (f": {record.reason}" if record.reason else "")
        present = self._shifts_from_good(point)
        lacking = [each for each in self._tracked if each not in present]
        return f"it lacks {named(lacking)}" if lacking else None

    def _require_numbers(self, good: str, bad: str) -> None:
        for name, point in zip(end_names(good, bad), (good, bad), strict=True):
            if reason := self.why_inconclusive(point):
                raise NoAnswerError(ExitCode.INCOMPLETE, f"{name} tells nothing: {reason}")

    def check_ends(self, good: str, bad: str) -> None:
        self._tracked = []
        self.probe([good, bad])
        self._require_numbers(good, bad)
        self._at_good_end = self._numbers(good)
        pairing = pair_up(self._at_good_end, self._numbers(bad))
        shifts, name = pairing.pairs, self._wanted.name
        worse = [each for each in shifts if is_past(each, self._wanted.threshold or 0)]
        if not worse:
            self._require_all_compared(pairing)
            worst = max(shifts, key=lambda each: (each.worsening > 0, abs(each.worsening)))
            problem = f"no difference: `{name}` is the same at both ends"
            if worst.worsening > 0:
                problem = f"no difference past the threshold: at most, {worst.in_words()}"
            elif worst.worsening < 0:
                problem = f"nothing got worse, and {worst.in_words()}; swap --good and --bad"
            raise NoAnswerError(ExitCode.UNEXPECTED, problem)
        self._tracked = list(dict.fromkeys(each.before for each in worse))

    def _require_all_compared(self, pairing: Pairing) -> None:
        """Refuse to say "no difference" where a number that got worse could have been missed."""
        doubts = list(pairing.doubts(self._wanted.threshold or 0))
        if pairing.gone or pairing.new:
            doubts.append(f"only one end has {named([*pairing.new, *pairing.gone])}")
        if doubts or not pairing.pairs:
            problem = doubts[0] if doubts else "the ends have no kernel in common"
            raise NoAnswerError(ExitCode.INCOMPLETE, f"not all can be compared: {problem}")

    def _worsened(self, point: str) -> frozenset[Metric]:
        shifts, threshold = self._shifts_from_good(point).values(), self._wanted.threshold or 0
        return frozenset(each.before for each in shifts if is_past(each, threshold))

    def result(self, point: str) -> Hashable | None:
        """With a threshold, only crossing it counts, however many small steps lead there."""
        if self.why_inconclusive(point):
            return None
        if self._wanted.threshold:
            return self._worsened(point)
        shifts = self._shifts_from_good(point)
        return tuple(shifts[each].after.value for each in self._tracked)

    def verdict(self, point: str) -> ProbeVerdict:
        if self.why_inconclusive(point):
            return "untested"
        return "bad" if self._worsened(point) else "good"

    def confirm(self, before: str, after: str) -> Sequence[Shift] | None:
        crossed: Collection[Metric] = self._tracked
        if self._wanted.threshold:
            crossed = self._worsened(after) - self._worsened(before)
        old, new = self._shifts_from_good(before), self._shifts_from_good(after)
        tracked = (metric for metric in self._tracked if metric in crossed)
        shifts = (replace(new[metric], before=old[metric].after) for metric in tracked)
        worse = {each.in_words(): each for each in shifts if each.worsening > 0}
        return sorted(worse.values(), key=lambda each: each.urgency) or None


class NoisyCriterion(ExactCriterion):
    """Judges points by a printed number. One that varies at neither end counts as exact.

    A machine's speed drifts, so only samples from interleaved runs are ever compared.
    """

    def __init__(self, prober: Prober, wanted: WantedMetric, repeat: int) -> None:
        super().__init__(prober, replace(wanted, kernel=None))
        self._rounds = max(repeat, _RUNS_TO_COMPARE)
        self._ends = ("", "")
        self._is_exact = False
        self._is_bad: dict[str, bool] = {}

    def _numbers(self, point: str) -> list[Metric]:
        return [metric for metric in super()._numbers(point) if metric.kernel is None]

    def _threshold(self, *, is_exact: bool) -> float:
        default = 0 if is_exact else _DEFAULT_NOISY_THRESHOLD
        return default if self._wanted.threshold is None else self._wanted.threshold

    def _measure(self, points: Sequence[str], rounds: int, earlier: _Samples) -> _Samples:
        """Return the samples of each point that gave any, together with the earlier ones."""
        self._prober.run_interleaved(points, rounds)
        measured: _Samples = {}
        for point in points:
            for metric in self._numbers(point):
                same = [each for each in earlier.get(point, []) if each.step == metric.step]
                measured.setdefault(point, []).append(pooled([*same, metric]))
        return measured

    def _tracked_among(self, metrics: Sequence[Metric]) -> list[Metric]:
        """Return the tracked ones among these metrics, as several steps may print one name."""
        pairs = pair_up(self._at_good_end, metrics).pairs
        return [each.after for each in pairs if each.before in self._tracked]

    def _is_conclusive(self, shift: Shift) -> bool:
        """Whether a shift exceeds the noise, or both it and the noise are within the threshold."""
        threshold = self._threshold(is_exact=self._is_exact)
        noise = _MIN_SIGNAL_TO_NOISE * max(_noise(shift.before), _noise(shift.after))
        size = abs(shift.after.value - shift.before.value)
        is_quiet = noise <= (threshold or _DEFAULT_NOISY_THRESHOLD) * abs(shift.before.value)
        return size > noise or (is_quiet and not is_past(shift, threshold))

    def _is_worse(self, shift: Shift) -> bool:
        threshold = self._threshold(is_exact=_never_varies(shift))
        return self._is_conclusive(shift) and is_past(shift, threshold)

    def _differences(self, before: str, after: str) -> Pairing:
        """Measure two points in batches, until every shift is conclusive or the batches run out."""
        measured: _Samples = {}
        for batch in range(_MAX_BATCHES):
            order = [after, before] if batch % 2 else [before, after]
            measured = self._measure(order, self._rounds, measured)
            self._require_numbers(before, after)
            pairing = pair_up(measured[before], measured[after])
            if self._tracked:
                tracked = self._tracked_among(measured[after])
                pairing.pairs = [each for each in pairing.pairs if each.after in tracked]
            if all(map(self._is_conclusive, pairing.pairs)):
                break
        if not self._tracked:  # these two points are the ends
            self._at_good_end = measured[before]
        return pairing

    def check_ends(self, good: str, bad: str) -> None:
        self._ends, self._tracked, self._is_bad, self._is_exact = (good, bad), [], {}, False
        pairing = self._differences(good, bad)
        worse = sorted(filter(self._is_worse, pairing.pairs), key=lambda each: each.urgency)
        if not worse:
            self._require_all_compared(pairing)
            raise self._no_difference(pairing.pairs)
        self._is_exact = all(map(_never_varies, worse))
        # A point is classified by a single noisy metric, so track only the one that worsened most.
        self._tracked = [each.before for each in (worse if self._is_exact else worse[:1])]
        self._is_bad = {good: False, bad: True}

    def _no_difference(self, shifts: Sequence[Shift]) -> NoAnswerError:
        if unclear := [each for each in shifts if not self._is_conclusive(each)]:
            return NoAnswerError(ExitCode.INCOMPLETE, _too_noisy(unclear[0], "between the ends"))
        shift = max(shifts, key=lambda each: abs(each.worsening))
        threshold = self._threshold(is_exact=_never_varies(shift))
        problem = f"no difference: {shift.in_words()}, which is within {threshold * 100:g}%"
        if is_past(Shift(shift.after, shift.before), threshold):
            problem = f"nothing got worse: {shift.in_words()}; swap --good and --bad"
        return NoAnswerError(ExitCode.UNEXPECTED, problem)

    def probe(self, points: Sequence[str]) -> None:
        for point in (each for each in points if each not in self._prober.probes):
            if self._is_exact:
                self._prober.run_interleaved([point], 1)
            else:
                self._classify(point)

    def _classify(self, point: str) -> None:
        """Find which end a point is nearer to, with both ends measured again around it."""
        (good, bad), measured = self._ends, _Samples()
        for _ in range(_MAX_BATCHES):
            measured = self._measure([good, point, bad], _RUNS_TO_CLASSIFY, measured)
            found = [self._tracked_among(measured.get(each, [])) for each in (good, point, bad)]
            if not all(found):
                return
            at_good, at_point, at_bad = (each[0] for each in found)
            to_good, to_bad = (abs(at_point.value - end.value) for end in (at_good, at_bad))
            self._is_bad[point] = to_bad < to_good
            widest = max(each.spread or 0 for each in (at_good, at_point, at_bad))
            if min(to_good, to_bad) + widest < max(to_good, to_bad):
                return

    def why_inconclusive(self, point: str) -> str | None:
        is_unclassified = self._is_bad and not self._is_exact and point not in self._is_bad
        reason = "an end gave no number beside it" if is_unclassified else None
        return super().why_inconclusive(point) or reason

    def result(self, point: str) -> Hashable | None:
        if self._is_exact or self.why_inconclusive(point):
            return super().result(point)
        return self._is_bad.get(point, False)

    def verdict(self, point: str) -> ProbeVerdict:
        if self._is_exact or self.why_inconclusive(point):
            return super().verdict(point)
        return "bad" if self._is_bad.get(point) else "good"

    def confirm(self, before: str, after: str) -> Sequence[Shift] | None:
        """Measure both sides anew and return what got worse, since noise may mislead a search."""
        if self._is_exact and super().confirm(before, after) is None:
            return None
        shifts = sorted(self._differences(before, after).pairs, key=lambda each: each.urgency)
        where = f"between {short(before)} and {short(after)}"
        if not shifts:
            raise NoAnswerError(ExitCode.INCOMPLETE, f"{where}, other steps print the number")
        shift = shifts[0]
        if not self._is_conclusive(shift):
            raise NoAnswerError(ExitCode.INCOMPLETE, _too_noisy(shift, where))
        if not is_past(shift, 0 if self._is_exact else self._threshold(is_exact=False)):
            problem = (
                f"no one step is past the threshold: {where}, {shift.in_words()}. "
                "The change may be gradual, or the machine too noisy"
            )
            raise NoAnswerError(ExitCode.INCOMPLETE, problem)
        return [each for each in shifts if each.worsening > 0]


def _never_varies(shift: Shift) -> bool:
    return not (shift.before.spread or shift.after.spread)


def _noise(metric: Metric) -> float:
    """Return the range of the middle half of the samples, which one slow run does not widen."""
    if len(metric.samples) < 2:  # all its other runs failed
        return abs(metric.value)
    low, _, high = statistics.quantiles(metric.samples, method="inclusive")
    return high - low


def _too_noisy(shift: Shift, where: str) -> str:
    noise = max(_noise(shift.before), _noise(shift.after))
    return (
        f"too noisy to tell: {where}, {shift.in_words()}, and it varies by {number(noise)} "
        "from run to run; let the step measure for longer, or use a quieter machine"
    )
