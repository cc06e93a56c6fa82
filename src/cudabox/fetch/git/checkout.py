"""Inspect the user's git checkout: its commit, and which files of a folder differ from that."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from posixpath import dirname

from cudabox.fetch.git.command import run_git, run_git_offline
from cudabox.model.errors import UnavailableError
from cudabox.recipe.revisions import checkout_around
from cudabox.store.blobs import add_blob
from cudabox.store.store import Store
from cudabox.store.trees import Entry, Tree

_FILE_MODE = "100"  # followed by the permissions
_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Checkout:
    """A folder in a checkout. File names are relative to that folder."""

    top: Path  # the root of the working tree
    folder: Path
    commit: str
    objects: Path  # its .git/objects
    shallow: str  # the commits at which a shallow clone's history is cut, one on each line
    tracked: frozenset[str]
    changed: frozenset[str]  # tracked files that were edited, added or deleted since the commit
    submodules: tuple[str, ...]  # those that are checked out


def read_checkout(store: Store, folder: Path, leave_out: Collection[Path] = ()) -> Checkout:
    """Ask git about a folder. Raise UnavailableError, with the reason, if it has no commit."""
    if (top := checkout_around(folder)) is None:
        raise UnavailableError("it is not in a git checkout")
    options = ["--no-optional-locks", *_safety_options(store, folder)]
    git = partial(run_git_offline, store.context.stop, folder, *options)

    queries = ("--show-toplevel", "--git-path", "objects", "--git-path", "shallow")
    root, objects, shallow = (folder / line for line in git("rev-parse", *queries).splitlines())
    if root != top:
        raise UnavailableError(f"{top / '.git'} is not the repository of {top}")
    try:
        commit = git("rev-parse", "--verify", "HEAD").strip()
    except UnavailableError:
        raise UnavailableError("its checkout has no commit yet") from None
    # Each row of the index has a flag (H if normal, M if unmerged), a mode, an object and a name.
    index = re.findall(r"(.) (\d+) (\w+) \d\t([^\0]*)\0", git("ls-files", "-z", "-v", "--stage"))
    flags = ("--no-renames", "--untracked-files=no", "--ignore-submodules=dirty")
    status = filter(None, git("status", "--porcelain", "-z", *flags, "--", ".").split("\0"))
    changed = {os.path.relpath(top / row[3:], folder) for row in status}  # a row is `XY name`
    if not index and not changed and folder != top:
        raise UnavailableError(f"the checkout {top} tracks nothing in it")
    # `git status` does not look at files that are marked assume-unchanged or skip-worktree.
    hidden = {
        name: blob
        for flag, mode, blob, name in index
        if flag not in ("H", "M") and mode.startswith(_FILE_MODE) and (folder / name).is_file()
    }
    if hidden:
        paths = "".join(f"{folder / name}\n" for name in hidden)
        blobs = git("hash-object", "--stdin-paths", stdin=paths).split()
        changed |= {name for name, blob in zip(hidden, blobs, strict=True) if blob != hidden[name]}
    submodules = (name for _, mode, _, name in index if mode == _SUBMODULE_MODE)
    return Checkout(
        top,
        folder,
        commit,
        objects.resolve(),
        shallow.read_text() if shallow.is_file() else "",
        frozenset(name for *_, name in index),
        frozenset(name for name in changed if folder / name not in leave_out),
        tuple(name for name in submodules if (folder / name / ".git").exists()),
    )


def _safety_options(store: Store, folder: Path) -> Iterator[str]:
    """Yield options that keep git from running programs that the checkout's config names."""
    yield from ("-c", "core.fsmonitor=false")
    listing = run_git(store, folder, "config", "--list", "--name-only", "--show-scope")
    for name in set(re.findall(r"(?m)^(?:local|worktree)\tfilter\.(.*)\.\w+$", listing)):
        if "=" in name:  # `-c` cannot name it
            raise UnavailableError(f"its checkout has the filter `{name}`")
        for setting in ("clean=", "process=", "required=false"):
            yield from ("-c", f"filter.{name}.{setting}")


def committed_files(store: Store, checkout: Checkout, source: Tree, mtime: int) -> Tree:
    """Return the unchanged tracked files that `source` lacks, in the folders that it has."""
    names = [
        name
        for name in sorted(checkout.tracked - checkout.changed - source.keys())
        if (checkout.folder / name).is_file() and ("/" not in name or dirname(name) in source)
    ]
    git = partial(run_git_offline, store.context.stop, checkout.folder)
    listing = git("--literal-pathspecs", "ls-tree", "-z", checkout.commit, *names) if names else ""
    files: Tree = {}
    for mode, blob, name in re.findall(r"(\d+) blob (\w+)\t([^\0]*)\0", listing):
        text = git("cat-file", "blob", blob)
        if mode == _LINK_MODE:
            files[name] = Entry("link", 0, mtime, text)
        else:
            content, permissions = os.fsencode(text), int(mode, 8) & 0o777
            files[name] = Entry("file", permissions, mtime, add_blob(store, content), len(content))
    return files


def has_edits(store: Store, checkout: Checkout, files: Collection[str]) -> bool:
    """Whether a source with these `files` differs from the commit, in any submodule too."""
    prefixes = tuple(f"{submodule}/" for submodule in checkout.submodules)
    untracked = [e for e in files if e not in checkout.tracked and not e.startswith(prefixes)]
    if checkout.changed or untracked:
        return True
    for prefix in prefixes:
        inside = [name.removeprefix(prefix) for name in files if name.startswith(prefix)]
        if has_edits(store, read_checkout(store, checkout.folder / prefix), inside):
            return True
    return False
