"""Normalise the mtimes and modes that steps see on a source's files.

make goes by which file is newer, and a step's cache key holds every mtime that the step sees. So a
folder's files keep only the order of their mtimes, and files written together, as by a clone, share
one. A commit's files all share one. An archive's mtimes are part of its content, and stay. Modes
become what umask 022 would give.
"""

import stat
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import pairwise

from cudabox.store.blobs import blob_path
from cudabox.store.store import Store
from cudabox.store.trees import Entry, Tree

_SECOND_NS = 10**9
SETTLED_TIME = 1_577_836_800 * _SECOND_NS  # 2020: a zip file, and so a wheel, cannot date from 1970
_MARGIN = 60 * _SECOND_NS
_SEPARATE_WRITES_NS = _SECOND_NS // 2  # longer than git or cp takes from one file to the next
_BUILT_SUFFIXES = (".o", ".obj", ".lo", ".a", ".so", ".gch", ".pch", ".ptx", ".cubin", ".fatbin")


def time_after(archives: Iterable[Tree]) -> int:
    """Return the time for the first folder or commit, whose files may replace the archives'."""
    times = (entry.mtime for tree in archives for entry in tree.values() if entry.kind == "file")
    return max(SETTLED_TIME, max(times, default=0) + 2 * _MARGIN)


def order_of_writing(tree: Tree, edited: Collection[str]) -> dict[str, int]:
    """Number a folder's files from the oldest. Those that were written together share a number.

    A file that was `edited` since the last commit keeps its exact place among the others.
    """
    times = {name: entry.mtime for name, entry in tree.items() if entry.kind == "file"}
    exact = {times[name] for name in edited if name in times}
    distinct = sorted(set(times.values()))
    numbers = dict.fromkeys(distinct[:1], 0)
    for earlier, later in pairwise(distinct):
        is_apart = later - earlier > _SEPARATE_WRITES_NS or earlier in exact or later in exact
        numbers[later] = numbers[earlier] + 1 if is_apart else numbers[earlier]
    return {name: numbers[mtime] for name, mtime in times.items()}


def settled(store: Store, tree: Tree, when: int, order: Mapping[str, int]) -> Tree:
    """Date files from `when`, a second per rank in `order`. Compiled files get an older time."""

    def time_of(name: str, entry: Entry) -> int:
        if _is_built(store, name, entry):
            return when - _MARGIN
        return when + order.get(name, 0) * _SECOND_NS

    return {
        name: Entry(entry.kind, _as_under_usual_umask(entry.mode), time_of(name, entry), *entry[3:])
        for name, entry in tree.items()
    }


def next_time(when: int, order: Mapping[str, int]) -> int:
    """Return the time for the next source. Its files may replace these, so they are newer."""
    return when + (max(order.values(), default=0) + 1) * _SECOND_NS


def with_settled_folders(archive: Tree) -> Tree:
    """Give folders and links a fixed time and mode, as an archive need not list its folders."""
    return archive | {
        name: entry._replace(mode=_as_under_usual_umask(entry.mode), mtime=SETTLED_TIME)
        for name, entry in archive.items()
        if entry.kind != "file"
    }


@cache
def _as_under_usual_umask(mode: int) -> int:
    shared = mode & (stat.S_IRUSR | stat.S_IXUSR)
    return mode & stat.S_IRWXU | shared >> 3 | shared >> 6


def _is_built(store: Store, name: str, entry: Entry) -> bool:
    """Whether this is a compiler's output: an object file, a library or an ELF program."""
    if entry.kind != "file":
        return False
    if name.endswith(_BUILT_SUFFIXES):
        return True
    if not entry.mode & stat.S_IXUSR:
        return False
    try:
        with open(blob_path(store, entry.content), "rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:  # the step that needs the file finds this damage, and mends it
        return False
