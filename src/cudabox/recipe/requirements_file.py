"""A `pip` entry such as `-r requirements.txt`, which names a file of the source."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from cudabox.model.errors import UsageError
from cudabox.model.recipe import Cell, FolderSource
from cudabox.model.supplies import split_hashes
from cudabox.recipe.source_files import read_source_file

INCLUSION = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S.*)")
_OPTION = re.compile(
    r"(--pre\b|-[if]|--(?:(?:extra-)?index-url|find-links|trusted-host))"
    r"""(?:(?<=--pre)|[\s=]*["']?([^\s"']+)["']?)\s*"""
)
_LONG_NAMES = {"-i": "index-url", "-f": "find-links"}
_THE_PROJECT_ITSELF = re.compile(r"(-e +|--editable[ =]+)?\./?(\[.*\])?")


def entries_in_file(entry: str, cell: Cell, where: str) -> Iterator[tuple[str, str, str]]:
    """Yield the kind, text and place of each requirement and option of `-r FILE` or `-c FILE`."""
    source = cell.sources[0] if cell.sources else None
    if not isinstance(source, FolderSource):
        message = f"`{entry}` is read before anything is downloaded, so the source must be a folder"
        raise UsageError(message, hint="list its requirements in the recipe", where=where)
    entries = list(_read(entry, "", cell, source.path, where, set()))
    # One hash turns the checking on for all requirements, so the option says no more than that.
    has_hashes = any(split_hashes(text)[1] for _, text, _ in entries)
    for key, text, place in entries:
        if text != "--require-hashes":
            yield key, text, place
        elif not has_hashes:
            raise UsageError("no requirement has a --hash", hint="add them", where=place)


def _read(
    entry: str, folder: str, cell: Cell, root: Path, where: str, seen: set[tuple[Path, str]]
) -> Iterator[tuple[str, str, str]]:
    name = posixpath.join(folder, INCLUSION.sub(r"\2", entry))
    kind = "constraint" if entry.startswith(("-c", "--c")) else "pip"
    path = root / posixpath.normpath(name)
    if (path, kind) in seen:
        return
    seen.add((path, kind))
    if (content := read_source_file(cell, name)) is None:
        hint = "give its path from the source's folder"
        raise UsageError(f"the source has no file {path.name} there", hint=hint, where=where)
    for number, text in _logical_lines(content):
        place = f"{path}:{number}"
        if INCLUSION.fullmatch(text):
            yield from _read(text, posixpath.dirname(name), cell, root, place, seen)
        elif not _OPTION.sub("", text):  # a line may hold several options, or nothing
            for option, value in _OPTION.findall(text):
                # Only the user's own pip.conf may turn off the check of a certificate.
                if option != "--trusted-host":
                    yield _LONG_NAMES.get(option, option[2:]), value or option, place
        elif not _THE_PROJECT_ITSELF.fullmatch(text):
            yield kind, text, place


def _logical_lines(content: bytes) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text, with continued lines joined and comments removed."""
    # PowerShell's `pip freeze > FILE` writes UTF-16.
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    # The added empty line ends a last one that has a backslash.
    lines = [*content.decode(encoding, "replace").splitlines(), ""]
    pending = ""
    for number, line in enumerate(lines, 1):
        # pip joins lines before it drops comments, so one after a requirement can take the next.
        line = "" if line.lstrip().startswith("#") else line
        if line.endswith("\\"):
            pending += line.strip("\\")
        else:
            yield number, re.sub(r"(^|\s)#.*", "", pending + line).strip()
            pending = ""
