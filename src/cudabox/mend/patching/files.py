"""A project's text files with edits applied in memory, and the unified diff of those edits."""

import difflib
import io
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from cudabox.model.environment import WORK
from cudabox.project.files import StoredFiles
from cudabox.store.store import Store
from cudabox.store.trees import Tree

# This codec maps each byte to one character, so a file in any encoding survives an edit.
AS_BYTES = "latin-1"
_LARGEST_FILE = 2 << 20
_MOST_PARTS = 200  # path components to resolve, so that a cycle of links ends


class EditedFiles(StoredFiles):
    """Paths are from /work. Each character of a text is one byte, and lines end in a line feed."""

    def __init__(
        self, store: Store, tree: Tree, folder: str, edited: Mapping[str, str] | None = None
    ) -> None:
        """Only the files under `folder`, which has the first source, belong to the project."""
        super().__init__(store, tree)
        self._folder = posixpath.normpath(folder)
        self._edited = dict(edited or {})
        prefix = "" if self._folder == "." else f"{self._folder}/"
        self.names = self.paths = [
            name
            for name, entry in sorted(tree.items())
            if entry.kind == "file" and entry.size <= _LARGEST_FILE and name.startswith(prefix)
        ]

    @cached_property
    def links(self) -> dict[str, str]:
        """The symbolic links that lead to a file of the project, each with that file."""
        own, links = set(self.paths), (e for e in self._tree if self._tree[e].kind == "link")
        targets = {name: self._resolved(name) for name in links}
        return {name: target for name, target in targets.items() if target in own}

    def _resolved(self, path: str) -> str:
        """Resolve the symbolic links in a path."""
        real, parts = ".", path.split("/")
        for _ in range(_MOST_PARTS):
            if not parts:
                break
            step = posixpath.normpath(posixpath.join(real, parts.pop(0)))
            if (entry := self._tree.get(step)) and entry.kind == "link":
                real = "." if entry.content.startswith("/") else real
                parts[:0] = entry.content.removeprefix(f"{WORK}/").split("/")
            else:
                real = step
        return real

    def _stored(self, path: str) -> str:
        return self.content(path).decode(AS_BYTES)

    def text(self, path: str) -> str:
        if path in self._edited:
            return self._edited[path]
        return self._stored(path).replace("\r\n", "\n")

    def with_texts(self, texts: Mapping[str, str]) -> "EditedFiles":
        changed = {path: text for path, text in texts.items() if text != self.text(path)}
        return EditedFiles(self._store, self._tree, self._folder, self._edited | changed)

    def unedited(self) -> "EditedFiles":
        return EditedFiles(self._store, self._tree, self._folder)

    def edited(self) -> dict[str, bytes]:
        """Return the new content of each changed file, with its own line ends."""
        return {
            path: "".join(_with_line_ends_of(self._stored(path), text)).encode(AS_BYTES)
            for path, text in sorted(self._edited.items())
        }

    def named_in_log(self, written: str) -> str | None:
        """Return the file that a compiler means, which may have run in any folder."""
        if written.startswith("/") and not written.startswith((f"{WORK}/", "/tmp/")):
            return None  # outside the project, or pip's copy of it under /tmp
        return super().named_in_log(written)

    def diff(self) -> bytes:
        """Return the patch. It has no git header, so `git apply` starts from the current folder."""
        return "".join(
            line for path, content in self.edited().items() for line in self._diff(path, content)
        ).encode(AS_BYTES)

    def _diff(self, path: str, content: bytes) -> Iterator[str]:
        name = posixpath.relpath(path, self._folder).encode("utf-8", "surrogateescape")
        title = name.decode(AS_BYTES) + ("\t" if b" " in name else "")  # a tab must follow a space
        old, new = _lines_of(self._stored(path)), _lines_of(content.decode(AS_BYTES))
        for line in difflib.unified_diff(old, new, f"a/{title}", f"b/{title}"):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines_of(text: str) -> list[str]:
    """Split at line feeds alone: a carriage return or a form feed is part of its line."""
    return list(io.StringIO(text, newline="\n"))


def _with_line_ends_of(stored: str, text: str) -> Iterator[str]:
    """A file may mix its line ends. Old lines keep theirs, and new ones get their neighbour's."""
    old, new = _lines_of(stored), _lines_of(text)
    matcher = difflib.SequenceMatcher(None, _lines_of(stored.replace("\r\n", "\n")), new)
    for change, start, end, first, last in matcher.get_opcodes():
        is_crlf = "".join(old[: start + 1]).rpartition("\n")[0].endswith("\r")
        added = "".join(new[first:last]).replace("\n", "\r\n" if is_crlf else "\n")
        yield "".join(old[start:end]) if change == "equal" else added


@dataclass(frozen=True)
class FileEdit:
    """A change to the project's files. A try makes its edits in the order of their rounds."""

    label: str  # a description, such as `port cuCtxCreate`
    texts: Callable[[EditedFiles], Mapping[str, str]] = field(compare=False)  # new text by path
    notes: tuple[str, ...] = ()  # what it assumes, or gives up
    is_needed: bool = False  # a compiler's error calls for it, so the search never tries without it
    looks_like: str = ""  # a regex for the same fault in other files, which it does not edit
    result: tuple[str, ...] = field(default=(), repr=False)  # distinguishes edits with one label


Splice = tuple[int, int, str]  # a start offset, an end offset, and the text that replaces that span


def spliced(text: str, splices: Iterable[Splice], start: int = 0, end: int | None = None) -> str:
    """Return `text[start:end]` with the splices, except any that overlaps an earlier one."""
    pieces, done = [], start
    for begins, ends, new in sorted(dict.fromkeys(splices), key=lambda each: each[:2]):
        if begins >= done:
            pieces += [text[done:begins], new]
            done = ends
    return "".join([*pieces, text[done:end]])


def whole_lines(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a span to whole lines, and to those that backslashes join to them."""
    start = text.rfind("\n", 0, start) + 1
    while text[:start].endswith("\\\n"):
        start = text.rfind("\n", 0, start - 1) + 1
    end = text.find("\n", max(end - 1, start)) + 1 or len(text)
    while text[:end].endswith("\\\n") and end < len(text):
        end = text.find("\n", end) + 1 or len(text)
    return start, end


def with_line_end(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"
