"""Find the variables and shell commands in a free-text bug report. Nothing is run.

The hard part is telling the commands that the reporter typed from those that a build tool echoed,
and from advice. Prompts, the neighbouring lines and the wording of a sentence are the evidence.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from cudabox.model.environment import CUDA_HOME, SYSTEM_PATH
from cudabox.reproduce.bug_report import Command, Variable
from cudabox.reproduce.reading.speakers import PostedLine

# Where a command is from. "either" is a compiler's line with no prompt: typed, or echoed by a tool.
Author = Literal["person", "sentence", "tool", "either"]

# The variables that affect a CUDA build. Others may be secrets, and would clutter the recipe.
_RELEVANT = re.compile(
    r"(?!.*(TOKEN|SECRET|PASSW|KEY))((DY)?LD_LIBRARY_PATH|LD_RUN_PATH|LIBRARY_PATH|PATH|CPATH|CC|CXX"
    r"|C(PLUS)?_INCLUDE_PATH|LDLIBS|LIBS|\w*FLAGS|(\w+_)?CUDA(?!_VERSION)\w+|NVCC\w*|CMAKE_\w+"
    r"|PKG_CONFIG_PATH|FORCE_CUDA|MAX_JOBS)"
)
_PROMPT = re.compile(  # such as "(env) user@host:~/src$ ", "$ " or a notebook's "!"
    r"(?:\([\w.-]+\) )?(?:\[[^\]]*@[^\]]*\] ?[$#]|[\w.-]+@[\w.-]+[: ][^$#%]{0,200}[$#%]"
    r"|[~/]\S*[$#]|\S*/\S*\$(?= ))\s*|(?:\([\w.-]+\) )?[$%\u276f] |[!$](?=[a-z.])"
    r"|~(?=[a-z]+ )|%(?=cd )|(?:\([\w.-]+\) )?\u279c +\S+ (?:git:\(\S+\) )?(?:\u2717 )?"
)
_VALUE = r"""(?:"[^"]*"|'[^']*'|\$\([^()]*\)|<[\w ]+>|\$(?!\()|[^\s"'`$<>])*"""
_ASSIGNMENT = re.compile(rf"(?<![\w$-])(?P<name>[A-Z][A-Z0-9_]*)=(?P<value>{_VALUE})")
_REFERENCE = re.compile(  # $NAME, ${NAME}, ${NAME:-default} or ${NAME:+alternative}
    r"\$(?:(?P<bare>\w+)|\{(?P<name>\w+)(?:(?P<operator>:[-+])(?P<word>(?:[^{}]|\{\w+\})*))?\})"
)
_DEFAULTS = {"PATH": f"{CUDA_HOME}/bin:{SYSTEM_PATH}", "CUDA_HOME": CUDA_HOME, "HOME": "~"}
_LONGEST_VALUE = 8000

