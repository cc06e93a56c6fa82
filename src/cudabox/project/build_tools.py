"""For `cudabox init`: add the tools that a build runs, such as ninja, autoconf or git."""

import re

from cudabox.fetch.git.command import has_commits
from cudabox.project.draft import RecipeDraft
from cudabox.project.files import ProjectFiles

_FORTRAN_SOURCE = r".*\.(?i:f|f77|f90|f95|f03|f08|for)"
_FORTRAN_COMPILER = re.compile(r"gfortran|mpif(90|ort)|\bFortran\b|AC_PROG_F|\$[({]FC\b")
# Each entry of a recipe's `tools`, with a pattern for the commands that need it.
_TOOLS = {
    "meson": r"\bmeson\s+(setup|compile|build)|\$[({]MESON[)}]",
    "ninja": r"\bmeson\s+(setup|compile|build)|\bninja\s+-|-G\W*Ninja|\$[({](MESON|NINJA)[)}]",
    "go": r"\bgo\s+(build|install|generate)\b",
    "rust": r"\bcargo\s+build\b",
}
# Such as `git describe`, `${GIT_EXECUTABLE} rev-parse` or CMake's `git_describe(...)`.
_ASKS_GIT = re.compile(
    r"(?i)(\bgit|GIT_EXE\w*|\bGIT)[)}\"]*\s+(-C\s+\S+\s+)?(describe|rev-parse|rev-list|log)\b"
    r"|\bgit_describe\s*\(|\bgit-version-gen\b"
)


def add_build_tools(project: ProjectFiles, draft: RecipeDraft) -> None:
    commands = [command for step in draft.steps for command in step.commands]
    scripts = "\n".join(map(project.script, draft.scripts))
    scripts_are_commands = draft.kind in ("make", "script", "commands")  # unlike CMakeLists.txt
    text = "\n".join([*commands, scripts if scripts_are_commands else ""])
    draft.tools += [e for e in _TOOLS if e not in draft.tools and re.search(_TOOLS[e], text)]
    if scripts_are_commands and re.search(r"\bcmake\s+[-.]", text):
        draft.packages.append("cmake")
    if re.search(r"\b(autoreconf|autogen\.sh)\b", text):
        files = project.named(r"configure\.(ac|in)|(?!aclocal|lt|libtool).*\.m4", draft.directory)
        m4 = "\n".join(map(project.script, files))
        draft.packages += ["autoconf", "automake"]
        draft.packages += ["libtool"] if re.search(r"LT_INIT|A[CM]_PROG_LIBTOOL", m4) else []
        defined_macros = re.findall(r"AC_DEFUN\(\[?(\w+)", m4)
        if any(macro not in defined_macros for macro in re.findall(r"\bAX_\w+", m4)):
            draft.packages.append("autoconf-archive")
    if _FORTRAN_COMPILER.search(scripts) and project.named(_FORTRAN_SOURCE, draft.directory):
        draft.packages.append("gfortran")
    for name in (*draft.packages, *draft.tools):
        draft.reasons.setdefault(name, "the build runs it")


def add_history(project: ProjectFiles, draft: RecipeDraft) -> None:
    asking = next((name for name in draft.scripts if _ASKS_GIT.search(project.script(name))), None)
    if asking is not None and has_commits(project.folder):
        draft.has_history = True
        draft.packages.append("git")
        draft.notes.append(
            f"{asking} asks git for the version, so the source comes with its history. "
            "In CI, check out all of it: `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab."
        )
