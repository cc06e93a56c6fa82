"""For `report --compare`: pairs the cells of two runs, and finds what changed between them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cudabox.analysis.matrix.findings import no_cuda_note, outcome_of
from cudabox.analysis.matrix.number_changes import NumberChange, Uncompared, compare_numbers
from cudabox.model.errors import ExitCode
from cudabox.model.record import CellRecord, Part, RunRecord

# What changed, its old value and its new value. None means that it is absent.
Change = tuple[str, str | None, str | None]

_TOOLCHAIN_FIELDS = (
    "toolkits",
    "cuda",
    "nvcc",
    "compiler",
    "os",
    "setup",
    "image",
    "tools",
    "machine",
)


@dataclass(frozen=True)
class CellChange:
    id: str
    before: CellRecord | None
    after: CellRecord | None


@dataclass(frozen=True)
class Difference:
    """A change in a toolchain or an artifact, with all the cells that have it."""

    what: str
    before: str | None
    after: str | None
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Changes:
    before: RunRecord
    after: RunRecord
    cells: dict[str, list[CellChange]]  # by each of KINDS
    unchanged: int
    toolchains: list[Difference]
    artifacts: list[Difference]
    notes: list[str]
    numbers: list[NumberChange]
    uncompared: list[Uncompared]

    @property
    def untried(self) -> int:
        """Count the cells that the later run did not try, of those that are new or had a result."""
        added = sum(not outcome_of(cell) for cell in self._added)
        return len(self.cells["not_tried"]) + added

    @property
    def exit_code(self) -> ExitCode:
        if self.untried:
            return ExitCode.INCOMPLETE
        is_worse = self.cells["newly_failing"] or self.cells["other_cause"]
        has_worse_number = any(each.is_past_threshold for each in self.numbers)
        if is_worse or has_worse_number or any(cell.expected is False for cell in self._added):
            return ExitCode.UNEXPECTED
        if any(each.leaves_threshold_open for each in self.uncompared):
            return ExitCode.INCOMPLETE
        return ExitCode.AS_EXPECTED

    @property
    def _added(self) -> list[CellRecord]:
        return [change.after for change in self.cells["added"] if change.after]


KINDS = ("newly_failing", "other_cause", "fixed", "not_tried", "other_status", "added", "removed")


def place_of(cell: CellRecord) -> Hashable:
    """Return a cell's identity across runs. Its id would depend on the order of the axes."""
    return frozenset(cell.axes.items())


def compare(before: RunRecord, after: RunRecord, threshold: float | None = None) -> Changes:
    """Compare two runs. A metric that worsens by more than `threshold`, a fraction, regresses."""
    earlier = {place_of(cell): cell for cell in before.cells}
    cells: dict[str, list[CellChange]] = {kind: [] for kind in KINDS}
    toolchains: dict[Change, list[str]] = {}
    artifacts: dict[Change, list[str]] = {}
    unchanged, sources_differ = 0, False
    for new in after.cells:
        old = earlier.pop(place_of(new), None)
        kind = _kind(old, new) if old else "added"
        if kind:
            cells[kind].append(CellChange(new.id, old, new))
        else:
            unchanged += 1
        if old:
            for change in _toolchain_changes(old, new, before, after):
                toolchains.setdefault(change, []).append(new.id)
            for change in _artifact_changes(old, new):
                artifacts.setdefault(change, []).append(new.id)
            if old.gpu and new.gpu and old.gpu != new.gpu:
                toolchains.setdefault(("GPU", old.gpu, new.gpu), []).append(new.id)
            sources_differ |= bool(old.source and new.source and old.source != new.source)
    cells["removed"] = [CellChange(old.id, old, None) for old in earlier.values()]
    notes = []
    if before.recipe.name != after.recipe.name:
        names = f"{before.recipe.name}, {after.recipe.name}"
        notes.append(f"these runs are of different recipes ({names})")
    elif before.recipe.sha256 != after.recipe.sha256:
        notes.append(f"these runs are of different versions of the recipe {after.recipe.name}")
    if note := no_cuda_note(after.cells):
        notes.append(f"in the later run, {note}")
    if sources_differ:
        notes.append("these runs are of different sources")
    numbers, uncompared = compare_numbers(list(_predecessors(before, after)), threshold)
    differences = _differences(toolchains), _differences(artifacts)
    return Changes(before, after, cells, unchanged, *differences, notes, numbers, uncompared)