_COMPILER = re.compile(
    r"(?:[\w.]+-)*(nvcc|gcc|g\+\+|cc|c\+\+|clang\+*|gfortran|mpi(cc|cxx|c\+\+|f90))(-\d+)?"
    r"|mex(cuda)?|mkoctfile"
)
_SETUP_PY = (
    r"python[\d.]* +setup\.py(?: +(?:(?:build(?:_ext)?|develop|install|bdist_wheel)\b|-\S*\w))+"
)
BUILD_SCRIPT = r"python[\d.]* +([\w.-]+/)*(build|compile|configure|install)\w*\.py"
# Any script may build an extension, when it first imports it.
_RUNS_A_SCRIPT = r"python[\d.]* +(?!setup\.py)[\w./-]+\.py\b"
_USUAL_GOALS = "all|install|test|check|clean"
_BUILDER = re.compile(  # a command that builds or runs something, and is no English sentence
    rf"(g?make|ninja|ctest|autoreconf)( +((?=\S*[-=/.$_])\S+|\d+|{_USUAL_GOALS}))*$"
    r"|g?make +[\w-]+( +(\S+=\S*|-\S+))*$|cmake +(?!-E |--version)[-.\"/$~]|meson +(setup|compile)"
    r"|(ba)?sh +\S+\.sh|\.\.?/[\w./-]*[\w-](?<!\.cu)(?<!\.cpp)(?<!\.h)( |$)"
    rf"|{_SETUP_PY}( +\S*[-=./]\S*)*$|(python3? -m |uv )?pip3? install +\S|cargo +(build|run|test)"
    rf"|{BUILD_SCRIPT}( +\w+)?( +-\S+( +[^\s-]\S*)?)*$"
    rf"|{_RUNS_A_SCRIPT}( +-\S+( +\w+)?| +\w*[./=]\S+)*$"
)
# Before a colon, a word that is no usual goal says what follows, as in "make error:".
_LABELS_OUTPUT = re.compile(rf"g?make +(?!({_USUAL_GOALS}):)[a-z]+:")
_PREPARATION = re.compile(r"(?:(?:cd|mkdir(?: -p)?|rm -rf?) +[\w./~*-]+ *(?:&&|;|$) *)+")
_RUNS_OTHERS = re.compile(r"\b(g?make|ninja|cmake|meson|pip3?|cargo)\b|\.(sh|py)\b")
_IN_A_SENTENCE = re.compile(  # a command: quoted, after "run", or plain from its shape
    r"""`+([^`]+)`|\b(?:run|ran|running|command):? (?:(?P<make>make)\b(?! sure| -j| \w+=)"""
    r"""|'([^']+)'|"([^"]+)\")"""
    r"|(?P<unquoted>(?:python3? -m )?pip3? install(?: +(?:-\S+|\S*[./_-]\S*|\w+$))+"
    rf"|{_SETUP_PY}|\b(?:ba)?sh +[\w./-]+\.sh\b|(?<!\S)\./(?:[\w/-]+\.sh|configure)\b(?!:)"
    r"|(?<![\w/])(?:cmake(?: +(?:-D ?\w+=\S+|-[BS] ?\S+|\.\.))+|make(?: +(?:-j ?\d*|\w+=\S+))+)"
    rf"|\b{_RUNS_A_SCRIPT}(?: +--?\w[\w=-]*(?: +\w*[./\d][\w./-]*)?)*)"
    r"""|(?<!\S)(?:\*\*?|_|["\u201c(])(\w[^*"\u201d()]*? [^*"\u201d()]*?)[*_"\u201d)](?!\w)"""
    r"""|(?<!\S)['"\u2018\u201c](?P<quoted>(?:c?make|nvcc|\./)[^'"\u2019\u201d]*)['"\u2019\u201d]"""
)
_ADVICE = re.compile(
    r"(?i)\b(please|try|should|you|your|consider|hint|note|tip|instead|re-?run|readme|docs?|if"
    r"|for (more|details|help)|to (?!repro)(en|dis)able|to (fix|see|get|use|list|skip|silence))\b"
)
_REPORTER_RAN_IT = re.compile(
    r"(?i)\b(I|we)('ve|'m| \w+){0,3} (run|ran|running|type|typed|use|used|do|did)\b"
    r"|\b(I|we) (try|tried)\b|\breproduc"
)
# After a bare `make`, other words than these may be targets or options, which would be lost.
_SENTENCE_GOES_ON = re.compile(r"\W*$|[,.:;)]| (and|but|it|I|in|on|then|gives|fails|results)\b")
_OUTPUT = re.compile(
    r"\S+(:\d+|\(\d+\))?: |nvcc +(fatal|warning|error)|\s*(Running command|\u00d7|Using pip) "
)
_FORMS_LABEL = re.compile(r"^(?!Error|Warning|Usage|Exception)[A-Z][a-z]+: ")
_CHANGES_NO_BUILD = re.compile(
    r"(ls|ll|cat|echo|pwd|which|whereis|uname|nvidia-smi|lsb_release|printenv|env|export|cd|clear"
    r"|git (clone|log|status|submodule)|\S+ (--version|-[vV]))\b[^>]*$"
)
_FETCHES = re.compile(r"^(git (clone|submodule) [^&;]*(&&|;) *)+")
_ENTERS_A_FOLDER = re.compile(r"g?make\[\d+\]: [^*]*\W/")  # in any language
_NINJAS_STEP = re.compile(r"^\[\d+/\d+\] ")


def without_prompt(text: str) -> tuple[str, bool]:
    text = text.strip()
    prompt = _PROMPT.match(text)
    return (text[prompt.end() :], True) if prompt else (text, False)


def read_variables(lines: Sequence[PostedLine]) -> Iterator[Variable]:
    known: dict[str, str] = {}
    echoed = previous = None
    for entry in lines:
        text = without_prompt(entry.line.text)[0]
        origin = {"reply": "a reply", "solution": "the solution"}.get(entry.voice)
        # nvcc -v lists its own variables after "#$", and CMake may wrap the line right there.
        assignments = [] if previous == "#$" else _assignments(text, echoed)
        for name, value, kind in assignments:
            is_advised = kind == "prose" and (re.fullmatch("[A-Z]", value) or _is_advice(text))
            is_in_force = entry.voice == "reporter" and not is_advised
            if is_in_force:
                value = known[name] = _expanded(value, known)[:_LONGEST_VALUE]
            if _RELEVANT.fullmatch(name):
                yield Variable(name, value, entry.number, origin or kind, is_in_force)
        echo = re.fullmatch(r'echo "?\$\{?(\w+)\}?"?|printenv (\w+)', text)
        echoed, previous = (echo[1] or echo[2]) if echo else None, text


