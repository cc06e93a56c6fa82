"""Run one draft, and let the loop take it as far as the reported failure."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cudabox.logs.log import Log
from cudabox.mend.changes import ChangeRunner, Edits, TriedChange
from cudabox.mend.edits import Edit
from cudabox.mend.loop import Loop, OutOfTriesError, Proposal, Standing
from cudabox.mend.remedies import in_words
from cudabox.mend.trials import Trial, Trials
from cudabox.model.recipe import HOST
from cudabox.model.record import CellRecord, RunRecord, StepRecord
from cudabox.recipe.matrix import expand
from cudabox.recipe.permissions import needed_permissions
from cudabox.recipe.reader import read_recipe
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.failures import Error, errors_of_failed_command, find_again, known_errors
from cudabox.reproduce.file_first import FILE_STEP
from cudabox.reproduce.lookalikes import is_in_reported_file, may_be_only_printed
from cudabox.reproduce.obstacles import Doubt, has_compiled_first, obstacle_in
from cudabox.reproduce.project import Project
from cudabox.reproduce.reading.build_output import log_of
from cudabox.reproduce.reading.shell_lines import is_compiler_line
from cudabox.reproduce.remedies import (
    any_tool_going_on,
    is_supply,
    make_going_on,
    needs_gpu,
    only_goes_on,
    remedies_on_the_way,
    stops_at_a_file,
)
from cudabox.runner.plan.request import Task, accept
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.results.verdicts import judge
from cudabox.runner.session import Session
from cudabox.store.trees import read_listing

Outcome = Literal["same", "different", "passed", "built", "timed-out", "error"]

_Run = Callable[[Edits], "Replay | None"]

_MOST_TRIES_OF_A_DRAFT = 10


@dataclass(frozen=True)
class Replay:
    draft: Draft
    work: Workload
    trial: Trial
    record: RunRecord
    outcome: Outcome = "error"
    step: StepRecord | None = None  # that failed, or printed the error
    error: Error | None = None  # the reported one as it appears here, or else the first
    obstacle: str | None = None  # what kept it from coming as far as the reported failure
    doubt: Doubt | None = None  # the kind of that obstacle
    tried: TriedChange | None = None  # what the loop knows of it
    earlier: tuple["Replay", ...] = ()  # of the same draft, with fewer of the loop's edits

    @property
    def cuda(self) -> str:
        return self.cell.toolchain.cuda if self.cell.toolchain else self.draft.spec.cuda

    @property
    def cell(self) -> CellRecord:
        return self.trial.record

    @property
    def changes(self) -> tuple[str, ...]:
        """The loop's edits in words, but for supplies, which the reporter's machine had too."""
        edits = self.tried.edits if self.tried else ()
        return tuple(
            in_words(each) for each in edits if not (is_supply(each) or only_goes_on(each))
        )

    @property
    def keeps_going(self) -> bool:
        return self.tried is not None and any(map(only_goes_on, self.tried.edits))

    @property
    def is_reproduced(self) -> bool:
        return self.outcome == "same" and self.obstacle is None

    @property
    def meets_goal(self) -> bool:
        return self.obstacle is None

    @property
    def standing(self) -> Standing | None:
        """A first try stops at its first error, so one that only shows more has come further."""
        standing = self.tried.standing if self.tried else None
        if standing and self.tried and not self.tried.edits and stops_at_a_file(self.tried):
            return replace(standing, faults=standing.faults | {"it stops early"})
        return standing

    @property
    def known_failure(self) -> str | None:
        """The reason that the maintainer's recipe gives, if it expects this failure."""
        draft, cell = self.draft, self.cell
        is_expected, entry = judge(draft.recipe, draft.cell, cell.status, cell.steps)
        return entry.reason or "with no reason given" if is_expected and entry else None


