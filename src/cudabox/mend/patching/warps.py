"""Tell whether all threads of a warp reach a call, so that `__shfl` can become `__shfl_sync`.

The port passes a full mask, which can hang the GPU if a branch keeps some threads from the call.
"""

import re

from tree_sitter import Node

from cudabox.mend.patching.cpp import Source, Use, ancestors, sources_of
from cudabox.mend.patching.files import EditedFiles

_UNCONDITIONAL = re.compile(
    r"(compound|expression|return)_statement|(call|assignment|cast|parenthesized|unary)_expression"
    r"|argument_list|init_declarator|declaration|preproc_(if|el).*"
)
# Such as `for (int offset = 16; offset > 0; offset /= 2)`, whose body leaves `offset` alone.
_COUNTED_LOOP = re.compile(
    r"for\s*\([a-z ]+ (\w+)\s*=(?:\1\b|\d|warpSize|[-+*/<>=;\s])+\)"
    r"(?!.*(\b(break|continue|return|goto)\b|\b\1\s*(\+\+|--|[-+*/<>]*=)|(\+\+|--|&)\1\b))",
    re.DOTALL,
)
_MOST_CALL_DEPTH = 4


def is_reached_by_whole_warps(use: Use, files: EditedFiles, depth: int = 0) -> bool:
    """Tell whether no branch lies between any kernel's start and the use. Threads may exit."""
    source, function = use.source, use.inside("function_definition")
    if function is None or source.is_in_macro(use) or depth > _MOST_CALL_DEPTH:
        return False
    path = list(ancestors(use.node))
    path = path[: path.index(function)]
    # All threads that come to an `if` evaluate its condition.
    tests = [each for each in path if each.type == "condition_clause"]
    tests += [e.parent for e in tests if e.parent and e.parent.type == "if_statement"]
    if not all(each in tests or _is_taken_by_all(each, source) for each in path):
        return False
    head, _, before = source.text[function.start_byte : use.start].partition("{")
    if "__global__" in head:
        return "goto" not in before
    name = re.findall(r"(\w+)\s*\(", head)[-1:]
    if not name or re.search(r"\b(goto|return)\b[^;]*;", before):
        return False
    uses = (each for other in sources_of(files) for each in other.uses(name[0]))
    calls = [each for each in uses if not each.inside("function_declarator")]
    return bool(calls) and all(is_reached_by_whole_warps(e, files, depth + 1) for e in calls)


def _is_taken_by_all(node: Node, source: Source) -> bool:
    if node.type == "binary_expression":
        return node.children[1].type not in ("&&", "||", "and", "or")
    is_plain = node.type == "template_function" or _UNCONDITIONAL.fullmatch(node.type)
    return bool(is_plain or _COUNTED_LOOP.match(source.text_of(node)))