def _predecessors(
    before: RunRecord, after: RunRecord
) -> Iterator[tuple[CellRecord, Sequence[CellRecord]]]:
    """Yield each later cell with the earlier cells to compare its metrics with.

    That is the same cell, if the earlier run has it. Otherwise it is the cells that it replaces:
    those that differ from it in the fewest axes, and that the later run no longer has.
    """
    earlier, later = ({place_of(cell): cell for cell in run.cells} for run in (before, after))
    for place, new in later.items():
        if place in earlier:
            yield new, [earlier[place]]
            continue
        distances = {key: len(old.axes.items() - new.axes.items()) for key, old in earlier.items()}
        least = min(distances.values(), default=0)
        yield new, [earlier[key] for key in earlier if distances[key] == least and key not in later]


def _kind(old: CellRecord, new: CellRecord) -> str | None:
    """Return which of KINDS the change is, or None if the cell is unchanged."""
    if outcome_of(old) and not outcome_of(new):
        return "not_tried"
    if new.status == "failed":
        if old.status != "failed":
            return "newly_failing"
        if not _is_same_failure(old, new):
            return "other_cause"
    elif old.status == "failed":
        # A GPU step that failed is not fixed by a machine that cannot run it.
        passed = {step.name for step in new.steps if step.status == "passed"}
        return "fixed" if new.status == "passed" or old.failed_step in passed else "not_tried"
    old_state, new_state = (
        (c.status, bool(c.flaky), c.expected, bool(c.not_checked)) for c in (old, new)
    )
    return "other_status" if old_state != new_state else None


def _is_same_failure(old: CellRecord, new: CellRecord) -> bool:
    if old.failed_step != new.failed_step:
        return False
    one, other = old.diagnosis, new.diagnosis
    if one and other and one.rule and other.rule:
        return (one.rule, one.subject) == (other.rule, other.subject)
    # A record from an earlier release of cudabox names no rule, and has fewer lines of evidence.
    if one and other and one.evidence and other.evidence:
        first, second = one.evidence[0], other.evidence[0]
        return first in "\n".join(other.evidence) or second in "\n".join(one.evidence)
    return old.reason == new.reason and bool(one and one.evidence) == bool(other and other.evidence)


def _changed(old: Mapping[str, str | None], new: Mapping[str, str | None]) -> list[Change]:
    pairs = {name: (old.get(name), new.get(name)) for name in [*old, *new]}
    return [(name, before, after) for name, (before, after) in pairs.items() if before != after]


def _toolchain_changes(
    old: CellRecord, new: CellRecord, before: RunRecord, after: RunRecord
) -> list[Change]:
    """Return the changes at the coarsest level that has any: versions, packages or digests."""
    if not old.toolchain or not new.toolchain or old.toolchain == new.toolchain:
        return []
    fields = [{name: getattr(c.toolchain, name) for name in _TOOLCHAIN_FIELDS} for c in (old, new)]
    parts = before.toolchains.get(old.toolchain.id, {}), after.toolchains.get(new.toolchain.id, {})
    return _changed(*fields) or _changed(*map(_packages, parts)) or _changed(*map(_digests, parts))


def _packages(parts: Mapping[str, Part]) -> dict[str, str]:
    return {
        f"{role} package {package.name}": package.version
        for role, part in parts.items()
        for package in part.packages
    }


def _digests(parts: Mapping[str, Part]) -> dict[str, str]:
    return {f"{role} digest": part.digest for role, part in parts.items()}


def _artifact_changes(old: CellRecord, new: CellRecord) -> Iterator[Change]:
    """Yield the changed artifacts of the steps that passed in both runs."""
    earlier = {step.name: step for step in old.steps if step.status == "passed"}
    for step in new.steps:
        if step.status == "passed" and step.name in earlier:
            digests = (
                {f"{each.name} of {step.name}": each.sha256 for each in same.artifacts}
                for same in (earlier[step.name], step)
            )
            yield from _changed(*digests)


def _differences(found: Mapping[Change, list[str]]) -> list[Difference]:
    return [Difference(*change, tuple(cells)) for change, cells in found.items()]
