"""Build the .git folder of a source with `history: true`, so that `git describe` works in /work.

It has only one commit's ancestors and their tags, so later commits do not change a cache key.
"""

import json
import math
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cudabox.context.cancellation import Stop
from cudabox.fetch.git.checkout import Checkout
from cudabox.fetch.git.command import list_remote, run_git, run_git_offline, run_git_with
from cudabox.fetch.memos import remember
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import GoneError, UnavailableError
from cudabox.model.recipe import GitSource
from cudabox.recipe.git_apply import plain_git_environment
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Tree, cached_tree, capture, digest_of_tree, overlay, restore

# Only a file's size and mtime are the same in every /work, so git must compare nothing else.
_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
\tcheckStat = minimal
\ttrustctime = false
[submodule]
\tactive = .
"""
_FOLDERS = ("hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags")
_LAYOUT = 2  # part of the cache key: raise it when the .git folders change
_VARYING = re.compile(r"(^|/)\.git/(index$|objects/)")
_MOST_LATER_TAGS = 200

Tags = Mapping[str, str]  # from refs/tags/NAME to its object's hash, the oldest tag first


def without_varying_files(tree: Tree) -> Tree:
    """Drop git's index and objects from a cache key: their bytes differ from fetch to fetch."""
    return {name: entry for name, entry in tree.items() if not _VARYING.search(name)}


class GitHistory:
    """The ancestors and tags of one commit of a git source.

    A bisection asks for many commits, and all must see the repository as it was at one time. So a
    run lists its tags and clones it only once.
    """

    def __init__(self, store: Store, source: GitSource, commit: str) -> None:
        self._store = store
        self._source = source
        self._commit = commit
        self._label = f"the history of {without_credentials(source.url)}"

    def tags_now(self) -> str:
        """Return a digest of the commit's tags. They change, so every run asks the server."""
        store, url, what = self._store, self._source.url, self._label
        question = ("git tags", url, self._commit)

        def from_clone() -> str:
            return digest_of(self._tags())

        def from_server() -> str:  # it clones only if the server's list of tags has changed
            listing = store.once(("git tags", url), lambda: list_remote(store, "--tags", "--", url))
            return remember(store, (*question, listing), from_clone, what=what, lifetime=math.inf)

        if self._source.is_local:
            return from_clone()
        return remember(store, question, from_server, what=what, lifetime=0, or_old=False)

    def dot_git(self, files: Tree, tags: str) -> Tree:
        """Return a .git for the commit's `files`. `tags` is a digest that `tags_now` gave."""
        subdir = os.path.normpath(self._source.subdir)

        def make() -> Tree:
            ancestry = _Ancestry(
                self._repository() / "objects", self._commit, self._pinned_tags(tags)
            )
            index = _index(self._store, ancestry, files, is_subfolder=subdir != ".")
            return _packed_commits(self._store, ancestry) | index

        return _dated_after(_cached(self._store, make, self._commit, tags, subdir), files)

    def _repository(self) -> Path:
        folder = self._store.once(("git clone", self._source.url), self._clone)
        try:
            run_git(self._store, folder, "cat-file", "-e", self._commit)
        except UnavailableError:  # the commit is on no branch, as for a pull request
            run_git(self._store, folder, "fetch", "--no-tags", "--", self._source.url, self._commit)
        return folder

    def _clone(self) -> Path:
        store, source, folder = self._store, self._source, self._store.new_folder()
        git = partial(run_git, store, folder)
        if source.is_local:
            git("clone", "--bare", "--shared", "--", source.url, ".")
        else:
            store.context.require_network(self._label)
            with store.context.observer.activity(f"fetching {self._label}"):
                git("clone", "--bare", "--", source.url, ".")
        if git("rev-parse", "--is-shallow-repository").strip() == "true":
            hint = "run `git fetch --unshallow --tags` there, or check out with `fetch-depth: 0`"
            raise UnavailableError(f"{self._label} is cut short, as it is shallow", hint=hint)
        return folder

    def _tags(self) -> Tags:
        return _tags_of(self._store.context.stop, self._repository(), self._commit)

    def _pinned_tags(self, digest: str) -> Tags:
        """Return the tags that a lock's digest stands for, by dropping those that came later."""
        tags = dict(self._tags())
        for _ in range(min(len(tags), _MOST_LATER_TAGS)):
            if digest_of(tags) != digest:
                tags.popitem()  # the newest
        if digest_of(tags) != digest:
            raise GoneError(f"the tags in {self._label} have changed", hint="run again")
        return tags


@dataclass(frozen=True)
class _Ancestry:
    """A commit with its tags and the place of its objects: all that a .git is made from."""

    objects: Path  # the .git/objects of a repository that has the commit
    commit: str
    tags: Tags
    shallow: str = ""  # the text of .git/shallow


