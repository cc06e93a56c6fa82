"""Read a project's sources and build files, and follow their #includes, as in a step's /work."""

import codecs
import io
import posixpath
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from cudabox.fetch.sources.folders import walk_folder
from cudabox.knowledge.providers import UNITS as UNITS
from cudabox.store.blobs import read_blob
from cudabox.store.store import Store
from cudabox.store.trees import Tree

_HEADERS = (".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc", ".tpp")
_MOST_BYTES = 4 << 20

# A folder with one of these is some tool's output, or an installation.
_OUTPUT_MARKERS = ("CMakeCache.txt", "pyvenv.cfg", "conda-meta")
_IGNORED = re.compile(r"(^|/)(\.[^/]+|CMakeFiles|autom4te\.cache|node_modules|__MACOSX)(/|$)")

COMMENT_OR_STRING = re.compile(
    r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.S
)
_THIRD_PARTY = re.compile(
    r"(?i)(^|/)((third|3rd)[_-]?party|extern(als?)?|vendor|deps|dependencies|subprojects"
    r"|submodules)/"
)
_SAMPLES = re.compile(r"(?i).*?(sample|example)[^/]*/")
# In Go, the comment before `import "C"` is C.
_CGO_PREAMBLE = re.compile(r'(?m)((?:^[ \t]*//.*\n)+|^/\*(?:(?!\*/)[\s\S])*\*/\s*)^import "C"')
# Windows has <gl/GL.h>, and macOS <OpenGL/gl.h> and <GLUT/glut.h>.
_OPENGL_HEADER = re.compile(r"(?i)(?:gl|opengl|glut)/((?:gl(?:u|ut|ew|ext)?|freeglut)\.h)")
# A project may have a header of such a name, or a Math.h, and still mean the system's.
SYSTEM_HEADER = re.compile(
    r"(assert|complex|cuda|endian|errno|error|features|float|limits|locale|math|memory|signal"
    r"|stdint|stdio|stdlib|strings?|time|unistd)\.h"
)
# An `if (argc < 2)` or the like, whose body ends the program or prints its usage.
_STOPS_WITHOUT_ARGUMENTS = re.compile(
    r"\bif\s*\([^;{}]*?\bargc\s*(<\s*[2-9]|!=\s*[2-9]|<=\s*[1-9]|==\s*1\b)(?!\s*&&)"
    r"[^;{}]*?(\{[^{}]*?)?(\b(return|throw|exit|abort)\b|(?i:usage|help)\w*\s*\()"
)
_PATH = re.compile(r'\s*[<"]([^">]+)')  # after `#include`
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w+)(.*)")


def is_third_party(name: str) -> bool:
    return _THIRD_PARTY.search(name) is not None


def as_on_linux(include: str) -> str:
    """Return the path of an include that may have been written for Windows or macOS."""
    path = re.sub(r"\\+", "/", include)
    opengl = _OPENGL_HEADER.fullmatch(path)
    return f"GL/{opengl[1].lower()}" if opengl else path


