"""Parse the file that `cudabox capture` wrote, alone or pasted among other text.

The file has `[section]` headings and `name: value` lines, and each class here is a section.
Paths are redacted alike in every field: the reporter's home is `script.HOME`. A value
that holds `script.SECRET` has lost a part.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cudabox.model.errors import UsageError
from cudabox.reproduce.capture.script import FIRST_LINE, FORMAT, LAST_LINE, plain


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    folder: str  # absolute
    relative_folder: str  # to `Git.root`; "." where there is no checkout
    exit_code: int  # as a shell gives it: 128 + N for a signal, 126 or 127 if it did not start
    signal: str | None = None  # such as SIGSEGV
    started: bool = True
    interrupted: bool = False  # by the reporter, so the ending is no failure of the command


@dataclass(frozen=True)
class Git:
    """The checkout before the command ran. Without a working git, only `root` is known."""

    root: str
    commit: str | None = None
    remote: str | None = None
    dirty: bool | None = None  # whether tracked files differ from the commit
    changed: tuple[str, ...] = ()  # the first few of the changed files
    untracked: int | None = None


@dataclass(frozen=True)
class System:
    name: str  # Ubuntu 22.04.4 LTS
    kernel: str  # Linux 6.5.0
    architecture: str
    id: str | None = None  # ubuntu, as in os-release, or macos
    version: str | None = None  # 22.04
    glibc: str | None = None


@dataclass(frozen=True)
class Program:
    name: str  # as it is called: gcc, cmake, or what a variable or the command says
    path: str
    real_path: str
    family: str | None = None  # of a compiler: gcc, clang, apple-clang or nvhpc
    version: str | None = None
    banner: str | None = None


@dataclass(frozen=True)
class Python:
    version: str | None = None
    torch: str | None = None  # 2.8.0+cu128
    torch_cuda: str | None = None  # None in a build for the CPU


@dataclass(frozen=True)
class Nvcc:
    path: str
    real_path: str  # behind links and wrappers
    on_path: bool  # if False, only the command or a variable names it
    has_profile: bool  # nvcc.profile is beside `path`; not so for a link from another folder
    version: str | None = None  # nvcc's own, such as 12.4.131
    toolkit: str | None = None  # a `Toolkit.path`


@dataclass(frozen=True)
class Toolkit:
    path: str  # with links resolved
    layout: str  # nvidia, distribution, conda, wheels, hpc-sdk or other
    aliases: tuple[str, ...] = ()  # other paths to it, such as /usr/local/cuda
    version: str | None = None  # X.Y.Z where it says which release it is, and otherwise X.Y
    nvcc_version: str | None = None
    components: tuple[str, ...] = ()  # by their names in recipes
    named_by: tuple[str, ...] = ()  # the variables that point into it, and "command"


@dataclass(frozen=True)
class Loader:
    """The files that the loader's cache has for each library."""

    libcudart: tuple[str, ...] = ()
    libcuda: tuple[str, ...] = ()


@dataclass(frozen=True)
class Driver:
    version: str | None = None
    supports_cuda: str | None = None  # nvidia-smi's "CUDA Version", which is no toolkit's
    error: str | None = None  # of nvidia-smi


@dataclass(frozen=True)
class Gpu:
    name: str
    memory: str | None = None
    compute_capability: str | None = None  # 8.6


