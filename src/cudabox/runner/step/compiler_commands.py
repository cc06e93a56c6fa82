"""Read the events of command_watcher/watcher.c: which compilers a step ran, and on which files."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from cudabox.runner.step.compile_watch import TRIAL_FOLDER

SOURCES = (".cu", ".c", ".cc", ".cpp", ".cxx", ".c++", ".f", ".f90", ".cuf", ".s")
_COMPILED = (".o", ".obj", ".a", ".ptx", ".cubin", ".fatbin")
_OUTPUT_OPTIONS = ("-o", "--output-file")
# The word after one of these is a file, but no input of the command.
_FILE_OPTIONS = {*_OUTPUT_OPTIONS, "-MT", "-MQ", "-MF", "-include", "--pre-include"}
_SUFFIX_OF_OUTPUT = {"-c": ".o", "-dc": ".o", "-S": ".s", "-ptx": ".ptx", "-cubin": ".cubin"}
_BUILDS_NOTHING = {"-E", "-fsyntax-only", "--preprocess", "-dryrun", "--dryrun"}
_LISTS_HEADERS = {"-M", "-MM"}


@dataclass(frozen=True)
class Command:
    """A run of a compiler or linker. Its paths are absolute, as the step saw them."""

    inputs: dict[str, int]  # each with its size in bytes when the command began, or -1
    output: str
    has_passed: bool
    only_lists_headers: bool  # for make's dependencies


def commands_in(events: bytes, read_file: Callable[[str], str]) -> Iterator[Command]:
    """Yield the commands that set out to build something, in the order in which they began.

    `read_file` gives the text of a response file, in which CMake passes a link's objects.
    """
    began: list[list[str]] = []
    latest: dict[str, int] = {}  # the index in `began`, by PID
    statuses: dict[int, str] = {}  # by that index
    for event in os.fsdecode(events).split("\0\x1e"):
        match event.split("\0"):
            case ["began", pid, folder, program, *arguments]:
                latest[pid] = len(began)
                began.append([folder, program, *arguments])
            case ["ended", pid, status] if pid in latest:
                statuses[latest[pid]] = status
    for index, (folder, program, *arguments) in enumerate(began):
        # A compiler with no status was killed. lld and mold never run their exit handlers.
        is_linker = "ld" in program.replace(".", "-").split("-")
        has_passed = statuses[index] == "0" if index in statuses else is_linker
        sizes = dict(zip(arguments[1::2], arguments[::2], strict=False))
        words = list(_with_response_files(arguments[1::2], folder, read_file))
        inputs, output = _files_named_by(words)
        is_discarded = output == os.devnull or TRIAL_FOLDER.search(f"{folder}/")
        if _BUILDS_NOTHING.isdisjoint(words) and not is_discarded:
            yield Command(
                {_absolute(folder, each): _size(sizes.get(each, "")) for each in inputs},
                _absolute(folder, output),
                has_passed,
                only_lists_headers=not _LISTS_HEADERS.isdisjoint(words),
            )


def _absolute(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _size(field: str) -> int:
    return int(field) if field.isdecimal() else -1


def _with_response_files(
    words: Sequence[str], folder: str, read_file: Callable[[str], str]
) -> Iterator[str]:
    for before, word in zip(["", *words], words, strict=False):
        if word.startswith("@") or before in ("--options-file", "-optf"):
            text = read_file(_absolute(folder, word.removeprefix("@")))
            yield from (each.strip('"') for each in text.split())
        else:
            yield word


def _files_named_by(words: Sequence[str]) -> tuple[list[str], str]:
    """Return a command's sources and objects, and its output."""
    inputs, output = [], ""
    for before, word in zip(["", *words], words, strict=False):
        if before in _OUTPUT_OPTIONS:
            output = word
        elif word.startswith(("-o", "--output-file=")) and not word.startswith("-optf"):
            output = word.removeprefix("--output-file").removeprefix("-o").lstrip("=")
        elif before in _FILE_OPTIONS or word.startswith("-"):
            continue
        elif word.lower().endswith(SOURCES + _COMPILED):
            inputs.append(word)
    suffix = next(filter(None, map(_SUFFIX_OF_OUTPUT.get, words)), None)
    by_default = PurePosixPath(inputs[0]).stem + suffix if suffix and inputs else "a.out"
    return inputs, output or by_default
