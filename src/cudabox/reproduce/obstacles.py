"""Judge an attempt of `cudabox repro`: does it show the reported error, and if not, could it have?

An obstacle is whatever kept the attempt from reaching the reported error: an earlier error, a
missing GPU, or a build that never compiled the reported file. Only an attempt with no obstacle is
evidence that the error is gone. An obstacle is returned as a pair of a `Doubt` and a sentence.
"""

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
from cudabox.reproduce.lookalikes import (
    is_in_reported_file,
    may_be_only_printed,
    why_link_error_may_be_another,
)
from cudabox.reproduce.reading.build_output import log_of
from cudabox.reproduce.reading.shell_lines import is_compiler_line
from cudabox.reproduce.remedies import needs_gpu
from cudabox.reproduce.replay import Obstacle, Replay
from cudabox.reproduce.suppositions import is_exact_match
from cudabox.store.trees import read_listing

_COMPILES = re.compile(r"(Building|Compiling) \S+ object |(nvcc|cc|\+\+)[\d.-]* .*(?<= )-[co] ")
_RUNNING_STEPS = ("command", "import", "load", "run", "test")
_BUILD_FAULTS = ("configure", "option", "include", "compile", "link")  # kinds of fault in a log


def judged(replay: Replay) -> Replay:
    """Return a new attempt with its outcome, its error and any obstacle filled in."""
    cell, failed, report = replay.cell, replay.cell.failure, replay.draft.report
    # A step that hit one of cudabox's own limits tells nothing about the report.
    if (failed and failed.limit) or cell.status not in ("passed", "built", "failed"):
        return replace(replay, step=failed).stopped_by("our-fault", "cudabox could not run it")
    if failed:
        replay = _compared(replay, failed)
    elif report.error and not report.error.is_from_build and not report.exit_code:
        # A program may print its error and still exit with 0, so look in the steps that passed.
        steps = [each for each in cell.steps if each.status == "passed"]
        steps = steps[-1:] if replay.draft.build else steps  # the others only build the program
        passed = (_compared(replay, each) for each in steps)
        replay = next((e for e in passed if e.outcome == "same" and not _is_probe(e)), replay)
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
    """Look for the reported error in a step's log, and set the outcome to same or different."""
    report, project, rules = replay.draft.report, replay.draft.project, replay.work.task.rules
    log, code, reported = log_of_step(step), step.exit_code or 0, report.error
    errors = errors_of_failed_command(log, code, rules)
    different = replace(replay, outcome="different", step=step, error=errors[0])
    found = find_again(reported, errors, log, code) if reported else None
    if reported and reported.diagnosis.phase == "compile":
        alike = [*filter(None, [found]), *filter(reported.is_same, errors)]
        if place := report.output.place:  # `errors` is capped, so search that file's lines too
            name = posixpath.basename(place.file)
            of_the_file = log_of(line for line in log.lines if name in line.plain)
            alike += filter(reported.is_same, known_errors(of_the_file, rules))
        found = next((e for e in alike if is_in_reported_file(e, log, report, project.files)), None)
        if alike and not found:
            text = "the same error is in another file here, or in other code than the reported"
            return replace(different, error=alike[0]).stopped_by("stopped-short", text)
    is_link_error = found is not None and found.diagnosis.phase == "link"
    if is_link_error and (why := why_link_error_may_be_another(report, log)):
        return replace(different, error=found).stopped_by("stopped-short", why)
    if found and replay.draft.supposed and not is_exact_match(found, report):
        return different
    # A capture lists all errors of this command, so a first error that it lacks is another failure.
    ran_reported_command = step.status == "failed" and not project.has_recipe
    has_all_errors = report.is_capture and ran_reported_command and errors[0].is_understood
    is_new = found != errors[0] and not any(map(errors[0].is_same, report.errors))
    if found is None or (has_all_errors and is_new):
        return different
    same = replace(different, outcome="same", error=found)
    build, commands = replay.draft.build, replay.draft.commands
    if build and build.is_from_source:
        is_suspect = may_be_only_printed(found, (), report, project.files, commands)
    else:
        is_suspect = may_be_only_printed(found, commands, report, project.files)
    if is_suspect:
        return same.stopped_by("only-printed", "the command may only print the error")
    return same


def _is_probe(replay: Replay) -> bool:
    """Tell whether the error came from a probe within the build, since a compile follows it."""
    lines = log_of_step(replay.step).lines if replay.step else []
    later = (each for each in lines if replay.error and each.number > replay.error.line)
    return any(is_compiler_line(each.plain) for each in later)


