"""The search for the smallest change that makes one cell pass."""

import heapq
import itertools
import shutil
import threading
import time
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from cudabox.context.cancellation import Stop
from cudabox.mend.candidates import Candidates
from cudabox.mend.edits import Edit, ToolchainEdit, is_patch_alone, keeps_toolchain
from cudabox.mend.patching.files import FileEdit
from cudabox.mend.patching.ports import ByHand, by_hand
from cudabox.mend.patching.proposals import (
    PortEdit,
    edited,
    file_edits_among,
    names_to_port,
    source_edits,
)
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import Cancelled, ExitCode, UsageError
from cudabox.model.recipe import VERSION_AXES
from cudabox.model.record import Phase
from cudabox.model.toolkit_sources import is_installed
from cudabox.model.versions import version_order
from cudabox.runner.plan.workload import Workload
from cudabox.search.bisect.boundaries import next_probes
from cudabox.search.fix.changes import ChangeRunner, Edits, OutOfTriesError, TriedChange
from cudabox.search.fix.proof import MatrixProof
from cudabox.search.fix.result import Fix, FixResult, caveats

Ending = tuple[ExitCode, str | None]

_MOST_EDITS = 8  # besides those that the compiler has asked for


@dataclass(frozen=True)
class FixOptions:
    tries: int = 30
    seconds: float | None = None
    fixes: int = 1  # how many different ones to look for
    write: Path | None = None
    patch: Path | None = None
    keep_toolchain: bool = False


@dataclass(order=True)
class _Queued:
    # Workarounds last, and before that the least invasive first. Among those, a change that
    # uncovered the next error is followed up.
    priority: tuple[bool, int, int, int]
    edits: Edits = field(compare=False)
    after: Trial = field(compare=False)


