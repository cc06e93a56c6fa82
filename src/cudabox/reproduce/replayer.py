"""Run one draft, and let the loop take it as far as the reported failure."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudabox.logs.first_error import first_error
from cudabox.mend.changes import ChangeRunner, Edits, TriedChange
from cudabox.mend.edits import Edit
from cudabox.mend.loop import Loop, OutOfTriesError, Proposal, Round
from cudabox.mend.remedies import in_words
from cudabox.mend.trials import Trials
from cudabox.model.recipe import HOST
from cudabox.recipe.matrix import expand
from cudabox.recipe.permissions import needed_permissions
from cudabox.recipe.reader import read_recipe
from cudabox.reproduce import remedies
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.file_first import FILE_STEP, up_to_the_file
from cudabox.reproduce.obstacles import has_compiled_first, judged
from cudabox.reproduce.replay import Replay
from cudabox.runner.plan.request import Task, accept
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.session import Session

_Run = Callable[[Edits], Replay | None]

_MOST_TRIES_OF_A_DRAFT = 10


class Replayer:
    def __init__(self, session: Session, folder: RunFolder, path: Path) -> None:
        """`path` is where the recipe will be saved."""
        self._session = session
        self._folder = folder
        self._path = path
        self._latest: Workload | None = None
        self._trials: Trials | None = None

    def run(self, draft: Draft) -> Replay:
        session, task = self._session, task_of(draft, self._path)
        session.context.observer.note(f"trying {draft.label}")
        work = self._latest = Workload(task, session.store, session.engine, earlier=self._latest)
        trials = self._trials = self._trials or Trials(session, work, "repro", self._folder)
        if draft.build and any(step.name == FILE_STEP for step in task.recipe.steps):
            short = self._as_written(draft, up_to_the_file(work), trials)
            # If that file compiles, the rest tells nothing.
            if short.outcome == "passed" and has_compiled_first(short.cell):
                return short
        first = self._as_written(draft, work, trials)
        if first.doubt in (None, "our-fault", "timed-out", "only-printed"):
            return first
        return self._past_obstacles(first, trials)

    def _as_written(self, draft: Draft, work: Workload, trials: Trials) -> Replay:
        """Like the reporter's build, this stops at its first error."""
        [trial] = trials.run(work)
        self._session.context.stop.check()
        return judged(Replay(draft, work, trial, trials.records[-1]))

    def _past_obstacles(self, first: Replay, trials: Trials) -> Replay:
        draft, context = first.draft, self._session.context
        runner = ChangeRunner(
            first.work,
            trials,
            first.trial,
            lambda _: False,
            self._path,
            _MOST_TRIES_OF_A_DRAFT,
            saves_proofs=True,
        )

        def replay_of(tried: TriedChange) -> Replay:
            edited = replace(draft, text=tried.text)
            return judged(Replay(edited, tried.work, tried.trial, trials.records[-1], tried))

        def run(edits: Edits) -> Replay | None:
            if (tried := runner.of(edits)) is None:
                return None
            tried = runner.proved(tried)  # only a clean run shows all that a build compiles
            context.observer.note(f"{'; '.join(map(in_words, edits))}: it {tried.trial.in_words()}")
            return replay_of(tried)

        def as_saved(edits: Edits) -> Replay | None:
            runner.allow_another_try()
            if (tried := runner.of(edits)) is None:
                return None
            [trial] = trials.run(tried.work)
            return replay_of(replace(tried, trial=trial))

        def proposals(replay: Replay) -> Iterator[Proposal[Edit]]:
            assert replay.tried is not None
            return remedies.on_the_way(draft, trials, replay.tried, replay.error)

        best = Loop(run, [proposals]).converge(replace(first, tried=runner.start)).best
        context.stop.check()
        earlier, last = (each.before.tried for each in best.history if each.before), best.tried
        if last.is_reproduced:
            last = _proved(last, _needed(best, run), as_saved)
            context.stop.check()
        return replace(last, earlier=tuple(earlier))


def _needed(best: Round[Edit, Replay], run: _Run) -> Edits:
    """Return a try's edits, less those for other files, which the build can also go on past."""
    same, step = best.tried.tried, best.tried.cell.failed_step or ""
    assert same is not None
    kept = tuple(each for each in same.edits if not remedies.only_goes_on(each))
    for each in best.history:
        before = each.before.tried.tried if each.before else None
        for proposal in each.added if before and remedies.stops_at_a_file(before) else ():
            rest = tuple(e for e in kept if e not in proposal.edits or remedies.is_supply(e))
            with suppress(OutOfTriesError):
                fewer = run((*rest, remedies.make_going_on(step))) if rest != kept else None
                if fewer and fewer.tried and fewer.outcome == "same":
                    kept = rest if fewer.tried.faults <= same.faults else kept
    return kept


def _proved(same: Replay, edits: Edits, as_saved: _Run) -> Replay:
    """A try goes on past errors, so find a recipe that shows the reported one when it is rerun."""
    tried, failure = same.tried, same.trial.failure
    assert tried is not None
    assert same.step is not None
    [step] = (each for each in same.work.task.recipe.steps if each.name == same.step.name)
    choices = [(), (remedies.make_going_on(step.name),), remedies.any_tool_going_on(step)]
    # In a parallel build it is chance which of two files fails first.
    if step.name != FILE_STEP and len({each.file for each in tried.faults if each.file}) > 1:
        del choices[0]
    elif edits == tried.edits and failure and not failure.outcome.was_continued:
        first = first_error(tried.log) if tried.log else None
        if first and same.error and first.line == same.error.text:
            return same  # it ran from clean, and had no error to go on past
    for going_on in choices:
        if (proof := as_saved((*edits, *going_on))) and proof.is_reproduced:
            return proof
    return same.stopped_by("stopped-short", "a clean build does not show it again")


def task_of(draft: Draft, path: Path) -> Task:
    """What the command line or the first recipe was allowed, this one is in its new place."""
    request, recipe = draft.project.request, read_recipe(path, text=draft.text)
    needed = needed_permissions(recipe, expand(recipe), ()) & {"path", HOST}
    allow = sorted({*request.allow, *needed})
    return accept(
        replace(request, recipe=path, text=draft.text, cells=(), overrides=(), allow=allow)
    )
