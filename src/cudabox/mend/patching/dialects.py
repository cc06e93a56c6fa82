"""The kinds of build file, and their commands as spans of text."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from cudabox.mend.build_files import BuildFile
from cudabox.mend.patching.files import ProjectFiles

Dialect = Literal["make", "shell", "cmake", "python", "meson"]

_LOGICAL_LINE = re.compile(r"(?:[^\n]*\\\n)*[^\n]*\n?")
_CMAKE_COMMAND = re.compile(
    r"(?m)^[ \t]*(?P<name>\w+)[ \t]*\("
    r'(?P<arguments>(?:"(?:\\[\s\S]|[^"\\])*"|#.*\n|\([^()]*\)|[^()"#])*)\).*\n?'
)
_FILES_OF_A_TOOL = {
    r"\bcmake\b|\bpip3?\b|setup\.py": r"CMakeLists\.txt|.*\.cmake",
    r"\bpip3?\b|setup\.py": r"setup\.py",
    r"\bmeson\b": r"meson\.build",
}


def dialect_of(path: str) -> Dialect:
    name = posixpath.basename(path)
    if name == "CMakeLists.txt" or name.endswith(".cmake"):
        return "cmake"
    if name.endswith(".py"):
        return "python"
    if name == "meson.build":
        return "meson"
    return "make" if BuildFile(path, ()).is_makefile else "shell"


def build_paths(files: ProjectFiles, reached: Sequence[BuildFile]) -> list[str]:
    """Return the project's files that a step's build reads, the topmost first."""
    known = set(files.paths)
    paths = [each.path for each in reached if each.path in known]
    commands = "\n".join(line for each in reached for line in each.lines)
    for tool, names in _FILES_OF_A_TOOL.items():
        own = (each for each in files.paths if re.fullmatch(names, posixpath.basename(each)))
        paths += sorted(own, key=lambda path: path.count("/")) if re.search(tool, commands) else []
    return list(dict.fromkeys(paths))


def statements(text: str, dialect: Dialect) -> Iterator[re.Match[str]]:
    """Yield CMake's commands, or else lines with their continuations. Comments are left out."""
    if dialect == "cmake":
        yield from cmake_commands(text)
    else:
        lines = _LOGICAL_LINE.finditer(text)
        yield from (each for each in lines if each[0].strip()[:1] not in ("", "#"))


def cmake_commands(text: str, name: str = r"\w+") -> Iterator[re.Match[str]]:
    commands = _CMAKE_COMMAND.finditer(text)
    return (each for each in commands if re.fullmatch(name, each["name"], re.IGNORECASE))


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
