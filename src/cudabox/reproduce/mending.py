"""`repro --fix`: a patch that removes the reported error, even where another error follows."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import get_args

from cudabox.fetch.git.command import git_output, has_commits
from cudabox.logs.compiler_errors import CompilerError, compiler_errors
from cudabox.logs.faults import Kind, faults_in, tells_of_absence
from cudabox.logs.first_error import quoted
from cudabox.mend.changes import with_patch
from cudabox.mend.loop import Standing
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import Cancelled, CudaboxError, ExitCode, UnavailableError
from cudabox.model.recipe import Recipe
from cudabox.model.record import CellRecord, StepRecord
from cudabox.project.files import UNITS
from cudabox.reproduce.file_first import FILE_STEP, up_to_the_file
from cudabox.reproduce.obstacles import has_compiled_first, judged
from cudabox.reproduce.replay import Replay, log_of_step
from cudabox.reproduce.reproduce import ProvedPatch, Reproduction
from cudabox.runner.plan.workload import Workload
from cudabox.runner.session import Session
from cudabox.search.fix.fix import find_fix
from cudabox.search.fix.result import FixResult
from cudabox.search.fix.search import FixOptions

_SECONDS_TO_SEARCH = 3600
_TRIES_FOR_THE_FILE = 8
_FEWEST_OTHER_SOURCES = 4  # with fewer, the whole build is hardly slower than the reported file


def with_fix(
    found: Reproduction, session: Session, save: Callable[[Reproduction], None]
) -> Reproduction:
    """Add what the search for a fix finds. What it has so far stands if it is cut short.

    It may be long, and its process may be killed, so `save` gets each answer on the way.
    """
    save(found)
    failing, folder = found.deciding, found.folder
    if found.only_before or not (folder and failing and failing.cell.failure):
        return found
    try:
        if _is_worth_mending_alone(failing):
            found = replace(found, patch=_patch_for_the_file(failing, session, folder))
            save(found)
        options = FixOptions(write=folder / "fixed.yaml", patch=folder / "fix.patch")
        fix = _search(failing, session, options)
        fault = fix.problem if fix.exit_code == ExitCode.INCOMPLETE else None
        found = replace(found, fix=fix, fault=fault)
        return replace(found, patch=_proved_patch(fix, failing, session, folder) or found.patch)
    except Cancelled:
        return replace(found, fault="interrupted")
    except CudaboxError as error:
        return replace(found, fault=str(error))


def _is_worth_mending_alone(failing: Replay) -> bool:
    build = failing.draft.build
    sources = sum(each.name.endswith(UNITS) for each in build.way.code) if build else 0
    others = sources - len(failing.draft.suspects.units)
    return failing.cell.failed_step == FILE_STEP and others >= _FEWEST_OTHER_SOURCES


def _patch_for_the_file(failing: Replay, session: Session, folder: Path) -> ProvedPatch | None:
    """Search with a recipe that ends at the reported file, which no slow project holds up."""
    session.context.observer.note("looking for a patch with the reported file alone")
    short = replace(failing, work=up_to_the_file(failing.work))
    file = folder / f"{FILE_STEP}.patch"
    options = FixOptions(_TRIES_FOR_THE_FILE, patch=file, keep_toolchain=True)
    patch = _proved_patch(_search(short, session, options), short, session, folder)
    if patch is None or patch.run.error:
        return patch
    only = patch.run.stopped_by("stopped-short", "only the reported file was compiled")
    return replace(patch, run=only) if has_compiled_first(only.cell) else None


def _replay_of(trial: Trial, failing: Replay) -> Replay:
    return judged(Replay(failing.draft, failing.work, trial, failing.record))


def _search(failing: Replay, session: Session, options: FixOptions) -> FixResult:
    """Search for a change with which all passes, but not for long once the error is gone."""

    def is_enough(start: Trial, tried: Trial) -> bool:
        return _has_come_as_far(failing, start.record, _replay_of(tried, failing))

    options = replace(options, seconds=_SECONDS_TO_SEARCH, is_enough=is_enough)
    fix = find_fix(session, failing.work, options)
    if fix.exit_code == ExitCode.INTERRUPTED:
        raise Cancelled
    if fix.fixes and fix.exit_code == ExitCode.UNEXPECTED:  # it is a fix, though not a patch
        return replace(fix, exit_code=ExitCode.AS_EXPECTED, problem=None, written=options.write)
    return fix


def _proved_patch(
    fix: FixResult, failing: Replay, session: Session, folder: Path
) -> ProvedPatch | None:
    """Return the search's patch, whole or partial, if a clean build shows the error to be gone."""
    edits = fix.patch_file or (fix.partial and fix.partial.file)
    if not edits:
        return None

    whole = fix.fixes[0] if fix.patch_file else None
    work = _workload_of(with_patch(failing.work.task.recipe, edits), failing.work)
    session.context.observer.note("looking for the reported error in a clean build with the patch")
    trials = Trials(session, work, "patched")
    # The search has proved a whole fix from clean, so its run is cached. A try goes on past errors.
    after = _replay_of(trials.run(work)[0] if whole else trials.attempt(work), failing)
    session.context.stop.check()
    if after.doubt == "target-unknown":  # without the patch, this very build failed to link it
        after = replace(after, obstacle=None, doubt=None)
    # The error is also missing from a build that stops earlier, or that leaves its file out.
    if after.outcome in ("passed", "built"):
        is_gone = whole is not None or after.obstacle is None
    else:
        is_gone = _has_come_as_far(failing, fix.cell, after, edits)
    if not is_gone:
        return None
    file = _for_the_checkout(edits, failing, folder / "combined.patch")
    source = failing.draft.project.folder
    below = source and has_commits(source) and git_output(source, "rev-parse", "--show-prefix")
    patch = ProvedPatch(file, file.read_bytes(), after, (below or "").strip("/\n"))
    return replace(patch, caveats=whole.caveats, not_built=whole.not_built) if whole else patch


