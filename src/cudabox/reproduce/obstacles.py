"""Whether a try shows the reported failure, and if not, whether it came as far as that."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import replace

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.logs.faults import faults_in
from cudabox.logs.log import Log
from cudabox.mend.trials import log_of_step
from cudabox.model.record import CellRecord, StepRecord
from cudabox.reproduce.failures import Error, errors_of_failed_command, find_again, known_errors
from cudabox.reproduce.file_first import FILE_STEP, NO_RULE_OF_ITS_OWN
from cudabox.reproduce.lookalikes import is_in_reported_file, may_be_only_printed
from cudabox.reproduce.reading.build_output import log_of
from cudabox.reproduce.reading.shell_lines import is_compiler_line
from cudabox.reproduce.remedies import needs_gpu
from cudabox.reproduce.replay import Obstacle, Replay
from cudabox.reproduce.suppositions import is_the_very_error
from cudabox.store.trees import read_listing

_COMPILES = re.compile(r"(Building|Compiling) \S+ object |(nvcc|cc|\+\+)[\d.-]* .*(?<= )-[co] ")
_OF_A_BUILD = ("configure", "option", "include", "compile", "link")  # kinds of fault


def judged(replay: Replay) -> Replay:
    """Compare a new replay's trial with the report, and say what kept it from that failure."""
    cell, failed, report = replay.cell, replay.cell.failure, replay.draft.report
    # One of cudabox's own limits tells nothing of the report.
    if (failed and failed.limit) or cell.status not in ("passed", "built", "failed"):
        return replace(replay, step=failed).stopped_by("our-fault", "cudabox could not run it")
    if failed:
        replay = _compared(replay, failed)
    elif report.error and not report.error.is_from_build and not report.exit_code:
        # A program may print its error and exit with 0. In a build that passes, it was a probe.
        steps = [each for each in cell.steps if each.status == "passed"]
        steps = steps[-1:] if replay.draft.build else steps  # the others only build the program
        passed = (_compared(replay, each) for each in steps)
        replay = next((e for e in passed if e.outcome == "same" and not _builds_on(e)), replay)
    # The driver's error proves nothing in a step that lacks a GPU.
    if replay.step and replay.error and needs_gpu(replay.step, replay.error, report):
        return replay.stopped_by("needs-gpu", "it needs a GPU")
    if replay.outcome == "same" or replay.obstacle:
        return replay
    if failed and failed.timed_out:
        replay = replace(replay, outcome="timed-out", error=None)
        return replay.stopped_by("timed-out", f"the step `{failed.name}` ran out of time")
    if cell.status in ("passed", "built"):
        replay = replace(replay, outcome=cell.status)
    obstacle = _obstacle_in(replay, report.error) if report.error else None
    return replay.stopped_by(*obstacle) if obstacle else replay


def _compared(replay: Replay, step: StepRecord) -> Replay:
    report, project, rules = replay.draft.report, replay.draft.project, replay.work.task.rules
    log, code, wanted = log_of_step(step), step.exit_code or 0, report.error
    errors = errors_of_failed_command(log, code, rules)
    different = replace(replay, outcome="different", step=step, error=errors[0])
    again = find_again(wanted, errors, log, code) if wanted else None
    if wanted and wanted.diagnosis.phase == "compile":
        alike = [*filter(None, [again]), *filter(wanted.is_same, errors)]
        if place := report.output.place:  # only so many of a log's errors are read
            name = posixpath.basename(place.file)
            of_the_file = log_of(line for line in log.lines if name in line.plain)
            alike += filter(wanted.is_same, known_errors(of_the_file, rules))
        again = next((e for e in alike if is_in_reported_file(e, log, report, project.files)), None)
        if alike and not again:
            text = "the same error is in another file here, or in other code than the reported"
            return replace(different, error=alike[0]).stopped_by("stopped-short", text)
    if again and replay.draft.supposed and not is_the_very_error(again, report):
        return different
    # A capture has all the errors of the same command, so a new first one is another failure.
    is_own_command = step.status == "failed" and not project.has_recipe
    is_whole = report.is_capture and is_own_command and errors[0].is_understood
    is_new = again != errors[0] and not any(map(errors[0].is_same, report.errors))
    if again is None or (is_whole and is_new):
        return different
    same = replace(different, outcome="same", error=again)
    build, commands = replay.draft.build, replay.draft.commands
    typed, from_source = ((), commands) if build and build.is_from_source else (commands, ())
    if may_be_only_printed(again, typed, report, project.files, from_source):
        return same.stopped_by("only-printed", "the command may only print the error")
    return same


def _builds_on(replay: Replay) -> bool:
    """Tell whether a compile follows the error, which then came of a check within the build."""
    lines = log_of_step(replay.step).lines if replay.step else []
    later = (each for each in lines if replay.error and each.number > replay.error.line)
    return any(is_compiler_line(each.plain) for each in later)


