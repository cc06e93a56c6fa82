"""Find the file and line on this machine that an error message from a sandbox names."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cudabox.model.environment import WORK
from cudabox.model.errors import CudaboxError
from cudabox.model.recipe import FolderSource, Source
from cudabox.model.record import CellRecord, RecipeRecord
from cudabox.recipe.reader import read_recipe

# gcc, make and CMake write `a.c:3`, and nvcc `a.cu(3)`. A name may have spaces only at the start.
_LINE = r"(?::(\d{1,9})\b|\((\d{1,9})\))"
_AT_THE_START = re.compile(rf"([^:]+?){_LINE}")
_ANYWHERE = re.compile(rf"(?<![^\s\['\"])([^\s:\['\"]+?){_LINE}")


@dataclass(frozen=True)
class Origin:
    file: Path
    line: int


def places_in(text: str) -> Iterator[tuple[str, int]]:
    for match in filter(None, [_AT_THE_START.match(text), *_ANYWHERE.finditer(text)]):
        yield match[1], int(match[2] or match[3])


class Origins:
    """Maps an error's location to a file in the recipe's source folders, without guessing."""

    def __init__(self, recipe: RecipeRecord) -> None:
        # The sources for each value of the `source` axis, and under None those of a fixed source.
        self._sources: dict[str | None, Sequence[Source]] = {}
        self._files = cache(_files)
        with suppress(CudaboxError):  # a job that only merges runs may have no checkout
            read = read_recipe(Path(recipe.path))
            if read.sha256 == recipe.sha256:
                self._sources = {each.name: each.sources for each in read.matrix.values("source")}
                self._sources[None] = read.fixed["source"].sources if "source" in read.fixed else ()

    def of(self, cell: CellRecord, evidence: Iterable[str]) -> Origin | None:
        sources = self._sources.get(cell.axes.get("source"), ())
        for name, line in (place for text in evidence for place in places_in(text)):
            if (file := self._find(name, tuple(sources))) and _has_line(file, line):
                return Origin(file, line)
        return None

    def _find(self, name: str, sources: tuple[Source, ...]) -> Path | None:
        files, name = self._files(sources), posixpath.normpath(name)
        if name.startswith("/"):
            return files.get(name)
        # A log does not show the compiler's working directory, so a relative name must match
        # exactly one file. That can be checked only if all sources are local folders.
        if not all(isinstance(source, FolderSource) for source in sources):
            return None
        ending = "/" + re.sub(r"^(\.\./)+", "", name)
        found = [file for path, file in files.items() if path.endswith(ending)]
        return found[0] if len(found) == 1 else None


def _files(sources: Sequence[Source]) -> dict[str, Path]:
    """Return the sources' files by their paths in the sandbox."""
    files: dict[str, Path] = {}
    for source in sources:
        top = posixpath.normpath(f"{WORK}/{source.into}")
        if not isinstance(source, FolderSource):  # A download may replace any file below `top`.
            files = {path: file for path, file in files.items() if not path.startswith(f"{top}/")}
            continue
        for folder, subfolders, names in os.walk(source.path):
            subfolders[:] = [name for name in subfolders if name not in (".git", ".cudabox")]
            for file in (Path(folder, name) for name in names):
                files[f"{top}/{file.relative_to(source.path)}"] = file
    return files


def _has_line(file: Path, line: int) -> bool:
    with suppress(OSError):
        return file.is_file() and 1 <= line <= file.read_bytes().count(b"\n") + 1
    return False