def _assignments(text: str, echoed: str | None) -> Iterator[tuple[str, str, str]]:
    """Yield name, value and origin. `echoed` is the variable that the line above echoed."""
    if echoed and re.fullmatch(r":?[/~-][^\n]*", text):
        yield echoed, text, "the output of echo"
    elif text.startswith("#") or is_compiler_line(text):
        return  # these are nvcc's own variables under -v, or macros
    elif listed := re.fullmatch(r"""([A-Z][A-Z0-9_]*)(?:=| *: +(?=[/:]))([^"'`]*)""", text):
        name, value = listed.groups()
        first, _, rest = value.partition(" ")
        if _BUILDER.match(rest) or _ASSIGNMENT.match(rest) or is_compiler_line(rest):
            yield from _inline(text)
        else:
            yield name, value if name.endswith(("FLAGS", "LIBS")) else first, "a list of variables"
    elif text.startswith("export ") or not _is_command(text):  # a command keeps its own
        yield from _inline(text)


def _inline(text: str) -> Iterator[tuple[str, str, str]]:
    for match in _ASSIGNMENT.finditer(text):
        is_export = text[: match.start()].rstrip().endswith(("export", "ENV", "declare -x"))
        value = match["value"] if is_export else re.sub(r"(?<=[^\s.])[.,;)]$", "", match["value"])
        if value:
            value = re.sub(r"""["'\u201c\u201d]""", "", value.rstrip(";"))
            yield match["name"], value, "an export line" if is_export else "prose"


def _expanded(value: str, known: Mapping[str, str]) -> str:
    def replace(match: re.Match[str]) -> str:
        name = match["bare"] or match["name"]
        text = known.get(name, _DEFAULTS.get(name, ""))
        if name == "ORIGIN":  # the loader expands this one
            return match[0]
        if match["operator"] == ":+":
            return _expanded(match["word"], known) if text else ""
        return text or (_expanded(match["word"], known) if match["operator"] else "")

    expanded = _REFERENCE.sub(replace, value)
    return expanded.strip(":") if expanded != value else value


def _main_command(text: str) -> str:
    """Return a line without what only prepares for its command, such as `cd` and variables."""
    rest = text[found.end() :] if (found := _PREPARATION.match(text)) else text
    return re.sub(rf"^(?:(?:sudo|time|env|export|&&|[A-Z][A-Z0-9_]*={_VALUE}) +)+", "", rest)


def is_compiler_line(text: str) -> bool:
    program, *words = _main_command(text).split() or [""]
    has_file = any(re.search(r"\.(cu|c|cc|cpp|cxx|o|ptx)\"?$", word) for word in words)
    has_words = re.search(r"(?: [a-z]{2,}){3} ", text)
    return bool(_COMPILER.fullmatch(posixpath.basename(program))) and has_file and not has_words


def _is_command(text: str) -> bool:
    main = _main_command(text)
    first = re.split(r"&&|;|\||2>&1", main)[0].rstrip()
    is_known = _PREPARATION.fullmatch(text) or _BUILDER.match(first) or is_compiler_line(text)
    return bool(is_known) and not _OUTPUT.match(main)


def read_commands(lines: Sequence[PostedLine]) -> Iterator[tuple[Command, Author]]:
    """Yield each command in the reporter's posts, and who wrote it."""
    posted = list(_joined([each for each in lines if each.voice == "reporter"]))
    running = None  # the block in which a command that was typed at a prompt is printing
    printing = None  # the block in which a line of output was last seen
    for at, (entry, line) in enumerate(posted):
        text, has_prompt = without_prompt(_NINJAS_STEP.sub("", line))
        text = _FETCHES.sub("", text)
        if has_prompt or entry.is_prose:
            running = entry.block if has_prompt and _RUNS_OTHERS.search(text) else None
        before = posted[at - 1][1] if at else ""
        after = posted[at + 1][1] if at + 1 < len(posted) else ""
        is_echoed = not has_prompt and bool(
            entry.block == running
            or _NINJAS_STEP.match(line)
            or before.startswith("FAILED: ")
            or (_ENTERS_A_FOLDER.match(after) and re.search(r" -C|cd ", text))
        )
        is_label = entry.markup == "heading" or (not has_prompt and _LABELS_OUTPUT.fullmatch(text))
        if _is_command(text := text.removesuffix(":")) and not is_label:
            author: Author = "either" if is_compiler_line(text) and not has_prompt else "person"
            # In a block of code, a person's commands come before any output.
            is_echoed |= author == "either" and entry.markup == "code" and entry.block == printing
            yield Command(_without_wrappers(text), entry.number), "tool" if is_echoed else author
            continue
        printing = entry.block if not has_prompt else printing
        if not _OUTPUT.match(_FORMS_LABEL.sub("", text)) or entry.is_prose or "`" in text:
            for each, is_advice in _commands_in_sentence(text, entry.is_prose):
                yield Command(_without_wrappers(each), entry.number, is_advice), "sentence"


