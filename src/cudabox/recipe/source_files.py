"""Read one file of a cell's source folders as steps will find it, before any tree is stored."""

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

Content = bytes | str | None  # a file's bytes, a link's target, or neither

_MOST_LINKS = 40


def read_source_file(cell: Cell, name: str) -> bytes | None:
    """Return the file as later source folders and the cell's patches leave it.

    `name` starts from the first source's folder. None means that it is absent, or lies outside.
    """
    patched = _patched_files(cell)
    walked: list[str] = []
    remaining, links = name.split("/"), 0
    content: Content = None
    while remaining and links < _MOST_LINKS and not name.startswith("/"):
        path = posixpath.normpath("/".join([*walked, remaining.pop(0)]))
        if path.split("/")[0] == "..":
            return None
        content = patched[path] if path in patched else _unpatched(cell, path)
        if isinstance(content, str):
            name, links = content, links + 1
            remaining = content.split("/") + remaining
        else:
            walked = path.split("/")
    return content if isinstance(content, bytes) and not remaining else None


def _unpatched(cell: Cell, name: str) -> Content:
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
    """Return the files that the cell's patches touch, as they leave them.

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
            except PatchError:  # it may also change files of a source that is yet to be fetched
                for name in sorted(touched_names(diff)):
                    with suppress(PatchError):
                        apply_diff(diff, folder, only=name)
        return {name: _content(folder / name) for name, _ in files}
