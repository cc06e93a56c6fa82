"""The times and modes that steps see on a source's files.

make decides by times, and a clone or a `touch` changes them while the content stays. So the files
of folders and git commits get times that follow from their content, and modes as under umask 022.
An archive's times are part of its content, and stay.
"""

import os
import stat
import time
from collections.abc import Iterable
from functools import cache

from cudabox.store.blobs import blob_path
from cudabox.store.store import Store
from cudabox.store.trees import Entry, Tree, read_listing
from cudabox.store.work_folders import WorkFolder

_SECOND = 10**9
SETTLED_TIME = 1_577_836_800 * _SECOND  # 2020: a zip file, and so a wheel, cannot date from 1970
_MARGIN = 60 * _SECOND
_BUILT_SUFFIXES = (".o", ".obj", ".lo", ".a", ".so", ".gch", ".pch", ".ptx", ".cubin", ".fatbin")


def times_of_layers(count: int, archives: Iterable[Tree]) -> list[int]:
    """Return a time for each source. Its files may replace earlier ones, so they are newer."""
    times = (entry.mtime for tree in archives for entry in tree.values() if entry.kind == "file")
    first = max(SETTLED_TIME, max(times, default=0) + 2 * _MARGIN)
    return [first + position * _SECOND for position in range(count)]


def settled(store: Store, tree: Tree, when: int) -> Tree:
    """Give all files one time. What a compiler left among them is older, so it is built again."""
    return {
        name: Entry(
            entry.kind,
            _as_under_usual_umask(entry.mode),
            when - _MARGIN if _is_built(store, name, entry) else when,
            *entry[3:],
        )
        for name, entry in tree.items()
    }


def with_settled_folders(archive: Tree) -> Tree:
    """An archive need not list its folders, and unpacking then makes them as it goes."""
    return {
        name: entry
        if entry.kind == "file"
        else entry._replace(mode=_as_under_usual_umask(entry.mode), mtime=SETTLED_TIME)
        for name, entry in archive.items()
    }


def restore_true_times(store: Store, listing: str | None, work: WorkFolder) -> None:
    """For a step with `caches`, where an edit must look newer than what an earlier run built."""
    if listing is None:
        return
    true, now = read_listing(store, listing), time.time_ns()
    for name, entry in work.tree.items():
        original = entry._replace(mtime=now) if true is None else true.get(name)
        if original and entry.kind == "file" and original.content == entry.content:
            os.utime(work.path / name, ns=(original.mtime, original.mtime))


@cache
def _as_under_usual_umask(mode: int) -> int:
    shared = mode & (stat.S_IRUSR | stat.S_IXUSR)
    return mode & stat.S_IRWXU | shared >> 3 | shared >> 6


def _is_built(store: Store, name: str, entry: Entry) -> bool:
    if entry.kind != "file" or name.endswith(_BUILT_SUFFIXES):
        return entry.kind == "file"
    if not entry.mode & stat.S_IXUSR:
        return False
    try:
        with open(blob_path(store, entry.content), "rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:  # the step that needs the file finds this damage, and mends it
        return False
