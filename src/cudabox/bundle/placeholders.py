"""For `cudabox resume`: put a stub in place of each omitted toolchain file, and detect reads.

A program may hide that it could not load a library, or even pass without it. So inotify watches
these placeholders, and a step that reads one counts neither as a pass nor as a failure.
"""

import os
import posixpath
import re
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.bundle.listings import carried, left_out
from cudabox.engine.interface import Engine, Exit, Job, Mount, System
from cudabox.engine.probe import probe
from cudabox.model.once import Once
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Entry, Tree, restore

PLACEHOLDER_MESSAGE = re.compile(r"cudabox: the bundle left out (.+)")

_STUB = b'#!/bin/sh\necho "cudabox: the bundle left out $0" >&2\nexit 127\n'.ljust(80, b"\n")
_EXIT_NOT_FOUND = 127
_MAX_PATHS_IN_MESSAGE = 3


@dataclass(frozen=True)
class _Copy:
    mount: Mount
    placeholders: Mapping[Path, str]  # from a path on this machine to the path in the sandbox


class _Copies:
    """Copies of one folder, one for each running step, to tell which step read a placeholder."""

    def __init__(self, store: Store, target: str, tree: Tree) -> None:
        self._store = store
        self._target = target
        self._tree = tree
        self._key = digest_of(tree)
        self._lock = threading.Lock()
        self._count = 0
        self._original = store.new_path()
        folders = (name for name, entry in tree.items() if entry.kind == "folder")
        writable = {name: tree[name]._replace(mode=0o755) for name in folders}
        restore(store, carried(tree) | writable, self._original)
        self.unwatched = self._new_copy()  # for cudabox's own commands; no step leases it
        self._idle: list[_Copy] = []

    @contextmanager
    def lease(self) -> Iterator[_Copy]:
        with self._lock:
            copy = self._idle.pop() if self._idle else self._new_copy()
        try:
            yield copy
        finally:
            self._idle.append(copy)

    def _new_copy(self) -> _Copy:
        folder = self._store.new_folder()
        folder.chmod(0o755)
        for name, entry in sorted(carried(self._tree).items()):
            if entry.kind == "folder":
                (folder / name).mkdir()
            else:
                os.link(self._original / name, folder / name, follow_symlinks=False)
        # inotify's watches are limited, so a folder's headers and data share one placeholder.
        shared: dict[str, Path] = {}
        for name in sorted(left_out(self._tree)):
            path, is_program = folder / name, self._tree[name].mode & stat.S_IXUSR
            is_code = is_program or ".so" in path.name
            label = name if is_code else posixpath.dirname(name) + "/*"
            if label in shared:
                os.link(shared[label], path)
            else:
                shared[label] = path
                path.write_bytes(_STUB)
                path.chmod(0o755 if is_program else 0o644)
        self._count += 1
        return _Copy(
            Mount(folder, self._target, f"{self._key}-{self._count}"),
            {path: posixpath.normpath(f"{self._target}/{label}") for label, path in shared.items()},
        )


@contextmanager
def _watching(files: Mapping[Path, str]) -> Iterator[Callable[[], list[str]]]:
    """Yield a function that names the files that have been read. Raise OSError if it cannot."""
    if sys.platform != "linux":
        raise OSError
    from inotify_simple import INotify, flags  # importing it fails on macOS

    with INotify() as notifier:
        first_read = flags.ACCESS | flags.ONESHOT
        names = {notifier.add_watch(path, first_read): name for path, name in files.items()}
        yield lambda: [names[event.wd] for event in notifier.read(0) if event.mask & flags.ACCESS]


class Placeholders:
    """Mounts a bundle's folders with placeholders, and fails any job that reads one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._copies: dict[Path, _Copies] = {}
        self._once = Once()
        self.ran_unwatched = False  # whether any job ran without inotify

    def mount(self, target: str, listing: str, tree: Tree) -> Mount:
        copies = self._once((target, listing), lambda: _Copies(self._store, target, tree))
        if copies.unwatched.placeholders:
            self._copies[copies.unwatched.mount.source] = copies
        return copies.unwatched.mount

    def run_watched(self, engine: Engine, job: Job) -> Exit:
        """Run a job on its own copies of the folders. If it reads a placeholder, log that."""
        with ExitStack() as stack:
            mounts, placeholders = list(job.system.mounts), dict[Path, str]()
            for index, mount in enumerate(mounts):
                if mount.source in self._copies:
                    copy = stack.enter_context(self._copies[mount.source].lease())
                    mounts[index] = copy.mount
                    placeholders |= copy.placeholders
            files_read = None
            with suppress(OSError):  # the kernel has no inotify, or no watches to spare
                if self._once("sees", lambda: self._inotify_works(engine, job.system)):
                    files_read = stack.enter_context(_watching(placeholders))
            if files_read is None:
                self.ran_unwatched = True
            ended = engine.run(replace(job, system=replace(job.system, mounts=tuple(mounts))))
            read = files_read() if files_read else []
        if not read:
            return ended
        with job.log.open("a", errors="replace") as log:
            log.write(f"\ncudabox: the bundle left out {', '.join(read[:_MAX_PATHS_IN_MESSAGE])}\n")
        return replace(ended, code=_EXIT_NOT_FOUND)

    def _inotify_works(self, engine: Engine, system: System) -> bool:
        """Test whether inotify sees a sandbox's reads. It cannot if the engine copies mounts."""
        tree = dict.fromkeys(("read", "unread"), Entry("file", 0o755, 0))
        copy = _Copies(self._store, "/opt/cudabox/trial", tree).unwatched
        wanted = f"{copy.mount.target}/read"
        system = replace(system, mounts=(*system.mounts, copy.mount))
        with (
            _watching(copy.placeholders) as files_read,
            probe(self._store, engine.run, system, f"read line <{wanted}"),
        ):
            return files_read() == [wanted]
