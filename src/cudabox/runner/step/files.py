"""Which of a step's files the cache keeps, and whether it still has them."""

import stat
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath

from cudabox.runner.plan.tree import Plan
from cudabox.store.blobs import DamagedError
from cudabox.store.store import Store, remove_tree
from cudabox.store.trees import Tree, capture, is_whole, read_listing, save_tree
from cudabox.store.work_folders import WorkFolder, lay_out

_ROOM_FOR_VARIANTS = 32 << 20
_BYTES_A_LISTED_FILE = 150

Mend = Callable[[], None]  # stores again what the cache has lost of the sources


def room_for_last_steps(plan: Plan) -> int | None:
    """The bytes that each may add to the cache, in case the recipe gains a step after it.

    One build for each toolchain is worth keeping at any size. Its variants share a fixed room.
    """
    variants = max((len(root.cells) for root in plan.roots), default=1)
    return None if variants == 1 else _ROOM_FOR_VARIANTS // variants


def fits(work: WorkFolder, room: int | None) -> bool:
    try:
        new = [status for name, status in work.statuses.items() if name not in work.unchanged]
    except OSError:  # such as paths too long to walk, which must not cost the step its result
        return False
    size = sum(each.st_size for each in new) + len(work.statuses) * _BYTES_A_LISTED_FILE
    return room is None or size <= room


def keep_files(store: Store, work: WorkFolder, only: Sequence[str] | None) -> str:
    """All that the step left, or only the files that these patterns list."""
    statuses = {
        name: status
        for name, status in work.statuses.items()
        if only is None or (stat.S_ISREG(status.st_mode) and is_listed(name, only))
    }
    return save_tree(store, capture(store, work.path, statuses, work.unchanged))


def has_files(store: Store, digest: str, mend: Mend, only: Sequence[str] | None = None) -> bool:
    """Reads them all, or only those that the patterns list."""

    def is_there() -> bool:
        tree = read_listing(store, digest)
        return tree is not None and is_whole(store, tree if only is None else listed(tree, only))

    if is_there():
        return True
    mend()
    return is_there()


def lay_out_files(store: Store, digest: str, mend: Mend, path: Path) -> WorkFolder:
    def attempt() -> WorkFolder:
        tree = read_listing(store, digest)
        if tree is None:
            raise DamagedError(store, digest)
        return lay_out(store, tree, path)

    try:
        return attempt()
    except DamagedError:
        if not has_files(store, digest, mend):
            raise
    remove_tree(path)
    return attempt()


def listed(tree: Tree, patterns: Sequence[str]) -> Tree:
    return {n: e for n, e in tree.items() if e.kind == "file" and is_listed(n, patterns)}


def is_listed(path: str, patterns: Sequence[str]) -> bool:
    """A pattern that matches a folder lists all that is in it."""

    @cache  # or each further `**` multiplies the time
    def match(parts: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
        if not wanted:
            return True
        if wanted[0] == "**":
            return any(match(parts[n:], wanted[1:]) for n in range(len(parts)))
        return bool(parts) and fnmatchcase(parts[0], wanted[0]) and match(parts[1:], wanted[1:])

    return any(match(tuple(path.split("/")), PurePosixPath(each).parts) for each in patterns)
