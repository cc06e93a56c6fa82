"""The verdict of `cudabox repro` on its attempts: reproduced, not reproduced, or cannot tell.

Any attempt that shows the reported error gives "reproduced". "Not reproduced" needs a conclusive
attempt: one with the reporter's CUDA version that met no obstacle (such as an earlier error), and
whose command and machine were enough like the reporter's. All else is "cannot tell", with a `Doubt`
that says what is missing, and so chooses the question to ask the reporter.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from cudabox.logs.faults import tells_of_absence
from cudabox.logs.log import Log
from cudabox.mend.candidates import no_toolkit_can_cause
from cudabox.model.processors import usual_name
from cudabox.model.versions import is_within, version_order
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.failures import find_again, known_errors
from cudabox.reproduce.file_first import FILE_STEP
from cudabox.reproduce.flags import quoted_flags
from cudabox.reproduce.lookalikes import is_in_reported_file
from cudabox.reproduce.obstacles import transcript_of
from cudabox.reproduce.occurrence import can_occur
from cudabox.reproduce.project import Project
from cudabox.reproduce.replay import Doubt, Obstacle, Replay
from cudabox.reproduce.suppositions import are_worded_alike
from cudabox.reproduce.systems import is_linux

_MIN_LINE_SIMILARITY = 0.7  # between quoted code and the source line that it is an edit of
_MOST_QUOTES = 20
# It matches "cannot find nvcc", but not the prefix of nvcc's own messages, "nvcc fatal".
_NAMES_A_COMPILER = re.compile(r"(?i)\b(nvcc|cuda|gcc|g\+\+|compiler)(?!\S| fatal)")
_MACHINE_DEPENDENT_KINDS = ("architecture", "driver", "environment", "host-compiler")
_IN_PYTHON_SOURCE = re.compile(r"(Syntax|Indentation|Tab)Error: |Error compiling Cython file")


class ReproVerdict(NamedTuple):
    reproduced: bool | None  # None for "cannot tell"
    reason: str
    deciding: Replay  # the attempt that the reason is about
    doubt: Doubt | None = None


@dataclass(frozen=True)
class PassedOver:
    """A toolchain that was skipped, and the reason."""

    label: str
    why: str


def why_no_other_toolkit_helps(attempt: Replay) -> str | None:
    """Return why other toolkits need not be tried after this attempt, or None if they should."""
    if attempt.outcome == "timed-out":
        return f"with CUDA {attempt.cuda} the build ran out of time"
    if attempt.doubt == "only-printed":
        return "the command may only print the error"
    if attempt.obstacle and _fails_with_any_toolkit(attempt):
        return f"with CUDA {attempt.cuda} the build has an error that no toolkit changes"
    return None


def _fails_with_any_toolkit(attempt: Replay) -> bool:
    """Tell whether an attempt stopped at an unreported error that no toolkit would change."""
    error = attempt.error
    if attempt.outcome != "different" or error is None:
        return False
    # If a substitute toolkit has compiled CUDA code, another toolkit may fail there as reported.
    is_substitute = not attempt.draft.report.has_toolkit(attempt.cuda)
    if is_substitute and not attempt.cell.skipped_cuda_sources:
        return False
    return bool(_IN_PYTHON_SOURCE.match(error.text)) or no_toolkit_can_cause(error.diagnosis)


def is_worded_differently(attempt: Replay) -> bool:
    if attempt.outcome != "same" or attempt.error is None:
        return False
    return not are_worded_alike(attempt.draft.report.error_text, attempt.error.text)


def edited_code(draft: Draft) -> Iterator[str]:
    """Yield a note for each quoted line that resembles a source line but differs from it."""
    files, file = draft.project.files, draft.suspects.file
    if files is None or file not in files.code:
        return
    texts = [each.text for each in files.with_includes([files.code[file]])]
    lines = [" ".join(line.split()) for text in texts for line in text.splitlines()]
    spans = (e for line in draft.report.lines for e in re.findall(r"`([^`]+)`", line.text))
    for span in [" ".join(each.split()) for each in spans if " " in each][:_MOST_QUOTES]:
        is_there = any(span in line for line in lines)
        if not is_there and get_close_matches(span, lines, 1, _MIN_LINE_SIMILARITY):
            yield f"the report has `{span}`, and the source has that line otherwise"


def verdict(
    report: BugReport, attempts: Sequence[Replay], skipped: Sequence[PassedOver]
) -> ReproVerdict:
    """Judge the attempts. `skipped` says why the reporter's toolkit was not tried, if so."""
    if same := next((each for each in attempts if each.is_reproduced), None):
        return ReproVerdict(reproduced=True, reason=_how_it_appears(report, same), deciding=same)
    first, cuda = attempts[0], report.value("cuda")
    if fault := next((each for each in attempts if each.outcome == "error"), None):
        return ReproVerdict(None, f"CUDA {fault.cuda} could not be tried", fault, "our-fault")
    if report.error is None:
        has_passed = report.exit_code == 0
        why = "the captured command did not fail" if has_passed else "the report shows no error"
        return ReproVerdict(None, f"{why}, so there is nothing to compare with", first, "no-error")
    if report.lacks_a_compiler and not report.is_capture:
        # Free text does not show how the compiler is installed, so a pass here proves nothing.
        here = first.obstacle or _what_happens_instead(first)
        reason = f"the reporter's build did not find its compiler, and here {here}"
        return ReproVerdict(None, reason, first, "not-installed")
    is_stuck = all(each.obstacle and _fails_with_any_toolkit(each) for each in attempts)
    if is_stuck and cuda is None:  # asking for the CUDA version would not help
        reason = f"{first.obstacle}, and no toolkit changes that"
        return ReproVerdict(None, reason, first, first.doubt)
    on_reported = [each for each in attempts if report.has_toolkit(each.cuda)]
    conclusive = next((each for each in on_reported if each.obstacle is None), None)
    elsewhere = _on_other_versions(attempts, on_reported)
    if cuda is None:
        unknown = report.why_unknown("version of the CUDA toolkit", "cuda")
        reason = f"{unknown}, so it may not have been tried"
        return ReproVerdict(None, reason + elsewhere, first, "toolkit-unknown")
    if not on_reported:
        why = "".join(f": {each.why}" for each in skipped)
        reason = f"the reported CUDA {cuda} was not tried{why}"
        return ReproVerdict(None, reason + elsewhere, first, "toolkit-unavailable")
    if conclusive is None:
        reason = f"the reported CUDA {cuda} was not really tried: {on_reported[0].obstacle}"
        return ReproVerdict(None, reason + elsewhere, on_reported[0], on_reported[0].doubt)
    for each in attempts:
        if each.doubt in ("needs-gpu", "timed-out"):
            return ReproVerdict(None, f"with CUDA {each.cuda}, {each.obstacle}", each, each.doubt)
    reason = f"with CUDA {conclusive.cuda}, {_what_happens_instead(conclusive)}"
    # `supposed` is a simulated fault of the machine. The reporter's may have yet another one.
    if any(each.draft.supposed for each in attempts) or _says_compiler_is_missing(report):
        reason += ", but the error may come of how the reporter's machine is set up"
        return ReproVerdict(None, reason, conclusive, "machine-unknown")
    if remaining := _remaining_doubt(report, conclusive):
        doubt, text = remaining
        return ReproVerdict(None, f"{reason}, but {text}", conclusive, doubt)
    return ReproVerdict(reproduced=False, reason=reason, deciding=conclusive)


