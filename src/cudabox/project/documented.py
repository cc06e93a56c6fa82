"""Builds that a project spells out in its CI workflows, Dockerfiles, README and scripts.

These texts are a stranger's. Only the commands of a build are taken from them, word by word and
quoted anew, so that nothing in them is expanded, downloaded or installed.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator

from cudabox.project.draft import DraftStep, RecipeDraft
from cudabox.project.files import ProjectFiles, without_comments
from cudabox.project.readers.make import MAKEFILES
from cudabox.project.readers.shell import files_run_by, simple_commands, words_of

# CI's commands are known to work, and a README's are the most often out of date.
_DOCUMENTS = re.compile(
    r"(?i)(\.github/workflows/[^/]+|\.gitlab-ci|\.travis)\.ya?ml"
    r"|((docker/)?[^/]*(?:docker|container)file[^/]*)"
    r"|((readme|install|build|building|compiling)(\.(md|rst|txt|markdown))?)"
)
# A prompt, an item of a list, or the key under which YAML or a Dockerfile has a command.
_LEAD = re.compile(r"^\s*(?:[-*>$%!]\s*|\d+\.\s+|(?:run|script):\s+|RUN\s+)*")
_SETTING = re.compile(r"[A-Za-z_]\w*=.*")
_COMPILES = re.compile(
    r"g?make\b|ninja\b|cmake --build|meson compile|scons\b|(cargo|go) build|nvcc .*\.(cu|cpp|o)\b"
)
_PREPARES = re.compile(
    r"cmake -|cmake \.|meson\b|autoreconf\b|qmake\b|(g\+\+|gcc|gfortran) .*-[co] "
)
_OWN_SCRIPT = re.compile(r"(configure|autogen|bootstrap)(\.sh)?")
_GENERATES = re.compile(r"autoreconf|.*/(autogen|bootstrap)")
_NO_BUILD = re.compile(r"\b(--)?((un)?install|\w*clean|check|test|run|docs?|lint|format|help)$")
_KNOWN_VALUES = {
    r"\$\(nproc[^)]*\)|`nproc`|\$\{?(JOBS|NPROC)\}?": "$JOBS",
    r"\$\{?CUDA_(HOME|PATH|ROOT)\}?|/usr/local/cuda(-[\d.]+)?": "$CUDA_HOME",
}
# What the reader is to fill in, or what only the author's machine has.
_UNKNOWN = re.compile(r"[$`<>\[\]~\x00-\x1f]|^[\"']|\.\.\.|(^|=)/(?!usr/)|(?i:path/to)|://")
_USAGE = re.compile(r'(?i)(?:usage|example|e\.g\.):? +([^"\n]*)')
_CHOICES = re.compile(r"[<{(]([\w.-]+(?:\|[\w.-]+)+)[>})]")
_MOST_COMMANDS = 30


def documents(project: ProjectFiles) -> list[str]:
    found = filter(None, map(_DOCUMENTS.fullmatch, sorted(project.modes)))
    ranked = sorted(found, key=lambda each: (each[1] is None, each[2] is None))
    return [each[0] for each in ranked if project.file_at(each[0])]


def documented_drafts(project: ProjectFiles, document: str, start: str) -> Iterator[RecipeDraft]:
    """Yield a draft for each build that this file spells out, beginning in the folder `start`."""
    for commands in _builds(project, document, start):
        text = "\n".join(commands)
        scripts = [each.path for each in files_run_by(project, text, start)[1:]]
        scripts += project.named(r"CMakeLists\.txt", start) if "cmake " in text else []
        draft = RecipeDraft("commands", f"the commands of {document}", project.code_under(start))
        draft.scripts, draft.directory = scripts, start
        draft.steps.append(DraftStep("build", commands))
        yield draft


def example_arguments(project: ProjectFiles, script: str) -> str:
    """Return the arguments of an example call of this script, or of one that hands its own on."""
    name = posixpath.basename(script)
    hands_on = rf'{re.escape(name)} +"?\$'
    callers = (e for e in project.named(r".*\.(ba)?sh") if re.search(hands_on, project.script(e)))
    usage = "\n".join(_USAGE.findall(project.read(script))).replace("$0", name)
    usage = _CHOICES.sub(lambda each: min(each[1].split("|"), key=lacks_cuda), usage)
    # The script's own comments may show calls, each with its explanation after a gap.
    shown = re.findall(
        rf"(?m)^# *((?:(?:ba)?sh +|\./){re.escape(name)}(?: \S+)*)", project.read(script)
    )
    usage = re.sub(r"\[.*\]", "", "\n".join([usage, *shown]))
    text = "\n".join([*map(project.read, documents(project)), usage])
    text = re.sub(r"`(?!\./)[\w./-]+`", "", text)  # a name alone is a mention, and no call
    calls = [words[1:] if words[0] in ("sh", "bash") else words for words in _commands(text)]
    for wanted in (name, *map(posixpath.basename, callers)):
        found = (each[1:] for each in calls if each and posixpath.basename(each[0]) == wanted)
        texts = (_as_text(each) for each in found if not _is_prose(project, "", wanted, each))
        if builds := [each for each in texts if not _NO_BUILD.search(each)]:
            return min(builds, key=lacks_cuda)
    return ""


def lacks_cuda(text: str) -> bool:
    return not re.search(r"(?i)cuda|nvcc|gpu", text)


def _commands(text: str) -> Iterator[list[str]]:
    """Yield the words of what may be a command, less those that cannot be filled in."""
    for line in without_comments(text).splitlines():
        for pattern, value in _KNOWN_VALUES.items():
            line = re.sub(pattern, value, line)
        line = re.sub(r"\$\{\{.*?\}\}|\$\(.*?\)|<[\w .-]+>", "$", _LEAD.sub("", line))
        for piece in re.findall(r"`([^`]+)`", line) or [line]:
            for command in simple_commands(_LEAD.sub("", piece)):
                words = words_of(re.sub(r"\s\d?>.*|^\s*(sudo|time)\s+", "", command))
                if known := _known_words(words):
                    yield known


def _known_words(words: list[str]) -> list[str]:
    def is_known(word: str) -> bool:
        return not _UNKNOWN.search(re.sub(r"\$(JOBS|CUDA_HOME)\b", "x", word))

    if words and words[0].endswith("/nvcc"):
        words = ["nvcc", *words[1:]]
    # A definition can be left out. Without any other word, the command would be another.
    needed = (each for each in words if "=" not in each)
    return list(filter(is_known, words)) if all(map(is_known, needed)) else []


def _as_text(words: list[str]) -> str:
    def quoted(word: str) -> str:
        if word == "-j":  # with no number, make starts every job at once
            return "-j$JOBS"
        if re.fullmatch(r"([\w@%+=:,./*-]|\$(JOBS|CUDA_HOME)\b)+", word):
            return re.sub(r"^-j\d+$", "-j$JOBS", word)
        name, sign, value = word.partition("=") if _SETTING.fullmatch(word) else ("", "", word)
        return name + sign + shlex.quote(value).replace("$CUDA_HOME", "'$CUDA_HOME'")

    return re.sub(r"(-j\$JOBS) (\d+|\$JOBS)", r"\1", " ".join(map(quoted, words)))


def _builds(project: ProjectFiles, document: str, start: str) -> Iterator[list[str]]:
    """A build ends with its call of a build tool. Calls of compilers all make one build."""
    commands, folder, made = list[str](), start, set[str]()
    is_configured = has_compiled = False
    for words in _commands(project.read(document)):
        program, *arguments = [e for e in words if not _SETTING.fullmatch(e)] or [""]
        if program in ("sh", "bash") and arguments:
            program = arguments.pop(0)
        plain = " ".join([program, *arguments])
        paths = [posixpath.normpath(posixpath.join(folder, each)) for each in arguments]
        if program == "mkdir" and paths and not any(e.startswith(("..", "/")) for e in paths):
            made.update(paths)
            commands.append(_as_text(["mkdir", "-p", *(e for e in arguments if e[:1] != "-")]))
        elif program == "cd" and len(paths) == 1 and paths[0] in {".", *made, *project.modes}:
            folder = paths[0]
            commands.append(_as_text(words))
        elif _OWN_SCRIPT.fullmatch(posixpath.basename(program)) and "/" in program:
            # Otherwise it is that of some other project, which the text has fetched.
            if any(project.file_at(folder, program + each) for each in ("", ".ac", ".in")):
                is_configured = True
                if not (project.file_at(folder, program) or any(map(_GENERATES.match, commands))):
                    commands.append(_as_text(["autoreconf", "-fi", posixpath.dirname(program)]))
                # Of several examples, a later one must not undo the one that turns CUDA on.
                if not lacks_cuda(plain) or all(lacks_cuda(e) for e in commands if "/config" in e):
                    commands.append(_as_text(words))
        elif _is_prose(project, folder, program, arguments) or _NO_BUILD.search(plain):
            continue
        elif _PREPARES.match(plain):
            is_configured = True
            if not (program == "autoreconf" and any(map(_GENERATES.match, commands))):
                commands.append(_as_text(words))
        elif _COMPILES.match(plain) and program == "nvcc":
            has_compiled = True
            commands.append(_as_text(words))
        elif _COMPILES.match(plain):
            has_makefile = any(project.file_at(folder, each) for each in MAKEFILES)
            if is_configured or has_makefile or "make" not in program or {"-C", "-f"} & {*words}:
                yield [*commands, _as_text(words)][:_MOST_COMMANDS]
            commands, folder, is_configured, has_compiled = [], start, False, False
    if has_compiled and len(commands) <= _MOST_COMMANDS:
        yield commands


def _is_prose(project: ProjectFiles, folder: str, program: str, arguments: list[str]) -> bool:
    """Whether this only looks like a command, as "make sure that" or `nvcc yourfile.cu` does."""
    if program == "nvcc":
        sources = (each for each in arguments if each.endswith(".cu") and "*" not in each)
        return not all(project.file_at(folder, each) for each in sources)
    plain_words = [each for each in arguments if re.fullmatch(r"\(?[A-Za-z]+[,:)]?", each)]
    return len(plain_words) > 2 or arguments[:1] == ["sure"]
