"""Decide whether a try can reuse an earlier try's build, from what differs between the two.

make rebuilds nothing for a changed flag, and CMake caches its first answers. So a try starts clean
unless every changed word is known to leave the compiled objects valid.
"""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cudabox.mend.patching.cpp import SOURCE_FILE
from cudabox.runner.plan.tree import Node
from cudabox.store.blobs import read_blob
from cudabox.store.store import Store
from cudabox.store.trees import Entry, read_listing
from cudabox.toolchain.toolchains import Toolchain

_WORD = re.compile(r"""(?:-Xlinker|-[ILl]|-isystem)\s+\S+|\w+\s*[+?:]?=|[^\s"'\\]+""")
_NO_FLAG = re.compile(r"\w+\s*[+?:]?=|export|override|\W+")
_LINKER_INPUT = re.compile(r"(-[lL]|-Wl,|-Xlinker).*|\S+\.(o|a|so[.\d]*)")
# These flags let more code compile, and do not change code that compiled without them.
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
    """What a try must rebuild, besides the products of changed sources."""

    configuration: bool = False  # CMakeCache.txt, config.status and the like
    executables: bool = False  # programs and shared libraries, since a linker flag has changed


def what_is_stale(store: Store, old: Setup, new: Setup, *, has_cuda_objects: bool) -> Stale | None:
    """Return what `new` cannot reuse from a build of `old`, or None if it can reuse nothing."""
    has_lost_a_part = not _installed(old.toolchain) <= _installed(new.toolchain)
    if _must_match(old) != _must_match(new) or has_lost_a_part:
        return None
    old_files, new_files = read_listing(store, old.source), read_listing(store, new.source)
    if old_files is None or new_files is None or old_files.keys() - new_files.keys():
        return None
    build_files = [
        name
        for name, entry in new_files.items()
        if not SOURCE_FILE.search(name) and is_changed(old_files.get(name), entry)
    ]
    texts = []  # the old and the new text of each command, variable and build file
    for before, after in zip(old.steps, new.steps, strict=True):
        texts.append((before.step.run, after.step.run))
        for name in before.variables.keys() | after.variables.keys():
            texts.append((_as_flags(name, before.variables), _as_flags(name, after.variables)))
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
        executables=any(map(_LINKER_INPUT.fullmatch, words)),
    )


def changed_words(old: str, new: str) -> tuple[list[str], list[str]]:
    """Return the words that were removed and added, comments aside."""
    old_lines, new_lines = _differences(old.splitlines(), new.splitlines())
    return _differences(_words(old_lines), _words(new_lines))


def _words(lines: Sequence[str]) -> list[str]:
    code = (line for line in lines if not line.lstrip().startswith("# "))
    return [word for line in code for word in _WORD.findall(line)]


def keeps_objects(removed: Sequence[str], added: Sequence[str], *, has_cuda_objects: bool) -> bool:
    """Whether objects that were compiled before this change of flags are still right after it."""
    standard = max((found[1] for found in map(_STANDARD.fullmatch, added) if found), default="")

    def is_unrelated(word: str) -> bool:
        is_architecture = _ARCHITECTURE.fullmatch(word)
        return bool(_LINKER_INPUT.fullmatch(word) or (is_architecture and not has_cuda_objects))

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


def _must_match(setup: Setup) -> tuple[object, ...]:
    record = setup.toolchain.record
    steps = [(node.step.name, node.directory) for node in setup.steps]
    return record.cuda, record.compiler, record.os, record.setup, steps


def _installed(toolchain: Toolchain) -> set[str]:
    """Return the digests of what is installed. A try may add to these, but remove none."""
    parts = toolchain.parts.values()
    packages = {package.sha256 for part in parts for package in part.packages}
    return packages | {part.digest for part in parts if not part.packages}


def _as_flags(name: str, variables: Mapping[str, str]) -> str:
    """Return a variable's value, with a search path such as CPATH written as -I or -L flags."""
    value = variables.get(name, "")
    if flag := _FLAG_FOR_PATH.get(name):
        return " ".join(flag + folder for folder in value.split(":") if folder)
    return value


def _differences(old: Sequence[str], new: Sequence[str]) -> tuple[list[str], list[str]]:
    edits = [e for e in difflib.SequenceMatcher(None, old, new).get_opcodes() if e[0] != "equal"]
    removed = [item for _, start, end, _, _ in edits for item in old[start:end]]
    added = [item for _, _, _, start, end in edits for item in new[start:end]]
    return removed, added