def _obstacle_in(replay: Replay, reported: Error) -> Obstacle | None:
    """Return what kept an attempt from reaching the reported error, or None if nothing did."""
    cell, error = replay.cell, replay.error
    report, project, suspects = replay.draft.report, replay.draft.project, replay.draft.suspects
    has_built = reported.is_from_build and any(step.status == "passed" for step in cell.steps)
    if cell.status == "built" and not has_built:
        return "needs-gpu", f"the failure may need a GPU, and {cell.reason}"
    units = suspects.units if reported.diagnosis.phase == "compile" else ()
    unbuilt = [each for each in units if not _was_compiled(each, replay)]
    if error and not _is_later(error, reported) and (unbuilt or not units):
        text = "fails with another error, which may hide the reported one"
        if error.is_crash_like(reported):
            text = "crashes as reported, but nothing shows that the cause is the same"
        return "stopped-short", f"the step `{cell.failed_step}` {text}"
    # An exact replay, with no driver on either side, skips only what the source no longer builds.
    is_exact_replay = report.is_capture and not project.has_recipe and not project.command
    if is_exact_replay and report.has_driver is False:
        return None
    if reported.is_from_build and not report.is_capture and _swallows_errors(cell):
        return "stopped-short", "the build exits with 0, though a part of it failed"
    if suspects.absent and reported.diagnosis.phase == "compile" and not report.is_capture:
        return "command-unknown", f"the source has no {suspects.absent}"
    # An error in a header may show in only one of the files that include it, so all must compile.
    # One is enough for a captured command, or if the source has lost the name in the error.
    compiled = len(unbuilt) < len(units)
    if unbuilt and not (compiled and (report.is_capture or suspects.is_name_gone)):
        # A quiet build leaves no trace of compiling a host file. A captured command is trusted
        # to have done so, unless the source came with the object file.
        has_old_object = project.files and _objects_of(unbuilt[0], project.files.modes)
        if has_old_object or unbuilt[0].endswith(".cu") or not report.is_capture:
            return "command-unknown", f"nothing shows that this build compiled {unbuilt[0]}"
    if reported.diagnosis.phase == "link" and not report.is_capture:
        output, shown = report.output, transcript_of(replay)
        targets = map(source_stem, output.make_targets[:1])
        names = list(filter(None, [output.cmake_target, *targets, reported.referrer]))
        if names and not any(re.search(rf"\b{re.escape(each)}\b", shown) for each in names):
            return "target-unknown", f"nothing shows that this build linked {names[0]}"
    build, passed = replay.draft.build, {e.name for e in cell.steps if e.status == "passed"}
    only_builds = build and build.is_from_source and not error and passed.isdisjoint(_RUNNING_STEPS)
    if only_builds and reported.diagnosis.phase in ("load", "run"):
        return "command-unknown", "it builds, but no step loads or runs what it has built"
    # Builds drop CUDA where they find no GPU, or where they lack the reporter's options.
    has_cuda = project.files is None or project.files.named(r".*\.cu")
    if cell.skipped_cuda_sources and has_cuda and not compiled and not error:
        return "command-unknown", "the build compiled none of the CUDA code"
    return None


def has_compiled_first(cell: CellRecord) -> bool:
    """Tell whether the step that compiles the reported file before the rest has done so."""
    steps = (each for each in cell.steps if each.name == FILE_STEP and each.status == "passed")
    return any(NO_RULE_OF_ITS_OWN not in log_of_step(each).plain for each in steps)


def transcript_of(replay: Replay) -> str:
    """Return an attempt's recipe and logs, and the stems of the CUDA sources that it compiled."""
    logs = (log_of_step(step).plain for step in replay.cell.steps if step.log)
    return "\n".join([replay.draft.text, *logs, *replay.cell.compiled_stems])


def _swallows_errors(cell: CellRecord) -> bool:
    """Tell whether a step passed despite a build error, as a script without `set -e` does."""
    return any(each.kind in _BUILD_FAULTS for log in _passed_logs(cell) for each in faults_in(log))


def _passed_logs(cell: CellRecord) -> list[Log]:
    return [log_of_step(each) for each in cell.steps if each.log and each.status == "passed"]


def _is_later(error: Error, reported: Error) -> bool:
    """Tell whether a build that fails with `error` is past the phase of the reported one."""
    diagnosis = error.diagnosis
    if reported.is_from_build and (diagnosis.phase in ("load", "run") or error.is_from_driver):
        return True
    # One program may fail to link before the reported file of another has been compiled.
    return reported.diagnosis.phase == "configure" and diagnosis.phase in ("compile", "link")


def _objects_of(unit: str, paths: Collection[str]) -> set[str]:
    names = {f"{posixpath.basename(each)}.o" for each in (unit, posixpath.splitext(unit)[0])}
    return {each for each in paths if posixpath.basename(each) in names}


def _was_compiled(unit: str, replay: Replay) -> bool:
    """Look for evidence that a file was compiled: nvcc's record, an object, or a command line."""
    cell, draft, files = replay.cell, replay.draft, replay.draft.project.files
    assert files is not None
    name, folder = posixpath.basename(unit), draft.build.method.directory if draft.build else ""
    namesakes = files.named(re.escape(name), folder) or [unit]
    if unit in namesakes and cell.compiled_stems.count(source_stem(unit)) >= len(namesakes):
        return True
    output_tree = replay.trial.failure and replay.trial.failure.outcome.result.tree
    outputs = (output_tree and read_listing(replay.work.store, output_tree)) or ()
    same_stem = [each for each in files.units if source_stem(each.name) == source_stem(unit)]
    if len(_objects_of(unit, outputs) - files.modes.keys()) >= max(len(same_stem), 1):
        return True
    if has_compiled_first(cell):
        return True
    typed = () if cell.failure else draft.commands or [e.run for e in draft.recipe.steps]
    path = re.escape(unit if namesakes[1:] else name)
    lines = "\n".join([*(log.plain for log in _passed_logs(cell)), *typed]).splitlines()
    naming = (each for each in lines if re.search(rf"(?<![\w.-]){path}\b", each))
    return any(_COMPILES.search(each) or is_compiler_line(each) for each in naming)