@dataclass(frozen=True)
class Capture:
    command: Command
    system: System
    output: str  # both streams; a line "... N lines left out" marks each gap
    warnings: tuple[str, ...] = ()
    git: Git | None = None
    compilers: tuple[Program, ...] = ()
    tools: tuple[Program, ...] = ()  # cmake, make, ninja and ld
    python: Python = Python()
    nvccs: tuple[Nvcc, ...] = ()  # those on PATH first, in its order
    toolkits: tuple[Toolkit, ...] = ()
    loader: Loader | None = None  # None where the cache could not be read
    driver: Driver | None = None
    gpus: tuple[Gpu, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def program(self, name: str) -> Program | None:
        return next((each for each in self.compilers + self.tools if each.name == name), None)


_REPEATED = ("compiler", "tool", "nvcc", "toolkit", "gpu")
# The margin is what indents or quotes a pasted capture.
_START = re.compile(rf"(?P<margin>[\s>]*)(?:`{{3,}}\s*)?{FIRST_LINE} (?P<format>\d{{1,9}})\s*")
_GAP = re.compile(r"\.\.\. \d+ lines left out")
_DAMAGE_HINT = "ask for the file as an attachment"


def _lines(text: str) -> list[str]:
    return [plain(line) for line in re.split(r"\r?\n|\r", text)]


def is_capture(text: str) -> bool:
    """Whether the text holds the start of a capture, of whatever format and in whatever state."""
    return any(map(_START.fullmatch, _lines(text)))


def read_capture(text: str, where: str) -> Capture:
    """Return the capture in a text, or the last of several. `where` names the text in errors."""
    lines = _lines(text)
    starts = [(at, match) for at, line in enumerate(lines) if (match := _START.fullmatch(line))]
    if not starts:
        raise UsageError("this is no capture", hint="`cudabox capture` makes one", where=where)
    at, start = starts[-1]
    if int(start["format"]) > FORMAT:
        problem = f"this capture has format {start['format']}, and this cudabox reads {FORMAT}"
        raise UsageError(problem, hint="upgrade cudabox", where=f"{where}:{at + 1}")
    fields, places = _fields(_body(lines, at + 1, start["margin"], where))
    try:
        return TypeAdapter(Capture).validate_python(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        path = fault["loc"]
        known = (places[path[:n]] for n in range(len(path), 0, -1) if path[:n] in places)
        name = ".".join(part for part in path if isinstance(part, str))
        problem = "is missing" if fault["type"] == "missing" else "has a wrong value"
        raise _damaged(f"`{name}` {problem}", next(known, where)) from None


def _damaged(problem: str, where: str) -> UsageError:
    return UsageError(f"the capture is damaged ({problem})", hint=_DAMAGE_HINT, where=where)


def _body(lines: list[str], first: int, margin: str, where: str) -> list[tuple[str, str]]:
    """Return the place (FILE:LINE) and text of each line that is not blank or a comment."""
    in_margin = " \t\xa0" + (">" if ">" in margin else "")
    body: list[tuple[str, str]] = []
    for number, line in enumerate(lines[first:], first + 1):
        line = line.lstrip(in_margin).rstrip()
        if line.rstrip("` ") == LAST_LINE:
            return body
        if line and not line.startswith("#"):
            body.append((f"{where}:{number}", line))
    raise _damaged(f"it is cut short, with no line `{LAST_LINE}`", where)


def _sections(body: list[tuple[str, str]]) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    starts = [at for at, (_, line) in enumerate(body) if re.fullmatch(r"\[[\w-]+\]", line)]
    if body and starts[:1] != [0]:
        raise _damaged("a section such as [command] must come first", body[0][0])
    for start, end in zip(starts, [*starts[1:], len(body)], strict=False):
        place, heading = body[start]
        yield heading[1:-1], place, body[start + 1 : end]


def _fields(body: list[tuple[str, str]]) -> tuple[dict[str, Any], dict[tuple[Any, ...], str]]:
    """Return a `Capture`'s fields and their places. Sections of later releases are ignored."""
    fields: dict[str, Any] = {}
    places: dict[tuple[Any, ...], str] = {}
    for name, place, lines in _sections(body):
        if name in fields:
            raise _damaged(f"[{name}] comes twice", place)
        if name == "output":
            fields[name] = "".join(f"{_quoted(*each)}\n" for each in lines)
        elif name == "warnings":
            fields[name] = [_quoted(*each) for each in lines]
        elif name in _REPEATED or name in Capture.__dataclass_fields__:
            entries: dict[str, Any] = {}
            if name in _REPEATED:
                fields.setdefault(f"{name}s", []).append(entries)
                path: tuple[Any, ...] = (f"{name}s", len(fields[f"{name}s"]) - 1)
            elif name.removesuffix("s") in _REPEATED:
                raise _damaged(f"there is no section [{name}]", place)
            else:
                fields[name], path = entries, (name,)
            places[path] = place
            for line_place, line in lines:
                key, value = _entry(name, line_place, line)
                if key in entries:
                    raise _damaged(f"`{key}` comes twice", line_place)
                entry_path = (*path, key)
                entries[key], places[entry_path] = value, line_place
    return fields, places


def _quoted(place: str, line: str) -> str:
    if _GAP.fullmatch(line):
        return line
    if not line.startswith("|"):
        raise _damaged("this line must begin with |", place)
    return re.sub(r"^\|\s?", "", line)


def _entry(section: str, place: str, line: str) -> tuple[str, Any]:
    if not (match := re.fullmatch(r"([A-Za-z_]\w*):\s*(.*)", line, re.ASCII)):
        raise _damaged("this line is not `name: value`", place)
    key, text = match[1], match[2].strip()
    try:
        value = json.loads(text) if text.startswith(('"', "[")) else text
        if "\0" in "".join(value).encode().decode():
            raise ValueError  # no argument, path or variable holds one
        if (section, key) == ("command", "argv"):
            value = shlex.split(value) if isinstance(value, str) else value
            if not value:
                raise ValueError
    except (ValueError, TypeError, RecursionError):
        raise _damaged(f"the value of `{key}` cannot be read", place) from None
    return key, value
