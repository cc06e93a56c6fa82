"""Split shell text into lines, commands and words, and find the project's files that it runs."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from cudabox.project.files import ProjectFiles, without_comments
from cudabox.project.readers.make import MAKE_FILES, MAKEFILES

_MOST_FILES = 40
_LONGEST_FILE = 200_000
_LOGICAL_LINE = re.compile(r"(?:[^\n]*\\\n)*[^\n]*\n?")
_SCRIPT = re.compile(r"\.(sh|bash|inc|conf|config|env|py)$|(^|/)[^./]+$")
_MAKE = re.compile(r"\bg?make\b|\$[({]MAKE[)}]")


def logical_lines(text: str) -> Iterator[re.Match[str]]:
    """Yield each line of a script or makefile with its continuations. Skip blanks and comments."""
    lines = _LOGICAL_LINE.finditer(text)
    return (each for each in lines if each[0].strip()[:1] not in ("", "#"))


def simple_commands(line: str) -> list[str]:
    """Split a line at the operators that stand outside quotes."""
    return re.findall(r"""(?:"[^"]*"|'[^']*'|>&|[^;|&])+""", line)


def words_of(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def is_makefile(path: str) -> bool:
    return re.fullmatch(rf"({MAKE_FILES})(\.in|\.am)?", posixpath.basename(path)) is not None


@dataclass(frozen=True)
class BuildFile:
    path: str  # empty for the command itself
    lines: tuple[str, ...]  # with continued lines joined, and no comments

    @property
    def is_makefile(self) -> bool:
        return is_makefile(self.path)


def files_run_by(project: ProjectFiles, command: str, directory: str) -> list[BuildFile]:
    """Return the command, and then the scripts and makefiles that it leads to."""
    files, seen = [_build_file("", command)], set()
    for file in files:
        for path in _files_named_in(project, file, [directory, posixpath.dirname(file.path)]):
            if path not in seen and len(files) < _MOST_FILES:
                seen.add(path)
                text = project.read(path)
                if "\0" not in text and len(text) <= _LONGEST_FILE:
                    files.append(_build_file(path, text))
    return files


def _build_file(path: str, text: str) -> BuildFile:
    return BuildFile(path, tuple(filter(str.strip, without_comments(text).splitlines())))


def _files_named_in(project: ProjectFiles, file: BuildFile, folders: list[str]) -> Iterator[str]:
    """Yield the scripts and makefiles that a file names. Each `cd` or -C adds to the `folders`."""

    def places(word: str) -> list[str]:
        word = re.sub(r"^/work/|^\$[({]?\w+[)}]?/", "", word)
        return [posixpath.normpath(posixpath.join(each, word)) for each in dict.fromkeys(folders)]

    for line in file.lines:
        for word in re.findall(r"(?:\bcd|\s-C)\s*[\"']?([^\s;&\"']+)", line):
            folders += (each for each in places(word) if each in project.modes)
        words = re.findall(r"[\w$(){}./+-]+", line)
        words += MAKEFILES if _MAKE.search(line) else ()
        for word in words:
            # Skip configure scripts: they mention many variables that the build never reads.
            if (is_makefile(word) or _SCRIPT.search(word)) and "configure" not in word:
                yield from filter(None, map(project.file_at, places(word)))
