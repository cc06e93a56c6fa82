"""Select the files of /work and of the toolchain that a bundle's remaining steps need.

A library is selected if a binary or a script holds its name. That covers the libraries that it
links and those that it opens as it runs. `placeholders` catches any that this misses.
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

COMPILER = "nvcc"  # never selected by name: it needs its headers and tools, most of a toolkit
Role = Literal["work", "toolkit", "compiler", "runtime", "tools"]

# A library's name ends at `.so`, at a string's end or at a `%` format. Before a space it is prose.
_MENTION = re.compile(rb"lib[\w+-]+(?=\.so|[\0%\"'])|/opt/[\w.+/-]+")
_LIBRARY = re.compile(r"(lib[\w+-]+)\.so[.\d]*")
_SHARED_RUNTIME = re.compile(rf"{RUNTIME}/(?!lib[a-z]+san\.)")  # all but the sanitizers
_WORD = re.compile(r"[\w.+/*?@%-]+")
_WILDCARD = re.compile(r"[*?[]")
_SCRIPT_SUFFIXES = (".py", ".sh", ".m", ".jl", ".cmake", ".mk")
_READ_BY = {"make": ("Makefile", "makefile", "GNUmakefile"), "ctest": ("CTestTestfile.cmake",)}
_LONGEST_SCRIPT = 1 << 20


@dataclass(frozen=True)
class Traits:
    is_script: bool = False
    mentions: frozenset[str] = frozenset()  # libraries, without .so, and paths under /opt


def traits_of(path: Path) -> Traits:
    """Read what a program, a shared library or a script names. Other files name nothing."""
    with mapped(path) as content:
        is_binary = content[:4] == b"\x7fELF" and content[16:17] in (b"\2", b"\3")
        is_script = content[:2] == b"#!"
        return Traits(is_script, _mentions(content)) if is_binary or is_script else Traits()


def _mentions(content: bytes | mmap.mmap) -> frozenset[str]:
    return frozenset(each.decode() for each in _MENTION.findall(content))


@dataclass(eq=False)
class Folder:
    """A folder that steps see at `target`. `chosen` has the files that the bundle carries."""

    role: Role
    target: str
    tree: Tree
    locate: Callable[[str], Path]
    chosen: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.files = [name for name, entry in self.tree.items() if entry.kind == "file"]
        self.by_name: dict[str, list[str]] = {}
        self.libraries: dict[str, list[str]] = {}
        for name in (name for name, entry in self.tree.items() if entry.kind != "folder"):
            self.by_name.setdefault(base := posixpath.basename(name), []).append(name)
            if library := _LIBRARY.fullmatch(base):
                self.libraries.setdefault(library[1], []).append(name)
                # libcudnn composes the names of its parts, such as libcudnn_ops, as it runs.
                family = re.split("[_-]", library[1])[0]
                if self.role == "toolkit" and family != library[1]:
                    self.libraries.setdefault(family, []).append(name)

    def real(self, names: Iterable[str]) -> list[str]:
        """Return the files that these names are, or link to."""
        found = (follow(self.tree, name, self.target) for name in names)
        return [name for name in found if name in self.tree and self.tree[name].kind == "file"]

    def matching(self, patterns: Sequence[str]) -> set[str]:
        """Return the files that the patterns list, and all that the links among them lead to."""
        files, seen = set[str](), set[str]()
        pending = {*patterns, *(follow(self.tree, each, self.target) for each in patterns)}
        while pending := {each for each in pending - seen if not each.startswith("/")}:
            seen |= pending
            found = self._listed(pending)
            files |= {name for name in found if self.tree[name].kind == "file"}
            links = (name for name in found if self.tree[name].kind == "link")
            pending = {follow(self.tree, name, self.target) for name in links}
        return files

    def _listed(self, patterns: Collection[str]) -> list[str]:
        """Return the names that the patterns list. Most are plain paths, and need no glob."""
        globs = [each for each in patterns if each == "." or _WILDCARD.search(each)]
        folders = tuple(f"{each}/" for each in patterns)
        return [
            name
            for name in self.tree
            if f"{name}/".startswith(folders) or (globs and path_matches(name, globs))
        ]


def _text_of(node: Node) -> str:
    """Return a step's command and variables, less PATH, which names folders it may not use."""
    values = (text for name, text in node.variables.items() if name != "PATH")
    return "\n".join([node.step.run, *values])


def words_of(node: Node) -> list[str]:
    return _WORD.findall(_text_of(node))


def named_paths(node: Node) -> list[str]:
    """Return the words of a step's command as paths from /work."""
    paths = (posixpath.join(WORK, node.directory, word) for word in words_of(node))
    inside = {posixpath.relpath(path, WORK) for path in paths}
    here = posixpath.normpath(node.directory)
    return sorted(each for each in inside - {".", here} if not each.startswith(".."))


