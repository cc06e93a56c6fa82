"""`cudabox init --try`: build the drafts of a recipe, and edit them until one builds the project.

A way is one draft, such as the project's CMake build. A try is one run of it with some edits, and
may reuse an earlier try's build. A stand-in is a draft that calls nvcc instead of the project's
build. The first way that builds is saved as the recipe, and then proved by a run from clean.
"""

import itertools
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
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

_TRIES_BEFORE_TIME_COUNTS, _MOST_TRIES_OF_A_WAY = 3, 20
_TIME_HINT = "--time gives more."
_NAMES_A_COMPILER = re.compile(r"(?i)nvcc|cuda|ptxas|thrust|\.cuh?\b")


@dataclass(frozen=True)
class TryOptions:
    folder: Path
    kind: str | None
    versions: Sequence[str]
    overwrite: bool
    seconds: float | None
    request: Request  # has the recipe's path, the permissions and the settings' flags
    rerun: str  # the user's command line, for hints


@dataclass(frozen=True)
class TryResult:
    recipe: FirstRecipe
    text: str
    exit_code: ExitCode
    cells: Sequence[CellRecord]  # the first is the proof, or the try that got furthest
    left: Sequence[str]  # the remaining obstacles, each with what the user can do
    tries: int
    logs: Path | None


class _Way:
    """One draft, and the search for the edits with which it builds."""

    def __init__(self, recipe: FirstRecipe, runner: ChangeRunner) -> None:
        self.recipe = recipe
        self.runner = runner  # runs the draft with a set of edits
        self.best: InitRound = Round(runner.start)  # the try that got furthest, with its edits
        self.is_stand_in = recipe.draft.kind in STAND_INS

    @property
    def fails(self) -> bool:
        """Whether its best try has a real error, and does not merely skip the CUDA code."""
        cell = self.best.tried.trial.record
        exit_code = cell.failure and cell.failure.exit_code
        return bool(exit_code or swallowed_error(cell) or ignored_failure(self.recipe, cell))


