"""For `cudabox resume`: tell whether a step failed because the bundle omits a file it needs."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from cudabox.bundle.placeholders import PLACEHOLDER_MESSAGE
from cudabox.bundle.selection import named_paths
from cudabox.logs.log import Log
from cudabox.runner.plan.tree import Node

WITH_BASE_HINT = "make the bundle with --with-base"

_NOT_FOUND = re.compile(
    r"(?i)not (be )?found|no such file|no module named|not exist|is missing"
    r"|(can ?not|can't|could not|couldn't|unable to|failed to) (open|find|load|read|access|stat)"
)
# For example: version `GLIBC_2.34' not found
_MISSING_VERSION = re.compile(r"version .((?:GLIBC|GLIBCXX|CXXABI|GCC|GOMP|OMP)_[\w.]+). not found")
_FILE_NAME = re.compile(r"[\w+@%-](?:[\w.+@%-]*[\w+])?")


@dataclass(frozen=True)
class OtherSystem:
    """How this machine's system differs from the base system that it replaces (`os=host`)."""

    base: str  # the base system's name
    absent: Collection[str]  # the base's programs and libraries that this machine lacks
    lacks_packages: bool  # whether the base had the recipe's `packages` installed


@dataclass(frozen=True)
class MissingFiles:
    work: Collection[str] = ()  # the files of /work that no step's `inputs` lists
    libraries: Collection[str] = ()  # the toolchain's omitted libraries, by their sandbox paths
    system: OtherSystem | None = None
    caches: Collection[str] = ()  # the paths of the caches that the building machine filled

    def explain(self, node: Node, log: Path, is_watched: bool) -> str | None:
        """Return what a failed step lacked and how to pack it, or None if it lacked nothing."""
        text = Log.read(log).plain
        if read := PLACEHOLDER_MESSAGE.findall(text):
            return _carry_advice(read[-1])
        # Without inotify to report reads, any mention of an omitted library counts.
        if not is_watched and (path := _first_path_named(self.libraries, _FILE_NAME.findall(text))):
            return _carry_advice(path)
        if place := next((each.place for each in node.caches if each.place in self.caches), None):
            hint = "fill it in this step, or copy what it needs into /work"
            return f"a bundle does not carry what earlier steps put into the cache {place}: {hint}"
        not_found_lines = [line for line in text.splitlines() if _NOT_FOUND.search(line)]
        names = [name for line in not_found_lines for name in _FILE_NAME.findall(line)]
        in_command = set(named_paths(node)) & set(self.work)
        if path := _first_path_named(self.work, names) or min(in_command, default=None):
            return f"the bundle left out {path}: add it to the GPU step's `inputs`"
        if self.system is None:
            return None
        absent = (name for name in names if name in self.system.absent)
        if lacking := [*_MISSING_VERSION.findall(text), *absent]:
            return f"this machine lacks {lacking[0]}, unlike {self.system.base}: {WITH_BASE_HINT}"
        if not_found_lines and self.system.lacks_packages:
            return f"this machine may lack one of the recipe's `packages`: {WITH_BASE_HINT}"
        return None


def _carry_advice(paths: str) -> str:
    hint = "make it with --carry and that path"
    if paths.partition(",")[0].endswith("/nvcc"):
        hint = "compile in a step before the GPU step, or make it with --carry /usr/local/cuda"
    return f"the bundle left out {paths}: {hint}"


def _first_path_named(paths: Iterable[str], names: Iterable[str]) -> str | None:
    by_name = {_unversioned(posixpath.basename(path)): path for path in paths}
    return next(filter(None, (by_name.get(_unversioned(name)) for name in names)), None)


def _unversioned(name: str) -> str:
    """Drop the version after `.so`, since a program may ask for a library by any of its names."""
    return re.sub(r"(?<=\.so)[.\d]+$", "", name)
