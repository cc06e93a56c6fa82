"""Turn a parsed `cudabox capture` file into the `BugReport` that `cudabox repro` works from."""

import io
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cudabox.analysis.diagnosis.rules import Rule
from cudabox.logs.facts import Fact, Trust
from cudabox.logs.log import Log
from cudabox.logs.tool_output import read_output
from cudabox.model.environment import CUDA_HOME
from cudabox.model.versions import is_within, parse_version, series
from cudabox.reproduce.bug_report import BugReport, Command, Installation, Variable
from cudabox.reproduce.capture.file import Capture, Nvcc, Program, Toolkit
from cudabox.reproduce.failures import errors_of_failed_command, known_errors
from cudabox.reproduce.reading.build_output import read_build_output
from cudabox.reproduce.systems import named_systems

_HOST_COMPILER = re.compile(r"(?:-ccbin|--compiler-bindir|CUDA_HOST_COMPILER)[ =]['\"]?([^\s'\"]+)")


class _Lines:
    """Finds the line numbers of a capture's entries, so that each fact can cite its line."""

    def __init__(self, text: str) -> None:
        self._lines = [line.strip(" \t\r\xa0>") for line in text.split("\n")]
        self._start = max(n for n, line in enumerate(self._lines) if "capture, format" in line)

    def find(self, section: str, *words: str) -> int:
        """Return the line number reached by searching for the section, then each word in turn."""
        at = self._start
        for word in (f"[{section}]", *words):
            later = (n for n in range(at, len(self._lines)) if word in self._lines[n])
            at = next(later, at)
        return at + 1


def from_capture(capture: Capture, text: str, rules: Sequence[Rule]) -> BugReport:
    lines, command = _Lines(text), capture.command
    log = Log(io.BytesIO(capture.output.encode()))
    above_output = lines.find("output")
    # clang uses gcc's libstdc++, so a gcc version in its output is not the compiler's.
    uses_clang = any(program.family == "clang" for program, _ in _compilers(capture))
    in_output = [
        replace(fact, line=above_output + fact.line)
        for line in log.lines
        for fact in read_output(line.plain, line.number)[0]
        if fact.trust >= Trust.FOUND and not (uses_clang and fact.topic == "gcc")
    ]
    nvcc = _nvcc_that_ran(capture)
    toolkit = _toolkit_that_ran(capture, nvcc, in_output)
    if command.interrupted or not command.exit_code:
        errors = known_errors(log, rules) if command.exit_code else []
    else:
        errors = errors_of_failed_command(log, command.exit_code, rules)
    runtimes = capture.loader.libcudart if capture.loader else None
    drivers = capture.loader.libcuda if capture.loader else ()
    installation = _installation(toolkit) if toolkit else None
    loader_knows = None
    if runtimes is not None and installation:
        roots = tuple(f"{root}/" for root in installation.roots)
        loader_knows = any(path.startswith(roots) for path in runtimes)
    return BugReport(
        facts=(*in_output, *_toolkit_facts(capture, nvcc, toolkit, lines), *_facts(capture, lines)),
        variables=tuple(
            Variable(name, value, lines.find("variables", f"{name}:"), "the capture")
            for name, value in capture.variables.items()
        ),
        commands=(Command(shlex.join(command.argv), lines.find("command", "argv")),),
        errors=tuple(replace(e, line=e.line and above_output + e.line) for e in errors),
        text=log.plain,
        output=read_build_output(log.lines, errors[0].line if errors else 0),
        toolkit=installation,
        other_toolkits=tuple(_installation(each) for each in capture.toolkits if each != toolkit),
        is_capture=True,
        folder=command.folder,
        checkout=capture.git.root if capture.git else None,
        exit_code=command.exit_code,
        first_nvcc=next((each for each in capture.nvccs if each.on_path), None),
        loader_knows_toolkit=loader_knows,
        has_driver_library=any("/stubs/" not in path for path in drivers),
        has_local_changes=bool(capture.git and capture.git.dirty),
        warnings=capture.warnings,
    )


def _installation(toolkit: Toolkit) -> Installation:
    version = toolkit.version or ""
    release = series(version) if parse_version(version) else None
    roots = (toolkit.path, *toolkit.aliases)
    return Installation(roots, release, toolkit.layout == "distribution", toolkit.components)


def _nvcc_that_ran(capture: Capture) -> Nvcc | None:
    """Return the nvcc that the command or a variable names, or else the first on PATH."""
    words = " ".join([*capture.command.argv, *capture.variables.values()])
    named = [each for each in capture.nvccs if each.path in words or not each.on_path]
    return next(iter([*named, *capture.nvccs]), None)


