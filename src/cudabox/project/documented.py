"""For `cudabox init`: draft a build from the commands in CI workflows, Dockerfiles and READMEs.

These texts are untrusted. Only build commands are taken from them, and each is split into words
and quoted anew, so that nothing in them is expanded, downloaded or installed.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator

from cudabox.project.draft import DraftStep, RecipeDraft
from cudabox.project.files import ProjectFiles, without_comments
from cudabox.project.readers.make import MAKEFILES
from cudabox.project.readers.shell import files_run_by, simple_commands, words_of

_DOCUMENTS = re.compile(
    r"(?i)(?P<ci>\.github/workflows/[^/]+|\.gitlab-ci|\.travis)\.ya?ml"
    r"|(?P<docker>(docker/)?[^/]*(?:docker|container)file[^/]*)"
    r"|((readme|install|build|building|compiling)(\.(md|rst|txt|markdown))?)"
)
# A prompt, an item of a list, or the key under which YAML or a Dockerfile has a command.
_PREFIX = re.compile(r"^\s*(?:[-*>$%!]\s*|\d+\.\s+|(?:run|script):\s+|RUN\s+)*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*")
_COMPILES = re.compile(
    r"g?make\b|ninja\b|cmake --build|meson compile|scons\b|(cargo|go) build|nvcc .*\.(cu|cpp|o)\b"
)
_CONFIGURES = re.compile(
    r"cmake -|cmake \.|meson\b|autoreconf\b|qmake\b|(g\+\+|gcc|gfortran) .*-[co] "
)
_AUTOTOOLS_SCRIPT = re.compile(r"(configure|autogen|bootstrap)(\.sh)?")
_GENERATES_CONFIGURE = re.compile(r"autoreconf|.*/(autogen|bootstrap)")
_NO_BUILD = re.compile(r"\b(--)?((un)?install|\w*clean|check|test|run|docs?|lint|format|help)$")
# Expressions for which every sandbox has a variable.
_KNOWN_VALUES = {
    r"\$\(nproc[^)]*\)|`nproc`|\$\{?(JOBS|NPROC)\}?": "$JOBS",
    r"\$\{?CUDA_(HOME|PATH|ROOT)\}?|/usr/local/cuda(-[\d.]+)?": "$CUDA_HOME",
}
# A word that cannot be run as it is, such as $ARCH, <dir>, path/to/x, /home/me or a URL.
_PLACEHOLDER = re.compile(r"[$`<>\[\]~\x00-\x1f]|^[\"']|\.\.\.|(^|=)/(?!usr/)|(?i:path/to)|://")
_USAGE = re.compile(r'(?i)(?:usage|example|e\.g\.):? +([^"\n]*)')
_CHOICES = re.compile(r"[<{(]([\w.-]+(?:\|[\w.-]+)+)[>})]")  # such as <cpu|cuda>
_MOST_COMMANDS = 30


def documents(project: ProjectFiles) -> list[str]:
    """Return the CI files, then the Dockerfiles, then the READMEs: the most reliable first."""
    found = filter(None, map(_DOCUMENTS.fullmatch, sorted(project.modes)))
    ranked = sorted(found, key=lambda each: (each["ci"] is None, each["docker"] is None))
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
    """Return the arguments of a documented call of this script, or of a wrapper around it."""
    name = posixpath.basename(script)
    forwards = re.compile(rf'{re.escape(name)} +"?\$')  # as in `./build.sh "$@"`
    wrappers = (e for e in project.named(r".*\.(ba)?sh") if forwards.search(project.script(e)))
    usage = "\n".join(_USAGE.findall(project.read(script))).replace("$0", name)
    usage = _CHOICES.sub(lambda each: min(each[1].split("|"), key=lacks_cuda), usage)
    # A comment such as `# ./build.sh cuda   builds for GPUs`. Two spaces end the command.
    call_in_comment = rf"(?m)^# *((?:(?:ba)?sh +|\./){re.escape(name)}(?: \S+)*)"
    usage = "\n".join([usage, *re.findall(call_in_comment, project.read(script))])
    usage = re.sub(r"\[.*\]", "", usage)  # drop optional arguments
    text = "\n".join([*map(project.read, documents(project)), usage])
    text = re.sub(r"`(?!\./)[\w./-]+`", "", text)  # a bare `build.sh` is a mention, not a call
    calls = [words[1:] if words[0] in ("sh", "bash") else words for words in _commands(text)]
    for wanted in (name, *map(posixpath.basename, wrappers)):
        found = (each[1:] for each in calls if each and posixpath.basename(each[0]) == wanted)
        texts = (_command_line(each) for each in found if not _is_prose(project, "", wanted, each))
        if builds := [each for each in texts if not _NO_BUILD.search(each)]:
            return min(builds, key=lacks_cuda)  # the first that names CUDA, if any does
    return ""


def lacks_cuda(text: str) -> bool:
    return not re.search(r"(?i)cuda|nvcc|gpu", text)


def _commands(text: str) -> Iterator[list[str]]:
    """Yield the words of each line or `code span` that may be a command."""
    for line in without_comments(text).splitlines():
        for pattern, value in _KNOWN_VALUES.items():
            line = re.sub(pattern, value, line)
        # Shrink each placeholder that may hold spaces to a `$`, so that it stays in one word.
        line = re.sub(r"\$\{\{.*?\}\}|\$\(.*?\)|<[\w .-]+>", "$", _PREFIX.sub("", line))
        for piece in re.findall(r"`([^`]+)`", line) or [line]:
            for command in simple_commands(_PREFIX.sub("", piece)):
                bare = re.sub(r"\s\d?>.*|^\s*(sudo|time)\s+", "", command)
                if words := _without_placeholders(words_of(bare)):
                    yield words


def _without_placeholders(words: list[str]) -> list[str]:
    """Drop each NAME=VALUE word with a placeholder. If another word has one, drop them all."""

    def is_literal(word: str) -> bool:
        return not _PLACEHOLDER.search(re.sub(r"\$(JOBS|CUDA_HOME)\b", "x", word))

    if words and words[0].endswith("/nvcc"):
        words = ["nvcc", *words[1:]]
    essential = (word for word in words if "=" not in word)
    return list(filter(is_literal, words)) if all(map(is_literal, essential)) else []


def _command_line(words: list[str]) -> str:
    """Join and quote the words. Only $JOBS and $CUDA_HOME expand, and any -j becomes -j$JOBS."""

    def quoted(word: str) -> str:
        if word == "-j":  # with no number, make starts every job at once
            return "-j$JOBS"
        if re.fullmatch(r"([\w@%+=:,./*-]|\$(JOBS|CUDA_HOME)\b)+", word):
            return re.sub(r"^-j\d+$", "-j$JOBS", word)
        name, sign, value = word.partition("=") if _ASSIGNMENT.fullmatch(word) else ("", "", word)
        return name + sign + shlex.quote(value).replace("$CUDA_HOME", "'$CUDA_HOME'")

    return re.sub(r"(-j\$JOBS) (\d+|\$JOBS)", r"\1", " ".join(map(quoted, words)))


def _builds(project: ProjectFiles, document: str, start: str) -> Iterator[list[str]]:
    """Yield the commands of each build in a document, following its `mkdir` and `cd`.

    A build ends at a build tool such as make. Direct calls of nvcc add up to one build.
    """
    commands, folder, new_folders = list[str](), start, set[str]()
    is_configured = has_run_nvcc = False
    for words in _commands(project.read(document)):
        program, *arguments = [e for e in words if not _ASSIGNMENT.fullmatch(e)] or [""]
        if program in ("sh", "bash") and arguments:
            program = arguments.pop(0)
        call, line = " ".join([program, *arguments]), _command_line(words)
        paths = [posixpath.normpath(posixpath.join(folder, each)) for each in arguments]
        will_generate = any(map(_GENERATES_CONFIGURE.match, commands))
        if program == "mkdir" and paths and not any(e.startswith(("..", "/")) for e in paths):
            new_folders.update(paths)
            commands.append(_command_line(["mkdir", "-p", *(e for e in arguments if e[:1] != "-")]))
        elif (
            program == "cd" and len(paths) == 1 and paths[0] in {".", *new_folders, *project.modes}
        ):
            folder = paths[0]
            commands.append(line)
        elif _AUTOTOOLS_SCRIPT.fullmatch(posixpath.basename(program)) and "/" in program:
            if not any(project.file_at(folder, program + suffix) for suffix in ("", ".ac", ".in")):
                continue  # the script belongs to a dependency that the document downloads
            is_configured = True
            if not (project.file_at(folder, program) or will_generate):
                commands.append(_command_line(["autoreconf", "-fi", posixpath.dirname(program)]))
            # Of several example calls, a later one must not undo one that turns CUDA on.
            if not lacks_cuda(call) or all(lacks_cuda(e) for e in commands if "/config" in e):
                commands.append(line)
        elif _is_prose(project, folder, program, arguments) or _NO_BUILD.search(call):
            continue
        elif _CONFIGURES.match(call):
            is_configured = True
            if not (program == "autoreconf" and will_generate):
                commands.append(line)
        elif _COMPILES.match(call) and program == "nvcc":
            has_run_nvcc = True
            commands.append(line)
        elif _COMPILES.match(call):
            has_makefile = any(project.file_at(folder, each) for each in MAKEFILES)
            needs_makefile = "make" in program and {"-C", "-f"}.isdisjoint(words)
            if is_configured or has_makefile or not needs_makefile:
                yield [*commands, line][:_MOST_COMMANDS]
            commands, folder, is_configured, has_run_nvcc = [], start, False, False
    if has_run_nvcc and len(commands) <= _MOST_COMMANDS:
        yield commands


def _is_prose(project: ProjectFiles, folder: str, program: str, arguments: list[str]) -> bool:
    """Whether this only looks like a command, as "make sure that" or `nvcc yourfile.cu` does."""
    if program == "nvcc":
        sources = (each for each in arguments if each.endswith(".cu") and "*" not in each)
        return not all(project.file_at(folder, each) for each in sources)
    plain_words = [each for each in arguments if re.fullmatch(r"\(?[A-Za-z]+[,:)]?", each)]
    return len(plain_words) > 2 or arguments[:1] == ["sure"]
