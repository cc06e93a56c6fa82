"""Propose edits that get a build of `cudabox repro` past other errors to the reported one.

No edit may change what the report states (its toolkit, compiler or PyTorch), or supply what the
reporter's machine lacks, since that could hide the reported error.
"""

import re
from collections.abc import Iterator

from cudabox.analysis.diagnosis.remedies import VERBS
from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.logs.faults import missing_in_text
from cudabox.mend.adapting import adaptations
from cudabox.mend.architectures import refused_in
from cudabox.mend.candidates import diagnosed, ported
from cudabox.mend.changes import Edits, TriedChange
from cudabox.mend.edits import Edit, RecipeEdit, TextEdit, ToolchainEdit
from cudabox.mend.keep_going import GOING_ON
from cudabox.mend.loop import Proposal
from cudabox.mend.remedies import adapting, defining, step_with, switched_off, without_step
from cudabox.mend.supplies import supplied
from cudabox.mend.trials import Trials
from cudabox.model.environment import CUDA_HOME
from cudabox.model.recipe import COMPILER_AXES, Step
from cudabox.model.record import StepRecord
from cudabox.model.supplies import name_of
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.builds import Build
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.environment import SEARCH_PATHS
from cudabox.reproduce.failures import Error
from cudabox.reproduce.file_first import FILE_STEP, NOT_IN_THE_BUILD, TARGET_STEP
from cudabox.reproduce.supplies import may_hide
from cudabox.runner.step.checks import NO_CUDA_COMPILED

_STOPPED_BY_A_FILE = re.compile(r"(?m)^\s*(g?make\S*: \*\*\* \[|ninja: build stopped)")
_HIGH_COST = 50  # for a proposal that takes a full build, so that it is tried last


def proposals_past(
    draft: Draft, trials: Trials, tried: TriedChange, error: Error | None
) -> Iterator[Proposal[Edit]]:
    """Yield edits that may get an attempt, whose first error is `error`, to the reported one."""
    report, build = draft.report, draft.build
    assert report.error is not None
    step, log = tried.trial.failed_step, tried.log.plain if tried.log else ""
    if step and error and error.is_from_driver:
        if needs_gpu(step, error, report):
            yield Proposal((step_with("gpu", step.name, gpu=True),), "it needs a GPU", is_sure=True)
        return
    if NOT_IN_THE_BUILD in log:
        return
    if step and error and error.is_same(report.error):
        # The same error is in another file. A fix there may hide it in the reported file too.
        yield from _keep_going(step, tried)
        return
    proposals = [*supplied(tried, for_submodules=True)]
    if step and re.search(r"cannot find -l(cuda|nvidia-ml)\b", log):
        stubs = TextEdit("LIBRARY_PATH", (step.name,), "prepend", f"{CUDA_HOME}/lib64/stubs")
        if report.has_driver is not False:
            proposals.append(Proposal((stubs,), "the reporter has a driver", "stubs", is_sure=True))
    # If both errors refuse an architecture, the toolkit is the wrong one, and no edit helps.
    kinds = {report.error.diagnosis.kind, error.diagnosis.kind if error else None}
    is_in_code = report.error.diagnosis.phase == "compile" and not refused_in(report.error.text)
    if kinds != {"architecture"} or is_in_code or "native" in log:
        if build and (step or tried.trial.record.skipped_cuda_sources):
            for propose in (adapting, switched_off, defining):
                proposals += propose(build.method, tried)
        if build and step and tried.trial.record.skipped_cuda_sources:
            proposals += _with_cuda_code(build, tried)
        # Under a simulated fault of the machine, other errors mostly come from that fault.
        if not (draft.supposed and draft.supposed.script):
            # No variable takes an architecture out of a list in the build files, so patch first.
            if error and refused_in(error.text):
                proposals += (e for e in diagnosed(trials, as_patch=True)(tried) if not e.is_guess)
            proposals += (e for e in diagnosed(trials, as_patch=False)(tried) if not e.is_guess)
            # Only compiled code can be linked or run, and `make -k` does not compile it.
            if report.error.diagnosis.phase != "compile":
                proposals += ported(trials)(tried)
    yield from (each for each in proposals if not _changes_what_was_reported(each, report))
    if step and step.name in (FILE_STEP, TARGET_STEP):  # it may need a header that the rest makes
        yield Proposal((without_step(step.name),), "it fails alone", cost=_HIGH_COST, is_sure=True)
    elif step and stops_at_a_file(tried):
        yield from _keep_going(step, tried)


