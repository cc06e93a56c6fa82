"""Judge whether a try of `init --try` has built the project.

Its exit code does not tell: a build may ignore errors, or compile only its probes for a GPU.
"""

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.commands.init import FirstRecipe
from cudabox.logs.first_error import first_error
from cudabox.mend.ignored_errors import IgnoredError, errors_of, ignored_error
from cudabox.mend.trials import log_of_step
from cudabox.model.record import CellRecord
from cudabox.model.wording import listed


def has_built(recipe: FirstRecipe, cell: CellRecord) -> bool:
    """Whether the cell passed and compiled device code, or host code if there are no kernels."""
    has_kernels = any(each.compiles_cuda for each in recipe.draft.steps)
    host_code_suffices = not has_kernels and (cell.compiled_stems or not _cuda_units(recipe))
    has_compiled = bool(cell.compiled_cuda or host_code_suffices)
    return has_ended_well(cell) and has_compiled and not shortfall(recipe, cell)


def _cuda_units(recipe: FirstRecipe) -> set[str]:
    """Return the .cu files that no other source includes."""
    return {name for name, sources in recipe.cuda_files.items() if len(sources) <= 1}


def has_ended_well(cell: CellRecord) -> bool:
    return cell.status in ("passed", "built")


def swallowed_error(cell: CellRecord) -> str | None:
    """Return the first error of a step that exited with 0, and failed one of its checks."""
    step = cell.failure
    if not (step and step.log and step.exit_code == 0 and errors_of(step)):
        return None
    error = first_error(log_of_step(step))
    return error.line.strip() if error else None


def shortfall(recipe: FirstRecipe, cell: CellRecord) -> str | None:
    """Say why a cell whose steps all exited with 0 has not built the project."""
    if not has_ended_well(cell):
        return None
    if failure := ignored_failure(recipe, cell):
        return f"it exits with 0, but {failure.what}"
    compiled = set(cell.compiled_stems)
    probes = [each for each in recipe.probes if source_stem(each) in compiled]
    real_sources = {source_stem(each) for each in recipe.sources if each not in recipe.probes}
    if probes and compiled.isdisjoint(real_sources) and _cuda_units(recipe) - set(recipe.probes):
        return f"it compiled only {listed(probes)}, which probes the machine or is vendored"
    return None


def ignored_failure(recipe: FirstRecipe, cell: CellRecord) -> IgnoredError | None:
    tests = set(recipe.probes).difference(recipe.sources)  # vendored code must compile too
    return ignored_error(cell, "build", recipe.sources, recipe.cuda_files, tests)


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
    diagnosis = cell.diagnosis
    if diagnosis and diagnosis.kind != "unknown":
        return f"`{cell.failed_step}` fails: {diagnosis.cause}"
    line = diagnosis.evidence[0].strip() if diagnosis and diagnosis.evidence else cell.reason
    return f"`{cell.failed_step}` fails: {line}"
