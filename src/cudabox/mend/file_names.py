"""Which parts of a build file end up in the names of files, such as `k_$(SM).cubin`.

A program looks for what its build makes by name, so no edit may change such a part.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from cudabox.mend.patching.branches import live_statements
from cudabox.mend.patching.dialects import Dialect

Span = tuple[int, int]

_WORD = re.compile(r"""[^\s"',;]+""")
_FOLDER_OR_SUFFIX = re.compile(r"/|\.[a-z]\w*\b(?!\()")
_TAKES_A_FILE = re.compile(
    r"""(?:(?<![\w-])(?:-o|--output-file|-odir|OUTPUT(?:_NAME)?|output\s*:)[\s"',=]+"""
    r"""|(?i:add_(?:executable|library|custom_target))\s*\(\s*)[^\s,]+"""
    r"|(?<![\w-])(?:mkdir|cd|cp|mv|ln|rm) [^;&|\n]*"
    r"|\$[({](?:(?:patsubst [^,]*,|addsuffix |addprefix )[^,]*(?:/|\.[a-z]).*"
    r"|\w+:[^=\s]*=[^\s)]*(?:/|\.[a-z])\w*)"
)
_RULE_OF_MAKE = re.compile(r"(?m)^(?!\$\(error)[^\s=][^=\n]*:(?![^\n;]*=)[^\n;]*")
_REFERENCE = re.compile(r"(?:\$[({]?|\{)(\w+)")
_FLAG = re.compile(r"(?<![\w)}%-])(?:-arch\s+|-|arch=)\S+")
_ASSIGNMENTS = (
    r"(?m)(?:^|;|\b(?:then|else|do|export|override|local)\b)\s*(\w+)\s*[:?+]?=([^;\n]*)",
    r"(?i:set\s*\(|(?:list|string)\s*\(\s*APPEND)\s*(\w+)([^)]*)",
    r"(?i:string\s*\(.*REPLACE)\s+\S+\s+\S+\s+(\w+)([^)]*)",
    r"\b(\w+)\.(?:append|extend)\((.*)",
    r"-D(\w+)(?::\w+)?=(\S*)",
)
_LOOPS = (r"\$\(foreach\s+(\w+)\s*,([^,]*)", r"(?<!\()\b(?i:for|foreach)[\s(]+(\w+)([^;\n]*)")
_FUNCTION = re.compile(
    r"(?m)^\s*(?:(?:def\s+|(?i:function|macro)\s*\(\s*)(\w+)([^)]*)"
    r"|(?:define\s+|function\s+|(?=\w+\s*\(\)\s*\{))(\w+))"
)
_PYTHONS_SUM = re.compile(r"""["']\s*\+\s*(?:str\()?(\w+)\)?(?:\s*\+\s*["'])?""")
_PYTHONS_FORMAT = re.compile(r"""("[^"\n]*"|'[^'\n]*')\s*(?:%\s*\(?|\.format\()([\w, ]+)""")


@dataclass(frozen=True)
class _Flow:
    """A value that is given to a variable."""

    variables: Collection[str]
    value: Span
    is_local: bool  # to a loop or a function, so other files mean something else by the name


class FileNames:
    """Of one build file. `shared` has the variables that other files put into names."""

    def __init__(self, text: str, dialect: Dialect, shared: Collection[str] = ()) -> None:
        code = ""
        for each in live_statements(text, dialect):  # with all offsets as they are in the text
            code = code.ljust(each.start - 1) + "\n" * bool(code) + each.settings.rstrip()
        self._code, self._dialect = code.replace("\\\n", "  "), dialect
        self.written = list(_names_in(self._code, dialect))
        plain = self._code if dialect not in ("python", "meson") else _interpolated(self._code)
        names = (plain[start:end] for start, end in _names_in(plain, dialect))
        own = set(_REFERENCE.findall(" ".join(names)))
        flows, self.values = list(self._flows()), list[Span]()
        local = {name for each in flows if each.is_local for name in each.variables}
        while reached := [e for e in flows if self._reaches(e, own, shared)]:
            flows = [each for each in flows if each not in reached]
            self.values += [each.value for each in reached]
            own.update(name for each in reached for name in self._variables_in(each.value))
        self.variables = own - local

    @staticmethod
    def _reaches(flow: _Flow, own: Collection[str], shared: Collection[str]) -> bool:
        return any(e in own or (e in shared and not flow.is_local) for e in flow.variables)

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


def variables_in_file_names(texts: Iterable[tuple[str, Dialect]]) -> frozenset[str]:
    """Return the variables that these build files, taken together, put into names of files."""
    files, found = list(texts), set[str]()
    while more := {e for file in files for e in FileNames(*file, found).variables} - found:
        found |= more
    return frozenset(found)


def _names_in(code: str, dialect: Dialect) -> Iterator[Span]:
    for word in _WORD.finditer(code):
        # What stands in braces is no part of the name: `${SM/./}`, or Python's `{gpu.name}`.
        if _FOLDER_OR_SUFFIX.search(re.sub(r"\{[^}]*", "", word[0])):
            yield word.span()
    yield from (each.span() for each in _TAKES_A_FILE.finditer(code))
    yield from (each.span() for each in _RULE_OF_MAKE.finditer(code) if dialect == "make")


def _interpolated(code: str) -> str:
    """Write `"k_" + a`, `"k_%s" % a` and `"k_{}".format(a)` as `"k_{a}"`."""

    def filled(found: re.Match[str]) -> str:
        values = iter(re.findall(r"\w+", found[2]))
        return re.sub(r"%[sd]|\{\d*\}|@\d@", lambda _: f"{{{next(values, '')}}}", found[1])

    return _PYTHONS_SUM.sub(r"{\1}", _PYTHONS_FORMAT.sub(filled, code))