def _has_come_as_far(
    failing: Replay, unpatched: CellRecord, after: Replay, patch: Path | None = None
) -> bool:
    """Tell whether a patched build that fails with other errors has come to the reported one.

    `unpatched` has gone on past its errors, as `after` has.
    """
    old, new = unpatched.failure, after.step
    if after.outcome != "different" or not (old and new and failing.error and after.error):
        return False
    then, now, old_log = _standing(unpatched, old), _standing(after.cell, new), log_of_step(old)
    if after.obstacle is None or new.name != old.name:
        return after.obstacle is None or now.is_better_than(then)
    is_old_error = after.error.text in map(quoted, old_log.lines)
    if (now.faults or is_old_error) and now.faults < then.faults:  # nothing new stops it earlier
        return True
    reported = next((e for e in compiler_errors(old_log) if e.message in failing.error.text), None)
    if reported is None:  # such as a refused option, which any later stage has got past
        return failing.error.is_from_build and now.reach > then.reach
    if now.reach[1] == get_args(Kind).index("link") and patch:
        # Nothing that was linked before could have held files that did not compile.
        edited = re.findall(r"(?m)^\+\+\+ b/(.*?)\t?$", patch.read_text(errors="replace"))
        return {Path(each).name for each in edited} <= {e.file for e in faults_in(old_log)}
    return any(_shows_file_was_read(each, reported) for each in compiler_errors(log_of_step(new)))


def _standing(cell: CellRecord, failed: StepRecord) -> Standing:
    faults = faults_in(log_of_step(failed))
    stages = [get_args(Kind).index(each.kind) for each in faults if each.kind != "other"]
    return Standing(faults, (cell.steps.index(failed), min(stages, default=0)))


def _shows_file_was_read(error: CompilerError, reported: CompilerError) -> bool:
    """A compiler reads a file to its end unless a header is missing.

    But errors from nvcc's front end, which have no column, keep the host compiler from running.
    """
    is_same_compiler = bool(error.place.column) == bool(reported.place.column)
    return (
        error.place.file == reported.place.file
        and not tells_of_absence(error.message)
        and (is_same_compiler or tells_of_absence(reported.message))
    )


def _for_the_checkout(edits: Path, failing: Replay, combined: Path) -> Path:
    """Return a patch that applies to the user's source.

    The edits that got past earlier errors may suit only the sandbox, so they are combined with
    it only if it does not apply without them.
    """
    recipe = failing.work.task.recipe
    own = {each.path.resolve() for each in failing.draft.project.task.recipe.patches}
    kept = tuple(each for each in recipe.patches if each.path.resolve() in own)
    alone = _workload_of(with_patch(replace(recipe, patches=kept), edits), failing.work)
    try:
        alone.source_of(alone.plan.roots[0])
    except UnavailableError:
        earlier = [each.path for each in recipe.patches if each not in kept]
        combined.write_bytes(b"".join(each.read_bytes() for each in [*earlier, edits]))
        return combined
    return edits


def _workload_of(recipe: Recipe, like: Workload) -> Workload:
    """A patch in a run's folder is outside the recipe's, which takes the permission `path`."""
    return like.varied(replace(like.task, recipe=recipe, allowed=like.task.allowed | {"path"}))
