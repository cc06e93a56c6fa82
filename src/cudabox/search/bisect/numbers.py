"""`bisect --metric`: good and bad by a number, which is exact or has noise."""

import statistics
from collections.abc import Hashable, Sequence
from dataclasses import replace

from cudabox.analysis.matrix.numbers import Pairing, Shift, is_past, named, number, pair_up, pooled
from cudabox.model.errors import ExitCode, UsageError, suggest
from cudabox.model.recipe import Recipe
from cudabox.model.record import KERNEL_METRICS, Metric
from cudabox.search.bisect.criterion import Criterion, NoAnswerError, end_names
from cudabox.search.bisect.probes import Prober
from cudabox.search.bisect.result import ProbeVerdict, WantedMetric

_ROUNDS_FOR_A_DIFFERENCE = 7
_ROUNDS_FOR_A_SIDE = 3  # which only has to tell which end a point is nearer to
_MOST_BATCHES = 3
_THRESHOLD_OF_A_TIMING = 0.03
_TIMES_THE_NOISE = 2  # that a difference must be, to count as one

_Samples = dict[str, list[Metric]]  # for each point, the number of each step that prints it


def is_printed(recipe: Recipe, wanted: WantedMetric) -> bool:
    """Tell whether a step prints the number. Raises if the recipe does not measure it at all."""
    own = [each.name for step in recipe.steps for each in step.metrics]
    has_kernels = any(step.kernels for step in recipe.steps)
    if wanted.name not in own and not (has_kernels and wanted.name in KERNEL_METRICS):
        known = [*own, *(KERNEL_METRICS if has_kernels else ())]
        is_misspelt = known and wanted.name not in KERNEL_METRICS
        hint = suggest(wanted.name, known) if is_misspelt else "give a step `kernels` or `metrics`"
        raise UsageError(f"no step measures `{wanted.name}`", hint=hint, where="--metric")
    return wanted.name in own


