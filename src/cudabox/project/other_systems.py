"""What sources and scripts from Windows or macOS need before Linux can build with them."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from cudabox.model.environment import WORK
from cudabox.project.draft import STAND_INS, DraftStep, RecipeDraft, as_path
from cudabox.project.files import SYSTEM_HEADER, Code, ProjectFiles, as_on_linux

# It lies so deep that an include which starts with `../../` stays under .includes.
_TOP = f"{WORK}/.includes/"
_FOLDER = f"{_TOP}1/2/3"
_SHELL_SCRIPT = re.compile(r"(\.(ba)?sh|(^|/)configure(\.ac|\.in)?)$")
# Visual Studio's templates and habit bring these into many files that use nothing of them.
_OF_WINDOWS = re.compile(
    r"(?i)(windows|conio|dos|tchar|io|direct|process|intrin|crtdbg|corecrt\w*|sdkddkver"
    r"|stdafx|targetver|pch)\.h"
)


def prepare_foreign_scripts(project: ProjectFiles, draft: RecipeDraft) -> None:
    """The shell takes a carriage return for a part of the line's last word."""
    scripts = filter(_SHELL_SCRIPT.search, dict.fromkeys([*draft.scripts, *draft.generated]))
    if paths := [f"{WORK}/{each}" for each in scripts if b"\r\n" in project.content(each)]:
        command = shlex.join(["sed", "-i", r"s/\r$//", *paths])
        why = "These scripts have the line ends of Windows."
        draft.steps.insert(0, DraftStep("line-ends", [command], why))


def prepare_foreign_sources(project: ProjectFiles, draft: RecipeDraft) -> None:
    """Only where cudabox calls nvcc itself: a build of the project's own was made for Linux."""
    if draft.kind not in STAND_INS:
        return
    headers = dict(header for code in draft.code for header in _headers_for(project, code))
    if commands := [
        f"echo {shlex.quote(text)} | install -D /dev/stdin {shlex.quote(f'{_FOLDER}/{written}')}"
        for written, text in headers.items()
        if posixpath.normpath(posixpath.join(_FOLDER, written)).startswith(_TOP)
    ]:
        why = (
            "Linux does not know these includes. Each leads to the header that is meant, or is "
            "empty, so that code which does use Windows still fails."
        )
        draft.steps.insert(0, DraftStep("includes", commands, why))
        draft.add_to_path("CPATH", _FOLDER)
    if wide := [as_path(each.name) for each in draft.code if project.is_utf16(each.name)]:
        commands = [f"iconv -f UTF-16 -t UTF-8 {e} > /tmp/text && cp /tmp/text {e}" for e in wide]
        draft.steps.insert(0, DraftStep("encoding", commands, "gcc does not read UTF-16."))


def _headers_for(project: ProjectFiles, code: Code) -> Iterator[tuple[str, str]]:
    """Yield each include that Linux would not find, with the text of a header to stand for it."""
    for written in re.findall(r'(?m)^\s*#\s*include\s*[<"]([^">\n]+)', code.text):
        path = as_on_linux(written)
        found, meant = project.find_include(code.name, path), path
        if found and path != written:
            meant = f"{WORK}/{found[0]}"
        elif not found and f'"{written}"' in code.text and (own := _misnamed(project, path)):
            meant = f"{WORK}/{own}"
        if meant != written:
            yield written, f"#include <{meant}>"
        elif not found and code.includes.get(path) and _OF_WINDOWS.fullmatch(path):
            yield written, ""


def _misnamed(project: ProjectFiles, path: str) -> str | None:
    """Return the one file that is meant by a wrong case, or by a folder outside the project."""
    alike = project.alike(path)
    if len(alike) != 1 or SYSTEM_HEADER.fullmatch(path):
        return None
    has_other_case = posixpath.basename(alike[0]) != posixpath.basename(path)
    return alike[0] if has_other_case or re.match(r"\.\./|\w:/", path) else None