class Search:
    def __init__(
        self,
        work: Workload,
        trials: Trials,
        attempts: ChangeRunner,
        start: Trial,
        options: FixOptions,
        proof: MatrixProof,
        *,
        as_patch: bool,
        base: Edits = (),
    ) -> None:
        """`as_patch` allows only edits of files. Every change starts with those of `base`."""
        self._proof = proof
        self._as_patch = as_patch
        self._base = base
        self._unproved: dict[str, str] = {}  # why not, by the text of each such change
        self._to_port: set[str] = set()
        self._work = work
        self._trials = trials
        self._attempts = attempts
        self._start = start
        self._options = options
        self.found: list[TriedChange] = []
        self._queue: list[_Queued] = []
        self._order = itertools.count()
        self._followed: list[Trial] = []
        self.notes: list[str] = []

    def search(self, deadline: float | None) -> bool:
        """Fill `found`, and return whether the budget was enough."""
        stop = self._work.store.context.stop
        with until(self._end_of_search(deadline), stop), suppress(OutOfTriesError, Cancelled):
            first = self._attempts.of(self._base) if self._base else None
            if first and first.tried.passes:
                self.found.append(first)
            elif first is None or first.trial.failure:
                work, trial = (first.work, first.trial) if first else (self._work, self._start)
                self._follow(work, trial, self._base, 0, widely=True)
                self._explore()
            return True
        return False

    def run(self, deadline: float | None) -> FixResult:
        stop, is_whole = self._work.store.context.stop, self.search(deadline)
        self.found.sort(key=lambda each: not keeps_toolchain(each.edits))
        if stop.interrupted:
            return self._result(ExitCode.INTERRUPTED, "interrupted")
        if not is_whole:
            rest = "to be sure that this fix is the smallest" if self.found else "to go on"
            self.notes.append(f"the budget ran out: raise --tries or --time {rest}")
        if not self.found:
            return self._result(*self._no_fix())
        doubt = None
        try:
            with until(deadline, stop):
                doubt = self._doubt()
        except Cancelled:
            stop.check()
            self.notes.append("the time ran out before the fix was confirmed: raise --time")
        if doubt:
            self.found.clear()
        return self._result(*(doubt or self._write()))

    def _end_of_search(self, deadline: float | None) -> float | None:
        """Leave time for the runs that confirm a fix."""
        if deadline is None:
            return None
        one_run = sum(step.seconds for step in self._start.record.steps)
        return deadline - min(2 * one_run, (deadline - time.monotonic()) / 4)

    def _follow(self, work: Workload, trial: Trial, edits: Edits, least: int, widely: bool) -> None:
        self._followed.append(trial)
        self._follow_in_the_source(trial, edits)
        causes, files = self._trials.causes(trial), edited(self._attempts.files, edits)
        for each in Candidates(work, trial).of(
            causes, files, widely=widely, as_patch=self._as_patch
        ):
            if not set(each.edits) <= set(edits) and not _versions(each.edits) & _versions(edits):
                self._enqueue(edits, each.edits, trial, max(least, each.invasiveness))

    def _follow_in_the_source(self, trial: Trial, edits: Edits) -> None:
        """All that a compiler has asked for goes into one try."""
        files, toolchain = edited(self._attempts.files, edits), trial.record.toolchain
        log, errors = self._trials.errors(trial)
        names = names_to_port(log, errors, files, toolchain.cuda if toolchain else "0")
        self._to_port |= names
        if new := [each for each in source_edits(names, errors, files) if each not in edits]:
            self._enqueue(edits, tuple(new), trial, -1)

    def _enqueue(self, earlier: Edits, new: Edits, after: Trial, invasiveness: int) -> None:
        edits = (*earlier, *new)
        is_workaround = not keeps_toolchain(edits)
        if not (is_workaround and self._options.keep_toolchain):
            priority = (is_workaround, invasiveness, -len(earlier), next(self._order))
            heapq.heappush(self._queue, _Queued(priority, edits, after))

    def _explore(self) -> None:
        while self._queue and len(self.found) < self._options.fixes:
            queued = heapq.heappop(self._queue)
            attempt = self._attempts.of(queued.edits)
            if attempt is None:
                continue
            trial = attempt.trial
            is_new = trial.failure and not any(map(trial.fails_like, self._followed))
            if attempt.tried.passes:
                self._keep(queued.edits, attempt)
            elif is_new and len(self._optional(queued.edits)) < _MOST_EDITS:
                is_progress = _reach(trial) > _reach(queued.after)
                self._follow(attempt.work, trial, queued.edits, queued.priority[1], is_progress)
            elif trial.failure and queued.priority[1] < 0:  # the same fault, in the next file
                self._follow_in_the_source(trial, queued.edits)

    def _optional(self, edits: Edits) -> Edits:
        def is_asked_for(edit: Edit) -> bool:
            return isinstance(edit, PortEdit) or (isinstance(edit, FileEdit) and edit.is_needed)

        return tuple(each for each in edits if not is_asked_for(each) and each not in self._base)

    def _keep(self, edits: Edits, attempt: TriedChange) -> None:
        """It is a fix from now on, and gets smaller while the budget lasts."""
        self.found.append(attempt)
        self._unproved[attempt.text] = "the budget ran out"
        # Under another toolchain, the source may be right as it was.
        unported = self._optional(edits)
        if not keeps_toolchain(edits) and not self._base and unported != edits:
            edits = unported if self._is_better(unported) else edits
        for edit in self._optional(edits) if keeps_toolchain(edits) else edits:
            rest = tuple(each for each in edits if each is not edit)
            if self._is_better(rest):
                edits = rest
        self._nearest_toolkit(edits)
        is_known = self.found[-1].text in (each.text for each in self.found[:-1])
        if is_known or self._breaks_other_cells(self.found[-1]):
            self.found.pop()

    def _breaks_other_cells(self, attempt: TriedChange) -> bool:
        if attempt.patch is None or not is_patch_alone(attempt.edits):
            return False
        self._unproved[attempt.text] = "the budget ran out"
        try:
            broken = self._proof.broken_by(attempt.patch, self._start.cell)
        except UsageError as error:  # such as a permission that only other cells need
            self._unproved[attempt.text] = error.message
            return False
        if untried := [each for each in broken if each.status != "failed"]:
            self._unproved[attempt.text] = f"{untried[0].id}: {untried[0].reason}"
        else:
            del self._unproved[attempt.text]
        for cell in [each for each in broken if each.status == "failed"][:1]:
            self.notes.append(f"{attempt.patch} mends this cell, but breaks {cell.id}")
            return True
        return False

    def _is_better(self, edits: Edits) -> bool:
        attempt = self._attempts.of(edits)
        if attempt and attempt.tried.passes:
            self.found[-1] = attempt
        return attempt is self.found[-1]

    def _nearest_toolkit(self, edits: Edits) -> None:
        far = next((e for e in edits if isinstance(e, ToolchainEdit) and e.key == "cuda"), None)
        if far is None:
            return
        here, there = version_order(self._start.cell.text("cuda") or ""), far.version
        on_offer = Candidates(self._work, self._start).toolkits_on_offer()
        row = [each for each in on_offer if min(here, there) < each.version < max(here, there)]
        row = row if there > here else row[::-1]
        results = {-1: False, len(row): True}
        # The toolkit before it most often tells that there is no nearer one.
        chosen = [len(row) - 1] if row else []
        while chosen:
            [at] = chosen
            results[at] = self._is_better(tuple(row[at] if e is far else e for e in edits))
            chosen = next_probes(results)

    def _no_fix(self) -> Ending:
        for trial in (each.trial for each in self._attempts.made):
            if trial.is_fault:
                return ExitCode.INCOMPLETE, f"a change was not tried: {trial.obstacle}"
            if trial.record.status == "error":
                self.notes.append(f"a change could not be tried: {trial.record.reason}")
        said = self._start.record.diagnosis
        if (
            is_installed(self._work.task.toolkits)
            and said
            and said.kind in ("toolkit", "architecture")
        ):
            self.notes.append("--toolkits slim has other versions than this machine's")
        return ExitCode.UNEXPECTED, None

    def _doubt(self) -> Ending | None:
        """Why the best change is no fix after all."""
        attempts = self._attempts
        self._work.store.context.observer.note("running the cell again without the change")
        control = attempts.without_any_change()
        if attempts.passes(control):
            problem = "the cell now passes with no change, so its failure comes and goes"
            return ExitCode.UNEXPECTED, f"{problem}: use --repeat"
        if self._options.write or self._work.task.request.no_cache:
            self._work.store.context.observer.note("running the fixed recipe once more")
            again = attempts.once_more(self.found[0])
            if not attempts.passes(again):
                code = ExitCode.UNEXPECTED if again.failure else ExitCode.INCOMPLETE
                return code, f"a change passed once, but run again it {again.in_words()}"
        return None

    def _write(self) -> Ending:
        best, options = self.found[0], self._options
        has_patch = best.patch is not None and is_patch_alone(best.edits)
        try:
            if options.patch and best.patch and has_patch:
                shutil.copyfile(best.patch, options.patch)
            if options.write:
                self.found[0] = self._with_lasting_patch(best, options.write)
                options.write.write_text(self.found[0].text, encoding="utf-8")
        except OSError as error:
            return ExitCode.INCOMPLETE, f"cannot write {error.filename} ({error.strerror})"
        if options.patch and not has_patch:
            return ExitCode.UNEXPECTED, "a change was seen to pass, but no patch alone was"
        return ExitCode.AS_EXPECTED, None

    def _with_lasting_patch(self, change: TriedChange, recipe: Path) -> TriedChange:
        """A saved recipe must outlive the run's folder, so its patch is saved beside it."""
        if change.patch is None:
            return change
        asked = self._options.patch if is_patch_alone(change.edits) else None
        if asked and asked.resolve().is_relative_to(recipe.parent.resolve()):
            return self._attempts.with_patch_at(change, asked)
        # The name holds a digest of the content, so it is not that of another patch.
        beside = recipe.with_name(f"{recipe.stem}-{change.patch.name}")
        if recipe.absolute().is_relative_to("/dev"):  # such as /dev/stdout
            beside = Path(beside.name)
        if not (beside.is_file() and beside.read_bytes() == change.patch.read_bytes()):
            with beside.open("xb") as file:
                file.write(change.patch.read_bytes())
        self.notes.append(f"the saved recipe needs {beside}: keep the two together")
        return self._attempts.with_patch_at(change, beside)

    def left_by_hand(self) -> tuple[ByHand, ...]:
        """Return the places that take judgement, unless the cell passes without porting them."""
        if any(keeps_toolchain(each.edits) for each in self.found):
            return ()
        return tuple(by_hand(self._attempts.files, self._to_port))

    def fix_of(self, change: TriedChange) -> Fix:
        notes = [*caveats(change.tried, self._start.record)]
        notes += [note for each in file_edits_among(change.edits) for note in each.notes]
        diff = change.patch.read_bytes() if change.patch else None
        is_alone = is_patch_alone(change.edits)
        if is_alone and (why := self._unproved.get(change.text)):
            notes.append(f"the patch was not proved on the matrix's other cells: {why}")
        return Fix(
            change.tried.settings,
            change.text,
            change.tried.cell,
            tuple(dict.fromkeys(notes)),
            keeps_toolchain(change.edits),
            patch=diff if is_alone else None,
            partial_patch=None if is_alone else diff,
        )

    def _result(self, code: ExitCode, problem: str | None) -> FixResult:
        start, made = self._start, self._attempts.made
        further = [e for e in made if e.trial.failure and _reach(e.trial) > _reach(start)]
        furthest = max(further, key=lambda each: _reach(each.trial), default=None)
        written = self._options.write if code == ExitCode.AS_EXPECTED else None
        fixes = tuple(map(self.fix_of, self.found))
        is_patched = bool(fixes and fixes[0].patch)
        is_saved = self._options.patch and code == ExitCode.AS_EXPECTED
        return FixResult(
            start.record,
            self._trials.folder.path,
            code,
            problem,
            unfixed=self._attempts.unfixed,
            fixes=fixes,
            patch_file=(self._options.patch if is_saved else self.found[0].patch)
            if is_patched
            else None,
            by_hand=self.left_by_hand(),
            tried=tuple(each.tried for each in made),
            furthest=furthest.tried if furthest else None,
            written=written,
            command=self._attempts.command(self.found[0]) if written else None,
            notes=tuple(dict.fromkeys(self.notes)),
        )


@contextmanager
def until(deadline: float | None, stop: Stop) -> Iterator[None]:
    seconds = threading.TIMEOUT_MAX if deadline is None else deadline - time.monotonic()
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), stop.request)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        stop.requested = stop.interrupted


def _versions(edits: Edits) -> Set[str]:
    """Return the version axes that these edits set. A second choice would only undo the first."""
    return {each.key for each in edits if isinstance(each, ToolchainEdit)} & set(VERSION_AXES)


def _reach(trial: Trial) -> tuple[int, int]:
    """How far a failed trial got."""
    passed = sum(step.status == "passed" for step in trial.record.steps)
    said, phases = trial.record.diagnosis, get_args(Phase)
    return passed, phases.index(said.phase) if said and said.phase else -1
