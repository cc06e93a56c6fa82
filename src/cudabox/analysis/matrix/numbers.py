"""Pairs up the metrics ("numbers") of two cells, and tells how much each one changed.

A metric is a kernel's resource use, or a value that a step printed. Several metrics of a cell
may share a name. Such namesakes are told apart by their steps, and by their places, which are
the binaries that hold a kernel.
"""

import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from cudabox.model.errors import UsageError
from cudabox.model.record import KERNEL_METRICS, CellRecord, Metric
from cudabox.model.wording import listed

_UNIT_NAMES = ("registers", "bytes of stack", "bytes of shared memory", "bytes of code")
_UNITS = dict(zip(KERNEL_METRICS, _UNIT_NAMES, strict=True))
_LONGEST_NAME = 100
_MOST_NAMED = 3
_NUMBERING = re.compile(r" #\d+$")  # the suffix that tells kernels of the same name apart
_DEFAULT_STEP_NAME = re.compile(r"step-\d+")


@dataclass(frozen=True)
class Shift:
    """The values of one metric in two cells."""

    before: Metric
    after: Metric
    where: str = ""  # words that tell it from its namesakes, such as " of step `a`"

    @property
    def worsening(self) -> float:
        """Return the fraction by which the metric got worse. An improvement is negative."""
        step = (self.after.value - self.before.value) * (-1 if self.after.higher_is_better else 1)
        if self.before.value == 0:
            return math.copysign(math.inf, step) if step else 0.0
        return step / abs(self.before.value)

    @property
    def is_within_noise(self) -> bool:
        """Tell whether the samples of the two cells overlap."""
        one, other = (each.samples or (each.value,) for each in (self.before, self.after))
        return min(one) <= max(other) and min(other) <= max(one)

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        """Return a key that sorts what got worse first, and the size of code last."""
        return self.after.name == "code-bytes", self.worsening < 0, -abs(self.worsening)

    def in_words(self, *, with_arch: bool = True) -> str:
        metric = self.after
        span = f"goes from {number(self.before.value)} to {number(metric.value)}"
        if metric.kernel is None:
            return f"`{metric.name}`{self.where} {span}"
        arch = f" for {metric.arch}" if with_arch else ""
        unit = _UNITS.get(metric.name, metric.name)
        return f"`{short_name(metric.kernel)}`{self.where}{arch} {span} {unit}"


@dataclass
class Pairing:
    """Which numbers of two cells are measurements of the same thing."""

    pairs: list[Shift] = field(default_factory=list)
    guesses: list[Shift] = field(default_factory=list)  # namesakes that may or may not be a pair
    gone: list[Metric] = field(default_factory=list)  # only in the earlier cell
    new: list[Metric] = field(default_factory=list)  # only in the later cell

    def doubts(self, threshold: float) -> Iterator[str]:
        """Say where a regression past `threshold` could hide among the unpaired metrics."""
        for guess in self.guesses:
            if guess.after.kernel is None:
                yield f"it is not known which earlier `{guess.after.name}` is that{guess.where}"
            elif is_past(guess, threshold):
                yield f"several kernels share a name, and it may be that {guess.in_words()}"
        for for_kernels in (True, False):
            gone, new = (
                [each for each in side if bool(each.kernel) == for_kernels]
                for side in (self.gone, self.new)
            )
            shares_arch = {metric.arch for metric in gone} & {metric.arch for metric in new}
            if gone and new and for_kernels and not shares_arch:
                yield (
                    f"kernels for {new[0].arch} take the place of those for {gone[0].arch}; "
                    "name the same architecture with -arch"
                )
            elif gone and new:
                yield f"{named(new)} may be a new name for {named(gone)}"


def pair_up(before: Iterable[Metric], after: Iterable[Metric]) -> Pairing:
    """Pair numbers by their names, and those that share a name by their steps and places."""
    groups: dict[Hashable, tuple[list[Metric], list[Metric]]] = {}
    for side, metrics in enumerate((before, after)):
        for each in metrics:
            name = each.name, _NUMBERING.sub("", each.kernel or ""), each.arch
            groups.setdefault(name, ([], []))[side].append(each)
    pairing = Pairing()
    for old, new in groups.values():
        if len(old) == len(new) == 1:
            pairing.pairs.append(Shift(old[0], new[0]))
        else:
            _pair_namesakes(old, new, pairing)
    return pairing


