"""Find a step's *knobs*: the variables, such as CXXFLAGS, through which its build takes flags.

The step's scripts and makefiles are read, not run. A wrong guess only costs a try.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cudabox.project.readers.make import ASSIGNMENT
from cudabox.project.readers.shell import BuildFile, simple_commands

# Where a knob's value ends up: in a compiler's flags, in a link by nvcc, or in a host compiler's
# link (early: before the objects, late: after them, link: unknown). nvcc-path is the program.
Role = Literal["nvcc", "cxx", "cc", "fortran", "nvcc-link", "early", "late", "link", "nvcc-path"]
_Map = dict[str, set[Role]]  # roles by a variable's name

_REFERENCE = re.compile(  # `${NAME}`, `${NAME:-default}`, `$(NAME)` or `$NAME`
    r"\$(?:\{(\w+)(?::?[-=]((?:[^{}]|\{[^{}]*\})*))?\}|\((\w+)\)|([A-Za-z_]\w*))"
)
_TOOLS: dict[Role, re.Pattern[str]] = {
    "nvcc": re.compile(r"(?i)(^|[/({$])(nvcc|cudacxx|cuda_?cc|nvcxx)\b"),
    "cxx": re.compile(
        r"(^|/)(g\+\+|c\+\+|clang\+\+|mpic(xx|\+\+)|mkoctfile|mex)|\$[({]?(CXX|LD|LINK)\b"
    ),
    "cc": re.compile(r"(^|/)(gcc|cc|clang|mpicc)(-\d+)?$|\$[({]?CC\b"),
    "fortran": re.compile(r"(^|/)(gfortran|mpif(90|77|ort))(-\d+)?$|\$[({]?(MPI_?)?(FC|F90|F77)\b"),
}
_PREAMBLE = re.compile(  # what may precede a program: `@`, `then`, `env`, `A=b`
    r"^\s*[@+-]*(?:(?:if|then|do|exec|time|env(?: -u \w+)*|xargs(?: [-$]\S+)*|\w+=\S*)\s+)*"
)
_WORD = re.compile(r"(?:\$\{[^}]*\}|\$\([^)]*\)|\S)+")
_NO_LINK = re.compile(r"\s(-c|-E|-S|-dc|--?(ptx|cubin|fatbin|compile|device-c))(\s|$)")
_INPUT = re.compile(r"\.(o|a|cu|c|cc|cpp|cxx|[fF](90)?)\"?$|^\$[<^+]$|(?i:\$.*(obj|src|source))")
_LIBRARY = re.compile(r"\blib(\w[\w+-]*)\.(?:a|so)\b")
_NOT_FLAGS = re.compile(r"(?i)obj|src|source|target$|out|file|exe|bin|prog|gpu_archs|^.$")
_BY_NAME: _Map = {
    r"(?i)(nvcc|cuda|cu|nv)_?(c?flags|opts|options)$": {"nvcc"},
    r"(?i)cxx_?flags$": {"cxx"},
    r"(^|_)CFLAGS$": {"cc"},
    r"(?i)(^|_)f(c|90|77|ortran)?_?flags$": {"fortran"},
    r"(?i)cpp_?flags$": {"cxx", "cc"},
    r"(?i)(ld|link|^l)_?flags$": {"link"},
    r"(?i)libs$": {"late"},
    r"^(NVCC|CUDACXX)$": {"nvcc-path"},
}
_USUAL: _Map = {"CXXFLAGS": {"cxx"}, "CFLAGS": {"cc"}, "FFLAGS": {"fortran"}, "LDFLAGS": {"early"}}
# The variables that a build system reads though the project's files do not name them.
_BUILD_SYSTEMS: dict[str, _Map] = {
    r"(?i)\bcmake\b\"?(?!\s+--(build|install))(?!\))": _USUAL
    | {"CUDAFLAGS": {"nvcc"}, "CUDAARCHS": set(), "CUDACXX": {"nvcc-path"}},
    r"\bconfigure\b": _USUAL | {"LIBS": {"late"}},
    r"\b(setup\.py|pip3?|meson)\b": _USUAL,
    r"\b(setup\.py|pip3?)\b": {"TORCH_CUDA_ARCH_LIST": set()},
}
IMPLICIT_RULE_VARIABLES: _Map = _USUAL | {"LDLIBS": {"late"}}
_BUILD_TOOL = re.compile(r"\b(g?make|cmake|ninja|meson|configure|setup\.py|pip3?|cargo|bazel)\b")


@dataclass
class Knob:
    name: str
    roles: set[Role] = field(default_factory=set)
    default: str = ""  # the value in the build's files
    given: str = ""  # the value from the recipe
    is_fixed: bool = False  # a script sets it, whatever the environment says
    through_make: bool = False  # a makefile sets it, so only MAKEFLAGS can override it
    is_guess: bool = False  # the build was not seen to read it
    command: str | None = None  # set if the knob is a compiler command in the step's own text

    @property
    def value(self) -> str:
        return self.given or self.default


@dataclass(frozen=True)
class Build:
    """What one step seems to do."""

    knobs: Sequence[Knob]
    roles: frozenset[Role]  # those of the compiler commands that were seen
    is_opaque: bool  # it runs a build tool, so it may have commands that were not seen
    libraries: tuple[str, ...]  # `foo` for each libfoo.a or libfoo.so that it names

    @property
    def builds(self) -> bool:
        return bool(self.roles) or self.is_opaque


def read_build(files: Sequence[BuildFile], variables: Mapping[str, str]) -> Build:
    knobs: dict[str, Knob] = {}
    commands: list[Knob] = []
    seen: set[Role] = set()
    values = {match[1]: match[3] for _, match in _assignments(files)}
    for file in files:
        for line in file.lines:
            for match in _REFERENCE.finditer(line):
                knob = knobs.setdefault(name := match[1] or match[3] or match[4], Knob(name))
                knob.default = knob.default or _expanded_default(match[2] or "", variables)
            for command in simple_commands(line):
                # A variable of any name may hold the compiler.
                plain = re.sub(r"^\W*\$[({](\w+)[)}]", lambda e: values.get(e[1], e[0]), command)
                roles = read_command(command, knobs) or read_command(plain, knobs)
                seen |= roles
                if roles and not file.path:
                    commands.append(Knob("", roles, command.strip(), command=command.strip()))
    for knob in knobs.values():
        by_name = (roles for pattern, roles in _BY_NAME.items() if re.search(pattern, knob.name))
        knob.roles = knob.roles or set().union(*by_name)
    text = "\n".join(line for file in files if not file.is_makefile for line in file.lines)
    if re.search(r"\bg?make\b", text):
        for name, roles in IMPLICIT_RULE_VARIABLES.items():
            knobs.setdefault(name, Knob(name, set(roles), is_guess=True))
    _read_assignments(files, knobs, text)
    for pattern, usual in _BUILD_SYSTEMS.items():
        if re.search(pattern, text):
            for name, roles in usual.items():
                knobs[name] = Knob(name, set(roles), knobs[name].default if name in knobs else "")
    for name in variables:  # the build may read any variable that the step gets
        knobs.setdefault(name, Knob(name, is_guess=True))
    for knob in (each for each in knobs.values() if not each.through_make):
        knob.given = variables.get(knob.name, "")
    usable = [each for each in knobs.values() if not each.is_fixed]
    named = (name for file in files for line in file.lines for name in _LIBRARY.findall(line))
    is_opaque = _BUILD_TOOL.search(text) is not None
    return Build([*usable, *commands], frozenset(seen), is_opaque, tuple(dict.fromkeys(named)))


def _expanded_default(default: str, variables: Mapping[str, str]) -> str:
    text = _REFERENCE.sub(lambda e: variables.get(e[1] or e[3] or e[4], e[0]), default).strip("\"'")
    return "" if "$" in text else text


def read_command(command: str, knobs: Mapping[str, Knob]) -> set[Role]:
    """Return a compiler command's roles, and add roles to the `knobs` that it uses."""
    program, *words = _WORD.findall(_PREAMBLE.sub("", command)) or [""]
    tool = next((name for name, shape in _TOOLS.items() if shape.search(program.strip('"'))), None)
    if tool is None or not words or ASSIGNMENT.match(f"{program} {words[0]}"):
        return set()
    if tool == "nvcc" and (knob := _knob_named_by(program, knobs)):
        knob.roles.add("nvcc-path")
    inputs = [n for n, word in enumerate(words) if _INPUT.search(word)]
    only_objects = bool(inputs) and all(re.search(r'(?i)\.[oa]"?$|obj', words[n]) for n in inputs)
    links = not _NO_LINK.search(command)

    def roles_at(position: int) -> Iterator[Role]:
        if not (links and only_objects) or tool == "nvcc":
            yield tool
        if links and tool == "nvcc":
            yield "nvcc-link"
        elif links and inputs:
            yield "late" if position > inputs[-1] else "early"
        elif links:
            yield "link"

    for position, word in enumerate(words):
        knob = _knob_named_by(word, knobs)
        previous = words[position - 1] if position else ""
        is_option_value = re.fullmatch("-(o|I|L|arch|ccbin|x)", previous)
        if knob and not is_option_value and not _NOT_FLAGS.search(knob.name):
            knob.roles.update(roles_at(position))
    return set(roles_at(len(words)))