def dot_git_of(store: Store, checkout: Checkout, files: Tree) -> Tree:
    """Return a .git for the user's working files, in which their edits show as uncommitted."""
    tags = _tags_of(store.context.stop, checkout.top, checkout.commit)
    ancestry = _Ancestry(checkout.objects, checkout.commit, tags, checkout.shallow)
    subdir = checkout.folder.relative_to(checkout.top)
    edits = sorted(str(subdir / name) for name in checkout.changed)
    present = checkout.changed & checkout.tracked & files.keys()
    is_subfolder = bool(subdir.parts)
    staged = [] if is_subfolder else sorted(present.difference(checkout.submodules))
    make_index = partial(_index, store, ancestry, files, edits, staged, is_subfolder=is_subfolder)
    make_commits = partial(_packed_commits, store, ancestry)
    commits = _cached(store, make_commits, ancestry.commit, tags, ancestry.shallow)
    identity = (ancestry.commit, digest_of_tree(files), str(subdir), edits, staged)
    index = _cached(store, make_index, *identity)
    return _dated_after(commits | index, files)


def _tags_of(stop: Stop, repository: Path, commit: str) -> Tags:
    options = ["--sort=creatordate", "--format=%(refname) %(objectname)", f"--merged={commit}"]
    listing = run_git_offline(stop, repository, "for-each-ref", *options, "refs/tags")
    return dict(line.split(" ") for line in listing.split("\n") if line)


def _cached(store: Store, make: Callable[[], Tree], *identity: object) -> Tree:
    return cached_tree(store, digest_of("git history", _LAYOUT, *identity), make)


def _start_repository(stop: Stop, ancestry: _Ancestry, top: Path) -> Callable[..., str]:
    """Write a .git that borrows the ancestry's objects, and return a function to run git there."""
    for name in _FOLDERS:
        (top / ".git" / name).mkdir(parents=True)
    texts = {
        "HEAD": f"{ancestry.commit}\n",
        "config": _CONFIG,
        "packed-refs": "".join(f"{ancestry.tags[name]} {name}\n" for name in sorted(ancestry.tags)),
    }
    if ancestry.shallow:
        texts["shallow"] = ancestry.shallow
    for name, text in texts.items():
        (top / ".git" / name).write_bytes(os.fsencode(text))
    objects = json.dumps(str(ancestry.objects), ensure_ascii=False)  # quoted, as it may have a `:`
    # The user's settings could ask for formats that the sandbox's git cannot read.
    variables = plain_git_environment() | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": objects}
    return partial(run_git_with, variables, stop, top)


def _packed_commits(store: Store, ancestry: _Ancestry) -> Tree:
    """Return a .git with the commits and tags, and no index."""
    with store.temporary_folder() as top:
        git = _start_repository(store.context.stop, ancestry, top)
        # A partial clone has the commits, and lacks the files of older ones.
        git("pack-objects", "--all", "--missing=allow-any", ".git/objects/pack/pack")
        return capture(store, top / ".git")


def _index(
    store: Store,
    ancestry: _Ancestry,
    files: Tree,
    edits: Collection[str] = (),
    staged: Collection[str] = (),
    *,
    is_subfolder: bool,
) -> Tree:
    """Return an index in which only `edits` show as changed, and `staged` files are tracked."""
    with store.temporary_folder() as scratch:
        top = scratch / "checkout"
        restore(store, files, top)
        git = _start_repository(store.context.stop, ancestry, top)
        git("read-tree", ancestry.commit)
        git("update-index", "-q", "--refresh")
        # Files that steps do not get (the recipe, all outside a subfolder) must not look deleted.
        differing = git("diff-files", "-z", "--name-only", "--ignore-submodules=dirty").split("\0")
        withheld = "\0".join(set(differing) - {"", *edits})
        git("update-index", "--skip-worktree", "-z", "--stdin", stdin=withheld)
        if staged:
            flags = ("--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
            git("--literal-pathspecs", "add", *flags, stdin="\0".join(staged))
        (top / ".git/info/exclude").write_text("*\n" if is_subfolder else "")
        # Cache keys leave the index out, so this file carries what the index depends on.
        (top / ".git/info/cudabox").write_text(digest_of(edits, staged))
        dot_git = capture(store, top / ".git")
    return {name: dot_git[name] for name in ("index", "info/exclude", "info/cudabox")}


def _dated_after(dot_git: Tree, files: Tree) -> Tree:
    """Date a .git after the files, since git rereads each file that is as new as the index."""
    mtime = max((entry.mtime for entry in files.values()), default=0) + 10**9
    dated = {
        name: entry._replace(mode=0o755 if entry.kind == "folder" else 0o644, mtime=mtime)
        for name, entry in dot_git.items()
    }
    return overlay([(".git", dated)])