class Selection:
    """Marks in each folder's `chosen` the files that the steps from one starting point need."""

    def __init__(
        self, work: Folder, toolchain: Sequence[Folder], traits: Callable[[Path], Traits]
    ) -> None:
        self._work = work
        self._toolchain = toolchain
        self._traits = traits
        self._taken: set[tuple[Folder, str]] = set()
        self._words_read: set[str] = set()
        self._unread: list[tuple[Folder, str]] = []
        self._mentioned: set[str] = set()

    def choose(self, nodes: Sequence[Node], carry: Sequence[str] = ()) -> None:
        self._take(self._work, self._needed_work_files(nodes))
        for folder in self._toolchain:
            self._take(folder, to_carry(folder, carry))
            if folder.target == DRIVER_HOME:  # cudabox itself opens it, whatever the steps do
                self._take(folder, folder.real(folder.libraries["libcuda"]))
            if folder.role == "compiler":  # the system's own programs load these too
                self._take(folder, folder.real(filter(_SHARED_RUNTIME.match, folder.tree)))
        for node in nodes:
            self._read_script(_text_of(node))
        while self._unread:
            folder, name = self._unread.pop()
            path = folder.locate(name)
            mentions = self._traits(path).mentions
            if name.endswith(".py") and folder.tree[name].size < _LONGEST_SCRIPT:
                mentions = _mentions(path.read_bytes())  # any of them may be imported
            self._take_libraries(mentions)

    def _needed_work_files(self, nodes: Sequence[Node]) -> Iterable[str]:
        work = self._work
        lacks_inputs = any(node.step.gpu and not node.step.inputs for node in nodes)
        if lacks_inputs or not any(node.step.inputs for node in nodes):
            return work.files
        patterns: list[str] = []
        for node in nodes:  # only a GPU step can list its inputs; a later one gets what it names
            inputs = (posixpath.normpath(f"{node.directory}/{each}") for each in node.step.inputs)
            patterns += inputs if node.step.gpu else named_paths(node)
        return work.matching([*patterns, f"{RESERVED_IN_TREE}*"])

    def _take(self, folder: Folder, names: Iterable[str]) -> None:
        for name in names:
            if (folder, name) not in self._taken:
                self._taken.add((folder, name))
                folder.chosen.add(name)
                self._unread.append((folder, name))

    def _take_libraries(self, mentions: Iterable[str]) -> None:
        """Take the libraries that a file has named."""
        if not (new := set(mentions) - self._mentioned):
            return
        self._mentioned |= new
        for folder in (self._work, *self._toolchain):
            is_named = any(f"{each}/".startswith(f"{folder.target}/") for each in self._mentioned)
            names = [name for each in self._mentioned for name in folder.libraries.get(each, ())]
            if folder.role == "compiler" and not is_named:  # the rest serves the compiler itself
                names = [name for name in names if name.startswith(f"{RUNTIME}/")]
            if folder.role != "tools" or is_named:
                self._take(folder, folder.real(names))

    def _read_script(self, script: str) -> None:
        """Take the programs that a script names, and read the project's scripts among them."""
        self._take_libraries(_mentions(script.encode(errors="replace")))
        for word in {posixpath.basename(each) for each in _WORD.findall(script)}:
            if word not in self._words_read:
                self._words_read.add(word)
                for folder in self._toolchain:
                    self._take_program(folder, word)
                for name in self._scripts(word):
                    self._read_script(self._work.locate(name).read_text(errors="replace"))

    def _scripts(self, word: str) -> Iterator[str]:
        work = self._work
        for base in _READ_BY.get(word, (word,)):
            for name in work.real(work.by_name.get(base, ())):
                if name in work.chosen and work.tree[name].size < _LONGEST_SCRIPT:
                    is_script = word in _READ_BY or name.endswith(_SCRIPT_SUFFIXES)
                    if is_script or self._traits(work.locate(name)).is_script:
                        yield name

    def _take_program(self, folder: Folder, word: str) -> None:
        paths = folder.by_name.get(word, ())
        names = [name for name in paths if f"/{name}".endswith(f"/bin/{word}")]
        if names and folder.role == "tools":  # no telling which files an interpreter reads
            for each in self._toolchain:
                if each.role == "tools":
                    self._take(each, each.files)
        elif names and folder.role == "toolkit" and word != COMPILER:
            # compute-sanitizer has a folder of its own, and cuobjdump calls nvdisasm.
            helpers = ["bin/nvdisasm"] if word == "cuobjdump" else []
            self._take(folder, folder.matching([*names, word, *helpers]))


def to_carry(folder: Folder, patterns: Sequence[str]) -> set[str]:
    """Return the files that `--carry` names, by their paths in the sandbox."""
    if folder.role == "runtime" or not patterns:
        return set()
    if path_matches(folder.target.lstrip("/"), [each.lstrip("/") for each in patterns]):
        return set(folder.files)
    inside = (each for each in patterns if each.startswith(f"{folder.target}/"))
    return folder.matching([each.removeprefix(f"{folder.target}/") for each in inside])
