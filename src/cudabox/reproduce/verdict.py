"""What the tries show. "Not reproduced" takes a fair try of the reporter's own toolkit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from cudabox.logs.faults import tells_of_absence
from cudabox.mend.candidates import no_toolkit_can_cause
from cudabox.model.processors import usual_name
from cudabox.model.versions import is_within, version_order
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.file_first import FILE_STEP
from cudabox.reproduce.flags import quoted_flags
from cudabox.reproduce.obstacles import what_it_ran
from cudabox.reproduce.occurrence import can_occur
from cudabox.reproduce.replay import Doubt, Obstacle, Replay
from cudabox.reproduce.suppositions import are_worded_alike
from cudabox.reproduce.systems import is_linux

_LIKE_A_LINE = 0.7  # of quoted code and a line of the source
_MOST_QUOTES = 20
_NAMES_A_COMPILER = re.compile(r"(?i)\b(nvcc|cuda|gcc|g\+\+|compiler)(?!\S| fatal)")
_OF_THE_MACHINE = ("architecture", "driver", "environment", "host-compiler")  # kinds of diagnosis
_IN_PYTHON_SOURCE = re.compile(r"(Syntax|Indentation|Tab)Error: |Error compiling Cython file")


class ReproVerdict(NamedTuple):
    reproduced: bool | None
    reason: str
    deciding: Replay
    doubt: Doubt | None = None


@dataclass(frozen=True)
class PassedOver:
    """A toolchain in which nothing was run."""

    label: str
    why: str


def why_no_other_toolkit_helps(attempt: Replay) -> str | None:
    """Say why another toolkit would end as this try has, if that can be told."""
    if attempt.outcome == "timed-out":
        return f"with CUDA {attempt.cuda} the build ran out of time"
    if attempt.doubt == "only-printed":
        return "the command may only print the error"
    if attempt.obstacle and _fails_with_any_toolkit(attempt):
        return f"with CUDA {attempt.cuda} the build has an error that no toolkit changes"
    return None


def _fails_with_any_toolkit(attempt: Replay) -> bool:
    """Tell whether a try has another error than the reported one, which no toolkit changes."""
    error = attempt.error
    if attempt.outcome != "different" or error is None:
        return False
    # CUDA code that was compiled before the failure may fail as reported with another toolkit.
    if not (attempt.draft.report.has_toolkit(attempt.cuda) or attempt.cell.skipped_cuda_sources):
        return False
    return bool(_IN_PYTHON_SOURCE.match(error.text)) or no_toolkit_can_cause(error.diagnosis)


def is_worded_otherwise(attempt: Replay) -> bool:
    if attempt.outcome != "same" or attempt.error is None:
        return False
    return not are_worded_alike(attempt.draft.report.error_text, attempt.error.text)


def edited_code(draft: Draft) -> Iterator[str]:
    """Tell of each code span in the report that is a line of the reported file with a change."""
    files, file = draft.project.files, draft.suspects.file
    if files is None or file not in files.code:
        return
    texts = [each.text for each in files.with_includes([files.code[file]])]
    lines = [" ".join(line.split()) for text in texts for line in text.splitlines()]
    spans = (e for line in draft.report.lines for e in re.findall(r"`([^`]+)`", line.text))
    for span in [" ".join(each.split()) for each in spans if " " in each][:_MOST_QUOTES]:
        is_there = any(span in line for line in lines)
        if not is_there and get_close_matches(span, lines, 1, _LIKE_A_LINE):
            yield f"the report has `{span}`, and the source has that line otherwise"


def verdict(
    report: BugReport, made: Sequence[Replay], own_toolkit: Sequence[PassedOver]
) -> ReproVerdict:
    """`own_toolkit` is the reporter's, if it was passed over."""
    if same := next((each for each in made if each.is_reproduced), None):
        return ReproVerdict(reproduced=True, reason=_how_it_appears(report, same), deciding=same)
    if fault := next((each for each in made if each.outcome == "error"), None):
        return ReproVerdict(None, f"CUDA {fault.cuda} could not be tried", fault, "our-fault")
    if report.error is None:
        has_passed = report.exit_code == 0
        why = "the captured command did not fail" if has_passed else "the report shows no error"
        return ReproVerdict(
            None, f"{why}, so there is nothing to compare with", made[0], "no-error"
        )
    if report.lacks_a_compiler and not report.is_capture:
        here = made[0].obstacle or _what_happens_instead(made[0])
        reason = f"the reporter's build did not find its compiler, and here {here}"
        return ReproVerdict(None, reason, made[0], "not-installed")
    is_stuck = all(each.obstacle and _fails_with_any_toolkit(each) for each in made)
    if is_stuck and report.value("cuda") is None:  # its version would not help
        reason = f"{made[0].obstacle}, and no toolkit changes that"
        return ReproVerdict(None, reason, made[0], made[0].doubt)
    own = [each for each in made if report.has_toolkit(each.cuda)]
    fair = next((each for each in own if each.obstacle is None), None)
    elsewhere, cuda = _on_other_versions(made, own), report.value("cuda")
    if cuda is None:
        reason = "the report names no version of the CUDA toolkit, so it may not have been tried"
        return ReproVerdict(None, reason + elsewhere, made[0], "toolkit-unknown")
    if not own:
        why = "".join(f": {each.why}" for each in own_toolkit)
        reason = f"the reported CUDA {cuda} was not tried{why}"
        return ReproVerdict(None, reason + elsewhere, made[0], "toolkit-unavailable")
    if fair is None:
        reason = f"the reported CUDA {cuda} was not really tried: {own[0].obstacle}"
        return ReproVerdict(None, reason + elsewhere, own[0], own[0].doubt)
    for each in made:
        if each.doubt in ("needs-gpu", "timed-out"):
            return ReproVerdict(None, f"with CUDA {each.cuda}, {each.obstacle}", each, each.doubt)
    reason = f"with CUDA {fair.cuda}, {_what_happens_instead(fair)}"
    if any(each.draft.supposed for each in made) or _misses_a_compiler(report):
        reason += ", but the error may come of how the reporter's machine is set up"
        return ReproVerdict(None, reason, fair, "machine-unknown")
    if unlike := _unlike_the_reporters(report, fair):
        doubt, text = unlike
        return ReproVerdict(None, f"{reason}, but {text}", fair, doubt)
    return ReproVerdict(reproduced=False, reason=reason, deciding=fair)