class ExactCriterion(Criterion):
    """Follows the numbers that are worse at the bad end than at the good one."""

    def __init__(self, prober: Prober, wanted: WantedMetric) -> None:
        super().__init__(prober)
        self._wanted = wanted
        self._at_good_end: list[Metric] = []
        self._followed: list[Metric] = []  # those of them that are worse at the bad end

    def _numbers(self, point: str) -> list[Metric]:
        """Return the wanted numbers, with a kernel once for each place that has it."""
        probe = self._prober.probes[point]
        metrics = probe.trial.record.metrics if probe.trial and not probe.reason else ()
        return [
            replace(each, places=each.places[at : at + 1])
            for each in filter(self._selects, metrics)
            for at in range(len(each.places) or 1)
        ]

    def _selects(self, metric: Metric) -> bool:
        return self._wanted.selects(metric)

    def _since_good(self, point: str) -> dict[Metric, Shift]:
        """Return what has become of each followed number at this point."""
        pairs = pair_up(self._at_good_end, self._numbers(point)).pairs
        followed, worst_last = set(self._followed), sorted(pairs, key=lambda each: each.worsening)
        return {each.before: each for each in worst_last if each.before in followed}

    def doubt(self, point: str) -> str | None:
        probe, wanted, numbers = self._prober.probes[point], self._wanted, self._numbers(point)
        if probe.trial is None or probe.reason:
            return probe.reason
        record = probe.trial.record
        if not numbers and record.status != "passed" and not record.metrics:
            return f"it {probe.trial.in_words()}, with no `{wanted.name}` measured: {record.reason}"
        if not numbers:
            which = f"kernel that fits `{wanted.kernel}`" if wanted.kernel else f"`{wanted.name}`"
            return f"it has no {which}" + (f": {record.reason}" if record.reason else "")
        present = self._since_good(point)
        lacking = [each for each in self._followed if each not in present]
        return f"it lacks {named(lacking)}" if lacking else None

    def _require_numbers(self, good: str, bad: str) -> None:
        for name, point in zip(end_names(good, bad), (good, bad), strict=True):
            if doubt := self.doubt(point):
                raise NoAnswerError(ExitCode.INCOMPLETE, f"{name} tells nothing: {doubt}")

    def check_ends(self, good: str, bad: str) -> None:
        self._followed = []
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
        self._followed = list(dict.fromkeys(each.before for each in worse))

    def _require_all_compared(self, pairing: Pairing) -> None:
        """Refuse to say "no difference" where a number that got worse could have been missed."""
        doubts = list(pairing.doubts(self._wanted.threshold or 0))
        if pairing.gone or pairing.new:
            doubts.append(f"only one end has {named([*pairing.new, *pairing.gone])}")
        if doubts or not pairing.pairs:
            problem = doubts[0] if doubts else "the ends have no kernel in common"
            raise NoAnswerError(ExitCode.INCOMPLETE, f"not all can be compared: {problem}")

    def _worse(self, point: str) -> frozenset[Metric]:
        shifts, threshold = self._since_good(point).values(), self._wanted.threshold or 0
        return frozenset(each.before for each in shifts if is_past(each, threshold))

    def result(self, point: str) -> Hashable | None:
        """With a threshold, only crossing it counts, however many small steps lead there."""
        if self.doubt(point):
            return None
        if self._wanted.threshold:
            return self._worse(point)
        shifts = self._since_good(point)
        return tuple(shifts[each].after.value for each in self._followed)

    def verdict(self, point: str) -> ProbeVerdict:
        if self.doubt(point):
            return "untested"
        return "bad" if self._worse(point) else "good"

    def confirm(self, before: str, after: str) -> Sequence[Shift] | None:
        has_threshold = bool(self._wanted.threshold)
        crossed = self._worse(after) - self._worse(before) if has_threshold else self._followed
        old, new = self._since_good(before), self._since_good(after)
        followed = (metric for metric in self._followed if metric in crossed)
        steps = (replace(new[metric], before=old[metric].after) for metric in followed)
        worse = {each.in_words(): each for each in steps if each.worsening > 0}
        return sorted(worse.values(), key=lambda each: each.urgency) or None


