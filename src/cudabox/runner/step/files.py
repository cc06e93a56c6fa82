"""Lay out a step's files from the cache, and store those that the step leaves.

A tree is a stored listing of /work, named by its digest. $PREFIX is stored as a folder of the tree,
and is moved out of /work while the step runs.
"""

import mmap
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath

from cudabox.engine.interface import Folder, Job
from cudabox.model.environment import PREFIX, PREFIX_IN_TREE, place_of
from cudabox.model.errors import CudaboxError
from cudabox.model.recipe import Step
from cudabox.runner.plan.tree import Plan
from cudabox.runner.step.secrets import Secrets
from cudabox.store.blobs import DamagedError
from cudabox.store.store import Store, file_digest, remove_tree
from cudabox.store.trees import Tree, capture, is_whole, read_listing, save_tree
from cudabox.store.work_folders import WorkFolder, lay_out

_ROOM_FOR_VARIANTS = 32 << 20
_LISTING_BYTES_PER_FILE = 150
_COMPILERS = ("nvcc", "gcc", "g++", "cc", "c++")

Mend = Callable[[], None]  # stores the sources again, if the cache has lost some of them


def room_for_last_steps(plan: Plan) -> int | None:
    """Return the bytes that a cell's last step may add to the cache, or None for no limit.

    A last step's files are only useful if the recipe later gains a step. With one cell per
    toolchain they are kept at any size; several cells of one toolchain share a fixed allowance.
    """
    variants = max((len(root.cells) for root in plan.roots), default=1)
    return None if variants == 1 else _ROOM_FOR_VARIANTS // variants


def fits(work: WorkFolder, room: int | None) -> bool:
    """Tell whether keeping the step's files would add at most `room` bytes to the cache."""
    try:
        new = [status for name, status in work.statuses.items() if name not in work.unchanged]
    except OSError:  # such as paths too long to walk, which must not cost the step its result
        return False
    size = sum(each.st_size for each in new) + len(work.statuses) * _LISTING_BYTES_PER_FILE
    return room is None or size <= room


def keep_files(store: Store, work: WorkFolder, only: Sequence[str] | None) -> str:
    """Store all that the step left, or only what the patterns list. Return the tree's digest."""
    statuses = {
        name: status
        for name, status in work.statuses.items()
        if only is None or (stat.S_ISREG(status.st_mode) and path_matches(name, only))
    }
    return save_tree(store, capture(store, work.path, statuses, work.unchanged))


def find_leak(
    step: Step, secrets: Secrets, work: WorkFolder, only: Sequence[str] | None
) -> CudaboxError | None:
    """Return an error if the step put a secret into a file that would be kept."""
    if not secrets.labels:
        return None
    new = {
        name: status
        for name, status in work.statuses.items()
        if name not in work.unchanged and (only is None or path_matches(name, only))
    }
    for name, label in secrets.found(work.path, new):
        before = work.tree.get(name)
        is_file = stat.S_ISREG(new[name].st_mode)
        if not (before and is_file and before.content == file_digest(work.path / name)):
            return CudaboxError(
                f"`{step.name}` left {label} in {secrets.mask(place_of(name))}, "
                "so none of its files is kept",
                hint="remove it within the step, or write it under $HOME, which is never stored",
                where=step.where,
            )
    return None


def has_files(store: Store, digest: str, mend: Mend, only: Sequence[str] | None = None) -> bool:
    """Tell whether a tree's files are intact: all, or only those that the patterns list."""

    def is_there() -> bool:
        tree = read_listing(store, digest)
        if tree is not None and only is not None:
            tree = files_matching(tree, only)
        return tree is not None and is_whole(store, tree)

    if is_there():
        return True
    mend()
    return is_there()


def lay_out_files(store: Store, digest: str, mend: Mend, path: Path) -> WorkFolder:
    """Write a tree's files to `path`. If the cache is damaged, mend it and try once more."""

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


def take_prefix_out(job: Job) -> Job:
    """Move $PREFIX out of the laid-out tree, and mount it at its own place."""
    stored, folder = job.work / PREFIX_IN_TREE, _prefix_folder(job)
    folder.parent.mkdir()
    if stored.is_dir() and not stored.is_symlink():
        _move(stored, folder)
    else:
        folder.mkdir()
        folder.chmod(0o755)
    return job.with_folders(Folder(folder, PREFIX))


def put_prefix_back(store: Store, step: Step, job: Job) -> None:
    """Move $PREFIX into the tree. Raise if it has a compiler, which would hide the cell's own."""
    job.work.chmod(stat.S_IRWXU)
    store.discard(stored := job.work / PREFIX_IN_TREE)
    _move(_prefix_folder(job), stored)
    for name in _COMPILERS:
        if os.path.lexists(stored / "bin" / name):
            raise CudaboxError(
                f"`{step.name}` left $PREFIX/bin/{name}, which would hide the cell's own {name}",
                hint="install it into a folder of its own, such as $PREFIX/other",
                where=step.where,
            )


def _prefix_folder(job: Job) -> Path:
    """Return where $PREFIX is: beside /work as in the sandbox, so that `dir` can lead there."""
    return job.work.parent / PREFIX.lstrip("/")


def _move(folder: Path, to: Path) -> None:
    folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)  # moving needs write access
    folder.rename(to)


def files_matching(tree: Tree, patterns: Sequence[str]) -> Tree:
    files = (name for name, entry in tree.items() if entry.kind == "file")
    return {name: tree[name] for name in files if path_matches(name, patterns)}


def path_matches(path: str, patterns: Sequence[str]) -> bool:
    """Tell whether a glob matches the path, or a folder that holds it."""

    @cache  # or each further `**` multiplies the time
    def match(parts: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
        if not wanted:
            return True
        if wanted[0] == "**":
            return any(match(parts[n:], wanted[1:]) for n in range(len(parts)))
        return bool(parts) and fnmatchcase(parts[0], wanted[0]) and match(parts[1:], wanted[1:])

    return any(match(tuple(path.split("/")), PurePosixPath(each).parts) for each in patterns)


@contextmanager
def mapped(path: Path) -> Iterator[bytes | mmap.mmap]:
    """Give a file's content without reading it all into memory."""
    if path.stat().st_size == 0:  # which cannot be mapped
        yield b""
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
