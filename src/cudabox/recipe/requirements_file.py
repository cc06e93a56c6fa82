"""A `pip` entry such as `-r requirements.txt`, which names a file of the source."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from cudabox.model.errors import UsageError
from cudabox.model.recipe import Cell, FolderSource
from cudabox.model.supplies import split_hashes
from cudabox.recipe.source_files import read_source_file

INCLUSION = re.compile(r"(?:-r|--requirement)[ =]*(\S.*)")
_INDEX = re.compile(r"(?:-i|--(?:extra-)?index-url)[ =]*(\S+)")
_THE_PROJECT_ITSELF = re.compile(r"(-e +|--editable[ =]+)?\./?(\[.*\])?")


def entries_in_file(name: str, cell: Cell, where: str) -> Iterator[tuple[str, str, str]]:
    """Yield the key, the text and the place of each requirement and index in the file."""
    source = cell.sources[0] if cell.sources else None
    if not isinstance(source, FolderSource):
        message = (
            f"`-r {name}` is read before anything is downloaded, so the source must be a folder"
        )
        raise UsageError(message, hint="list its requirements in the recipe", where=where)
    entries = list(_read(name, cell, source.path, where, set()))
    # One hash turns the checking on for all requirements, so the option says no more than that.
    has_hashes = any(split_hashes(text)[1] for _, text, _ in entries)
    for key, text, place in entries:
        if text != "--require-hashes":
            yield key, text, place
        elif not has_hashes:
            raise UsageError("no requirement has a --hash", hint="add them", where=place)


def _read(
    name: str, cell: Cell, root: Path, where: str, seen: set[Path]
) -> Iterator[tuple[str, str, str]]:
    path = root / posixpath.normpath(name)
    if path in seen:
        return
    seen.add(path)
    if (content := read_source_file(cell, name)) is None:
        hint = "give its path from the source's folder"
        raise UsageError(f"the source has no file {path.name} there", hint=hint, where=where)
    # PowerShell's `pip freeze > FILE` writes UTF-16.
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    pending = ""
    # The empty line ends a last one that has a backslash.
    lines = [*content.decode(encoding, "replace").splitlines(), ""]
    for number, line in enumerate(lines, 1):
        pending += re.sub(r"(^|\s)#.*", "", line).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        text, pending = pending.strip(), ""
        if other := INCLUSION.fullmatch(text):
            nested = posixpath.join(posixpath.dirname(name), other[1])
            yield from _read(nested, cell, root, f"{path}:{number}", seen)
        elif index := _INDEX.fullmatch(text):
            yield "index", index[1], f"{path}:{number}"
        elif text and not _THE_PROJECT_ITSELF.fullmatch(text):
            yield "pip", text, f"{path}:{number}"
