"""Run the tries of `init`, `fix` and `repro`: apply edits to one cell, and run it.

Each try is written out as a one-cell recipe, with a patch if it edits files. It may reuse an
earlier try's objects, so a pass counts only after a *proof*: a clean run of that recipe.
"""

import hashlib
import posixpath
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

from cudabox.context.cancellation import Stop
from cudabox.fetch.sources.patches import stored_tree
from cudabox.logs.faults import Fault, Kind, faults_in
from cudabox.logs.log import Log
from cudabox.mend.edits import Changed, Edit, Setting, apply_edits
from cudabox.mend.loop import OutOfTriesError, Standing
from cudabox.mend.patching.files import EditedFiles
from cudabox.mend.patching.proposals import edited
from cudabox.mend.patching.sites import Site, sites_in
from cudabox.mend.trials import Trial, Trials
from cudabox.model.environment import WORK
from cudabox.model.errors import UsageError
from cudabox.model.recipe import Cell, Patch, Recipe
from cudabox.recipe.matrix import expand
from cudabox.recipe.permissions import needed_permissions
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.selectors import applies
from cudabox.recipe.writer import one_cell, to_yaml
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.workload import Workload

Edits = tuple[Edit, ...]

# A build that passes but misses the goal has left code out. It ranks below every failure.
_LEFT_OUT = Standing(frozenset([Fault("other", "it leaves the CUDA code out")]), (0, -1))


@dataclass(frozen=True)
class TriedChange:
    text: str  # its recipe, as YAML
    work: Workload
    trial: Trial
    meets_goal: bool
    files: EditedFiles  # the project's files, with the edits applied
    edits: Edits = ()
    settings: tuple[Setting, ...] = ()
    patch: Path | None = None  # the diff of its file edits
    shortfall: str | None = None  # why it misses the goal, though the recipe's steps exit with 0
    hides_an_error: bool = False  # a compile or link has failed, and the log lacks its message
    has_kept_going: bool = True  # whether it ran with `make -k`; if not, its log may lack errors

    @cached_property
    def log(self) -> Log | None:
        """The log of the step that failed."""
        return Log.read(self.trial.failure.outcome.log) if self.trial.failure else None

    @cached_property
    def faults(self) -> frozenset[Fault]:
        return faults_in(self.log) if self.log else frozenset()

    @cached_property
    def sites(self) -> list[Site]:
        """The places in the edited files at which the compilers report errors."""
        if not (self.log and (failure := self.trial.failure)):
            return []
        folder = posixpath.join(WORK, failure.node.directory)
        return list(sites_in(self.log, self.files, failure.state.toolchain.record, folder))

    @cached_property
    def standing(self) -> Standing | None:
        """How far the try got, or None if its errors cannot be compared with another try's."""
        if self.trial.failure and not self.has_kept_going:
            return None
        if self.hides_an_error:
            reach = len(self.trial.record.steps), 0  # it gets further than any try that fails
            return Standing(frozenset([Fault("other", self.shortfall or "")]), reach)
        record, signature, faults = self.trial.record, self.trial.signature, self.faults
        if self.trial.failure is None or signature is None:
            return _LEFT_OUT if record.status in ("passed", "built") else None
        passed = sum(step.status == "passed" for step in record.steps)
        phase = record.diagnosis.phase if record.diagnosis else None
        kinds = {each.kind for each in faults} & {"option", "include", "compile"}
        stages = kinds if kinds and phase in ("compile", None) else {phase or "other"}
        reach = passed, min(map(get_args(Kind).index, stages))  # `Kind` is in the order of a build
        if faults and (kinds or phase == "link"):
            return Standing(faults, reach, all(each.file for each in faults))
        return Standing(faults | signature.errors, reach)  # add the errors that only rules detect


