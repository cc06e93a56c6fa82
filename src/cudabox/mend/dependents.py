"""Find the architectures in a build file that no edit may change, because more depends on them.

A program may load `k_$(SM).cubin` by name, and `ifeq ($(SM),70)` holds for no substitute. Such
uses are found first. Their variables are then traced back through assignments, loops and calls.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from cudabox.knowledge.gpus import architectures
from cudabox.mend.patching.branches import RUNS_ELSEWHERE, Statement, live_statements
from cudabox.mend.patching.dialects import Dialect

Span = tuple[int, int]

# A variable must keep its value for a *reason*: it is part of a name, or goes to another machine's
# nvcc, or is compared with an architecture. In the last case the reason is that number, as "70".
IN_A_NAME, FOR_ANOTHER_NVCC = "name", "elsewhere"

_WORD = re.compile(r"""[^\s"',;]+""")
_FOLDER_OR_SUFFIX = re.compile(r"/|\.[a-z]\w*\b(?!\()")
_TAKES_A_FILE = re.compile(  # `-o X`, `add_library(X`, `mkdir X`, or make's functions for paths
    r"""(?:(?<![\w-])(?:-o|--output-file|-odir|OUTPUT(?:_NAME)?|output\s*:)[\s"',=]+"""
    r"""|(?i:add_(?:executable|library|custom_target))\s*\(\s*)[^\s,]+"""
    r"|(?<![\w-])(?:mkdir|cd|cp|mv|ln|rm) [^;&|\n]*"
    r"|\$[({](?:(?:patsubst [^,]*,|addsuffix |addprefix )[^,]*(?:/|\.[a-z]).*"
    r"|\w+:[^=\s]*=[^\s)]*(?:/|\.[a-z])\w*)"
)
# A variable that ends a symbol, as in `scale_sm$a` or `$(FLAGS_$(SM))`, but not nvcc's `sm_$a`.
_SYMBOL_SUFFIX = re.compile(r"(?i)\b(?!(?:sm|compute|lto)_[${])\w*[a-z]\w*(?:_|sm)\$+[({]?\w+")
# Objects, dependency files and archives are by-products, which no program looks up by name.
_BY_PRODUCT = re.compile(r"[\w$(){}%/.-]*\.(?:o|d|tar|tgz|zip)\b")
_SOURCE_OR_OBJECT = re.compile(r"\.(cuh?|[ch](pp|c|xx)?|o)\b")
_BETWEEN_CLAUSES = re.compile(r";|&&|\|\||:\s|\s(?:if|else|and|or|AND|OR)\s")
_EQUALITY = re.compile(  # `ifeq`, `$(filter`, `==`, `[ a = b ]`, `STREQUAL` or Python's `in`
    r"\bifn?eq\b|\((?:filter|findstring) |[=!]=|(?:\[|\btest) .* (?:=~?|-eq|-ne) |\.contains\("
    r"|\b(?:STR|VERSION_)?EQUAL\b|\b(?:MATCHES|IN_LIST|FIND)\b|^(?!.*\bfor\b).*\sin\s"
)
_ORDERING = re.compile(r"(?:[<>]=?|-[lg][te]|(?:LESS|GREATER)(?:_EQUAL)?)\W+[\w.]+")  # `>= 70`
_CASE = re.compile(r"(?s)\bcase\s+(\S+)\s+in\b(.*?)\besac\b")
_MAKE_RULE = re.compile(r"(?m)^(?!\$\(error)[^\s=][^=\n]*:(?![^\n;]*=)[^\n;]*")
_REFERENCE = re.compile(r"(?:\$[({]?|\{)(\w+)")
_FLAG = re.compile(r"(?<![\w)}%-])(?:-arch\s+|-|arch=)\S+")
_VALUE = r"""((?:[\[(][^][()]*[\])]|"[^"]*"|[^;\n])*)"""  # brackets and quotes may span lines
_ASSIGNMENTS = (
    rf"(?m)(?:^|[;)&|]|\b(?:then|else|do|export|override|local)\b)\s*(\w+)\s*[:?+]?={_VALUE}",
    r"(?i:set\s*\(|(?:list|string)\s*\(\s*APPEND)\s*(\w+)([^)]*)",
    r"(?i:string\s*\(.*REPLACE)\s+\S+\s+\S+\s+(\w+)([^)]*)",
    r"\b(\w+)\.(?:append|extend)\((.*)",
    r"-D(\w+)(?::\w+)?=(\S*)",
)
_LOOPS = (r"\$\(foreach\s+(\w+)\s*,([^,]*)", rf"(?<!\()\b(?i:for|foreach)[\s(]+(\w+){_VALUE}")
_FUNCTION = re.compile(  # a name with its parameters, or in make and the shell a name alone
    r"(?m)^\s*(?:(?:def\s+|(?i:function|macro)\s*\(\s*)(\w+)([^)]*)"
    r"|(?:define\s+|function\s+|(?=\w+\s*\(\)\s*\{))(\w+))"
)
_CONCATENATION = re.compile(r"""["']\s*\+\s*(?:str\()?(\w+)\)?(?:\s*\+\s*["'])?""")
_FORMATTING = re.compile(r"""("[^"\n]*"|'[^'\n]*')\s*(?:%\s*\(?|\.format\()([\w, ]+)""")


