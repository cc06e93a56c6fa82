"""Store folders by content: a "tree" lists each path's mode, mtime, and blob or link target.

A step's /work is restored from such a tree and captured as a new one, so the steps of a run share
every file that they did not change, and no step can touch what another will read.
"""

import hashlib
import itertools
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, cast

from cudabox.store.blobs import copy_blob, has_blob, is_intact, move_in, read_blob
from cudabox.store.store import Store

Kind = Literal["folder", "file", "link", "pipe"]
T = TypeVar("T")

_ENTRIES_PER_PIECE = 1000


class Entry(NamedTuple):
    kind: Kind
    mode: int
    mtime: int
    content: str = ""  # a file's digest, or a link's target
    size: int = 0
    same_as: str = ""  # the earlier path of which this one is a hard link


class Status(NamedTuple):
    """The fields of `os.stat_result` that trees need, in a third of its memory."""

    st_mode: int
    st_ino: int
    st_dev: int
    st_nlink: int
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int

    @classmethod
    def of(cls, full: os.stat_result) -> "Status":
        mode, device = _interned(full.st_mode), _interned(full.st_dev)
        times = _interned(full.st_mtime_ns), _interned(full.st_ctime_ns)
        return cls(mode, full.st_ino, device, full.st_nlink, _interned(full.st_size), *times)


@lru_cache(maxsize=256)
def _interned(value: T) -> T:
    """Return an equal value that is in memory already. Neighbouring files have much in common."""
    return value


Tree = dict[str, Entry]
Statuses = dict[str, Status]


def listing_of(tree: Tree, with_times: bool = True) -> Iterator[bytes]:
    """Yield the tree as JSON with sorted keys, in pieces, so that a large one is not held twice."""
    names = sorted(tree)
    yield b"{"
    for start in range(0, len(names), _ENTRIES_PER_PIECE):
        piece = {name: tree[name] for name in names[start : start + _ENTRIES_PER_PIECE]}
        if not with_times:
            piece = {name: entry._replace(mtime=0) for name, entry in piece.items()}
        yield f"{', ' if start else ''}{json.dumps(piece)[1:-1]}".encode()
    yield b"}"


def digest_of_tree(tree: Tree, with_times: bool = True) -> str:
    """Return the same as `digest_of(tree)`, with less memory. Stored records depend on it."""
    digest = hashlib.sha256()
    for piece in itertools.chain([b"["], listing_of(tree, with_times), [b"]"]):
        digest.update(piece)
    return digest.hexdigest()


def save_tree(store: Store, tree: Tree) -> str:
    with (listing := store.new_path()).open("wb") as file:
        file.writelines(listing_of(tree))
    return move_in(store, listing)


def read_listing(store: Store, digest: str) -> Tree | None:
    """Return the tree, whether or not its files are in the store."""
    listing = read_blob(store, digest)
    if listing is None:
        return None
    tree = json.loads(listing)
    for path, (kind, mode, mtime, *rest) in tree.items():  # in place, or it would be held twice
        tree[path] = Entry(_interned(kind), _interned(mode), _interned(mtime), *rest)
    return cast(Tree, tree)


def load_tree(store: Store, digest: str) -> Tree | None:
    """Return the tree if it and all of its files are in the store. No file is read."""
    tree = read_listing(store, digest)
    if tree is None:
        return None
    files = (entry for entry in tree.values() if entry.kind == "file")
    return tree if all(has_blob(store, file.content, file.size) for file in files) else None


def cached_tree(store: Store, key: str, make: Callable[[], Tree]) -> Tree:
    """Return the source tree that the cache keeps under `key`. If it has none, `make` it."""
    stored = store.read_json("sources", key)
    tree = load_tree(store, stored["tree"]) if stored else None
    if tree is None:
        tree = make()
        store.write_json("sources", key, {"tree": save_tree(store, tree)})
    return tree


def is_whole(store: Store, tree: Tree) -> bool:
    """Whether every file is intact. All are checked, so that every damaged blob is removed now."""
    digests = {entry.content for entry in tree.values() if entry.kind == "file"}
    return not [digest for digest in digests if not is_intact(store, digest)]


def entry_for(path: str, status: Status | os.stat_result) -> Entry | None:
    """Return the entry of a folder, link or pipe. Sockets and devices have none."""
    mode, mtime = stat.S_IMODE(status.st_mode), status.st_mtime_ns
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", mode, mtime)
    if stat.S_ISLNK(status.st_mode):
        return Entry("link", 0, mtime, os.readlink(path))
    return Entry("pipe", mode, mtime) if stat.S_ISFIFO(status.st_mode) else None