class Replayer:
    def __init__(
        self, report: BugReport, project: Project, session: Session, folder: RunFolder, path: Path
    ) -> None:
        """`path` is where the recipe will be saved."""
        self._report = report
        self._project = project
        self._session = session
        self._folder = folder
        self._path = path
        self._latest: Workload | None = None
        self._trials: Trials | None = None

    def run(self, draft: Draft) -> Replay:
        session, task = self._session, task_of(draft, self._project, self._path)
        session.context.observer.note(f"trying {draft.label}")
        work = self._latest = Workload(task, session.store, session.engine, earlier=self._latest)
        trials = self._trials = self._trials or Trials(session, work, "repro", self._folder)
        names = [step.name for step in task.recipe.steps]
        if draft.build and FILE_STEP in names:  # if that file compiles, the rest tells nothing
            recipe = replace(task.recipe, steps=task.recipe.steps[: names.index(FILE_STEP) + 1])
            short = self._as_written(draft, work.varied(replace(task, recipe=recipe)), trials)
            if short.outcome == "passed" and has_compiled_first(short.cell):
                return short
        first = self._as_written(draft, work, trials)
        is_only_printed = first.outcome == "same" and first.doubt == "command-unknown"
        if first.meets_goal or is_only_printed or first.outcome in ("error", "timed-out"):
            return first
        return self._past_obstacles(first, trials)

    def _as_written(self, draft: Draft, work: Workload, trials: Trials) -> Replay:
        """Like the reporter's build, this stops at its first error."""
        [trial] = trials.run(work)
        self._session.context.stop.check()
        return judged(Replay(draft, work, trial, trials.records[-1]), self._report, self._project)

    def _past_obstacles(self, first: Replay, trials: Trials) -> Replay:
        report, draft, context = self._report, first.draft, self._session.context
        runner = ChangeRunner(
            first.work, trials, first.trial, lambda _: False, self._path, _MOST_TRIES_OF_A_DRAFT
        )

        def replay_of(tried: TriedChange) -> Replay:
            edited = replace(draft, text=tried.text)
            replay = Replay(edited, tried.work, tried.trial, trials.records[-1], tried=tried)
            return judged(replay, report, self._project)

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

        def remedies(replay: Replay) -> Iterator[Proposal[Edit]]:
            assert replay.tried is not None
            return remedies_on_the_way(report, draft.build, trials, replay.tried, replay.error)

        best = Loop(run, [remedies]).converge(replace(first, tried=runner.start)).best
        context.stop.check()
        earlier, last = (each.before.tried for each in best.history if each.before), best.tried
        if last.is_reproduced:
            last = _proved(last, _needed(last, best.proposals, run), as_saved)
            context.stop.check()
        return replace(last, earlier=tuple(earlier))


def _needed(same: Replay, proposals: Sequence[Proposal[Edit]], run: _Run) -> Edits:
    """Return a try's edits, less those without which it has the reported error and no more."""
    assert same.tried is not None
    assert same.step is not None
    kept = tuple(each for each in same.tried.edits if not only_goes_on(each))
    doubtful = (
        e.edits for e in proposals if not all(is_supply(x) or only_goes_on(x) for x in e.edits)
    )
    with suppress(OutOfTriesError):
        for edits in doubtful:
            rest = tuple(each for each in kept if each not in edits)
            fewer = run((*rest, make_going_on(same.step.name)))
            if fewer and fewer.tried and fewer.outcome == "same":
                kept = rest if fewer.tried.faults <= same.tried.faults else kept
    return kept


def _proved(same: Replay, edits: Edits, as_saved: _Run) -> Replay:
    """A try goes on past errors, so find a recipe that shows the reported one when it is rerun."""
    assert same.tried is not None
    assert same.step is not None
    [step] = (each for each in same.work.task.recipe.steps if each.name == same.step.name)
    choices = [(), (make_going_on(step.name),), any_tool_going_on(step)]
    # In a parallel build it is chance which of two files fails first.
    of_files = [each for each in same.tried.faults if each.file]
    if len({each.file for each in of_files}) > 1 and len({each.words for each in of_files}) > 1:
        del choices[0]
    for going_on in choices:
        if (proof := as_saved((*edits, *going_on))) and proof.outcome == "same":
            return proof
    return replace(same, obstacle="a clean build does not show it again", doubt="stopped-short")


def task_of(draft: Draft, project: Project, path: Path) -> Task:
    """What the command line or the first recipe was allowed, this one is in its new place."""
    request, recipe = project.request, read_recipe(path, text=draft.text)
    needed = needed_permissions(recipe, expand(recipe), ()) & {"path", HOST}
    allow = sorted({*request.allow, *needed})
    return accept(
        replace(request, recipe=path, text=draft.text, cells=(), overrides=(), allow=allow)
    )