@dataclass(frozen=True)
class _Flow:
    """A value that flows into variables, by an assignment, a loop or a call."""

    variables: Collection[str]
    value: Span
    is_local: bool  # to a loop or function, so the same name in another file is unrelated

    def reaches(self, used: Collection[str], shared: Collection[str]) -> bool:
        return any(e in used or (e in shared and not self.is_local) for e in self.variables)


class Dependents:
    """What depends on architectures in one build file. `shared` is from `variables_depended_on`."""

    def __init__(self, text: str, dialect: Dialect, shared: Collection[str] = ()) -> None:
        code, live = "", live_statements(text, dialect)
        for each in live:  # blank out all but the settings, and keep their offsets
            code = code.ljust(each.start - 1) + ("\n" if code else "") + each.settings.rstrip()
        self._code, self._dialect = code.replace("\\\n", "  "), dialect
        self.file_names = list(_file_names_in(self._code, dialect))
        flows = list(self._flows())
        local = {name for each in flows if each.is_local for name in each.variables}
        used, elsewhere = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for reason, variables in self._uses(live):
            used[reason].update(variables)
        for reason, name in map(str.split, shared):
            elsewhere[reason].add(name)
        self.values = defaultdict[str, list[Span]](list)  # the values that must stay, by reason
        for reason in {*used, *elsewhere}:
            remaining, names = flows, used[reason]
            while reached := [e for e in remaining if e.reaches(names, elsewhere[reason])]:
                remaining = [each for each in remaining if each not in reached]
                self.values[reason] += [each.value for each in reached]
                names.update(name for each in reached for name in self._variables_in(each.value))
        self.variables = {f"{reason} {name}" for reason in used for name in used[reason] - local}

    def _uses(self, live: Collection[Statement]) -> Iterator[tuple[str, list[str]]]:
        """Yield each reason that this file gives, with the variables that it applies to."""
        is_like_python = self._dialect in ("python", "meson")
        plain = _without_by_products(_interpolated(self._code) if is_like_python else self._code)
        names = [plain[start:end] for start, end in _file_names_in(plain, self._dialect)]
        yield IN_A_NAME, _REFERENCE.findall(" ".join(names + _SYMBOL_SUFFIX.findall(plain)))
        variable = _REFERENCE if self._dialect in ("make", "shell") else r"\b[A-Za-z_]\w*"
        for each in (each for each in live if RUNS_ELSEWHERE.match(each.code)):
            yield FOR_ANOTHER_NVCC, re.findall(variable, each.code)
        for test in _tests_of_equality(live):
            for number in re.findall(r"(?<![\d.])\d\d?\.?\d(?![\d.])", test):
                yield number.replace(".", ""), re.findall(variable, test)

    def names_output_after(self, number: int, statement: Statement) -> bool:
        """Tell whether a command, or its make rule, has a literal name such as `k_sm_70.cubin`."""
        start = statement.start
        if self._dialect == "make" and statement.code.startswith("\t"):
            rules = _MAKE_RULE.finditer(self._code, 0, start)
            start = max((each.start() for each in rules), default=start)
        spans = (each for each in self.file_names if start <= each[0] < statement.end)
        words = (word for span in spans for word in self._code[slice(*span)].split())
        known = architectures().get(number)
        name = rf"(?i)(sm|cc|compute|arch|_){number}(?!\d)|{known.generation if known else '(?!)'}"
        return any(re.search(name, e) and not _SOURCE_OR_OBJECT.search(e) for e in words)

    def _variables_in(self, value: Span) -> list[str]:
        code = _FLAG.sub("", self._code[slice(*value)])
        has_bare_names = self._dialect in ("python", "meson") or "LISTS" in code
        return re.findall(r"\w+" if has_bare_names else _REFERENCE, code)

    def _flows(self) -> Iterator[_Flow]:
        for pattern in (*_ASSIGNMENTS, *_LOOPS):
            for each in re.finditer(pattern, self._code):
                yield _Flow([each[1]], each.span(2), pattern in _LOOPS)
        for name, parameters, without_parameters in set(_FUNCTION.findall(self._code)):
            variables = re.findall(r"\w+", parameters) or list("123456789")
            for call in re.finditer(rf"{name or without_parameters}[ (,]([^;\n]*)", self._code):
                if not self._code[call.start() - 1].isalnum():
                    yield _Flow(variables, call.span(1), is_local=True)