def walk(folder: Path) -> Statuses:
    """Return the status of all below a scratch folder, making unreadable folders readable."""
    folder.chmod(stat.S_IRWXU)
    statuses: Statuses = {}
    prefixes = [""]
    for prefix in prefixes:  # the list grows as subfolders are found
        with os.scandir(f"{folder}/{prefix}") as entries:
            for child in entries:
                status = statuses[prefix + child.name] = Status.of(
                    child.stat(follow_symlinks=False)
                )
                if stat.S_ISDIR(status.st_mode):
                    prefixes.append(f"{prefix}{child.name}/")
                    if is_closed(status):
                        os.chmod(child.path, stat.S_IRWXU)
    return statuses


def is_closed(folder: Status) -> bool:
    """Whether a folder's owner may not read, write or enter it."""
    return folder.st_mode & stat.S_IRWXU != stat.S_IRWXU


def capture(
    store: Store, folder: Path, statuses: Statuses | None = None, unchanged: Tree | None = None
) -> Tree:
    """Move the files of a scratch folder into the store, and return its tree.

    `statuses` says what to take, if not all. Files that are `unchanged` stay, and are not read.
    """
    tree: Tree = {}
    first_path: dict[int, str] = {}
    statuses = walk(folder) if statuses is None else statuses
    for name in sorted(statuses):
        status = statuses[name]
        if not stat.S_ISREG(status.st_mode):
            if entry := entry_for(f"{folder}/{name}", status):
                tree[name] = entry
        elif status.st_nlink > 1 and (first := first_path.setdefault(status.st_ino, name)) != name:
            tree[name] = tree[first]._replace(same_as=first)
        else:
            store.context.stop.check()
            known = unchanged.get(name) if unchanged else None
            digest = known.content if known else move_in(store, f"{folder}/{name}")
            mode = stat.S_IMODE(status.st_mode)
            entry = Entry("file", mode, status.st_mtime_ns, digest, status.st_size)
            tree[name] = known if known == entry else entry  # reuse the object, to save memory
    return tree


def restore(
    store: Store, tree: Tree, folder: Path, ready_made: Mapping[str, str] | None = None
) -> None:
    """Lay a tree out in a new folder. `ready_made` maps names to files that can be moved in."""
    folder.mkdir()
    folder.chmod(0o755)
    names = sorted(tree)
    for name in names:
        store.context.stop.check()
        entry, path = tree[name], f"{folder}/{name}"
        if ready_made and name in ready_made:
            os.rename(ready_made[name], path)
        elif entry.kind == "folder":
            os.mkdir(path)
        elif entry.kind == "link":
            os.symlink(entry.content, path)
            os.utime(path, ns=(entry.mtime, entry.mtime), follow_symlinks=False)
        elif entry.same_as:
            os.link(f"{folder}/{entry.same_as}", path)
        elif entry.kind == "pipe":
            os.mkfifo(path)
            _set_mode_and_time(path, entry)
        else:
            copy_out(store, entry, path)
    # Last, since filling a folder needs write access and changes its mtime.
    for name in reversed(names):
        if tree[name].kind == "folder":
            _set_mode_and_time(f"{folder}/{name}", tree[name])


def copy_out(store: Store, entry: Entry, path: Path | str) -> None:
    copy_blob(store, entry.content, path, entry.mode & 0o777, entry.mtime)


def _set_mode_and_time(path: Path | str, entry: Entry) -> None:
    os.chmod(path, entry.mode & (0o3777 if entry.kind == "folder" else 0o777))
    os.utime(path, ns=(entry.mtime, entry.mtime))


def overlay(layers: Iterable[tuple[str, Tree]]) -> Tree:
    """Merge trees, each under its folder. A later one's files replace an earlier one's."""
    merged: Tree = {}
    for into, tree in layers:
        parts = Path(into).parts
        newest = max((entry.mtime for entry in tree.values()), default=0)
        ancestors = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        parents = dict.fromkeys(ancestors, Entry("folder", 0o755, newest))
        prefix = "".join(f"{part}/" for part in parts)
        below = ((prefix + name, entry) for name, entry in tree.items())
        for name, entry in itertools.chain(parents.items(), below):
            if entry.kind != "folder" and name in merged and merged[name].kind == "folder":
                merged = {path: merged[path] for path in merged if not path.startswith(f"{name}/")}
            merged[name] = entry._replace(same_as="") if entry.same_as else entry
    return merged