def link_inputs(command: str) -> list[int]:
    """Return where each input file of a host compiler's link ends."""
    if not read_command(command.replace("\\\n", " "), {}) & {"early", "late"}:
        return []  # nvcc puts the libraries last by itself
    words = _WORD.finditer(simple_commands(command)[0])
    inputs = (each for each in words if _INPUT.search(each[0]))
    return [each.end() for each in inputs if command[: each.start()].split()[-1:] != ["-o"]]


def _knob_named_by(word: str, knobs: Mapping[str, Knob]) -> Knob | None:
    match = _REFERENCE.fullmatch(word.strip('"'))
    return knobs.get(match[1] or match[3] or match[4]) if match else None


def _assignments(files: Sequence[BuildFile]) -> list[tuple[BuildFile, re.Match[str]]]:
    return [(file, e) for file in files for e in map(ASSIGNMENT.fullmatch, file.lines) if e]


def _read_assignments(files: Sequence[BuildFile], knobs: dict[str, Knob], scripts: str) -> None:
    # In `A = $(B)`, B inherits the roles of A. Go backwards, so that A has all its roles by then.
    for _, match in reversed(_assignments(files)):
        for word in _WORD.findall(match[3].strip('"')):
            part = _knob_named_by(word, knobs)
            if part and match[1] in knobs and not _NOT_FLAGS.search(part.name):
                part.roles |= knobs[match[1]].roles
    for file, match in _assignments(files):
        name, sign, text = match.groups()
        keeps_old = re.search(rf"\$[({{]?{name}\b", text) is not None
        if name not in knobs or keeps_old:
            continue
        knob = knobs[name]
        if not file.is_makefile:
            is_prefix = re.fullmatch(r"""("[^"]*"|'[^']*'|\S*)\s*""", text) is None  # `A=b cmd`
            knob.is_fixed = knob.is_fixed or not is_prefix
        elif re.search(rf"\$\{{?{name}\b", scripts):
            continue  # a script reads it, and may pass it to make under another name
        elif sign == "?=":
            knob.default = knob.default or text
        elif sign != "+=":
            knob.through_make, knob.default = True, text
        elif knob.through_make:
            knob.default += f" {text}"
