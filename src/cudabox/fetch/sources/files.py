"""Store the files of a source folder, without reading those unchanged since the last run.

A file's size and mtime can be put back after a write, but not its ctime. So a file is taken as
unchanged if its "stamp" is: its device, inode, mode, size, mtime and ctime.

A write through a memory mapping sets those times only if its page was clean. So a file gets no
stamp while it is fresh enough to have dirty pages, nor on a file system that never cleans them.
"""

import math
import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from cudabox.store.blobs import copy_in, has_blob
from cudabox.store.file_system import file_system_of
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Entry, Status, Statuses, Tree, read_listing, save_tree

_FORMAT = 2  # the version of the stored stamps
_MOST_READ_ATTEMPTS = 3  # for a file that changes while it is read
_TICK_SECONDS = 0.02  # longer than a tick of the clocks that kernels stamp files with
_COARSE_CLOCK_NS = 10_000_000
_IN_MEMORY = ("tmpfs", "ramfs", "hugetlbfs", "devtmpfs", "rootfs")
_SLACK_SECONDS = 60  # for a busy disk, and for a file server's clock


def read_files(store: Store, folder: Path, files: Statuses, reads_all: bool) -> Tree:
    """Store a folder's `files`, which are its names with their statuses, and return the tree."""
    key = digest_of("folder", _FORMAT, str(folder))
    known, known_stamps = ({}, {}) if reads_all else _previous_reading(store, key)
    tree: Tree = {}
    stamps: dict[str, str] = {}
    for name, entry in known.items():
        stamp = _current_stamp(f"{folder}/{name}", files[name]) if name in files else None
        if stamp and stamp == known_stamps.get(name) and has_blob(store, entry.content, entry.size):
            tree[name], stamps[name] = entry, stamp
    unread = {name: status for name, status in files.items() if name not in tree}
    for _ in range(_MOST_READ_ATTEMPTS):
        if unread:
            # A second write in the same clock tick would not change the stamp, so let the tick
            # pass. Sleeping avoids comparing our clock with a file server's.
            time.sleep(_TICK_SECONDS)
            unread = _read(store, folder, unread, tree, stamps)
    for name in unread:
        store.context.observer.note(
            f"{folder}/{name} keeps changing: the steps get it as it was last read"
        )
    if tree != known or stamps != known_stamps:
        store.write_json("sources", key, {"tree": save_tree(store, tree), "stamps": stamps})
    return tree


def _previous_reading(store: Store, key: str) -> tuple[Tree, dict[str, str]]:
    match store.read_json("sources", key):
        case {"tree": str(digest), "stamps": dict(stamps)}:
            return read_listing(store, digest) or {}, stamps
    return {}, {}


def _read(
    store: Store, folder: Path, files: Statuses, tree: Tree, stamps: dict[str, str]
) -> Statuses:
    """Add the files to `tree` and `stamps`. Return those that changed while being read."""
    changed: Statuses = {}
    clean_before = time.time_ns() - _fresh_seconds() * 10**9
    in_memory: dict[int, bool] = {}  # by device
    for name, before in files.items():
        store.context.stop.check()
        tree.pop(name, None)
        try:
            file = _open(f"{folder}/{name}")
        except FileNotFoundError:
            continue
        with file:
            # Times are set as a write begins. This seek waits for one that is under way.
            with suppress(OSError):
                file.seek(0, os.SEEK_DATA)
            digest, size = copy_in(store, file)
            after = Status.of(os.fstat(file.fileno()))
        tree[name] = Entry("file", stat.S_IMODE(after.st_mode), after.st_mtime_ns, digest, size)
        stamp = _stamp(after)
        if after.st_dev not in in_memory:
            in_memory[after.st_dev] = file_system_of(folder / name).kind in _IN_MEMORY
        is_clean = after.st_ctime_ns < clean_before and not in_memory[after.st_dev]
        if after != before and stamp != _stamp(before):
            changed[name] = after
        # A round ctime means a coarse clock (FAT, SFTP), and then it is seldom a true ctime.
        elif is_clean and after.st_ctime_ns % _COARSE_CLOCK_NS:
            stamps[name] = stamp
    return changed


def _fresh_seconds() -> float:
    """Return how long after a write the kernel may still hold its page as dirty."""
    try:
        expiry = int(Path("/proc/sys/vm/dirty_expire_centisecs").read_text())
        period = int(Path("/proc/sys/vm/dirty_writeback_centisecs").read_text())
    except (OSError, ValueError):
        return math.inf
    return (expiry + period) / 100 + _SLACK_SECONDS if period else math.inf


def _open(path: str) -> BinaryIO:
    """Open a file without following or blocking, as it may have become a link or a pipe."""
    flags = os.O_NOFOLLOW | os.O_NONBLOCK
    return open(path, "rb", buffering=0, opener=lambda path, usual: os.open(path, usual | flags))


def _current_stamp(path: str, status: Status) -> str | None:
    if os.major(status.st_dev):  # a disk of this machine
        return _stamp(status)
    # NFS answers from memory for up to a minute, and asks its server only when a file is opened.
    with suppress(OSError), _open(path) as file:
        return _stamp(os.fstat(file.fileno()))
    return None


def _stamp(status: Status | os.stat_result) -> str:
    times = f"{status.st_mtime_ns} {status.st_ctime_ns}"
    return f"{status.st_dev} {status.st_ino} {status.st_mode} {status.st_size} {times}"
