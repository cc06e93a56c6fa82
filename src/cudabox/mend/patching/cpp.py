"""Find names in a C, C++ or CUDA source with tree-sitter, and places for includes and helpers."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from cudabox.knowledge.cuda_index import cuda_index
from cudabox.mend.patching.files import AS_BYTES, EditedFiles, Splice, whole_lines
from cudabox.project.files import UNITS

SOURCE_FILE = re.compile(r"(?i)\.(cuh?|c|cc|[ch]pp|[ch]xx|hh?|inl|inc|tcc|ipp)(\.in)?$")

_LANGUAGE = Language(tree_sitter_cuda.language())
_BYTE_ORDER_MARK = "\xef\xbb\xbf"
_TEXT = ("comment", "string_literal", "string_content", "raw_string_content", "system_lib_string")
_DEFINITIONS = (
    *("function_definition", "template_declaration", "namespace_definition"),
    *("class_specifier", "struct_specifier", "linkage_specification"),
)
_DECLARATIONS = ("declaration", "type_definition", "alias_declaration", "preproc_function_def")
_CONDITIONAL = re.compile(r"(?m)^[ \t]*(#[ \t]*(if|el|endif)(?:.*\\\n)*.*)")
INCLUDE = re.compile(r"""(?m)^[ \t]*#[ \t]*include[ \t]*[<"](.+?)[>"].*\n?""")
_INCLUDE_GUARD = re.compile(r"#\s*ifndef\s+(\w+).*\s+#\s*define\s+\1\b")
_WRAPS_A_C_HEADER = re.compile(
    r"c(std\w+|assert|ctype|errno|fenv|float|inttypes|limits|locale|math|signal|string|time|wchar)"
)
_MACRO_HEAD = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+\w+(\([^)]*\))?")


@dataclass(frozen=True)
class Use:
    """A span of a source: usually one use of a name, outside comments and strings."""

    source: "Source"
    start: int
    end: int
    node: Node  # the syntax node at its end: `c` for `a::b::c`

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    def follows(self, *tokens: str) -> bool:
        return self.source.text[: self.start].rstrip().endswith(tokens)

    def inside(self, *kinds: str) -> Node | None:
        """Return the innermost node of one of these kinds that holds it."""
        return next((each for each in ancestors(self.node) if each.type in kinds), None)


