"""Whether a try of `init --try` has built the project. Its exit code alone does not tell."""

import posixpath
import re
from pathlib import Path

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.commands.init import FirstRecipe
from cudabox.logs.faults import faults_in
from cudabox.logs.first_error import definite_error, first_error, is_echo
from cudabox.logs.log import Log
from cudabox.mend.patching.unbuilt import compiled_cuda
from cudabox.model.record import CellRecord
from cudabox.model.wording import listed

# Make says this of a target that failed, unless the makefile has asked it to ignore that.
_FAILED_TARGET = re.compile(r"(?m)^g?make\S*: \*\*\* \[(?:.*: )?(\S+)\] Error \d+$")
_FROM_A_COMPILER = re.compile(r"\S*\b(nvcc|ptxas|gcc|g\+\+|c\+\+|cc1\w*|clang\S*)[ :]")
# A compiler or linker says one of these whenever it fails.
WORDS_OF_FAILURE = (
    ": error: ",
    "fatal error: ",
    "nvcc fatal",
    "ptxas error",
    "ptxas fatal",
    "nvlink error",
)


def has_built(recipe: FirstRecipe, cell: CellRecord) -> bool:
    """A project that uses the toolkit from host code alone has no device code to compile."""
    has_kernels = any(each.compiles_cuda for each in recipe.draft.steps)
    is_host_code = not has_kernels and (cell.compiled_stems or not _cuda_units(recipe))
    has_compiled = bool(cell.compiled_cuda or is_host_code)
    return has_ended_well(cell) and has_compiled and not shortfall(recipe, cell)


def _cuda_units(recipe: FirstRecipe) -> set[str]:
    """Return the .cu files that no other source includes."""
    return {name for name, sources in recipe.cuda_files.items() if not sources[1:]}


def has_ended_well(cell: CellRecord) -> bool:
    return cell.status in ("passed", "built")


def swallowed_error(cell: CellRecord) -> str | None:
    """Return the first error of a step that exited with 0, and failed one of its checks."""
    step = cell.failure
    log = Log.read(Path(step.log)) if step and step.log and step.exit_code == 0 else None
    error = first_error(log) if log and faults_in(log) else None
    return error.line.strip() if error else None


def shortfall(recipe: FirstRecipe, cell: CellRecord) -> str | None:
    """Say why a cell whose steps all exited with 0 has not built the project."""
    if not has_ended_well(cell):
        return None
    if failure := ignored_failure(recipe, cell):
        return f"it exits with 0, but {failure}"
    compiled = set(cell.compiled_stems)
    probes = [each for each in recipe.probes if source_stem(each) in compiled]
    own = {source_stem(each) for each in recipe.sources if each not in recipe.probes}
    if probes and compiled.isdisjoint(own) and _cuda_units(recipe) - set(recipe.probes):
        return f"it compiled only {listed(probes)}, which probes the machine or is vendored"
    return None


def ignored_failure(recipe: FirstRecipe, cell: CellRecord) -> str | None:
    """Say which compile or link failed in a build that went on and exited with 0."""
    if failed := _failed_sources(recipe, cell):
        return f"failed to compile {listed(failed)}"
    log = _log_of_a_passed_build(cell)
    # setuptools ignores no failure, and shows those of its tests for optional libraries.
    if log is None or recipe.draft.kind == "python":
        return None
    # These errors name no source. If every file was compiled, the build has tried other flags.
    has_gaps = compiled_cuda(recipe.cuda_files, cell).total() < len(recipe.cuda_files)
    for error in filter(None, (definite_error(e) for e in log.lines if not is_echo(e))):
        if error.phase == "link":
            return f"failed to link: {error.line}"
        if has_gaps and _FROM_A_COMPILER.match(error.line):
            return f"a compile failed: {error.line}"
    return None


def shows_a_failure(cell: CellRecord) -> bool:
    """Whether the log of a build that exited with 0 has one of the `WORDS_OF_FAILURE`."""
    log = _log_of_a_passed_build(cell)
    return log is not None and any(each in log.plain for each in WORDS_OF_FAILURE)


def _log_of_a_passed_build(cell: CellRecord) -> Log | None:
    logs = (e.log for e in cell.steps if e.name == "build" and e.status == "passed")
    return next((Log.read(Path(each)) for each in logs if each), None)


def _failed_sources(recipe: FirstRecipe, cell: CellRecord) -> list[str]:
    """Name the project's sources whose compile failed in a step that went on and exited with 0."""
    logs = [Log.read(Path(e.log)) for e in cell.steps if e.log and e.status == "passed"]
    names = {fault.file for log in logs for fault in faults_in(log)}
    stems = {source_stem(target) for log in logs for target in _FAILED_TARGET.findall(log.plain)}
    stems.update(stem for e in cell.steps if e.name == "build" for stem in e.failed_sources)
    compiled = cell.compiled_stems  # a script may try again with other flags
    return [
        each
        for each in recipe.sources
        if (
            posixpath.basename(each) in names
            or (each.endswith(".cu") and source_stem(each) in stems)
        )
        and source_stem(each) not in compiled
    ]


def ending_of(recipe: FirstRecipe, cell: CellRecord) -> str:
    if lack := shortfall(recipe, cell):
        return lack
    if has_ended_well(cell):
        return "it builds" if has_built(recipe, cell) else "it ends well, with no CUDA compile seen"
    if cell.status != "failed":
        return f"its outcome is unknown ({cell.reason})"
    if error := swallowed_error(cell):
        lack = "" if cell.compiled_cuda else " and compiles no CUDA"
        return f"`{cell.failed_step}` exits with 0{lack}, after: {error}"
    said = cell.diagnosis
    line = said.evidence[0].strip() if said and said.evidence else cell.reason
    return f"`{cell.failed_step}` fails: {said.cause if said and said.kind != 'unknown' else line}"
