"""Which files the remaining steps need: of /work, and of the toolchain's folders.

A library is wanted if a binary or a script has its name, which covers both those that it links
and those that it opens as it runs. What this misses is caught by `placeholders`.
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

COMPILER = "nvcc"  # of no use without its headers and tools, which are most of a toolkit

# A name with a space after it is prose. One may also end in a version that is put in later.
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
class Stock:
    """A folder that steps see, and the files of it that are to be carried."""

    role: Literal["work", "toolkit", "compiler", "runtime", "tools"]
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
                # libcudnn puts the names of its parts together as it runs.
                whole = re.split("[_-]", library[1])[0]
                if self.role == "toolkit" and whole != library[1]:
                    self.libraries.setdefault(whole, []).append(name)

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


def _inputs_of(node: Node) -> list[str]:
    return [posixpath.normpath(f"{node.directory}/{each}") for each in node.step.inputs]


class Selection:
    """Adds to each stock what the steps that go on from one state of /work need of it."""

    def __init__(
        self, work: Stock, toolchain: Sequence[Stock], traits: Callable[[Path], Traits]
    ) -> None:
        self._work = work
        self._toolchain = toolchain
        self._traits = traits
        self._seen: set[object] = set()
        self._unread: list[tuple[Stock, str]] = []
        self._mentioned: set[str] = set()

    def choose(self, nodes: Sequence[Node], asked_for: Sequence[str] = ()) -> None:
        self._take(self._work, self._of_work(nodes))
        for stock in self._toolchain:
            self._take(stock, asked_of(stock, asked_for))
            if stock.target == DRIVER_HOME:  # cudabox itself opens it, whatever the steps do
                self._take(stock, stock.real(stock.libraries["libcuda"]))
            if stock.role == "compiler":  # the system's own programs load these too
                self._take(stock, stock.real(filter(_SHARED_RUNTIME.match, stock.tree)))
        for node in nodes:
            self._read_script(_text_of(node))
        while self._unread:
            stock, name = self._unread.pop()
            path = stock.locate(name)
            mentions = self._traits(path).mentions
            if name.endswith(".py") and stock.tree[name].size < _LONGEST_SCRIPT:
                mentions = _mentions(path.read_bytes())  # any of them may be imported
            self._mention(mentions)

    def _of_work(self, nodes: Sequence[Node]) -> Iterable[str]:
        work = self._work
        if not any(node.step.inputs for node in nodes):
            return work.files
        if any(node.step.gpu and not node.step.inputs for node in nodes):
            return work.files
        patterns = []
        for node in nodes:  # only a GPU step can list its inputs; a later one gets what it names
            patterns += _inputs_of(node) if node.step.gpu else named_paths(node)
        return work.matching([*patterns, f"{RESERVED_IN_TREE}*"])

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _take(self, stock: Stock, names: Iterable[str]) -> None:
        for name in names:
            if self._is_new(stock, name):
                stock.chosen.add(name)
                self._unread.append((stock, name))

    def _mention(self, mentions: Iterable[str]) -> None:
        """Take the libraries that a file has named."""
        if not (new := set(mentions) - self._mentioned):
            return
        self._mentioned |= new
        for stock in (self._work, *self._toolchain):
            is_named = any(f"{each}/".startswith(f"{stock.target}/") for each in self._mentioned)
            names = [n for each in self._mentioned for n in stock.libraries.get(each, ())]
            if stock.role == "compiler" and not is_named:  # the rest serves the compiler itself
                names = [name for name in names if name.startswith(f"{RUNTIME}/")]
            if stock.role != "tools" or is_named:
                self._take(stock, stock.real(names))

    def _read_script(self, script: str) -> None:
        """Take the programs that a script names, and read the project's scripts among them."""
        self._mention(_mentions(script.encode(errors="replace")))
        for word in {posixpath.basename(each) for each in _WORD.findall(script)}:
            if self._is_new(word):
                for stock in self._toolchain:
                    self._take_program(stock, word)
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

    def _take_program(self, stock: Stock, word: str) -> None:
        paths = stock.by_name.get(word, ())
        names = [name for name in paths if f"/{name}".endswith(f"/bin/{word}")]
        if names and stock.role == "tools":  # no telling which files an interpreter reads
            for each in self._toolchain:
                if each.role == "tools":
                    self._take(each, each.files)
        elif names and stock.role == "toolkit" and word != COMPILER:
            # compute-sanitizer has a folder of its own, and cuobjdump calls nvdisasm.
            helpers = ["bin/nvdisasm"] if word == "cuobjdump" else []
            self._take(stock, stock.matching([*names, word, *helpers]))


def asked_of(stock: Stock, patterns: Sequence[str]) -> set[str]:
    """Return the files that `--carry` names, by their paths in the sandbox."""
    if stock.role == "runtime" or not patterns:
        return set()
    if path_matches(stock.target.lstrip("/"), [each.lstrip("/") for each in patterns]):
        return set(stock.files)
    inside = (each for each in patterns if each.startswith(f"{stock.target}/"))
    return stock.matching([each.removeprefix(f"{stock.target}/") for each in inside])