class RecipeSearch:
    def __init__(
        self,
        session: Session,
        options: TryOptions,
        budget: DownloadBudget,
        render: Callable[[FirstRecipe], str],
    ) -> None:
        self._session = session
        self._options = options
        self._budget = budget
        self._render = render
        self._path = options.request.recipe
        self._stop, self._note = session.context.stop, session.context.observer.note
        self._deadline = time.monotonic() + options.seconds if options.seconds else None
        self._share_the_time(is_last=False)
        self._trials: Trials | None = None  # runs and records the tries; the first way creates it
        self._ways: list[_Way] = []
        self._obstacles: list[str] = []
        self._is_over_budget = False
        self._shown: set[str] = set()  # the recipe texts whose try has been reported

    def run(self) -> TryResult:
        options, store = self._options, self._session.store
        drafts = first_recipes(store, options.folder, self._path, options.kind, options.versions)
        first = next(drafts)
        self._search(itertools.chain([first], drafts))
        solved = next((way for way in self._ways if way.best.tried.meets_goal), None)
        return self._prove(solved) if solved else self._give_up(first)

    def _search(self, drafts: Iterable[FirstRecipe]) -> None:
        """Try the project's own builds, then guess at their faults, and only then the stand-ins."""
        stand_ins = []
        for recipe in drafts:
            if recipe.draft.kind in STAND_INS:
                stand_ins.append(recipe)
            elif time.monotonic() < self._latest_start and self._try(recipe):
                return
        if self._is_over_budget and not self._ways:  # let the user allow the real build's downloads
            return
        if not self._obstacles and self._guess(self._ways):  # an obstacle needs the user, no guess
            return
        first_stand_in = len(self._ways)
        for recipe in stand_ins:
            self._share_the_time(is_last=recipe is stand_ins[-1])
            if self._try(recipe):
                return
        self._guess(self._ways[first_stand_in:][::-1])

    def _share_the_time(self, *, is_last: bool) -> None:
        """Keep time for later ways: start tries in the first half, stop them at three quarters."""
        now = time.monotonic()
        remaining = (self._deadline or math.inf) - now
        self._latest_start = now + remaining / 2
        self._cutoff = now + remaining * (1 if is_last else 0.75)

    def _before_cutoff(self, recipe: FirstRecipe, search: Callable[[], bool]) -> bool:
        if time.monotonic() < self._cutoff:
            with suppress(Cancelled), until(self._cutoff, self._stop):
                return search()
        self._stop.check()
        self._note_time_is_up(recipe)
        return False

    def _note_time_is_up(self, recipe: FirstRecipe) -> None:
        self._obstacles.append(f"The time for {recipe.draft.found} ran out. {_TIME_HINT}")

    def _try(self, recipe: FirstRecipe) -> bool:
        return self._before_cutoff(recipe, lambda: self._start_and_mend(recipe))

    def _guess(self, ways: Sequence[_Way]) -> bool:
        """Mend the first of these ways that fails, now also with remedies that are only guesses."""
        way = next((each for each in ways if each.fails), None)
        if way is None:
            return False
        return self._before_cutoff(way.recipe, lambda: self._mend(way, may_guess=True))

    def _start_and_mend(self, recipe: FirstRecipe) -> bool:
        if any(_build_commands(recipe) == _build_commands(each.recipe) for each in self._ways):
            return False  # it differs from an earlier way only in what it installs
        self._note(f"trying {recipe.draft.found}")
        matrix = self._workload(recipe, self._render(recipe))
        self._trials = trials = self._trials or Trials(self._session, matrix, "init")
        # Take the likeliest cell whose downloads fit the budget, if there is one.
        works = [matrix.varied(matrix.task, [each]) for each in _likeliest_first(matrix.plan.cells)]
        work = next(filter(self._budget.fits, works), works[0])
        try:
            self._budget.spend_on(work)
        except TooLargeError as error:
            self._is_over_budget = True
            self._obstacles.append(str(error))
            return False
        start = trials.attempt(work)
        self._stop.check()
        identity = f"{recipe.draft.found} as drafted"  # `found` is a title, as "a CMake project"
        self._show(identity, f"the draft on {start.cell.id}", ending_of(recipe, start.record))
        if start.obstacle and not isinstance(start.error, CompileInDoubtError):
            self._obstacles.append(f"It could not be tried: {start.obstacle}")
            return False
        runner = ChangeRunner(
            work,
            trials,
            start,
            lambda trial: has_built(recipe, trial.record) or _needs_clean_run(recipe, trial),
            self._path,
            _MOST_TRIES_OF_A_WAY,
            before_try=self._budget.spend_on,
        )
        self._ways.append(_Way(recipe, runner))
        return self._mend(self._ways[-1], may_guess=False)

    def _mend(self, way: _Way, *, may_guess: bool) -> bool:
        """Apply remedies, try after try, and return whether the way builds in the end."""

        def run(edits: Edits) -> TriedChange | None:
            time_counts = may_guess or len(way.runner.made) >= _TRIES_BEFORE_TIME_COUNTS
            if time_counts and time.monotonic() > self._latest_start:
                what = f"{way.recipe.draft.found} ({'; '.join(map(in_words, edits))})"
                self._obstacles.append(f"No time was left for another try of {what}. {_TIME_HINT}")
                raise OutOfTriesError
            try:
                return way.runner.of(edits)
            except TooLargeError as error:
                self._obstacles.append(str(error))
                return None

        def allows(proposal: Proposal[Edit]) -> bool:
            versions = (e for e in proposal.edits if isinstance(e, ToolchainEdit))
            fits = all(self._allows_cuda(each.value) for each in versions if each.key == "cuda")
            return fits and (may_guess or not proposal.is_guess)

        def show(round_: InitRound) -> None:
            what = "; ".join(in_words(edit) for each in round_.added for edit in each.edits)
            self._show(round_.tried.text, what, ending_of(way.recipe, round_.tried.trial.record))

        def prove(tried: TriedChange) -> TriedChange:
            # A plain success needs no proof here: the recipe is run from clean once it is saved.
            is_unclear = _needs_clean_run(way.recipe, tried.trial)
            return way.runner.proved(tried) if is_unclear else tried

        remedies = partial(self._remedies, way.recipe)
        loop = Loop(
            run, [remedies], allows=allows, has_reached=has_reached, prove=prove, on_round=show
        )
        outcome = loop.converge(way.runner.start)
        way.best = outcome.best
        self._stop.check()
        if outcome.is_out_of_budget:  # still try the last resort: to leave out the failing files
            for proposal in left_out(way.recipe.draft, way.best.tried):
                way.runner.allow_another_try()
                edits = (*way.best.edits, *proposal.edits)
                if (tried := way.runner.of(edits)) and tried.meets_goal:
                    way.best = Round(prove(tried), edits, (proposal,), way.best)
                    show(way.best)
        return way.best.tried.meets_goal

    def _remedies(self, recipe: FirstRecipe, tried: TriedChange) -> Iterator[Proposal[Edit]]:
        assert self._trials is not None
        if needs_network(tried):  # any other error is only a consequence of that
            yield from (*self._network(tried), *switched_off(recipe.draft, tried))
            return
        yield from checking_output(recipe, tried)
        adaptations = list(adapting(recipe.draft, tried))
        yield from (*adaptations, *supplied(tried, for_submodules=True))
        for propose in (switched_off, defining, left_out):
            yield from propose(recipe.draft, tried)
        # Do not guess at the toolchain if the build failed before it reached a compiler.
        may_be_toolchain = tried.log and _NAMES_A_COMPILER.search(tried.log.plain)
        for each in diagnosed(self._trials)(tried):
            proposal = completed(self._session.store, recipe, each)
            if proposal and (may_be_toolchain or not each.is_guess):
                # With no `fault`, it never shares a try with an adaptation for the same error.
                fault = None if adaptations else proposal.fault
                # Workarounds go last. After earlier edits, a diagnosed version change does not.
                goes_last = proposal.is_workaround and (proposal.is_guess or not tried.edits)
                yield replace(proposal, fault=fault, is_workaround=goes_last)
        if may_be_toolchain:
            yield from other_versions(recipe, tried)

    def _allows_cuda(self, cuda: str) -> bool:
        """If --cuda lists only exact versions, a remedy must keep to those."""
        requested = self._options.versions
        if not requested or not all(map(parse_version, requested)):
            return True
        return any(is_within(each, cuda) for each in requested)

    def _network(self, tried: TriedChange) -> Iterator[Proposal[Edit]]:
        if "network" in self._options.request.allow:
            yield with_network(tried)
        else:
            self._obstacles.append(
                f"The step `{tried.trial.record.failed_step}` wants to download something. If you "
                f"trust this project: {self._options.rerun} --allow network"
            )

    def _show(self, identity: str, what: str, ending: str) -> None:
        if identity not in self._shown:
            self._shown.add(identity)
            self._note(f"round {len(self._shown)}: {what}: {ending}")

    def _workload(self, recipe: FirstRecipe, text: str | None) -> Workload:
        """Plan the recipe `text`, or the saved file. Allow `path`: the user named that folder."""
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
        text = self._render(recipe)
        save(self._path, text.encode(), self._options.overwrite)
        return recipe, text

    def _prove(self, way: _Way) -> TryResult:
        """Save the recipe and run it from clean: on the CUDA that built, and then on the newest."""
        assert self._trials is not None
        recipe, text = self._write(way)
        self._obstacles = self._obstacles_of_own_build() if way.is_stand_in else []
        matrix, passed = self._workload(recipe, None), way.best.tried.trial
        cells, cuda = matrix.plan.cells, passed.cell.text("cuda")
        first = next((each for each in cells if each.text("cuda") == cuda), cells[0])
        newest = max(cells, key=_version_of)
        wanted = [first] if newest is first else [first, newest]
        proofs = [passed] if self._was_clean(passed) else []  # it then is the proof of `first`
        with suppress(Cancelled), until(self._deadline, self._stop):
            for cell in wanted[len(proofs) :]:
                work = matrix.varied(matrix.task, [cell])
                try:
                    self._budget.spend_on(work)
                except TooLargeError as error:
                    self._obstacles.append(str(error))
                    break
                trial = self._trials.run_as_proof(work)
                self._stop.check()
                ending = ending_of(recipe, trial.record)
                self._note(f"the recipe from clean, on {cell.id}: {ending}")
                proofs.append(trial)
        self._stop.check()
        if self._deadline and time.monotonic() >= self._deadline:
            self._note_time_is_up(recipe)
        is_proved = bool(proofs) and has_built(recipe, proofs[0].record)
        if not is_proved:
            self._obstacles.append("It built in a try, but the saved recipe was not seen to build.")
        code = ExitCode.AS_EXPECTED if is_proved else ExitCode.UNEXPECTED
        # A version that failed in an earlier try stays in the matrix, so report its failure too.
        covered = {cuda, *(each.cell.text("cuda") for each in proofs)}
        tries = [way.runner.start.trial, *(each.tried.trial for each in way.best.history)]
        last_tries = {each.cell.text("cuda"): each for each in tries}
        failed = [trial for version, trial in last_tries.items() if version not in covered]
        if untried := [e.id for e in cells if e.text("cuda") not in {*covered, *last_tries}]:
            self._obstacles.append(f"Not tried: {listed(untried, separator='; ')}.")
        return self._result(recipe, text, code, [*proofs, *failed])

    def _was_clean(self, trial: Trial) -> bool:
        """The only try so far reused nothing, so it is a clean run unless make kept going."""
        assert self._trials is not None
        logs = (log_of_step(step).plain for step in trial.record.steps if step.log)
        return len(self._trials.records) == 1 and not any(map(FAILED_TARGET.search, logs))

    def _obstacles_of_own_build(self) -> list[str]:
        """A stand-in that builds must not hide that the project's own build fails."""
        failing = next((way for way in self._ways if way.fails and not way.is_stand_in), None)
        if failing is None:
            return self._obstacles
        return [
            "The project's own build still fails, so this recipe calls nvcc itself. For the best "
            f"draft of that build: {self._options.rerun} --kind {failing.recipe.draft.kind}",
            *self._obstacles,
        ]

    def _give_up(self, first: FirstRecipe) -> TryResult:
        if self._ways:  # save the first way with a real error, and prefer those with .cu files
            cuda = set(first.cuda_files)
            ways = [e for e in self._ways if cuda & {code.name for code in e.recipe.draft.code}]
            way = max(ways or self._ways, key=lambda each: each.fails)
            return self._result(*self._write(way), ExitCode.UNEXPECTED, [way.best.tried.trial])
        text = self._render(first)
        save(self._path, text.encode(), self._options.overwrite)
        # If a try ran and yielded no way, this machine has failed, and not the project.
        code = ExitCode.INCOMPLETE if self._shown else ExitCode.UNEXPECTED
        return self._result(first, text, code, [])

    def _result(
        self, recipe: FirstRecipe, text: str, code: ExitCode, trials: Sequence[Trial]
    ) -> TryResult:
        cells = [each.record for each in trials]
        obstacles = list(dict.fromkeys(self._obstacles))
        logs = self._trials.folder.path if self._trials else None
        return TryResult(recipe, text, code, cells, obstacles, len(self._shown), logs)


def _needs_clean_run(recipe: FirstRecipe, trial: Trial) -> bool:
    """A try that reuses an earlier build may compile little, so only a clean run can judge it."""
    return trial.needs_proof and shortfall(recipe, trial.record) is not None


def _version_of(cell: Cell) -> Version:
    return version_order(cell.text("cuda") or "0")


def _build_commands(recipe: FirstRecipe) -> list[str]:
    steps = (each for each in recipe.draft.steps if each.name in ("configure", "build"))
    return [recipe.draft.directory, *(command for step in steps for command in step.commands)]


def _likeliest_first(cells: Sequence[Cell]) -> list[Cell]:
    """Most projects predate the newest major version, so go down from the one before, then up."""
    rising = sorted(cells, key=_version_of)
    earlier = [each for each in rising if _version_of(each)[0] < _version_of(rising[-1])[0]]
    return [*reversed(earlier), *rising[len(earlier) :]]
