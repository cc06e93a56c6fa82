"""A recipe's `patches`, applied to the stored tree of its source and never to the user's files."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from cudabox.fetch.sources.sources import SourceTree, content_of
from cudabox.model.errors import UnavailableError
from cudabox.model.recipe import Patch, Source
from cudabox.recipe.git_apply import Diff, PatchError, apply_diff, read_diff, touched_names
from cudabox.store import trees
from cudabox.store.blobs import DamagedError
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Tree

_SECOND_NS = 10**9


def patched(
    store: Store, source: SourceTree, patches: Sequence[Patch], first: Source, home: Path
) -> SourceTree:
    """Return the source with the patches applied.

    Their paths start from the `first` source's folder. `home` is the recipe's folder.
    """
    tree = original = stored_tree(store, source)
    for patch in patches:
        try:
            tree = _with_diff_applied(store, source, tree, read_diff(patch, first), first.into)
        except PatchError as error:
            hint = "make it with `git diff` in the source's folder, or give it a `when`"
            message = f"{patch.path.name} does not apply: {error}"
            raise UnavailableError(message, hint=hint, where=patch.where) from None
    changed = {name: entry for name, entry in tree.items() if original.get(name) != entry}
    removed = sorted(original.keys() - tree.keys())
    names = tuple(os.path.relpath(each.path, home.resolve()) for each in patches)

    def mend() -> None:
        source.mend()
        patched(store, source, patches, first, home)

    return replace(
        source,
        tree=trees.save_tree(store, tree),
        content=digest_of(source.content, digest_of(content_of(changed), removed)),
        key=digest_of(source.key, trees.digest_of_tree(changed), removed),
        mend=mend,
        origins=(replace(source.origins[0], patches=names), *source.origins[1:]),
    )


def stored_tree(store: Store, source: SourceTree) -> Tree:
    if trees.read_listing(store, source.tree) is None:
        source.mend()
    if (tree := trees.read_listing(store, source.tree)) is None:
        raise DamagedError(store, source.tree)
    return tree


def _with_diff_applied(store: Store, source: SourceTree, tree: Tree, diff: Diff, into: str) -> Tree:
    """Write out only the files that the diff names, patch them with git, and store the result."""
    top = posixpath.normpath(into)
    if top != "." and (top not in tree or tree[top].kind != "folder"):
        raise PatchError(f"a later source has replaced the folder {top}")
    named = {posixpath.normpath(f"{top}/{name}") for name in touched_names(diff)}
    wanted = named | {top} | _parents(named | {top})
    inside = tuple(f"{name}/" for name in named)
    before = {name: tree[name] for name in tree if name in wanted or name.startswith(inside)}
    if not trees.is_whole(store, before):
        source.mend()
    with store.temporary_folder() as scratch:
        trees.restore(store, before, scratch / "work")
        apply_diff(diff, scratch / "work" / top)
        after = trees.capture(store, scratch / "work")
    # Patched files are the newest, so that make rebuilds what depends on them.
    patch_time = max((entry.mtime for entry in tree.values()), default=0) + _SECOND_NS
    result = {name: entry for name, entry in tree.items() if name not in before}
    # Restore the folders that git removed as empty, but that hold files which it was not given.
    result |= {name: before[name] for name in before.keys() & _parents(set(result))}
    for name, entry in after.items():
        old = before.get(name)
        is_unchanged = old is not None and (old == entry or old.kind == entry.kind == "folder")
        result[name] = before[name] if is_unchanged else entry._replace(mtime=patch_time)
    return result


def _parents(names: set[str]) -> set[str]:
    folders = {posixpath.dirname(name) for name in names}
    return folders | {str(parent) for name in folders for parent in PurePosixPath(name).parents}
