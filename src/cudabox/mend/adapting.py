"""For `init` and `repro`: patch what a build assumes about its author's machine.

One example is a hard-coded /opt/cuda-9.0. A patch is offered only if the log shows its symptom.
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

# The oldest GPU that every CUDA from 12 on supports, and the first of those toolkits.
_USUAL_ARCHITECTURE = 75
_OLDEST_USUAL_CUDA = "12.0"

_TOOLKIT_PATH = (  # such as /usr/local/cuda-9.0 or /apps/cuda/11.2
    r"(?:(?<![\w)}./@-])|(?<=-[IL]))/(?:usr/local|usr/lib|opt|apps?|sw|cm|software|Developer)"
    r"(?:/[\w.+-]+)*?/(?i:cuda)(?:[-_]?\d[\d.]*)?(?:/\d[\d.]*)?(?![\w.-])"
)
# Code that only tests a path: `[ -d X ]`, `which X`, `$(wildcard X)`, `EXISTS X`, `isdir(X)`.
_PATH_TEST = re.compile(
    r"(?<![^\s@(;!])\[\[? [^]\n]* \]|\btest +(! +)?(-\w +\S+|\S+ +!?==? +\S+)"
    r"|\b(if|elif) +(! +)?(which|type|hash|ls|command -v) [^;&|\n]*"
    r"|\b(which|type|hash|ls|command -v) [^;&|\n]*(?<!2)> */dev/null"
    r"|\$[({]wildcard [^*)}\n]*[)}]|\bifn?eq\b.*"
    r"|\b(EXISTS|IS_DIRECTORY|STREQUAL|MATCHES)\s+[^\s)]+"
    r"|\b(exists|isdir|isfile|is_dir|access)\([^)\n]*|\([^()\n]*\)\.(exists|is_dir|is_file)\(\)"
)
# How ld, the assembler, gcc and nvcc report that an output's folder does not exist.
_MISSING_FOLDER = re.compile(
    r"(?:(?:not open|opening) (?:output|dependency) file|can't create) '?(?!/)([\w./+-]+)/[\w.+-]+"
)
_ASSIGNMENT = re.compile(r"\s*(?:(?i:set)\s*\(\s*(\w+)\s|(\w+)\s*[:?]?=)")  # `set(X ` or `X =`


@dataclass(frozen=True)
class _Assumption:
    why: str
    symptom: str  # a regex for the log of a build that the assumption has broken
    rewrite: Rewrite


def _substituting(*pairs: tuple[str, str]) -> Rewrite:
    def change(statement: str) -> str:
        for pattern, new in pairs:
            statement = re.sub(pattern, new, statement)
        return statement

    return partial(in_statements, change=change)


def _moving(*pairs: tuple[str, str]) -> Rewrite:
    """Substitute paths where they are used, but not where they are only tested for."""

    def change(text: str, statement: str) -> str:
        if _sets_a_tested_variable(statement, text):
            return statement
        for pattern, new in pairs:
            statement = re.sub(pattern, partial(_unless_tested, new), statement)
        return statement

    return lambda text, dialect: in_statements(text, dialect, partial(change, text))


def _unless_tested(new: str, path: re.Match[str]) -> str:
    is_tested = any(e.start() < path.end() <= e.end() for e in _PATH_TEST.finditer(path.string))
    return path[0] if is_tested else path.expand(new)


def _sets_a_tested_variable(statement: str, text: str) -> bool:
    """Whether the statement sets a variable that the file tests, and uses for nothing else."""
    found = _ASSIGNMENT.match(statement)
    name = found and (found[1] or found[2])
    if not name or re.fullmatch(rf"{TOOLKIT_VARIABLE}|NVCC|CC|CXX", name):
        return False  # tools and other files read those variables
    others = text.replace(statement, "")
    word = re.compile(rf"\b{name}\b")
    return bool(word.search(others)) and not word.search(_PATH_TEST.sub("", others))


def _assumptions(cuda: str) -> list[_Assumption]:
    oldest = version_order(_OLDEST_USUAL_CUDA)
    last_toolkits = {number: each.last for number, each in architectures().items() if each.last}
    retired = "|".join(str(n) for n, last in last_toolkits.items() if version_order(last) < oldest)
    usual = Wanted("known", cuda, oldest_substitute=_USUAL_ARCHITECTURE)
    return [
        _Assumption(
            f"the toolkit is at {CUDA_HOME}",
            r"(?i)(nvcc|cuda)\b.*(not? found|no such file|not a full path|not exist)"
            r"|(cannot|could not) find.*(cuda|nvcc|-lcu)|cu\w+\.h: no such|specify cuda_toolkit",
            _moving(
                (_TOOLKIT_PATH, CUDA_HOME),
                (r"(^\s*@?|=\s*|_COMPILER\s+.?)/usr(/local)?/bin/nvcc", rf"\1{CUDA_HOME}/bin/nvcc"),
                (
                    r"(?<![\w)}./-])/(?!usr/(local/)?bin)[\w./+-]+/bin/nvcc\b",
                    f"{CUDA_HOME}/bin/nvcc",
                ),
                (rf"^(\s*{TOOLKIT_VARIABLE}\s*[:?]?=\s*)[/~]\S*", rf"\1{CUDA_HOME}"),
            ),
        ),
        _Assumption(
            "the matrix chooses the compiler, so the build must not name a version of it",
            r"(?i)(gcc|g\+\+)-?\d[\d.]*\W*(\s*(command )?not found|no such file|is not a full path)"
            r"|set in environment variable C",
            _moving((r"(?:(?<![\w)}])/[\w./+-]*/)?\b(gcc|g\+\+)-?\d[\d.]*(?![\w/.-])", r"\1")),
        ),
        _Assumption(
            "from gcc 7 on, -dumpversion may print the major version alone",
            r"list index: \d out of range",
            _substituting((r"(?<!-dumpfullversion )-dumpversion", r"-dumpfullversion \g<0>")),
        ),
        _Assumption(
            "cudabox's slim toolkits lack the static library, so this links the shared one",
            rf"(cannot find -l|CUDA::|CUDA_){STATIC_LIBRARY}"
            rf"|{STATIC_LIBRARY}\.a(: No such file|\W, needed by)",
            _substituting(
                (rf"\blib{STATIC_LIBRARY}\.a\b", r"lib\1.so"),
                (rf"(-l|\bCUDA_|\b){STATIC_LIBRARY}(?=\b|_LIB)", r"\1\2"),
            ),
        ),
        _Assumption(
            "pkg-config knows OpenCV 4 as opencv4",
            r"Package '?opencv'?,? .*not found",
            _substituting((r"(pkg-config(?: +[\w-]+)*? +opencv)(?![\w-])", r"\g<1>4")),
        ),
        _Assumption(
            "a build has no GPU to ask nvidia-smi about",
            r"nvidia-smi\W.*(not found|[Nn]o such file)|'(sm|compute)_'",
            _substituting(
                (
                    r"nvidia-smi(?=.*compute_cap.*noheader)( +(--?[a-z][\w=,-]*|\d+))+",
                    f"echo {_USUAL_ARCHITECTURE / 10}",
                )
            ),
        ),
        _Assumption(
            "a build has no GPU for PyTorch to find",
            r"(?i)NVIDIA driver|no CUDA GPUs|cuda.{0,30}(not|un) ?availab|compiled no CUDA",
            _substituting(
                (r"torch\.cuda\.is_available\(\)", "True"),
                (r"torch\.cuda\.get_device_capability\([^()]*(\(\))?\)", "(8, 0)"),
            ),
        ),
        _Assumption(
            "`native` takes a GPU, and a build has none",
            r"(?i)native\W.{0,40}\s+(no|valid)\s+GPU|[Uu]nsupported gpu architecture '\w*native",
            partial(retargeted_file, replace(usual, refused="native")),
        ),
        _Assumption(
            f"no CUDA from {_OLDEST_USUAL_CUDA} on builds for such old GPUs",
            rf"(?i)(unsupported|value|unknown).{{0,30}}(sm|compute)_(1[0-3]|{retired})\b",
            partial(retargeted_file, usual),
        ),
        _Assumption(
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

    `paths` are the build's files, and `steps` the recipe's steps with the edits so far.
    """
    for assumption in (each for each in _assumptions(cuda) if re.search(each.symptom, log)):
        why, rewrite = assumption.why, assumption.rewrite
        commands = tuple(
            TextEdit(None, (step.name,), "set", new)
            for step in steps
            if (new := rewrite(step.run, "shell")) != step.run
        )
        if rewritten(paths, rewrite, files) != {path: files.text(path) for path in paths}:
            yield (*commands, FileEdit(why, partial(rewritten, paths, rewrite))), why
        elif commands:
            yield commands, why
    folders = " ".join(f"./{each}" for each in dict.fromkeys(_MISSING_FOLDER.findall(log)))
    for step in steps:
        if folders and step.name == "build":
            mkdir = TextEdit(None, (step.name,), "set", f"mkdir -p {folders}\n{step.run}")
            yield (mkdir,), "the build writes into a folder that git does not keep"
