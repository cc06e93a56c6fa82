"""Faults of the reporter's machine that would explain the error, and how to simulate each.

Free text rarely shows that nvcc is off PATH or that CUDA_HOME is unset. So `cudabox repro` supposes
such a fault, gives it to the sandbox, and checks that the very same error appears.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.providers import Missing, providers_of
from cudabox.logs.faults import essence, missing_in_text, tells_of_absence
from cudabox.mend.edits import ToolchainEdit
from cudabox.model.environment import CUDA_HOME
from cudabox.model.recipe import NO_TOOLKIT
from cudabox.model.supplies import SYSTEM_LIBSTDCXX
from cudabox.project.files import ProjectFiles
from cudabox.recipe.writer import Fields
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.builds import Build
from cudabox.reproduce.failures import Error
from cudabox.reproduce.nearest import Pick
from cudabox.reproduce.supplies import components_named
from cudabox.reproduce.systems import is_linux

_MIN_SIMILARITY = 0.7  # between the words of two errors
_USUAL_NVCC = f"{CUDA_HOME}/bin/nvcc"
_BUILD_FILE = r"(?i).*makefile.*|CMakeLists\.txt|configure|.*\.(sh|py|mk|cmake)"
_UNSET_HOME = "unset CUDA_HOME\n"
_EXPORTS = f"`export CUDA_HOME={CUDA_HOME} PATH={CUDA_HOME}/bin:$PATH`"
# A shell and CMake's own CUDA language look on PATH alone. Others also try the usual folder.
_LOOKS_ON_PATH = re.compile(r"(?<![\w/.-])(/bin/)?nvcc'?:|CMAKE_CUDA_COMPILER")
_TRIED_AS_NVCC = re.compile(r"[\w./+-]*/nvcc\b|(?<=CMAKE_CUDA_COMPILER: )/\S+")
# An nvcc at such a path is no stray link: it is in a toolkit's folder or a conda environment.
_INSTALLED_NVCC = re.compile(r"cuda[^/]*/bin/|conda|mamba|miniforge|/envs/")
_CHOSEN_COMPILER = re.compile(r"(?:ccbin|compiler-bindir|CCBIN|HOST_?C\w+)[ =]\"?([^\s\"]+)")
_FOLDER_AS_COMPILER = re.compile(r"(CUDA.compiler|CUDA_COMPILER|CUDACXX)\S*[ =]/(?!\S*nvcc)")
_LIST_AS_FOLDER = re.compile(r"(?<![\w)\]]):/\S*/bin/nvcc|/[\w./-]+:/\S+/bin/nvcc")  # :/a/bin/nvcc


@dataclass(frozen=True)
class Supposition:
    """A fault of a machine, and how to simulate it. `fault` and `cure` are shown in the reply."""

    fault: str  # follows "on a machine where"
    cure: str
    script: str = ""  # shell lines that bring it about, ahead of each step
    setup: str | None = None  # the recipe's `setup` that brings it about
    adds: tuple[str, ...] = ()  # components to add to the recipe
    lacks: tuple[ToolchainEdit, ...] = ()  # what the faulty machine lacks, and a healthy one has
    is_likely: bool = True  # if not, a healthy machine is tried first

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
    f"no CUDA toolkit is on PATH, in CUDA_HOME or at {CUDA_HOME}",
    f"Install the CUDA toolkit with nvcc, or link {CUDA_HOME} to the one that you have. "
    f"Run {_EXPORTS}",
    _UNSET_HOME,
    NO_TOOLKIT,
)
_ELSEWHERE = Supposition(
    f"the toolkit is not at {CUDA_HOME}, where the build looks for it",
    f"Put the path of your own nvcc where the build has {_USUAL_NVCC}, "
    f"or link {CUDA_HOME} to your toolkit",
    setup=NO_TOOLKIT,
)
_NO_HOME = Supposition(
    "CUDA_HOME is not set",
    f"Run `export CUDA_HOME={CUDA_HOME}`, with the folder of your own toolkit, "
    "and install one first if you have none",
    _UNSET_HOME,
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
    "Install the g++ of the version that `gcc --version` shows: for gcc N, the package `g++-N`",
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


def suppositions(
    report: BugReport, pick: Pick, files: ProjectFiles | None, build: Build | None
) -> list[Supposition]:
    """Return the faults that would give the error and that no evidence rules out, best first."""
    if report.error_has(Trait.LACKS_NEWER_LIBSTDCXX):
        return [_OLD_LIBSTDCXX]
    if report.is_capture or not is_linux(report.value("os")):  # a capture needs no guessing
        return []
    # PyTorch can find the toolkit without CUDA_HOME, whatever the project's setup.py says of it.
    reads_home = not (build and build.method.pytorch) and _build_files_mention("CUDA_HOME", files)
    found = list(_compiler_faults(report, reads_home)) or list(_absences(report, pick, files))
    if "CUDA_HOME" in report.environment:  # the reporter has set it, so no fault may unset it
        others = (each for each in found if each != _NO_HOME)
        return [replace(each, script=each.script.replace(_UNSET_HOME, "")) for each in others]
    return found


def are_worded_alike(one: str, other: str) -> bool:
    """Tell whether two errors have nearly the same words, or one is a part of the other."""
    one, other = essence(one), essence(other)
    is_part = one in other or other in one
    return is_part or SequenceMatcher(None, one, other, autojunk=False).ratio() >= _MIN_SIMILARITY


def is_exact_match(error: Error, report: BugReport) -> bool:
    """Tell whether an error of a faulty machine is the reported one, and not only of its kind.

    Without nvcc every CUDA project fails with an error of that kind, so the kind proves nothing.
    """
    reported = report.error_text
    if _LIST_AS_FOLDER.search(reported):  # its folders are those of the reporter's variable
        return _LIST_AS_FOLDER.search(error.text) is not None
    if report.error_has(Trait.LACKS_NVCC) and _nvcc_paths(error.text) != _reported_paths(report):
        return False
    # Shells, make and gcc's releases each have their own words for a program that is not there.
    if report.error_has(Trait.NAMES_THE_NVCC):
        return report.error is not None and report.error.diagnosis.rule == error.diagnosis.rule
    if report.error_has(Trait.LACKS_HOST_COMPILER):
        return "cc1plus" in error.text
    missing = missing_in_text(reported)
    is_same_thing = bool(missing) and missing == missing_in_text(error.text)
    return is_same_thing or are_worded_alike(reported, error.text)


def _nvcc_paths(error: str) -> set[str]:
    return set(_TRIED_AS_NVCC.findall(" ".join(error.split())))


def _reported_paths(report: BugReport) -> set[str]:
    """Return where the reporter's build looked for nvcc, as the sandbox has those places."""
    home = report.environment.get("CUDA_HOME", "").rstrip("/")
    own = f"{home}/bin/nvcc" if home else None
    return {_USUAL_NVCC if each == own else each for each in _nvcc_paths(report.error_text)}