class NoisyCriterion(ExactCriterion):
    """For a number that a step prints. If it never varies at either end, it is taken as exact.

    A machine's speed drifts, so only samples that were taken in turn are ever compared.
    """

    def __init__(self, prober: Prober, wanted: WantedMetric, repeat: int) -> None:
        super().__init__(prober, replace(wanted, kernel=None))
        self._rounds = max(repeat, _ROUNDS_FOR_A_DIFFERENCE)
        self._ends = ("", "")
        self._is_exact = False
        self._is_bad: dict[str, bool] = {}

    def _selects(self, metric: Metric) -> bool:
        return metric.kernel is None and super()._selects(metric)

    def _threshold(self, *, is_exact: bool) -> float:
        default = 0 if is_exact else _THRESHOLD_OF_A_TIMING
        return default if self._wanted.threshold is None else self._wanted.threshold

    def _measure(self, points: Sequence[str], rounds: int, earlier: _Samples) -> _Samples:
        """Return the samples of each point that gave any, together with the earlier ones."""
        self._prober.run_in_turn(points, rounds)
        measured: _Samples = {}
        for point in points:
            for metric in self._numbers(point):
                same = [each for each in earlier.get(point, []) if each.step == metric.step]
                measured.setdefault(point, []).append(pooled([*same, metric]))
        return measured

    def _followed_in(self, metrics: Sequence[Metric]) -> list[Metric]:
        """Of the numbers that several steps print under one name, keep those that are followed."""
        pairs = pair_up(self._at_good_end, metrics).pairs
        return [each.after for each in pairs if each.before in self._followed]

    def _is_clear(self, shift: Shift) -> bool:
        """Tell whether a difference is clearly past the threshold, or clearly not."""
        threshold = self._threshold(is_exact=self._is_exact)
        noise = _TIMES_THE_NOISE * max(_noise(shift.before), _noise(shift.after))
        size = abs(shift.after.value - shift.before.value)
        is_quiet = noise <= (threshold or _THRESHOLD_OF_A_TIMING) * abs(shift.before.value)
        return size > noise or (is_quiet and not is_past(shift, threshold))

    def _is_worse(self, shift: Shift) -> bool:
        threshold = self._threshold(is_exact=_never_varies(shift))
        return self._is_clear(shift) and is_past(shift, threshold)

    def _differences(self, before: str, after: str) -> Pairing:
        """Measure two points until their differences are clear, or it has been tried enough."""
        measured: _Samples = {}
        for batch in range(_MOST_BATCHES):
            order = [after, before] if batch % 2 else [before, after]
            measured = self._measure(order, self._rounds, measured)
            self._require_numbers(before, after)
            pairing = pair_up(measured[before], measured[after])
            if self._followed:
                followed = self._followed_in(measured[after])
                pairing.pairs = [each for each in pairing.pairs if each.after in followed]
            if all(map(self._is_clear, pairing.pairs)):
                break
        if not self._followed:
            self._at_good_end = measured[before]
        return pairing

    def check_ends(self, good: str, bad: str) -> None:
        self._ends, self._followed, self._is_bad, self._is_exact = (good, bad), [], {}, False
        pairing = self._differences(good, bad)
        worse = sorted(filter(self._is_worse, pairing.pairs), key=lambda each: each.urgency)
        if not worse:
            self._require_all_compared(pairing)
            raise self._no_difference(pairing.pairs)
        self._is_exact = all(map(_never_varies, worse))
        # A probe is placed by one timing, so of several the one that got worst is followed.
        self._followed = [each.before for each in (worse if self._is_exact else worse[:1])]
        self._is_bad = {good: False, bad: True}

    def _no_difference(self, shifts: Sequence[Shift]) -> NoAnswerError:
        if unclear := [each for each in shifts if not self._is_clear(each)]:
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
                self._prober.run_in_turn([point], 1)
            else:
                self._place(point)

    def _place(self, point: str) -> None:
        """Find which end a point is nearer to, with both ends measured again around it."""
        (good, bad), measured = self._ends, _Samples()
        for _ in range(_MOST_BATCHES):
            measured = self._measure([good, point, bad], _ROUNDS_FOR_A_SIDE, measured)
            found = [self._followed_in(measured.get(each, [])) for each in (good, point, bad)]
            if not all(found):
                return
            low, own, high = (each[0] for each in found)
            self._is_bad[point] = abs(own.value - high.value) < abs(own.value - low.value)
            near, far = (high, low) if self._is_bad[point] else (low, high)
            widest = max(each.spread or 0 for each in (low, own, high))
            if abs(own.value - near.value) + widest < abs(own.value - far.value):
                return

    def doubt(self, point: str) -> str | None:
        is_unplaced = self._is_bad and not self._is_exact and point not in self._is_bad
        return super().doubt(point) or ("an end gave no number beside it" if is_unplaced else None)

    def result(self, point: str) -> Hashable | None:
        if self._is_exact or self.doubt(point):
            return super().result(point)
        return self._is_bad.get(point, False)

    def verdict(self, point: str) -> ProbeVerdict:
        if self._is_exact or self.doubt(point):
            return super().verdict(point)
        return "bad" if self._is_bad.get(point) else "good"

    def confirm(self, before: str, after: str) -> Sequence[Shift] | None:
        """Measure both sides anew and return what got worse, since noise may mislead a search."""
        if self._is_exact and super().confirm(before, after) is None:
            return None
        shifts = sorted(self._differences(before, after).pairs, key=lambda each: each.urgency)
        where = f"between {before[:12]} and {after[:12]}"
        if not shifts:
            raise NoAnswerError(ExitCode.INCOMPLETE, f"{where}, other steps print the number")
        shift = shifts[0]
        if not self._is_clear(shift):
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
