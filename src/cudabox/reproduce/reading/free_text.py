"""A bug report as people paste it."""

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
from cudabox.reproduce.reading.speakers import Said, with_voices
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
    own = [said for said in lines if said.voice == "reporter"]
    errors = read_errors(own, rules)
    error = errors[0] if errors else None
    output = read_build_output([as_printed(said) for said in own], error.line if error else 0)
    quoted = list(read_commands(lines))
    # What follows the error is mostly an attempt at a remedy, unless the error is the title.
    quoted = [each for each in quoted if error and each[0].line <= error.line] or quoted
    commands = typed_commands(quoted, bool(output.systems))
    compilers = [command for command, _ in quoted if is_compiler_line(command.text)]
    written = "\n".join(said.line.text for said in own)
    report = BugReport(
        facts=tuple(_with_drivers_cuda(_thinned(read_facts(lines)))),
        variables=tuple(read_variables(lines)),
        commands=(*commands[-_MOST_COMMANDS:], *_program_that_did_not_load(error, commands)),
        quoted_commands=tuple(compilers[-_MOST_COMMANDS:]),
        not_run=tuple(other_typed_lines([e for e in own if error and e.number < error.line])),
        errors=tuple(errors),
        text="\n".join(said.line.plain for said in own),
        output=output,
        named_paths=tuple(dict.fromkeys(_PATH_LIKE.findall(written)))[:_MOST_FACTS],
        options=tuple(dict.fromkeys(_OPTION.findall(written)))[:_MOST_COMMANDS],
        lines=tuple(said.line for said in lines if said.voice != "reply"),
    )
    return _with_toolkits(report)


def read_facts(lines: Sequence[Said]) -> Iterator[Fact]:
    label, is_unfinished = "", False
    for said in lines:
        text = said.bare
        # The end of a remark in brackets may be as short as a form's field.
        is_prose = said.is_prose or is_unfinished
        is_unfinished = is_prose and re.search(r"\([^()]*$", text) is not None
        if label == _TORCH_BUILD and text.startswith("- "):
            runtimes = re.findall(r"CUDA Runtime (\d+\.\d+)", text)
            facts = [
                Fact("torch-cuda", v, said.number, "collect_env", Trust.ASKED) for v in runtimes
            ]
        elif text:
            facts = _facts_of(said, label, is_prose)
            label = (
                text if (said.markup == "heading" or _LABEL.fullmatch(text)) and not facts else ""
            )
        else:
            continue
        if said.voice != "reporter":
            origin = "a reply" if said.voice == "reply" else "the solution"
            told = [each for each in facts if any(map(str.isdigit, each.value))]
            facts = [replace(each, origin=origin, trust=Trust.ELSEWHERE) for each in told]
        yield from facts


def _thinned(facts: Iterable[Fact]) -> list[Fact]:
    """A log names the same folders on every line."""
    repeats: dict[Fact, list[Fact]] = {}
    for fact in dict.fromkeys(facts):
        repeats.setdefault(replace(fact, line=0), []).append(fact)
    kept = [fact for each in repeats.values() for fact in each[:_MOST_REPEATS]]
    return sorted(kept, key=lambda fact: -fact.trust)[:_MOST_FACTS]


def _facts_of(said: Said, label: str, is_prose: bool) -> list[Fact]:
    """`label` is the line above, where a form has its question."""
    text = said.bare
    facts, is_final = read_output(said.line.plain if "'/" in said.line.plain else text, said.number)
    if build := re.search(r"\(Ubuntu [^)]*~(\d\d\.\d\d)", text):
        facts.append(Fact("os", f"Ubuntu {build[1]}", said.number, "gcc's build", Trust.HINTED))
    for major in re.findall(_MAJOR_FOLDER, text)[:1]:
        facts.append(Fact("cuda", major, said.number, "a path", Trust.HINTED))
    if not is_final and not _NAMES_WANTED_VERSIONS.search(said.line.plain):
        joined = f"{label.rstrip(':')}: {text}" if label and re.match(r"v?\d", text) else text
        facts += read_statements(joined, said.number, is_prose)
    return facts


def _with_drivers_cuda(facts: list[Fact]) -> Iterator[Fact]:
    """`nvidia-smi -q`, and people who copy its first line into two fields."""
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
    """The loader names the program as it was typed."""
    pattern = r"(\./[\w./-]+): (error while loading|symbol lookup)"
    loaded = re.match(pattern, error.text if error else "")
    is_new = loaded and not any(loaded[1] in each.text for each in typed)
    return [Command(loaded[1], 0)] if loaded and is_new else []


def _with_toolkits(report: BugReport) -> BugReport:
    """Folders named for the believed version, or for none, are taken for the one toolkit."""
    cuda = report.value("cuda")
    pattern = rf"(?<![\w.])(?:/[\w.+-]+)*?/(?:{TOOLKIT_FOLDER}|cuda(?:-1\d)?)(?=[/\s:;\"']|$)"
    by_version: dict[str | None, dict[str, None]] = {cuda: {CUDA_HOME: None}}
    paths = re.sub(r"(?<=\s)-[IL](?=/)", "", report.text)
    for match in re.finditer(pattern, paths):
        follows = re.match(
            r"/(bin|lib(64)?|include|extras|nvvm|targets)\b", paths[match.end() : match.end() + 9]
        )
        is_usual = follows and match[0].startswith(("/usr/", "/opt/cuda"))
        if match["cuda"] or is_usual or re.fullmatch(_MAJOR_FOLDER, match[0]):
            by_version.setdefault(match["cuda"] or cuda, {})[match[0]] = None
    for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"):
        root = report.environment.get(name, "").rstrip("/")
        is_known = any(root in roots for roots in by_version.values())
        if root.count("/") > 1 and not is_known and root != "/usr/local":
            by_version[cuda][root] = None
    is_in_system = re.search(r"(?<![\w.])/usr/bin/nvcc|/usr/lib/nvidia-cuda-toolkit", report.text)
    own = Installation(tuple(by_version.pop(cuda)), cuda, bool(is_in_system))
    others = [Installation(tuple(roots), version) for version, roots in by_version.items()]
    return replace(report, toolkit=own, other_toolkits=tuple(others))
