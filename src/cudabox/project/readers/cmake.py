"""Parse CMake files into calls, and tell which options guard each call. Nothing is evaluated."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cudabox.project.files import ProjectFiles

CMAKE_FILES = r"CMakeLists\.txt|(?!cmake_install|CTestTestfile).*\.cmake"

_DEEPEST_NESTING = 8
_QUOTED = r'"(?:\\[\s\S]|[^"\\])*"'
_BLOCK_COMMENT = r"#\[=*\[(?:(?!\]=*\])[\s\S])*\]=*\]"
_COMMENT = rf"{_BLOCK_COMMENT}|#(?!\[=*\[).*\n"
_OFF = ("OFF", "FALSE", "NO", "N", "0")
_BLOCK_STARTS = ("if", "elseif", "else", "function", "macro", "foreach", "while")
_BLOCK_ENDS = ("endif", "elseif", "else", "endfunction", "endmacro", "endforeach", "endwhile")


def _arguments(depth: int) -> str:
    """Return a pattern for arguments that hold parentheses up to this deep."""
    nested = rf"|\({_arguments(depth - 1)}\)" if depth else ""
    return rf'(?:{_QUOTED}|{_COMMENT}|\\.|[^()"#\\]{nested})*'


_COMMAND = re.compile(
    rf"(?m)^[ \t]*(?:{_BLOCK_COMMENT}"
    rf"|(?P<name>\w+)[ \t]*\((?P<arguments>{_arguments(_DEEPEST_NESTING)})\).*\n?)"
)


def cmake_commands(text: str, name: str = r"\w+") -> Iterator[re.Match[str]]:
    """Yield the whole lines of each command, with the groups `name` and `arguments`."""
    commands = (each for each in _COMMAND.finditer(text) if each["name"])
    return (each for each in commands if re.fullmatch(name, each["name"], re.IGNORECASE))


@dataclass(frozen=True)
class Call:
    name: str  # in lower case
    words: list[str]
    folder: str  # of the CMakeLists.txt that runs it
    blocks: tuple[str, ...]  # the condition of each enclosing block; "" unless it is an (else)if
    place: str  # FILE:LINE, as CMake's errors give it
    enters: str | None = None  # the project's file that an `include` or `add_subdirectory` runs

    def needs(self, option: str) -> bool:
        """Whether this call runs only if the option is on."""
        if not any(option in each for each in self.blocks):  # far quicker, and mostly so
            return False
        named = rf"(?<!NOT )(?<![\w{{])(\$\{{)?{re.escape(option)}\b"  # A or ${A}, but not NOT A
        return any(re.search(named, each) and " OR " not in each for each in self.blocks)


def calls_from(project: ProjectFiles, top: str) -> list[Call]:
    """Return the calls of the CMakeLists.txt `top` and of the files that it runs, in order."""
    seen: set[str] = set()

    def calls_of(path: str, folder: str, blocks: tuple[str, ...]) -> Iterator[Call]:
        seen.add(path)
        text = project.read(path)
        for command in cmake_commands(text):
            found = re.findall(rf"{_COMMENT}|({_QUOTED}|[^\s()#]+)", command["arguments"])
            name, words = command["name"].lower(), [each.strip('"') for each in found if each]
            if name in _BLOCK_ENDS:
                blocks = blocks[:-1]
            if name in _BLOCK_STARTS:
                blocks += (" ".join(words) if name in ("if", "elseif") else "",)
            line = text.count("\n", 0, command.start()) + 1
            place = f"{posixpath.relpath(path, posixpath.dirname(top) or '.')}:{line}"
            call = Call(name, words, folder, blocks, place)
            entered = _entered_file(project, call)
            yield replace(call, enters=entered)
            if entered and entered not in seen:
                its_folder = folder if name == "include" else posixpath.dirname(entered)
                yield from calls_of(entered, its_folder, blocks)

    return list(calls_of(top, posixpath.dirname(top), ()))


def _entered_file(project: ProjectFiles, call: Call) -> str | None:
    """Return the project's file that this call runs."""
    if call.name not in ("add_subdirectory", "include") or not call.words:
        return None
    argument = re.sub(r"^\$\{\w+_DIR\}/", "", call.words[0])
    if call.name == "include":
        name = posixpath.basename(argument).removesuffix(".cmake")
        names = [f"{name}.cmake{each}" for each in ("", ".example", ".template", ".sample")]
        alike = (path for each in names for path in project.alike(each))
        return min((each for each in alike if posixpath.basename(each) in names), default=None)
    return project.file_at(call.folder, argument, "CMakeLists.txt")


def options_of(calls: list[Call]) -> dict[str, bool]:
    """Return each option, and whether it is on by default. A computed default counts as on."""
    found = {}
    for call in calls:
        words = call.words
        if call.name in ("option", "cmake_dependent_option") and words:
            found[words[0]] = len(words) > 2 and words[2].upper() not in _OFF
        elif call.name == "set" and words[2:4] == ["CACHE", "BOOL"]:
            found[words[0]] = words[1].upper() not in _OFF
    return {name: is_on for name, is_on in found.items() if re.fullmatch(r"[\w-]+", name)}
