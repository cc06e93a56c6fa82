"""For `run --bundle`: select the files of /work and of the toolchain that remaining steps need.

The selection starts from the steps' `inputs` and the programs that their commands name. It adds
each library whose name occurs in a selected binary or script, which covers linking and dlopen.
"""

import mmap
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cudabox.bundle.listings import follow
from cudabox.model.environment import RESERVED_IN_TREE, WORK
from cudabox.model.supplies import DRIVER_HOME
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.files import mapped, path_matches
from cudabox.store.trees import Tree
from cudabox.toolchain.compilers.layout import RUNTIME

NVCC = "nvcc"  # never selected by name: it needs its headers and tools, most of a toolkit
# "runtime" is the base system's libstdc++ and the like. "tools" holds conda and pip packages.
Role = Literal["work", "toolkit", "compiler", "runtime", "tools"]

# A library's name ends at `.so`, at a string's end or at a `%` format. Before a space it is prose.
_MENTION = re.compile(rb"lib[\w+-]+(?=\.so|[\0%\"'])|/opt/[\w.+/-]+")
_LIBRARY = re.compile(r"(lib[\w+-]+)\.so[.\d]*")
_SHARED_RUNTIME = re.compile(rf"{RUNTIME}/(?!lib[a-z]+san\.)")  # all but the sanitizers
_WORD = re.compile(r"[\w.+/*?@%-]+")
_WILDCARD = re.compile(r"[*?[]")
_SCRIPT_SUFFIXES = (".py", ".sh", ".m", ".jl", ".cmake", ".mk")
_TOOL_FILES = {"make": ("Makefile", "makefile", "GNUmakefile"), "ctest": ("CTestTestfile.cmake",)}
_MAX_SCRIPT_BYTES = 1 << 20
_ET_EXEC, _ET_DYN = b"\2", b"\3"  # the ELF types of programs and shared libraries


@dataclass(frozen=True)
class FileScan:
    is_script: bool = False
    mentions: frozenset[str] = frozenset()  # libraries, without .so, and paths under /opt


def scan_file(path: Path) -> FileScan:
    """Read what a program, a shared library or a script names. Other files name nothing."""
    with mapped(path) as content:
        is_binary = content[:4] == b"\x7fELF" and content[16:17] in (_ET_EXEC, _ET_DYN)
        is_script = content[:2] == b"#!"
        return FileScan(is_script, _mentions(content)) if is_binary or is_script else FileScan()


def _mentions(content: bytes | mmap.mmap) -> frozenset[str]:
    return frozenset(each.decode() for each in _MENTION.findall(content))


@dataclass(eq=False)
class Folder:
    """A folder that steps see at `target`. `chosen` has the files that the bundle carries."""

    role: Role
    target: str
    tree: Tree
    locate: Callable[[str], Path]  # from a name in the tree to the file on this machine
    chosen: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.files = [name for name, entry in self.tree.items() if entry.kind == "file"]
        self.by_name: dict[str, list[str]] = {}  # paths, by their last component
        self.libraries: dict[str, list[str]] = {}  # paths, by a name such as libcublas
        for name in (name for name, entry in self.tree.items() if entry.kind != "folder"):
            self.by_name.setdefault(base := posixpath.basename(name), []).append(name)
            if library := _LIBRARY.fullmatch(base):
                self.libraries.setdefault(library[1], []).append(name)
                # Index libcudnn_ops under libcudnn too, which builds such names at run time.
                family = re.split("[_-]", library[1])[0]
                if self.role == "toolkit" and family != library[1]:
                    self.libraries.setdefault(family, []).append(name)

    def resolve(self, names: Iterable[str]) -> list[str]:
        """Return the files that these names are, or link to."""
        found = (follow(self.tree, name, self.target) for name in names)
        return [name for name in found if name in self.tree and self.tree[name].kind == "file"]

    def matching(self, patterns: Sequence[str]) -> set[str]:
        """Return the files that match the patterns, and the targets of the links that match."""
        files, seen = set[str](), set[str]()
        pending = {*patterns, *(follow(self.tree, each, self.target) for each in patterns)}
        while pending := {each for each in pending - seen if not each.startswith("/")}:
            seen |= pending
            found = self._matching_names(pending)
            files |= {name for name in found if self.tree[name].kind == "file"}
            links = (name for name in found if self.tree[name].kind == "link")
            pending = {follow(self.tree, name, self.target) for name in links}
        return files

    def _matching_names(self, patterns: Collection[str]) -> list[str]:
        """Return the entries that match a pattern, or lie in a folder that a pattern names."""
        globs = [each for each in patterns if each == "." or _WILDCARD.search(each)]
        folders = tuple(f"{each}/" for each in patterns)
        return [
            name
            for name in self.tree
            if f"{name}/".startswith(folders) or (globs and path_matches(name, globs))
        ]


def _command_text(node: Node) -> str:
    """Return a step's command and variables, but not PATH, whose folders it may never use."""
    values = (text for name, text in node.variables.items() if name != "PATH")
    return "\n".join([node.step.run, *values])


def command_words(node: Node) -> list[str]:
    return _WORD.findall(_command_text(node))


def named_paths(node: Node) -> list[str]:
    """Return the words of a step's command as paths from /work."""
    paths = (posixpath.join(WORK, node.directory, word) for word in command_words(node))
    inside = {posixpath.relpath(path, WORK) for path in paths}
    here = posixpath.normpath(node.directory)
    return sorted(each for each in inside - {".", here} if not each.startswith(".."))


