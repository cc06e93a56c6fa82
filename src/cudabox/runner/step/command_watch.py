"""Find the compiles and links that failed in a step, even if the step hid that.

The library in command_watcher/ notes how each compiler ends. A step could notice it, so only the
builds of `fix` and `init --try` get it, where an exit code of 0 is about to be taken for a proof.
"""

import posixpath
import stat
from dataclasses import replace
from functools import partial
from pathlib import Path

from cudabox.engine.interface import Folder, Job
from cudabox.model.environment import WORK
from cudabox.model.processors import PROCESSORS
from cudabox.runner.step.compiler_commands import SOURCES, Command, commands_in
from cudabox.store.trees import Tree
from cudabox.store.work_folders import WorkFolder

COMMAND_WATCHER_FOLDER = Path(__file__).with_name("command_watcher")

_LIBRARY_IN_SANDBOX = "/etc/cudabox-command-watcher.so"
_EVENTS_IN_SANDBOX = "/cudabox/commands"  # watcher.c names it too
_LONGEST_WRITTEN_TEST = 2000  # bytes of a source that a build writes to test its compiler


def with_command_watch(job: Job, machine: str) -> Job:
    """Return the job with the library in each of its processes. The events go beside its log."""
    if machine not in (each.name for each in PROCESSORS):
        return job
    events = _events_file(job)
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


def may_have_noticed_the_watch(job: Job) -> bool:
    """Tell whether the step ran ldd, or a 32-bit program, which warns that it cannot load it."""
    events = b"\x1e" + _events(job)
    is_in_the_log = _LIBRARY_IN_SANDBOX.encode() in job.log.read_bytes()
    return is_in_the_log or b"\x1eldd\0" in events or b"\0-m32\0" in events


def failed_sources(job: Job, work: WorkFolder, own_files: Tree | None) -> list[str]:
    """Return the project's files whose compile or link failed, by their paths in /work.

    A command does not count if it tests the compiler, or if a later one makes the same output, as
    a second try with other flags does. A step that went on from an earlier build has the project's
    `own_files`, since its /work holds that build's too.
    """
    origins = _Origins(own_files or work.tree, work)
    failures: dict[str, set[frozenset[str]]] = {}  # the files of each command, by its output
    not_listed: set[str] = set()
    compiled: set[str] = set()
    for command in commands_in(_events(job), partial(_text_in, work)):
        names = origins.of_command(command)
        earlier = failures.setdefault(command.output, set())
        if command.only_lists_headers:
            not_listed |= set() if command.has_passed else names
        elif command.has_passed:
            earlier -= {each for each in earlier if each & names}
            compiled |= names
        else:
            earlier.add(names)
    failed = {name for commands in failures.values() for names in commands for name in names}
    # make may stop at a listing that fails. Only a clean build shows what was never compiled.
    return sorted(failed if own_files else failed | (not_listed - compiled))


def _events_file(job: Job) -> Path:
    return job.log.with_name("commands") / "events"


def _events(job: Job) -> bytes:
    file = _events_file(job)
    return file.read_bytes() if file.is_file() and not file.is_symlink() else b""


def _text_in(work: WorkFolder, path: str) -> str:
    """Return the text of a regular file that the step left in /work, or else nothing."""
    name = posixpath.relpath(path, WORK)
    status = work.statuses.get(name)
    is_readable = status and stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IRUSR
    return (work.path / name).read_text("utf-8", "replace") if is_readable else ""


class _Origins:
    """Traces the inputs of a step's commands back to the project's files."""

    def __init__(self, own_files: Tree, work: WorkFolder) -> None:
        self._own_files = own_files
        self._work = work
        self._of_outputs: dict[str, frozenset[str]] = {}
        self._originals = {(posixpath.basename(n), e.size): n for n, e in own_files.items()}

    def of_command(self, command: Command) -> frozenset[str]:
        """Return the project's files that go into the command, or none if it is a test."""
        origins = {path: self._of_file(path, size) for path, size in command.inputs.items()}
        # A test that the build has written may be linked with the project's own library.
        outside_libraries = [names for path, names in origins.items() if not path.endswith(".a")]
        is_test = bool(outside_libraries) and not any(outside_libraries)
        found = frozenset() if is_test else frozenset().union(*origins.values())
        if not command.only_lists_headers:
            self._of_outputs[command.output] = found
        return found

    def _of_file(self, path: str, size: int) -> frozenset[str]:
        if path in self._of_outputs:
            return self._of_outputs[path]
        name = posixpath.relpath(path, WORK)
        if name in self._own_files:
            return frozenset([name])
        if original := self._originals.get((posixpath.basename(path), size)):  # a copy or a link
            return frozenset([original])
        if path.lower().endswith(SOURCES):
            # The tests of configure and cgo can be long too, but they are deleted after use.
            is_generated_code = size > _LONGEST_WRITTEN_TEST and name in self._work.statuses
            return frozenset([name] if is_generated_code else [])
        is_in_work = not name.startswith("../")
        return frozenset([name] if is_in_work else [])
