"""What `cudabox repro` has read from a bug report: versions, variables, commands and errors.

A report is free text or a capture, which is the file that `cudabox capture` writes. A `Fact` is one
statement on a topic such as "cuda", "gcc" or "os". A `Belief` is a topic's most trusted fact.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.logs.compiler_errors import Place
from cudabox.logs.facts import Belief, Fact, Trust, beliefs
from cudabox.logs.log import Line
from cudabox.model.versions import is_within
from cudabox.reproduce.capture.file import Nvcc
from cudabox.reproduce.failures import Error


@dataclass(frozen=True)
class Variable:
    name: str
    value: str  # with the reporter's paths, and nothing left to expand
    line: int
    origin: str  # where it was read, such as "an export line" or "the capture"
    is_in_force: bool = True  # False if it was only advised, or was set in a reply or the solution


@dataclass(frozen=True)
class Command:
    text: str
    line: int
    is_advice: bool = False  # a sentence advises or mentions it, and none says that it was run


@dataclass(frozen=True)
class Installation:
    """One of the reporter's toolkits."""

    roots: tuple[str, ...]  # its folder, and other paths to it such as /usr/local/cuda
    version: str | None
    is_in_system: bool = False  # it is a distribution's package, installed under /usr
    components: tuple[str, ...] | None = None  # None if the report does not tell


@dataclass(frozen=True)
class BuildOutput:
    """What the build's tools printed about the failure. Paths are as the reporter has them."""

    place: Place | None = None  # of the error, which may be in another project's header
    code: str = ""  # the line that the compiler quotes, which nvcc has preprocessed
    sources: tuple[str, ...] = ()  # whose compilation failed, the likeliest first
    make_targets: tuple[str, ...] = ()  # those that failed, the innermost first; empty under CMake
    cmake_target: str | None = None
    folders: tuple[str, ...] = ()  # the working and build folders that the output names
    systems: tuple[str, ...] = ()  # such as "python", "cmake" or "make", the outermost first


@dataclass(frozen=True)
class BugReport:
    facts: tuple[Fact, ...]
    variables: tuple[Variable, ...]
    commands: tuple[Command, ...]  # that the reporter typed, and none that a build echoed
    errors: tuple[Error, ...]  # the first is the one to reproduce
    text: str  # what the build printed, or else the whole report
    quoted_commands: tuple[Command, ...] = ()  # compilers' command lines, whoever typed them
    not_run: tuple[str, ...] = ()  # other typed lines: not replayed, but may have changed the build
    remedies: tuple[Remedy, ...] = ()  # that the diagnosis of the first error names
    settings: Mapping[str, str] = field(default_factory=dict)  # versions that --set chooses
    output: BuildOutput = BuildOutput()
    named_paths: tuple[str, ...] = ()  # words that may be the project's files or folders
    options: tuple[str, ...] = ()  # such as -DNAME=value, quoted apart from any command
    toolkit: Installation | None = None  # the one that compiled
    other_toolkits: tuple[Installation, ...] = ()
    lines: tuple[Line, ...] = ()  # all that the reporter wrote, even after saying "solved"
    is_error_chosen: bool = False  # as by --line, so no other may take its place
    # The fields below are set only for a capture.
    is_capture: bool = False
    folder: str | None = None  # in which the command ran
    checkout: str | None = None  # the root of the reporter's git checkout
    exit_code: int | None = None
    first_nvcc: Nvcc | None = None  # on PATH
    loader_knows_toolkit: bool | None = None  # whether ld.so's cache has the toolkit's libcudart
    has_driver_library: bool = False
    has_local_changes: bool = False
    warnings: tuple[str, ...] = ()  # what `cudabox capture` found wrong with the machine

    @cached_property
    def beliefs(self) -> dict[str, Belief]:
        return beliefs(self.facts)

    def value(self, topic: str) -> str | None:
        return self.beliefs[topic].fact.value if topic in self.beliefs else None

    def stated(self, topic: str) -> str | None:
        """Return the topic's value, unless it rests on a mere hint such as a folder's name."""
        belief = self.beliefs.get(topic)
        return belief.fact.value if belief and belief.fact.trust > Trust.HINTED else None

    def why_unknown(self, title: str, *topics: str) -> str:
        """Say why these topics have no value. The report may name one of another machine."""
        if named := next((each for each in self.facts if each.topic in topics), None):
            return f"it is not clear that the {title} on line {named.line} is the reporter's"
        return f"the report names no {title}"

    def wanted(self, topic: str) -> str | None:
        """Return the version to build with: that of --set, or else the reported one."""
        return self.settings.get(topic) or self.value(topic)

    def has_toolkit(self, release: str) -> bool:
        """Tell whether a release is of the reported CUDA version, in any patch release."""
        cuda = self.value("cuda")
        return cuda is not None and is_within(release, cuda)

    def with_overrides(self, overrides: Sequence[str]) -> "BugReport":
        """Return a copy with the versions of --set, such as `cuda=12.4` or `pip=torch==2.5`."""
        versions = re.findall(r"\b(cuda|python|torch)==?(\d+(?:\.\d+)*)", " ".join(overrides))
        return replace(self, settings=dict(versions))

    @property
    def error(self) -> Error | None:
        return self.errors[0] if self.errors else None

    @property
    def error_text(self) -> str:
        return self.error.text if self.error else ""

    def error_has(self, trait: Trait) -> bool:
        return self.error is not None and has_trait(self.error.diagnosis, trait)

    @property
    def lacks_a_compiler(self) -> bool:
        """Whether the error says that nvcc, or the compiler that nvcc calls, was not found."""
        return self.error_has(Trait.LACKS_NVCC) or self.error_has(Trait.LACKS_HOST_COMPILER)

    @property
    def blames_nvcc(self) -> bool:
        """Whether a remedy for the error is to use the toolkit's own nvcc."""
        return any(each.verb == "own-nvcc" for each in self.remedies)

    def listed_paths(self, name: str) -> list[str]:
        """Return the paths of a file that are shown as `which`, `ls` or `find` prints them."""
        before = r"(?:[-l][rwxs-]{9}.*? |\S+ is )?"  # "-rwxr-xr-x 1 root ... " or "nvcc is "
        path = rf"/\S*/{re.escape(name)}(?:\.\d+)*"
        return re.findall(rf"(?m)^{before}({path})(?: -> \S+)?$", self.text)

    @property
    def shows_nvcc(self) -> bool:
        """Whether the reporter has an nvcc: it has told its version, or its path is listed."""
        has_answered = any(each.origin == "nvcc --version" for each in self.facts)
        return has_answered or bool(self.listed_paths("nvcc"))

    @property
    def environment(self) -> dict[str, str]:
        return {each.name: each.value for each in self.variables if each.is_in_force}

    @property
    def has_driver(self) -> bool | None:
        """Whether the reporter has a driver. None if free text does not mention one."""
        if self.has_driver_library or "driver" in self.beliefs or "driver-cuda" in self.beliefs:
            return True
        return False if self.is_capture else None

    @property
    def compiler(self) -> Fact | None:
        """The host compiler. On a tie gcc wins, since many machines have an unused clang."""
        known = [self.beliefs[each].fact for each in ("gcc", "clang") if each in self.beliefs]
        return max(known, key=lambda fact: fact.trust, default=None)