class Selection:
    """Marks in each folder's `chosen` the files that the steps from one starting point need."""

    def __init__(
        self, work: Folder, toolchain: Sequence[Folder], scan: Callable[[Path], FileScan]
    ) -> None:
        self._work = work
        self._toolchain = toolchain
        self._scan = scan  # `scan_file`, with a cache
        self._selected: set[tuple[Folder, str]] = set()
        self._words_read: set[str] = set()
        self._to_scan: list[tuple[Folder, str]] = []
        self._mentioned: set[str] = set()

    def choose(self, nodes: Sequence[Node], carry: Sequence[str] = ()) -> None:
        self._select(self._work, self._needed_work_files(nodes))
        for folder in self._toolchain:
            self._select(folder, to_carry(folder, carry))
            if folder.target == DRIVER_HOME:  # cudabox itself opens it, whatever the steps do
                self._select(folder, folder.resolve(folder.libraries["libcuda"]))
            if folder.role == "compiler":  # the system's own programs load these too
                self._select(folder, folder.resolve(filter(_SHARED_RUNTIME.match, folder.tree)))
        for node in nodes:
            self._read_script(_command_text(node))
        while self._to_scan:
            folder, name = self._to_scan.pop()
            path = folder.locate(name)
            mentions = self._scan(path).mentions
            if name.endswith(".py") and folder.tree[name].size < _MAX_SCRIPT_BYTES:
                mentions = _mentions(path.read_bytes())  # a module needs no #! line to be run
            self._select_libraries(mentions)

    def _needed_work_files(self, nodes: Sequence[Node]) -> Iterable[str]:
        """Return the steps' `inputs`, or all of /work unless every GPU step lists its inputs."""
        work = self._work
        lacks_inputs = any(node.step.gpu and not node.step.inputs for node in nodes)
        if lacks_inputs or not any(node.step.inputs for node in nodes):
            return work.files
        patterns: list[str] = []
        for node in nodes:  # only a GPU step can list its inputs; a later one gets what it names
            inputs = (posixpath.normpath(f"{node.directory}/{each}") for each in node.step.inputs)
            patterns += inputs if node.step.gpu else named_paths(node)
        return work.matching([*patterns, f"{RESERVED_IN_TREE}*"])

    def _select(self, folder: Folder, names: Iterable[str]) -> None:
        for name in names:
            if (folder, name) not in self._selected:
                self._selected.add((folder, name))
                folder.chosen.add(name)
                self._to_scan.append((folder, name))

    def _select_libraries(self, mentions: Iterable[str]) -> None:
        """Select mentioned libraries; those of tools or compilers only if their folder is too."""
        if not (new := set(mentions) - self._mentioned):
            return
        self._mentioned |= new
        for folder in (self._work, *self._toolchain):
            is_named = any(f"{each}/".startswith(f"{folder.target}/") for each in self._mentioned)
            names = [name for each in self._mentioned for name in folder.libraries.get(each, ())]
            if folder.role == "compiler" and not is_named:  # only its runtime serves the programs
                names = [name for name in names if name.startswith(f"{RUNTIME}/")]
            if folder.role != "tools" or is_named:
                self._select(folder, folder.resolve(names))

    def _read_script(self, script: str) -> None:
        """Select the programs that a script names, and recurse into the project's own scripts."""
        self._select_libraries(_mentions(script.encode(errors="replace")))
        for word in {posixpath.basename(each) for each in _WORD.findall(script)}:
            if word not in self._words_read:
                self._words_read.add(word)
                for folder in self._toolchain:
                    self._select_program(folder, word)
                for name in self._scripts_run_by(word):
                    self._read_script(self._work.locate(name).read_text(errors="replace"))

    def _scripts_run_by(self, word: str) -> Iterator[str]:
        work = self._work
        for base in _TOOL_FILES.get(word, (word,)):
            for name in work.resolve(work.by_name.get(base, ())):
                if name in work.chosen and work.tree[name].size < _MAX_SCRIPT_BYTES:
                    is_script = word in _TOOL_FILES or name.endswith(_SCRIPT_SUFFIXES)
                    if is_script or self._scan(work.locate(name)).is_script:
                        yield name

    def _select_program(self, folder: Folder, word: str) -> None:
        paths = folder.by_name.get(word, ())
        names = [name for name in paths if f"/{name}".endswith(f"/bin/{word}")]
        if names and folder.role == "tools":  # an interpreter may read any file, so carry them all
            for each in self._toolchain:
                if each.role == "tools":
                    self._select(each, each.files)
        elif names and folder.role == "toolkit" and word != NVCC:
            # compute-sanitizer has a folder of its own, and cuobjdump calls nvdisasm.
            helpers = ["bin/nvdisasm"] if word == "cuobjdump" else []
            self._select(folder, folder.matching([*names, word, *helpers]))


def to_carry(folder: Folder, patterns: Sequence[str]) -> set[str]:
    """Return the files that `--carry` names, by their paths in the sandbox."""
    if folder.role == "runtime" or not patterns:
        return set()
    if path_matches(folder.target.lstrip("/"), [each.lstrip("/") for each in patterns]):
        return set(folder.files)
    inside = (each for each in patterns if each.startswith(f"{folder.target}/"))
    return folder.matching([each.removeprefix(f"{folder.target}/") for each in inside])
