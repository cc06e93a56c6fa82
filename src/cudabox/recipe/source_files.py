"""Read one source file as the steps will see it, with patches, before the source is copied."""

import os
import posixpath
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cudabox.model.recipe import Cell, FolderSource
from cudabox.recipe.git_apply import Diff, PatchError, apply_diff, read_diff, touched_names
from cudabox.recipe.selectors import applies

Content = bytes | str | None  # a file's bytes, a symbolic link's target, or None otherwise

_MAX_LINKS = 40


def read_source_file(cell: Cell, name: str) -> bytes | None:
    """Return a file's content after later source folders and the cell's patches are applied.

    `name` is relative to the first source. None means that it is absent, or lies outside it.
    """
    patched = _patched_files(cell)
    resolved: list[str] = []  # we follow links ourselves, since a patch may change them
    remaining, links = name.split("/"), 0
    content: Content = None
    if name.startswith("/"):
        return None
    while remaining and links < _MAX_LINKS:
        path = posixpath.normpath("/".join([*resolved, remaining.pop(0)]))
        if path.split("/")[0] == "..":
            return None
        content = patched[path] if path in patched else _unpatched(cell, path)
        if isinstance(content, str):
            if content.startswith("/"):
                return None
            links += 1
            remaining = content.split("/") + remaining
        else:
            resolved = path.split("/")
    return content if isinstance(content, bytes) and not remaining else None


def _unpatched(cell: Cell, name: str) -> Content:
    """Return the file from the last source folder that has it, and not below a linked folder."""
    in_work = Path(cell.sources[0].into, name)
    for source in reversed(cell.sources):
        if isinstance(source, FolderSource) and in_work.is_relative_to(source.into):
            path = source.path / in_work.relative_to(source.into)
            if os.path.lexists(path) and path.parent.resolve() == path.parent:
                return _content(path)
    return None


def _content(path: Path) -> Content:
    if path.is_symlink():
        return os.readlink(path)
    return path.read_bytes() if path.is_file() else None


def _patched_files(cell: Cell) -> Mapping[str, Content]:
    """Return the patched content of each file that the cell's patches touch.

    A patch that does not apply is reported later, when the source is read.
    """
    try:
        patches = [each for each in cell.patches if applies(each.when, cell)]
        diffs = tuple(read_diff(each, cell.sources[0]) for each in patches)
    except PatchError:
        return {}
    names = sorted({name for diff in diffs for name in touched_names(diff)})
    files = tuple((name, _unpatched(cell, name)) for name in names)
    return _patch(diffs, files) if diffs else {}


@lru_cache(maxsize=16)
def _patch(diffs: tuple[Diff, ...], files: tuple[tuple[str, Content], ...]) -> dict[str, Content]:
    with tempfile.TemporaryDirectory(prefix="cudabox-") as scratch:
        (folder := Path(scratch, "source").resolve()).mkdir()
        for name, content in files:
            path = folder / name
            if content is None or path.parent.resolve() != path.parent:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.symlink_to(content)
            else:
                path.write_bytes(content)
        for diff in diffs:
            try:
                apply_diff(diff, folder)
            except PatchError:  # some of its files may not be fetched yet, so go file by file
                for name in sorted(touched_names(diff)):
                    with suppress(PatchError):
                        apply_diff(diff, folder, only=name)
        return {name: _content(folder / name) for name, _ in files}