def other_typed_lines(lines: Sequence[PostedLine]) -> Iterator[str]:
    """Yield what was typed at a prompt and may have changed the build, but is no command of it."""
    for _, line in _joined(lines):
        text, has_prompt = without_prompt(line)
        if has_prompt and text and not (_is_command(text) or _CHANGES_NO_BUILD.match(text)):
            yield text


def typed_commands(found: Sequence[tuple[Command, Author]], shows_a_build: bool) -> list[Command]:
    """Keep what the reporter ran. A build prints compilers' lines, and makes its own folders."""
    # A title or sentence may name the failing command early, so prefer its place in the listing.
    listed = {command.text for command, author in found if author == "person"}
    found = [each for each in found if each[1] != "sentence" or each[0].text not in listed]
    typed = [command for command, author in found if author in ("person", "sentence")]
    doubtful = [command for command, author in found if author == "either"]
    is_built = shows_a_build or any(_RUNS_OTHERS.search(e.text) and not e.is_advice for e in typed)
    if not is_built and _are_a_whole_build(doubtful):
        typed = [command for command, author in found if author != "tool"]
    if any(not each.is_advice and not _PREPARATION.fullmatch(each.text) for each in typed):
        typed = [each for each in typed if not each.is_advice]
    while typed and _PREPARATION.fullmatch(typed[-1].text):
        typed.pop()
    return list({each.text: each for each in typed}.values())


def _are_a_whole_build(commands: Sequence[Command]) -> bool:
    """Tell whether compiler lines look typed by hand, and not copied from a build tool's output.

    Signs of a tool are an object that is only compiled or only linked, a source's absolute path,
    and the run of spaces that a makefile's empty variable leaves.
    """
    text = " ".join(each.text for each in commands)
    produced = set(re.findall(r"-o +(\S+)\.o\b", text))
    linked = set(re.findall(r"(?<!\S)(?<!-o )(\S+)\.o\b", text))
    compiled = set(re.findall(r"(\w+)\.c\w*\b", text))
    is_generated = re.search(r" \"?/\S+\.(cu|c|cc|cpp)\b|\S  +-", text)
    return produced <= linked <= produced | compiled and not is_generated


def _without_wrappers(command: str) -> str:
    return re.sub(r"\b(sudo( +-E)?|time) +", "", command)


def _joined(lines: Sequence[PostedLine]) -> Iterator[tuple[PostedLine, str]]:
    """Yield each line's text, with the lines that continue it and without a list's bullet."""
    pending, first = "", None
    for entry in lines:
        text = re.sub(r"^\s*(\d+\.|[-*\u2022]) ", "", entry.line.text).strip()
        text, first = f"{pending} {text}".strip(), first if pending and first else entry
        pending = text[:-1].strip() if text.endswith("\\") and len(text) < _LONGEST_VALUE else ""
        if not pending:
            yield first, text


def _is_advice(sentence: str) -> bool:
    words = re.sub(r"`[^`]+`", "COMMAND", sentence)
    return bool(_ADVICE.search(words)) and not _REPORTER_RAN_IT.search(words)


def _commands_in_sentence(text: str, is_prose: bool) -> Iterator[tuple[str, bool]]:
    """Yield each command, and whether it may be other than what the reporter ran."""
    for match in _IN_A_SENTENCE.finditer(text):
        if match["quoted"] and not is_prose:  # programs quote the names of files and tools
            continue
        # A later sentence, such as a plea for help, says nothing of it.
        rest = re.split(r"[.?!] +[A-Z]", text[match.end() :])[0]
        is_advice = _is_advice(text[: match.end()] + rest)
        command = match[match.lastindex or 0]
        is_cut_short = match["make"] is not None and not _SENTENCE_GOES_ON.match(text, match.end())
        if match["unquoted"]:  # drop the sentence's punctuation
            command = re.sub(r"(?<=\w)[.,:;]$|(?<=\.)[,:;]$", "", command)
        if _is_command(command):
            yield command, is_advice or is_cut_short


def is_compiler(word: str) -> bool:
    return _COMPILER.fullmatch(posixpath.basename(word)) is not None
