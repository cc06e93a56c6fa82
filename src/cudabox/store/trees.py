"""Folders kept by content: each file's bytes once, and a listing with modes, links and times.

A step's /work is restored from such a tree and captured as a new one, so the steps of a run share
every file that they did not change, and no step can touch what another will read.
"""

import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from cudabox.model.errors import CudaboxError
from cudabox.store.store import Store, file_digest


class Entry(NamedTuple):
    kind: Literal["folder", "file", "link", "pipe"]
    mode: int
    mtime: int
    content: str = ""  # a file's digest, or a link's target
    size: int = 0
    same_as: str = ""  # the earlier path of which this one is a hard link


Tree = dict[str, Entry]

# For each restored file that still has this inode and change time, its digest.
Restored = Mapping[tuple[int, int], str]


def blob_path(store: Store, digest: str) -> str:
    return f"{store.root}/blobs/{digest[:2]}/{digest}"


def has_blob(store: Store, digest: str, size: int) -> bool:
    try:
        return os.stat(blob_path(store, digest)).st_size == size
    except FileNotFoundError:
        return False


def move_in(store: Store, path: Path | str) -> str:
    """Give a file of the scratch folder to the store. Returns its digest."""
    os.chmod(path, 0o644)
    digest = file_digest(path)
    target = blob_path(store, digest)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    os.replace(path, target)
    return digest


def copy_in(store: Store, path: Path | str) -> tuple[str, int]:
    """The digest and size of what was stored, even if the file changes meanwhile."""
    size, digest = os.stat(path).st_size, file_digest(path)
    if has_blob(store, digest, size):
        return digest, size
    copy = shutil.copyfile(path, store.new_path())
    size = os.stat(copy).st_size
    return move_in(store, copy), size


def save_tree(store: Store, tree: Tree) -> str:
    listing = store.new_path()
    listing.write_text(json.dumps(tree, sort_keys=True))
    return move_in(store, listing)


def load_tree(store: Store, digest: str) -> Tree | None:
    """None unless the tree and all of its files are in the store."""
    try:
        with open(blob_path(store, digest), "rb") as listing:
            tree = {path: Entry(*fields) for path, fields in json.load(listing).items()}
    except (FileNotFoundError, ValueError):
        return None
    files = (entry for entry in tree.values() if entry.kind == "file")
    return tree if all(has_blob(store, each.content, each.size) for each in files) else None


def entry_for(path: str, status: os.stat_result) -> Entry | None:
    """The entry of anything but a file. Sockets and devices have none."""
    mode, mtime = stat.S_IMODE(status.st_mode), status.st_mtime_ns
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", mode, mtime)
    if stat.S_ISLNK(status.st_mode):
        return Entry("link", 0, mtime, os.readlink(path))
    return Entry("pipe", mode, mtime) if stat.S_ISFIFO(status.st_mode) else None


def _walk(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    prefixes = [""]
    for prefix in prefixes:
        os.chmod(f"{folder}/{prefix}", stat.S_IRWXU)
        for name in os.listdir(f"{folder}/{prefix}"):
            status = os.lstat(f"{folder}/{prefix}{name}")
            yield prefix + name, status
            if stat.S_ISDIR(status.st_mode):
                prefixes.append(f"{prefix}{name}/")


def capture(store: Store, folder: Path, restored: Restored | None = None) -> Tree:
    """Take a folder of the scratch area into the store. The folder is used up."""
    tree: Tree = {}
    first_path: dict[int, str] = {}
    for name, status in sorted(_walk(folder)):
        store.stop.check()
        path = f"{folder}/{name}"
        if not stat.S_ISREG(status.st_mode):
            if entry := entry_for(path, status):
                tree[name] = entry
        elif (first := first_path.setdefault(status.st_ino, name)) != name:
            tree[name] = tree[first]._replace(same_as=first)
        else:
            unchanged = (restored or {}).get((status.st_ino, status.st_ctime_ns))
            mode, digest = stat.S_IMODE(status.st_mode), unchanged or move_in(store, path)
            tree[name] = Entry("file", mode, status.st_mtime_ns, digest, status.st_size)
    return tree


def restore(store: Store, tree: Tree, folder: Path) -> Restored:
    folder.mkdir()
    folder.chmod(0o755)
    restored = {}
    names = sorted(tree)
    for name in names:
        store.stop.check()
        entry, path = tree[name], f"{folder}/{name}"
        if entry.kind == "folder":
            os.mkdir(path)
        elif entry.kind == "link":
            os.symlink(entry.content, path)
            os.utime(path, ns=(entry.mtime, entry.mtime), follow_symlinks=False)
        elif entry.same_as:
            os.link(f"{folder}/{entry.same_as}", path)
        elif entry.kind == "pipe":
            os.mkfifo(path)
            _stamp(path, entry)
        else:
            copy_out(store, entry, path)
            status = os.lstat(path)
            restored[status.st_ino, status.st_ctime_ns] = entry.content
    for name in reversed(names):
        if tree[name].kind == "folder":
            _stamp(f"{folder}/{name}", tree[name])
    # A write within the clock's current tick would leave a file's change time as it is.
    os.utime(folder)
    now = folder.stat().st_ctime_ns
    return {key: digest for key, digest in restored.items() if key[1] < now}


def copy_out(store: Store, entry: Entry, path: Path | str) -> None:
    blob = blob_path(store, entry.content)
    if not has_blob(store, entry.content, entry.size):
        raise CudaboxError(f"the cache has lost {blob}", hint="run again to rebuild it")
    shutil.copyfile(blob, path)
    _stamp(path, entry)


def _stamp(path: Path | str, entry: Entry) -> None:
    os.chmod(path, entry.mode & (0o3777 if entry.kind == "folder" else 0o777))
    os.utime(path, ns=(entry.mtime, entry.mtime))


def overlay(layers: Iterable[tuple[str, Tree]]) -> Tree:
    """Trees laid one over the other, each under its folder."""
    merged: Tree = {}
    for into, tree in layers:
        parts = Path(into).parts
        newest = max((entry.mtime for entry in tree.values()), default=0)
        parents = {
            "/".join(parts[: n + 1]): Entry("folder", 0o755, newest) for n in range(len(parts))
        }
        for name, entry in (parents | {"/".join((*parts, n)): e for n, e in tree.items()}).items():
            if entry.kind != "folder" and name in merged and merged[name].kind == "folder":
                merged = {n: e for n, e in merged.items() if not n.startswith(name + "/")}
            merged[name] = entry._replace(same_as="")
    return merged
