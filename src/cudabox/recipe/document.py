"""A recipe's YAML as plain data with line numbers. Scalars stay text, so 12.10 is not 12.1."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from cudabox.model.errors import UsageError
from cudabox.recipe import limits
from cudabox.recipe.lookalikes import CURLY_QUOTES, curly_quote_in, misplaced
from cudabox.recipe.syntax import read_nodes

Location = tuple[str | int, ...]  # the keys and indexes that lead to a value: ("steps", 0, "run")

# These end text that may go on after a comma: `-Wl` or `-Xptxas -v`; `-DA=1` or `-arch sm_80`.
_WRAPPER_FLAG = re.compile(r"(^|\s)(-W[lap]$|-X(compiler|linker|ptxas|nvlink|cudafe)[ =]\S+$)")
_OPTION_WITH_VALUE = re.compile(r"(^|\s)(-[^\s=]*=\S*|arch=\S+|-[a-z-]+ [^-\s]\S*)$")
_NOT_AXES = ("rows", "include", "exclude")


class Document:
    """A recipe file as plain `data`, which can tell the line of each key and list item."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self._lines: dict[Location, int] = {}
        root = read_nodes(path, content)
        if root is None:
            raise self._error_on(0, "the recipe is empty", "it needs `matrix` and `steps`")
        self._lines[()] = root.start_mark.line
        self.data: Any = self._convert(root, ())
        if isinstance(self.data, dict):
            # As in Compose files, a key that starts with x- only holds anchors, and is ignored.
            self.data = {key: each for key, each in self.data.items() if not key.startswith("x-")}
            self._refuse_too_many(self.data)

    def locate(self, location: Sequence[str | int]) -> Location:
        """Return the location without the parts that validation added, such as a list index."""
        found: Location = ()
        for part in location:
            if (*found, part) in self._lines:
                found = (*found, part)
        return found

    def where(self, *location: str | int) -> str:
        """Return FILE:LINE for a location."""
        return self._file_and_line(self._lines[self.locate(location)])

    def error(self, at: Sequence[str | int], message: str, hint: str | None) -> UsageError:
        return UsageError(message, hint=hint, where=self.where(*at))

    def _file_and_line(self, line: int) -> str:
        return f"{self.path}:{line + 1}"

    def _error_on(self, line: int, message: str, hint: str) -> UsageError:
        return UsageError(message, hint=hint, where=self._file_and_line(line))

    def _refuse_too_many(self, data: dict[str, object]) -> None:
        """Refuse overlong lists before the reader compares each entry with the others."""
        limits.STEPS.check(len(_members(data.get("steps"))), self.where("steps"))
        limits.MOUNTS.check(len(_members(data.get("mounts"))), self.where("mounts"))
        if isinstance(matrix := data.get("matrix"), dict):
            partial_cells = [*_members(matrix.get("rows")), *_members(matrix.get("include"))]
            axes = set(matrix).union(*(each for each in partial_cells if isinstance(each, dict)))
            limits.AXES.check(len(axes.difference(_NOT_AXES)), self.where("matrix"))
            limits.CELLS.check(len(partial_cells), self.where("matrix"))

    def _convert(self, node: yaml.Node, at: Location) -> object:
        limits.DEPTH.check(len(at), self._file_and_line(node.start_mark.line))
        if isinstance(node, yaml.MappingNode):
            entries = {}
            for name, (key, value) in self._map_entries(node, depth=0).items():
                child = (*at, name)
                self._lines[child] = key.start_mark.line
                entries[name] = self._convert(value, child)
            return entries
        if isinstance(node, yaml.SequenceNode):
            if node.flow_style:
                self._refuse_split_flags(node.value)
            for index, item in enumerate(node.value):
                child = (*at, index)
                self._lines[child] = item.start_mark.line
            return [self._convert(item, (*at, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        text = self._text(node)
        if at[:1] == ("steps",) and at[-1] == "run" and "env" not in at:
            self._refuse_curly_quotes(node)
        return text

    def _refuse_curly_quotes(self, script: yaml.ScalarNode) -> None:
        """Raise for a curly quote: the shell takes it for a letter, and the project gets blamed."""
        if (index := curly_quote_in(script.value)) is not None:
            lines_down = 1 + script.value.count("\n", 0, index) if script.style == "|" else 0
            raise CURLY_QUOTES.error(self._file_and_line(script.start_mark.line + lines_down))

    def _text(self, node: yaml.ScalarNode) -> str | None:
        text, line = str(node.value), node.start_mark.line
        if re.search("[\0\ud800-\udfff]", text):
            raise self._error_on(line, "an escape that stands for no character", "remove it")
        if node.style is not None:  # it is quoted, or a block
            return text
        if lookalike := misplaced(text):
            raise lookalike.error(self._file_and_line(line))
        return None if text == "null" else text

    def _map_entries(
        self, node: yaml.MappingNode, depth: int
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """Return the key and value nodes of a map by name, with those that `<<` merges in."""
        if node.flow_style:
            self._refuse_split_values(node)
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        line_of: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line
            if not isinstance(key, yaml.ScalarNode):
                hint = "quote a value that has { or ["
                raise self._error_on(line, "a list or map as a key", hint)
            name = self._text(key) or key.value
            if name in line_of:
                hint = f"keep this one or that on line {line_of[name] + 1}"
                raise self._error_on(line, f"`{name}` is given twice", hint)
            if name != "<<":
                line_of[name] = line
                merged[name] = (key, value)
                continue
            for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                limits.DEPTH.check(depth, self._file_and_line(line))
                if not isinstance(other, yaml.MappingNode):
                    raise self._error_on(line, "`<<` takes maps", "write `<<: *ANCHOR`")
                for other_name, entry in self._map_entries(other, depth + 1).items():
                    merged.setdefault(other_name, entry)
        return merged

    def _refuse_split_flags(self, items: list[yaml.Node]) -> None:
        """Raise if YAML took a flag such as `[-Wl,-rpath]` for several items."""
        for index, (left, right) in enumerate(itertools.pairwise(items)):
            if _are_adjacent(left, right) and (
                _WRAPPER_FLAG.search(left.value)
                or (_OPTION_WITH_VALUE.search(left.value) and not right.value.startswith("-"))
            ):
                raise self._split_error(items[index:])

    def _refuse_split_values(self, node: yaml.MappingNode) -> None:
        """Raise if YAML took a value such as `{ARCHS: 80,90}` for a value and a further key."""
        for index, ((_, left), (key, value)) in enumerate(itertools.pairwise(node.value)):
            has_no_colon = value.start_mark.index == key.end_mark.index
            if _are_adjacent(left, key) and has_no_colon:
                raise self._split_error([left, *(key for key, _ in node.value[index + 1 :])])

    def _split_error(self, nodes: list[yaml.Node]) -> UsageError:
        joined = itertools.takewhile(lambda pair: _are_adjacent(*pair), itertools.pairwise(nodes))
        whole = ",".join([nodes[0].value, *(right.value for _, right in joined)])
        return self._error_on(
            nodes[0].start_mark.line,
            f"YAML would cut `{whole}` at its commas",
            f'quote it: "{whole}" (or, for separate values, put a space after each comma)',
        )


def _are_adjacent(left: yaml.Node, right: yaml.Node) -> bool:
    """Whether two unquoted values have nothing but a comma between them."""
    if not all(isinstance(node, yaml.ScalarNode) and node.style is None for node in (left, right)):
        return False
    return right.start_mark.index == left.end_mark.index + 1


def _members(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
