"""`cudabox init --try`: build the drafts of a project, mend one, and prove what is written."""

import itertools
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.commands.init import FirstRecipe, first_recipes, patch_beside, save
from cudabox.commands.init_budget import DownloadBudget, TooLargeError
from cudabox.commands.init_goal import (
    ending_of,
    has_built,
    ignored_failure,
    shortfall,
    swallowed_error,
)
from cudabox.commands.init_remedies import (
    InitRound,
    checking_output,
    completed,
    mended,
    other_versions,
)
from cudabox.mend.candidates import diagnosed, has_reached
from cudabox.mend.changes import ChangeRunner, Edits, TriedChange, until
from cudabox.mend.edits import Edit, ToolchainEdit
from cudabox.mend.keep_going import FAILED_TARGET
from cudabox.mend.loop import Loop, OutOfTriesError, Proposal, Round
from cudabox.mend.remedies import (
    adapting,
    defining,
    in_words,
    left_out,
    needs_network,
    switched_off,
    with_network,
)
from cudabox.mend.supplies import supplied
from cudabox.mend.trials import Trial, Trials, log_of_step
from cudabox.model.errors import Cancelled, ExitCode
from cudabox.model.recipe import Cell
from cudabox.model.record import CellRecord
from cudabox.model.versions import Version, is_within, parse_version, version_order
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.workload import Workload
from cudabox.runner.session import Session
from cudabox.runner.step.checks import CompileInDoubtError

_FEWEST_TRIES_OF_A_WAY, _MOST_TRIES_OF_A_WAY = 3, 20
_NAMES_A_COMPILER = re.compile(r"(?i)nvcc|cuda|ptxas|thrust|\.cuh?\b")


@dataclass(frozen=True)
class TryOptions:
    folder: Path
    kind: str | None
    versions: Sequence[str]
    overwrite: bool
    seconds: float | None
    request: Request  # with the recipe's path, the permissions and the settings' flags
    rerun: str  # the user's command, for a second time


@dataclass(frozen=True)
class TryResult:
    recipe: FirstRecipe
    text: str
    exit_code: ExitCode
    cells: Sequence[CellRecord]  # the first is the proof, or the try that got furthest
    left: Sequence[str]  # what stands in the way, and what the user can do
    tries: int
    logs: Path | None


class _Way:
    """One draft, and the search for the edits with which it builds."""

    def __init__(self, recipe: FirstRecipe, runner: ChangeRunner) -> None:
        self.recipe = recipe
        self.runner = runner
        self.best: InitRound = Round(runner.start)

    @property
    def fails(self) -> bool:
        """Whether its best try fails, and does not merely leave the CUDA code out."""
        cell = self.best.tried.trial.record
        exit_code = cell.failure and cell.failure.exit_code
        return bool(exit_code or swallowed_error(cell) or ignored_failure(self.recipe, cell))


