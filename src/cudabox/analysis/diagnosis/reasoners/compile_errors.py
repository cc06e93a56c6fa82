"""Diagnoses a compile error that names nothing to look up, mainly by who owns the failing file."""

import posixpath
import re

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.analysis.diagnosis.reasoners.names import AS_CUDA, CUDA_SYNTAX, miscalled
from cudabox.analysis.diagnosis.rules import fill
from cudabox.knowledge import third_party
from cudabox.logs.programs import shown
from cudabox.logs.scene import IN_SYSTEM

_NAMESPACE = re.compile(r"\b(?!std\b|_)(\w+)::")
_NOT_PARSED = re.compile("expected|syntax error|missing type")
_OVERRIDES = re.compile(r"overrid|abstract (class )?type")
_TEMPLATE_OR_MACRO = re.compile(r"instantiation of|required from|expansion of macro")
_PUNCTUATION_ERROR = re.compile(r"^expected (a )?[\"'][;)}(]|missing (closing|terminating)|stray ")
# A folder of the system's headers that is neither the C library's nor the compiler's.
_IN_OTHER_LIBRARY = re.compile(r"^/usr/include/(?!(c\+\+|bits|sys|linux|\w+-linux-gnu)/)[^/]+/")


def compile_error(clue: Clue) -> Verdict | None:
    """Explain a compile error that no earlier rule has matched."""
    message, file, owner = clue.groups["message"], clue.file, clue.scene.owner
    # Is CUDA code being compiled as plain C++? nvcc's host pass prints errors in gcc's format too,
    # so the message itself must be about CUDA's syntax, or be a parse error.
    is_parse_error = CUDA_SYNTAX.search(message) or _NOT_PARSED.search(message)
    is_host_code = not clue.is_from_nvcc and not file.endswith(".cu")
    if is_host_code and is_parse_error and CUDA_SYNTAX.search(clue.source):
        return None if owner == "toolkit" and "<<<" not in clue.source else AS_CUDA
    if verdict := miscalled(clue, message):
        return verdict
    place = re.match(r".+?(:\d+|\(\d+\))", clue.line.plain.replace("\\", "/"))
    where = posixpath.basename(place[0]) if place else "an unnamed place"
    # In `"A" has no member "b"`, the name to report is b.
    quoted = re.search(r"""["']([^"']{1,80})["']""", message.split("has no member")[-1])
    # `shown` yields the entries of a table in knowledge/data whose signs the text has.
    known = next(shown("code", f"{message}\n{clue.source}", clue.log.plain), {})
    meaning = fill(known.get("means", ""), {"name": f"`{quoted[1]}`" if quoted else "a name"})
    if "kind" in known:  # This entry gives the cause, whoever owns the file.
        return Verdict(known["kind"], meaning, known["advice"], file, is_weak=True, is_guess=True)
    if verdict := _in_foreign_header(clue, message, file) or _overrides_a_library(clue, message):
        return verdict
    if _PUNCTUATION_ERROR.search(message) and owner == "project" and not clue.is_bare_log:
        cause = f"the project's own code has an error at {where}"
        return Verdict("project", cause, "Correct the source.", file, is_weak=True)
    # The rest is a guess: the code is wrong, or is written for another version of some library.
    around = "\n".join(line.plain for line in [clue.line, *clue.log.following(clue.at, 4)])
    library = next(shown("libraries", f"{around}\n{clue.scene.facts.framework}"))
    wrong_version = f"was written for another version of {library['name']}"
    if (scope := _NAMESPACE.search(f"{message} {clue.source}")) and "is_any" in library:
        wrong_version += f", or of the library that has `{scope[1]}`"
    kind, cause = "project", f"the project's own code has an error at {where}, or {wrong_version}"
    advice = f"{library['advice']} Otherwise correct the source."
    if owner == "dependency":
        kind = "toolkit"
        cause = f"{file}, a header of a dependency, does not compile with these compilers"
        advice = (
            "Update that dependency or its submodule, or use the older CUDA and older gcc that it "
            "was released for. Its headers may also need a newer -std, such as c++17."
        )
    elif owner == "toolkit" or IN_SYSTEM.search(file):
        cause = f"the project's code misuses a template or macro at {where}, or {wrong_version}"
        advice = f"The notes below it lead to the project's line; check the types there. {advice}"
    elif meaning:
        cause = f"at {where}, {meaning}; the project's own code is wrong, or {wrong_version}"
        advice = f"{known['advice']} {library['advice']}"
    return Verdict(kind, cause, advice, file, is_weak=True, is_guess=True)


def _overrides_a_library(clue: Clue, message: str) -> Verdict | None:
    """Explain code that overrides a virtual function which its library has changed."""
    if not _OVERRIDES.search(message):
        return None
    notes = "\n".join(line.plain for line in clue.log.following(clue.at, 20))
    for header in re.findall(r"(\w+\.h)\b", notes):
        if library := third_party.with_thing("header", header):
            cause = f"the code is written for another version of {library.name}"
            advice = f"Use the {library.name} version that the project names, or port the code."
            return Verdict("environment", cause, advice, library.name, is_weak=True, is_guess=True)
    return None


def _in_foreign_header(clue: Clue, message: str, file: str) -> Verdict | None:
    """Explain an error in a header of the toolkit, the system or an installed library."""
    nearby = clue.log.lines[max(clue.at - 6, 0) : clue.at + 12]
    # An error in a template or macro may be the fault of the code that uses it.
    if any(_TEMPLATE_OR_MACRO.search(line.plain) for line in nearby):
        return None
    name = posixpath.basename(file)
    if clue.scene.owner == "toolkit":
        if re.search(r"(?:type name|identifier|^) ?['\"]bool['\"]", message):
            cause = f"the toolkit's {name} uses bool, and does not include <stdbool.h> for C"
            advice = "Add `-include stdbool.h` to CFLAGS, or use another CUDA."
            return Verdict("toolkit", cause, advice, "header", fix="compile-c -include stdbool.h")
        cause = f"the toolkit's own {name} does not compile here"
        advice = (
            "Try a newer CUDA or an older gcc, or another -std. Check that no -I or stale build "
            "directory mixes two toolkits, and that no macro of the project's clashes with it."
        )
        fix = "compile -std=c++17"
        return Verdict("toolkit", cause, advice, "header", is_weak=True, is_guess=True, fix=fix)
    if _IN_OTHER_LIBRARY.search(file) and clue.is_from_nvcc:
        cause = f"{file}, a header of an installed library, does not compile with this nvcc"
        advice = "The library may be older or newer than this CUDA. Use another version of either."
        fix = "cuda older | cuda newer | compiler older"
        return Verdict("toolkit", cause, advice, "header", is_guess=True, fix=fix)
    advice = "Use an older gcc (-ccbin, CMAKE_CUDA_HOST_COMPILER) or system, or a newer CUDA."
    if IN_SYSTEM.search(file) and clue.is_from_nvcc:
        cause = f"nvcc cannot parse the system's {name}, which is newer than it knows"
        return Verdict("host-compiler", cause, advice, "header")
    if re.search(r"/c\+\+/|/lib/(gcc|clang)/", file):
        cause = f"the host compiler's own {name} does not compile here"
        return Verdict("host-compiler", cause, advice, "header", is_weak=True)
    return None
