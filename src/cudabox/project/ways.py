"""For `init` and `repro`: draft a recipe for each way to build a project, the likeliest first.

A `Start` is a build file at which a build can begin, such as a top-level CMakeLists.txt. The order
is: the best start, the commands in CI files and READMEs, the other starts, and at last the drafts
that call nvcc directly. A draft's `kind` is one of KINDS, as `init --kind` takes them.
"""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from cudabox.model.errors import UsageError
from cudabox.model.wording import listed
from cudabox.project import scripts
from cudabox.project.build_tools import add_build_tools, add_history
from cudabox.project.cmake import cmake_drafts, cmake_files
from cudabox.project.documented import documented_drafts, documents, lacks_cuda
from cudabox.project.draft import RecipeDraft, Start
from cudabox.project.files import ProjectFiles, is_third_party
from cudabox.project.loose import cuda_sources, loose_drafts, mex_draft, sources_draft
from cudabox.project.make import autotools_drafts, autotools_files, make_drafts, make_files
from cudabox.project.meson import meson_drafts, meson_files
from cudabox.project.needs import add_needs
from cudabox.project.other_systems import prepare_foreign_scripts, prepare_foreign_sources
from cudabox.project.own import empty_submodules_note
from cudabox.project.python import PYTHON_TOPS, python_drafts, python_files
from cudabox.project.pytorch import jit_drafts, jit_files
from cudabox.project.readers.make import MAKE_FILES, MAKEFILES


@dataclass(frozen=True)
class _System:
    kind: str
    title: str
    top: str  # a pattern for the names of its top-level build files
    files: Callable[[ProjectFiles, str], list[str]]  # what such a build reads; empty if it is none
    drafts: Callable[[ProjectFiles, Start], Iterator[RecipeDraft]]


_CONFIGURE = r"configure(\.ac|\.in)?"
# Within one folder, an earlier system wins: users run pip where they can, and a Makefile beside
# another system's files is usually generated from them.
_SYSTEMS = (
    _System("python", "a Python package", PYTHON_TOPS, python_files, python_drafts),
    _System("cmake", "a CMake project", r"CMakeLists\.txt", cmake_files, cmake_drafts),
    _System("meson", "a Meson project", r"meson\.build", meson_files, meson_drafts),
    _System("autotools", "an autotools project", _CONFIGURE, autotools_files, autotools_drafts),
    _System("make", "a Make project", MAKE_FILES, make_files, make_drafts),
    _System("cargo", "a Cargo project", r"Cargo\.toml", scripts.cargo_files, scripts.cargo_drafts),
    _System("script", "a script", scripts.SCRIPTS, scripts.script_files, scripts.script_drafts),
    _System("jit", "a PyTorch extension", r".*\.py", jit_files, jit_drafts),
    _System("go", "a Go module", r"go\.mod", scripts.go_files, scripts.go_drafts),
)
KINDS = (*(each.kind for each in _SYSTEMS), "commands", "loose", "mex", "sources")
_UNSUPPORTED_SYSTEMS = {
    "Bazel": r"(WORKSPACE|MODULE|BUILD)\.bazel|WORKSPACE",
    "Gradle": r"build\.gradle(\.kts)?",
    "Maven": r"pom\.xml",
    "node-gyp": r"binding\.gyp",
    "Premake": r"premake\d?\.lua",
    "qmake": r".*\.pro",
    "SCons": r"SConstruct",
    "Visual Studio": r".*\.(sln|vcxproj|vcproj)",
    "Waf": r"wscript",
    "xmake": r"xmake\.lua",
    "Zig": r"build\.zig",
}
_NAMES_CUDA = re.compile(r"(?i)cuda|nvcc|\.cu\b")
# Each draft costs a build to try, and those of a low rank are seldom right.
_MOST_STARTS = 4
_MOST_DOCUMENTED = 2
_FEWEST_STATEMENTS = 20  # with fewer, CUDA code is a hello-world