def variables_depended_on(texts: Iterable[tuple[str, Dialect]]) -> frozenset[str]:
    """Return the variables that must stay in these build files, each as `REASON VARIABLE`."""
    files, found = list(texts), set[str]()
    while more := {e for file in files for e in Dependents(*file, found).variables} - found:
        found |= more
    return frozenset(found)


def _without_by_products(code: str) -> str:
    """Remove the paths of by-products, and the code that sets, makes or deletes their folders."""
    paths = " ".join(_BY_PRODUCT.findall(code))
    code = _BY_PRODUCT.sub("", code)
    for folder in set(re.findall(r"\$[({]?(\w+)[)}]?/", paths)):
        whole = rf"\$[({{]?{folder}\b[)}}]?(?![/)}}])"
        code = re.sub(rf"(?m)^\s*{folder}\s*[:?]?=.*|^{whole}(?=:)", "", code)
        code = re.sub(rf"(\b(?:mkdir|rm) [^;&\n]*?|\| *){whole}", r"\1", code)
    return code


def _tests_of_equality(live: Collection[Statement]) -> Iterator[str]:
    """Yield the tests for equality. One of order, such as `-ge 70`, also suits a substitute."""
    for each in live:
        clauses = _BETWEEN_CLAUSES.split(_ORDERING.sub("", each.code))
        yield from filter(_EQUALITY.search, clauses)
    for subject, branches in _CASE.findall("".join(each.code for each in live)):
        yield " ".join([subject, *re.findall(r"(?:^|;;)([^)]*)\)", branches)])


def _file_names_in(code: str, dialect: Dialect) -> Iterator[Span]:
    for word in _WORD.finditer(code):
        # Ignore the dots and slashes in braces: `${SM/./}`, or Python's `{gpu.name}`.
        if _FOLDER_OR_SUFFIX.search(re.sub(r"\{[^}]*", "", word[0])):
            yield word.span()
    yield from (each.span() for each in _TAKES_A_FILE.finditer(code))
    yield from (each.span() for each in _MAKE_RULE.finditer(code) if dialect == "make")


def _interpolated(code: str) -> str:
    """Write `"k_" + a`, `"k_%s" % a` and `"k_{}".format(a)` as `"k_{a}"`."""

    def filled(found: re.Match[str]) -> str:
        values = iter(re.findall(r"\w+", found[2]))
        return re.sub(r"%[sd]|\{\d*\}|@\d@", lambda _: f"{{{next(values, '')}}}", found[1])

    return _CONCATENATION.sub(r"{\1}", _FORMATTING.sub(filled, code))