def _keep_going(step: StepRecord, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose `make -k` for the unedited build. Edited builds keep going anyway."""
    if not tried.edits:
        edits = (make_keep_going(step.name),)
        cost = VERBS["package"]  # so that it comes right after the supplies
        yield Proposal(edits, "another file fails first", cost=cost, is_sure=True)


def make_keep_going(step: str) -> TextEdit:
    return TextEdit("GNUMAKEFLAGS", (step,), "set", "-k")


def all_keep_going(step: Step) -> Edits:
    """Return edits that also keep Ninja and Cargo going, which take no option from a variable."""
    return (
        TextEdit("GO_ON_PAST_ERRORS", (step.name,), "set", GOING_ON),
        TextEdit(None, (step.name,), "set", f'eval "$GO_ON_PAST_ERRORS"\n{step.run}'),
    )


def is_keep_going(edit: Edit) -> bool:
    """Tell whether an edit does no more than make a build go on past its errors."""
    if not isinstance(edit, TextEdit):
        return False
    is_for_any_tool = "GO_ON_PAST_ERRORS" in (edit.variable or edit.text)
    return is_for_any_tool or edit == make_keep_going(edit.steps[0])


def stops_at_a_file(tried: TriedChange) -> bool:
    """Tell whether make or ninja failed at one file, and may have others left to compile."""
    names_a_file = any(each.file for each in tried.faults)
    return bool(names_a_file and tried.log and _STOPPED_BY_A_FILE.search(tried.log.plain))


def _with_cuda_code(build: Build, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose edits that make a setup.py build its CUDA code though it finds no GPU."""
    paths = [each for each in build.method.scripts if each in tried.files.paths]
    for edits, why in adaptations(NO_CUDA_COMPILED, tried.files, paths, (), ""):
        yield Proposal(edits, why, fault=why, cost=-1, is_sure=True)


def _changes_what_was_reported(proposal: Proposal[Edit], report: BugReport) -> bool:
    """Tell whether a proposal changes a reported version, or adds what the reporter lacks."""
    if proposal.fault in {each.name for each in missing_in_text(report.error_text)}:
        return True
    return any(
        each.key == "cuda"
        or (each.key in COMPILER_AXES and report.compiler is not None)
        or (each.key in ("pip", "tools") and report.value(name_of(each.value)) is not None)
        or (each.key == "pip" and each.value.startswith("torch=="))
        or may_hide(each, report)
        for each in proposal.edits
        if isinstance(each, ToolchainEdit)
    )


def is_supply(edit: Edit) -> bool:
    """Tell whether an edit only adds what any machine that builds the project has."""
    if isinstance(edit, TextEdit):
        return edit.variable in SEARCH_PATHS
    return edit.keeps_toolchain if isinstance(edit, ToolchainEdit) else isinstance(edit, RecipeEdit)


def needs_gpu(step: StepRecord, error: Error, report: BugReport) -> bool:
    """Tell whether a step's error comes only of its having no GPU."""
    reported = report.error
    if step.gpu or not error.is_from_driver or report.has_driver is False:
        return False
    if reported is None or reported.is_from_build:
        return False
    # A driver that does not even load on the reporter's machine is as good as none.
    return not (error.is_same(reported) and has_trait(error.diagnosis, Trait.LACKS_LIBRARY_TO_LOAD))
