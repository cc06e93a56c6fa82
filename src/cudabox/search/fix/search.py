"""For `cudabox fix`: search for the smallest change (a set of edits) that makes one cell pass.

1. `Loop` proposes edits for the errors, and runs each set as a *try*, an incremental build.
2. A passing try is reduced to the edits that it needs, and then *proved* in a clean build.
3. A proved change is kept unless it has *hidden faults* (code that builds, but is wrong on this
   toolkit), has edits that were not shown to matter, or breaks another cell.
4. With no fix, the failing try that got furthest without guesses gives a *partial patch*.
"""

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
from cudabox.search.fix.tries import Tries, in_words

Ending = tuple[ExitCode, str | None]  # the exit code, and the problem to report

_TRIES_AFTER_MAIN_GOAL = 2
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
    # For `repro`: whether a try has met the main goal. Only a few more tries are then allowed.
    is_enough: Callable[[Trial, Trial], bool] = lambda _start, _tried: False
    suits_a_patch: Callable[[Proposal[Edit]], bool] = lambda _: True


@dataclass(frozen=True)
class _Unfinished:
    """A change that passed as a try, but whose checks or proof the time did not allow."""

    change: TriedChange
    why: str


@dataclass
class Search:
    trials: Trials
    runner: ChangeRunner  # runs the cell with a set of edits, and counts the tries
    options: FixOptions
    proof: MatrixProof  # runs a patch on the other cells
    tries: Tries
    as_patch: bool  # whether only edits of files are allowed
    base: Edits = ()  # every change starts with these edits, which earlier cells needed

    def __post_init__(self) -> None:
        self.found: list[TriedChange] = []  # the proved fixes
        self.notes: list[str] = []
        self.is_out_of_budget = False
        self._unfinished: _Unfinished | None = None
        self._best_partial: TriedChange | None = None  # the change for the partial patch
        self._unsound: TriedChange | None = None  # the first proved change with hidden faults
        # For a change's edits, why it was not proved on the other cells, or "" if it was.
        self._why_not_matrix_proved: dict[Edits, str] = defaultdict(lambda: "the budget ran out")
        self._work = self.runner.start.work
        self._start = self.runner.start.trial
        self._stop = self._work.store.context.stop
        self._note = self._work.store.context.observer.note
        sources = [ported(self.trials), diagnosed(self.trials, as_patch=self.as_patch)]
        if not self.as_patch:
            sources.append(supplied)
        self._loop = Loop(
            self.tries.try_remedy,
            sources,
            allows=self._allows,
            has_reached=has_reached,
            on_round=self._adjust_the_budget,
        )

    def _allows(self, proposal: Proposal[Edit]) -> bool:
        if proposal.is_workaround:
            return not self.options.keep_toolchain
        return not self.as_patch or self.options.suits_a_patch(proposal)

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
        first = self.tries.try_remedy(self.base) if self.base else self.runner.start
        if first is None:
            return
        for solution in self._loop.solutions(first, self.base):
            proved = self._smallest_proved(solution)
            if not proved.meets_goal:
                self._loop.go_on_from(replace(solution, tried=proved))
            elif solution.added or hidden_in(proved):
                self._keep_if_sound(proved)
            else:  # the edits for the cells before this one are enough
                self.found.append(proved)
                self._why_not_matrix_proved[proved.edits] = ""
            if len(self.found) >= self.options.fixes:
                break

    def _smallest_proved(self, solution: Round[Edit, TriedChange]) -> TriedChange:
        """Reduce a passing try and then prove it, so that usually only one clean build is needed.

        Return the proved change, or else the failed clean build of the whole solution.
        """
        earlier_unfinished, whole = self._unfinished, solution.tried
        self._unfinished = _Unfinished(whole, _NOT_CHECKED)
        self.tries.evidence.credit(solution.proposals)
        reduction = Reduction(self.tries, solution, self.base)
        try:
            proved = self._reduce_and_prove(whole, reduction if solution.added else None)
        except Cancelled:
            if whole.trial.needs_proof or self._stop.interrupted:
                raise
            proved, self.is_out_of_budget = whole, True  # its try was a clean build already
        self._unfinished = earlier_unfinished
        self.is_out_of_budget |= reduction.was_cut_short
        if not proved.meets_goal:
            self.tries.evidence.withdraw_credit()
        return proved

    def _reduce_and_prove(self, whole: TriedChange, reduction: Reduction | None) -> TriedChange:
        while True:  # a failed proof is remembered, so the next reduction avoids that change
            smallest = reduction.smallest(whole) if reduction else whole
            self._unfinished = _Unfinished(smallest, _NOT_PROVED)
            proved = self.tries.proved(smallest)
            if proved.meets_goal or smallest.text == whole.text:
                return proved
            self._unfinished = _Unfinished(whole, _NOT_PROVED)
            if not (whole := self.tries.proved(whole)).meets_goal:
                return whole

    def _find_the_partial_patch(self) -> None:
        """Take the furthest change, and drop each edit of a build file that removes no error."""
        rounds = self._loop.furthest.history if self._loop.furthest else []
        unguessed = [
            each
            for each in rounds
            if each.is_progress and keeps_toolchain(each.edits)
            if not any(proposal.is_guess for proposal in each.proposals)
        ]
        if unguessed:
            self._best_partial = unguessed[-1].tried  # in case the time runs out in the next line
            self._best_partial = without_idle_edits(self.tries, unguessed[-1].tried)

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
        refutation = None
        try:
            with until(self.tries.deadlines.command, stop):
                refutation = self._recheck_best()
        except Cancelled:
            stop.check()
            self.notes.append("the time ran out before the fix was confirmed: raise --time")
        if refutation:
            self.found.clear()
        return self._result(*(refutation or self._write_outputs()))

    def unproved_ending(self) -> Ending | None:
        """Return how the search ends if a change that passed could not be made a fix."""
        if self._unfinished is None:
            return None
        passed = f"a try passed with {in_words(self._unfinished.change.settings)}"
        return ExitCode.INCOMPLETE, f"{passed}, but {self._unfinished.why}: raise --time"

    def _adjust_the_budget(self, round_: Round[Edit, TriedChange]) -> None:
        if not round_.is_progress:
            return
        if any(each.has_rounds for each in round_.added):  # such a remedy may need several tries
            self.runner.allow_another_try()
        if round_.tried.meets_goal or any(each.is_guess for each in round_.proposals):
            return
        if self.options.is_enough(self._start, round_.tried.trial):
            self.runner.allow_at_most(_TRIES_AFTER_MAIN_GOAL)

    def _keep_if_sound(self, proved: TriedChange) -> None:
        """Record a proved change, unless it is known already, hides a fault or breaks a cell."""
        try:
            proved = self._with_hidden_faults_ported(proved)
        finally:  # even if the time ran out for those ports, report the faults
            if self.tries.evidence.unjustified(proved.edits):
                self._unfinished = self._unfinished or _Unfinished(proved, _NOT_CHECKED)
            elif hidden_in(proved):
                self._unsound = self._unsound or proved
                self.notes.append("a change builds, but what is left to port would fail in a run")
            elif proved.text not in (each.text for each in self.found):
                self.found.append(proved)  # first, in case the time runs out on the other cells
                if self._breaks_other_cells(proved):
                    self.found.pop()

    def _with_hidden_faults_ported(self, proved: TriedChange) -> TriedChange:
        """Port the code that builds but is wrong. Only a clean build shows which files are used."""
        if not (ports := source_edit(hidden_in(proved), proved.files)):
            return proved
        tried = self.tries.try_required((*proved.edits, ports), keeps_going=False)
        better = self.tries.proved(tried) if tried else proved
        return better if better.meets_goal else proved

    def _breaks_other_cells(self, change: TriedChange) -> bool:
        if change.patch is None or not is_patch_alone(change.edits):
            return False
        mended = replace(change.trial.record, id=self._start.cell.id)  # as the matrix names it
        with until(self.tries.deadlines.command, self._stop):
            broken, untried = self.proof.broken_cells(change.patch, mended)
        self._why_not_matrix_proved[change.edits] = untried
        if broken:
            self.notes.append(f"{change.patch} mends this cell, but breaks {broken}")
        return bool(broken)

    def _no_fix(self) -> Ending:
        for trial in (each.trial for each in self.runner.made):
            if trial.is_fault:
                return ExitCode.INCOMPLETE, f"a change was not tried: {trial.obstacle}"
            if trial.record.status == "error":
                self.notes.append(f"a change could not be tried: {trial.record.reason}")
        diagnosis = self._start.record.diagnosis
        is_about_versions = diagnosis and diagnosis.kind in ("toolkit", "architecture")
        if is_about_versions and is_installed(self._work.task.toolkits):
            self.notes.append("--toolkits slim has other versions than this machine's")
        return ExitCode.UNEXPECTED, None

    def _recheck_best(self) -> Ending | None:
        """Rerun the cell without and, if need be, with the fix. Return why it is no fix, if so."""
        self._note("running the cell again without the change")
        control = self.runner.without_any_change()
        if self._passes(control):
            problem = "the cell now passes with no change, so its failure comes and goes"
            return ExitCode.UNEXPECTED, f"{problem}: use --repeat"
        if self.options.write or self._work.task.request.no_cache:
            self._note("running the fixed recipe once more")
            again = self.runner.once_more(self.found[0])
            if not self._passes(again):
                code = ExitCode.UNEXPECTED if again.failure else ExitCode.INCOMPLETE
                return code, f"a change passed once, but run again it {again.in_words()}"
        return None

    def _passes(self, trial: Trial) -> bool:
        return passes_after(self._start, trial) and not self.tries.goal.ignored_error_in(trial)

    def _write_outputs(self) -> Ending:
        best, options = self.found[0], self.options
        has_patch = best.patch is not None and is_patch_alone(best.edits)
        try:
            if options.patch and best.patch and has_patch:
                shutil.copyfile(best.patch, options.patch)
            if options.write:
                self.found[0] = self._save_recipe(best, options.write)
        except OSError as error:
            return ExitCode.INCOMPLETE, f"cannot write {error.filename} ({error.strerror})"
        if options.patch and not has_patch:
            return ExitCode.UNEXPECTED, "a change was seen to pass, but no patch alone was"
        return ExitCode.AS_EXPECTED, None

    def _save_recipe(self, change: TriedChange, recipe: Path) -> TriedChange:
        """Write the change's recipe, with its patches and its lock beside it."""
        beside: list[Path] = []
        asked = self.options.patch if is_patch_alone(change.edits) else None
        if change.patch and asked and asked.resolve().is_relative_to(recipe.parent.resolve()):
            change = self.runner.with_patch_at(change, asked)
        elif change.patch:
            beside.append(save_patch(change.patch, recipe))
            change = self.runner.with_patch_at(change, beside[0])
        text, earlier_patches = with_lasting_patches(change.text, recipe)
        lock = save_lock(change.work, recipe)
        recipe.write_text(text, encoding="utf-8")
        for file in dict.fromkeys(filter(None, [*earlier_patches, *beside, lock])):
            self.notes.append(f"the saved recipe needs {file}: keep the two together")
        return replace(change, text=text)

    def places_to_port_by_hand(self) -> tuple[ByHand, ...]:
        """Return the places that cudabox cannot port, unless the cell passes without that."""
        if self._unfinished or any(keeps_toolchain(each.edits) for each in self.found):
            return ()
        if self._unsound:
            return tuple(dict.fromkeys(map(_as_by_hand, hidden_in(self._unsound))))
        furthest = self._loop.furthest.tried if self._loop.furthest else self.runner.start
        places = by_hand_in(furthest)
        if partial := self._best_partial:  # list hidden faults too, which no error will show
            errors = {(each.source.path, each.line) for each in partial.sites}
            hidden = map(_as_by_hand, hidden_in(partial))
            places += (each for each in hidden if (each.file, each.line) not in errors)
        return tuple(dict.fromkeys(places))

    def fix_of(self, change: TriedChange) -> Fix:
        notes = [*caveats(try_of(change, self.runner.start), self._start.record)]
        notes += [note for each in file_edits_among(change.edits) for note in each.notes]
        diff = change.patch.read_bytes() if change.patch else None
        is_alone = is_patch_alone(change.edits)
        if is_alone and (why := self._why_not_matrix_proved[change.edits]):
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
        if self._unsound and self._unsound.patch and self.places_to_port_by_hand():
            return PartialPatch(self._unsound.patch, (), change=self._unsound)
        if self.found and keeps_toolchain((best := self.found[0]).edits):
            needs_more = self.options.patch and not is_patch_alone(best.edits)
            return self._justified_part(best) if needs_more else None
        if furthest := self._best_partial:
            return self._justified_part(furthest, awaits_proof=furthest.meets_goal)
        return None

    def _justified_part(
        self, change: TriedChange, *, awaits_proof: bool = False
    ) -> PartialPatch | None:
        """Return a change's patch without the edits that were not shown to matter."""
        unjustified = self.tries.evidence.unjustified(change.edits)
        patch = self.runner.patch_of(tuple(e for e in change.edits if e not in unjustified))
        if patch is None:
            return None
        if unjustified:
            labels = listed([each.label for each in file_edits_among(unjustified)])
            self.notes.append(f"the partial patch lacks what was not seen to help: {labels}")
        as_tried = None if unjustified else change
        return PartialPatch(patch, errors_left(change), awaits_proof, as_tried)

    def _result(self, code: ExitCode, problem: str | None) -> FixResult:
        start = self.runner.start
        furthest = None if self._unfinished else self._loop.furthest
        written = self.options.write if code == ExitCode.AS_EXPECTED else None
        fixes = tuple(map(self.fix_of, self.found))
        saved = self.options.patch if code == ExitCode.AS_EXPECTED else None
        return FixResult(
            start.trial.record,
            self.trials.folder.path,
            code,
            problem,
            unfixed=start.text,
            fixes=fixes,
            patch_file=(saved or self.found[0].patch) if fixes and fixes[0].patch else None,
            by_hand=self.places_to_port_by_hand(),
            partial=self.partial_patch(),
            tried=tuple(try_of(each, start) for each in self.runner.made),
            cut_off=tuple(self.runner.cut_off),
            is_out_of_budget=self.is_out_of_budget,
            furthest=try_of(furthest.tried, start) if furthest and furthest.added else None,
            written=written,
            command=self.runner.command(self.found[0]) if written else None,
            notes=tuple(dict.fromkeys(self.notes)),
        )


def _as_by_hand(answer: Rewrite | ByHand) -> ByHand:
    if isinstance(answer, ByHand):
        return answer
    return ByHand.at(answer.at, answer.at.text, "it builds, but is wrong on this toolkit")
