"""The folders in a bundle, as listings. A file that is left out is listed with no digest."""

import json
import os
import posixpath
import stat
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from cudabox.bundle.archive import BundleContents, DamageError
from cudabox.store.trees import Entry, Tree, entry_for

_MOST_LINKS = 40
_FIELD_TYPES = (str, int, int, str, int, str)


def list_folder(folder: Path) -> Tree:
    """List a folder as if every file were left out of the bundle. Nothing is read or changed."""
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
    carried = {
        name: entry._replace(content=contents.add_file(locate(name)))
        for name, entry in sorted(tree.items())
        if entry.kind == "file" and (only is None or name in only)
    }
    return contents.add_bytes(json.dumps(tree | carried, sort_keys=True).encode())


def add_stored(contents: BundleContents, tree: Tree, only: Collection[str]) -> str:
    """Add these files of a stored tree, and return the digest of its listing."""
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


def follow(tree: Tree, path: str, place: str) -> str:
    """Return the name that a path leads to through the links of a tree that is seen at `place`."""
    done, pending, links = place, path.split("/"), 0
    while pending and links < _MOST_LINKS:
        here = posixpath.normpath(posixpath.join(done, pending.pop(0)))
        entry = tree.get(here.removeprefix(f"{place}/"))
        if entry and entry.kind == "link":
            pending = entry.content.split("/") + pending
            links += 1
            done = "/" if entry.content.startswith("/") else done
        else:
            done = here
    return done.removeprefix(f"{place}/")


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
    if first := entry.same_as:
        is_twin = entry.kind == "file" and tree.get(first) == entry._replace(same_as="")
        if not (is_twin and first < name):
            yield "is a hard link to no file"