def ways_to_build(
    project: ProjectFiles, kind: str | None = None, where: str = "", towards: str | None = None
) -> Iterator[RecipeDraft]:
    """Yield a complete draft for each way, or raise a UsageError at `where` if there is none.

    `towards` is a file of the project. The builds in the folders that contain it come first.
    """
    seen = set()
    for draft in _ranked(project, kind, towards):
        commands = (step.commands for step in draft.steps if step.name in ("configure", "build"))
        build = (draft.directory, draft.pytorch, *draft.pip, *itertools.chain(*commands))
        if build in seen or (kind is not None and draft.kind != kind):
            continue
        seen.add(build)
        add_build_tools(project, draft)
        add_history(project, draft)
        add_needs(project, draft)
        prepare_foreign_scripts(project, draft)
        prepare_foreign_sources(project, draft)
        # Demand device code only of a project with kernels: others may only call cuBLAS or NVRTC.
        has_kernels = _has_own_kernels(project) or any(each.has_kernels for each in draft.code)
        draft.steps = [
            replace(step, compiles_cuda=True) if has_kernels and step.name == "build" else step
            for step in draft.steps
        ]
        if draft.kind not in ("mex", "sources") and not any(step.gpu for step in draft.steps):
            draft.notes.append(
                "No program or test was found to run, so `passed` means that it builds."
            )
        draft.notes += filter(None, [empty_submodules_note(project)])
        yield draft
    if not seen:
        raise _refusal(project, kind, where)


def _ranked(project: ProjectFiles, kind: str | None, towards: str | None) -> Iterator[RecipeDraft]:
    starts = _starts(project, kind, towards)
    has_mex = any(each.defines("mexFunction") for each in project.units)
    if has_mex and (kind == "mex" or _is_only_a_mex(project, starts)):
        yield mex_draft(project)
    first_party = [each for each in starts if not is_third_party(each.top)]
    if first_party:
        yield from _drafts(project, first_party[0], first_party)
    sources = cuda_sources(project)
    if first_party and sources:
        yield from _documented(project, kind)
    for start in first_party[1:_MOST_STARTS]:
        yield from _drafts(project, start, first_party)
    untested_build = _name_of_build(project, first_party)
    if sources or kind:
        for draft in loose_drafts(project, towards, is_stand_in=untested_build is not None):
            if untested_build:
                draft.notes.append(f"This calls nvcc itself, and does not test {untested_build}.")
            yield draft
        if not first_party:
            yield from _documented(project, kind)
    # A third party's build is offered only on request, or if all the CUDA code is a third party's.
    if starts and not first_party and (kind or all(is_third_party(each.name) for each in sources)):
        yield from _drafts(project, starts[0], starts)
    if sources:
        yield sources_draft(project, sources, untested_build)


def _drafts(project: ProjectFiles, start: Start, starts: list[Start]) -> Iterator[RecipeDraft]:
    """Yield the drafts of one start, with a note on the `starts` in unrelated folders."""
    folders = dict.fromkeys(each.directory for each in starts)
    others = [e for e in folders if not (_contains(start.directory, e) or _contains(e, start.top))]
    system = next(each for each in _SYSTEMS if each.kind == start.kind)
    for draft in system.drafts(project, start):
        if others:
            note = f"Other folders have builds of their own, left out here: {listed(others)}."
            draft.notes.append(note)
        yield draft


def _documented(project: ProjectFiles, kind: str | None) -> list[RecipeDraft]:
    """Return the documented builds that name CUDA. With a `kind`, fall back to the others."""
    drafts = [each for name in documents(project) for each in documented_drafts(project, name, "")]
    with_cuda = [each for each in drafts if not all(map(lacks_cuda, each.steps[0].commands))]
    return (drafts if kind and not with_cuda else with_cuda)[:_MOST_DOCUMENTED]


def _has_own_kernels(project: ProjectFiles) -> bool:
    return any(e.has_kernels and not is_third_party(e.name) for e in project.code.values())


def _contains(directory: str, path: str) -> bool:
    return not directory or f"{path}/".startswith(f"{directory}/")


