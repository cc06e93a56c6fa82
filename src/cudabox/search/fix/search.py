"""The search for the smallest change that makes one cell pass."""

import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.mend.candidates import Candidates, diagnosed, has_reached, hidden_in, ported
from cudabox.mend.changes import ChangeRunner, Edits, TriedChange, until
from cudabox.mend.edits import Edit, ToolchainEdit, is_patch_alone, keeps_toolchain
from cudabox.mend.loop import Loop, OutOfTriesError, Round
from cudabox.mend.patching.files import FileEdit
from cudabox.mend.patching.proposals import answers_to, file_edits_among, source_edit
from cudabox.mend.patching.sites import ByHand, Rewrite
from cudabox.mend.patching.unbuilt import cuda_sources_built, look_alikes
from cudabox.mend.saving import save_lock, save_patch, with_lasting_patches
from cudabox.mend.supplies import supplied
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import Cancelled, ExitCode
from cudabox.model.toolkit_sources import is_installed
from cudabox.model.versions import version_order
from cudabox.model.wording import listed
from cudabox.search.bisect.boundaries import next_probes
from cudabox.search.fix.evidence import Evidence
from cudabox.search.fix.goal import is_mended
from cudabox.search.fix.proof import MatrixProof
from cudabox.search.fix.result import Fix, FixResult, PartialPatch, Try, caveats

Ending = tuple[ExitCode, str | None]

_TRIES_AFTER_ENOUGH = 2


@dataclass(frozen=True)
class FixOptions:
    tries: int = 30
    seconds: float | None = None
    fixes: int = 1  # how many different ones to look for
    write: Path | None = None
    patch: Path | None = None
    keep_toolchain: bool = False
    # Whether a try has done what matters most, given the start. Few tries then go to the rest.
    is_enough: Callable[[Trial, Trial], bool] = lambda _start, _tried: False


@dataclass(frozen=True)
class _Deadlines:
    """Times of `time.monotonic`, which are infinite where there is no limit."""

    tries: float  # for new remedies; it leaves time to check and confirm what they found
    command: float

    @classmethod
    def before(cls, end: float, start: Trial) -> "_Deadlines":
        one_run = sum(step.seconds for step in start.record.steps)
        return cls(end - min(2 * one_run, (end - time.monotonic()) / 4), end)


@dataclass(frozen=True)
class _Unfinished:
    """A change that passed as a try, and is no fix yet."""

    change: TriedChange
    why: str


