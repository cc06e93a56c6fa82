"""Finds the headers, libraries, programs and packages that a build log reports as missing.

Builds also look for optional things, so only what made a tool give up counts here.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from cudabox.knowledge.providers import Kind, Missing, preferred_providers
from cudabox.logs.first_error import is_echo
from cudabox.logs.log import Log

_NAME = r"\w[\w+.-]*"
_PROGRAM = rf"(?:/usr(?:/local)?/bin/|/bin/)?({_NAME})"
_CMAKE = r"^CMake Error.*?"
_MESON = r"meson\.build\S*: ERROR: "

# In each pattern, the one group that matches holds the name of the missing thing.
_NAMED: tuple[tuple[Kind, str], ...] = (
    # gcc, nvcc, clang and gfortran
    ("header", r"(?i:fatal error): ([^\s:']+): No such file|fatal error: '([^']+)' file not found"),
    ("header", r"error.*cannot open source file \"([^\"]+)\"|Can't open included file '([^']+)'"),
    ("library", r"(?:cannot find|unable to find library) -l(?::lib)?([\w+.-]*?[\w+])"
     r"(?:\.a|\.so[.\d]*)?(?![\w+.-])"),
    # bash, dash, env, make and scripts' first lines
    ("program", rf"^(?:\S+: )?(?:(?:line )?\d+: )?{_PROGRAM}: (?:[Cc]ommand not found|not found$)"),
    ("program", rf"^(?:g?make(?:\[\d+\])?|\S*env): '?{_PROGRAM}'?: No such file or directory"),
    ("program", rf"line \d+: /usr/bin/({_NAME}): No such file|: {_PROGRAM}: bad interpreter: No"),
    ("program", rf"^Can't exec \"({_NAME})\"|error: command '({_NAME})' failed: No such file"),
    ("program", r"^(g\+\+-\d+|gcc-\d+|mpi\w+): No such file"),  # nvcc's -ccbin
    ("program", rf"^({_NAME}) in your PATH\.$"),  # the end of a sentence of Open MPI's wrappers
    ("pkg-config", rf"^Package ({_NAME}) was not found in the pkg-config|^No package '({_NAME})'"),
    ("pkg-config", rf"^Package '({_NAME})', required by '[^']*', not found"),
    ("cmake", rf"{_CMAKE}(?:Could NOT find |provided by \"|not providing \"Find)([\w+-]+)"
     r"(?![\w+-]|: Found unsuitable)"),
    ("header", rf"{_CMAKE}Could not find \w+ using the following files: ([^\s,]+)"),
    ("library", rf"{_CMAKE}\(find_library\).*using the following names: ({_NAME})"),
    ("program", rf"{_CMAKE}\(find_program\).*using the following names: ({_NAME})"),
    ("program", rf"{_CMAKE}(?:could not find (git|svn|hg) for |: +({_NAME}) executable not found)"),
    ("pkg-config", rf"{_CMAKE}None of the required '({_NAME})"),
    ("library", rf"{_CMAKE}(?:links to:?|links to target) \"?CUDA::(\w+)"),
    ("program", rf"{_MESON}(?:Program(?:\(s\))? \[?'|Unknown compiler\(s\): \[\[')({_NAME})"),
    ("pkg-config", rf"{_MESON}Dependency \"({_NAME})\" not found"),
    ("library", rf"{_MESON}\S+ [a-z ]*library '({_NAME})' not found"),
    ("header", rf"{_MESON}\S+ header '([^']+)' not (?:found|usable)"),
    # Python and pip
    ("python", r"^(?:E\s+)?(?:ModuleNotFound|Import)Error: No module named '?(\w+)'?$"),
    ("python", r"BackendUnavailable: Cannot import '(\w+)"),
    ("python", rf"^ERROR: No matching distribution found for ({_NAME})"),
)  # fmt: skip

# Messages that imply a missing program without naming it in a fixed place.
_IMPLIED = {
    "gfortran": r"No CMAKE_Fortran_COMPILER could be found|cannot execute 'f951'"
    r"|^configure: error: Fortran",
    "nasm": r"No CMAKE_ASM_NASM_COMPILER could be found",
    "ninja": r"program corresponding to \"Ninja|Ninja is required to load|Could not detect Ninja",
    "cmake": r"Error: CMake must be installed",
    "pip": r"python[\d.]*: No module named pip$",
    "pkg-config": r"ERROR: .*Pkg-config (binary )?.*not found|pkg-config script could not be found"
    r"|(undefined macro: |unexpected token .*)PKG_[A-Z]|^\S+: line \d+: '\s*PKG_CHECK_MODULES",
    "libtoolize": r"undefined macro: (A[CM]_PROG_LIBTOOL|LT_INIT)|'LIBTOOL' is undefined",
}
# This cheap test spares most lines the patterns above.
_MAY_MISS = re.compile(r"(?i)error|not f|no such|cannot|unable|can't|PATH|no (mod|pack)|PKG_|Ninja")

_FAILED_CHECKS: tuple[tuple[Kind, str], ...] = (
    ("header", r"checking for (\S+\.h(?:pp|h)?)\.\.\. (?:\(cached\) )?no$"),
    ("library", r"checking for (?:\S+ in )?-l(\S+)\.\.\. (?:\(cached\) )?no$"),
    ("program", rf"checking for ({_NAME})\.\.\. no$"),
    ("cmake", r"-- Could NOT find ([\w+-]+)"),
)
# A build runs these to describe or decorate itself, and goes on without them.
_INCIDENTAL = ("git", "svn", "hg", "lsb_release", "lscpu", "lspci", "tput", "ccache", "file")
_PROGRESS = re.compile(r"checking |-- |configure: creating ")  # progress of configure or CMake
_NAME_SUFFIX = re.compile(r"\..*|\d*[-_]config$")  # `.h` of zlib.h, or `2-config` of sdl2-config
_CONTEXT_LINES = 30


def missing_in(log: Log) -> list[Missing]:
    """Return each thing that the build lacks, once, in the order of the log."""
    lines = range(log.start, len(log.lines))
    return list(dict.fromkeys(each for at in lines for each in missing_at(log, at)))


def missing_at(log: Log, at: int) -> list[Missing]:
    """Return what line `at` reports as missing. The lines around it may supply the name."""
    line = log.lines[at]
    if not _MAY_MISS.search(line.plain) or is_echo(line):
        return []
    after = [each.plain for each in log.following(at, _CONTEXT_LINES)]
    found = [*_named(line.plain, after), *_listed_by_cmake(line.plain, after)]
    if line.plain.startswith(("configure: error", "CMake Error")) and not found:
        before = [each.plain for each in log.lines[max(0, at - _CONTEXT_LINES) : at]]
        found = list(_failed_checks(line.plain, before))
    return [each for each in dict.fromkeys(found) if not _went_on_without(each, line.plain, after)]


def _named(text: str, after: Sequence[str]) -> Iterator[Missing]:
    for kind, pattern in _NAMED:
        if match := re.search(pattern, text):
            name = "".join(filter(None, match.groups()))
            is_quoted = kind == "header" and bool(after) and f'"{name}"' in after[0]
            yield Missing(kind, name, is_quoted)
    for name, pattern in _IMPLIED.items():
        if re.search(pattern, text):
            yield Missing("program", name)
    # Python says the same of a file that it cannot open, so only a well-known program counts.
    if match := re.search(rf"^FileNotFoundError: .*directory: '{_PROGRAM}'", text):
        yield from filter(preferred_providers, [Missing("program", match[1])])
    if match := re.search(r"^configure: error: Package requirements \((.*)\) were not", text):
        lacking = re.findall(rf"(?:^|\n)(?:No p|P)ackage '({_NAME})'", "\n".join(after))
        yield from (Missing("pkg-config", name) for name in lacking or match[1].split()[:1])


def _listed_by_cmake(text: str, after: Sequence[str]) -> Iterator[Missing]:
    if not text.startswith("CMake Error"):
        return
    if match := re.search(r"Could NOT find Boost \(missing: ([^)]*)", text):
        parts = filter(str.islower, match[1].split())
        yield from (Missing("library", f"boost_{name}") for name in parts)
    if "required packages were not found" in text:
        yield from (Missing("pkg-config", name) for name in re.findall(rf" - ({_NAME})", text))
    if "they are set to NOTFOUND" in text:
        # The variable is named after the library only by custom, as FindCUDA's are.
        variables = re.findall(r"(?m)^(?:CUDA_)?(\w+?)_LIB(?:RARY|RARIES|S)?\b", "\n".join(after))
        yield from (Missing("library", name.lower()) for name in variables)


def _failed_checks(error: str, before: Sequence[str]) -> Iterator[Missing]:
    """Yield the failed checks of configure or CMake that caused `error`.

    A check counts if the error mentions its name, or if it is for a header or library and comes
    directly before the error.
    """
    if "A required package was not found" in error:
        last_check = "\n".join(before).rpartition("-- Checking for module")[2]
        names = re.findall(rf"--\s+(?:No p|P)ackage '({_NAME})'", last_check)
        yield from (Missing("pkg-config", name) for name in names)
        return
    message = re.sub(r"^CMake Error at \S+", "", error).lower()
    for distance, text in enumerate(reversed(before)):
        for kind, pattern in _FAILED_CHECKS:
            if match := re.match(pattern, text):
                # A program such as sdl2-config stands for its library.
                stem = re.escape(_NAME_SUFFIX.sub("", posixpath.basename(match[1])).lower())
                is_mentioned = re.search(rf"(\b|lib){stem}(?![a-z_])", message)
                if is_mentioned or (distance == 0 and kind in ("header", "library")):
                    yield Missing(kind, match[1])
                break


def _went_on_without(missing: Missing, text: str, after: Sequence[str]) -> bool:
    """Tell whether the build carried on without a program or pkg-config module."""
    if missing.kind not in ("program", "pkg-config") or re.search(r"(?i)\berror\b", text):
        return False
    event = next((e for e in after if re.search(r"(?i)\berror\b", e) or _PROGRESS.match(e)), "")
    if _PROGRESS.match(event):
        return True
    is_fatal = not after or any("Error 127" in each for each in after[:3])
    has_other_error = any(re.search(r"\berror:|undefined reference", each) for each in after)
    return missing.name in _INCIDENTAL and not is_fatal and has_other_error
