"""Switch a recipe's source to another git commit, for `--set source=@REF` and `bisect`."""

from dataclasses import replace
from pathlib import Path

from cudabox.model.errors import UsageError
from cudabox.model.recipe import FolderSource, GitSource, Source, Value


def versioned_layer(value: Value, where: str) -> tuple[int, GitSource]:
    """Return the index and repository of a value's first git source, or else first checkout."""
    layers = sorted(enumerate(value.sources), key=lambda pair: not isinstance(pair[1], GitSource))
    for position, source in layers:
        if found := in_git(source):
            return position, found
    hint = "make it {git: ADDRESS}, or a folder in a git checkout"
    raise UsageError(f"the source `{value.name}` has no commits", hint=hint, where=where)


def at_revision(value: Value, ref: str, where: str) -> Value:
    position, source = versioned_layer(value, where)
    sources = list(value.sources)
    sources[position] = replace(source, ref=ref)
    return replace(value, sources=tuple(sources))


def in_git(source: Source) -> GitSource | None:
    """Return a git source as it is, and a folder of a checkout as that folder at HEAD."""
    if isinstance(source, GitSource):
        return source
    if not isinstance(source, FolderSource) or (top := checkout_around(source.path)) is None:
        return None
    subdir = "" if top == source.path else str(source.path.relative_to(top))
    return GitSource(str(top), "HEAD", source.into, source.where, subdir, source.history)


def checkout_around(folder: Path) -> Path | None:
    """Return the top of the nearest checkout, which may be the folder itself."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
