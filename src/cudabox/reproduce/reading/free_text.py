"""Read a free-text bug report, such as a pasted issue thread, into a `BugReport`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from cudabox.analysis.diagnosis.rules import Rule
from cudabox.knowledge.gpus import driver_of
from cudabox.logs.facts import Fact, Trust
from cudabox.logs.log import Log
from cudabox.logs.tool_output import TOOLKIT_FOLDER, read_output
from cudabox.model.environment import CUDA_HOME
from cudabox.reproduce.bug_report import BugReport, Command, Installation
from cudabox.reproduce.failures import Error
from cudabox.reproduce.reading.build_output import read_build_output
from cudabox.reproduce.reading.errors import as_printed, read_errors
from cudabox.reproduce.reading.shell_lines import (
    is_compiler_line,
    other_typed_lines,
    read_commands,
    read_variables,
    typed_commands,
)
from cudabox.reproduce.reading.speakers import PostedLine, with_voices
from cudabox.reproduce.reading.statements import read_statements

_MOST_FACTS = 500
_MOST_REPEATS = 5
_MOST_COMMANDS = 20
_TORCH_BUILD = "PyTorch built with:"  # heads a list of tools that are not the reporter's
_LABEL = re.compile(r"[^:]{2,70}:")
# A tool's message names the versions that it wants, which are not those that are there.
_NAMES_WANTED_VERSIONS = re.compile(
    r"(?i)^\S+ *(:\d+|\(\d+\)|fatal|warning|error) *:|#\s*(error|warning)|^\d+ \|"
    r"|^CMake (Error|Warning)|^\w+Error: "
)
_PATH_LIKE = re.compile(r"(?<![\w./:@-])(?:\./)?(\w[\w+-]*(?:[/._-][\w+-]+)+|(?<=`)\w+(?=/?`))")
_MAJOR_FOLDER = r"/usr/local/cuda-(1\d)(?![\w-]|\.\d)"  # a link to the newest of a major version
_OPTION = re.compile(r"`(-D\w+(?::\w+)?=[^\s`]+)`")


def read_free_text(log: Log, rules: Sequence[Rule]) -> BugReport:
    lines = list(with_voices(log.lines))
    posted = [entry for entry in lines if entry.voice == "reporter"]
    errors = read_errors(posted, rules)
    error = errors[0] if errors else None
    output = read_build_output([as_printed(entry) for entry in posted], error.line if error else 0)
    quoted = list(read_commands(lines))
    # Commands after the error are mostly attempted fixes, so use them only if none comes before.
    quoted = [each for each in quoted if error and each[0].line <= error.line] or quoted
    commands = typed_commands(quoted, bool(output.systems))
    compilers = [command for command, _ in quoted if is_compiler_line(command.text)]
    written = "\n".join(entry.line.text for entry in posted)
    report = BugReport(
        facts=tuple(_with_drivers_cuda(_thinned(read_facts(lines)))),
        variables=tuple(read_variables(lines)),
        commands=(*commands[-_MOST_COMMANDS:], *_program_that_did_not_load(error, commands)),
        quoted_commands=tuple(compilers[-_MOST_COMMANDS:]),
        not_run=tuple(other_typed_lines([e for e in posted if error and e.number < error.line])),
        errors=tuple(errors),
        text="\n".join(entry.line.plain for entry in posted),
        output=output,
        named_paths=tuple(dict.fromkeys(_PATH_LIKE.findall(written)))[:_MOST_FACTS],
        options=tuple(dict.fromkeys(_OPTION.findall(written)))[:_MOST_COMMANDS],
        lines=tuple(entry.line for entry in lines if entry.voice != "reply"),
    )
    return _with_toolkits(report)


def read_facts(lines: Sequence[PostedLine]) -> Iterator[Fact]:
    """Yield the versions on each line. Those outside the reporter's own posts get no trust."""
    label, is_unfinished = "", False
    for entry in lines:
        text = entry.bare
        # A line that continues a bracket opened in prose is prose, however short it is.
        is_prose = entry.is_prose or is_unfinished
        is_unfinished = is_prose and re.search(r"\([^()]*$", text) is not None
        if not text:
            continue
        if label == _TORCH_BUILD and text.startswith("- "):
            found = re.findall(r"CUDA Runtime (\d+\.\d+)", text)
            facts = [Fact("torch-cuda", v, entry.number, "collect_env", Trust.ASKED) for v in found]
        else:
            facts = _facts_of(entry, label, is_prose)
            is_label = entry.markup == "heading" or _LABEL.fullmatch(text)
            label = text if is_label and not facts else ""
        if entry.voice != "reporter":
            origin = "a reply" if entry.voice == "reply" else "the solution"
            numbered = [each for each in facts if any(map(str.isdigit, each.value))]
            facts = [replace(each, origin=origin, trust=Trust.ELSEWHERE) for each in numbered]
        yield from facts


