"""The search for the smallest change that makes one cell pass."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.mend.candidates import by_hand_in, diagnosed, has_reached, hidden_in, ported
from cudabox.mend.changes import ChangeRunner, Edits, TriedChange, until
from cudabox.mend.edits import Edit, is_patch_alone, keeps_toolchain
from cudabox.mend.loop import Loop, OutOfTriesError, Proposal, Round
from cudabox.mend.patching.proposals import file_edits_among, source_edit
from cudabox.mend.patching.sites import ByHand, Rewrite
from cudabox.mend.patching.unbuilt import cuda_sources_built, look_alikes
from cudabox.mend.saving import save_lock, save_patch, with_lasting_patches
from cudabox.mend.supplies import supplied
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import Cancelled, ExitCode
from cudabox.model.toolkit_sources import is_installed
from cudabox.model.wording import listed
from cudabox.search.fix.goal import passes_after
from cudabox.search.fix.proof import MatrixProof
from cudabox.search.fix.reduction import Reduction, without_idle_edits
from cudabox.search.fix.result import Fix, FixResult, PartialPatch, caveats, errors_left, try_of
from cudabox.search.fix.tries import Deadlines, Tries, in_words

Ending = tuple[ExitCode, str | None]

_TRIES_AFTER_ENOUGH = 2
_NOT_PROVED = "the time ran out in its proof"
_NOT_CHECKED = "not each of its edits of build files was seen to be needed"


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
    suits_a_patch: Callable[[Proposal[Edit]], bool] = lambda _: True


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
        deadlines: Deadlines,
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
        self._tries = Tries(runner, deadlines, trusted=base)
        self._evidence = self._tries.evidence
        self.is_out_of_budget = False
        self._unfinished: _Unfinished | None = None
        # The failing change that got furthest with no guess, less its needless edits.
        self._furthest_firm: TriedChange | None = None
        # It passed, and has code that will fail when it runs.
        self._flawed: TriedChange | None = None
        self._stop = self._work.store.context.stop
        self._tell = self._work.store.context.observer.note
        self._deadlines = deadlines
        sources = [ported(trials), diagnosed(trials, as_patch=as_patch)]
        sources += [] if as_patch else [supplied]
        self._loop = Loop(
            self._tries.of,
            sources,
            allows=self._allows,
            has_reached=has_reached,
            on_round=self._adjust_the_budget,
        )
        self.notes: list[str] = []

    def _allows(self, proposal: Proposal[Edit]) -> bool:
        if proposal.is_workaround:
            return not self._options.keep_toolchain
        return not self._as_patch or self._options.suits_a_patch(proposal)

    def search(self) -> None:
        """Fill `found`, as far as the budget lasts."""
        try:
            self._find_fixes()
        except (OutOfTriesError, Cancelled):
            self.is_out_of_budget = True
        if not (self._unfinished or any(keeps_toolchain(each.edits) for each in self.found)):
            with suppress(Cancelled):
                self._find_the_partial_patch()

    def _find_fixes(self) -> None:
        first = self._tries.of(self._base) if self._base else self._runner.start
        for solution in self._loop.solutions(first, self._base) if first else ():
            proved = self._smallest_proved(solution)
            if not proved.meets_goal:
                self._loop.go_on_from(replace(solution, tried=proved))
            elif solution.added or hidden_in(proved):
                self._keep(proved)
            else:  # the edits for the cells before this one are enough
                self.found.append(proved)
                self._unproved[proved.edits] = ""
            if len(self.found) >= self._options.fixes:
                break

    def _smallest_proved(self, solution: Round[Edit, TriedChange]) -> TriedChange:
        """Make a passing try smaller first, so that only one change is built from clean.

        Return that change, or else how the whole solution fails from clean.
        """
        earlier, whole = self._unfinished, solution.tried
        self._unfinished = _Unfinished(whole, _NOT_CHECKED)
        self._evidence.credit(solution.proposals)
        reduction = Reduction(self._tries, solution, self._base)
        try:
            proved = self._proved_part(whole, reduction if solution.added else None)
        except Cancelled:
            if whole.trial.needs_proof or self._stop.interrupted:
                raise
            proved, self.is_out_of_budget = whole, True  # its own try was from clean
        self._unfinished = earlier
        self.is_out_of_budget |= reduction.was_cut_short
        if not proved.meets_goal:
            self._evidence.withdraw_credit()
        return proved

    def _proved_part(self, whole: TriedChange, reduction: Reduction | None) -> TriedChange:
        while True:  # each failed proof rules out one change
            smallest = reduction.smallest(whole) if reduction else whole
            self._unfinished = _Unfinished(smallest, _NOT_PROVED)
            proved = self._tries.proved(smallest)
            if proved.meets_goal or smallest.text == whole.text:
                return proved
            self._unfinished = _Unfinished(whole, _NOT_PROVED)
            if not (whole := self._tries.proved(whole)).meets_goal:
                return whole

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
            self._furthest_firm = without_idle_edits(self._tries, firm[-1].tried)

    def run(self) -> FixResult:
        """Search, confirm the best fix, and save it as the options ask."""
        stop = self._stop
        self.search()
        self.found.sort(key=lambda each: not keeps_toolchain(each.edits))
        if stop.interrupted:
            return self._result(ExitCode.INTERRUPTED, "interrupted")
        if not self.found and (unproved := self.unproved_ending()):
            return self._result(*unproved)
        if self.is_out_of_budget:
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
        passed = f"a try passed with {in_words(self._unfinished.change.settings)}"
        return ExitCode.INCOMPLETE, f"{passed}, but {self._unfinished.why}: raise --time"

    def _adjust_the_budget(self, made: Round[Edit, TriedChange]) -> None:
        if not made.is_progress:
            return
        if any(each.has_rounds for each in made.added):
            self._runner.allow_another_try()
        is_firm = not made.tried.meets_goal and not any(each.is_guess for each in made.proposals)
        if is_firm and self._options.is_enough(self._start, made.tried.trial):
            self._runner.allow_at_most(_TRIES_AFTER_ENOUGH)

    def _keep(self, proved: TriedChange) -> None:
        """Record a proved change, unless it is known already, hides a fault or breaks a cell."""
        try:
            proved = self._with_hidden_faults_ported(proved)
        finally:  # with no time left for those ports, the user is still told of the faults
            if self._evidence.unjustified(proved.edits):
                self._unfinished = self._unfinished or _Unfinished(proved, _NOT_CHECKED)
            elif hidden_in(proved):
                self._flawed = self._flawed or proved
                self.notes.append("a change builds, but what is left to port would fail in a run")
            elif proved.text not in (each.text for each in self.found):
                self.found.append(proved)  # it stays, if the time runs out on the other cells
                if self._breaks_other_cells(proved):
                    self.found.pop()

    def _with_hidden_faults_ported(self, proved: TriedChange) -> TriedChange:
        """Port the code that builds and is wrong. Only a clean build tells which files count."""
        ports = source_edit(hidden_in(proved), proved.files)
        tried = self._tries.check((*proved.edits, ports), keeps_going=False) if ports else None
        better = self._tries.proved(tried) if tried else proved
        return better if better.meets_goal else proved

    def _breaks_other_cells(self, attempt: TriedChange) -> bool:
        if attempt.patch is None or not is_patch_alone(attempt.edits):
            return False
        mended = replace(attempt.trial.record, id=self._start.cell.id)  # as the matrix names it
        with until(self._deadlines.command, self._stop):
            broken, untried = self._proof.harm_of(attempt.patch, mended)
        self._unproved[attempt.edits] = untried
        if broken:
            self.notes.append(f"{attempt.patch} mends this cell, but breaks {broken}")
        return bool(broken)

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
        if self._passes(control):
            problem = "the cell now passes with no change, so its failure comes and goes"
            return ExitCode.UNEXPECTED, f"{problem}: use --repeat"
        if self._options.write or self._work.task.request.no_cache:
            self._tell("running the fixed recipe once more")
            again = self._runner.once_more(self.found[0])
            if not self._passes(again):
                code = ExitCode.UNEXPECTED if again.failure else ExitCode.INCOMPLETE
                return code, f"a change passed once, but run again it {again.in_words()}"
        return None

    def _passes(self, trial: Trial) -> bool:
        return passes_after(self._start, trial) and not self._tries.goal.ignored_error_in(trial)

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
        places = by_hand_in(furthest)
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
            change=change,
        )

    def partial_patch(self) -> PartialPatch | None:
        """Return the edits that got furthest with no guess, unless a patch alone was enough."""
        if not self.found and self._unfinished:
            return self._justified_part(self._unfinished.change, awaits_proof=True)
        if self._flawed and self._flawed.patch and self.left_by_hand():
            return PartialPatch(self._flawed.patch, (), change=self._flawed)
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
        as_tried = None if unjustified else change
        return PartialPatch(patch, errors_left(change), awaits_proof, as_tried)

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
            cut_off=tuple(self._runner.cut_off),
            is_out_of_budget=self.is_out_of_budget,
            furthest=try_of(furthest.tried, start) if furthest and furthest.added else None,
            written=written,
            command=self._runner.command(self.found[0]) if written else None,
            notes=tuple(dict.fromkeys(self.notes)),
        )


def _as_by_hand(answer: Rewrite | ByHand) -> ByHand:
    if isinstance(answer, ByHand):
        return answer
    return ByHand.at(answer.at, answer.at.text, "it builds, but is wrong on this toolkit")
