"""Which files the remaining steps need: of /work, and of the toolchain's folders.

A library is wanted if a binary or a script has its name, which covers both those that it links
and those that it opens as it runs. What this misses is caught by `placeholders`.
"""

import mmap
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cudabox.bundle.listings import follow
from cudabox.model.environment import RESERVED_IN_TREE, WORK
from cudabox.model.supplies import DRIVER_HOME
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.files import path_matches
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
    """Only what can be loaded or run counts: an archive of objects, say, does not."""
    with (
        suppress(ValueError),  # it is empty
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        is_binary = content[:4] == b"\x7fELF" and content[16:17] in (b"\2", b"\3")
        is_script = content[:2] == b"#!"
        if is_binary or is_script:
            return Traits(is_script, _mentions(content))
    return Traits()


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
        """The files that they are, or link to."""
        found = (follow(self.tree, name, self.target) for name in names)
        return [name for name in found if name in self.tree and self.tree[name].kind == "file"]

    def matching(self, patterns: Sequence[str]) -> set[str]:
        """The files that the patterns list, and all that the links among them lead to."""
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
        """Most patterns are plain paths, which need no matching."""
        globs = [each for each in patterns if each == "." or _WILDCARD.search(each)]
        folders = tuple(f"{each}/" for each in patterns)
        return [
            name
            for name in self.tree
            if f"{name}/".startswith(folders) or (globs and path_matches(name, globs))
        ]


def _text_of(node: Node) -> str:
    """PATH names every folder of programs, whether the step uses it or not."""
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


def inputs_of(node: Node) -> list[str]:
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
            self._hear(_text_of(node))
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
        # Only a GPU step can list its inputs, so those after it get the files that they name.
        patterns = [
            each
            for node in nodes
            for each in (inputs_of(node) if node.step.gpu else named_paths(node))
        ]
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

    def _hear(self, script: str) -> None:
        """Take the programs that a script names, and hear the project's scripts among them."""
        self._mention(_mentions(script.encode(errors="replace")))
        for word in {posixpath.basename(each) for each in _WORD.findall(script)}:
            if self._is_new(word):
                for stock in self._toolchain:
                    self._take_program(stock, word)
                for name in self._scripts(word):
                    self._hear(self._work.locate(name).read_text(errors="replace"))

    def _scripts(self, word: str) -> Iterator[str]:
        work = self._work
        for base in _READ_BY.get(word, (word,)):
            for name in work.real(work.by_name.get(base, ())):
                if name in work.chosen and work.tree[name].size < _LONGEST_SCRIPT:
                    is_script = word in _READ_BY or name.endswith(_SCRIPT_SUFFIXES)
                    if is_script or self._traits(work.locate(name)).is_script:
                        yield name

    def _take_program(self, stock: Stock, word: str) -> None:
        names = [
            name for name in stock.by_name.get(word, ()) if f"/{name}".endswith(f"/bin/{word}")
        ]
        if names and stock.role == "tools":  # no telling which files an interpreter reads
            for each in self._toolchain:
                self._take(each, each.files if each.role == "tools" else ())
        elif names and stock.role == "toolkit" and word != COMPILER:
            # compute-sanitizer has a folder of its own, and cuobjdump calls nvdisasm.
            helpers = ["bin/nvdisasm"] if word == "cuobjdump" else []
            self._take(stock, stock.matching([*names, word, *helpers]))


def asked_of(stock: Stock, patterns: Sequence[str]) -> set[str]:
    """The files that `--carry` names, by their paths in the sandbox."""
    if stock.role == "runtime" or not patterns:
        return set()
    if path_matches(stock.target.lstrip("/"), [each.lstrip("/") for each in patterns]):
        return set(stock.files)
    inside = (each for each in patterns if each.startswith(f"{stock.target}/"))
    return stock.matching([each.removeprefix(f"{stock.target}/") for each in inside])
