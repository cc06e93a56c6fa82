"""Write, query and validate a bundle's listings, each of which describes one folder.

A listing is a `Tree`: it maps relative paths to entries. An entry's `content` is a link's target
or a file's digest. A file that the bundle omits is listed too, with an empty `content`.
"""

import json
import os
import posixpath
import stat
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from cudabox.bundle.archive import BundleContents, DamageError
from cudabox.store.trees import Entry, Tree, entry_for

_MAX_SYMLINK_HOPS = 40
_FIELD_TYPES = (str, int, int, str, int, str)  # in the order of `Entry`'s fields


def list_folder(folder: Path) -> Tree:
    """List a folder without reading its files, so that none has a digest yet."""
    tree: Tree = {}
    for parent, folders, files in os.walk(folder):
        for path in (f"{parent}/{name}" for name in (*folders, *files)):
            status, name = os.lstat(path), path[len(str(folder)) + 1 :]
            if stat.S_ISREG(status.st_mode):
                mode = stat.S_IMODE(status.st_mode)
                tree[name] = Entry("file", mode, status.st_mtime_ns, "", status.st_size)
            elif entry := entry_for(path, status):
                tree[name] = entry
    return tree


def add_folder(
    contents: BundleContents,
    locate: Callable[[str], Path],
    tree: Tree,
    only: Collection[str] | None = None,
) -> str:
    """Add a folder's files, or `only` those, and return the digest of its listing."""
    added = {
        name: entry._replace(content=contents.add_file(locate(name)))
        for name, entry in sorted(tree.items())
        if entry.kind == "file" and (only is None or name in only)
    }
    return contents.add_bytes(json.dumps(tree | added, sort_keys=True).encode())


def add_stored(contents: BundleContents, tree: Tree, only: Collection[str]) -> str:
    """Add `only` these files of a tree in the cache, and return the digest of its listing."""
    listing = dict(tree)
    first_links: dict[str, str] = {}  # for each hard-linked file, its first name that is carried
    for name, entry in sorted(tree.items()):
        if entry.kind == "file" and name in only:
            contents.add_blob(entry.content)
            first = first_links.setdefault(entry.same_as or name, name)
            listing[name] = entry._replace(same_as="" if first == name else first)
        elif entry.kind == "file":
            listing[name] = entry._replace(content="", same_as="")
    return contents.add_bytes(json.dumps(listing, sort_keys=True).encode())


def left_out(tree: Tree) -> list[str]:
    return [name for name, entry in tree.items() if entry.kind == "file" and not entry.content]


def carried(tree: Tree) -> Tree:
    return {name: entry for name, entry in tree.items() if entry.kind != "file" or entry.content}


def follow(tree: Tree, path: str, mount_point: str) -> str:
    """Resolve symlinks in a tree mounted at `mount_point`. A result outside it is absolute."""
    resolved, pending, hops = mount_point, path.split("/"), 0
    while pending and hops < _MAX_SYMLINK_HOPS:
        candidate = posixpath.normpath(posixpath.join(resolved, pending.pop(0)))
        entry = tree.get(candidate.removeprefix(f"{mount_point}/"))
        if entry and entry.kind == "link":
            pending = entry.content.split("/") + pending
            hops += 1
            resolved = "/" if entry.content.startswith("/") else resolved
        else:
            resolved = candidate
    return resolved.removeprefix(f"{mount_point}/")


def parse_listing(text: bytes, digests: Collection[str]) -> Tree:
    """Read an untrusted listing. Raise if any entry could be laid out outside its folder."""
    try:
        tree = {name: Entry._make(fields) for name, fields in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise DamageError("a listing cannot be read") from None
    for name, entry in tree.items():
        if tuple(map(type, entry)) != _FIELD_TYPES:
            raise DamageError(f"`{name[:100]}` is not described")
    for name, entry in tree.items():
        if fault := next(_faults(tree, name, entry, digests), None):
            raise DamageError(f"`{name[:100]}` {fault}")
    return tree


def _faults(tree: Tree, name: str, entry: Entry, digests: Collection[str]) -> Iterator[str]:
    parent = tree.get(name.rpartition("/")[0]) if "/" in name else Entry("folder", 0, 0)
    if {"", ".", ".."} & set(name.split("/")) or "\0" in name + entry.content:
        yield "leads outside its folder"
    if parent is None or parent.kind != "folder":
        yield "is not in a folder"
    if entry.kind not in ("folder", "file", "link", "pipe") or abs(entry.mtime) >= 1 << 63:
        yield "is not described"
    if entry.kind == "file" and entry.content and entry.content not in digests:
        yield "is missing"
    if first := entry.same_as:  # a hard link must repeat an entry that is created before it
        is_twin = entry.kind == "file" and tree.get(first) == entry._replace(same_as="")
        if not (is_twin and first < name):
            yield "is a hard link to no file"
