"""`repro --fix`: a patch that removes the reported error, even where another error follows.

The search is that of `cudabox fix`. A build that still fails counts only with evidence that it got
as far as the reported error, since the error is also missing from a build that stops earlier.
`failing` is the attempt that reproduced the error, and `after` is an attempt with the patch.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.fetch.git.command import git_output, has_commits
from cudabox.logs.compiler_errors import CompilerError, compiler_errors
from cudabox.logs.faults import Kind, faults_in, tells_of_absence
from cudabox.logs.first_error import quoted
from cudabox.mend.changes import TriedChange, with_patch
from cudabox.mend.edits import Edit, is_patch_alone
from cudabox.mend.loop import Proposal, Standing
from cudabox.mend.patching.proposals import edited
from cudabox.mend.trials import Trial, Trials, log_of_step
from cudabox.model.errors import Cancelled, CudaboxError, ExitCode, UnavailableError
from cudabox.model.recipe import Recipe
from cudabox.model.record import CellRecord, StepRecord
from cudabox.project.files import UNITS
from cudabox.reproduce.failures import Error, errors_of_failed_command, find_again
from cudabox.reproduce.file_first import FILE_STEP, up_to_the_file
from cudabox.reproduce.obstacles import has_compiled_first, judged
from cudabox.reproduce.reading.build_output import read_build_output
from cudabox.reproduce.replay import Replay
from cudabox.reproduce.reproduce import ProvedPatch, Reproduction
from cudabox.runner.plan.workload import Workload
from cudabox.runner.session import Session
from cudabox.search.fix.fix import find_fix
from cudabox.search.fix.result import FixResult, Try
from cudabox.search.fix.search import FixOptions
from cudabox.store.trees import read_listing

_SECONDS_TO_SEARCH = 3600
_TRIES_FOR_THE_FILE = 8
_NVCC = re.compile(rb"/[\w./+-]+/bin/nvcc")  # in a patch's version check; the path may vary
_PATH_REMEDIES = ("include", "search", "home", "own-nvcc", "loader", "rpath")  # verbs of remedies
_FEWEST_OTHER_SOURCES = 4  # with fewer, the whole build is hardly slower than the reported file


def with_fix(
    found: Reproduction, session: Session, save: Callable[[Reproduction], None]
) -> Reproduction:
    """Add a fix to the result, or as much as was found before an interruption.

    The search may be long and its process may be killed, so `save` gets each improvement.
    """
    save(found)
    try:
        for answer in _answers(found, session):
            save(found := answer)
    except Cancelled:
        return replace(found, fault="interrupted")
    except CudaboxError as error:
        return replace(found, fault=str(error))
    return found


def _answers(found: Reproduction, session: Session) -> Iterator[Reproduction]:
    """Yield ever better results: a patch for the one file, the search's patch, then its proof."""
    failing, folder, context = found.deciding, found.folder, session.context
    if found.only_before or not (folder and failing and failing.cell.failure):
        return
    if _is_worth_mending_alone(failing):
        yield (found := replace(found, patch=_patch_for_the_file(failing, session, folder)))
        context.stop.check()
    options = FixOptions(write=folder / "fixed.yaml", patch=folder / "fix.patch")
    fix = _search(failing, session, options)
    patch = _patch_in(fix, failing) or found.patch
    if fix.exit_code == ExitCode.INTERRUPTED:
        yield replace(found, patch=patch)
        raise Cancelled
    fault = fix.problem if fix.exit_code == ExitCode.INCOMPLETE else None
    found = replace(found, fix=fix, fault=fault)
    yield replace(found, patch=patch)
    if fix.partial and not fix.patch_file:
        work = _workload_of(with_patch(failing.work.task.recipe, fix.partial.file), failing.work)
        context.observer.note("looking for the reported error in a clean build with the patch")
        clean = Trials(session, work, "patched").attempt(work)  # it goes on past errors
        context.stop.check()
        yield replace(found, patch=_patch_in(fix, failing, clean) or found.patch)


def tries_without_the_error(found: Reproduction) -> Iterator[tuple[Try, Error]]:
    """Yield the failed tries that got as far and lack the reported error, each with its own."""
    fix, failing = found.fix, found.deciding
    if not (fix and fix.cell.failure and failing and failing.error):
        return
    reach = _standing(fix.cell, fix.cell.failure).reach
    for tried in fix.tried:
        step = tried.cell.failure
        if not (step and step.exit_code) or _standing(tried.cell, step).reach < reach:
            continue
        log = log_of_step(step)
        errors = errors_of_failed_command(log, step.exit_code, failing.work.task.rules)
        if not find_again(failing.error, errors, log, step.exit_code):
            yield tried, errors[0]