def _misses_a_compiler(report: BugReport) -> bool:
    """Tell whether free text misses a compiler or a part of one, in a project's own words too."""
    if report.is_capture or not tells_of_absence(report.error_text):
        return False
    is_of_nvcc = any(each.verb == "own-nvcc" for each in report.remedies)
    return is_of_nvcc or _NAMES_A_COMPILER.search(report.error_text) is not None


def _unlike_the_reporters(report: BugReport, fair: Replay) -> Obstacle | None:
    """Say why a try that came as far as the reported failure may still have missed it."""
    assert report.error is not None
    build, toolchain = fair.draft.build, fair.cell.toolchain
    said = report.error.diagnosis
    # The reporter's options may turn on code that ours leave out, unless that code is gone.
    is_settled = fair.draft.suspects.is_changed and said.phase == "compile"
    if build and build.guesses and (not is_settled or build.way.kind in STAND_INS):
        return "command-unknown", "the report does not show that this is what failed"
    # A folder's name may be all that is left of an earlier toolkit, and "CUDA 12" leaves much open.
    is_sure_of_toolkit = "." in (report.stated("cuda") or "") and can_occur(report, fair.cuda)
    if not (is_sure_of_toolkit or report.is_capture):
        return "toolkit-unknown", "the reporter's build may have used another toolkit"
    torch = re.search(r"\btorch ([\d.]+)", toolchain.tools if toolchain else "")
    if torch and not is_within(torch[1], report.value("torch") or "0"):
        return "pytorch-unknown", f"PyTorch {torch[1]} may not be the reporter's"
    if not (is_settled or report.is_capture) and _may_come_of_the_machine(report, fair):
        text = "the reported error may come of the reporter's system, compiler or GPU"
        return "machine-unknown", text
    if not (is_settled or report.is_capture):
        if edited := next(edited_code(fair.draft), None):
            return "command-unknown", edited
        if report.not_run:
            return "command-unknown", "the reporter typed more than was run here"
        ours = what_it_ran(fair)
        theirs = (word for each in quoted_flags(report) for word in each.words)
        # A folder is of the reporter's machine.
        if lacking := [each for each in theirs if "/" not in each and each not in ours]:
            text = f"nothing shows that it had the reporter's {listed(lacking)}"
            return "command-unknown", text
    if fair.changes:
        text = f"only after changes that may hide the failure ({'; '.join(fair.changes)})"
        return "stopped-short", text
    return None


def _may_come_of_the_machine(report: BugReport, fair: Replay) -> bool:
    """Tell whether the sandbox may differ from the reporter's machine in what the error needs."""
    assert report.error is not None
    said, build, toolchain = report.error.diagnosis, fair.draft.build, fair.cell.toolchain
    machine = usual_name(report.value("machine") or fair.work.store.context.machine)
    if not is_linux(report.value("os")) or machine != fair.work.store.context.machine:
        return True
    if build is None:  # a maintainer's recipe says which settings matter
        return False
    # PyTorch builds for the GPU that it finds, and here that is a guess.
    if said.kind in _OF_THE_MACHINE or build.way.pytorch is not None:
        return True
    if theirs := report.compiler:
        major = f"{theirs.topic} {version_order(theirs.value)[0]}."
        return not (toolchain and toolchain.compiler.startswith(major))
    return "include <" in said.advice.lower()  # newer compilers' headers include fewer others


def _how_it_appears(report: BugReport, same: Replay) -> str:
    assert same.step is not None
    does = "fails with" if same.step.status == "failed" else "exits with 0, but prints"
    reason = f"the step `{same.step.name}` {does} the reported error"
    if is_worded_otherwise(same):
        reason += ", in other words"
    if report.value("cuda") and not report.has_toolkit(same.cuda):
        reason += f", with CUDA {same.cuda} in place of the reported {report.value('cuda')}"
    if same.draft.supposed:
        reason += f", on a machine where {same.draft.supposed.fault}"
    return reason


def _on_other_versions(made: Sequence[Replay], own: Sequence[Replay]) -> str:
    own_versions = {each.cuda for each in own}
    others = [each for each in made if each.cuda not in own_versions]
    clear = [each for each in others if each.obstacle is None]
    is_guessed = any(each.draft.build and each.draft.build.guesses for each in clear)
    said = ""
    if others and others[0].obstacle and (is_guessed if clear else not own):
        said = f"; with CUDA {others[0].cuda}, {others[0].obstacle}"
    if versions := ", ".join(dict.fromkeys(each.cuda for each in clear)):
        where = "in a build that is only a guess, " if is_guessed else ""
        said += f"; {where}the failure does not appear with CUDA {versions}"
    return said


def _what_happens_instead(attempt: Replay) -> str:
    if attempt.outcome == "different":
        return f"the step `{attempt.cell.failed_step}` fails with another error"
    if attempt.cell.steps[-1].name == FILE_STEP:
        return "the reported file compiles"
    steps = "every step that needs no GPU" if attempt.outcome == "built" else "every step"
    if attempt.cell.skipped_cuda_sources:
        return f"{steps} passes, and none compiles CUDA code"
    return f"{steps} passes"