def without_comments(script: str) -> str:
    """Return a build file's text without its comments, and with continued lines joined."""
    # Comments go first: in a script, a backslash does not carry one on to the next line.
    return re.sub(r"(?m)(^|\s)(#|dnl\b).*", r"\1", script).replace("\\\n", " ")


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
        return COMMENT_OR_STRING.sub('""', self.text)

    @cached_property
    def includes(self) -> dict[str, bool]:
        """Map each include outside `#if 0` to whether it is unconditional (a guard aside)."""
        found: dict[str, bool] = {}
        is_guarded = re.match(
            r"\s*#\s*if(ndef\s+|\s*!\s*defined\W+)(\w+)\W+define\s+\2\b", self.text
        )
        conditions: list[str] = []  # of the branches that are open
        for directive, rest in _DIRECTIVE.findall(self.text):
            if directive.startswith("if"):
                conditions.append(rest.strip())
            elif directive.startswith("el"):
                conditions[-1:] = [rest.strip()]
            elif directive == "endif":
                del conditions[-1:]
            elif directive == "include" and "0" not in conditions and (path := _PATH.match(rest)):
                name = as_on_linux(path[1])
                is_certain = not (conditions[1:] if is_guarded else conditions)
                found[name] = found.get(name, False) or is_certain
        return found

    @cached_property
    def has_kernels(self) -> bool:
        if self.name.endswith((".cu", ".cuh")) and "__global__" in self.words:
            return True
        return "<<<" in self.bare or "__device__" in self.words

    def defines(self, function: str) -> bool:
        pattern = rf"\b{function}\s*\([^;{{}}]*\)[^;{{}}()]*\{{"
        return function in self.words and re.search(pattern, self.bare) is not None

    @property
    def wants_arguments(self) -> bool:
        """Whether it stops when it is given no arguments, or reads one without counting them."""
        is_counted = len(re.findall(r"\bargc\b", self.bare)) > 1
        reads_one = re.search(r"\bargv\s*\[\s*[1-9]", self.bare)
        return bool(_STOPS_WITHOUT_ARGUMENTS.search(self.bare) or (reads_one and not is_counted))


