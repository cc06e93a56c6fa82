"""Split a build file into statements, and skip the branches that a given toolkit never takes."""

import itertools
import operator
import re
from dataclasses import dataclass

from cudabox.mend.patching.dialects import Dialect, code_of, indentation, statements
from cudabox.mend.patching.files import spliced
from cudabox.model.versions import series, version_order

# The words that open a block, go to its next branch, and close it. Python's close by indentation.
_BLOCK_WORDS = {
    "make": r"(?P<open>ifn?(eq|def)|define)|(?P<next>else)|(?P<close>endif|endef)",
    "shell": r"(?P<open>if(?!.*\bfi\b))|(?P<close>fi|el(se|if)(?=.*\bfi\b))|(?P<next>else|elif)",
    "cmake": r"(?P<open>if|function|macro|foreach)|(?P<next>else(if)?)|(?P<close>end\w+)",
    "python": r"(?P<open>if|def|for|try|except)|(?P<next>else|elif)",
    "meson": r"(?P<open>if)|(?P<next>else|elif)|(?P<close>endif)",
}
_COMPARISON = re.compile(  # `CUDA_VERSION VERSION_LESS 11.0` or `$NVCC_MAJOR -ge 12`
    r"(?i)(?P<name>(cuda|nvcc)\w*(version|major)(?!_minor)\w*|version\.cuda or 0)\W*?"
    r"(version_)?(?P<sign>(less|greater)(_equal)?|(str)?equal|[<>]=?|==|-[lg][te]|-eq)"
    r"\W+(?P<version>\d\d?(\.\d)?)\b"
)
# A condition on Windows, macOS or HIP, which is false in a CUDA build on Linux.
_OTHER_PLATFORM = re.compile(
    r"(?i)(?<![a-z])(?<!no_)(?<!disable_)(win32|windows(_nt)?|msvc|apple|darwin|hip|rocm)(?![a-z])"
    r"""|name\W+nt\b"""
)
_MAY_INVERT = re.compile(  # words that may invert such a condition, as in `USE_HIP == 0`
    r"""(?i)filter|findstring|cuda|nv[ci]|\b(def|0|no|off|false|none)\b|-z |-ne |""|''|,\s*\)"""
)
# A command for another machine or a container, whose nvcc no guard can ask.
RUNS_ELSEWHERE = re.compile(
    r"""(?is)(?:.*(?:&&|;))?[\s@+-]*(?:sudo +)?(?:\$[({]?)?"""
    r"""(?:ssh|docker|podman|singularity|apptainer|kubectl)[)}]?\s+(?![\s:?+]*=)"""
)
_ONLY_MENTIONS = re.compile(  # conditions, messages, docstrings and help texts
    r"""(?is)\A\s*(@?(else ?)?(ifn?eq|if|elif|else|message|print|raise|\$\((info|warning))\b"""
    r"""|list\s*\(\s*(REMOVE_ITEM|FIND|FILTER)\b"""
    r"""|option ?\(|@?(echo|printf)\b(?!.*(&&|;\s))|r?["']{3}).*|\sCACHE\s+STRING\s.*"""
)
_HEAD_OF_A_BRANCH = r"(?:el)?if\s(?:(?s:.*?);\s*then\b|.*?:(?= +[\w.\[\]\"']+ *(?:\+?=|\()))"
_BRANCH_WITH_A_BODY = re.compile(rf"\s*@?(?:{_HEAD_OF_A_BRANCH}|else\b:?(?! *(?:if|\()))[ \t]*\S")
_NO_SETTING_IN_A_BRANCH = re.compile(
    rf"(?:\A|(?<=;))\s*@?{_HEAD_OF_A_BRANCH}|\A\s*else\b:?|\b(?:echo|printf)\b[^;]*"
)
_REFUSAL = re.compile(r"(?is)\s*(message\s*\(\s*FATAL_ERROR|raise\b|sys\.exit).*(support|tested)")
_SIGNS = {
    operator.eq: ("equal", "strequal", "==", "-eq"),
    operator.lt: ("less", "<", "-lt"),
    operator.le: ("less_equal", "<=", "-le"),
    operator.gt: ("greater", ">", "-gt"),
    operator.ge: ("greater_equal", ">=", "-ge"),
}


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    code: str  # with spaces in place of comments
    branches: tuple[int, ...]  # the start offsets of the branches that enclose it

    @property
    def settings(self) -> str:
        """The code without conditions, messages and help texts, which only mention a flag."""
        code = self.code
        if elsewhere := RUNS_ELSEWHERE.match(code):
            code = code[: elsewhere.end()]
        if self.is_a_branch:
            code = _NO_SETTING_IN_A_BRANCH.sub(lambda each: " " * len(each[0]), code)
        return _ONLY_MENTIONS.sub("", code)

    @property
    def is_a_branch(self) -> bool:
        """Whether it starts as a branch of the shell or Python, with its body on the same line."""
        return _BRANCH_WITH_A_BODY.match(self.code) is not None


