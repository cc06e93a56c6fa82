"""Put a placeholder in for each toolchain file that a bundle left out, and notice if one is read.

A program may hide that it could not load a library, or even pass without it. So reads are watched
through inotify, and a step that read a placeholder counts neither as a pass nor as a failure.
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

WAS_READ = re.compile(r"cudabox: the bundle left out (.+)")

_CONTENT = b'#!/bin/sh\necho "cudabox: the bundle left out $0" >&2\nexit 127\n'.ljust(80, b"\n")
_NOT_FOUND = 127
_MOST_NAMED = 3


@dataclass(frozen=True)
class _Copy:
    mount: Mount
    placeholders: Mapping[Path, str]  # with what each stands for in the sandbox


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
        self.first = self._make()
        self._free: list[_Copy] = []  # the first stays unwatched, for cudabox's own probes

    @contextmanager
    def lease(self) -> Iterator[_Copy]:
        with self._lock:
            copy = self._free.pop() if self._free else self._make()
        try:
            yield copy
        finally:
            self._free.append(copy)

    def _make(self) -> _Copy:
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
            what = name if is_code else posixpath.dirname(name) + "/*"
            if (first := shared.setdefault(what, path)) != path:
                os.link(first, path)
            else:
                path.write_bytes(_CONTENT)
                path.chmod(0o755 if is_program else 0o644)
        self._count += 1
        return _Copy(
            Mount(folder, self._target, f"{self._key}-{self._count}"),
            {path: posixpath.normpath(f"{self._target}/{what}") for what, path in shared.items()},
        )


@contextmanager
def _watching(files: Mapping[Path, str]) -> Iterator[Callable[[], list[str]]]:
    """Yield a function that names the files that have been read. Raise OSError if it cannot."""
    if sys.platform != "linux":
        raise OSError
    from inotify_simple import INotify, flags  # which fails on a Mac

    with INotify() as notifier:
        first_read = flags.ACCESS | flags.ONESHOT
        names = {notifier.add_watch(path, first_read): name for path, name in files.items()}
        yield lambda: [names[event.wd] for event in notifier.read(0) if event.mask & flags.ACCESS]


class Placeholders:
    """Makes a job fail, and say so in its log, if it reads a placeholder."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._copies: dict[Path, _Copies] = {}
        self._once = Once()
        self.is_blind = False  # whether any job ran with no watch

    def mount(self, target: str, listing: str, tree: Tree) -> Mount:
        copies = self._once((target, listing), lambda: _Copies(self._store, target, tree))
        if copies.first.placeholders:
            self._copies[copies.first.mount.source] = copies
        return copies.first.mount

    def run_watched(self, engine: Engine, job: Job) -> Exit:
        with ExitStack() as stack:
            mounts, placeholders = list(job.system.mounts), dict[Path, str]()
            for index, mount in enumerate(mounts):
                if mount.source in self._copies:
                    copy = stack.enter_context(self._copies[mount.source].lease())
                    mounts[index] = copy.mount
                    placeholders |= copy.placeholders
            files_read = None
            with suppress(OSError):  # the kernel has no inotify, or no watches to spare
                if self._once("sees", lambda: self._sees_reads(engine, job.system)):
                    files_read = stack.enter_context(_watching(placeholders))
            if files_read is None:
                self.is_blind = True
            ended = engine.run(replace(job, system=replace(job.system, mounts=tuple(mounts))))
            read = files_read() if files_read else []
        if not read:
            return ended
        with job.log.open("a", errors="replace") as log:
            log.write(f"\ncudabox: the bundle left out {', '.join(read[:_MOST_NAMED])}\n")
        return replace(ended, code=_NOT_FOUND)

    def _sees_reads(self, engine: Engine, system: System) -> bool:
        """Test whether inotify sees a sandbox's reads. It does not if a daemon gets copies."""
        tree = dict.fromkeys(("read", "unread"), Entry("file", 0o755, 0))
        copy = _Copies(self._store, "/opt/cudabox/trial", tree).first
        wanted = f"{copy.mount.target}/read"
        system = replace(system, mounts=(*system.mounts, copy.mount))
        with (
            _watching(copy.placeholders) as files_read,
            probe(self._store, engine.run, system, f"read line <{wanted}"),
        ):
            return files_read() == [wanted]
