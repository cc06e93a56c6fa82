"""Remedies for what a build takes for granted about its author's machine.

Each is offered only when a build has failed with the signs of it, as a patch of its build files.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cudabox.knowledge.gpus import architectures
from cudabox.mend.architectures import Wanted, retargeted_file
from cudabox.mend.edits import Edit, TextEdit
from cudabox.mend.patching.files import EditedFiles, FileEdit
from cudabox.mend.patching.rewrites import Rewrite, in_statements, rewritten
from cudabox.model.components import STATIC_LIBRARY
from cudabox.model.environment import CUDA_HOME
from cudabox.model.recipe import Step
from cudabox.model.versions import version_order
from cudabox.project.needs import TOOLKIT_VARIABLE

# The oldest GPU that every CUDA from 12 on builds for, and the first such CUDA.
_USUAL_ARCHITECTURE = 75
_OLDEST_USUAL_CUDA = "12.0"

_OTHER_TOOLKIT = (
    r"(?:(?<![\w)}./@-])|(?<=-[IL]))/(?:usr/local|usr/lib|opt|apps?|sw|cm|software|Developer)"
    r"(?:/[\w.+-]+)*?/(?i:cuda)(?:[-_]?\d[\d.]*)?(?:/\d[\d.]*)?(?![\w.-])"
)
# Where a build only asks about a path: in the shell, make, CMake and Python.
_QUESTION = re.compile(
    r"(?<![^\s@(;!])\[\[? [^]\n]* \]|\btest +(! +)?(-\w +\S+|\S+ +!?==? +\S+)"
    r"|\b(if|elif) +(! +)?(which|type|hash|ls|command -v) [^;&|\n]*"
    r"|\b(which|type|hash|ls|command -v) [^;&|\n]*(?<!2)> */dev/null"
    r"|\$[({]wildcard [^*)}\n]*[)}]|\bifn?eq\b.*"
    r"|\b(EXISTS|IS_DIRECTORY|STREQUAL|MATCHES)\s+[^\s)]+"
    r"|\b(exists|isdir|isfile|is_dir|access)\([^)\n]*|\([^()\n]*\)\.(exists|is_dir|is_file)\(\)"
)
# In the words of ld, the assembler, gcc and nvcc.
_NO_FOLDER = re.compile(
    r"(?:(?:not open|opening) (?:output|dependency) file|can't create) '?(?!/)([\w./+-]+)/[\w.+-]+"
)
_DEFINED = re.compile(r"\s*(?:(?i:set)\s*\(\s*(\w+)\s|(\w+)\s*[:?]?=)")


@dataclass(frozen=True)
class _Habit:
    why: str
    sign: str  # a pattern for the log of a build that it has broken
    rewrite: Rewrite


def _substituting(*pairs: tuple[str, str]) -> Rewrite:
    def change(statement: str) -> str:
        for pattern, new in pairs:
            statement = re.sub(pattern, new, statement)
        return statement

    return lambda text, dialect: in_statements(text, dialect, change)


def _moving(*pairs: tuple[str, str]) -> Rewrite:
    """Substitute paths where they are used. What a build only tests for must keep its answer."""

    def change(text: str, statement: str) -> str:
        if _is_only_tested(statement, text):
            return statement
        for pattern, new in pairs:
            statement = re.sub(pattern, partial(_unless_tested, new), statement)
        return statement

    return lambda text, dialect: in_statements(text, dialect, partial(change, text))


def _unless_tested(new: str, path: re.Match[str]) -> str:
    is_tested = any(e.start() < path.end() <= e.end() for e in _QUESTION.finditer(path.string))
    return path[0] if is_tested else path.expand(new)


def _is_only_tested(statement: str, text: str) -> bool:
    """Whether the statement sets a variable that the text tests, and uses for nothing else."""
    found = _DEFINED.match(statement)
    name = found and (found[1] or found[2])
    if not name or re.fullmatch(rf"{TOOLKIT_VARIABLE}|NVCC|CC|CXX", name):  # others read these
        return False
    others = text.replace(statement, "")
    word = re.compile(rf"\b{name}\b")
    return bool(word.search(others)) and not word.search(_QUESTION.sub("", others))


def _habits(cuda: str) -> list[_Habit]:
    here = version_order(_OLDEST_USUAL_CUDA)
    last_toolkits = {number: each.last for number, each in architectures().items() if each.last}
    gone = "|".join(str(n) for n, last in last_toolkits.items() if version_order(last) < here)
    usual = Wanted("known", cuda, oldest_substitute=_USUAL_ARCHITECTURE)
    return [
        _Habit(
            f"the toolkit is at {CUDA_HOME}",
            r"(?i)(nvcc|cuda)\b.*(not? found|no such file|not a full path|not exist)"
            r"|(cannot|could not) find.*(cuda|nvcc|-lcu)|cu\w+\.h: no such|specify cuda_toolkit",
            _moving(
                (_OTHER_TOOLKIT, CUDA_HOME),
                (r"(^\s*@?|=\s*|_COMPILER\s+.?)/usr(/local)?/bin/nvcc", rf"\1{CUDA_HOME}/bin/nvcc"),
                (
                    r"(?<![\w)}./-])/(?!usr/(local/)?bin)[\w./+-]+/bin/nvcc\b",
                    f"{CUDA_HOME}/bin/nvcc",
                ),
                (rf"^(\s*{TOOLKIT_VARIABLE}\s*[:?]?=\s*)[/~]\S*", rf"\1{CUDA_HOME}"),
            ),
        ),
        _Habit(
            "the matrix chooses the compiler, so the build must not name a version of it",
            r"(?i)(gcc|g\+\+)-?\d[\d.]*\W*(\s*(command )?not found|no such file|is not a full path)"
            r"|set in environment variable C",
            _moving((r"(?:(?<![\w)}])/[\w./+-]*/)?\b(gcc|g\+\+)-?\d[\d.]*(?![\w/.-])", r"\1")),
        ),
        _Habit(
            "from gcc 7 on, -dumpversion may print the major version alone",
            r"list index: \d out of range",
            _substituting((r"(?<!-dumpfullversion )-dumpversion", r"-dumpfullversion \g<0>")),
        ),
        _Habit(
            "cudabox's slim toolkits lack the static library, so this links the shared one",
            rf"(cannot find -l|CUDA::|CUDA_){STATIC_LIBRARY}"
            rf"|{STATIC_LIBRARY}\.a(: No such file|\W, needed by)",
            _substituting(
                (rf"\blib{STATIC_LIBRARY}\.a\b", r"lib\1.so"),
                (rf"(-l|\bCUDA_|\b){STATIC_LIBRARY}(?=\b|_LIB)", r"\1\2"),
            ),
        ),
        _Habit(
            "pkg-config knows OpenCV 4 as opencv4",
            r"Package '?opencv'?,? .*not found",
            _substituting((r"(pkg-config(?: +[\w-]+)*? +opencv)(?![\w-])", r"\g<1>4")),
        ),
        _Habit(
            "a build has no GPU to ask nvidia-smi about",
            r"nvidia-smi\W.*(not found|[Nn]o such file)|'(sm|compute)_'",
            _substituting(
                (
                    r"nvidia-smi(?=.*compute_cap.*noheader)( +(--?[a-z][\w=,-]*|\d+))+",
                    f"echo {_USUAL_ARCHITECTURE / 10}",
                )
            ),
        ),
        _Habit(
            "a build has no GPU for PyTorch to find",
            r"(?i)NVIDIA driver|no CUDA GPUs|cuda.{0,30}(not|un) ?availab|compiled no CUDA",
            _substituting(
                (r"torch\.cuda\.is_available\(\)", "True"),
                (r"torch\.cuda\.get_device_capability\([^()]*(\(\))?\)", "(8, 0)"),
            ),
        ),
        _Habit(
            "`native` takes a GPU, and a build has none",
            r"(?i)native\W.{0,40}\s+(no|valid)\s+GPU|[Uu]nsupported gpu architecture '\w*native",
            partial(retargeted_file, replace(usual, refused="native")),
        ),
        _Habit(
            f"no CUDA from {_OLDEST_USUAL_CUDA} on builds for such old GPUs",
            rf"(?i)(unsupported|value|unknown).{{0,30}}(sm|compute)_(1[0-3]|{gone})\b",
            partial(retargeted_file, usual),
        ),
        _Habit(
            "the code was written for GPUs before sm_60",
            r"without '\.sync'|\"__(shfl\w*|any|all|ballot)\" is undefined"
            r"|atomicAdd\(double ?\*, double\)\" has already been defined",
            partial(retargeted_file, Wanted("<60", cuda)),
        ),
    ]


def adaptations(
    log: str, files: EditedFiles, paths: Sequence[str], steps: Sequence[Step], cuda: str
) -> Iterator[tuple[tuple[Edit, ...], str]]:
    """Yield the edits that this failure calls for, each with its reason.

    `paths` are the build's files, and `steps` the recipe's steps as they stand.
    """
    for habit in (each for each in _habits(cuda) if re.search(each.sign, log)):
        commands = tuple(
            TextEdit(None, (step.name,), "set", new)
            for step in steps
            if (new := habit.rewrite(step.run, "shell")) != step.run
        )
        if rewritten(paths, habit.rewrite, files) != {path: files.text(path) for path in paths}:
            patch = FileEdit(habit.why, partial(rewritten, paths, habit.rewrite))
            yield (*commands, patch), habit.why
        elif commands:
            yield commands, habit.why
    folders = " ".join(f"./{each}" for each in dict.fromkeys(_NO_FOLDER.findall(log)))
    for step in (each for each in steps if folders and each.name == "build"):
        making = TextEdit(None, (step.name,), "set", f"mkdir -p {folders}\n{step.run}")
        yield (making,), "the build writes into a folder that git does not keep"
