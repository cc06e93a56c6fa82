"""Require `--allow` for whatever a recipe, which may be a stranger's, asks beyond the sandbox."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from cudabox.model.errors import UsageError, suggest
from cudabox.model.recipe import (
    COMMAND_LINE,
    HOST,
    PERMISSIONS,
    Cell,
    FolderSource,
    GitSource,
    Recipe,
    Source,
)
from cudabox.model.toolkit_sources import is_installed
from cudabox.recipe.repositories import first_place_outside
from cudabox.recipe.revisions import checkout_around
from cudabox.recipe.selectors import applies
from cudabox.recipe.supplies import supplies_of

Need = tuple[str, str, str]  # the permission, a message that says why, and FILE:LINE


def parse_permissions(options: Sequence[str]) -> frozenset[str]:
    words = [word for option in options for word in option.split(",")]
    for word in words:
        if word not in PERMISSIONS:
            hint = suggest(word, PERMISSIONS)
            raise UsageError(f"`{word}` is not a permission", hint=hint, where="--allow")
    return frozenset(words)


def check_permissions(
    recipe: Recipe,
    cells: Sequence[Cell],
    allowed: Collection[str],
    mirrors: Sequence[str],
    offline: bool = False,
    dry_run: bool = False,
) -> None:
    """Refuse what `allowed` does not cover. Offline, a fetch step needs no network."""
    needs = _needs_to_plan(recipe, cells) if dry_run else _needs(recipe, cells, mirrors, offline)
    _refuse_missing(needs, allowed)


def needed_permissions(recipe: Recipe, cells: Sequence[Cell], mirrors: Sequence[str]) -> set[str]:
    return {permission for permission, _, _ in _needs(recipe, cells, mirrors)}


def permissions_to_plan(recipe: Recipe, cells: Sequence[Cell]) -> set[str]:
    return {word for word, _, where in _needs_to_plan(recipe, cells) if where != COMMAND_LINE}


def check_source(
    recipe: Recipe, source: Source, allowed: Collection[str], mirrors: Sequence[str]
) -> None:
    _refuse_missing(_source_needs(recipe, source, mirrors), allowed)


def _refuse_missing(needs: Iterator[Need], allowed: Collection[str]) -> None:
    missing = [
        (permission, what, where)
        for permission, what, where in needs
        if permission not in allowed and where != COMMAND_LINE  # what the user typed is trusted
    ]
    if missing:
        permissions = dict.fromkeys(permission for permission, _, _ in missing)
        flags = " ".join(f"--allow {permission}" for permission in permissions)
        _, first, where = missing[0]
        # `--allow secrets` grants every secret, so the user must see them all.
        secrets = [what for permission, what, _ in missing[1:] if permission == "secrets"]
        hint = f"if you trust this recipe, add {flags}"
        raise UsageError("; ".join([first, *secrets]), hint=hint, where=where)


def _needs_to_plan(recipe: Recipe, cells: Sequence[Cell]) -> Iterator[Need]:
    """Yield the permissions that even a dry run needs, to list the versions and the downloads."""
    if recipe.toolkits and is_installed(recipe.toolkits.name):
        yield HOST, "the recipe asks for this machine's toolkits", recipe.toolkits.where
    if recipe.image:
        yield "image", f"the recipe asks for the image {recipe.image.name}", recipe.image.where
    for cell in cells:
        if (system := cell.get("os")) and system.text == HOST:
            yield HOST, "the recipe asks to see this machine's system folders", system.where
        supplies = supplies_of(cell)
        for index in (each for each in supplies.indexes if not each.startswith("https://")):
            yield "network", f"{index} is not HTTPS", supplies.places[index]
    for source in dict.fromkeys(source for cell in cells for source in cell.sources):
        is_local_repository = isinstance(source, GitSource) and source.is_local
        if is_local_repository or (isinstance(source, FolderSource) and source.history):
            yield from _source_needs(recipe, source, ())


def _needs(
    recipe: Recipe, cells: Sequence[Cell], mirrors: Sequence[str], offline: bool = False
) -> Iterator[Need]:
    yield from _needs_to_plan(recipe, cells)
    for mount in recipe.mounts:
        yield "path", f"the recipe asks to read {mount.source}", mount.where
    for patch in recipe.patches:
        if not patch.path.is_relative_to(_readable_folder(recipe)):
            yield "path", f"the patch {patch.path} lies outside the recipe's folder", patch.where
    for step in recipe.steps:
        needs_permission = step.network or step.secrets
        if not (needs_permission and any(applies(step.when, cell) for cell in cells)):
            continue
        if step.secrets:
            names = ", ".join(f"${name}" for name in step.secrets)
            yield "secrets", f"step `{step.name}` asks for this machine's {names}", step.where
        if step.network and not (step.fetch and offline):
            yield "network", f"step `{step.name}` asks for the network", step.where
    for source in dict.fromkeys(source for cell in cells for source in cell.sources):
        yield from _source_needs(recipe, source, mirrors)


def _source_needs(recipe: Recipe, source: Source, mirrors: Sequence[str]) -> Iterator[Need]:
    if isinstance(source, FolderSource) or (isinstance(source, GitSource) and source.is_local):
        path = source.path if isinstance(source, FolderSource) else Path(source.url)
        if not path.is_relative_to(_readable_folder(recipe)):
            yield "path", f"the source {path} lies outside the recipe's folder", source.where
        elif isinstance(source, GitSource) or source.history:
            # git will read this repository, and could be redirected out of the folder.
            top = path if isinstance(source, GitSource) else checkout_around(path) or path
            if other := first_place_outside(top, _readable_folder(recipe)):
                what = f"the repository {top} leads git to {other}, outside the recipe's folder"
                yield "path", what, source.where
        return
    trusted = ("https://", "mirror://", *(f"{mirror}/" for mirror in mirrors))
    for address in [source.url] if isinstance(source, GitSource) else source.urls:
        if not address.startswith(trusted):
            yield "network", f"the source {address} is not HTTPS", source.where


def _readable_folder(recipe: Recipe) -> Path:
    """Return the folder that a recipe may read with no permission: its checkout, or its folder."""
    folder = recipe.path.parent.resolve()
    # Skip a checkout that contains the home folder, such as one of dotfiles.
    checkouts = (each for each in (folder, *folder.parents) if (each / ".git").exists())
    return next((each for each in checkouts if not Path.home().is_relative_to(each)), folder)
