"""A project's files, as a step would find them in /work."""

import posixpath
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cudabox.fetch.sources.folders import walk_folder

UNITS = (".cu", ".cpp", ".cc", ".cxx", ".c")
_HEADERS = (".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc", ".tpp")
_MOST_BYTES = 4 << 20

# A folder with one of these is some tool's output, or an installation.
_MARKERS = ("CMakeCache.txt", "pyvenv.cfg", "conda-meta")
_FOREIGN = re.compile(r"(^|/)(\.[^/]+|CMakeFiles|autom4te\.cache|node_modules|__MACOSX)(/|$)")

_COMMENT_OR_STRING = re.compile(
    r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.S
)
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w+)(.*)")


@dataclass(frozen=True)
class Code:
    """A file of C, C++ or CUDA."""

    name: str
    text: str  # without comments

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"[A-Za-z_]\w*", self.bare))

    @cached_property
    def bare(self) -> str:
        """Return the code without its comments and strings."""
        return _COMMENT_OR_STRING.sub('""', self.text)

    @cached_property
    def includes(self) -> dict[str, bool]:
        """For each, whether it is outside every #if but the include guard."""
        found: dict[str, bool] = {}
        is_guarded = re.match(
            r"\s*#\s*if(ndef\s+|\s*!\s*defined\W+)(\w+)\W+define\s+\2\b", self.text
        )
        depth = -1 if is_guarded else 0
        for directive, rest in _DIRECTIVE.findall(self.text):
            depth += directive.startswith("if") - (directive == "endif")
            if directive == "include" and (path := re.match(r'\s*[<"]([^">]+)', rest)):
                found[path[1]] = found.get(path[1], False) or depth <= 0
        return found

    def defines(self, function: str) -> bool:
        pattern = rf"\b{function}\s*\([^;{{}}]*\)[^;{{}}()]*\{{"
        return function in self.words and re.search(pattern, self.bare) is not None

    @property
    def wants_arguments(self) -> bool:
        return (
            re.search(r"\bargc\s*(<\s*[2-9]|!=\s*[2-9]|<=\s*[1-9]|==\s*1\b)", self.bare) is not None
        )


class ProjectFiles:
    def __init__(self, folder: Path, leave_out: Collection[Path], check: Callable[[], None]):
        self.folder = folder
        self._check = check
        self.modes: dict[str, int] = {}  # of all that is there, folders too
        for name, status in walk_folder(folder, leave_out):
            check()
            self.modes[name] = status.st_mode
        marked = (posixpath.split(name) for name in self.modes)
        outputs = tuple(f"{at}/" for at, name in marked if at and name in _MARKERS)
        self.names = [
            name
            for name, mode in sorted(self.modes.items())
            if stat.S_ISREG(mode) or (stat.S_ISLNK(mode) and self._leads_to_own_file(name))
            if not name.startswith(outputs) and not _FOREIGN.search(name)
        ]
        self._by_base: dict[str, list[str]] = {}
        for name in self.names:
            self._by_base.setdefault(posixpath.basename(name), []).append(name)

    def _leads_to_own_file(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and path.resolve().is_relative_to(self.folder)

    def read(self, name: str) -> str:
        self._check()
        with (self.folder / name).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MOST_BYTES)

    def script(self, name: str) -> str:
        """A build file without its comments, and with continued lines joined."""
        return re.sub(r"(?m)(^|\s)(#|dnl\b).*", r"\1", self.read(name).replace("\\\n", " "))

    def named(self, pattern: str, under: str = "") -> list[str]:
        prefix = f"{under}/" if under else ""
        names = (name for name in self.names if name.startswith(prefix))
        return [name for name in names if re.fullmatch(pattern, posixpath.basename(name))]

    @cached_property
    def code(self) -> dict[str, Code]:
        def strip(match: re.Match[str]) -> str:
            return " " if match[0].startswith("/") else match[0]

        names = (name for name in self.names if name.endswith((*UNITS, *_HEADERS)))
        return {name: Code(name, _COMMENT_OR_STRING.sub(strip, self.read(name))) for name in names}

    def find_include(self, includer: str, path: str) -> tuple[str, str | None] | None:
        """The project's own file, and the folder that -I must name for it."""
        candidates = self._by_base.get(posixpath.basename(path), [])
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), path))
        if beside in candidates:
            return beside, None
        found = [name for name in candidates if f"/{name}".endswith(f"/{path}")]
        nearest = max(found, key=lambda n: len(posixpath.commonpath([n, includer])), default=None)
        return (nearest, nearest.removesuffix(path).rstrip("/") or ".") if nearest else None

    def with_includes(self, units: Iterable[Code]) -> list[Code]:
        reached = {each.name: each for each in units}
        pending = list(reached.values())
        for code in pending:
            for path in code.includes:
                found = self.find_include(code.name, path)
                if found and found[0] in self.code and found[0] not in reached:
                    reached[found[0]] = self.code[found[0]]
                    pending.append(reached[found[0]])
        return pending

    def foreign_includes(self, files: Iterable[Code]) -> Iterator[tuple[str, bool]]:
        for code in files:
            for path, is_certain in code.includes.items():
                if not self.find_include(code.name, path):
                    yield path, is_certain

    @cached_property
    def units(self) -> list[Code]:
        """What is compiled by itself, and not as a part of another file."""
        found = (self.find_include(c.name, path) for c in self.code.values() for path in c.includes)
        included = {each[0] for each in found if each}
        return [c for c in self.code.values() if c.name.endswith(UNITS) and c.name not in included]