def _is_worth_mending_alone(failing: Replay) -> bool:
    build = failing.draft.build
    sources = sum(each.name.endswith(UNITS) for each in build.method.code) if build else 0
    others = sources - len(failing.draft.suspects.units)
    return failing.cell.failed_step == FILE_STEP and others >= _FEWEST_OTHER_SOURCES


def _patch_for_the_file(failing: Replay, session: Session, folder: Path) -> ProvedPatch | None:
    """Search with a recipe that stops after the reported file, to spare a slow full build."""
    session.context.observer.note("looking for a patch with the reported file alone")
    short = replace(failing, work=up_to_the_file(failing.work))
    file = folder / f"{FILE_STEP}.patch"
    options = FixOptions(_TRIES_FOR_THE_FILE, patch=file, keep_toolchain=True)
    patch = _patch_in(_search(short, session, options), short)
    if patch is None or patch.run.error:
        return patch
    only = patch.run.stopped_by("stopped-short", "only the reported file was compiled")
    return replace(patch, run=only) if has_compiled_first(only.cell) else None


def _replay_of(trial: Trial, failing: Replay) -> Replay:
    return judged(Replay(failing.draft, failing.work, trial, failing.record))


def _search(failing: Replay, session: Session, options: FixOptions) -> FixResult:
    """Search for a change that makes the build pass, but not for long once the error is gone."""

    def is_enough(start: Trial, tried: Trial) -> bool:
        return _got_as_far(failing, start.record, _replay_of(tried, failing))

    def suits_a_patch(proposal: Proposal[Edit]) -> bool:
        """Refuse new search paths for an error in the code: only the sandbox needs them."""
        adds_a_path = isinstance(proposal.remedy, Remedy) and proposal.remedy.verb in _PATH_REMEDIES
        error = failing.error
        needs_path = error and (tells_of_absence(error.text) or error.diagnosis.phase != "compile")
        return bool(needs_path) or not adds_a_path

    options = replace(
        options, seconds=_SECONDS_TO_SEARCH, is_enough=is_enough, suits_a_patch=suits_a_patch
    )
    fix = find_fix(session, failing.work, options)
    if fix.fixes and fix.exit_code == ExitCode.UNEXPECTED:  # it is a fix, though not a patch
        return replace(fix, exit_code=ExitCode.AS_EXPECTED, problem=None, written=options.write)
    return fix


def _patch_in(fix: FixResult, failing: Replay, clean: Trial | None = None) -> ProvedPatch | None:
    """Return the search's patch, whole or partial, if its build shows the error to be gone.

    `clean` is a build from clean with the partial patch, which counts in place of the search's.
    """
    whole = fix.fixes[0] if fix.patch_file else None
    patch_file = fix.patch_file or (fix.partial and fix.partial.file)
    best = whole or fix.partial
    change = best.change if best else None
    # A change that also sets variables says nothing of its patch alone.
    trial = clean or (change.trial if change and is_patch_alone(change.edits) else None)
    if not (patch_file and trial):
        return None
    after = _replay_of(trial, failing)
    if after.doubt == "target-unknown":  # without the patch, this very build failed to link it
        after = replace(after, obstacle=None, doubt=None)
    # The error is also missing from a build that stops earlier, or that leaves its file out.
    if after.outcome in ("passed", "built"):
        is_gone = whole is not None or after.obstacle is None
    else:
        is_gone = _got_as_far(failing, fix.cell, after, patch_file)
    if not is_gone:
        return None
    file = _for_the_checkout(patch_file, change, failing)
    source = failing.draft.project.folder
    subfolder = source and has_commits(source) and git_output(source, "rev-parse", "--show-prefix")
    patch = ProvedPatch(file, file.read_bytes(), after, (subfolder or "").strip("/\n"))
    if whole:
        return replace(patch, caveats=whole.caveats, not_built=whole.not_built)
    return replace(patch, is_from_clean=clean is not None)