def _build_files_mention(word: str, files: ProjectFiles | None) -> bool:
    return files is not None and any(word in files.script(e) for e in files.named(_BUILD_FILE))


def _compiler_faults(report: BugReport, reads_home: bool) -> Iterator[Supposition]:
    """Yield the faults that leave a build with no compiler, a broken one, or no architecture."""
    error = report.error_text
    if report.blames_nvcc and _FOLDER_AS_COMPILER.search(report.text):
        # CMake first fails to ask that compiler for an architecture, unless it is given one.
        given = "" if "default CUDA architecture" in report.text else "export CUDAARCHS=75\n"
        yield replace(_COMPILER_IS_A_FOLDER, script=_COMPILER_IS_A_FOLDER.script + given)
    if _LIST_AS_FOLDER.search(error):
        yield _HOME_IS_A_LIST
    elif report.error_has(Trait.LACKS_NVCC):
        yield from _missing_nvcc_faults(report, reads_home)
    elif report.blames_nvcc and tells_of_absence(
        error
    ):  # nvcc runs, and misses a part of its toolkit
        is_packaged = re.search(r"(?m)^cuda-nvcc\b", report.text)  # as conda lists it
        if not (is_packaged or any(map(_INSTALLED_NVCC.search, report.listed_paths("nvcc")))):
            yield _STRAY
    elif report.error_has(Trait.LACKS_HOST_COMPILER) and "cc1plus" in error:
        chosen = {each.removeprefix("/usr/bin/") for each in _CHOSEN_COMPILER.findall(report.text)}
        if chosen <= {"gcc", "cc"}:
            yield _GCC_WITHOUT_CXX
    elif "IndexError" in error and "_get_cuda_arch_flags" in report.text:
        yield _NO_ARCHITECTURE


def _missing_nvcc_faults(report: BugReport, reads_home: bool) -> Iterator[Supposition]:
    """Yield the faults that hide nvcc from a build, but for those that the report rules out."""
    paths, looks_on_path = _reported_paths(report), _LOOKS_ON_PATH.search(report.error_text)
    if reads_home and _USUAL_NVCC not in paths and (paths or not looks_on_path):
        yield _NO_HOME
    if not report.shows_nvcc:
        yield from [_OFF_PATH, _ABSENT] if looks_on_path else [_ABSENT, _OFF_PATH]
        return
    if paths == {_USUAL_NVCC} and _USUAL_NVCC not in report.listed_paths("nvcc"):
        yield _ELSEWHERE
    # sudo resets PATH, and an nvcc that the reporter calls by its full path may not be on PATH.
    if re.search(r"\bsudo |/nvcc (--version|-V)", report.text):
        yield _OFF_PATH


def _is_accounted_for(missing: Missing, report: BugReport, files: ProjectFiles | None) -> bool:
    """Tell whether the reporter has the missing thing, or it is for the project to bring."""
    if any(map(report.listed_paths, missing.own_files)):
        return True
    if files is None:
        return False
    submodules = files.read(".gitmodules") if files.file_at(".gitmodules") else ""
    name = re.split(r"[/.]", missing.name)[0]
    is_submodule = re.search(rf"(?i)/(lib)?{re.escape(name)}\b", submodules)
    libraries = missing.own_files if missing.kind == "library" else []
    is_built = any(_build_files_mention(each, files) for each in libraries)
    return bool(is_submodule) or is_built or missing.is_among(files.modes)


def _absences(report: BugReport, pick: Pick, files: ProjectFiles | None) -> Iterator[Supposition]:
    """Yield the absence of the package or toolkit component that has what the error misses."""
    missing = next(iter(missing_in_text(report.error_text)), None)
    if missing is None or _is_accounted_for(missing, report, files):
        return
    provider = next(iter(providers_of(missing)), None)
    if provider and provider.key == "packages" and provider.is_certain:
        cure = f"Install the package that has {missing}: on Debian, `{provider.name}`"
        lacks = (ToolchainEdit("packages", provider.name),)
        yield Supposition(f"{missing} is not installed", cure, lacks=lacks)
    header = cuda_index().header(missing.name)
    if header and header.is_in(pick.release) is False:  # no component of this release has it
        return
    # These are unlikely: more often the toolkit has the file, and the build does not look there.
    for name in sorted(components_named(report.error_text) & pick.components):
        cure = f"Install the toolkit's {name}, with its headers"
        lacks = (ToolchainEdit("components", name),)
        yield Supposition(f"the toolkit lacks {name}", cure, lacks=lacks, is_likely=False)
