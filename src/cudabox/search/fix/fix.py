"""`cudabox fix`: find a change for one failing cell, or one patch for all those of a matrix.

This module decides which searches to run (search.py) and combines their results. A fix may set
variables, change versions or patch files. A *partial patch* helps, but is not a proved fix.
"""

import math
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cudabox.mend.changes import ChangeRunner, Edits, until
from cudabox.mend.edits import PATCH
from cudabox.mend.saving import pin_sources_for, save_patch
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import Cancelled, CudaboxError, ExitCode, UsageError
from cudabox.model.recipe import Cell, Value
from cudabox.model.toolkit_sources import uses_images
from cudabox.runner.plan.workload import Workload, too_many_cells
from cudabox.runner.session import Session
from cudabox.search.fix.goal import passes_after
from cudabox.search.fix.proof import PASSING_STATUSES, MatrixProof
from cudabox.search.fix.result import FixResult, PartialPatch, try_of
from cudabox.search.fix.search import Ending, FixOptions, Search
from cudabox.search.fix.tries import Deadlines, Tries
from cudabox.toolchain.interface import Spec

_TRIES_FOR_EXTRA_PATCH = 8
# Each try of a patch reruns the earlier steps. Without --patch, they may take at most this long.
_MAX_REBUILD_SECONDS = 15


def find_fix(session: Session, work: Workload, options: FixOptions) -> FixResult:
    if options.write:
        _check_destination(options.write, work.task.recipe.path)
        work.only_cell()
        pin_sources_for(work, options.write)
    if options.patch:
        options.patch.parent.mkdir(parents=True, exist_ok=True)
        work.sources.leave_out(options.patch)
        if options.patch.resolve() in (each.path for each in work.task.recipe.patches):
            hint = "name another file, and add that to `patches`: the fix goes on top of this one"
            raise UsageError("the recipe applies this patch already", hint=hint, where="--patch")
    if len({cell.sources for cell in work.plan.cells}) > 1:
        raise too_many_cells([cell.id for cell in work.plan.cells])
    fixer = _Fixer(session, work, options)
    result = fixer.fix_matrix() if len(work.plan.cells) > 1 else fixer.fix_cell()
    return fixer.with_partial_patch(result, result.partial) if result.partial else result