def judged(replay: Replay, report: BugReport, project: Project) -> Replay:
    """Compare its trial with the report, and say what kept it from the reported failure."""
    cell, wanted, failed = replay.cell, report.error, replay.cell.failure
    replay = replace(replay, outcome="error", step=failed, error=None, obstacle=None, doubt=None)
    # One of cudabox's own limits tells nothing of the report.
    if (failed and failed.limit) or cell.status not in ("passed", "built", "failed"):
        return replace(replay, obstacle="cudabox could not run it", doubt="our-fault")
    if failed:
        replay = _compared(replay, failed, report, project)
    elif wanted and not wanted.is_from_build and not report.exit_code:
        # A program may print its error and exit with 0. In a build that passes, it was a probe.
        steps = [each for each in cell.steps if each.status == "passed"]
        steps = steps if project.has_recipe else steps[-1:]  # the others only build the program
        passed = (_compared(replay, each, report, project) for each in steps)
        replay = next((e for e in passed if e.outcome == "same" and not _builds_on(e)), replay)
    # The driver's error proves nothing in a step that lacks a GPU.
    if replay.step and replay.error and needs_gpu(replay.step, replay.error, report):
        return replace(replay, obstacle="it needs a GPU", doubt="needs-gpu")
    if replay.outcome == "same" or replay.obstacle:
        return replay
    if failed and failed.timed_out:
        obstacle = f"the step `{failed.name}` ran out of time"
        return replace(
            replay, outcome="timed-out", error=None, obstacle=obstacle, doubt="timed-out"
        )
    if cell.status in ("passed", "built"):
        replay = replace(replay, outcome=cell.status)
    left = replay.trial.failure and replay.trial.failure.outcome.result.tree
    made = (left and read_listing(replay.work.store, left)) or ()
    found = obstacle_in(cell, replay.error, made, replay.draft, report, project)
    return replace(replay, obstacle=found.text, doubt=found.doubt) if found else replay


def _builds_on(replay: Replay) -> bool:
    """Tell whether a compile follows the error, which then came of a check within the build."""
    assert replay.step is not None
    assert replay.error is not None
    lines = Log.read(Path(replay.step.log or "")).lines
    return any(is_compiler_line(each.plain) for each in lines if each.number > replay.error.line)


def _compared(replay: Replay, step: StepRecord, report: BugReport, project: Project) -> Replay:
    log, code = Log.read(Path(step.log or "")), step.exit_code or 0
    wanted, files, rules = report.error, project.files, replay.work.task.rules
    errors = errors_of_failed_command(log, code, rules)
    again = find_again(wanted, errors, log, code) if wanted else None
    if wanted and wanted.diagnosis.phase == "compile":
        # Only so many of a log's errors are read, so the reported file's are read on their own.
        name = Path(report.output.place.file).name if report.output.place else "\n"
        own = known_errors(log_of(e for e in log.lines if name in e.plain), rules)
        alike = [*filter(None, [again]), *filter(wanted.is_same, [*errors, *own])]
        again = next((e for e in alike if is_in_reported_file(e, log, report, files)), None)
        if alike and not again:
            text = "the same error is in another file here, and not in the reported one"
            found = replace(replay, outcome="different", step=step, error=alike[0])
            return replace(found, obstacle=text, doubt="stopped-short")
    if again and may_be_only_printed(again, replay.draft.commands, report, files):
        text = "the command may only print the error, which then proves nothing"
        found = replace(replay, outcome="same", step=step, error=again)
        return replace(found, obstacle=text, doubt="command-unknown")
    # A capture has all the errors of the same command, so a new first one is another failure.
    is_own_command = step.status == "failed" and not project.has_recipe
    is_whole = report.is_capture and is_own_command and errors[0].is_understood
    if is_whole and again != errors[0] and not any(map(errors[0].is_same, report.errors)):
        again = None
    outcome: Outcome = "same" if again else "different"
    return replace(replay, outcome=outcome, step=step, error=again or errors[0])