class Search:
    def __init__(
        self,
        trials: Trials,
        runner: ChangeRunner,
        options: FixOptions,
        proof: MatrixProof,
        deadline: float,
        *,
        as_patch: bool,
        base: Edits = (),
    ) -> None:
        """`as_patch` allows only edits of files. Every change starts with those of `base`."""
        self._proof = proof
        self._as_patch = as_patch
        self._base = base
        # Why a change is not proved on the other cells, by its edits. Nothing, once it is.
        self._unproved: dict[Edits, str] = defaultdict(lambda: "the budget ran out")
        self._work = runner.start.work
        self._trials = trials
        self._runner = runner
        self._start = runner.start.trial
        self._options = options
        self.found: list[TriedChange] = []
        self._evidence = Evidence(runner.start, trusted=base)
        self._unfinished: _Unfinished | None = None
        # The failing change that got furthest with no guess, less its needless edits.
        self._furthest_firm: TriedChange | None = None
        # It passed, and has code that will fail when it runs.
        self._flawed: TriedChange | None = None
        self._stop = self._work.store.context.stop
        self._tell = self._work.store.context.observer.note
        self._deadlines = _Deadlines.before(deadline, self._start)
        sources = [ported(trials), diagnosed(trials, as_patch=as_patch)]
        sources += [] if as_patch else [supplied]
        self._loop = Loop(
            self._try,
            sources,
            allows=lambda each: not (each.is_workaround and options.keep_toolchain),
            has_reached=has_reached,
            prove=self._proved,
            on_round=self._adjust_the_budget,
        )
        self.notes: list[str] = []

    def search(self) -> bool:
        """Fill `found`, and return whether the budget was enough."""
        is_whole = False
        with suppress(OutOfTriesError, Cancelled):
            self._find_fixes()
            is_whole = True
        if not (self._unfinished or any(keeps_toolchain(each.edits) for each in self.found)):
            with suppress(Cancelled):
                self._find_the_partial_patch()
        return is_whole

    def _find_fixes(self) -> None:
        first = self._try(self._base) if self._base else self._runner.start
        for each in self._loop.solutions(first, self._base) if first else ():
            if each.added or hidden_in(each.tried):
                self._keep(each)
            else:  # the edits for the cells before this one are enough
                self.found.append(each.tried)
                self._unproved[each.tried.edits] = ""
            if len(self.found) >= self._options.fixes:
                break

    def _find_the_partial_patch(self) -> None:
        """Take the furthest change, and drop each edit of a build file that removes no error."""
        rounds = self._loop.furthest.history if self._loop.furthest else []
        firm = [
            each
            for each in rounds
            if each.is_progress and keeps_toolchain(each.edits)
            if not any(proposal.is_guess for proposal in each.proposals)
        ]
        if firm:
            self._furthest_firm = firm[-1].tried  # it stays, if the time runs out in the checks
            self._furthest_firm = self._without_idle_edits(firm[-1].tried)

    def _without_idle_edits(self, change: TriedChange) -> TriedChange:
        """Try a change without each of its edits of build files, and drop those that do nothing."""
        for edit in self._evidence.unjustified(change.edits):
            smaller = self._try(_without(edit, change.edits), is_a_check=True)
            if smaller and smaller.standing and edit in self._evidence.unjustified(change.edits):
                change = smaller
        return change

    def run(self) -> FixResult:
        """Search, confirm the best fix, and save it as the options ask."""
        stop, is_whole = self._stop, self.search()
        self.found.sort(key=lambda each: not keeps_toolchain(each.edits))
        if stop.interrupted:
            return self._result(ExitCode.INTERRUPTED, "interrupted")
        if not self.found and (unproved := self.unproved_ending()):
            return self._result(*unproved)
        if not is_whole:
            rest = "to be sure that this fix is the smallest" if self.found else "to go on"
            self.notes.append(f"the budget ran out: raise --tries or --time {rest}")
        if not self.found:
            return self._result(*self._no_fix())
        doubt = None
        try:
            with until(self._deadlines.command, stop):
                doubt = self._doubt()
        except Cancelled:
            stop.check()
            self.notes.append("the time ran out before the fix was confirmed: raise --time")
        if doubt:
            self.found.clear()
        return self._result(*(doubt or self._write()))

    def unproved_ending(self) -> Ending | None:
        """Return how the search ends if a change that passed could not be made a fix."""
        if self._unfinished is None:
            return None
        passed = f"a try passed with {_settings_of(self._unfinished.change)}"
        return ExitCode.INCOMPLETE, f"{passed}, but {self._unfinished.why}: raise --time"

    def _try(self, edits: Edits, *, is_a_check: bool = False) -> TriedChange | None:
        """No patch may go without the checks of its edits, so those take none of the budget."""
        count = len(self._runner.made)
        if is_a_check:
            self._runner.allow_another_try()
        with until(self._deadlines.command if is_a_check else self._deadlines.tries, self._stop):
            change = self._runner.of(edits)
        if change is None:
            return None
        self._evidence.record(edits, change)
        if len(self._runner.made) > count:
            self._tell(f"try {count + 1}: {_settings_of(change)}: it {change.trial.in_words()}")
        return change

    def _proved(self, change: TriedChange) -> TriedChange:
        """Build a passing change from clean. This may take the time that tries must leave."""
        if not change.trial.needs_proof:
            return change
        earlier = self._unfinished
        self._unfinished = _Unfinished(change, "the time ran out in its proof")
        with until(self._deadlines.command, self._stop):
            proved = self._runner.proved(change)
        self._evidence.record(change.edits, proved)
        self._unfinished = earlier
        return proved

    def _adjust_the_budget(self, made: Round[Edit, TriedChange]) -> None:
        if not made.is_progress:
            return
        if any(each.has_rounds for each in made.added):
            self._runner.allow_another_try()
        is_firm = not made.tried.meets_goal and not any(each.is_guess for each in made.proposals)
        if is_firm and self._options.is_enough(self._start, made.tried.trial):
            self._runner.allow_at_most(_TRIES_AFTER_ENOUGH)

    def _is_asked_for(self, edit: Edit) -> bool:
        return (isinstance(edit, FileEdit) and edit.is_needed) or edit in self._base

    def _keep(self, solution: Round[Edit, TriedChange]) -> None:
        """Record a passing change, unless it is known already, hides a fault or breaks a cell."""
        self.found.append(solution.tried)
        self._evidence.credit(solution.proposals)
        try:
            self._drop_needless_edits(solution)
            passed = self.found[-1]
            if ports := source_edit(hidden_in(passed), passed.files):
                self._runner.allow_another_try()
                self._is_better((*passed.edits, ports))
        finally:  # a change that there was no budget to make smaller must not do harm either
            is_known = self.found[-1].text in (each.text for each in self.found[:-1])
            if self._evidence.unjustified(self.found[-1].edits):
                why = "not each of its edits of build files was seen to be needed"
                self._unfinished = self._unfinished or _Unfinished(self.found[-1], why)
                self.found.pop()
            elif hidden_in(self.found[-1]):
                flawed = self.found.pop()
                self._flawed = self._flawed or flawed
                self.notes.append("a change builds, but what is left to port would fail in a run")
            elif is_known or self._breaks_other_cells(self.found[-1]):
                self.found.pop()

    def _drop_needless_edits(self, solution: Round[Edit, TriedChange]) -> None:
        smaller = self._without_idle_edits(solution.tried)
        if smaller.meets_goal and (smaller := self._proved(smaller)).meets_goal:
            self.found[-1] = smaller
        edits = doubtful = self.found[-1].edits
        unported = tuple(each for each in edits if not self._is_asked_for(each))
        if keeps_toolchain(edits):
            doubtful = tuple(e for e in unported if e not in _seen_to_mend_a_compile(solution))
        elif not self._base and unported != edits and self._is_better(unported):
            edits = doubtful = unported  # under another toolchain, the source is right as it was
        for edit in doubtful:
            if self._is_better(rest := _without(edit, edits)):
                edits = rest
        self._nearest_toolkit(edits)

    def _breaks_other_cells(self, attempt: TriedChange) -> bool:
        if attempt.patch is None or not is_patch_alone(attempt.edits):
            return False
        with until(self._deadlines.command, self._stop):
            broken, untried = self._proof.harm_of(attempt.patch, self._start.cell.id)
        self._unproved[attempt.edits] = untried
        if broken:
            self.notes.append(f"{attempt.patch} mends this cell, but breaks {broken}")
        return bool(broken)

    def _is_better(self, edits: Edits) -> bool:
        """Put these edits in place of the latest fix, if they pass from clean too."""
        attempt = self._try(edits)
        if attempt is None or not attempt.meets_goal:
            return False
        with until(self._deadlines.tries, self._stop):
            attempt = self._runner.proved(attempt)
        self._evidence.record(edits, attempt)
        if attempt.meets_goal:
            self.found[-1] = attempt
        return attempt.meets_goal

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
        for trial in (each.trial for each in self._runner.made):
            if trial.is_fault:
                return ExitCode.INCOMPLETE, f"a change was not tried: {trial.obstacle}"
            if trial.record.status == "error":
                self.notes.append(f"a change could not be tried: {trial.record.reason}")
        said = self._start.record.diagnosis
        is_about_versions = said and said.kind in ("toolkit", "architecture")
        if is_about_versions and is_installed(self._work.task.toolkits):
            self.notes.append("--toolkits slim has other versions than this machine's")
        return ExitCode.UNEXPECTED, None

    def _doubt(self) -> Ending | None:
        """Why the best change is no fix after all."""
        self._tell("running the cell again without the change")
        control = self._runner.without_any_change()
        if is_mended(self._start, control):
            problem = "the cell now passes with no change, so its failure comes and goes"
            return ExitCode.UNEXPECTED, f"{problem}: use --repeat"
        if self._options.write or self._work.task.request.no_cache:
            self._tell("running the fixed recipe once more")
            again = self._runner.once_more(self.found[0])
            if not is_mended(self._start, again):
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
                self.found[0] = self._save(best, options.write)
        except OSError as error:
            return ExitCode.INCOMPLETE, f"cannot write {error.filename} ({error.strerror})"
        if options.patch and not has_patch:
            return ExitCode.UNEXPECTED, "a change was seen to pass, but no patch alone was"
        return ExitCode.AS_EXPECTED, None

    def _save(self, change: TriedChange, recipe: Path) -> TriedChange:
        """Write the change's recipe, with its patches and its lock beside it."""
        beside: list[Path] = []
        asked = self._options.patch if is_patch_alone(change.edits) else None
        if change.patch and asked and asked.resolve().is_relative_to(recipe.parent.resolve()):
            change = self._runner.with_patch_at(change, asked)
        elif change.patch:
            beside.append(save_patch(change.patch, recipe))
            change = self._runner.with_patch_at(change, beside[0])
        text, earlier_patches = with_lasting_patches(change.text, recipe)
        lock = save_lock(change.work, recipe)
        recipe.write_text(text, encoding="utf-8")
        for file in dict.fromkeys(filter(None, [*earlier_patches, *beside, lock])):
            self.notes.append(f"the saved recipe needs {file}: keep the two together")
        return replace(change, text=text)

    def left_by_hand(self) -> tuple[ByHand, ...]:
        """Return the places that take judgement, unless the cell passes without porting them."""
        if self._unfinished or any(keeps_toolchain(each.edits) for each in self.found):
            return ()
        if self._flawed:
            return tuple(dict.fromkeys(map(_as_by_hand, hidden_in(self._flawed))))
        furthest = self._loop.furthest.tried if self._loop.furthest else self._runner.start
        places = [each for each in answers_to(furthest.sites) if isinstance(each, ByHand)]
        if partial := self._furthest_firm:  # once its errors are mended, nothing points at these
            errors = {(each.source.path, each.line) for each in partial.sites}
            hidden = map(_as_by_hand, hidden_in(partial))
            places += (each for each in hidden if (each.file, each.line) not in errors)
        return tuple(dict.fromkeys(places))

    def fix_of(self, change: TriedChange) -> Fix:
        notes = [*caveats(try_of(change, self._runner.start), self._start.record)]
        notes += [note for each in file_edits_among(change.edits) for note in each.notes]
        diff = change.patch.read_bytes() if change.patch else None
        is_alone = is_patch_alone(change.edits)
        if is_alone and (why := self._unproved[change.edits]):
            notes.append(f"the patch was not proved on the matrix's other cells: {why}")
        return Fix(
            change.settings,
            change.text,
            change.trial.record,
            tuple(dict.fromkeys(notes)),
            keeps_toolchain(change.edits),
            patch=diff if is_alone else None,
            partial_patch=None if is_alone else diff,
            built=cuda_sources_built(change.files, change.trial.record),
            not_built=tuple(look_alikes(change.files, file_edits_among(change.edits))),
        )

    def partial_patch(self) -> PartialPatch | None:
        """Return the edits that got furthest with no guess, unless a patch alone was enough."""
        if not self.found and self._unfinished:
            return self._justified_part(self._unfinished.change, awaits_proof=True)
        if self._flawed and self._flawed.patch and self.left_by_hand():
            return PartialPatch(self._flawed.patch, ())
        if self.found and keeps_toolchain((best := self.found[0]).edits):
            needs_more = self._options.patch and not is_patch_alone(best.edits)
            return self._justified_part(best) if needs_more else None
        if furthest := self._furthest_firm:
            return self._justified_part(furthest, awaits_proof=furthest.meets_goal)
        return None

    def _justified_part(
        self, change: TriedChange, *, awaits_proof: bool = False
    ) -> PartialPatch | None:
        """Return a change's patch, less the edits that there was no time to check."""
        unjustified = self._evidence.unjustified(change.edits)
        patch = self._runner.patch_of(tuple(e for e in change.edits if e not in unjustified))
        if patch is None:
            return None
        if unjustified:
            labels = listed([each.label for each in file_edits_among(unjustified)])
            self.notes.append(f"the partial patch lacks what was not seen to help: {labels}")
        left = (ByHand.at(e.whole_line, e.error.name, e.error.message) for e in change.sites)
        return PartialPatch(patch, tuple(dict.fromkeys(left)), awaits_proof)

    def _result(self, code: ExitCode, problem: str | None) -> FixResult:
        start = self._runner.start
        furthest = None if self._unfinished else self._loop.furthest
        written = self._options.write if code == ExitCode.AS_EXPECTED else None
        fixes = tuple(map(self.fix_of, self.found))
        saved = self._options.patch if code == ExitCode.AS_EXPECTED else None
        return FixResult(
            start.trial.record,
            self._trials.folder.path,
            code,
            problem,
            unfixed=start.text,
            fixes=fixes,
            patch_file=(saved or self.found[0].patch) if fixes and fixes[0].patch else None,
            by_hand=self.left_by_hand(),
            partial=self.partial_patch(),
            tried=tuple(try_of(each, start) for each in self._runner.made),
            furthest=try_of(furthest.tried, start) if furthest and furthest.added else None,
            written=written,
            command=self._runner.command(self.found[0]) if written else None,
            notes=tuple(dict.fromkeys(self.notes)),
        )