@dataclass(frozen=True)
class _Branch:
    start: int
    indent: int
    is_dead: bool
    is_last: bool  # this or an earlier branch of the block is always taken


def live_statements(text: str, dialect: Dialect, cuda: str = "") -> list[Statement]:
    """Return the statements, except in branches for other systems, HIP, or toolkits but `cuda`."""
    live, branches = [], list[_Branch]()
    for each in statements(code_of(text), dialect):
        found = re.match(rf"(?i)\s*(?:{_BLOCK_WORDS[dialect]})\b", each[0])
        word, indent = found.lastgroup if found else None, len(indentation(each[0]))
        if dialect == "python":
            deepest = indent if word == "next" else indent - 1  # keep the `if` for its `else`
            branches = [e for e in branches if e.indent <= deepest]
        was_taken = word in ("next", "close") and bool(branches) and branches.pop().is_last
        if not any(branch.is_dead for branch in branches):
            live.append(Statement(*each.span(), each[0], tuple(e.start for e in branches)))
        if word in ("open", "next"):
            holds = _holds(each[0], cuda and series(cuda))
            is_dead = was_taken or holds is False
            branches.append(_Branch(each.start(), indent, is_dead, was_taken or holds is True))
    return live


def _holds(condition: str, cuda: str) -> bool | None:
    """Evaluate a condition. Return None if it depends on more than the toolkit and the system."""
    if not re.match(r"(?i)\s*(el(se)?\s*)?if", condition):  # a loop or a function
        return None
    first, *others = re.split(r"(?i)\sand\s|&&", condition)
    if others:
        return False if False in (_holds(f"if {e}", cuda) for e in (first, *others)) else None
    if re.search(r"(?i)\sor\s(?!0\)|\$\(NVCC)|\|\|", condition):
        return None
    if _OTHER_PLATFORM.search(condition) and not _MAY_INVERT.search(condition):
        return bool(re.search(r"(?i)\bnot\b|![ =]|\bifn(eq|def)", condition))
    if not cuda:
        return None
    condition = re.sub(r"ifeq(.*)echo \$\$\?\),\s*0\)", r"\1", condition)  # `test` has succeeded
    is_negated = re.search(r"(?i)\bnot\b|! |ifeq", condition) is not None
    if guard := re.search(r"""["'](release [^"']*-9[^"']*)""", condition):  # of an earlier patch
        return bool(re.match(guard[1], f"release {cuda}")) != is_negated
    found = _COMPARISON.search(condition)
    if not found or re.search(r"\bifn?eq\b", condition):  # make compares what a command prints
        return None
    version = version_order(cuda.partition(".")[0] if "major" in found["name"].lower() else cuda)
    compare = next(each for each, signs in _SIGNS.items() if found["sign"].lower() in signs)
    return bool(compare((*version, 0)[:2], (*version_order(found["version"]), 0)[:2])) != is_negated


def with_raised_limit(cuda: str, text: str, dialect: Dialect) -> str:
    """Let this major version through a project's own check that refuses it as too new."""
    splices, major = [], version_order(cuda)[0]
    live = live_statements(text, dialect, cuda)
    for test, refusal in itertools.pairwise(live):
        limit = _COMPARISON.search(test.code)
        is_upper = limit and re.match("(?i)greater|>|-g", limit["sign"])
        if limit and is_upper and _holds(test.code, series(cuda)) and _REFUSAL.match(refusal.code):
            # Raise `>= 13.0`, `> 12` or `> 12.9`. A limit within a major version is deliberate.
            is_first_refused = re.search(r"(?i)equal|=|-ge", limit["sign"])
            old = limit["version"].removesuffix(".0" if is_first_refused else ".9")
            if old == str(major if is_first_refused else major - 1):
                majors = re.compile(rf"(?<![\w.])({major - 1}|{major})\b")
                start = test.start + limit.start("version")
                in_message = majors.finditer(text, refusal.start, refusal.end)
                splices += [(start, start + len(old), str(int(old) + 1))]
                splices += [(*each.span(), str(int(each[0]) + 1)) for each in in_message]
    return spliced(text, splices)
