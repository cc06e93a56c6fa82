"""The languages of build files: which files a build reads, and where their statements are."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from cudabox.mend.patching.files import AS_BYTES, EditedFiles
from cudabox.model.environment import WORK
from cudabox.project.files import is_third_party
from cudabox.project.readers.cmake import CMAKE_FILES, cmake_commands
from cudabox.project.readers.shell import BuildFile, is_makefile, logical_lines

Dialect = Literal["make", "shell", "cmake", "python", "meson"]

_PIP = r"\bpip3?\b|setup\.py"
_FILES_BY_TOOL = {  # a regex for a tool's command, and one for the files that it reads
    _PIP: r"setup\.py",
    r"\bcmake\b|\bCMake(Build|Extension)|scikit.build|skbuild|cmake_build": CMAKE_FILES,
    r"\bmeson(py)?\b": r"meson\.build",
}
BUILD_FILE = re.compile(
    r"(?i)makefile[^/]*$|CMakeLists\.txt$|make\.inc$|configure$|\.(mk|cmake|sh|py|build|am|ac|m4)$"
)
FIND_CUDA = r"(?i:find_package)\s*\(\s*CUDA\b"  # CMake's old module, which has its own variables
ENABLE_CUDA = r"(?i:project|enable_language)\s*\([^)]*\b(?-i:CUDA)\b"  # as a language of CMake
IMPORT_OF_TORCH = re.compile(r"(?m)^(from|import) torch\b")  # outside any function
_STRING = r"""["]{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\\n"""
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_LONE_FLAG = re.compile(r"""\.append\(["']-gencode["']\)\s*$""")
# In the shell, an assignment of an array or a string may span lines.
_ARRAY = r"\w=\((?:(?<=\s)#.*\n|(?<=\S)#|\([^()]*\)|[^()#])*\)"
_LONG_STRING = r'\w="(?:\\[\s\S]|[^"\\])*"'
_SHELL_STATEMENT = re.compile(rf"(?:{_ARRAY}|{_LONG_STRING}|{_STRING}|(?<!\S)#.*|.)*\n?")
_CODE = re.compile(r"(?s)[ \t]*[^\s#].*")


def dialect_of(path: str) -> Dialect:
    name = posixpath.basename(path)
    if name == "CMakeLists.txt" or name.endswith(".cmake"):
        return "cmake"
    if name.endswith(".py"):
        return "python"
    if name == "meson.build":
        return "meson"
    return "make" if is_makefile(path) or re.match(r"(?i)make(file)?\.(?!sh)", name) else "shell"


def build_paths(files: EditedFiles, reached: Sequence[BuildFile], folder: str = ".") -> list[str]:
    """Return the project's files that a build in `folder` may read, the likeliest first."""
    known = set(files.paths)
    paths = [each.path for each in reached if each.path in known]
    commands = "\n".join(line for each in reached for line in each.lines)
    words = re.findall(r"[\w./-]+", commands.replace(f"{WORK}/", ""))
    named = {posixpath.normpath(posixpath.join(folder, each)) for each in [".", *words]} - {"."}

    def depth(path: str) -> tuple[bool, int]:
        return is_third_party(path), path.count("/")

    def named_first(path: str) -> tuple[bool, bool, int]:
        return named.isdisjoint([path, posixpath.dirname(path)]), *depth(path)

    if re.search(_PIP, commands):  # pip runs CMake or Meson only if the package names them
        packaging = files.named(r"setup\.py|pyproject\.toml")
        own = (each for each in packaging if not is_third_party(each))
        commands += "\n".join(code_of(files.text(each)) for each in own)
    for tool, names in _FILES_BY_TOOL.items():
        if re.search(tool, commands):
            paths += sorted(files.named(names), key=named_first if tool == _PIP else depth)
    return list(dict.fromkeys(paths))


def statements(text: str, dialect: Dialect) -> Iterator[re.Match[str]]:
    """Yield whole statements, each with the lines that continue it. Comments are left out."""
    if dialect in ("python", "meson"):
        return _bracketed_lines(text)
    if dialect == "shell":
        return (each for each in _SHELL_STATEMENT.finditer(text) if _CODE.match(each[0]))
    return cmake_commands(text) if dialect == "cmake" else logical_lines(text)


def _bracketed_lines(text: str) -> Iterator[re.Match[str]]:
    start = depth = 0
    for token in re.finditer(rf"{_STRING}|#.*|[][(){{}}\n]|\Z", text):
        depth += _NESTING.get(token[0], 0)
        # A flag and its value that are appended one after the other count as one statement.
        is_an_end = token[0] in ("\n", "") and depth <= 0
        if is_an_end and not _LONE_FLAG.search(text, start, token.start()):
            yield from filter(None, [_CODE.match(text, start, token.end())])
            start = token.end()


def parsed_python(text: str) -> ast.Module | None:
    try:
        return ast.parse(text.encode(AS_BYTES))
    except (SyntaxError, ValueError):
        return None


def is_well_formed(text: str, dialect: Dialect) -> bool:
    """Tell whether an edited file is worth a try. Only Python's syntax can be checked."""
    return dialect != "python" or parsed_python(text) is not None


def code_of(text: str) -> str:
    """Return a build file with spaces in place of its comments, so that all offsets stay."""
    parts = rf"{_STRING}|((?<![^\s,)])#.*)"
    return re.sub(parts, lambda part: " " * len(part[0]) if part[1] else part[0], text)


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
