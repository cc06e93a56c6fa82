"""Measure and prune the cache, for `cudabox cache` and `cache-limit`. Shared files count once."""

import json
import os
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cudabox.store.blobs import blob_path
from cudabox.store.entries import decode
from cudabox.store.kinds import BLOBS, DIGEST, KINDS, SEALS
from cudabox.store.seals import seal_name
from cudabox.store.store import Store, file_digest


@dataclass(frozen=True, eq=False)
class Item:
    """A cache entry or an engine's image, which is kept or removed whole."""

    group: str
    used: float  # when it was last used, or 0 if nothing needs it
    files: Mapping[Hashable, int]  # sizes, by inode or by blob digest
    remove: Callable[[], bool]
    is_last_to_go: bool = False


def stored_items(store: Store, *, is_estimate: bool = False) -> list[Item]:
    """Return what cudabox has made in the cache folder.

    An estimate reads no blobs, so it may count a user's file as one. Nothing is pruned by it.
    """
    blobs = {path.name: size for path in _blob_files(store) for _, size in _files(path)}
    items = []
    for name, kind in KINDS.items():
        if kind.group is None:
            continue
        for path, used in _with_last_use(store.own_entries(name)):
            files = dict(_files(path))
            if kind.owns_blobs:
                files |= {blob: blobs[blob] for blob in _blobs_of(store, path) if blob in blobs}
            # Memos are small, and without them no toolchain is found offline.
            remove = partial(_remove, store, path)
            items.append(Item(kind.group, used, files, remove, is_last_to_go=name == "memos"))
    owned = {name for item in items for name in item.files}
    orphans: dict[Hashable, int] = {
        digest: size
        for digest, size in blobs.items()
        if digest not in owned and (is_estimate or _matches_its_name(blob_path(store, digest)))
    }
    if orphans:
        items.append(Item("step results", 0, orphans, lambda: True))
    return items


def _blob_files(store: Store) -> Iterator[Path]:
    """Yield the files that are named and placed as blobs are."""
    for path in store.root.glob(f"{BLOBS}/??/*"):
        has_blob_name = re.fullmatch(DIGEST, path.name) and path.name.startswith(path.parent.name)
        if has_blob_name and path.is_file() and not path.is_symlink():
            yield path


def _matches_its_name(blob: str) -> bool:
    try:
        return file_digest(blob) == os.path.basename(blob)
    except OSError:
        return False


def _with_last_use(entries: Iterable[Path]) -> Iterator[tuple[Path, float]]:
    for path in entries:
        with suppress(FileNotFoundError):  # another run has just removed it
            yield path, path.lstat().st_mtime


def _files(path: Path) -> Iterator[tuple[Hashable, int]]:
    """Yield the inode and the size on disk of this path and of all below it."""
    pending = [str(path)]
    for file in pending:
        with suppress(OSError):
            status = os.lstat(file)
            yield status.st_ino, status.st_blocks * 512
            if stat.S_ISDIR(status.st_mode):
                pending += [f"{file}/{name}" for name in os.listdir(file)]


def _blobs_of(store: Store, entry: Path) -> Iterator[str]:
    with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
        fields = decode(entry)
        yield from filter(None, (fields.get("log"), fields["tree"]))
        if fields["tree"]:
            listing = json.loads(Path(blob_path(store, fields["tree"])).read_bytes())
            yield from (digest for kind, _, _, digest, *_ in listing.values() if kind == "file")


def _remove(store: Store, path: Path) -> bool:
    try:
        store.discard(path)
    except OSError:
        return False
    return True


def size_of(items: Iterable[Item]) -> int:
    return sum({name: size for item in items for name, size in item.files.items()}.values())


def sizes_by_group(items: Sequence[Item]) -> dict[str, int]:
    """Add up each group's size. A shared file counts for the first group that has it."""
    seen: set[Hashable] = set()
    sizes: dict[str, int] = {}
    for item in items:
        new = sum(size for name, size in item.files.items() if name not in seen)
        sizes[item.group] = sizes.get(item.group, 0) + new
        seen.update(item.files)
    return sizes


@dataclass(frozen=True)
class PruneLimits:
    age: float | None = None  # in seconds
    size: int | None = None
    spare_since: float | None = None  # keep what was used since this time


def choose_victims(items: Sequence[Item], limits: PruneLimits) -> list[Item]:
    """Choose what to remove to meet the limits, the least recently used first."""
    reference_counts = Counter(name for item in items for name in item.files)
    total, now, victims = size_of(items), time.time(), []
    for item in sorted(items, key=lambda item: (item.is_last_to_go, item.used)):
        is_old = limits.age is not None and now - item.used > limits.age and not item.is_last_to_go
        is_over = limits.size is not None and total > limits.size
        is_spared = limits.spare_since is not None and (
            item.used >= limits.spare_since or item.is_last_to_go
        )
        if (is_old or is_over or not item.used) and not is_spared:
            victims.append(item)
            reference_counts.subtract(item.files.keys())
            total -= sum(size for name, size in item.files.items() if reference_counts[name] == 0)
    return victims


def remove_items(store: Store, victims: Sequence[Item], items: Sequence[Item]) -> list[Item]:
    """Remove the victims, and the blobs and seals that only they needed. Return what is left."""
    # An image cannot be removed before the images built on it, so retry newest first.
    stuck = [item for item in victims if not item.remove()]
    stuck = [item for item in reversed(stuck) if not item.remove()]
    gone = set(victims) - set(stuck)
    remaining = [item for item in items if item not in gone]
    unneeded = {name for item in gone for name in item.files}
    unneeded -= {name for item in remaining for name in item.files}
    for path in _blob_files(store):
        if path.name in unneeded:
            store.discard(path)
    sealed = {seal_name(path) for kind in KINDS for path in store.root.glob(f"{kind}/*")}
    for path in store.own_entries(SEALS):
        if path.name not in sealed:
            store.discard(path)
    return remaining