def when_interrupted(report: BugReport, project: Project, folder: Path) -> str:
    """Return the reason of an interrupted run, whose logs may have the reported error already."""
    wanted = report.error if report.error and report.error.exit_code is None else None
    for log in map(Log.read, sorted(folder.glob("logs/*.log"), reverse=True)):
        found = wanted and find_again(wanted, known_errors(log, project.task.rules), log, 1)
        if found and is_in_reported_file(found, log, report, project.files):
            seen = "a step had printed the reported error, but that was not yet confirmed"
            return f"the run was cut short. By then {seen}: `{found.text}`"
    return "the run was cut short"


def _says_compiler_is_missing(report: BugReport) -> bool:
    """Tell whether the error in a free-text report says that a compiler or its part is missing."""
    if report.is_capture or not tells_of_absence(report.error_text):
        return False
    return report.blames_nvcc or _NAMES_A_COMPILER.search(report.error_text) is not None


def _remaining_doubt(report: BugReport, attempt: Replay) -> Obstacle | None:
    """Return why an attempt that met no obstacle may still have missed the reported failure."""
    assert report.error is not None
    build, toolchain = attempt.draft.build, attempt.cell.toolchain
    # If the source no longer has the name that a compile error is about, no option and no
    # machine can bring that error back.
    is_code_gone = attempt.draft.suspects.is_name_gone and report.error.diagnosis.phase == "compile"
    # A guessed build may lack the reporter's options. STAND_INS are not even the project's own.
    if build and build.guesses and (not is_code_gone or build.method.kind in STAND_INS):
        return "command-unknown", "the report does not show that this is what failed"
    # "CUDA 12" is too vague, and a version with which the error cannot occur is likely wrong.
    has_minor_version = "." in (report.stated("cuda") or "")
    if not report.is_capture and not (has_minor_version and can_occur(report, attempt.cuda)):
        return "toolkit-unknown", "the reporter's build may have used another toolkit"
    torch = re.search(r"\btorch ([\d.]+)", toolchain.tools if toolchain else "")
    if torch and not is_within(torch[1], report.value("torch") or "0"):  # "0" matches no release
        return "pytorch-unknown", f"PyTorch {torch[1]} may not be the reporter's"
    if not is_code_gone and not report.is_capture:  # a capture records the machine and command
        if _may_depend_on_machine(report, attempt):
            text = "the reported error may come of the reporter's system, compiler or GPU"
            return "machine-unknown", text
        if edited := next(edited_code(attempt.draft), None):
            return "command-unknown", edited
        if report.not_run:
            return "command-unknown", "the reporter typed more than was run here"
        transcript = transcript_of(attempt)
        flags = (word for each in quoted_flags(report) for word in each.words)
        # Flags with a path are skipped, since paths differ between machines.
        if lacking := [each for each in flags if "/" not in each and each not in transcript]:
            text = f"nothing shows that it had the reporter's {listed(lacking)}"
            return "command-unknown", text
    if attempt.changes:
        text = f"only after changes that may hide the failure ({'; '.join(attempt.changes)})"
        return "stopped-short", text
    return None


