"""Tell whether a resumed step failed only because the bundle left out something that it needs."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from cudabox.bundle.placeholders import WAS_READ
from cudabox.bundle.selection import named_paths
from cudabox.logs.log import Log
from cudabox.runner.plan.tree import Node

WITH_BASE = "make the bundle with --with-base"

_NOT_FOUND = re.compile(
    r"(?i)not (be )?found|no such file|no module named|not exist|is missing"
    r"|(can ?not|can't|could not|couldn't|unable to|failed to) (open|find|load|read|access|stat)"
)
_TOO_OLD = re.compile(r"version .((?:GLIBC|GLIBCXX|CXXABI|GCC|GOMP|OMP)_[\w.]+). not found")
_NAME = re.compile(r"[\w+@%-](?:[\w.+@%-]*[\w+])?")


@dataclass(frozen=True)
class OtherSystem:
    """This machine's system, where it takes the place of the base system."""

    base: str
    absent: Collection[str]  # the base's programs and libraries that it does not have
    lacks_packages: bool


@dataclass(frozen=True)
class MissingFiles:
    work: Collection[str] = ()  # the files that `inputs` left out
    libraries: Collection[str] = ()  # of the toolchain, by their paths in the sandbox
    system: OtherSystem | None = None
    caches: Collection[str] = ()  # the paths of the caches that the building machine filled

    def explain(self, node: Node, log: Path, is_watched: bool) -> str | None:
        """Return what a failed step lacked, and how to pack it, or None if it lacked nothing."""
        text = Log.read(log).plain
        if read := WAS_READ.findall(text):
            return _not_carried(read[-1])
        if not is_watched and (path := _first_named(self.libraries, _NAME.findall(text))):
            return _not_carried(path)
        if place := next((each.place for each in node.caches if each.place in self.caches), None):
            hint = "fill it in this step, or copy what it needs into /work"
            return f"a bundle does not carry what earlier steps put into the cache {place}: {hint}"
        complaints = [line for line in text.splitlines() if _NOT_FOUND.search(line)]
        sought = [name for line in complaints for name in _NAME.findall(line)]
        named = set(named_paths(node))
        if path := _first_named(self.work, sought) or min(named & set(self.work), default=None):
            return f"the bundle left out {path}: add it to the GPU step's `inputs`"
        if self.system is None:
            return None
        absent = _TOO_OLD.findall(text) or [name for name in sought if name in self.system.absent]
        if absent:
            return f"this machine lacks {absent[0]}, unlike {self.system.base}: {WITH_BASE}"
        if complaints and self.system.lacks_packages:
            return f"this machine may lack one of the recipe's `packages`: {WITH_BASE}"
        return None


def _not_carried(paths: str) -> str:
    hint = "make it with --carry and that path"
    if paths.partition(",")[0].endswith("/nvcc"):
        hint = "compile in a step before the GPU step, or make it with --carry /usr/local/cuda"
    return f"the bundle left out {paths}: {hint}"


def _first_named(paths: Iterable[str], names: Iterable[str]) -> str | None:
    by_name = {_unversioned(posixpath.basename(path)): path for path in paths}
    return next(filter(None, (by_name.get(_unversioned(name)) for name in names)), None)


def _unversioned(name: str) -> str:
    """Drop the version after `.so`, since a program may ask for a library by any of its names."""
    return re.sub(r"(?<=\.so)[.\d]+$", "", name)
