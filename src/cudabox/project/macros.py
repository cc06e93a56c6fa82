"""For `cudabox init`: find the macros that code tests with #ifdef and expects from a -D flag."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cudabox.project.files import Code

_BRANCH = re.compile(r"\s*#\s*(?P<directive>if|el|endif)(?P<condition>.*)")
# The rest of a directive such as `#ifdef A`, `#ifndef A` or `#elif !defined(A)`.
_TESTS_A_MACRO = re.compile(
    r"(?:if)?[\s(]*(?P<negated>n|!\s*)?def(?:ined)?[\s(]+(?P<name>[A-Z]\w+)"
)
_KERNELS = re.compile(r"__global__|<<<")


@dataclass(frozen=True)
class Macro:
    name: str
    with_it: str  # the code that is compiled only if it is defined
    without_it: str

    @property
    def brings_kernels(self) -> bool:
        return bool(_KERNELS.search(self.with_it)) and not _KERNELS.search(self.without_it)

    @property
    def hides_kernels(self) -> bool:
        return bool(_KERNELS.search(self.without_it)) and not _KERNELS.search(self.with_it)


def open_macros(code: Sequence[Code]) -> list[Macro]:
    """Return each macro that this code tests for being defined, and does not define itself."""
    text = "\n".join(each.bare for each in code)
    # A state is (macro, is_defined). `lines` has the code that is compiled only in each state,
    # and `blocks` has, for each open `#if`, the states in which its current branch is compiled.
    lines: dict[tuple[str, bool], list[str]] = defaultdict(list)
    blocks: list[list[tuple[str, bool]]] = []
    for line in text.splitlines():
        branch = _BRANCH.match(line)
        if branch is None:
            for state in (state for block in blocks for state in block):
                lines[state].append(line)
        elif branch["directive"] == "if":
            blocks.append([_tested_macro(branch["condition"])])
        elif branch["directive"] == "endif":
            del blocks[-1:]
        elif blocks:  # #else or #elif: the previous branch's test has failed
            name, is_defined = blocks[-1].pop()
            blocks[-1] += [(name, not is_defined), _tested_macro(branch["condition"])]
    defined = set(re.findall(r"#\s*define\s+(\w+)", text))
    names = dict.fromkeys(name for name, _ in lines if name and name not in defined)
    return [Macro(e, "\n".join(lines[e, True]), "\n".join(lines[e, False])) for e in names]


def _tested_macro(condition: str) -> tuple[str, bool]:
    """Return the macro that a condition tests, or "", and whether it must be defined to pass."""
    test = _TESTS_A_MACRO.match(condition)
    return (test["name"], not test["negated"]) if test else ("", True)