class ProjectFiles:
    def __init__(self, folder: Path, leave_out: Collection[Path], check: Callable[[], None]):
        self.folder = folder
        self._check = check
        self.modes: dict[str, int] = {}  # of all that is there, folders too
        for name, status in walk_folder(folder, leave_out):
            check()
            self.modes[name] = status.st_mode
        self._scripts: dict[str, str] = {}

    @cached_property
    def names(self) -> list[str]:
        """The project's own files: neither hidden ones, nor what some tool has made."""
        marked = (posixpath.split(name) for name in self.modes)
        outputs = tuple(f"{at}/" for at, name in marked if at and name in _OUTPUT_MARKERS)
        own = (e for e in sorted(self.modes) if not (e.startswith(outputs) or _IGNORED.search(e)))
        return [name for name in own if self.file_at(name)]

    @cached_property
    def _by_base_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.names:
            found.setdefault(posixpath.basename(name).lower(), []).append(name)
        return found

    def file_at(self, *parts: str) -> str | None:
        """Return the name of the file at this path, if there is one."""
        name = posixpath.normpath(posixpath.join(*parts))
        mode = self.modes.get(name, 0)
        is_file = stat.S_ISREG(mode) or (stat.S_ISLNK(mode) and self._leads_to_own_file(name))
        return name if is_file else None

    def named_in_log(self, written: str) -> str | None:
        """Return the file that a compiler means, which may have run in any folder."""
        parts = posixpath.normpath(written).split("/")
        for start in range(len(parts)):
            ending = "/" + "/".join(parts[start:])
            if fitting := [each for each in self.alike(written) if f"/{each}".endswith(ending)]:
                return min(fitting, key=len)
        return None

    @cached_property
    def vendored(self) -> set[str]:
        """Third-party files. NVIDIA's samples count if the project has CUDA code of its own."""
        kernels = set(self.named(r".*\.cu"))
        by_nvidia = {e for e in kernels if re.search(rb"Copyright.*NVIDIA", self.content(e, 2000))}
        folders = tuple({found[0] for found in map(_SAMPLES.match, by_nvidia) if found})
        copies = folders if any(not e.startswith(folders) for e in kernels - by_nvidia) else ()
        return {each for each in self.names if is_third_party(each) or each.startswith(copies)}

    def _leads_to_own_file(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and path.resolve().is_relative_to(self.folder)

    def content(self, name: str, most: int = _MOST_BYTES) -> bytes:
        self._check()
        with (self.folder / name).open("rb") as file:
            return file.read(most)

    def is_utf16(self, name: str) -> bool:
        """Whether the file is in UTF-16, as Visual Studio saves some."""
        return self.content(name, 2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

    def read(self, name: str) -> str:
        encoding = "utf-16" if self.is_utf16(name) else "utf-8-sig"
        return io.TextIOWrapper(io.BytesIO(self.content(name)), encoding, "replace").read()

    def script(self, name: str) -> str:
        """A build file without its comments, and with continued lines joined."""
        if name not in self._scripts:
            is_go = name.endswith(".go") and name in self.code
            text = self.code[name].text if is_go else without_comments(self.read(name))
            self._scripts[name] = text
        return self._scripts[name]

    def named(self, pattern: str, under: str = "") -> list[str]:
        prefix = f"{under}/" if under else ""
        names = (name for name in self.names if name.startswith(prefix))
        fits = re.compile(pattern).fullmatch
        return [name for name in names if fits(name.rpartition("/")[2])]

    @cached_property
    def code(self) -> dict[str, Code]:
        def strip(match: re.Match[str]) -> str:
            return " " if match[0].startswith("/") else match[0]

        names = (name for name in self.names if name.endswith((*UNITS, *_HEADERS)))
        texts = {name: self.read(name) for name in names}
        for name in self.named(r".*\.go"):
            if preamble := _CGO_PREAMBLE.search(self.read(name)):
                texts[name] = re.sub(r"(?m)^\s*(//|/\*)|\*/", "", preamble[1])
        return {name: Code(name, COMMENT_OR_STRING.sub(strip, texts[name])) for name in texts}

    def code_under(self, directory: str) -> list[Code]:
        """Return the code in a folder, with what it includes from elsewhere."""
        prefix = f"{directory}/" if directory else ""
        return self.with_includes(c for c in self.code.values() if c.name.startswith(prefix))

    def alike(self, path: str) -> list[str]:
        """Return the files with the base name of this path, in any folder and case."""
        return self._by_base_name.get(posixpath.basename(path).lower(), [])

    @cached_property
    def find_include(self) -> Callable[[str, str], tuple[str, str | None] | None]:
        """`_find_include`, cached, because many sources include the same headers."""
        return cache(self._find_include)

    def _find_include(self, includer: str, path: str) -> tuple[str, str | None] | None:
        """Return the project's file that an #include means, and the -I folder it needs, if any."""
        candidates = self.alike(path)
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), path))
        if beside in candidates:
            return beside, None
        found = [name for name in candidates if f"/{name}".endswith(f"/{path}")]
        if len(found) > 1:  # comparing paths is slow, and most names are those of one file
            found.sort(key=lambda name: -len(posixpath.commonpath([name, includer])))
        return (found[0], found[0].removesuffix(path).rstrip("/") or ".") if found else None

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
    def _includers(self) -> dict[str, set[str]]:
        includers: dict[str, set[str]] = {}
        for code in self.code.values():
            for name, _ in filter(None, (self.find_include(code.name, e) for e in code.includes)):
                includers.setdefault(name, set()).add(code.name)
        return includers

    @cached_property
    def units(self) -> list[Code]:
        """The sources that are compiled by themselves, and not included by another file."""
        sources = (each for each in self.code.values() if each.name.endswith(UNITS))
        return [each for each in sources if each.name not in self._includers]

    def with_includers(self, names: Iterable[str]) -> list[str]:
        """Return these files, then all that include them, directly or not."""
        reached = list(names)
        seen = set(reached)
        for name in reached:
            reached += (new := self._includers.get(name, set()) - seen)
            seen |= new
        return reached

    def cuda_compiled_by(self) -> dict[str, list[str]]:
        """Return each .cu file with the sources that compile it: itself and its includers."""
        reached = {name: self.with_includers([name]) for name in self.names if name.endswith(".cu")}
        return {name: [e for e in names if e.endswith(UNITS)] for name, names in reached.items()}


class StoredFiles(ProjectFiles):
    """The same view of a source that the store holds, as a run has read it."""

    def __init__(self, store: Store, tree: Tree) -> None:
        self._store = store
        self._tree = tree
        kinds = {"file": stat.S_IFREG, "folder": stat.S_IFDIR}
        self.modes = {name: kinds.get(each.kind, 0) | each.mode for name, each in tree.items()}
        self._scripts = {}

    def content(self, name: str, most: int = _MOST_BYTES) -> bytes:
        return (read_blob(self._store, self._tree[name].content) or b"")[:most]