def _without(edit: Edit, edits: Edits) -> Edits:
    return tuple(each for each in edits if each is not edit)


def _as_by_hand(answer: Rewrite | ByHand) -> ByHand:
    if isinstance(answer, ByHand):
        return answer
    return ByHand.at(answer.at, answer.at.text, "it builds, but is wrong on this toolkit")


def _settings_of(change: TriedChange) -> str:
    return ", ".join(f"{each.name}={each.written}" for each in change.settings)


def _seen_to_mend_a_compile(solution: Round[Edit, TriedChange]) -> Iterator[Edit]:
    """Yield each edit that took a compiler's error away by itself. Dropping it costs a build."""
    for made in solution.history:
        assert made.before is not None
        said, new = made.before.tried.trial.record.diagnosis, made.edits[len(made.before.edits) :]
        if len(new) == 1 and made.is_progress and said and said.phase == "compile":
            yield from new


def try_of(change: TriedChange, start: TriedChange) -> Try:
    fails_as_before = change.trial.fails_like(start.trial) and not start.faults - change.faults
    has_fewer = 0 < len(change.faults) < len(start.faults) and change.faults & start.faults
    left = (len(change.faults), len(start.faults)) if has_fewer else None
    return Try(change.settings, change.trial.record, change.meets_goal, fails_as_before, left)
