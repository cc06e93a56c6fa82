"""Parses the errors of gcc, clang, gfortran and nvcc in a log, with their locations and notes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cudabox.logs.log import Line, Log

# gcc and clang write `a.cpp:3:5`, and nvcc's front end writes `a.cu(3)`.
_PLACE = r"(?P<file>[^:]+?)(?::(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?|\((?P<row>\d{1,9})\))"
_MESSAGE = re.compile(
    rf"{_PLACE}: +(?:(?:fatal |catastrophic )?(?P<level>error|warning|note)(?: #[\w-]+)?: )?"
    r"(?P<text>.*)"
)
# gfortran gives the place, then the code, and then the message.
_FORTRAN_PLACE = re.compile(rf"{_PLACE}(?:-\d+)?:$")
_FORTRAN_ERROR = re.compile(r"(?:Fatal )?Error: (.*)")
# `instantiation of "void f<T>()" at line 9 of a.cu`
_NVCC_INSTANTIATION = re.compile(r"instantiation of .* at line (\d{1,9})(?: of (.+))?$")
_NVCC_CANDIDATE = re.compile(r'(function ".*") \(declared at line (\d{1,9})(?: of (.+))?\)$')
_GCC_MARGIN = re.compile(r" *\d* \| ?")  # `   12 | `, before a line of quoted code
_CARET = re.compile(r"[ \t~]*\^[ ~^]*$")
_MACRO_NOTE = re.compile(r"in expansion of macro|expanded from macro")
_Q = r"""["']"""
_NAME, _SCOPE = rf"{_Q}(?P<name>[\w:]+){_Q}", rf"{_Q}(?P<scope>[^\"']+){_Q}"
# These find the name that a message is about, and its scope. The first match wins.
_SUBJECT_PATTERNS = [
    re.compile(each)
    for each in (
        rf"{_SCOPE}(?: {{aka [^}}]*}})? has no member (?:\w+ )?{_NAME}",
        rf"{_NAME} (?:is not a member of|in namespace) {_SCOPE}",
        rf"no \w+ named {_NAME} in (?:namespace )?{_SCOPE}",
        r"^(?P<name>\S+): No such file",
        r"^'(?P<name>\S+)' file not found",
        r'cannot open source file "(?P<name>\S+)"',
        rf"function {_Q}[^\"'(]*?(?P<name>[\w:]+)\(",
        rf"{_Q}[^\"'(]*?(?P<name>[\w:]+)\(.*{_Q} is deprecated",
        _NAME,
    )
]


@dataclass(frozen=True)
class Place:
    file: str  # as the compiler wrote it
    line: int
    column: int = 0  # from 1; nvcc gives none


@dataclass(frozen=True)
class Note:
    place: Place
    message: str


@dataclass(frozen=True)
class CompilerError:
    place: Place
    message: str
    name: str = ""  # the identifier or header that the error is about, without its scope
    scope: str = ""  # the class or namespace in which that name was looked for
    code: str = ""  # the source line that the compiler quotes; nvcc quotes it preprocessed
    caret: int = -1  # the offset in `code` that the compiler points at
    notes: tuple[Note, ...] = ()
    expansions: tuple[Place, ...] = ()  # the macro expansions that produced the code
    instantiations: tuple[Place, ...] = ()  # the template instantiations, innermost first
    argument_types: tuple[str, ...] = ()  # as nvcc lists them for a call that fits no overload


def compiler_errors(log: Log) -> list[CompilerError]:
    """Return each error once, though a header's is repeated for every source that includes it."""
    lines = log.lines[log.start :]
    # Some warnings count as errors, because ptxas (for `__any`) or the linker (for an undeclared
    # function) fails later without giving a source line.
    unlinked = set(re.findall(r"undefined reference to '(\w+)'", log.plain))
    fatal = ["is not valid on compute_", *(f"declaration of function '{e}'" for e in unlinked)]
    return list(dict.fromkeys([*_c_errors(lines, fatal), *_fortran_errors(lines)]))


def _c_errors(lines: Sequence[Line], fatal_warnings: Sequence[str]) -> list[CompilerError]:
    errors: list[CompilerError] = []
    required_from: list[Place] = []  # gcc gives these before the error, and the others after it
    in_error = False  # whether the notes that follow belong to the last error, or to a warning
    for at, line in enumerate(lines):
        if in_error and (step := _NVCC_INSTANTIATION.search(line.plain)):
            place = Place(step[2] or errors[-1].place.file, int(step[1]))
            errors[-1] = replace(errors[-1], instantiations=(*errors[-1].instantiations, place))
        elif in_error and (candidate := _NVCC_CANDIDATE.match(line.plain)):
            place = Place(candidate[3] or errors[-1].place.file, int(candidate[2]))
            errors[-1] = _with_note(errors[-1], Note(place, candidate[1]))
        elif re.search(r": (In |At global scope)", line.plain):
            required_from = []
        elif not (parsed := _MESSAGE.match(line.plain)):
            continue
        elif parsed["level"] == "error" or any(e in parsed["text"][:200] for e in fatal_warnings):
            error = _error(_place(parsed), parsed["text"], lines[at + 1 : at + 3])
            errors.append(replace(error, instantiations=tuple(required_from)))
            in_error = True
        elif parsed["level"] == "warning":
            in_error = False
        elif parsed["level"] == "note" and in_error:
            errors[-1] = _with_note(errors[-1], Note(_place(parsed), parsed["text"]))
        elif "required from" in parsed["text"]:
            required_from.append(_place(parsed))
    return errors


def _fortran_errors(lines: Sequence[Line]) -> Iterator[CompilerError]:
    place = None
    for line in lines:
        if parsed := _FORTRAN_PLACE.match(line.plain):
            place = _place(parsed)
        elif place and (error := _FORTRAN_ERROR.match(line.plain)):
            yield _error(place, error[1], ())
            place = None


def _place(parsed: re.Match[str]) -> Place:
    return Place(parsed["file"], int(parsed["line"] or parsed["row"]), int(parsed["column"] or 0))


def _error(place: Place, message: str, following: Sequence[Line]) -> CompilerError:
    without_hint = message.partition("; did you mean")[0]
    about = next(filter(None, (each.search(without_hint) for each in _SUBJECT_PATTERNS)), None)
    groups = about.groupdict() if about else {}
    scope, _, name = groups.get("name", "").rpartition("::")
    scope = re.sub(r"^(const |volatile |struct |class )+", "", groups.get("scope", scope))
    below = [
        _GCC_MARGIN.sub("", e.text, 1) if _GCC_MARGIN.match(e.text) else e.text for e in following
    ]
    code, caret = "", -1
    if len(below) > 1 and _CARET.match(below[1]):
        code, caret = below[0], below[1].index("^")
    if not name and "template" in message:  # `texture is not a template`, `expected template-name`
        name = next((m[0] for m in re.finditer(r"\w+", code) if m.end() >= caret), "")
    types = _argument_types(below[0]) if below else ()
    return CompilerError(place, message, name, scope, code, caret, argument_types=types)


def _argument_types(line: str) -> tuple[str, ...]:
    """Parse nvcc's `argument types are: (int, Vec<a, b>)` as `int` and `Vec`."""
    types = line.partition("argument types are: (")[2].rstrip().removesuffix(")")
    while (outer := re.sub(r"<[^<>]*>|\([^()]*\)", "", types)) != types:
        types = outer
    return tuple(types.split(", ")) if types else ()


def _with_note(error: CompilerError, note: Note) -> CompilerError:
    if "requested here" in note.message:
        return replace(error, instantiations=(*error.instantiations, note.place))
    if note.message.startswith("in definition of macro"):  # the error is in an argument of it
        return error
    if _MACRO_NOTE.match(note.message) and not error.notes:  # later ones are about another note
        return replace(error, expansions=(*error.expansions, note.place))
    return replace(error, notes=(*error.notes, note))
