"""Faults of the reporter's machine that would explain the error, and that a sandbox can have."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.providers import providers_of
from cudabox.logs.faults import missing_in_text, tells_of_absence
from cudabox.mend.edits import ToolchainEdit
from cudabox.model.environment import CUDA_HOME
from cudabox.model.recipe import NO_TOOLKIT
from cudabox.model.supplies import SYSTEM_LIBSTDCXX
from cudabox.project.files import ProjectFiles
from cudabox.recipe.writer import Fields
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.nearest import Pick
from cudabox.reproduce.supplies import components_named
from cudabox.reproduce.systems import is_linux

_UNSET_HOME = "unset CUDA_HOME\n"
_EXPORTS = f"`export CUDA_HOME={CUDA_HOME} PATH={CUDA_HOME}/bin:$PATH`"
# A shell and CMake's own CUDA language look on PATH alone. Others also try the usual folder.
_LOOKS_ON_PATH = re.compile(r"(?<![\w/.-])(/bin/)?nvcc'?:|CMAKE_CUDA_COMPILER")
_FOLDER_AS_COMPILER = re.compile(r"(CUDA.compiler|CUDA_COMPILER|CUDACXX)\S*[ =]/(?!\S*nvcc)")
_LIST_AS_FOLDER = re.compile(r"(?<![\w)\]]):/\S*/bin/nvcc|/[\w./-]+:/\S+/bin/nvcc")


@dataclass(frozen=True)
class Supposition:
    """A fault of a machine. Both texts are for the reporter."""

    fault: str  # follows "on a machine where"
    cure: str
    script: str = ""  # shell lines that bring it about, ahead of each step
    setup: str | None = None
    adds: tuple[str, ...] = ()  # components
    lacks: tuple[ToolchainEdit, ...] = ()
    is_likely: bool = True  # if not, a sound machine is tried first

    def applied(self, recipe: Fields) -> Fields:
        """Give a recipe of one cell this fault."""
        steps = [step | {"run": self.script + step["run"]} for step in recipe["steps"]]
        components = {*recipe.get("components", ()), *self.adds} - {e.value for e in self.lacks}
        faulty = recipe | {"steps": steps, "components": sorted(components)}
        return faulty | {"setup": self.setup} if self.setup else faulty


_OFF_PATH = Supposition(
    "the toolkit's bin folder is not on the build's PATH",
    f"Run {_EXPORTS}, with the folder of your own toolkit, and install one first if you have none. "
    "Build from that shell and without sudo, which resets PATH",
    f"{_UNSET_HOME}PATH=${{PATH//'{CUDA_HOME}/bin'//nowhere}}\n",
)
_ABSENT = Supposition(
    f"no CUDA toolkit is on PATH or at {CUDA_HOME}",
    f"Install the CUDA toolkit with nvcc, or link {CUDA_HOME} to the one that you have. "
    f"Run {_EXPORTS}",
    _UNSET_HOME,
    NO_TOOLKIT,
)
_STRAY = Supposition(
    "the first nvcc on PATH is a link or a copy outside its toolkit",
    f"Put the toolkit's own nvcc ahead of the one that `which nvcc` shows: run {_EXPORTS}, "
    "with the folder of your own toolkit",
    f"{_UNSET_HOME}mkdir -p ~/bin\nln -sf {CUDA_HOME}/bin/nvcc ~/bin\nPATH=~/bin:$PATH\n",
)
_COMPILER_IS_A_FOLDER = Supposition(
    "CUDACXX names the toolkit's folder in place of nvcc",
    "Unset CUDACXX, leave out any -DCMAKE_CUDA_COMPILER, and put the toolkit's bin folder on PATH",
    f"export CUDACXX={CUDA_HOME}\n",
)
_HOME_IS_A_LIST = Supposition(
    "CUDA_HOME has a colon, as if it were a list like PATH",
    f"Name only the folder of your toolkit, as in `export CUDA_HOME={CUDA_HOME}`",
    f"export CUDA_HOME=:{CUDA_HOME}\n",
)
_GCC_WITHOUT_CXX = Supposition(
    "the gcc that nvcc calls was installed without its g++",
    "Install the g++ of the version that `gcc --version` shows, such as the package `g++-12`",
    "mkdir -p ~/bin ~/gcc\ncp -rsf /usr/lib/gcc/. ~/gcc\nrm -f ~/gcc/*/*/cc1plus\n"
    "printf '#!/bin/sh\\nGCC_EXEC_PREFIX=~/gcc/ exec /usr/bin/gcc \"$@\"' >~/bin/gcc\n"
    "chmod +x ~/bin/gcc\nPATH=~/bin:$PATH\n",
)
_NO_ARCHITECTURE = Supposition(
    "PyTorch sees no GPU, and TORCH_CUDA_ARCH_LIST is not set",
    "Name your GPU's compute capability, as in `export TORCH_CUDA_ARCH_LIST=8.0+PTX`",
    "unset TORCH_CUDA_ARCH_LIST\n",
)
_OLD_LIBSTDCXX = Supposition(
    "the libstdc++ that is loaded is older than the compiler's",
    "Update the libstdc++ that is loaded (in conda, the package `libstdcxx-ng`), "
    "or put the compiler's own first on LD_LIBRARY_PATH",
    adds=(SYSTEM_LIBSTDCXX,),
)


def suppositions(report: BugReport, pick: Pick, files: ProjectFiles | None) -> list[Supposition]:
    """Return the faults that may have caused the reported error, the likeliest first."""
    if report.error_has(Trait.LACKS_NEWER_LIBSTDCXX):
        return [_OLD_LIBSTDCXX]
    if report.is_capture or not is_linux(report.value("os")):  # a capture shows all the others
        return []
    found = list(_of_compilers(report)) or list(_of_supplies(report, pick, files))
    if "CUDA_HOME" in report.environment:  # the reporter's own stays
        return [replace(each, script=each.script.replace(_UNSET_HOME, "")) for each in found]
    return found


def _of_compilers(report: BugReport) -> Iterator[Supposition]:
    """Yield the ways in which a build is led to no compiler, a broken one, or no architecture."""
    error = report.error_text
    is_of_nvcc = any(each.verb == "own-nvcc" for each in report.remedies)
    if is_of_nvcc and _FOLDER_AS_COMPILER.search(report.text):
        # CMake first fails to ask that compiler for an architecture, unless it is given one.
        given = "" if "default CUDA architecture" in report.text else "export CUDAARCHS=75\n"
        yield replace(_COMPILER_IS_A_FOLDER, script=_COMPILER_IS_A_FOLDER.script + given)
    if _LIST_AS_FOLDER.search(error):
        yield _HOME_IS_A_LIST
    elif report.error_has(Trait.LACKS_NVCC):
        yield from (_OFF_PATH, _ABSENT) if _LOOKS_ON_PATH.search(error) else (_ABSENT, _OFF_PATH)
    elif is_of_nvcc and tells_of_absence(error):  # nvcc runs, and misses a part of its toolkit
        yield _STRAY
    elif report.error_has(Trait.LACKS_HOST_COMPILER) and "cc1plus" in error:
        yield _GCC_WITHOUT_CXX
    elif "IndexError" in error and "_get_cuda_arch_flags" in report.text:
        yield _NO_ARCHITECTURE


def _of_supplies(
    report: BugReport, pick: Pick, files: ProjectFiles | None
) -> Iterator[Supposition]:
    """Yield the package or the toolkit's component that has what the error misses."""
    for missing in missing_in_text(report.error_text)[:1]:
        if files and missing.is_among(files.modes):
            return
        for each in providers_of(missing)[:1]:
            if each.key == "packages" and each.is_certain:
                cure = f"Install the package that has {missing}: on Debian, `{each.name}`"
                lacks = (ToolchainEdit("packages", each.name),)
                yield Supposition(f"{missing} is not installed", cure, lacks=lacks)
        header = cuda_index().header(missing.name)
        if header and header.is_in(pick.release) is False:  # no component of this release has it
            return
        # More often the toolkit has it, and the build does not look there.
        for name in sorted(components_named(report.error_text) & pick.components):
            cure = f"Install the toolkit's {name}, with its headers"
            lacks = (ToolchainEdit("components", name),)
            yield Supposition(f"the toolkit lacks {name}", cure, lacks=lacks, is_likely=False)
