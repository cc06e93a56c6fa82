"""The ways to build a project, the likeliest first."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from cudabox.model.errors import UsageError
from cudabox.model.wording import listed
from cudabox.project import cmake, make, meson, python, pytorch, scripts
from cudabox.project.build_tools import add_build_tools
from cudabox.project.checkout import about_empty_submodules, add_history
from cudabox.project.documented import documented_drafts, documents, lacks_cuda
from cudabox.project.draft import RecipeDraft, Start
from cudabox.project.files import ProjectFiles, is_third_party
from cudabox.project.loose import cuda_sources, loose_drafts, mex_draft, sources_draft
from cudabox.project.needs import add_needs
from cudabox.project.other_systems import prepare_foreign_scripts, prepare_foreign_sources
from cudabox.project.readers.make import MAKE_FILES, MAKEFILES


@dataclass(frozen=True)
class _System:
    kind: str
    title: str
    top: str  # a pattern for the names of the files at which its builds begin
    files: Callable[[ProjectFiles, str], list[str]]  # those that a build from such a file reads
    drafts: Callable[[ProjectFiles, Start], Iterator[RecipeDraft]]


# In one folder, the first wins: users run pip where they can, and a Makefile beside the others is
# their output.
_SYSTEMS = (
    _System(
        "python", "a Python package", python.PYTHON_TOPS, python.python_files, python.python_drafts
    ),
    _System("cmake", "a CMake project", r"CMakeLists\.txt", cmake.cmake_files, cmake.cmake_drafts),
    _System("meson", "a Meson project", r"meson\.build", meson.meson_files, meson.meson_drafts),
    _System(
        "autotools",
        "an autotools project",
        r"configure(\.ac|\.in)?",
        make.autotools_files,
        make.autotools_drafts,
    ),
    _System("make", "a Make project", MAKE_FILES, make.make_files, make.make_drafts),
    _System("cargo", "a Cargo project", r"Cargo\.toml", scripts.cargo_files, scripts.cargo_drafts),
    _System("script", "a script", scripts.SCRIPTS, scripts.script_files, scripts.script_drafts),
    _System("jit", "a PyTorch extension", r".*\.py", pytorch.jit_files, pytorch.jit_drafts),
    _System("go", "a Go module", r"go\.mod", scripts.go_files, scripts.go_drafts),
)
KINDS = (*(each.kind for each in _SYSTEMS), "commands", "loose", "mex", "sources")
_UNKNOWN_SYSTEMS = {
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
# Each way costs a build to try, and those further down seldom are right.
_MOST_STARTS = 4
_MOST_DOCUMENTED = 2
_FEWEST_STATEMENTS = 20  # with fewer, CUDA code is a hello-world


def ways_to_build(
    project: ProjectFiles, kind: str | None = None, where: str = "", towards: str | None = None
) -> Iterator[RecipeDraft]:
    """Yield a whole draft for each way, or raise UsageError if the project has none.

    `towards` is a file of the project. The builds in the folders above it come first.
    """
    seen = set()
    for draft in _ranked(project, kind, towards):
        commands = (step.commands for step in draft.steps if step.name in ("configure", "build"))
        key = draft.directory, draft.pytorch, *draft.pip, *itertools.chain(*commands)
        if kind not in (None, draft.kind) or key in seen:
            continue
        seen.add(key)
        add_build_tools(project, draft)
        add_history(project, draft)
        add_needs(project, draft)
        prepare_foreign_scripts(project, draft)
        prepare_foreign_sources(project, draft)
        # A project may use the toolkit from host code alone, or compile its kernels as it runs.
        has_kernels = _has_own_kernels(project) or any(each.has_kernels for each in draft.code)
        draft.steps = [
            replace(step, compiles_cuda=True) if has_kernels and step.name == "build" else step
            for step in draft.steps
        ]
        if draft.kind not in ("mex", "sources") and not any(step.gpu for step in draft.steps):
            draft.notes.append(
                "No program or test was found to run, so `passed` means that it builds."
            )
        draft.notes += filter(None, [about_empty_submodules(project)])
        yield draft
    if not seen:
        raise _refusal(project, kind, where)


def _ranked(project: ProjectFiles, kind: str | None, towards: str | None) -> Iterator[RecipeDraft]:
    starts = _starts(project, kind, towards)
    has_mex = any(each.defines("mexFunction") for each in project.units)
    if has_mex and (kind == "mex" or _is_only_a_mex(project, starts)):
        yield mex_draft(project)
    own = [each for each in starts if not is_third_party(each.top)]
    yield from _drafts(project, own[:1], own)
    sources = cuda_sources(project)
    if own and sources:
        yield from _documented(project, kind)
    yield from _drafts(project, own[1:_MOST_STARTS], own)
    its_build = f"the project's own build ({own[0].top})" if own else _unknown_build(project)
    if sources or kind:
        for draft in loose_drafts(project, towards, is_stand_in=its_build is not None):
            if its_build:
                draft.notes.append(f"This calls nvcc itself, and does not test {its_build}.")
            yield draft
        yield from _documented(project, kind) if not own else ()
    # That someone else's code builds says nothing of the project's own.
    if not own and (kind or all(is_third_party(each.name) for each in sources)):
        yield from _drafts(project, starts[:1], starts)
    if sources:
        yield sources_draft(project, sources, its_build)


def _drafts(
    project: ProjectFiles, chosen: list[Start], every: list[Start]
) -> Iterator[RecipeDraft]:
    for start in chosen:
        folders = dict.fromkeys(each.directory for each in every)
        apart = [e for e in folders if not (_holds(start.directory, e) or _holds(e, start.top))]
        system = next(each for each in _SYSTEMS if each.kind == start.kind)
        for draft in system.drafts(project, start):
            if apart:
                note = f"Other folders have builds of their own, left out here: {listed(apart)}."
                draft.notes.append(note)
            yield draft


def _documented(project: ProjectFiles, kind: str | None) -> Iterable[RecipeDraft]:
    """Commands that name CUDA come first. Others add little to what the build files tell."""
    drafts = [each for name in documents(project) for each in documented_drafts(project, name, "")]
    wanted = [each for each in drafts if not all(map(lacks_cuda, each.steps[0].commands))]
    return (wanted or (drafts if kind else []))[:_MOST_DOCUMENTED]


def _has_own_kernels(project: ProjectFiles) -> bool:
    return any(e.has_kernels and not is_third_party(e.name) for e in project.code.values())


def _holds(directory: str, path: str) -> bool:
    return not directory or f"{path}/".startswith(f"{directory}/")


def _starts(project: ProjectFiles, kind: str | None, towards: str | None) -> list[Start]:
    """Return the files at which a build with CUDA begins, the likeliest first."""
    starts = []
    for system in (each for each in _SYSTEMS if kind in (None, each.kind)):
        for top in project.named(system.top):
            files = system.files(project, top)
            if files and (kind or any(_NAMES_CUDA.search(project.script(e)) for e in files)):
                starts.append(Start(system.kind, system.title, top, files, project))

    def rank(start: Start) -> tuple[int, ...]:
        directory = start.directory
        code = [each for each in start.code if each.has_kernels]
        return (
            is_third_party(start.top),
            towards is not None and not _holds(directory, towards),
            not code,
            _is_wrapper(project, start, starts),
            directory.count("/") + bool(directory),
            -len(code),
            KINDS.index(start.kind),
            posixpath.basename(start.top) not in (*MAKEFILES, "setup.py", "pyproject.toml"),
            not re.search(r"(?i)cuda|gpu", start.top),
            sum(each.bare.count(";") for each in code) < _FEWEST_STATEMENTS,
            len(set(project.foreign_includes(code))),  # each may be one more thing to supply
        )

    def may_reach_cuda(start: Start) -> bool:
        names_one = re.search(r"\.cu\b|cuda_sources", "\n".join(map(project.script, start.scripts)))
        return bool(names_one) or any(e.has_kernels or e.name in cuda for e in start.code)

    cuda = project.named(r".*\.cu")  # host code that calls cuFFT, say, has no kernels
    if not kind and (_has_own_kernels(project) or not all(map(is_third_party, cuda))):
        starts = list(filter(may_reach_cuda, starts))
    return sorted(starts, key=rank)


def _is_wrapper(project: ProjectFiles, start: Start, starts: list[Start]) -> bool:
    """Whether this only calls or binds another build, which is then better run itself."""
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


def _unknown_build(project: ProjectFiles) -> str | None:
    for title, pattern in _UNKNOWN_SYSTEMS.items():
        if names := [each for each in project.named(pattern) if not is_third_party(each)]:
            return f"the project's build with {title} ({min(names, key=len)})"
    return None


def _refusal(project: ProjectFiles, kind: str | None, where: str) -> UsageError:
    if kind:
        problem = f"no project of the kind `{kind}` is here"
        return UsageError(problem, hint="leave --kind out", where=where)
    problem = "no CUDA project is here"
    hint = "name a folder with CUDA sources, or with a build that uses CUDA"
    if not project.modes:
        problem = "the folder is empty, or git ignores all of it"
    return UsageError(problem, hint=about_empty_submodules(project) or hint, where=where)


def _is_only_a_mex(project: ProjectFiles, starts: list[Start]) -> bool:
    """A library or a program may bring a mex along, which its own build then leaves out."""
    if not starts:
        return True
    top = project.script(starts[0].top)
    if starts[0].kind in ("make", "script"):
        first_rule = re.search(r"(?m)^[^\s.=:][^=:\n]*:(?!=).*(\n\t.*)*", top)
        has_program = any(each.defines("main") for each in project.units)
        return bool(
            re.search(r"(?i)mex|mkoctfile", first_rule[0] if first_rule and has_program else top)
        )
    return bool(re.search(r"(?im)^find_package\s*\(\s*Matlab\b[^)]*REQUIRED", top))
