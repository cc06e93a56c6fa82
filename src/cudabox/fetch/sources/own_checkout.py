"""Recognise a git source that is the user's own project, to warn of edits that a run omits."""

import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cudabox.fetch.git.checkout import has_edits, read_checkout
from cudabox.fetch.git.command import run_git
from cudabox.fetch.sources.folders import walk_folder
from cudabox.model.errors import UnavailableError
from cudabox.model.recipe import GitSource
from cudabox.recipe.revisions import checkout_around
from cudabox.store.store import Store


def is_own(store: Store, source: GitSource, recipe_folder: Path) -> bool:
    """Whether the source is a checkout around the recipe, a part of one, or a worktree of it."""
    if not source.is_local:
        return False
    repository, nearest = Path(source.url), checkout_around(recipe_folder)
    if nearest is None:  # `init --out` wrote such recipes outside the project
        return source.history and _is_head_of_a_checkout(source)
    # The recipe may lie in a submodule of the project, or in a clone inside it.
    checkouts = [folder for folder in (nearest, *nearest.parents) if (folder / ".git").exists()]
    for checkout_top in checkouts:
        # A checkout that holds the home folder (of dotfiles, say) holds other projects too.
        if repository.is_relative_to(checkout_top) and not Path.home().is_relative_to(checkout_top):
            return True
        with suppress(UnavailableError):
            if _shared_git_folder(store, repository) == _shared_git_folder(store, checkout_top):
                return True
    return repository in checkouts


def leaves_out_edits(
    store: Store, source: GitSource, recipe_folder: Path, leave_out: Collection[Path]
) -> bool:
    """Whether the source stands for a checkout whose working files differ from its last commit."""
    folder = Path(source.url, source.subdir)
    stands_for_checkout = _is_head_of_a_checkout(source) or is_own(store, source, recipe_folder)
    if not stands_for_checkout or not folder.is_dir():
        return False
    checkout = read_checkout(store, folder, leave_out)
    found = walk_folder(folder, leave_out)
    files = [name for name, status in found if not stat.S_ISDIR(status.st_mode)]
    return has_edits(store, checkout, files)


def _is_head_of_a_checkout(source: GitSource) -> bool:
    return source.is_local and source.ref == "HEAD" and Path(source.url, ".git").exists()


def _shared_git_folder(store: Store, folder: Path) -> Path:
    found = run_git(store, folder, "rev-parse", "--git-common-dir")
    return (folder / found.removesuffix("\n")).resolve()
