"""YAML as text: no value is guessed to be a number or a truth value, and each knows its line."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from cudabox.model.errors import UsageError

Location = tuple[str | int, ...]

MAX_BYTES = 1 << 20
MAX_NODES = 200_000
MAX_DEPTH = 20

_WRAPPER_FLAG = re.compile(r"(^|\s)(-W[lap]$|-X(compiler|linker|ptxas|nvlink|cudafe)[ =]\S+$)")
_OPTION_WITH_VALUE = re.compile(r"(^|\s)(-\S*=\S*|arch=\S+|--?[a-z-]+ [^-\s]\S*)$")


class Document:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self._lines: dict[Location, int] = {}
        self._nodes = 0
        root = self._compose(self._decode(content))
        if root is None:
            raise self._error(0, "the recipe is empty", "it needs `matrix` and `steps`")
        self._lines[()] = root.start_mark.line
        self.data = self._convert(root, ())

    def locate(self, location: Sequence[str | int]) -> Location:
        """The location as written. Parts that validation added, such as a list index, drop out."""
        found: Location = ()
        for part in location:
            if (*found, part) in self._lines:
                found = (*found, part)
        return found

    def where(self, *location: str | int) -> str:
        return f"{self.path}:{self._lines[self.locate(location)] + 1}"

    def _error(self, line: int, message: str, hint: str | None = None) -> UsageError:
        return UsageError(message, hint=hint, where=f"{self.path}:{line + 1}")

    def _decode(self, content: bytes) -> str:
        if len(content) > MAX_BYTES:
            raise self._error(0, "the recipe is over 1 MB", "move long scripts into the source")
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        try:
            return content.decode(encoding).replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start)
            raise self._error(line, "this is not UTF-8 text", "save the recipe as UTF-8") from None

    def _compose(self, text: str) -> yaml.Node | None:
        try:
            node: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            # An unclosed bracket or quote is noticed lines after the mistake.
            is_unclosed = re.search("flow (seq|map)|quoted|simple key", error.context or "")
            mark = (error.context_mark if is_unclosed else None) or error.problem_mark
            lines = text.split("\n")
            line = min(mark.line if mark else 0, len(lines) - 1)
            problem = ", ".join(filter(None, (error.context, error.problem)))
            raise self._error(line, f"not YAML ({problem})", _syntax_hint(lines[line])) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position)
            raise self._error(line, "a control character", "remove it") from None
        except (RecursionError, ValueError, OverflowError):
            raise self._error(0, "not YAML", "it is nested too deeply or badly escaped") from None
        return node

    def _convert(self, node: yaml.Node, at: Location) -> object:
        self._nodes += 1
        if self._nodes > MAX_NODES or len(at) > MAX_DEPTH:
            raise self._error(
                node.start_mark.line, "the recipe is too big or too deep", "check its aliases"
            )
        if isinstance(node, yaml.MappingNode):
            entries = {}
            for name, (key, value) in self._entries(node, depth=0).items():
                place = (*at, name)
                self._lines[place] = key.start_mark.line
                entries[name] = self._convert(value, place)
            return entries
        if isinstance(node, yaml.SequenceNode):
            if node.flow_style:
                self._refuse_cut_flags(node.value)
            for index, item in enumerate(node.value):
                place = (*at, index)
                self._lines[place] = item.start_mark.line
            return [self._convert(item, (*at, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        return self._text(node)

    def _text(self, node: yaml.ScalarNode) -> str | None:
        text, line = str(node.value), node.start_mark.line
        if re.search("[\0\ud800-\udfff]", text):
            raise self._error(line, "an escape that stands for no character", "remove it")
        if node.style is not None:
            return text
        if text.startswith(("\u201c", "\u201d", "\u2018", "\u2019")):
            raise self._error(line, f"curly quotes in {text}", "use straight ones, \" or '")
        if node.tag.startswith("!"):
            raise self._error(line, f"YAML takes `{node.tag}` for a tag", "quote the value")
        return None if text == "null" else text

    def _entries(
        self, node: yaml.MappingNode, depth: int
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if node.flow_style:
            self._refuse_cut_values(node)
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: set[str] = set()
        for key, value in node.value:
            line = key.start_mark.line
            self._nodes += 1
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(line, "a list or map as a key", "quote a value that has { or [")
            name = self._text(key) or key.value
            if name in own:
                raise self._error(line, f"`{name}` is given twice", "keep one")
            if name != "<<":
                own.add(name)
                merged[name] = (key, value)
                continue
            for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                too_much = depth > MAX_DEPTH or self._nodes > MAX_NODES
                if too_much or not isinstance(other, yaml.MappingNode):
                    raise self._error(line, "`<<` takes maps, and not in a circle")
                for other_name, entry in self._entries(other, depth + 1).items():
                    merged.setdefault(other_name, entry)
        return merged

    def _refuse_cut_flags(self, items: list[yaml.Node]) -> None:
        for index, (left, right) in enumerate(itertools.pairwise(items)):
            if _touch(left, right) and (
                _WRAPPER_FLAG.search(left.value)
                or (_OPTION_WITH_VALUE.search(left.value) and not right.value.startswith("-"))
            ):
                raise self._cut(items[index:])

    def _refuse_cut_values(self, node: yaml.MappingNode) -> None:
        for index, ((_, left), (key, value)) in enumerate(itertools.pairwise(node.value)):
            if _touch(left, key) and value.start_mark.index == key.end_mark.index:
                raise self._cut([left, *(key for key, _ in node.value[index + 1 :])])

    def _cut(self, nodes: list[yaml.Node]) -> UsageError:
        joined = itertools.takewhile(lambda pair: _touch(*pair), itertools.pairwise(nodes))
        whole = ",".join([nodes[0].value, *(right.value for _, right in joined)])
        return self._error(
            nodes[0].start_mark.line,
            f"YAML would cut `{whole}` at its commas",
            f'quote it: "{whole}" (or, for separate values, put a space after each comma)',
        )


def _touch(left: yaml.Node, right: yaml.Node) -> bool:
    """Whether two unquoted values have nothing but a comma between them."""
    unquoted = all(isinstance(n, yaml.ScalarNode) and n.style is None for n in (left, right))
    return unquoted and right.start_mark.index == left.end_mark.index + 1


def _syntax_hint(line: str) -> str:
    if "\t" in line:
        return "this line has a tab; use spaces"
    if "\u00a0" in line:
        return "this line has a no-break space; use a plain one"
    if line.startswith("```"):
        return "remove the Markdown fence around the recipe"
    if re.search(r"[:\[,-]\s*[>!]=?\s*\d", line):
        return 'quote the range, as in ">=12.4,<13"'
    if "${" in line or line.count(": ") > 1:
        return "quote a value that holds `: `, `{` or `[`, or write it as a `|` block"
    return "check the indentation, brackets and quotes here"
