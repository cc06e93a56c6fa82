"""For `cudabox init`: add steps that let Linux build sources written on Windows or macOS."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from cudabox.model.environment import WORK
from cudabox.project.draft import STAND_INS, DraftStep, RecipeDraft, as_path
from cudabox.project.files import SYSTEM_HEADER, Code, ProjectFiles, as_on_linux

# Shim headers go three levels down, so that one for `../../a.h` still lies under the root.
_SHIM_ROOT = f"{WORK}/.includes/"
_SHIM_FOLDER = f"{_SHIM_ROOT}1/2/3"
_SHELL_SCRIPT = re.compile(r"(\.(ba)?sh|(^|/)configure(\.ac|\.in)?)$")
# Visual Studio's templates and habit bring these into many files that use nothing of them.
_WINDOWS_HEADER = re.compile(
    r"(?i)(windows|conio|dos|tchar|io|direct|process|intrin|crtdbg|corecrt\w*|sdkddkver"
    r"|stdafx|targetver|pch)\.h"
)


def prepare_foreign_scripts(project: ProjectFiles, draft: RecipeDraft) -> None:
    """Add a step that strips CRLF from scripts, as the shell takes CR for part of a word."""
    scripts = filter(_SHELL_SCRIPT.search, dict.fromkeys([*draft.scripts, *draft.generated]))
    if paths := [f"{WORK}/{each}" for each in scripts if b"\r\n" in project.content(each)]:
        command = shlex.join(["sed", "-i", r"s/\r$//", *paths])
        why = "These scripts have the line ends of Windows."
        draft.steps.insert(0, DraftStep("line-ends", [command], why))


def prepare_foreign_sources(project: ProjectFiles, draft: RecipeDraft) -> None:
    """Add steps that write shim headers and convert UTF-16, if cudabox itself calls nvcc."""
    if draft.kind not in STAND_INS:  # the project's own build was written for Linux
        return
    shims = dict(shim for code in draft.code for shim in _shim_headers(project, code))
    commands = [
        f"echo {shlex.quote(text)} | install -D /dev/stdin {shlex.quote(f'{_SHIM_FOLDER}/{name}')}"
        for name, text in shims.items()
        if posixpath.normpath(posixpath.join(_SHIM_FOLDER, name)).startswith(_SHIM_ROOT)
    ]
    if commands:
        why = (
            "Linux does not know these includes. Each leads to the header that is meant, or is "
            "empty, so that code which does use Windows still fails."
        )
        draft.steps.insert(0, DraftStep("includes", commands, why))
        draft.add_to_path("CPATH", _SHIM_FOLDER)
    if utf16 := [as_path(each.name) for each in draft.code if project.is_utf16(each.name)]:
        commands = [f"iconv -f UTF-16 -t UTF-8 {e} > /tmp/text && cp /tmp/text {e}" for e in utf16]
        draft.steps.insert(0, DraftStep("encoding", commands, "gcc does not read UTF-16."))


def _shim_headers(project: ProjectFiles, code: Code) -> Iterator[tuple[str, str]]:
    """Yield each include that Linux would not find, with a shim that redirects it or is empty."""
    for written in re.findall(r'(?m)^\s*#\s*include\s*[<"]([^">\n]+)', code.text):
        path = as_on_linux(written)
        found, meant = project.find_include(code.name, path), path
        if found and path != written:
            meant = f"{WORK}/{found[0]}"
        elif not found and f'"{written}"' in code.text and (file := _misnamed(project, path)):
            meant = f"{WORK}/{file}"
        is_unconditional = code.includes.get(path)
        if meant != written:
            yield written, f"#include <{meant}>"
        elif not found and is_unconditional and _WINDOWS_HEADER.fullmatch(path):
            yield written, ""


def _misnamed(project: ProjectFiles, path: str) -> str | None:
    """Return the project's file that an include misses by its case, or by `../` or `C:/`."""
    alike = project.alike(path)
    if len(alike) != 1 or SYSTEM_HEADER.fullmatch(path):
        return None
    has_other_case = posixpath.basename(alike[0]) != posixpath.basename(path)
    return alike[0] if has_other_case or re.match(r"\.\./|\w:/", path) else None
