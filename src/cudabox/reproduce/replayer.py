"""Run one draft recipe of `cudabox repro`, and edit it until the build reaches the reported error.

Other errors, such as a missing package, may come first. `mend.loop` tries remedies for them. If the
reported error then appears, needless edits are dropped and a clean build must show it again.
An error that appeared under a simulated fault of the machine gets a control run without the fault.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudabox.logs.first_error import first_error
from cudabox.mend.changes import ChangeRunner, Edits, TriedChange
from cudabox.mend.edits import Edit, apply_edits
from cudabox.mend.loop import Loop, OutOfTriesError, Proposal, Round
from cudabox.mend.remedies import in_words
from cudabox.mend.trials import Trials, log_of_step
from cudabox.model.recipe import HOST
from cudabox.recipe.matrix import expand
from cudabox.recipe.permissions import needed_permissions
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.writer import one_cell, to_yaml
from cudabox.reproduce import remedies
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.file_first import FILE_STEP, up_to_the_file
from cudabox.reproduce.obstacles import has_compiled_first, judged
from cudabox.reproduce.replay import Replay
from cudabox.runner.plan.request import Task, accept
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.session import Session

_Run = Callable[[Edits], Replay | None]  # None if the edits make no sense

_MOST_TRIES_OF_A_DRAFT = 10
# A rerun without a simulated fault may build for hours. It need only far outlast the failing run.
_TIMES_AS_LONG = 4
_LEAST_SECONDS = 120
_PAST_CONFIGURING = ("compile", "link", "load", "run")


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
            # If the reported file compiles, the rest of the build can add nothing.
            if short.outcome == "passed" and has_compiled_first(short.cell):
                return short
        first = self._as_written(draft, work, trials)
        if first.doubt in (None, "our-fault", "timed-out", "only-printed"):
            return first
        return self._past_obstacles(first, trials)

    def _as_written(self, draft: Draft, work: Workload, trials: Trials) -> Replay:
        """Run the draft unedited. Like the reporter's build, this stops at its first error."""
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

        def run_as_saved(edits: Edits) -> Replay | None:
            runner.allow_another_try()
            if (tried := runner.of(edits)) is None:
                return None
            [trial] = trials.run(tried.work)
            return replay_of(replace(tried, trial=trial))

        def proposals(replay: Replay) -> Iterator[Proposal[Edit]]:
            assert replay.tried is not None
            return remedies.proposals_past(draft, trials, replay.tried, replay.error)

        best = Loop(run, [proposals]).converge(replace(first, tried=runner.start)).best
        context.stop.check()
        earlier, last = (each.before.tried for each in best.history if each.before), best.tried
        if last.is_reproduced:
            last = _confirmed(last, _needed_edits(best, run), run_as_saved)
            context.stop.check()
        return replace(last, earlier=tuple(earlier))


def _needed_edits(best: Round[Edit, Replay], run: _Run) -> Edits:
    """Return the edits without those that mend other files, where `make -k` does as well."""
    same, step = best.tried.tried, best.tried.cell.failed_step or ""
    assert same is not None
    kept = tuple(each for each in same.edits if not remedies.is_keep_going(each))
    for each in best.history:
        before = each.before.tried.tried if each.before else None  # its attempt's `TriedChange`
        if not (before and remedies.stops_at_a_file(before)):
            continue
        for proposal in each.added:
            rest = tuple(e for e in kept if e not in proposal.edits or remedies.is_supply(e))
            with suppress(OutOfTriesError):
                retry = run((*rest, remedies.make_keep_going(step))) if rest != kept else None
                if retry and retry.tried and retry.outcome == "same":
                    kept = rest if retry.tried.faults <= same.faults else kept
    return kept


def _confirmed(same: Replay, edits: Edits, run_as_saved: _Run) -> Replay:
    """Find a recipe that shows the error on a plain rerun, which stops at the first failure."""
    tried, failure = same.tried, same.trial.failure
    assert tried is not None
    assert same.step is not None
    [step] = (each for each in same.work.task.recipe.steps if each.name == same.step.name)
    choices = [(), (remedies.make_keep_going(step.name),), remedies.all_keep_going(step)]
    # In a parallel build it is chance which of two files fails first, so it has to keep going.
    if step.name != FILE_STEP and len({each.file for each in tried.faults if each.file}) > 1:
        del choices[0]
    elif edits == tried.edits and failure and not failure.outcome.was_continued:
        first = first_error(tried.log) if tried.log else None
        if first and same.error and first.line == same.error.text:
            return same  # it ran from clean, and had no error to go on past
    for keep_going in choices:
        if (proof := run_as_saved((*edits, *keep_going))) and proof.is_reproduced:
            return proof
    return same.stopped_by("stopped-short", "a clean build does not show it again")


# CURES
def task_of(draft: Draft, path: Path) -> Task:
    """Return the task that runs a draft saved at `path`, with the user's earlier permissions."""
    request, recipe = draft.project.request, read_recipe(path, text=draft.text)
    needed = needed_permissions(recipe, expand(recipe), ()) & {"path", HOST}
    allow = sorted({*request.allow, *needed})
    return accept(
        replace(request, recipe=path, text=draft.text, cells=(), overrides=(), allow=allow)
    )


def without_fault(draft: Draft, path: Path) -> Draft:
    """Return the draft without its simulated fault of the machine (`supposed`)."""
    supposed, recipe = draft.supposed, read_recipe(path, text=draft.text)
    assert supposed is not None
    steps = tuple(replace(each, run=each.run.replace(supposed.script, "")) for each in recipe.steps)
    supplied = apply_edits(replace(recipe, steps=steps), expand(recipe)[0], {}, supposed.lacks)
    fields = one_cell(supplied.recipe, supplied.cell, path.parent)
    fields["setup"] = draft.spec.setup
    fields["components"] = [e for e in fields.get("components", ()) if e not in supposed.adds]
    label = draft.label.replace(f", where {supposed.fault}", "")
    notes = tuple(each for each in draft.differences if supposed.fault not in each)
    return replace(draft, text=to_yaml(fields), label=label, differences=notes, supposed=None)


def run_without_fault(faulty: Replay, session: Session, folder: RunFolder, path: Path) -> Replay:
    """Rerun a reproducing attempt without its simulated fault, up to the step that failed."""
    draft, failed = without_fault(faulty.draft, path), faulty.step
    assert failed is not None
    session.context.observer.note("trying it without the supposed fault")
    task = task_of(draft, path)
    count = [each.name for each in task.recipe.steps].index(failed.name) + 1
    *before, last = task.recipe.steps[:count]
    last = replace(last, timeout=max(_LEAST_SECONDS, _TIMES_AS_LONG * failed.seconds))
    work = faulty.work.varied(replace(task, recipe=replace(task.recipe, steps=(*before, last))))
    trials = Trials(session, work, "repro", folder)
    [trial] = trials.run(work)
    session.context.stop.check()
    return judged(Replay(draft, work, trial, trials.records[-1]))


def is_cured(faulty: Replay, control: Replay) -> bool:
    """Tell whether the rerun reached the step that had failed, and got further in it."""
    assert faulty.step is not None
    assert faulty.error is not None
    has_same_error = control.error and control.error.is_same(faulty.error)
    if control.outcome in ("same", "error") or has_same_error:
        return False
    if control.trial.did_not_reach(faulty.step.name):
        return False
    if control.error is None:
        return True
    # A build that still cannot be configured, or fails as it also did before, has gained nothing.
    is_new = control.error.text not in log_of_step(faulty.step).plain
    return is_new and control.error.diagnosis.phase in _PAST_CONFIGURING
