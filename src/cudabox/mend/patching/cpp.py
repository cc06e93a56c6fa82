"""Places in a C, C++ or CUDA source, as tree-sitter reads it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from cudabox.mend.patching.files import AS_BYTES, Splice, whole_lines

SOURCE_FILE = re.compile(r"(?i)\.(cuh?|c|cc|[ch]pp|[ch]xx|hh?|inl|inc|tcc|ipp)(\.in)?$")

_LANGUAGE = Language(tree_sitter_cuda.language())
_BYTE_ORDER_MARK = "\xef\xbb\xbf"
_NO_CODE = (
    "comment",
    "string_literal",
    "string_content",
    "raw_string_content",
    "system_lib_string",
)
_DEFINITIONS = (
    *("function_definition", "template_declaration", "namespace_definition"),
    *("class_specifier", "struct_specifier", "linkage_specification"),
)
_MACRO_HEAD = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+\w+(\([^)]*\))?")


@dataclass(frozen=True)
class Use:
    """A name, as it is written in the code and not in a comment or a string."""

    start: int
    end: int
    node: Node  # of its last part


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self._root = _parsed(text)

    def uses(self, name: str) -> Iterator[Use]:
        parts = r"\s*::\s*".join(map(re.escape, name.split("::")))
        for match in re.finditer(rf"(?<![\w$]){parts}(?![\w$])", self.text):
            node = _leaf(self._root, match.end() - 1)
            if node.type == "preproc_arg":
                node = self._in_macro(match.end() - 1)
            is_defined_here = node.parent and node.parent.type.endswith("_def")
            if node.type not in (*_NO_CODE, "preproc_arg") and not is_defined_here:
                use = Use(match.start(), match.end(), node)
                yield self._as_a_type(use) if "::" in name else use

    def _as_a_type(self, use: Use) -> Use:
        """The parser takes `a::b<1> c;` for two comparisons, so parse it where a type must be."""
        rest = self.text[use.end :].partition(";")[0]
        if not rest.lstrip().startswith("<") or arguments_of(use, "template_argument_list"):
            return use
        declaration = f"{'typedef '.rjust(use.start)}{self.text[use.start : use.end]}{rest};"
        return Use(use.start, use.end, _leaf(_parsed(declaration), use.end - 1))

    def _in_macro(self, at: int) -> Node:
        """The parser leaves a macro's body as text, so parse it alone, at the same offsets."""
        start, end = whole_lines(self.text, at, at + 1)
        if not (head := _MACRO_HEAD.match(self.text, start)):
            return _leaf(self._root, at)
        body = self.text[head.end() : end].replace("\\\n", " \n")
        return _leaf(_parsed("int f(){".rjust(head.end()) + body + ";}"), at)

    def node_at(self, offset: int) -> Node:
        return _leaf(self._root, offset)

    def text_of(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def line_of(self, use: Use) -> int:
        return self.text.count("\n", 0, use.start) + 1

    def including(self, directives: str) -> Splice:
        """Put them after the first includes, and under no condition but the file's own guard."""
        nodes = self._root.named_children
        at = len(_BYTE_ORDER_MARK) if self.text.startswith(_BYTE_ORDER_MARK) else 0
        code = [each for each in nodes if each.type not in ("comment", "preproc_call")]
        if len(code) == 1 and re.match(
            r"#\s*ifndef\s+(\w+)\s+#\s*define\s+\1\b", self.text_of(code[0])
        ):
            at, nodes = code[0].named_children[1].end_byte, code[0].named_children[2:]
        for node in nodes:
            is_preamble = node.type == "comment" or node.type.startswith("preproc_")
            if not is_preamble or _has_code(node):
                break
            is_licence = node.type == "comment" and node.start_byte <= at + 1 and at < 4
            if is_licence or node.type == "preproc_include" or "#pragma once" in self.text_of(node):
                at = whole_lines(self.text, node.end_byte - 1, node.end_byte)[1]
        return (
            at,
            at,
            directives if self.text[:at][-1:] in ("", "\n", "\xbf") else f"\n{directives}",
        )

    def before_definition(self, use: Use, code: str) -> Splice:
        """Put code before the outermost definition that holds a use, and before its comment."""
        around = [n for n in ancestors(_leaf(self._root, use.start)) if n.type in _DEFINITIONS]
        if not around:
            return self.including(f"\n{code}")
        node = around[-1]
        while (above := node.prev_sibling) and above.end_point.row + 1 >= node.start_point.row:
            if above.type != "comment" or above.start_point.column:
                break
            node = above
        at = whole_lines(self.text, node.start_byte, node.start_byte + 1)[0]
        return at, at, f"{code}\n"

    def lines_around(self, use: Use, end: int) -> tuple[int, int]:
        """Return the lines to write twice. An `#if` must not stand in a macro's arguments."""
        calls = [each for each in ancestors(use.node) if each.type == "call_expression"]
        outermost = calls[-1] if calls else use.node
        return whole_lines(
            self.text, min(use.start, outermost.start_byte), max(end, outermost.end_byte)
        )


def _parsed(text: str) -> Node:
    return Parser(_LANGUAGE).parse(text.encode(AS_BYTES)).root_node


def _leaf(root: Node, at: int) -> Node:
    return root.descendant_for_byte_range(at, at + 1) or root


def _has_code(node: Node) -> bool:
    is_conditional = node.type.startswith(("preproc_if", "preproc_el"))
    return node.type.endswith(("_definition", "declaration", "_specifier", "ERROR")) or (
        is_conditional and any(map(_has_code, node.named_children))
    )


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def arguments_of(use: Use, kind: str) -> tuple[Node, list[Node]] | None:
    """Return the `argument_list` or `template_argument_list` right after a name, and its items."""
    for node in (use.node, *ancestors(use.node)):
        if node.end_byte > use.end:
            return None
        if (after := node.next_named_sibling) and after.type == kind:
            return after, [each for each in after.named_children if each.type != "comment"]
    return None