class RecipeSearch:
    def __init__(
        self,
        session: Session,
        options: TryOptions,
        budget: DownloadBudget,
        text_of: Callable[[FirstRecipe], str],
    ) -> None:
        self._session = session
        self._options = options
        self._budget = budget
        self._text_of = text_of
        self._path = options.request.recipe
        self._stop, self._note = session.context.stop, session.context.observer.note
        self._deadline = time.monotonic() + options.seconds if options.seconds else None
        self._share_the_time(is_last=False)
        self._trials: Trials | None = None
        self._ways: list[_Way] = []
        self._left: list[str] = []
        self._is_over_budget = False
        self._shown: set[str] = set()  # the recipes of the tries that have had their line

    def run(self) -> TryResult:
        options, store = self._options, self._session.store
        drafts = first_recipes(store, options.folder, self._path, options.kind, options.versions)
        first = next(drafts)
        self._search(itertools.chain([first], drafts))
        solved = next((way for way in self._ways if way.best.tried.meets_goal), None)
        return self._prove(solved) if solved else self._give_up(first)

    def _search(self, drafts: Iterable[FirstRecipe]) -> None:
        """Mend the project's own builds, then guess, and only then call nvcc in their place."""
        stand_ins = []
        for recipe in drafts:
            if recipe.draft.kind in STAND_INS:
                stand_ins.append(recipe)
            elif time.monotonic() < self._last_try and self._try(recipe):
                return
        if self._is_over_budget and not self._ways:  # the user has yet to let its build be tried
            return
        if not self._left and self._guess(self._ways):  # what is left so far, the user can grant
            return
        own = len(self._ways)
        for recipe in stand_ins:
            self._share_the_time(is_last=recipe is stand_ins[-1])
            if self._try(recipe):
                return
        self._guess(self._ways[own:][::-1])

    def _share_the_time(self, *, is_last: bool) -> None:
        """Keep time for simpler ways: tries start in the first half, and end by three quarters."""
        now = time.monotonic()
        remaining = (self._deadline or math.inf) - now
        self._last_try = now + remaining / 2
        self._cutoff = now + remaining * (1 if is_last else 0.75)

    def _in_its_time(self, recipe: FirstRecipe, search: Callable[[], bool]) -> bool:
        if time.monotonic() < self._cutoff:
            with suppress(Cancelled), until(self._cutoff, self._stop):
                return search()
        self._stop.check()
        self._note_time_is_up(recipe)
        return False

    def _note_time_is_up(self, recipe: FirstRecipe) -> None:
        self._left.append(f"The time for {recipe.draft.found} ran out. --time gives more.")

    def _try(self, recipe: FirstRecipe) -> bool:
        return self._in_its_time(recipe, lambda: self._start_and_mend(recipe))

    def _guess(self, ways: Sequence[_Way]) -> bool:
        """For the first of these that fails, try what only the kind of its failure suggests."""
        way = next((each for each in ways if each.fails), None)
        if way is None:
            return False
        return self._in_its_time(way.recipe, lambda: self._mend(way, may_guess=True))

    def _start_and_mend(self, recipe: FirstRecipe) -> bool:
        if any(_build_of(recipe) == _build_of(each.recipe) for each in self._ways):
            return False  # it differs only in what it installs, which was not what failed
        self._note(f"trying {recipe.draft.found}")
        whole = self._workload(recipe, self._text_of(recipe))
        self._trials = trials = self._trials or Trials(self._session, whole, "init")
        # A cell that the cache has is better than a likelier one that the budget rules out.
        works = [whole.varied(whole.task, [each]) for each in _likeliest_first(whole.plan.cells)]
        work = next(filter(self._budget.fits, works), works[0])
        try:
            self._budget.spend_on(work)
        except TooLargeError as error:
            self._is_over_budget = True
            self._left.append(str(error))
            return False
        start = trials.attempt(work)
        self._stop.check()
        identity = f"{recipe.draft.found} as drafted"
        self._show(identity, f"the draft on {start.cell.id}", ending_of(recipe, start.record))
        if start.obstacle and not isinstance(start.error, CompileInDoubtError):
            self._left.append(f"It could not be tried: {start.obstacle}")
            return False
        runner = ChangeRunner(
            work,
            trials,
            start,
            lambda trial: has_built(recipe, trial.record) or _needs_second_look(recipe, trial),
            self._path,
            _MOST_TRIES_OF_A_WAY,
            before_try=self._budget.spend_on,
        )
        self._ways.append(_Way(recipe, runner))
        return self._mend(self._ways[-1], may_guess=False)

    def _mend(self, way: _Way, *, may_guess: bool) -> bool:
        assert self._trials is not None

        def run(edits: Edits) -> TriedChange | None:
            has_had_its_turn = may_guess or len(way.runner.made) >= _FEWEST_TRIES_OF_A_WAY
            if has_had_its_turn and time.monotonic() > self._last_try:
                what = f"{way.recipe.draft.found} ({'; '.join(map(in_words, edits))})"
                self._left.append(f"No time was left for another try of {what}. --time gives more.")
                raise OutOfTriesError
            try:
                return way.runner.of(edits)
            except TooLargeError as error:
                self._left.append(str(error))
                return None

        def allows(proposal: Proposal[Edit]) -> bool:
            versions = (e for e in proposal.edits if isinstance(e, ToolchainEdit))
            fits = all(self._may_take(each.value) for each in versions if each.key == "cuda")
            return fits and (may_guess or not proposal.is_guess)

        def show(made: InitRound) -> None:
            what = "; ".join(in_words(edit) for each in made.added for edit in each.edits)
            self._show(made.tried.text, what, ending_of(way.recipe, made.tried.trial.record))

        def remedies(tried: TriedChange) -> Iterator[Proposal[Edit]]:
            assert self._trials is not None
            if needs_network(tried):  # what else fails then is no more than its consequence
                yield from (*self._network(tried), *switched_off(way.recipe.draft, tried))
                return
            yield from checking_output(way.recipe, tried)
            adaptations = list(adapting(way.recipe.draft, tried))
            yield from (*adaptations, *supplied(tried, for_submodules=True))
            for source in (switched_off, defining, left_out):
                yield from source(way.recipe.draft, tried)
            # No toolchain can be to blame for a script that gives up before it comes to one.
            may_be_toolchain = tried.log and _NAMES_A_COMPILER.search(tried.log.plain)
            for each in diagnosed(self._trials)(tried):
                ready = completed(self._session.store, way.recipe, each)
                if ready and (may_be_toolchain or not each.is_guess):
                    # It may be for the same fault as an adaptation, so they must not share a try.
                    fault = None if adaptations else ready.fault
                    # After progress, a toolkit that the diagnosis names goes before older leads.
                    is_last = ready.is_workaround and (ready.is_guess or not tried.edits)
                    yield replace(ready, fault=fault, is_workaround=is_last)
            yield from other_versions(way.recipe, tried) if may_be_toolchain else ()

        def prove(tried: TriedChange) -> TriedChange:
            # A plain success needs no proof here: the recipe is run from clean once it is saved.
            is_unclear = _needs_second_look(way.recipe, tried.trial)
            return way.runner.proved(tried) if is_unclear else tried

        loop = Loop(
            run, [remedies], allows=allows, has_reached=has_reached, prove=prove, on_round=show
        )
        outcome = loop.converge(way.runner.start)
        way.best = outcome.best
        self._stop.check()
        # The last resort comes last in the loop, so the budget may have had no room for it.
        for last in left_out(way.recipe.draft, way.best.tried) if outcome.is_out_of_budget else ():
            way.runner.allow_another_try()
            edits = (*way.best.edits, *last.edits)
            if (tried := way.runner.of(edits)) and tried.meets_goal:
                way.best = Round(prove(tried), edits, (last,), way.best)
                show(way.best)
        return way.best.tried.meets_goal

    def _may_take(self, cuda: str) -> bool:
        """The user's own choice of versions stands."""
        asked = [each for each in self._options.versions if parse_version(each)]
        is_free = len(asked) < len(self._options.versions) or not asked
        is_asked = any(is_within(each, cuda) for each in asked)
        return is_free or is_asked

    def _network(self, tried: TriedChange) -> Iterator[Proposal[Edit]]:
        if "network" in self._options.request.allow:
            yield with_network(tried)
        else:
            self._left.append(
                f"The step `{tried.trial.record.failed_step}` wants to download something. If you "
                f"trust this project: {self._options.rerun} --allow network"
            )

    def _show(self, identity: str, what: str, ending: str) -> None:
        if identity not in self._shown:
            self._shown.add(identity)
            self._note(f"round {len(self._shown)}: {what}: {ending}")

    def _workload(self, recipe: FirstRecipe, text: str | None) -> Workload:
        """With no `text`, of the recipe that has been saved. The user named the source's folder."""
        request = self._options.request
        allow = [*request.allow, *(each for each in recipe.permissions if each == "path")]
        return self._session.workload(accept(replace(request, text=text, allow=allow)))

    def _write(self, way: _Way) -> tuple[FirstRecipe, str]:
        recipe, patch = mended(way.recipe, way.best), way.best.tried.patch
        for other in self._ways[: self._ways.index(way)]:
            ending = ending_of(other.recipe, other.best.tried.trial.record)
            recipe.draft.notes.append(f"Tried first, {other.recipe.draft.found}: {ending}.")
        if lack := shortfall(recipe, way.best.tried.trial.record):
            recipe.draft.notes.append(f"This does not build the project: {lack}.")
        if patch:
            save(patch_beside(self._path), patch.read_bytes(), self._options.overwrite)
        text = self._text_of(recipe)
        save(self._path, text.encode(), self._options.overwrite)
        return recipe, text

    def _prove(self, way: _Way) -> TryResult:
        """Run the saved recipe from clean: first the cell that was mended, and then the newest."""
        assert self._trials is not None
        recipe, text = self._write(way)
        self._left = self._what_it_avoids(way)
        whole, proofs = self._workload(recipe, None), list[Trial]()
        cuda = way.best.tried.trial.cell.text("cuda")
        own = next((e for e in whole.plan.cells if e.text("cuda") == cuda), whole.plan.cells[0])
        newest = max(whole.plan.cells, key=_version_of)
        proofs += [way.best.tried.trial] if self._was_clean(way.best.tried.trial) else []
        with suppress(Cancelled), until(self._deadline, self._stop):
            for cell in ([own] if newest is own else [own, newest])[len(proofs) :]:
                work = whole.varied(whole.task, [cell])
                try:
                    self._budget.spend_on(work)
                except TooLargeError as error:
                    self._left.append(str(error))
                    break
                trial = self._trials.run_as_proof(work)
                self._stop.check()
                self._note(
                    f"the recipe from clean, on {cell.id}: {ending_of(recipe, trial.record)}"
                )
                proofs.append(trial)
        self._stop.check()
        if self._deadline and time.monotonic() >= self._deadline:
            self._note_time_is_up(recipe)
        is_proved = bool(proofs) and has_built(recipe, proofs[0].record)
        if not is_proved:
            self._left.append("It built in a try, but the saved recipe was not seen to build.")
        code = ExitCode.AS_EXPECTED if is_proved else ExitCode.UNEXPECTED
        # A version that failed on the way stays in the matrix, so its failure is told too.
        tries = [way.runner.start, *(each.tried for each in way.best.history)]
        failed = {each.trial.cell.text("cuda"): each.trial for each in tries}
        for version in (cuda, *(each.cell.text("cuda") for each in proofs)):
            failed.pop(version, None)
        seen = {cuda, *failed, *(each.cell.text("cuda") for each in proofs)}
        if untried := [each.id for each in whole.plan.cells if each.text("cuda") not in seen]:
            self._left.append(f"Not tried: {listed(untried, separator='; ')}.")
        return self._result(recipe, text, code, [*proofs, *failed.values()])

    def _was_clean(self, trial: Trial) -> bool:
        """The very first try is as good as a run, unless it went on past a failure."""
        assert self._trials is not None
        logs = (log_of_step(step).plain for step in trial.record.steps if step.log)
        return len(self._trials.records) == 1 and not any(map(FAILED_TARGET.search, logs))

    def _what_it_avoids(self, way: _Way) -> list[str]:
        """A recipe that calls nvcc itself must not hide that the project's own build fails."""
        own = next(
            (e for e in self._ways if e.fails and e.recipe.draft.kind not in STAND_INS), None
        )
        if way.recipe.draft.kind not in STAND_INS:
            return []
        if own is None:
            return self._left
        return [
            "The project's own build still fails, so this recipe calls nvcc itself. For the best "
            f"draft of that build: {self._options.rerun} --kind {own.recipe.draft.kind}",
            *self._left,
        ]

    def _give_up(self, first: FirstRecipe) -> TryResult:
        if self._ways:
            cuda = set(first.cuda_files)  # the draft of a folder with none of them helps nobody
            ways = [e for e in self._ways if cuda & {code.name for code in e.recipe.draft.code}]
            way = max(ways or self._ways, key=lambda each: each.fails)
            return self._result(*self._write(way), ExitCode.UNEXPECTED, [way.best.tried.trial])
        text = self._text_of(first)
        save(self._path, text.encode(), self._options.overwrite)
        # A try that ran and told nothing is this machine's failure, and not the project's.
        code = ExitCode.INCOMPLETE if self._shown else ExitCode.UNEXPECTED
        return self._result(first, text, code, [])

    def _result(
        self, recipe: FirstRecipe, text: str, code: ExitCode, trials: Sequence[Trial]
    ) -> TryResult:
        cells = [each.record for each in trials]
        left = list(dict.fromkeys(self._left))
        logs = self._trials.folder.path if self._trials else None
        return TryResult(recipe, text, code, cells, left, len(self._shown), logs)


def _needs_second_look(recipe: FirstRecipe, trial: Trial) -> bool:
    """A try may go on from an earlier one, so only a clean run shows all that a build compiles."""
    return trial.needs_proof and shortfall(recipe, trial.record) is not None


def _version_of(cell: Cell) -> Version:
    return version_order(cell.text("cuda") or "0")


def _build_of(recipe: FirstRecipe) -> list[str]:
    steps = (each for each in recipe.draft.steps if each.name in ("configure", "build"))
    return [recipe.draft.directory, *(command for step in steps for command in step.commands)]


def _likeliest_first(cells: Sequence[Cell]) -> list[Cell]:
    """Most projects were written before the newest major version, so start with the one before."""
    rising = sorted(cells, key=_version_of)
    earlier = [each for each in rising if _version_of(each)[0] < _version_of(rising[-1])[0]]
    return [*reversed(earlier), *rising[len(earlier) :]]
