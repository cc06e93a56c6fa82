"""Read the requirements file that a recipe's `pip` entry names, as in `-r requirements.txt`."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from cudabox.model.errors import UsageError
from cudabox.model.recipe import Cell, FolderSource
from cudabox.model.supplies import split_hashes
from cudabox.recipe.source_files import read_source_file

INCLUSION = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S.*)")
_OPTION = re.compile(  # `--pre`, or an option and its value, as in `--index-url=URL` or `-f URL`
    r"(--pre\b|-[if]|--(?:(?:extra-)?index-url|find-links|trusted-host))"
    r"""(?:(?<=--pre)|[\s=]*["']?([^\s"']+)["']?)\s*"""
)
_LONG_OPTION_NAMES = {"-i": "index-url", "-f": "find-links"}
_CURRENT_PROJECT = re.compile(r"(-e +|--editable[ =]+)?\./?(\[.*\])?")  # `.` or `-e .[test]`


def entries_in_file(entry: str, cell: Cell, where: str) -> Iterator[tuple[str, str, str]]:
    """Yield (kind, text, FILE:LINE) for each requirement and option of `-r FILE` or `-c FILE`."""
    source = cell.sources[0] if cell.sources else None
    if not isinstance(source, FolderSource):
        message = f"`{entry}` is read before anything is downloaded, so the source must be a folder"
        raise UsageError(message, hint="list its requirements in the recipe", where=where)
    entries = list(_read(entry, "", cell, source.path, where, set()))
    # Drop --require-hashes, since one hash already makes pip check all requirements.
    has_hashes = any(split_hashes(text)[1] for _, text, _ in entries)
    for key, text, place in entries:
        if text != "--require-hashes":
            yield key, text, place
        elif not has_hashes:
            raise UsageError("no requirement has a --hash", hint="add them", where=place)


def _read(
    entry: str, folder: str, cell: Cell, root: Path, where: str, seen: set[tuple[Path, str]]
) -> Iterator[tuple[str, str, str]]:
    """Follow one `-r` or `-c`. `folder` is that of the including file, relative to `root`."""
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
                    yield _LONG_OPTION_NAMES.get(option, option[2:]), value or option, place
        elif not _CURRENT_PROJECT.fullmatch(text):
            yield kind, text, place


def _logical_lines(content: bytes) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text, with continued lines joined and comments removed."""
    # PowerShell's `pip freeze > FILE` writes UTF-16.
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    # Add an empty line, in case the last line ends in a backslash.
    lines = [*content.decode(encoding, "replace").splitlines(), ""]
    continued = ""
    for number, line in enumerate(lines, 1):
        # As in pip, a backslash continues a trailing comment, but not a whole-line comment.
        line = "" if line.lstrip().startswith("#") else line
        if line.endswith("\\"):
            continued += line.strip("\\")
        else:
            yield number, re.sub(r"(^|\s)#.*", "", continued + line).strip()
            continued = ""
