"""Parse a recipe's bytes into YAML nodes, within the limits, and explain what is not YAML."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from cudabox.model.errors import UsageError
from cudabox.recipe import limits
from cudabox.recipe.lookalikes import LOOKALIKES

FAST_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_nodes(path: Path, content: bytes) -> yaml.Node | None:
    limits.BYTES.check(len(content), f"{path}:1")
    text = _decode(path, content)
    if len(text) > limits.NODES.most:  # only so long a text is worth a quick count first
        _refuse_too_many_nodes(path, text)
    try:
        return _compose(path, text)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        message = f"a control character (U+{ord(text[error.position]):04X})"
        where = _line_at(path, text, error.position)
        raise UsageError(message, hint="remove it", where=where) from None


def check_nesting(path: Path, content: bytes, aliases: bool, hint: str) -> None:
    """Refuse YAML, other than a recipe, that is nested deeply enough to crash FAST_LOADER."""
    for event, depth in _node_events(content):
        if depth > limits.DEPTH.most:
            raise UsageError("this is nested too deeply", hint=hint, where=_line_of(path, event))
        if isinstance(event, yaml.AliasEvent) and not aliases:
            raise UsageError("this file takes no aliases", hint=hint, where=_line_of(path, event))


def _refuse_too_many_nodes(path: Path, text: str) -> None:
    """Refuse too many nodes early. The composer would take seconds to reach these limits."""
    with suppress(yaml.YAMLError):
        for count, (event, depth) in enumerate(_node_events(text), 1):
            if count > limits.NODES.most or depth > limits.DEPTH.most:
                limits.DEPTH.check(depth, _line_of(path, event))
                limits.NODES.check(count, _line_of(path, event))


def _node_events(content: str | bytes) -> Iterator[tuple[yaml.Event, int]]:
    depth = 0
    for event in yaml.parse(content, FAST_LOADER):
        if isinstance(event, yaml.NodeEvent):
            yield event, depth
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1


def _line_of(path: Path, event: yaml.Event) -> str:
    return f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}"


def _line_at(path: Path, text: str, index: int) -> str:
    line = text.count("\n", 0, min(index, len(text.rstrip("\n"))))
    return f"{path}:{line + 1}"


def _decode(path: Path, content: bytes) -> str:
    encoding = json.detect_encoding(content)  # YAML tells its encodings apart as JSON does
    try:
        return re.sub("\r\n?", "\n", content.decode(encoding))
    except UnicodeDecodeError as error:
        before = re.sub("\r\n?", "\n", error.object[: error.start].decode(encoding, "replace"))
        raise UsageError(
            f"this is not {encoding.removesuffix('-sig').upper()} text",
            hint="save the recipe as UTF-8",
            where=_line_at(path, f"{before}?", len(before)),  # "?" stands for the bad byte
        ) from None


def _compose(path: Path, text: str) -> yaml.Node | None:
    composer = _Composer(path, text)
    try:
        return composer.get_single_node()
    except (ValueError, OverflowError):
        where = _line_at(path, text, composer.index)
        message = "an escape that stands for no character"
        raise UsageError(message, hint="remove it", where=where) from None


class _Composer(yaml.BaseLoader):
    """A YAML composer that adds up the size of aliases, to refuse a huge recipe unexpanded."""

    def __init__(self, path: Path, text: str) -> None:
        super().__init__(text)
        self._path = path
        self._nodes = self._bytes = self._depth = 0
        self._sizes: dict[str, tuple[int, int]] = {}  # each complete anchor's nodes and bytes

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        where = _line_of(self._path, event)
        if isinstance(event, yaml.AliasEvent):
            self._add(*self._size_of(str(event.anchor), where), where)
            return super().compose_node(parent, index)
        # `run: ! grep x log` would lose its `!`, and so pass where it should fail.
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            message = f"YAML takes `{event.tag}` for a tag"
            raise UsageError(message, hint="quote the value, or write a `|` block", where=where)
        limits.DEPTH.check(self._depth, where)
        size = len(getattr(event, "value", "").encode(errors="replace"))
        limits.VALUE_BYTES.check(size, where)
        nodes_before, bytes_before = self._nodes, self._bytes
        self._add(1, size, where)
        # YAML lets an anchor's name be used again; PyYAML alone would refuse that.
        self.anchors.pop(event.anchor, None)
        self._sizes.pop(event.anchor, None)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._sizes[event.anchor] = (self._nodes - nodes_before, self._bytes - bytes_before)
        return node

    def _size_of(self, anchor: str, where: str) -> tuple[int, int]:
        if anchor not in self.anchors:
            hint = f"put `&{anchor}` before it, or quote a value that starts with *"
            raise UsageError(f"`*{anchor}` has no anchor", hint=hint, where=where)
        if anchor not in self._sizes:
            message = f"`*{anchor}` is inside its own anchor, which makes a circle"
            raise UsageError(message, hint="remove it", where=where)
        return self._sizes[anchor]

    def _add(self, nodes: int, size: int, where: str) -> None:
        self._nodes += nodes
        self._bytes += size
        limits.NODES.check(self._nodes, where)
        limits.ALIASED_BYTES.check(self._bytes, where)


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> UsageError:
    problem_index = error.problem_mark.index if error.problem_mark else 0
    if text[problem_index : problem_index + 1] == "\t":
        hint = "YAML takes only spaces here"
        return UsageError("a tab", hint=hint, where=_line_at(path, text, problem_index))
    if found := _lookalike_error(path, text, problem_index):
        return found
    # An unclosed bracket or quote is noticed lines later, so report where it was opened.
    is_unclosed = re.search("flow (seq|map)|quoted|simple key", error.context or "")
    index = error.context_mark.index if is_unclosed and error.context_mark else problem_index
    line = text[text.rfind("\n", 0, index) + 1 :].partition("\n")[0]
    problem = ", ".join(filter(None, (error.context, error.problem)))
    return UsageError(
        f"not YAML ({problem})", hint=_hint(line, problem), where=_line_at(path, text, index)
    )


def _lookalike_error(path: Path, text: str, problem_index: int) -> UsageError | None:
    """Blame an earlier curly quote, odd space or dash if, with ASCII, parsing gets further."""
    for kind in LOOKALIKES:
        index = max(text.rfind(each, 0, problem_index + 1) for each in kind.characters)
        if index < 0:
            continue
        try:
            _compose(path, text.translate(str.maketrans(kind.characters, kind.replacements)))
        except yaml.MarkedYAMLError as error:
            if not error.problem_mark or "\n" not in text[problem_index : error.problem_mark.index]:
                continue  # it still fails, and no later than on the same line
        except UsageError:
            continue
        return kind.error(_line_at(path, text, index))
    return None


def _hint(line: str, problem: str) -> str:
    if "another document" in problem:
        return "a recipe is one document; remove this `---`"
    if "alias" in problem or "anchor" in problem:
        return "quote a value that starts with * or &"
    if "\t" in line:
        return "this line has a tab; use spaces"
    if line.startswith("```"):
        return "remove the Markdown fence around the recipe"
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "resolve the merge conflict"
    if re.search(r"[:\[,-]\s*[>!]=?\s*\d", line):
        return 'quote the range, as in ">=12.4,<13"'
    if "${" in line or line.count(": ") > 1:
        return "quote a value that holds `: `, `{` or `[`, or write it as a `|` block"
    return "check the indentation, brackets and quotes here"