def _may_depend_on_machine(report: BugReport, attempt: Replay) -> bool:
    """Tell whether the sandbox may differ from the reporter's machine in what the error needs."""
    assert report.error is not None
    diagnosis = report.error.diagnosis
    build, toolchain = attempt.draft.build, attempt.cell.toolchain
    processor = attempt.work.store.context.machine
    reported_processor = usual_name(report.value("machine") or processor)
    if not is_linux(report.value("os")) or reported_processor != processor:
        return True
    if build is None:  # a maintainer's recipe says which settings matter
        return False
    # Whether make links objects that were committed depends on the times of the reporter's files.
    files = attempt.draft.project.files
    if diagnosis.phase == "link" and files and any(each.endswith(".o") for each in files.modes):
        return True
    # PyTorch builds for the GPU that it finds, and here that is a guess.
    if diagnosis.kind in _MACHINE_DEPENDENT_KINDS or build.method.pytorch is not None:
        return True
    if compiler := report.compiler:
        major = f"{compiler.topic} {version_order(compiler.value)[0]}."  # such as "gcc 12."
        return not (toolchain and toolchain.compiler.startswith(major))
    # Advice to add an #include marks an error that depends on the compiler, which is unknown here.
    return "include <" in diagnosis.advice.lower()


def _how_it_appears(report: BugReport, same: Replay) -> str:
    assert same.step is not None
    does = "fails with" if same.step.status == "failed" else "exits with 0, but prints"
    reason = f"the step `{same.step.name}` {does} the reported error"
    if is_worded_differently(same):
        reason += ", in other words"
    if report.value("cuda") and not report.has_toolkit(same.cuda):
        reason += f", with CUDA {same.cuda} in place of the reported {report.value('cuda')}"
    if same.draft.supposed:
        reason += f", on a machine where {same.draft.supposed.fault}"
    return reason


def _on_other_versions(attempts: Sequence[Replay], on_reported: Sequence[Replay]) -> str:
    """Return a reason's ending, such as "; the failure does not appear with CUDA 12.4"."""
    reported_versions = {each.cuda for each in on_reported}
    others = [each for each in attempts if each.cuda not in reported_versions]
    unobstructed = [each for each in others if each.obstacle is None]
    obstacle = ""
    if others and others[0].obstacle:
        obstacle = f"; with CUDA {others[0].cuda}, {others[0].obstacle}"
    if not unobstructed:
        return "" if on_reported else obstacle  # the reported version's obstacle is enough
    versions = ", ".join(dict.fromkeys(each.cuda for each in unobstructed))
    absence = f"the failure does not appear with CUDA {versions}"
    if any(each.draft.build and each.draft.build.guesses for each in unobstructed):
        return f"{obstacle}; in a build that is only a guess, {absence}"
    return f"; {absence}"


def _what_happens_instead(attempt: Replay) -> str:
    if attempt.outcome == "different":
        return f"the step `{attempt.cell.failed_step}` fails with another error"
    if attempt.cell.steps[-1].name == FILE_STEP:
        return "the reported file compiles"
    steps = "every step that needs no GPU" if attempt.outcome == "built" else "every step"
    if attempt.cell.skipped_cuda_sources:
        return f"{steps} passes, and none compiles CUDA code"
    return f"{steps} passes"
