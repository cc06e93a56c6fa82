"""Extract the compiler and linker flags from the command lines in a bug report."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from cudabox.project.readers.shell import words_of
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.reading.shell_lines import is_compiler

_TAKES_VALUE = re.compile(
    r"-(?:[ILDl]|X\w+|arch|code|gencode|ccbin|std|isystem|include|rdc|cudart)"
    r"|--(?:gpu-architecture|gpu-code|generate-code|compiler-options|compiler-bindir|std)"
)
_MODE_OR_OUTPUT = re.compile(r"-(?:[cESxo]|M\w*|shared|dlink|dc|cubin|ptx|v|V)|--version")
_PREPROCESSOR = re.compile(r"-(?:[ID]|isystem|include)")
_FOR_LINKER = re.compile(r"-(?:[Ll]|Wl,|Xlinker|static|cudart)")
_VARIABLES_FOR = {
    "link": ("LDLIBS", "LIBS", "LDFLAGS"),
    "nvcc": ("NVCCFLAGS", "NVCC_FLAGS", "CUDAFLAGS"),
    "host": ("CXXFLAGS", "CFLAGS"),
}


@dataclass(frozen=True)
class Flags:
    kind: str  # nvcc, host or link
    words: tuple[str, ...]
    line: int


def quoted_flags(report: BugReport) -> list[Flags]:
    """Return the flags of the last quoted command of each kind of compiler."""
    found: dict[str, Flags] = {}
    for command in (*report.commands, *report.quoted_commands):
        words = words_of(command.text)
        start = next((n for n, word in enumerate(words) if is_compiler(word)), None)
        if start is None:
            continue
        compiler = "nvcc" if words[start].endswith("nvcc") else "host"
        flags = list(_flags(words[start + 1 :]))
        for kind, is_link in ((compiler, False), ("link", True)):
            chosen = [w for f in flags if bool(_FOR_LINKER.match(f[0])) == is_link for w in f]
            if chosen and (kind not in found or found[kind].line <= command.line):
                found[kind] = Flags(kind, tuple(chosen), command.line)
    return list(found.values())


def _flags(words: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(words)
    for word in rest:
        if word in ("&&", "||", "|", ";"):
            return
        if _TAKES_VALUE.fullmatch(word):
            yield [word, next(rest, "")]
        elif word.startswith("-") and not _MODE_OR_OUTPUT.fullmatch(word):
            yield [word]


def as_variables(report: BugReport, used: Collection[str]) -> dict[str, str]:
    """Return the reporter's flags and settings as variables, for a recipe that reads `used`."""
    variables = {}
    for flags in quoted_flags(report):
        names = _VARIABLES_FOR[flags.kind]
        name = next((each for each in names if each in used), None)
        if name and not set(names) & set(report.environment):
            # If a build tool echoed the line, its -D and -I flags are the build's, so drop them.
            is_echo = all(command.line != flags.line for command in report.commands)
            kept = [f for f in _flags(flags.words) if not (is_echo and _PREPROCESSOR.match(f[0]))]
            variables[name] = " ".join(word for flag in kept for word in flag)
    for word in (word for command in report.commands for word in words_of(command.text)):
        if match := re.fullmatch(r"([A-Z][A-Z0-9_]*)=(.*)", word, re.DOTALL):
            variables[match[1]] = match[2]
        elif match := re.fullmatch(r"-D(?:CMAKE_)?(\w+)(?::\w+)?=(.*)", word):
            name = "CUDAARCHS" if match[1] == "CUDA_ARCHITECTURES" else match[1]
            variables |= {each: match[2] for each in (match[1], name) if each in used}
    return variables