def _got_as_far(
    failing: Replay, unpatched: CellRecord, after: Replay, patch: Path | None = None
) -> bool:
    """Tell whether a patched build that fails with other errors has come to the reported one.

    `unpatched` is the build without the patch. Both builds kept going past their errors.
    """
    old, new = unpatched.failure, after.step
    if after.outcome != "different" or not (old and new and failing.error and after.error):
        return False
    if after.error.names_nothing and after.error.is_same(failing.error):
        return False  # the patch may only have moved it
    then, now, old_log = _standing(unpatched, old), _standing(after.cell, new), log_of_step(old)
    if after.obstacle is None or new.name != old.name:
        return after.obstacle is None or now.is_better_than(then)
    if _has_made_the_failed_target(failing, after):
        return True
    is_old_error = after.error.text in map(quoted, old_log.lines)
    if (now.faults or is_old_error) and now.faults < then.faults:  # nothing new stops it earlier
        return True
    reported = next((e for e in compiler_errors(old_log) if e.message in failing.error.text), None)
    if reported is None:  # such as a refused option, which any later stage has got past
        return failing.error.is_from_build and now.reach > then.reach
    if now.reach[1] == get_args(Kind).index("link") and patch:
        # It now gets as far as linking. That counts if each patched file had failed to compile.
        patched_files = re.findall(r"(?m)^\+\+\+ b/(.*?)\t?$", patch.read_text(errors="replace"))
        return {Path(each).name for each in patched_files} <= {e.file for e in faults_in(old_log)}
    return any(_shows_file_was_read(each, reported) for each in compiler_errors(log_of_step(new)))


def _has_made_the_failed_target(failing: Replay, after: Replay) -> bool:
    """Tell whether the patched build has produced the make target that used to fail."""
    files, failure = failing.draft.project.files, after.trial.failure
    if not (failing.step and failing.error and files and failure):
        return False
    output = read_build_output(log_of_step(failing.step).lines, failing.error.line)
    listing = read_listing(after.work.store, failure.outcome.result.tree or "") or {}
    produced = {Path(e).name for e in listing if listing[e].kind == "file" and e not in files.modes}
    return any(Path(each).name in produced for each in output.make_targets[:1])


def _standing(cell: CellRecord, failed: StepRecord) -> Standing:
    """Return a step's faults, and its reach: the step's index and its earliest failing stage."""
    faults = faults_in(log_of_step(failed))
    stages = [get_args(Kind).index(each.kind) for each in faults if each.kind != "other"]
    return Standing(faults, (cell.steps.index(failed), min(stages, default=0)))


def _shows_file_was_read(error: CompilerError, reported: CompilerError) -> bool:
    """Tell whether a new error proves that the compiler got past the reported one in that file.

    A compiler reads a file to its end unless a header is missing. nvcc runs the preprocessor,
    then its front end (whose errors have no column), then the host compiler.
    """
    is_same_compiler = bool(error.place.column) == bool(reported.place.column)
    is_later = bool(error.place.column) and not re.search(r"#|macro|token", error.message)
    return (
        error.place.file == reported.place.file
        and not tells_of_absence(error.message)
        and (is_same_compiler or is_later or tells_of_absence(reported.message))
    )


def _for_the_checkout(patch: Path, change: TriedChange | None, failing: Replay) -> Path:
    """Return a patch that applies to the user's source.

    The replay's own edits, which got past earlier errors, may suit only the sandbox. They are
    included only if the patch does not apply without them.
    """
    recipe = failing.work.task.recipe
    given = {each.path.resolve() for each in failing.draft.project.task.recipe.patches}
    kept = replace(recipe, patches=tuple(e for e in recipe.patches if e.path.resolve() in given))
    earlier = [each.path for each in recipe.patches if each not in kept.patches]
    if not earlier:
        return patch
    file = patch.with_name(f"for-checkout-{patch.name}")
    if change and failing.tried:
        # If both sets of edits give the same files in either order, the fix alone is valid.
        files, before = failing.tried.files, failing.tried.edits
        mended, tested = edited(files.unedited(), change.edits), edited(files, change.edits)
        if _NVCC.sub(b"", edited(mended, before).diff()) == _NVCC.sub(b"", tested.diff()):
            file.write_bytes(mended.diff())
            return file
    alone = _workload_of(with_patch(kept, patch), failing.work)
    try:
        alone.source_of(alone.plan.roots[0])
    except UnavailableError:
        file.write_bytes(b"".join(each.read_bytes() for each in [*earlier, patch]))
        return file
    return patch


def _workload_of(recipe: Recipe, like: Workload) -> Workload:
    """Return `like` with another recipe, allowed to read a patch from outside its folder."""
    return like.varied(replace(like.task, recipe=recipe, allowed=like.task.allowed | {"path"}))