class _Fixer:
    def __init__(self, session: Session, work: Workload, options: FixOptions) -> None:
        self._deadline = time.monotonic() + (options.seconds or math.inf)
        self._cell_deadlines: dict[str, Deadlines] = {}
        self._options = options
        self._stop, self._note = work.store.context.stop, work.store.context.observer.note
        # Bypass cached failures and the compiler cache, so that the failure really happens now.
        request = replace(work.task.request, retry_failed=True)
        self._task = replace(work.task, request=request)
        work.without_compiler_cache.set()
        self._work = work
        self._trials = Trials(session, work, "fix")
        self._proof = MatrixProof(work, self._trials, work.plan.cells[0])

    def _run_unchanged(self, cells: list[Cell]) -> list[Trial]:
        try:
            with until(self._deadline, self._stop):
                work = self._work.varied(self._task, cells)
                if len(cells) > 1:
                    trials = self._trials.run(work)
                else:  # run it as a try, so that later tries can reuse its build
                    trials = [self._trials.prove(work, self._trials.attempt(work))]
                self._stop.check()
                return trials
        except Cancelled:
            self._stop.check()  # raises if it was Ctrl-C, and not the deadline
            message = "the time ran out before the cell had run once"
            raise CudaboxError(message, hint="raise --time") from None

    def _runner(self, start: Trial, tries: int) -> ChangeRunner:
        path = self._options.write or self._task.recipe.path
        cell = _with_pinned_os(self._work, start.cell)
        goal = partial(passes_after, start)
        return ChangeRunner(
            self._work, self._trials, start, goal, path, tries, cell=cell, saves_proofs=True
        )

    def _search(self, runner: ChangeRunner, *, as_patch: bool, base: Edits = ()) -> Search:
        is_extra_patch = as_patch and not self._options.patch
        options = replace(self._options, fixes=1) if is_extra_patch else self._options
        # A cell's searches share their deadlines, or the second would repeat a try that timed out.
        start = runner.start.trial
        deadlines = Deadlines.ending_at(self._deadline, start)
        deadlines = self._cell_deadlines.setdefault(start.cell.id, deadlines)
        tries = Tries(runner, deadlines, trusted=base)
        return Search(self._trials, runner, options, self._proof, tries, as_patch, base)

    def fix_cell(self) -> FixResult:
        cell = _with_pinned_os(self._work, self._work.only_cell())
        self._note(f"running {cell.id} as it is")
        [start] = self._run_unchanged([cell])
        if start.failure is None or start.record.status != "failed":
            return FixResult(start.record, self._trials.folder.path, *_nothing_to_mend(start))
        self._note(f"it {start.in_words()}")
        return self._fix(start, self._runner(start, self._options.tries))

    def _fix(self, start: Trial, runner: ChangeRunner) -> FixResult:
        """With --patch, search for a patch first. Without, search for one after a fix is found."""
        first = self._search(runner, as_patch=True).run() if self._options.patch else None
        if first and (first.fixes or first.problem):
            return first
        result = self._search(runner, as_patch=False).run()
        best = result.fixes[0] if result.fixes else None
        # The patch that is saved must be the one that the fix was seen to pass with.
        has_own_patch = result.patch_file or (best and best.keeps_toolchain and best.partial_patch)
        if first and first.partial and not has_own_patch:
            result = replace(
                result, partial=first.partial, by_hand=first.by_hand, furthest=first.furthest
            )
        if first or result.problem:  # with --patch, every patch has been tried already
            return result
        if best is None or best.patch or not best.keeps_toolchain:
            return result
        sets_only_variables = all(each.steps or each.name == PATCH for each in best.settings)
        return self._with_equivalent_patch(start, result) if sets_only_variables else result

    def _with_equivalent_patch(self, start: Trial, result: FixResult) -> FixResult:
        """Look for a patch that does what the best fix does with variables."""
        seconds = sum(step.seconds for step in start.record.steps if step.status == "passed")
        if seconds > _MAX_REBUILD_SECONDS:
            note = "--patch FILE looks for a patch too, and builds anew for each try"
            return replace(result, notes=(*result.notes, note))
        search = self._search(self._runner(start, _TRIES_FOR_EXTRA_PATCH), as_patch=True)
        search.search()
        self._stop.check()
        if not search.found:
            return result
        (best, *others), patched = result.fixes, search.fix_of(search.found[0])
        notes = tuple(dict.fromkeys([*best.caveats, *patched.caveats]))
        best = replace(best, patch=patched.patch, caveats=notes, not_built=patched.not_built)
        fixes, file = (best, *others), search.found[0].patch
        return replace(result, fixes=fixes, patch_file=file, by_hand=(), partial=None)

    def with_partial_patch(self, result: FixResult, patch: PartialPatch) -> FixResult:
        """Save a partial patch with the prefix `partial-`, unless it breaks another cell."""
        broken, untried = "", "the time ran out"
        with suppress(Cancelled), until(self._deadline, self._stop):
            broken, untried = self._proof.broken_cells(patch.file, result.cell)
        if broken:
            note = f"{patch.file} takes some errors away, but breaks {broken}"
            return replace(result, partial=None, notes=(*result.notes, note))
        if self._options.patch:
            patch = replace(patch, file=save_patch(patch.file, self._options.patch, "partial-"))
        notes = [f"the partial patch was not run on every other cell: {untried}"] if untried else []
        return replace(result, partial=patch, notes=(*result.notes, *notes))

    def fix_matrix(self) -> FixResult:
        cells, folder = list(self._work.plan.cells), self._trials.folder.path
        self._note(f"running {len(cells)} cells as they are")
        before = self._run_unchanged(cells)
        self._proof.remember_unpatched(before)
        failing = [e for e in before if e.failure and e.record.expected is False and not e.obstacle]
        untried = next((each for each in before if each.obstacle), None)
        if untried and not failing:
            return FixResult(untried.record, folder, *_nothing_to_mend(untried))
        if not failing:
            problem = "no cell fails unexpectedly"
            return FixResult(before[0].record, folder, ExitCode.UNEXPECTED, problem)
        if len(failing) == 1 and not untried:
            result = self._fix(failing[0], self._runner(failing[0], self._options.tries))
        else:
            result = self._one_patch(failing)
        if (patch := result.patch_file) is None:
            return result
        try:
            with until(self._deadline, self._stop):
                after = self._proof.run(cells, patch)
        except Cancelled:
            self._stop.check()  # raises if it was Ctrl-C, and not the deadline
            problem = "the time ran out before every cell had run with the patch: raise --time"
            return replace(result, exit_code=ExitCode.INCOMPLETE, problem=problem)
        pairs = tuple((old.record, new.record) for old, new in zip(before, after, strict=True))
        result, failing_ids = replace(result, matrix=pairs), {each.cell.id for each in failing}
        retried = (each for each in after if each.cell.id in failing_ids)
        if unfixed := [e.cell.id for e in retried if e.record.status not in PASSING_STATUSES]:
            mended = f"{len(failing_ids) - len(unfixed)} of {len(failing_ids)} failures"
            problem = f"the patch mends {mended}, and not {unfixed[0]}"
            unproved = result.partial or PartialPatch(patch, ())
            return replace(result, exit_code=ExitCode.UNEXPECTED, problem=problem, partial=unproved)
        if self._options.patch and result.patch_file not in (None, self._options.patch):
            shutil.copyfile(str(result.patch_file), self._options.patch)
            result = replace(result, patch_file=self._options.patch)
        if untried:
            problem = f"{untried.cell.id} could not be tried: {untried.obstacle}"
            return replace(result, exit_code=ExitCode.INCOMPLETE, problem=problem)
        return result

    def _one_patch(self, failing: list[Trial]) -> FixResult:
        """Fix the cells in turn. Each search starts with the edits that earlier cells needed."""
        result = FixResult(failing[0].record, self._trials.folder.path, ExitCode.UNEXPECTED, None)
        edits: Edits = ()
        notes: list[str] = []
        for start in failing:
            runner = self._runner(start, self._options.tries - len(result.tried))
            search = self._search(runner, as_patch=True, base=edits)
            search.search()
            self._stop.check()
            partial_patch = search.partial_patch()  # it may add a note
            result = replace(
                result,
                tried=(*result.tried, *(try_of(each, runner.start) for each in runner.made)),
                cut_off=(*result.cut_off, *runner.cut_off),
                is_out_of_budget=result.is_out_of_budget or search.is_out_of_budget,
                notes=tuple(dict.fromkeys([*result.notes, *search.notes])),
                by_hand=tuple(dict.fromkeys([*result.by_hand, *search.places_to_port_by_hand()])),
                partial=partial_patch or (None if search.found else result.partial),
            )
            if not search.found and (unproved := search.unproved_ending()):
                code, problem = unproved
                return replace(result, exit_code=code, problem=problem, fixes=(), patch_file=None)
            if search.found:
                fix, edits = search.fix_of(search.found[0]), search.found[0].edits
                notes += fix.caveats
                fixes = (replace(fix, caveats=tuple(dict.fromkeys(notes))),)
                result = replace(
                    result,
                    exit_code=ExitCode.AS_EXPECTED,
                    fixes=fixes,
                    unfixed=runner.start.text,
                    patch_file=search.found[0].patch,
                )
        if not result.fixes:
            hint = "with --cell, it tries variables and other versions too"
            if result.is_out_of_budget:
                hint = "the budget ran out: raise --tries or --time to go on"
            result = replace(result, notes=(*result.notes, f"no patch was found; {hint}"))
        return result


def _with_pinned_os(work: Workload, cell: Cell) -> Cell:
    """Pin the OS of the image chosen for the matrix, as the cell alone might get another."""
    system = work.toolchains.with_system(Spec.of(cell)).os
    if uses_images(work.task.toolkits) and system:
        return replace(cell, fixed={**cell.fixed, "os": Value(system, system)})
    return cell


def _check_destination(file: Path, recipe: Path) -> None:
    if file.exists() and recipe.exists() and file.samefile(recipe):
        hint = "name another file: it gets only the one cell"
        raise UsageError("this is the recipe itself", hint=hint, where="--write")
    file.parent.mkdir(parents=True, exist_ok=True)


def _nothing_to_mend(trial: Trial) -> Ending:
    cell = trial.record
    if cell.status == "passed":
        return ExitCode.UNEXPECTED, "the cell passes as it is"
    if cell.status == "built":
        return ExitCode.INCOMPLETE, f"the cell builds, and its GPU steps cannot run: {cell.reason}"
    return ExitCode.INCOMPLETE, f"the cell could not be tried: {trial.obstacle}"
