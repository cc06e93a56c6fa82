"""Lay out a step's /work quickly, by reusing the files that an earlier step left untouched.

When a file is laid out, its inode and ctime are recorded as its "mark". No step can set a ctime, so
a file that keeps its mark is unchanged in bytes, mode, links and attributes. A finished step's
/work becomes a "spare". Only its unchanged files, and folders of nothing else, are moved to the
next /work. All else is made anew, so a step cannot tell which step had the files before it.
"""

import mmap
import os
import stat
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from cudabox.store.blobs import change_mark
from cudabox.store.store import Store, remove_tree
from cudabox.store.trees import Status, Statuses, Tree, is_closed, restore, walk

# A smaller tree is copied in less time than `_marks` waits for the file system's clock to tick.
_MIN_ENTRIES_TO_REUSE = 100
_MIN_BYTES_TO_REUSE = 4 << 20
_LONGEST_WAIT_SECONDS = 0.02
_REMOVING_THREADS = 8

Marks = dict[str, int]  # each a `change_mark`


@dataclass(eq=False)
class WorkFolder:
    """A step's /work, with what is needed to tell afterwards which files the step touched."""

    path: Path
    tree: Tree  # what was laid out
    marks: Marks

    @cached_property
    def statuses(self) -> Statuses:
        """The status of each file that the step left. Read it only after the step has ended."""
        return walk(self.path)

    @cached_property
    def unchanged(self) -> Tree:
        return {
            name: self.tree[name]
            for name, status in self.statuses.items()
            if self.marks.get(name) == change_mark(status.st_ino, status.st_ctime_ns)
        }


@dataclass
class _Spares:
    """The /work folders of finished steps. There are never more than steps ran at once."""

    sees_all_writes: bool
    folders: list[WorkFolder] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def take(self, tree: Tree) -> WorkFolder | None:
        def files_in_common(spare: WorkFolder) -> int:
            return sum(tree.get(name) == entry for name, entry in spare.unchanged.items())

        with self.lock:
            if len(self.folders) > 1:
                self.folders.sort(key=files_in_common)
            return self.folders.pop() if self.folders else None


_spares: WeakKeyDictionary[Store, _Spares] = WeakKeyDictionary()


def lay_out(store: Store, tree: Tree, path: Path) -> WorkFolder:
    """Make a /work with the tree's files, moving in those that a spare folder has unchanged."""
    size = sum(entry.size for entry in tree.values())
    if len(tree) < _MIN_ENTRIES_TO_REUSE and size < _MIN_BYTES_TO_REUSE:
        restore(store, tree, path)
        return WorkFolder(path, tree, {})
    spares = _spares.get(store) or _spares.setdefault(store, _Spares(_sees_mapped_writes(store)))
    if spare := spares.take(tree):
        try:
            marks = _restore_from(store, tree, path, spare)
        finally:
            remove_tree(spare.path)
    else:
        restore(store, tree, path)
        marks = {}
    if not spares.sees_all_writes:
        return WorkFolder(path, tree, {})
    return WorkFolder(path, tree, marks | _marks(path, tree.keys() - marks.keys()))


def put_aside(store: Store, work: WorkFolder) -> None:
    """Offer a finished step's folder to the next."""
    with suppress(OSError):  # such as paths too long to walk
        if work.marks and work.unchanged:
            _remove_files(work, work.statuses.keys() - work.unchanged.keys())
            work.path = work.path.rename(store.new_path())
            with _spares[store].lock:
                _spares[store].folders.append(work)


def clear_spares(store: Store) -> None:
    """Remove the spare folders in parallel, since each removal may wait for a disk."""
    while store in _spares and (spare := _spares[store].take({})):
        names = list(spare.unchanged)
        with ThreadPoolExecutor(_REMOVING_THREADS) as pool:
            for start in range(_REMOVING_THREADS):
                pool.submit(_remove_files, spare, names[start::_REMOVING_THREADS])
        remove_tree(spare.path)


def _restore_from(store: Store, tree: Tree, path: Path, spare: WorkFolder) -> Marks:
    """Lay a tree out with a spare's unchanged files. Return the marks that still hold."""
    reusable = {
        name
        for name, entry in spare.unchanged.items()
        if tree.get(name) == entry and _can_move(spare.statuses[name])
    }
    not_reusable = (tree.keys() | spare.statuses.keys()) - reusable
    for name in not_reusable:  # a folder cannot be reused if anything below it cannot
        while (name := _parent(name)) in reusable:
            reusable.remove(name)
    # Remove these first, or the disk would hold two trees.
    _remove_files(spare, not_reusable & spare.unchanged.keys())
    inside = {name for name in reusable if _parent(name) in reusable}  # they move with their folder
    rest = {name: entry for name, entry in tree.items() if name not in inside}
    restore(store, rest, path, {name: f"{spare.path}/{name}" for name in reusable - inside})
    return {name: spare.marks[name] for name in inside}


def _remove_files(work: WorkFolder, names: Iterable[str]) -> None:
    for name in names:
        with suppress(OSError):  # a folder, or a file that the store has taken
            os.unlink(f"{work.path}/{name}")


def _parent(name: str) -> str:
    return name.rpartition("/")[0]


def _can_move(status: Status) -> bool:
    """Whether this is neither a folder whose mode `walk` changed, nor a file with other links."""
    return not is_closed(status) if stat.S_ISDIR(status.st_mode) else status.st_nlink == 1


def _marks(folder: Path, names: set[str]) -> Marks:
    marks: Marks = {}
    for name in names:
        with suppress(PermissionError):  # in a closed folder
            status = os.lstat(f"{folder}/{name}")
            marks[name] = change_mark(status.st_ino, status.st_ctime_ns)
    # A write in the clock's current tick would not change a ctime, so wait for the next tick.
    newest, deadline = max(marks.values(), default=0), time.monotonic() + _LONGEST_WAIT_SECONDS
    while (now := change_mark(0, _clock(folder))) <= newest and time.monotonic() < deadline:
        time.sleep(0.001)
    return {name: mark for name, mark in marks.items() if mark < now}


def _clock(folder: Path) -> int:
    os.utime(folder)
    return folder.stat().st_ctime_ns


def _sees_mapped_writes(store: Store) -> bool:
    """Whether a write through a memory mapping changes a file's times. On tmpfs it does not."""
    path = store.new_path()
    path.write_bytes(b"0")
    os.utime(path, (0, 0))
    before = path.stat().st_mtime_ns
    with suppress(OSError), path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        content[0] += 1
    return path.stat().st_mtime_ns != before