def _pair_namesakes(old: Sequence[Metric], new: Sequence[Metric], pairing: Pairing) -> None:
    """Sort the metrics of one name into the lists of `pairing`."""

    def shift(before: Metric, after: Metric, place: str = "") -> Shift:
        where = f" of {place}" if place else ""
        if any(len({each.step for each in side}) > 1 for side in (old, new)):
            where += f" of step `{after.step or before.step}`"
        return Shift(before, after, where)

    has_steps = all(each.step for each in (*old, *new))  # The first release recorded no steps.
    key_each = _by_place if has_steps else _by_first_release_key
    earlier, later = key_each(old), key_each(new)
    common = [key for key in later if key in earlier]
    for key in common:
        pairing.pairs.append(shift(earlier[key], later[key], key[1] if has_steps else ""))
    old_unpaired = list(dict.fromkeys(each for key, each in earlier.items() if key not in later))
    new_unpaired = list(dict.fromkeys(each for key, each in later.items() if key not in earlier))
    if not has_steps and (old_unpaired or new_unpaired):  # An old record may lack any namesake.
        old_unpaired, new_unpaired = old_unpaired or list(old), new_unpaired or list(new)
    candidates = list(itertools.starmap(shift, itertools.product(old_unpaired, new_unpaired)))
    if (old or new)[0].kernel is None:
        # Printed values pair only within a step: one may be dropped, and an unrelated one added.
        is_certain = len(candidates) == 1 and _is_same_step(old_unpaired[0], new_unpaired[0])
    else:
        # Kernels pair if every choice gives the same values, as after a file was renamed.
        is_certain = len({(each.before.value, each.after.value) for each in candidates}) == 1
    if is_certain and has_steps:
        pairing.pairs += candidates
    elif candidates:
        pairing.guesses += candidates
    else:
        paired = {each for key in common for each in (earlier[key], later[key])}
        pairing.gone += [each for each in old_unpaired if each not in paired]
        pairing.new += [each for each in new_unpaired if each not in paired]


def _is_same_step(old: Metric, new: Metric) -> bool:
    return old.step == new.step or (old.command is not None and old.command == new.command)


def _by_place(namesakes: Sequence[Metric]) -> dict[tuple[str, str], Metric]:
    """Key each number by its step and each of its places."""
    commands = {each.step: each.command for each in namesakes}
    keyed: dict[tuple[str, str], Metric] = {}
    for each in namesakes:
        step = each.step or ""
        # Identify an unnamed step by its command, since inserting a step renumbers `step-N`.
        if _DEFAULT_STEP_NAME.fullmatch(step):
            twins = [name for name, command in commands.items() if command == each.command]
            step = f"{each.command}, {twins.index(step)} of {len(twins)}"
        keyed |= {(step, place): each for place in each.places or [""]}
    return keyed


def _by_first_release_key(namesakes: Sequence[Metric]) -> dict[tuple[str, str], Metric]:
    """Key numbers as the first release did, whose records have only those of the last step."""
    keyed = {}
    for each in namesakes:
        count = sum(other.step == each.step for other in namesakes)
        step = "" if each.step == namesakes[-1].step else each.step or ""
        keyed[step, f"{each.kernel} of {count}"] = each
    return keyed


def shifts(before: CellRecord, after: CellRecord) -> list[Shift]:
    """Return the numbers that both cells have, and that differ."""
    pairs = pair_up(before.metrics, after.metrics).pairs
    return [each for each in pairs if each.before.value != each.after.value]


def by_label(metrics: Sequence[Metric]) -> dict[tuple[str, str | None, str | None], Metric]:
    """Key a cell's metrics by name, kernel and architecture, adding the step to a shared name."""
    counts = Counter(each.key for each in metrics)
    labelled = {}
    for each in metrics:
        name = each.name if counts[each.key] == 1 else f"{each.name} ({each.step})"
        labelled[name, each.kernel, each.arch] = each
    return labelled


def named(metrics: Iterable[Metric]) -> str:
    """Name the first few of these kernels or printed numbers."""
    names = list(dict.fromkeys(f"`{short_name(each.kernel or each.name)}`" for each in metrics))
    return listed(names, _MOST_NAMED)


def pooled(alike: Sequence[Metric]) -> Metric:
    """Return one metric for several measurements of the same thing."""
    samples = tuple(sample for each in alike for sample in each.samples)
    if len(samples) < 2:
        return alike[0]
    spread = max(samples) - min(samples)
    return replace(alike[0], value=statistics.median(samples), spread=spread, samples=samples)


def number(value: float) -> str:
    return str(int(value)) if value == int(value) and abs(value) < 1e15 else f"{value:.5g}"


def short_name(kernel: str) -> str:
    """Cut the middle out of a kernel's name, which templates may make thousands of letters long."""
    return kernel if len(kernel) <= _LONGEST_NAME else f"{kernel[:70]}...{kernel[-27:]}"


def parse_threshold(text: str) -> float:
    """Return `5%`, or `5`, as the fraction 0.05."""
    if not (match := re.fullmatch(r"\s*([0-9]{1,9}(\.[0-9]*)?|\.[0-9]+)\s*%?\s*", text)):
        raise UsageError(f"`{text}` is not a percentage", hint="write 5%", where="--threshold")
    return float(match[1]) / 100


def is_past(shift: Shift, threshold: float) -> bool:
    """Tell whether a number got worse by more than this fraction."""
    return shift.worsening > threshold and not math.isclose(shift.worsening, threshold)