def _toolkit_that_ran(capture: Capture, nvcc: Nvcc | None, facts: Sequence[Fact]) -> Toolkit | None:
    """Return the toolkit with the best evidence of use. `facts` are the facts in the output."""
    versions_run = [e.value for e in facts if e.topic == "cuda" and e.trust == Trust.RAN]

    def rank(toolkit: Toolkit) -> tuple[bool, ...]:
        roots, version = (toolkit.path, *toolkit.aliases), toolkit.version or ""
        commands = (rf"(?m)(^|\s){re.escape(root)}/bin/nvcc " for root in roots)
        return (
            any(is_within(version, each) for each in versions_run),
            any(re.search(each, capture.output) for each in commands),
            nvcc is not None and nvcc.toolkit == toolkit.path,
            "CUDA_HOME" in toolkit.named_by,
            toolkit.nvcc_version is not None,
            CUDA_HOME in roots,
        )

    return max(capture.toolkits, key=rank, default=None)


def _toolkit_facts(
    capture: Capture, nvcc: Nvcc | None, toolkit: Toolkit | None, lines: _Lines
) -> Iterator[Fact]:
    for each in capture.nvccs:
        if parse_version(each.version or ""):
            is_used = each.toolkit == toolkit.path if toolkit and each.toolkit else each is nvcc
            trust = Trust.ASKED if is_used else Trust.ELSEWHERE
            line, origin = lines.find("nvcc", each.path, "version"), f"the capture's {each.path}"
            yield Fact("cuda", series(each.version or ""), line, origin, trust)
            yield Fact("nvcc", each.version or "", line, origin, trust)
    for other in capture.toolkits:
        if parse_version(other.version or "") and other.version:
            line = lines.find("toolkit", other.path, "version")
            origin = f"the capture's {other.path}"
            # Makefiles often name /usr/local/cuda, whatever is on PATH.
            is_usual = CUDA_HOME in (other.path, *other.aliases) and other.nvcc_version
            if_unused = Trust.HINTED if is_usual else Trust.ELSEWHERE
            trust = Trust.RETOLD if other is toolkit else if_unused
            yield Fact("cuda", series(other.version), line, origin, trust)
            if other is toolkit and other.version.count(".") == 2:
                yield Fact("cuda-release", other.version, line, origin, Trust.ASKED)
    release = capture.variables.get("CUDA_VERSION", "")
    if re.fullmatch(r"\d+\.\d+\.\d", release):
        line = lines.find("variables", "CUDA_VERSION:")
        yield Fact("cuda-release", release, line, "an image's variable", Trust.STATED)


def _compilers(capture: Capture) -> Iterator[tuple[Program, Trust]]:
    """Yield the compiler that nvcc is told to use, the default gcc, and any other one named."""
    variables = capture.variables
    for_nvcc = _HOST_COMPILER.findall(" ".join([*capture.command.argv, *variables.values()]))
    for_nvcc += [variables.get(name) for name in ("CUDAHOSTCXX", "NVCC_CCBIN")]
    named = [word.rpartition("=")[2] for word in capture.command.argv]
    chosen = [each for name in for_nvcc if name for each in (name, posixpath.join(name, "gcc"))]
    for names, trust in (
        (chosen, Trust.RAN),
        (["gcc", "g++"], Trust.ASKED),
        ([*named, variables.get("CXX"), variables.get("CC")], Trust.RETOLD),
    ):
        programs = (capture.program(name) for name in names if name)
        if program := next((p for p in programs if p and p.family in ("gcc", "clang")), None):
            yield program, trust


def _number(version: str | None) -> str | None:
    found = re.match(r"\d{1,2}(\.\d{1,3}){1,2}", version or "")
    return found[0] if found else None


def _facts(capture: Capture, lines: _Lines) -> Iterator[Fact]:
    for program, trust in _compilers(capture):
        if program.family and program.version and parse_version(program.version):
            line = lines.find("compiler", f"name: {program.name}", "version")
            origin = f"the capture's {program.name}"
            yield Fact(program.family, program.version, line, origin, trust)
    system, driver, cmake = capture.system, capture.driver, capture.program("cmake")
    python = capture.python
    names = [name for name, _ in named_systems(f"{system.name} {system.version or ''}")]
    for topic, value, *place in (
        ("os", names[0] if names else system.name, "system", "name"),
        ("glibc", system.glibc, "system", "glibc"),
        ("machine", system.architecture, "system", "architecture"),
        ("cmake", cmake and cmake.version, "tool", "cmake", "version"),
        ("python", _number(python.version), "python", "version"),
        ("torch", _number(python.torch), "python", "torch"),
        ("torch-cuda", _number(python.torch_cuda), "python", "torch_cuda"),
        ("driver", driver and driver.version, "driver", "version"),
        ("driver-cuda", driver and driver.supports_cuda, "driver", "supports_cuda"),
        ("gpu", capture.gpus[0].name if capture.gpus else None, "gpu", "name"),
        ("commit", capture.git and capture.git.commit, "git", "commit"),
    ):
        if value:
            yield Fact(topic, value, lines.find(*place), "the capture", Trust.ASKED)
