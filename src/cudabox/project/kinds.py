"""Which kind a project is of, and its draft."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from cudabox.knowledge.cuda_index import cuda_index
from cudabox.model.errors import UsageError
from cudabox.project.adapt import adapt
from cudabox.project.cmake import CMAKE_FILES, cmake_draft
from cudabox.project.draft import RecipeDraft
from cudabox.project.files import ProjectFiles
from cudabox.project.history import add_history
from cudabox.project.loose import loose_draft, mex_draft
from cudabox.project.make import (
    AUTOTOOLS_FILES,
    MAKE_FILES,
    MAKEFILES,
    autotools_draft,
    make_draft,
)
from cudabox.project.meson import MESON_FILES, meson_draft
from cudabox.project.needs import add_needs
from cudabox.project.python import PYTHON_TOPS, python_draft, python_scripts


@dataclass(frozen=True)
class _System:
    kind: str
    title: str
    top: str  # patterns for file names
    files: str | Callable[[ProjectFiles, str], list[str]]
    fill: Callable[[ProjectFiles, RecipeDraft], None]

    def scripts(self, project: ProjectFiles, directory: str) -> list[str]:
        if callable(self.files):
            return self.files(project, directory)
        return project.named(self.files, directory)


# In one folder, the first wins: users run pip where they can, and a Makefile beside the others is
# their output.
_SYSTEMS = (
    _System("python", "a Python package", PYTHON_TOPS, python_scripts, python_draft),
    _System("cmake", "a CMake project", r"CMakeLists\.txt", CMAKE_FILES, cmake_draft),
    _System("meson", "a Meson project", r"meson\.build", MESON_FILES, meson_draft),
    _System(
        "autotools",
        "an autotools project",
        r"configure(\.ac|\.in)?",
        AUTOTOOLS_FILES,
        autotools_draft,
    ),
    _System("make", "a Make project", "|".join(MAKEFILES), MAKE_FILES, make_draft),
)
KINDS = (*(each.kind for each in _SYSTEMS), "loose", "mex")
_UNKNOWN_SYSTEMS = {
    "Bazel": r"(WORKSPACE|MODULE|BUILD)\.bazel|WORKSPACE",
    "Cargo": r"Cargo\.toml",
    "Go": r"go\.mod",
    "Gradle": r"build\.gradle(\.kts)?",
    "Maven": r"pom\.xml",
    "node-gyp": r"binding\.gyp",
    "Premake": r"premake\d?\.lua",
    "qmake": r".*\.pro",
    "SCons": r"SConstruct",
    "Waf": r"wscript",
    "xmake": r"xmake\.lua",
    "Zig": r"build\.zig",
}


def draft_for(project: ProjectFiles, kind: str | None, where: str) -> RecipeDraft:
    draft = _choose(project, kind, where)
    add_history(project, draft)
    add_needs(project, draft)
    adapt(project, draft)
    # A project may use the toolkit from host code alone, or compile its kernels as it runs.
    has_kernels = any(
        each.name.endswith(".cu") and "__global__" in each.words for each in draft.code
    )
    has_kernels |= any("<<<" in each.bare or "__device__" in each.words for each in draft.code)
    draft.steps = [replace(e, compiles_cuda=has_kernels and e.name == "build") for e in draft.steps]
    if draft.kind != "mex" and not any(step.gpu for step in draft.steps):
        draft.notes.append("No program or test was found to run, so `passed` means that it builds.")
    return draft


def _choose(project: ProjectFiles, kind: str | None, where: str) -> RecipeDraft:
    tops = _tops(project, kind)
    has_mex = any(each.defines("mexFunction") for each in project.units)
    if has_mex and (kind == "mex" or (kind is None and _is_only_a_mex(project, tops))):
        return mex_draft(project)
    if kind is None and _uses_cuda(project):
        _refuse_unknown_system(project, _depth(tops[0][0]) if tops else None, where)
    if tops:
        (directory, system), *others = tops
        prefix = f"{directory}/" if directory else ""
        code = project.with_includes(c for c in project.code.values() if c.name.startswith(prefix))
        found = system.title + (f" in {directory}" if directory else "")
        scripts = system.scripts(project, directory)
        draft = RecipeDraft(system.kind, found, code, scripts, directory=directory)
        system.fill(project, draft)
        apart = dict.fromkeys(at for at, _ in others if not f"{at}/".startswith(prefix))
        if apart:
            names = ", ".join(list(apart)[:5]) + (", and more" if len(apart) > 5 else "")
            draft.notes.append(f"Other folders have builds of their own, left out here: {names}.")
        return draft
    if kind in (None, "loose") and project.units and _uses_cuda(project):
        return loose_draft(project)
    if kind:
        raise UsageError(
            f"no project of the kind `{kind}` is here", hint="leave --kind out", where=where
        )
    problem = (
        "no CUDA project is here"
        if project.modes
        else "the folder is empty, or git ignores all of it"
    )
    hint = (
        "name a folder with .cu files, or with a build of CMake, Make, Meson, autotools or pip "
        "for CUDA"
    )
    raise UsageError(problem, hint=hint, where=where)


def _uses_cuda(project: ProjectFiles) -> bool:
    includes = project.foreign_includes(project.code.values())
    return bool(project.named(r".*\.cu")) or any(cuda_index().header(path) for path, _ in includes)


def _tops(project: ProjectFiles, kind: str | None) -> list[tuple[str, _System]]:
    """The folders in which a CUDA build starts, the highest first."""
    tops = []
    for system in (each for each in _SYSTEMS if kind in (None, each.kind)):
        for directory in dict.fromkeys(map(posixpath.dirname, project.named(system.top))):
            names = system.scripts(project, directory)
            scripts = map(project.script, names)
            if (kind and names) or any(re.search(r"(?i)cuda|nvcc|\.cu\b", e) for e in scripts):
                tops.append((directory, system))
    return sorted(tops, key=lambda top: _depth(top[0]))


def _depth(directory: str) -> int:
    return directory.count("/") + 1 if directory else 0


def _refuse_unknown_system(project: ProjectFiles, known_at: int | None, where: str) -> None:
    """`known_at` is the depth of the highest build of a known kind."""
    for title, pattern in _UNKNOWN_SYSTEMS.items():
        for name in project.named(pattern):
            if _depth(posixpath.dirname(name)) < (2 if known_at is None else known_at):
                message = f"this project is built with {title} ({name}), which init does not know"
                hint = (
                    "write a recipe of `matrix: {cuda: [12.9, latest]}` and `steps: [{run: "
                    "COMMAND}]`, "
                    "with the build's programs under `tools`; or name a --kind"
                )
                raise UsageError(message, hint=hint, where=where)


def _is_only_a_mex(project: ProjectFiles, tops: list[tuple[str, _System]]) -> bool:
    """A library or a program may bring a mex along, which its own build then leaves out."""
    if not tops:
        return True
    directory, system = tops[0]
    top = "\n".join(
        project.script(name)
        for name in project.named(system.top)
        if posixpath.dirname(name) == directory
    )
    if system.kind == "make":
        first_rule = re.search(r"(?m)^[^\s.=:][^=:\n]*:(?!=).*(\n\t.*)*", top)
        has_program = any(each.defines("main") for each in project.units)
        return bool(
            re.search(r"(?i)mex|mkoctfile", first_rule[0] if first_rule and has_program else top)
        )
    return bool(re.search(r"(?im)^find_package\s*\(\s*Matlab\b[^)]*REQUIRED", top))
