"""Find a compile or link that failed in a build that went on and exited with 0.

A loop over makes, or a script without `set -e`, exits as its last command does.
"""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import dropwhile

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.logs.faults import is_from_cuda_code
from cudabox.logs.first_error import FirstError, definite_error, is_echo
from cudabox.mend.edits import RecipeEdit
from cudabox.mend.patching.unbuilt import compiled_cuda
from cudabox.mend.remedies import step_with
from cudabox.mend.trials import log_of_step
from cudabox.model.recipe import Recipe
from cudabox.model.record import CellRecord, StepRecord
from cudabox.model.wording import listed

_FROM_A_COMPILER = re.compile(r"\S*\b(nvcc|ptxas|gcc|g\+\+|c\+\+|cc1\w*|clang\S*)[ :]")
# A script or a make recipe calls a compiler that is not installed. `/bin/sh: 1:` is left out,
# since that is how make's $(shell ...) looks for an optional one.
_COMPILER = r"(?:nvcc|hipcc|mpi(?:cc|cxx|c\+\+|f90|fort)|gfortran|g?cc|[gc]\+\+|clang(?:\+\+)?)"
_MISSING_COMPILER = re.compile(
    rf"(?m)^(?!/bin/sh: )\S+: (?:line )?\d+: ({_COMPILER}(?:-\d+)?): (?:command )?not found$"
    rf"|^g?make\S*: ({_COMPILER}(?:-\d+)?): No such file.*\ng?make\S*: .*Error 127"
)
_SETUPTOOLS_BUILDS = "running build_ext"
# A compiler or linker says one of these whenever it fails.
_WORDS_OF_FAILURE = (
    ": error: ",
    "fatal error: ",
    "nvcc fatal",
    "ptxas error",
    "ptxas fatal",
    "nvlink error",
)


@dataclass(frozen=True)
class IgnoredError:
    step: StepRecord
    what: str  # such as "failed to compile a.cu"

    def check_for_it(self, recipe: Recipe) -> RecipeEdit | None:
        """Return an edit with which the error fails its step, or None if the log hides it."""
        if not any(each in log_of_step(self.step).plain for each in _WORDS_OF_FAILURE):
            return None
        [check] = (each.check for each in recipe.steps if each.name == self.step.name)
        return step_with("check", self.step.name, check=replace(check, lacks=_WORDS_OF_FAILURE))


def ignored_error(
    cell: CellRecord,
    first_step: str | None,
    sources: Collection[str],
    cuda_files: Mapping[str, Sequence[str]],
    probes: Collection[str],
) -> IgnoredError | None:
    """Return the first error that a step passed with, from `first_step` on.

    `probes` are the project's tests of the machine, which may fail, and `sources` its other files.
    `cuda_files` has each .cu file with the sources that compile it.
    """
    steps = dropwhile(lambda step: step.name != first_step, cell.steps)
    for step in (each for each in steps if each.log and each.status == "passed"):
        if failed := _sources_with_errors(step, cell, sources):
            return IgnoredError(step, f"failed to compile {listed(failed)}")
        if what := _failure_elsewhere(step, cell, cuda_files):
            return IgnoredError(step, what)
        if failed := [each for each in step.failed_sources if not is_among(each, probes)]:
            return IgnoredError(step, f"failed to build {listed(failed)}")
    return None


def is_among(path_in_work: str, names: Collection[str]) -> bool:
    """Tell whether a file is one of the project's `names`, which may lie in a folder of /work."""
    return any(f"/{path_in_work}".endswith(f"/{name}") for name in names)


@lru_cache(maxsize=4)
def errors_of(step: StepRecord) -> list[FirstError]:
    lines = (each for each in log_of_step(step).lines if not is_echo(each))
    return list(filter(None, map(definite_error, lines)))


def _sources_with_errors(step: StepRecord, cell: CellRecord, sources: Collection[str]) -> list[str]:
    names = {_file_of(each) for each in errors_of(step) if each.phase == "compile"}
    compiled = set(cell.compiled_stems)  # a script may try again with other flags
    named = (each for each in sources if posixpath.basename(each) in names)
    return [each for each in named if source_stem(each) not in compiled]


def _failure_elsewhere(
    step: StepRecord, cell: CellRecord, cuda_files: Mapping[str, Sequence[str]]
) -> str | None:
    """Describe an error that names none of the project's files, such as a refused option."""
    # setuptools ignores no failure, and shows those of its tests for optional libraries.
    if _SETUPTOOLS_BUILDS in log_of_step(step).plain:
        return None
    # If every .cu file was compiled, the build has tried again with other flags.
    has_gaps = compiled_cuda(cuda_files, cell).total() < len(cuda_files)
    own = set(map(source_stem, cuda_files))
    for error in errors_of(step):
        if error.phase == "link":
            return f"failed to link: {error.line}"
        is_in_other_cuda = is_from_cuda_code(error.line) and source_stem(_file_of(error)) not in own
        if has_gaps and (is_in_other_cuda or _FROM_A_COMPILER.match(error.line)):
            return f"a compile failed: {error.line}"
    missing = _MISSING_COMPILER.search(log_of_step(step).plain)
    return f"did not find {missing[1] or missing[2]}" if missing else None


def _file_of(error: FirstError) -> str:
    """gcc and clang write `src/a.cpp:3:5: `, and nvcc's front end writes `src/a.cu(3): `."""
    return posixpath.basename(re.split(r":\d|\(\d", error.line)[0])