def _obstacle_in(replay: Replay, wanted: Error) -> Obstacle | None:
    """Say what kept a try that lacks the reported error from coming to it."""
    cell, error = replay.cell, replay.error
    report, project, suspects = replay.draft.report, replay.draft.project, replay.draft.suspects
    has_built = wanted.is_from_build and any(step.status == "passed" for step in cell.steps)
    if cell.status == "built" and not has_built:
        return "needs-gpu", f"the failure may need a GPU, and {cell.reason}"
    units = suspects.units if wanted.diagnosis.phase == "compile" else ()
    unbuilt = [each for each in units if not _was_compiled(each, replay)]
    if error and not _is_later(error, wanted) and (unbuilt or not units):
        text = "fails with another error, which may hide the reported one"
        if error.is_crash_like(wanted):
            text = "crashes as reported, but nothing shows that the cause is the same"
        return "stopped-short", f"the step `{cell.failed_step}` {text}"
    # A capture shows the whole command, so what that leaves out, the source no longer builds.
    is_exact_replay = report.is_capture and not project.has_recipe and not project.command
    if is_exact_replay and report.has_driver is False:
        return None
    if wanted.is_from_build and not report.is_capture and _swallows_errors(cell):
        return "stopped-short", "the build exits with 0, though a part of it failed"
    if suspects.absent and wanted.diagnosis.phase == "compile" and not report.is_capture:
        return "command-unknown", f"the source has no {suspects.absent}"
    # An error in a header may show in only one of the files that include it.
    compiled = len(unbuilt) < len(units)
    if unbuilt and not (compiled and (report.is_capture or suspects.is_changed)):
        # A build that hides its commands leaves no trace of a host compile. A captured one counts.
        is_stale = project.files and _objects_of(unbuilt[0], project.files.modes)
        if is_stale or unbuilt[0].endswith(".cu") or not report.is_capture:
            return "command-unknown", f"nothing shows that this build compiled {unbuilt[0]}"
    if wanted.diagnosis.phase == "link" and not report.is_capture:
        output, shown = report.output, what_it_ran(replay)
        targets = map(source_stem, output.make_targets[:1])
        names = list(filter(None, [output.cmake_target, *targets, wanted.referrer]))
        if names and not any(re.search(rf"\b{re.escape(each)}\b", shown) for each in names):
            return "target-unknown", f"nothing shows that this build linked {names[0]}"
    # Builds drop CUDA where they find no GPU, or where they lack the reporter's options.
    has_cuda = project.files is None or project.files.named(r".*\.cu")
    if cell.skipped_cuda_sources and has_cuda and not compiled and not error:
        return "command-unknown", "the build compiled none of the CUDA code"
    return None


def has_compiled_first(cell: CellRecord) -> bool:
    """Tell whether the step that compiles the reported file before the rest has done so."""
    steps = (each for each in cell.steps if each.name == FILE_STEP and each.status == "passed")
    return any(NO_RULE_OF_ITS_OWN not in log_of_step(each).plain for each in steps)


def what_it_ran(replay: Replay) -> str:
    """Return a try's recipe and logs, and the stems of the CUDA sources that it compiled."""
    logs = (log_of_step(step).plain for step in replay.cell.steps if step.log)
    return "\n".join([replay.draft.text, *logs, *replay.cell.compiled_stems])


def _swallows_errors(cell: CellRecord) -> bool:
    """A script without `set -e` goes on after a compile or a link has failed."""
    return any(each.kind in _OF_A_BUILD for log in _passed_logs(cell) for each in faults_in(log))


def _passed_logs(cell: CellRecord) -> list[Log]:
    return [log_of_step(each) for each in cell.steps if each.log and each.status == "passed"]


def _is_later(error: Error, wanted: Error) -> bool:
    """Tell whether a build that fails with `error` is past the phase of the reported one."""
    said = error.diagnosis
    if wanted.is_from_build and (said.phase in ("load", "run") or error.is_from_driver):
        return True
    # One program may fail to link before the reported file of another has been compiled.
    return wanted.diagnosis.phase == "configure" and said.phase in ("compile", "link")


def _objects_of(unit: str, paths: Collection[str]) -> set[str]:
    names = {f"{posixpath.basename(each)}.o" for each in (unit, posixpath.splitext(unit)[0])}
    return {each for each in paths if posixpath.basename(each) in names}


def _was_compiled(unit: str, replay: Replay) -> bool:
    """nvcc's compiles are known by their stems, and others by their objects or command lines."""
    cell, draft, files = replay.cell, replay.draft, replay.draft.project.files
    assert files is not None
    name, folder = posixpath.basename(unit), draft.build.way.directory if draft.build else ""
    namesakes = files.named(re.escape(name), folder) or [unit]
    if unit in namesakes and cell.compiled_stems.count(source_stem(unit)) >= len(namesakes):
        return True
    left = replay.trial.failure and replay.trial.failure.outcome.result.tree
    made = (left and read_listing(replay.work.store, left)) or ()
    rivals = [each for each in files.units if source_stem(each.name) == source_stem(unit)]
    if len(_objects_of(unit, made) - files.modes.keys()) >= max(len(rivals), 1):
        return True
    if has_compiled_first(cell):
        return True
    typed = () if cell.failure else draft.commands or [e.run for e in draft.recipe.steps]
    path = re.escape(unit if namesakes[1:] else name)
    lines = "\n".join([*(log.plain for log in _passed_logs(cell)), *typed]).splitlines()
    naming = (each for each in lines if re.search(rf"(?<![\w.-]){path}\b", each))
    return any(_COMPILES.search(each) or is_compiler_line(each) for each in naming)
