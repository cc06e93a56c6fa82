"""Find the compiles and links that failed in a step, even if the step hid that.

The library in command_watcher/ notes how each compiler ends. A step could notice it, so only the
builds of a search get it, where an exit code of 0 is about to be taken for a proof.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from cudabox.engine.interface import Folder, Job
from cudabox.model.environment import WORK
from cudabox.model.processors import PROCESSORS
from cudabox.runner.step.compile_watch import TRIAL_FOLDER
from cudabox.store.trees import Tree
from cudabox.store.work_folders import WorkFolder

COMMAND_WATCHER_FOLDER = Path(__file__).with_name("command_watcher")

_LIBRARY_IN_SANDBOX = "/etc/cudabox-command-watcher.so"
_EVENTS_IN_SANDBOX = "/cudabox/commands"  # watcher.c names it too
_SOURCES = (".cu", ".c", ".cc", ".cpp", ".cxx", ".c++", ".f", ".f90", ".cuf", ".s")
_COMPILED = (".o", ".obj", ".a", ".ptx", ".cubin", ".fatbin")
_OUTPUT_OPTIONS = ("-o", "--output-file")
_SUFFIX_OF_OUTPUT = {"-c": ".o", "-dc": ".o", "-S": ".s", "-ptx": ".ptx", "-cubin": ".cubin"}
# The word after one of these is a file, and no input of the command.
_FILE_OPTIONS = {*_OUTPUT_OPTIONS, "-MT", "-MQ", "-MF", "-include", "--pre-include"}
_BUILDS_NOTHING = {"-E", "-M", "-MM", "-fsyntax-only", "--preprocess", "-dryrun", "--dryrun"}
# Of the sources that a build writes to test its compiler:
_LONGEST_WRITTEN_TEST = 2000  # bytes
_NAMES_OF_WRITTEN_TESTS = ("test", "conftest", "tmp", "dummy")


@dataclass(frozen=True)
class _Command:
    """A run of a compiler or linker. Its paths are absolute, as the step saw them."""

    inputs: tuple[str, ...]
    output: str
    has_passed: bool


def with_command_watch(job: Job, machine: str) -> Job:
    """Return the job with the library in each of its processes. The events go beside its log."""
    if machine not in (each.name for each in PROCESSORS):
        return job
    events = _events_of(job)
    events.parent.mkdir()
    events.touch()
    events.chmod(0o666)  # a step that is root may run a compiler as another user
    # Unlike $LD_PRELOAD, this file also reaches a build that clears its environment.
    files = {
        "/etc/ld.so.preload": f"{_LIBRARY_IN_SANDBOX}\n".encode(),
        _LIBRARY_IN_SANDBOX: (COMMAND_WATCHER_FOLDER / f"{machine}.so").read_bytes(),
    }
    watched = replace(job, system=job.system.with_files(files))
    return watched.with_folders(Folder(events.parent, _EVENTS_IN_SANDBOX))


def failed_sources(job: Job, work: WorkFolder, given: Tree) -> list[str] | None:
    """Return the files of /work whose compile or link failed, or None if that was not watched.

    A command does not count if it tests the compiler, or if another made the same output from the
    same files, as a second try with other flags does. `given` are the project's files.
    """
    events = _events_of(job)
    if not events.is_file() or events.is_symlink():
        return None
    origins = _Origins(work, given)
    ended: dict[tuple[frozenset[str], str], bool] = {}
    for command in _commands(events.read_bytes()):
        build = origins.note(command), command.output
        ended[build] = ended.get(build, False) or command.has_passed
    return sorted({name for (names, _), passed in ended.items() if not passed for name in names})


def _events_of(job: Job) -> Path:
    return job.log.with_name("commands") / "events"


def _commands(events: bytes) -> Iterator[_Command]:
    """Yield the commands that set out to build something, in the order in which they began."""
    began: list[list[str]] = []
    latest: dict[str, int] = {}  # the place in `began`, by PID
    passed: set[int | None] = set()
    for event in os.fsdecode(events).split("\0\x1e")[:-1]:
        pid, *fields = event.split("\0")
        if fields[1:]:
            latest[pid] = len(began)
            began.append(fields)
        else:
            passed.add(latest.get(pid))
    for at, (folder, _program, *words) in enumerate(began):
        if _BUILDS_NOTHING.isdisjoint(words):
            command = _parse(folder, words, at in passed)
            if command.output != os.devnull and not TRIAL_FOLDER.search(f"{folder}/"):
                yield command


def _parse(folder: str, words: Sequence[str], has_passed: bool) -> _Command:
    inputs, output = [], ""
    for before, word in zip(["", *words], words, strict=False):
        if before in _OUTPUT_OPTIONS:
            output = word
        elif word.startswith(("-o", "--output-file=")) and not word.startswith("-op"):
            output = word.removeprefix("--output-file").removeprefix("-o").lstrip("=")
        elif before not in _FILE_OPTIONS and word.lower().endswith(_SOURCES + _COMPILED):
            inputs += [] if word.startswith("-") else [word]
    if not output:
        suffix = next(filter(None, map(_SUFFIX_OF_OUTPUT.get, words)), None)
        output = PurePosixPath(inputs[0]).stem + suffix if suffix and inputs else "a.out"
    paths = [posixpath.normpath(posixpath.join(folder, each)) for each in (output, *inputs)]
    return _Command(tuple(paths[1:]), paths[0], has_passed)


class _Origins:
    """Traces the inputs of a step's commands back to the project's files."""

    def __init__(self, work: WorkFolder, given: Tree) -> None:
        self._work = work
        self._given = given
        self._of_outputs: dict[str, frozenset[str]] = {}
        self._by_name = {posixpath.basename(name): name for name in given}

    def note(self, command: _Command) -> frozenset[str]:
        """Return the project's files that go into the command, or none if it is a test."""
        origins = {path: self._of(path) for path in command.inputs}
        sources = [names for path, names in origins.items() if path.lower().endswith(_SOURCES)]
        # A test that the build has written may be linked with the project's own library.
        is_test = bool(sources) and not any(sources)
        found = frozenset() if is_test else frozenset().union(*origins.values())
        self._of_outputs[command.output] = found
        return found

    def _of(self, path: str) -> frozenset[str]:
        if path in self._of_outputs:
            return self._of_outputs[path]
        name = posixpath.relpath(path, WORK)
        if name in self._given:
            return frozenset([name])
        original = self._by_name.get(posixpath.basename(path))  # of a copy or a link
        if original and PurePosixPath(path).stem not in _NAMES_OF_WRITTEN_TESTS:
            return frozenset([original])
        made = self._work.statuses.get(name)
        is_short = made and name.endswith(_SOURCES) and made.st_size < _LONGEST_WRITTEN_TEST
        return frozenset([name] if made and not is_short else [])