class ChangeRunner:
    """Runs changes of one cell within a budget of tries, and remembers each result."""

    def __init__(
        self,
        work: Workload,
        trials: Trials,
        start: Trial,
        goal: Callable[[Trial], bool],
        path: Path,
        most: int,
        *,
        cell: Cell | None = None,
        before_try: Callable[[Workload], None] = lambda _: None,
        saves_proofs: bool = False,
    ) -> None:
        """`start` is the unchanged run of a cell of `work`. Tries' recipes are read as at `path`.

        After `most` tries the runner raises `OutOfTriesError`, and so may `before_try`. `cell`
        replaces the start's cell in the recipes. With `saves_proofs`, a try that must start clean
        runs exactly as its recipe is written, so that its pass needs no separate proof.
        """
        self._work = work
        self._trials = trials
        self._cell = cell or start.cell
        self._goal = goal
        self._path = path
        self._most_tries = most
        self._before_try = before_try
        self._saves_proofs = saves_proofs
        self._by_recipe: dict[str, TriedChange] = {}
        self.cut_off: list[tuple[Setting, ...]] = []  # the tries that the deadline interrupted
        one_cell_work = work.varied(work.task, [start.cell])
        [root] = one_cell_work.plan.roots
        state = start.failure.state if start.failure else one_cell_work.prepare(root)
        self._sandbox = state.toolchain.variables
        tree = stored_tree(work.store, one_cell_work.source_of(root))
        files = EditedFiles(work.store, tree, root.sources[0].into)
        text = self._recipe_text(self._changed(()))
        self.start = TriedChange(text, one_cell_work, start, goal(start), files)

    @property
    def made(self) -> list[TriedChange]:
        return list(self._by_recipe.values())

    def of(self, edits: Edits, *, keeps_going: bool = True) -> TriedChange | None:
        """Try these edits, or recall their try. None if they do nothing or skip the failed step."""
        with suppress(UsageError):  # the edits give an invalid recipe
            changed, failing = self._changed(edits), self.start.trial.record.failed_step
            steps = (step for step in changed.recipe.steps if step.name == failing)
            if not changed.settings or not all(applies(e.when, changed.cell) for e in steps):
                return None
            tried = self._by_recipe.get(self._recipe_text(changed, self.patch_of(edits)))
            if tried is None and len(self._by_recipe) >= self._most_tries:
                raise OutOfTriesError
            if tried is None or (keeps_going and tried.trial.failure and not tried.has_kept_going):
                tried = self.remember(self.run(edits, keeps_going=keeps_going))
            if tried.edits != edits:  # other edits have produced the same recipe and patch
                return replace(tried, edits=edits, settings=changed.settings)
            return tried
        return None

    def run(self, edits: Edits, *, keeps_going: bool = True) -> TriedChange:
        """Try these edits outside the budget, and without adding them to `made`."""
        self._work.store.context.stop.check()
        changed, files = self._changed(edits), edited(self.start.files, edits)
        patch = self._save_patch(files.diff())
        text = self._recipe_text(changed, patch)
        work = self._work.varied(accept(self._request(text)))
        self._before_try(work)
        trial = self._unless_stopped(
            self._trials.attempt(work, keeps_going=keeps_going, may_be_its_proof=self._saves_proofs)
        )
        tried = TriedChange(text, work, trial, self._goal(trial), files, edits, changed.settings)
        return replace(tried, patch=patch, has_kept_going=keeps_going)

    def remember(self, change: TriedChange) -> TriedChange:
        """Cache this result for its recipe and patch."""
        self._by_recipe[change.text] = change
        return change

    def note_cut_off(self, edits: Edits) -> None:
        self.cut_off.append(self._changed(edits).settings)

    def patch_of(self, edits: Edits) -> Path | None:
        """Save the patch that these edits make, without trying it."""
        return self._save_patch(edited(self.start.files, edits).diff())

    def allow_another_try(self) -> None:
        self._most_tries += 1

    def allow_at_most(self, further_tries: int) -> None:
        self._most_tries = min(self._most_tries, len(self._by_recipe) + further_tries)

    def proved(self, change: TriedChange) -> TriedChange:
        """Rerun a passing change from clean. A pass that needs an earlier try's files is no fix."""
        if not change.trial.needs_proof:
            return change
        trial = self._unless_stopped(self._trials.prove(change.work, change.trial))
        change = replace(change, trial=trial, meets_goal=self._goal(trial))
        if trial.record.status not in ("passed", "built"):
            self._work.store.context.observer.note(f"from clean, it {trial.in_words()}")
        return self.remember(change) if change.text in self._by_recipe else change

    def without_any_change(self) -> Trial:
        work = self._work.varied(accept(self._request(self.start.text, retry_failed=True)))
        trial = self._trials.attempt(work, keeps_going=False, may_be_its_proof=True)
        return self._unless_stopped(self._trials.prove(work, trial))

    def with_patch_at(self, attempt: TriedChange, patch: Path) -> TriedChange:
        """Return the same change, with a recipe that names this copy of its patch."""
        text = self._recipe_text(self._changed(attempt.edits), patch)
        return replace(attempt, text=text, patch=patch)

    def once_more(self, attempt: TriedChange) -> Trial:
        """Rerun a change with its sources read anew: from its path a recipe may see other files."""
        request = self._request(attempt.text, no_cache=self._work.task.request.no_cache)
        [trial] = self._trials.run(Workload(accept(request), self._work.store, self._work.engine))
        return self._unless_stopped(trial)

    def command(self, attempt: TriedChange) -> str:
        options = self._request(attempt.text).options()
        return shlex.join(["cudabox", "run", str(self._path), *options])

    def _changed(self, edits: Edits) -> Changed:
        return apply_edits(self._work.task.recipe, self._cell, self._sandbox, edits)

    def _save_patch(self, diff: bytes) -> Path | None:
        if not diff:
            return None
        digest = hashlib.sha256(diff).hexdigest()[:12]
        file = self._trials.folder.path / "patches" / f"{digest}.patch"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(diff)
        return file

    def _recipe_text(self, changed: Changed, patch: Path | None = None) -> str:
        is_locked = self._work.store.context.pins.lock is not None
        recipe = with_patch(changed.recipe, patch) if patch else changed.recipe
        return to_yaml(one_cell(recipe, changed.cell, self._path.parent, is_locked))

    def _request(self, text: str, no_cache: bool = False, retry_failed: bool = False) -> Request:
        task, recipe = self._work.task, read_recipe(self._path, text=text)
        # Grant all permissions: the user has granted or typed them for the original recipe.
        allow = sorted(task.allowed | needed_permissions(recipe, expand(recipe), task.mirrors))
        return Request(
            self._path,
            allow=allow,
            flags=task.request.flags,
            no_cache=no_cache,
            retry_failed=retry_failed,
            repeat=task.request.repeat,
            text=text,
        )

    def _unless_stopped(self, trial: Trial) -> Trial:
        self._work.store.context.stop.check()
        return trial


def with_patch(recipe: Recipe, patch: Path) -> Recipe:
    return replace(recipe, patches=(*recipe.patches, Patch(patch.resolve())))


@contextmanager
def until(deadline: float | None, stop: Stop) -> Iterator[None]:
    """Stop whatever runs at the deadline, which is a time of `time.monotonic`."""
    seconds = threading.TIMEOUT_MAX if deadline is None else deadline - time.monotonic()
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), stop.request)
    timer.daemon = True
    if seconds <= 0:  # the timer's thread might come too late for a short piece of work
        stop.request()
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        stop.requested = stop.interrupted
