"""Fetch a git commit and its submodules into the store, as a tree."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from cudabox.fetch.git.command import list_remote, run_git
from cudabox.fetch.git.dot_git import GitHistory
from cudabox.fetch.memos import remember
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import GoneError, UnavailableError
from cudabox.model.recipe import GitSource
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Tree, capture, load_tree, overlay, save_tree


def read_git(
    store: Store,
    source: GitSource,
    permit: Callable[[GitSource], None],
    tags_of: Callable[[GitSource, GitHistory], str],
) -> Tree:
    """Return a commit's files, with its submodules and, if the source asks, its .git.

    `permit` raises to refuse a submodule's URL. `tags_of` returns the digest of a history's tags.
    """
    label = _label(source)
    commit = find_commit(store, source)
    key = digest_of("git", commit)
    stored = store.read_json("sources", key)
    tree = load_tree(store, stored["tree"]) if stored else None
    if tree is None:
        if not source.is_local:
            store.context.require_network(label)
        with store.context.observer.activity(f"fetching {label}"):
            tree, submodules = _check_out(store, source.url, commit)
        stored = {"tree": save_tree(store, tree), "submodules": submodules}
        store.write_json("sources", key, stored)
    layers = [("", tree)]
    for path, (address, pinned) in stored["submodules"].items():
        submodule = replace(
            source, url=_submodule_address(source.url, address), ref=pinned, subdir=""
        )
        permit(submodule)
        layers.append((path, read_git(store, submodule, permit, tags_of)))
    tree = _only_subdir(overlay(layers), source)
    if source.history and ".git" not in tree:  # `subdir` may be a submodule, which has its own
        history = GitHistory(store, source, commit)
        tree |= history.dot_git(tree, tags_of(source, history))
    return tree


def _only_subdir(tree: Tree, source: GitSource) -> Tree:
    folder = posixpath.normpath(source.subdir)
    if folder == ".":
        return tree
    if folder not in tree or tree[folder].kind != "folder":
        raise UnavailableError(f"{_label(source)} has no folder {folder}")
    inside = (name for name in tree if name.startswith(f"{folder}/"))
    return {name.removeprefix(f"{folder}/"): tree[name] for name in inside}


def is_checked_out(store: Store, commit: str) -> bool:
    return store.path("sources", digest_of("git", commit)).exists()


def _label(source: GitSource) -> str:
    return f"{without_credentials(source.url)} at {source.ref}"


def find_commit(store: Store, source: GitSource) -> str:
    """Return the full name of the commit for which the source's `ref` stands."""
    if re.fullmatch("[0-9a-f]{40}", source.ref):
        return source.ref
    resolve = partial(_resolve, store, source)
    if source.is_local:
        return resolve()
    # A branch moves, so the server is asked on every run.
    question = ("git", source.url, source.ref)
    return remember(store, question, resolve, what=_label(source), lifetime=0, or_old=False)


def is_fixed_name(store: Store, source: GitSource) -> bool:
    """Whether a local source names a commit or a tag, and not HEAD, a branch or `main~2`."""
    if names := list_remote(store, "--", source.url, source.ref).split()[1::2]:  # rows: ID NAME
        is_tag = source.ref.startswith("refs/tags/") or f"refs/tags/{source.ref}" in names
        return is_tag and source.ref != "HEAD"
    return bool(re.fullmatch("[0-9a-f]{7,40}", source.ref))


def _resolve(store: Store, source: GitSource) -> str:
    ref = source.ref
    listing = list_remote(store, "--", source.url, ref, f"{ref}^{{}}")
    commits = {name: commit for commit, name in map(str.split, listing.splitlines())}
    for name in (ref, f"refs/tags/{ref}", f"refs/heads/{ref}"):
        if commit := commits.get(f"{name}^{{}}", commits.get(name)):  # ^{} is a tag's commit
            return commit
    # Only a clone can resolve an abbreviated commit, or a ref such as `main~2`.
    with store.temporary_folder() as folder:
        run_git(store, folder, "clone", "--bare", "--", source.url, ".")
        try:
            return run_git(store, folder, "rev-parse", "--verify", f"{ref}^{{commit}}").strip()
        except UnavailableError:
            message = f"{without_credentials(source.url)} has no ref `{ref}`"
            raise UnavailableError(message, hint="give a branch, a tag or a commit") from None


def _check_out(store: Store, url: str, commit: str) -> tuple[Tree, dict[str, Any]]:
    """Return a commit's own files, and the address and commit of each of its submodules."""
    with store.temporary_folder() as repository, store.temporary_folder() as files:
        git = partial(run_git, store, repository)
        git("init", "--bare")
        try:
            git("fetch", "--depth=1", "--", url, commit)
        except UnavailableError:  # not every server lets a commit be fetched by its hash
            git("fetch", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")
            try:
                git("cat-file", "-e", commit)
            except UnavailableError:
                raise GoneError(f"{without_credentials(url)} has no commit {commit}") from None
        git(f"--work-tree={files}", "checkout", "--force", "--detach", commit)
        pinned = {
            line.split("\t", 1)[1]: line.split()[2]
            for line in git("ls-tree", "-r", "-z", commit).split("\0")
            if line.startswith("160000 ")  # the mode of a submodule
        }
        submodules = {}
        if pinned and (files / ".gitmodules").is_file():
            listing = git("config", "-z", "--list", f"--blob={commit}:.gitmodules")
            entries = (entry.partition("\n") for entry in listing.split("\0"))
            modules = {key: value for key, _, value in entries}
            for name, path in modules.items():
                address = modules.get(name.removesuffix(".path") + ".url")
                if name.endswith(".path") and path in pinned and address:
                    submodules[path] = [address, pinned[path]]
        seconds = git("show", "--no-patch", "--no-show-signature", "--format=%ct", commit)
        tree = capture(store, files)
    mtime = int(seconds) * 10**9
    return {name: entry._replace(mtime=mtime) for name, entry in tree.items()}, submodules


def _submodule_address(parent: str, address: str) -> str:
    if address.startswith(("./", "../")):  # relative to the parent's URL
        match = re.fullmatch(r"(\w+://[^/]*|[^/]*:|)(.*)", parent)  # https://host or host:, path
        assert match is not None
        address = match[1] + posixpath.normpath(f"{match[2]}/{address}")
    address = address.removeprefix("file://")
    return os.path.realpath(address) if address.startswith("/") else address