class Source:
    def __init__(self, text: str, path: str = "") -> None:
        self.text = text
        self.path = path

    @cached_property
    def _root(self) -> Node:
        return _parsed(self.text)

    @property
    def is_header(self) -> bool:
        return not self.path.endswith(UNITS)

    @property
    def is_for_c_too(self) -> bool:
        """Whether C may include it. Any `.h` counts, since the C code may be in other projects."""
        return self.path.endswith((".h", ".h.in"))

    def uses(self, name: str, start: int = 0, end: int | None = None) -> Iterator[Use]:
        parts = r"\s*::\s*".join(map(re.escape, name.split("::")))
        pattern = re.compile(rf"(?<![\w$]){parts}(?![\w$])")
        for match in pattern.finditer(self.text, start, end or len(self.text)):
            node = _leaf(self._root, match.end() - 1)
            if node.type == "preproc_arg":
                node = self._in_macro(match.end() - 1)
            is_defined_here = node.parent and node.parent.type.endswith("_def")
            if node.type not in (*_TEXT, "preproc_arg") and not is_defined_here:
                use = Use(self, match.start(), match.end(), node)
                yield self._as_a_type(use) if "::" in name else use

    def _as_a_type(self, use: Use) -> Use:
        """The parser takes `a::b<1> c;` for two comparisons, so parse it where a type must be."""
        rest = self.text[use.end :].partition(";")[0]
        if not rest.lstrip().startswith("<") or arguments_of(use, "template_argument_list"):
            return use
        declaration = f"{'typedef '.rjust(use.start)}{use.text}{rest};"
        return Use(self, use.start, use.end, _leaf(_parsed(declaration), use.end - 1))

    def _in_macro(self, at: int) -> Node:
        """The parser leaves a macro's body as text, so parse it alone, at the same offsets."""
        start, end = whole_lines(self.text, at, at + 1)
        if not (head := _MACRO_HEAD.match(self.text, start)):
            return _leaf(self._root, at)
        body = self.text[head.end() : end].replace("\\\n", " \n")
        return _leaf(_parsed("int f(){".rjust(head.end()) + body + ";}"), at)

    def is_in_macro(self, use: Use) -> bool:
        return _leaf(self._root, use.start).type == "preproc_arg"

    def span(self, start: int, end: int) -> Use:
        return Use(self, start, end, _leaf(self._root, max(start, end - 1)))

    def line(self, number: int) -> Use:
        *before, line = self.text.split("\n")[:number]
        start = sum(len(each) + 1 for each in before)
        return self.span(start + len(line) - len(line.lstrip()), start + len(line))

    def text_of(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def conditions_at(self, offset: int) -> list[str]:
        """Return each `#if` around an offset with its `#else`, but not the file's include guard."""
        conditions: list[str] = []
        for each in _CONDITIONAL.finditer(self.text, 0, offset):
            if each[2] == "if":
                is_guard = _INCLUDE_GUARD.match(self.text, each.start(1))
                conditions.append("" if is_guard else f"{each[1]}\n")
            elif conditions and each[2] == "el":
                conditions[-1] += f"{each[1]}\n"
            else:
                del conditions[-1:]
        return [each for each in conditions if each]

    def _wrapped_in(self, conditions: Sequence[str], at: int, code: str) -> str:
        """Wrap code in those `#if`s of its use that `at` is not in: some builds lack CUDA."""
        lacking = [each for each in dict.fromkeys(conditions) if each not in self.conditions_at(at)]
        return "".join([*lacking, code, "#endif\n" * len(lacking)])

    def _only_for_cpp(self, use: Use) -> list[str]:
        """Return `#ifdef __cplusplus` for a use in a C++ macro, in a header that C may include."""
        lines = self.text[slice(*whole_lines(self.text, use.start, use.end))]
        is_hidden = self.is_for_c_too and _MACRO_HEAD.match(lines) and "::" in lines
        return ["#ifdef __cplusplus\n"] if is_hidden else []

    def includes_before(self, offset: int) -> list[re.Match[str]]:
        """Return the `#include` lines that the code at an offset is sure to see."""
        active = set(self.conditions_at(offset))
        return [
            each
            for each in INCLUDE.finditer(self.text, 0, offset)
            if set(self.conditions_at(each.start())) <= active
            if not self.span(each.start(), each.start()).inside(*_DEFINITIONS)
        ]

    def has_directive(self, directive: str, use: Use, files: EditedFiles) -> bool:
        """Tell whether these lines come before a use, here or in a header that it includes."""
        found = (files.find_include(self.path, e[1]) for e in self.includes_before(use.start))
        headers = (Source(files.text(each[0])) for each in found if each)
        return any(
            (at := each.text.find(directive)) >= 0
            and set(each.conditions_at(at)) <= set(self.conditions_at(use.start))
            for each in (Source(self.text[: use.start]), *headers)
        )

    def including(self, header: str, directive: str, use: Use) -> Splice | None:
        """Add an include after its library's others, or else at the top. None if it is there."""
        active, library = self.conditions_at(use.start), header.partition("/")[0]
        earlier = self.includes_before(use.start)
        if any(each[1] == header for each in earlier):
            return None
        same_library = [each for each in earlier if each[1].startswith(f"{library}/")]
        at = same_library[-1].end() if same_library else self._end_of_first_includes()
        is_cpp_standard = re.fullmatch(r"\w+", header)
        if re.fullmatch(r"std\w+\.h", header) or (is_cpp_standard and not self.is_for_c_too):
            return at, at, directive  # a standard header needs no condition
        return at, at, self._wrapped_in([*active, *self._only_for_cpp(use)], at, directive)

    def _end_of_first_includes(self) -> int:
        nodes = self._root.named_children
        at = len(_BYTE_ORDER_MARK) if self.text.startswith(_BYTE_ORDER_MARK) else 0
        code = [each for each in nodes if each.type not in ("comment", "preproc_call")]
        if len(code) == 1 and _INCLUDE_GUARD.match(self.text, code[0].start_byte):
            at, nodes = code[0].named_children[1].end_byte, code[0].named_children[2:]
        for node in nodes:
            is_preamble = node.type == "comment" or node.type.startswith("preproc_")
            if not is_preamble or _has_code(node):
                break
            is_at_top = at <= len(_BYTE_ORDER_MARK) and node.start_byte <= at + 1
            is_licence = node.type == "comment" and is_at_top
            if is_licence or node.type == "preproc_include" or "#pragma once" in self.text_of(node):
                at = whole_lines(self.text, node.end_byte - 1, node.end_byte)[1]
        return at

    def before_definitions(self, uses: Sequence[Use], code: str) -> Splice:
        """Put code where all these uses see it: before the first one's definition and comment."""
        per_use = [self.conditions_at(each.start) for each in uses]
        shared = [each for each in per_use[0] if all(each in other for other in per_use)]
        node = _leaf(self._root, min(each.start for each in uses))
        for outer in ancestors(node):
            is_if = outer.type.startswith("preproc_if")
            is_unshared = is_if and self.conditions_at(outer.children[1].end_byte)[len(shared) :]
            if is_unshared or outer.type in (*_DEFINITIONS, *_DECLARATIONS):
                node = outer
        while (above := node.prev_sibling) and above.end_point.row + 1 >= node.start_point.row:
            if above.type != "comment" or above.start_point.column:
                break
            node = above
        at = whole_lines(self.text, node.start_byte, node.start_byte + 1)[0]
        return at, at, f"{self._wrapped_in([*shared, *self._only_for_cpp(uses[0])], at, code)}\n"

    def lines_around(self, start: int, end: int) -> tuple[int, int]:
        """Widen a span to lines that an `#if` can enclose: not part of a macro call or comment."""
        for call in ancestors(_leaf(self._root, start)):
            if call.type == "call_expression" and _may_be_a_macro(self.text_of(call.children[0])):
                start, end = min(start, call.start_byte), max(end, call.end_byte)
        start, end = whole_lines(self.text, start, end)
        for edge in (_leaf(self._root, max(start - 1, 0)), _leaf(self._root, end - 1)):
            is_cut = any(edge.start_byte < each < edge.end_byte for each in (start, end))
            if is_cut and edge.type in ("comment", "raw_string_content"):
                return self.lines_around(min(start, edge.start_byte), max(end, edge.end_byte))
        return start, end


@lru_cache(maxsize=1)
def sources_of(files: EditedFiles) -> list[Source]:
    return [Source(files.text(path), path) for path in files.paths if SOURCE_FILE.search(path)]


def as_in_c(header: str) -> str:
    """Return `stdint.h` for `cstdint`. A header that wraps no C header is returned unchanged."""
    wrapped = _WRAPS_A_C_HEADER.fullmatch(header)
    return f"{wrapped[1]}.h" if wrapped else header


def unique_name(source: Source, name: str) -> str:
    """Name a helper. In a header, add the file's stem, since a source may include several."""
    stem = posixpath.splitext(posixpath.basename(source.path))[0]
    return re.sub(r"\W", "_", f"{name}_{stem}") if source.is_header else name


def _may_be_a_macro(callee: str) -> bool:
    is_function = re.search(r"::|\.|->|^[fs]?n?printf$", callee) or cuda_index().name(callee)
    return callee.isupper() or not is_function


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
