"""Remedies for what a build takes for granted about its author's machine.

Each is offered only when a build has failed with the signs of it: as variables for make where those
can say all of the change, and as a patch.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from cudabox.knowledge.gpus import architectures
from cudabox.mend.architectures import Wanted
from cudabox.mend.edits import Edit, TextEdit
from cudabox.mend.patching.dialects import Dialect, dialect_of, statements
from cudabox.mend.patching.files import EditedFiles, FileEdit
from cudabox.mend.patching.rewrites import Rewrite, in_statements, retargeted_file, rewritten
from cudabox.model.environment import CUDA_HOME
from cudabox.model.recipe import Step
from cudabox.model.versions import version_order
from cudabox.project.adapt import TOOLKIT_VARIABLE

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
_DEFINED = re.compile(r"\s*(?:(?i:set)\s*\(\s*(\w+)\s|(\w+)\s*[:?]?=)")
_ASSIGNMENT = re.compile(r"(?s) *(?:export\s+)?(override\s+)?(\w+)\s*([:?+!]?=)([^#]*).*")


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
            partial(retargeted_file, usual, "native"),
        ),
        _Habit(
            f"no CUDA from {_OLDEST_USUAL_CUDA} on builds for such old GPUs",
            rf"(?i)(unsupported|value|unknown).{{0,30}}(sm|compute)_(1[0-3]|{gone})\b",
            partial(retargeted_file, usual, ""),
        ),
        _Habit(
            "the code was written for GPUs before sm_60",
            r"without '\.sync'|\"__(shfl\w*|any|all|ballot)\" is undefined"
            r"|atomicAdd\(double ?\*, double\)\" has already been defined",
            partial(retargeted_file, Wanted("<60", cuda), ""),
        ),
    ]


def adaptations(
    log: str, files: EditedFiles, paths: Sequence[str], steps: Sequence[Step], cuda: str
) -> Iterator[tuple[tuple[Edit, ...], str]]:
    """Yield the edits that this failure calls for, each with its reason.

    `paths` are the build's files, and `steps` the recipe's steps as they stand.
    """
    habits = _habits(cuda)
    names = tuple(step.name for step in steps if not step.gpu or "make" in step.run)
    for habit in (each for each in habits if re.search(each.sign, log)):
        commands = tuple(
            TextEdit(None, (step.name,), "set", new)
            for step in steps
            if (new := habit.rewrite(step.run, "shell")) != step.run
        )
        before = {path: files.text(path) for path in paths}
        after = rewritten(paths, habit.rewrite, files)
        if after == before:
            yield from [(commands, habit.why)] if commands else []
            continue
        variables = _as_make_variables(before, after)
        # A variable hides the makefile's own line from every later patch.
        others = [each.rewrite for each in habits[:-1] if each is not habit]
        lines = [f"{name} = {value}\n" for name, value in variables.items()]
        if variables and all(other(line, "make") == line for other in others for line in lines):
            settings = (
                TextEdit(name, names, "set", value, through_make=True)
                for name, value in variables.items()
            )
            yield (*commands, *settings), habit.why
        yield (*commands, FileEdit(habit.why, partial(rewritten, paths, habit.rewrite))), habit.why


def _as_make_variables(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """Return the values that do on make's command line what this change of files does, if any."""
    (old, old_rest), (new, new_rest) = _assignments(before), _assignments(after)
    if old_rest != new_rest or old.keys() != new.keys():
        return {}
    variables = {}
    for name in (each for each in new if new[each] != old[each]):
        value, *others = set(new[name])
        # A rule may give it a value of its own, and references are unreadable once escaped.
        is_set_elsewhere = any(re.search(rf"\b{name}\s*[:?+]?=", each) for each in new_rest)
        if others or value is None or "$" in value or is_set_elsewhere:
            return {}
        variables[name] = value
    return variables


def _assignments(texts: Mapping[str, str]) -> tuple[dict[str, list[str | None]], list[str]]:
    """Return the values that makefiles give each variable, and all else that the files say.

    None stands for an assignment that the command line cannot replace, such as one that appends.
    """
    values: dict[str, list[str | None]] = {}
    rest = []
    for path, text in texts.items():
        dialect: Dialect = dialect_of(path)
        for statement in (each[0] for each in statements(text, dialect)):
            found = _ASSIGNMENT.fullmatch(statement) if dialect == "make" else None
            is_plain = found and not found[1] and found[3] in ("=", ":=", "?=")
            if found:
                value = " ".join(found[4].replace("\\\n", " ").split())
                values.setdefault(found[2], []).append(value if is_plain else None)
            if not is_plain:
                rest.append(statement)
    return values, rest
