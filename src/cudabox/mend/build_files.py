"""The text that a step runs: its command, and the scripts and makefiles that this leads to."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cudabox.store.blobs import read_blob
from cudabox.store.store import Store
from cudabox.store.trees import Tree

_MOST_FILES = 40
_LARGEST_FILE = 200_000
_MAKEFILE = re.compile(r"(?i)(^|/)(GNU)?make(file|\.|defs)[^/]*$|\.(mk|mak)$")
_SCRIPT = re.compile(r"\.(sh|bash|inc|conf|config|env|py)$|(^|/)[^./]+$")
_MAKE = re.compile(r"\bg?make\b|\$[({]MAKE[)}]")


@dataclass(frozen=True)
class BuildFile:
    path: str  # empty for the step's own command
    lines: tuple[str, ...]  # with continued lines joined, and no comments

    @property
    def is_makefile(self) -> bool:
        return _MAKEFILE.search(self.path) is not None


def build_files(store: Store, tree: Tree, command: str, directory: str) -> list[BuildFile]:
    files, seen = [_split("", command)], set()
    for file in files:
        folders = [directory, posixpath.dirname(file.path)]
        for path in _named(file, tree, folders):
            if path not in seen and len(files) < _MOST_FILES:
                seen.add(path)
                content = read_blob(store, tree[path].content)
                if content is not None and b"\0" not in content:
                    files.append(_split(path, content.decode(errors="replace")))
    return files


def _split(path: str, text: str) -> BuildFile:
    lines = re.sub(r"\\\r?\n", " ", text).splitlines()
    return BuildFile(path, tuple(re.sub(r"(^|\s)#.*", "", line) for line in lines if line.strip()))


def _named(file: BuildFile, tree: Tree, folders: list[str]) -> Iterator[str]:
    def found(word: str, kind: str) -> Iterator[str]:
        word = re.sub(r"^/work/|^\$[({]?\w+[)}]?/", "", word)
        for folder in dict.fromkeys(folders):
            path = posixpath.normpath(posixpath.join(folder, word))
            if path in tree and tree[path].kind == kind and tree[path].size <= _LARGEST_FILE:
                yield path

    for line in file.lines:
        for word in re.findall(r"(?:\bcd|\s-C)\s*[\"']?([^\s;&\"']+)", line):
            folders += found(word, "folder")
        words = re.findall(r"[\w$(){}./+-]+", line)
        words += ["GNUmakefile", "makefile", "Makefile"] if _MAKE.search(line) else []
        for word in words:
            # A configure script names every variable, and reads only the usual ones.
            if (_MAKEFILE.search(word) or _SCRIPT.search(word)) and "configure" not in word:
                yield from found(word, "file")