def _starts(project: ProjectFiles, kind: str | None, towards: str | None) -> list[Start]:
    """Return the files at which a build with CUDA begins, the likeliest first."""
    starts = []
    for system in (each for each in _SYSTEMS if kind in (None, each.kind)):
        for top in project.named(system.top):
            files = system.files(project, top)
            if files and (kind or any(_NAMES_CUDA.search(project.script(e)) for e in files)):
                starts.append(Start(system.kind, system.title, top, files, project))

    def penalties(start: Start) -> tuple[int, ...]:
        """Return the start's drawbacks, the gravest first."""
        kernel_files = [each for each in start.code if each.has_kernels]
        return (
            is_third_party(start.top),
            towards is not None and not _contains(start.directory, towards),
            not kernel_files,
            _is_wrapper(project, start, starts),
            start.top.count("/"),
            -len(kernel_files),
            KINDS.index(start.kind),
            posixpath.basename(start.top) not in (*MAKEFILES, "setup.py", "pyproject.toml"),
            not re.search(r"(?i)cuda|gpu", start.top),
            sum(each.bare.count(";") for each in kernel_files) < _FEWEST_STATEMENTS,
            len(set(project.foreign_includes(kernel_files))),  # each may need a package
        )

    cu_files = set(project.named(r".*\.cu"))  # one that only calls cuFFT, say, has no kernels

    def may_compile_cuda(start: Start) -> bool:
        names_cu = re.search(r"\.cu\b|cuda_sources", "\n".join(map(project.script, start.scripts)))
        return bool(names_cu) or any(e.has_kernels or e.name in cu_files for e in start.code)

    if not kind and (_has_own_kernels(project) or not all(map(is_third_party, cu_files))):
        starts = list(filter(may_compile_cuda, starts))
    return sorted(starts, key=penalties)


def _is_wrapper(project: ProjectFiles, start: Start, starts: list[Start]) -> bool:
    """Whether this build only calls another one, or wraps its result for Python."""
    if start.kind == "python" and all(each.endswith((".py", ".toml")) for each in start.scripts):
        return not any(re.search(r"CUDAExt|nvcc|\.cu\b", project.script(e)) for e in start.scripts)
    if start.kind not in ("make", "script"):
        return False
    script = project.script(start.top)
    calls = {"cmake": "cmake", "meson": "meson", "autotools": "configure", "python": r"setup\.py"}
    if re.search(r"(?<![\w-])(nvcc|NVCC)\b", script):
        return False
    return any(
        re.search(rf"(?i)\b{calls[each.kind]}\b", script) for each in starts if each.kind in calls
    )


def _name_of_build(project: ProjectFiles, starts: list[Start]) -> str | None:
    """Name the project's build for a note, even if cudabox cannot draft that build system."""
    if starts:
        return f"the project's own build ({starts[0].top})"
    for title, pattern in _UNSUPPORTED_SYSTEMS.items():
        if names := [each for each in project.named(pattern) if not is_third_party(each)]:
            return f"the project's build with {title} ({min(names, key=len)})"
    return None


def _refusal(project: ProjectFiles, kind: str | None, where: str) -> UsageError:
    if kind:
        problem = f"no project of the kind `{kind}` is here"
        return UsageError(problem, hint="leave --kind out", where=where)
    problem = "no CUDA project is here"
    hint = "name a folder with CUDA sources, or with a build that uses CUDA"
    if not project.modes:  # it has no paths at all
        problem = "the folder is empty, or git ignores all of it"
    return UsageError(problem, hint=empty_submodules_note(project) or hint, where=where)


def _is_only_a_mex(project: ProjectFiles, starts: list[Start]) -> bool:
    """Whether the mex is the main product, and not an optional binding of a library or program."""
    if not starts:
        return True
    text = project.script(starts[0].top)
    if starts[0].kind not in ("make", "script"):
        return bool(re.search(r"(?im)^find_package\s*\(\s*Matlab\b[^)]*REQUIRED", text))
    first_rule = re.search(r"(?m)^[^\s.=:][^=:\n]*:(?!=).*(\n\t.*)*", text)
    if first_rule and any(each.defines("main") for each in project.units):
        text = first_rule[0]
    return bool(re.search(r"(?i)mex|mkoctfile", text))
