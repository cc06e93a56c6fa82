"""Decide whether what one try built is of use to another, from what differs between the two.

make rebuilds nothing for a changed flag, and CMake remembers its first answers. So a change that is
not known to leave finished objects right makes a try start clean.
"""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cudabox.mend.patching.cpp import SOURCE_FILE
from cudabox.runner.plan.tree import Node
from cudabox.store.blobs import read_blob
from cudabox.store.store import Store
from cudabox.store.trees import Entry, read_listing
from cudabox.toolchain.toolchains import Toolchain

_WORD = re.compile(r"""(?:-Xlinker|-[ILl]|-isystem)\s+\S+|\w+\s*[+?:]?=|[^\s"'\\]+""")
_NO_FLAG = re.compile(r"\w+\s*[+?:]?=|export|override|\W+")
_FOR_THE_LINKER = re.compile(r"(-[lL]|-Wl,|-Xlinker).*|\S+\.(o|a|so[.\d]*)")
# These let more code compile. Code that compiled without them stays as it was.
_PERMISSIVE = re.compile(
    r"(-I|-isystem|-Wno-|--?expt-|--?std=).*|--?(extended-lambda|allow-unsupported-compiler)|-w"
)
_STANDARD = re.compile(r"--?std=(?:c|gnu)\+\+([0-2]\d)")
_ARCHITECTURE = re.compile(r"--?(gencode|generate-code|arch)|arch=|.*(sm|compute)_\d.*")
_FLAG_FOR_PATH = {"CPATH": "-I", "LIBRARY_PATH": "-L", "LD_LIBRARY_PATH": "-L", "LD_RUN_PATH": "-L"}
# These build systems compile a file again if its command has changed.
_TRACKS_ITS_FLAGS = re.compile(r"(^|/)(CMakeLists\.txt|meson\.build)$|\.cmake$")


@dataclass(frozen=True)
class Setup:
    """All that a try's build depends on."""

    toolchain: Toolchain
    source: str  # the digest of a tree
    steps: Sequence[Node]


@dataclass(frozen=True)
class Stale:
    """What a try must make anew, besides what comes from changed sources."""

    configuration: bool = False
    links: bool = False


def what_is_stale(store: Store, old: Setup, new: Setup, *, has_cuda_objects: bool) -> Stale | None:
    """Return what `new` cannot take over from a build of `old`, or None if it can take nothing."""
    if _outline(old) != _outline(new) or not _contents(old.toolchain) <= _contents(new.toolchain):
        return None
    old_files, new_files = read_listing(store, old.source), read_listing(store, new.source)
    if old_files is None or new_files is None or old_files.keys() - new_files.keys():
        return None
    build_files = [
        name
        for name, entry in new_files.items()
        if not SOURCE_FILE.search(name) and is_changed(old_files.get(name), entry)
    ]
    texts = [pair for steps in zip(old.steps, new.steps, strict=True) for pair in _texts(*steps)]
    texts += [
        (text_of(store, old_files.get(name)), text_of(store, new_files[name]))
        for name in build_files
        if not _TRACKS_ITS_FLAGS.search(name)
    ]
    words: list[str] = []
    for old_text, new_text in texts:
        removed, added = changed_words(old_text, new_text)
        if not keeps_objects(removed, added, has_cuda_objects=has_cuda_objects):
            return None
        words += removed + added
    has_new_parts = old.toolchain.record.id != new.toolchain.record.id
    return Stale(
        configuration=bool(words or build_files or has_new_parts),
        links=any(map(_FOR_THE_LINKER.fullmatch, words)),
    )


def changed_words(old: str, new: str) -> tuple[list[str], list[str]]:
    """Return the words that were removed and added, comments aside."""
    old_lines, new_lines = _differences(old.splitlines(), new.splitlines())
    return _differences(_words(old_lines), _words(new_lines))


def keeps_objects(removed: Sequence[str], added: Sequence[str], *, has_cuda_objects: bool) -> bool:
    """Whether objects that were compiled before this change of flags are still right after it."""
    standard = max((found[1] for found in map(_STANDARD.fullmatch, added) if found), default="")

    def is_unrelated(word: str) -> bool:
        is_architecture = _ARCHITECTURE.fullmatch(word)
        return bool(_FOR_THE_LINKER.fullmatch(word) or (is_architecture and not has_cuda_objects))

    def was_a_restriction(word: str) -> bool:
        older = _STANDARD.fullmatch(word)
        return word.startswith("-Werror") or bool(older and older[1] < standard)

    return all(is_unrelated(word) or was_a_restriction(word) for word in removed) and all(
        is_unrelated(word) or _PERMISSIVE.fullmatch(word) or _NO_FLAG.fullmatch(word)
        for word in added
    )


def is_changed(old: Entry | None, new: Entry) -> bool:
    return old is None or (old.kind, old.content) != (new.kind, new.content)


def text_of(store: Store, entry: Entry | None) -> str:
    if entry is None or entry.kind != "file":
        return entry.content if entry else ""
    return (read_blob(store, entry.content) or b"").decode(errors="replace")


def _outline(setup: Setup) -> tuple[object, ...]:
    record = setup.toolchain.record
    steps = [(node.step.name, node.directory) for node in setup.steps]
    return record.cuda, record.compiler, record.os, record.setup, steps


def _contents(toolchain: Toolchain) -> set[str]:
    """Return digests of what is installed. A try may add to that, but take nothing away."""
    parts = toolchain.parts.values()
    packages = {package.sha256 for part in parts for package in part.packages}
    return packages | {part.digest for part in parts if not part.packages}


def _texts(old: Node, new: Node) -> Iterator[tuple[str, str]]:
    yield old.step.run, new.step.run
    for name in old.variables.keys() | new.variables.keys():
        yield _as_flags(name, old.variables), _as_flags(name, new.variables)


def _as_flags(name: str, variables: Mapping[str, str]) -> str:
    value = variables.get(name, "")
    if flag := _FLAG_FOR_PATH.get(name):
        return " ".join(flag + folder for folder in value.split(":") if folder)
    return value


def _words(lines: Sequence[str]) -> list[str]:
    code = (line for line in lines if not line.lstrip().startswith("# "))
    return [word for line in code for word in _WORD.findall(line)]


def _differences(old: Sequence[str], new: Sequence[str]) -> tuple[list[str], list[str]]:
    edits = [e for e in difflib.SequenceMatcher(None, old, new).get_opcodes() if e[0] != "equal"]
    removed = [item for _, start, end, _, _ in edits for item in old[start:end]]
    added = [item for _, _, _, start, end in edits for item in new[start:end]]
    return removed, added