def _thinned(facts: Iterable[Fact]) -> list[Fact]:
    """Cap the repeats of each fact, since a log names the same folders on every line."""
    repeats: dict[Fact, list[Fact]] = {}
    for fact in dict.fromkeys(facts):
        repeats.setdefault(replace(fact, line=0), []).append(fact)
    kept = [fact for each in repeats.values() for fact in each[:_MOST_REPEATS]]
    return sorted(kept, key=lambda fact: -fact.trust)[:_MOST_FACTS]


def _facts_of(entry: PostedLine, label: str, is_prose: bool) -> list[Fact]:
    """Return one line's facts. `label` is the line above, if that is a form's question."""
    text = entry.bare
    plain = entry.line.plain  # `bare` would strip the quotes that delimit a path
    facts, is_final = read_output(plain if "'/" in plain else text, entry.number)
    if build := re.search(r"\(Ubuntu [^)]*~(\d\d\.\d\d)", text):
        facts.append(Fact("os", f"Ubuntu {build[1]}", entry.number, "gcc's build", Trust.HINTED))
    for major in re.findall(_MAJOR_FOLDER, text)[:1]:
        facts.append(Fact("cuda", major, entry.number, "a path", Trust.HINTED))
    if not is_final and not _NAMES_WANTED_VERSIONS.search(plain):
        joined = f"{label.rstrip(':')}: {text}" if label and re.match(r"v?\d", text) else text
        facts += read_statements(joined, entry.number, is_prose)
    return facts


def _with_drivers_cuda(facts: list[Fact]) -> Iterator[Fact]:
    """Treat a CUDA version right after its matching driver as nvidia-smi's, not a toolkit's."""
    drivers = [each for each in facts if each.topic == "driver" and each.trust == Trust.STATED]
    for fact in facts:
        is_drivers = (fact.topic, fact.trust) == ("cuda", Trust.STATED) and any(
            0 <= fact.line - each.line <= 1
            and "." in each.value
            and driver_of(fact.value) == (int(each.value.partition(".")[0]), True)
            for each in drivers
        )
        if is_drivers:
            origin = "a field that follows the driver's, and is that driver's CUDA"
            yield replace(fact, topic="driver-cuda", origin=origin)
            yield replace(fact, origin=origin, trust=Trust.HINTED)
        else:
            yield fact


def _program_that_did_not_load(error: Error | None, typed: Sequence[Command]) -> list[Command]:
    """Return the command that a loader's error implies: it names the program as it was typed."""
    pattern = r"(\./[\w./-]+): (error while loading|symbol lookup)"
    loaded = re.match(pattern, error.text if error else "")
    is_new = loaded and not any(loaded[1] in each.text for each in typed)
    return [Command(loaded[1], 0)] if loaded and is_new else []


def _with_toolkits(report: BugReport) -> BugReport:
    """Group toolkit folders by version. Those with no version count as the reported toolkit."""
    cuda = report.value("cuda")
    pattern = rf"(?<![\w.])(?:/[\w.+-]+)*?/(?:{TOOLKIT_FOLDER}|cuda(?:-1\d)?)(?=[/\s:;\"']|$)"
    by_version: dict[str | None, dict[str, None]] = {cuda: {CUDA_HOME: None}}
    paths = re.sub(r"(?<=\s)-[IL](?=/)", "", report.text)
    for match in re.finditer(pattern, paths):
        rest = paths[match.end() : match.end() + len("/include/")]
        follows = re.match(r"/(bin|lib(64)?|include|extras|nvvm|targets)\b", rest)
        is_usual = follows and match[0].startswith(("/usr/", "/opt/cuda"))
        if match["cuda"] or is_usual or re.fullmatch(_MAJOR_FOLDER, match[0]):
            by_version.setdefault(match["cuda"] or cuda, {})[match[0]] = None
    for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"):
        root = report.environment.get(name, "").rstrip("/")
        is_known = any(root in roots for roots in by_version.values())
        if root.count("/") > 1 and not is_known and root != "/usr/local":
            by_version[cuda][root] = None
    is_in_system = re.search(r"(?<![\w.])/usr/bin/nvcc|/usr/lib/nvidia-cuda-toolkit", report.text)
    main = Installation(tuple(by_version.pop(cuda)), cuda, bool(is_in_system))
    others = [Installation(tuple(roots), version) for version, roots in by_version.items()]
    return replace(report, toolkit=main, other_toolkits=tuple(others))
