"""Try a change to a failing cell, as the recipe of that cell alone."""

import hashlib
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.fetch.sources.patches import stored_tree
from cudabox.mend.edits import Changed, Edit, apply_edits
from cudabox.mend.patching.cpp import SOURCE_FILE
from cudabox.mend.patching.files import ProjectFiles
from cudabox.mend.patching.proposals import edited
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import UsageError
from cudabox.model.recipe import Cell, Patch, Recipe
from cudabox.recipe.matrix import expand
from cudabox.recipe.permissions import needed_permissions
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.selectors import applies
from cudabox.recipe.writer import one_cell, to_yaml
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.workload import Workload
from cudabox.search.fix.result import Try
from cudabox.store.blobs import add_blob

Edits = tuple[Edit, ...]


@dataclass(frozen=True)
class TriedChange:
    text: str
    work: Workload
    trial: Trial
    tried: Try
    edits: Edits
    patch: Path | None  # with those of its edits that are of files


class OutOfTriesError(Exception):
    pass


class ChangeRunner:
    def __init__(
        self, work: Workload, trials: Trials, cell: Cell, start: Trial, path: Path, most: int
    ) -> None:
        """`start` is the cell's failure, and `path` where its recipes would be saved."""
        assert start.failure is not None
        self._work = work
        self._trials = trials
        self._cell = cell
        self._start = start
        self._sandbox = start.failure.state.toolchain.variables
        self._path = path
        self._most = most
        self._by_text: dict[str, TriedChange | None] = {}
        self.unfixed = self._text(self._changed(()))
        self._unfixed_work = work.varied(accept(self._request(self.unfixed, retry_failed=True)))
        [root] = self._unfixed_work.plan.roots
        tree = stored_tree(work.store, self._unfixed_work.source_of(root))
        self.files = ProjectFiles(work.store, tree, root.sources[0].into)

    @property
    def made(self) -> list[TriedChange]:
        return [each for each in self._by_text.values() if each]

    def of(self, edits: Edits) -> TriedChange | None:
        """None for a change that changes nothing, or that would get round the failing step."""
        with suppress(UsageError):  # a remedy that makes no recipe
            changed = self._changed(edits)
            name = self._start.record.failed_step
            [failing] = (step for step in changed.recipe.steps if step.name == name)
            if not changed.settings or not applies(failing.when, changed.cell):
                return None
            files = edited(self.files, edits)
            patch = self._saved(files.diff())
            text = self._text(changed, patch)
            if text not in self._by_text:
                if len(self.made) >= self._most:
                    raise OutOfTriesError
                self._by_text[text] = self._attempt(changed, edits, files, patch)
            return self._by_text[text]
        return None

    def without_any_change(self) -> Trial:
        return self._run(self._unfixed_work)

    def with_patch_at(self, attempt: TriedChange, patch: Path) -> TriedChange:
        """Return the same change, with a recipe that names this copy of its patch."""
        text = self._text(self._changed(attempt.edits), patch)
        return replace(attempt, text=text, patch=patch)

    def once_more(self, attempt: TriedChange) -> Trial:
        """With the sources read anew, since from its own place a recipe may see other files."""
        request = self._request(attempt.text, no_cache=self._work.task.request.no_cache)
        return self._run(Workload(accept(request), self._work.store, self._work.engine))

    def passes(self, trial: Trial) -> bool:
        failing = self._start.record.failed_step
        is_past = any(e.name == failing and e.status == "passed" for e in trial.record.steps)
        if self._start.record.compiled_cuda and trial.record.compiled_cuda is False:
            return False  # it got round the CUDA code
        return is_past and trial.record.status in ("passed", "built")

    def command(self, attempt: TriedChange) -> str:
        options = self._request(attempt.text).options()
        return shlex.join(["cudabox", "run", str(self._path), *options])

    def _changed(self, edits: Edits) -> Changed:
        return apply_edits(self._work.task.recipe, self._cell, self._sandbox, edits)

    def _saved(self, diff: bytes) -> Path | None:
        if not diff:
            return None
        file = (
            self._trials.folder.path / "patches" / f"{hashlib.sha256(diff).hexdigest()[:12]}.patch"
        )
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(diff)
        return file

    def _text(self, changed: Changed, patch: Path | None = None) -> str:
        is_locked = self._work.store.context.pins.lock is not None
        recipe = with_patch(changed.recipe, patch) if patch else changed.recipe
        return to_yaml(one_cell(recipe, changed.cell, self._path.parent, is_locked))

    def _request(self, text: str, no_cache: bool = False, retry_failed: bool = False) -> Request:
        task, recipe = self._work.task, read_recipe(self._path, text=text)
        # All that it asks for, the user has granted or typed for the recipe that it came from.
        allow = sorted(task.allowed | needed_permissions(recipe, expand(recipe), task.mirrors))
        flags, repeat = task.request.flags, task.request.repeat
        return Request(
            self._path, (), (), allow, flags, no_cache, retry_failed, repeat=repeat, text=text
        )

    def _run(self, work: Workload) -> Trial:
        [trial] = self._trials.run(work)
        work.store.context.stop.check()
        return trial

    def _attempt(
        self, changed: Changed, edits: Edits, files: ProjectFiles, patch: Path | None
    ) -> TriedChange:
        text = self._text(changed, patch)
        work = self._work.varied(accept(self._request(text)))
        trial = self._from_the_failing_step(changed, files) if patch else None
        trial = trial or self._run(work)
        what = ", ".join(f"{each.name}={each.written}" for each in changed.settings)
        work.store.context.observer.note(f"try {len(self.made) + 1}: {what}: it {trial.in_words()}")
        tried = Try(
            changed.settings, trial.record, self.passes(trial), trial.fails_like(self._start)
        )
        return TriedChange(text, work, trial, tried, edits, patch)

    def _from_the_failing_step(self, changed: Changed, files: ProjectFiles) -> Trial | None:
        """A patch makes every step run again, so edited sources first go in where they matter.

        That can only show the next error of the same kind. Anything else takes the real patch.
        """
        failing, contents = self._start.record.failed_step, files.edited()
        if self._start.path[0].step.name == failing or not all(map(SOURCE_FILE.search, contents)):
            return None
        task, store = accept(self._request(self._text(changed))), self._work.store
        late = tuple((path, add_blob(store, content)) for path, content in contents.items())
        steps = (replace(e, late_files=late) if e.name == failing else e for e in task.recipe.steps)
        trial = self._run(
            self._work.varied(replace(task, recipe=replace(task.recipe, steps=tuple(steps))))
        )
        said = trial.record.diagnosis
        is_next_error = said and said.phase == "compile" and not trial.fails_like(self._start)
        return trial if is_next_error else None


def with_patch(recipe: Recipe, patch: Path) -> Recipe:
    return replace(recipe, patches=(*recipe.patches, Patch(patch.resolve())))
