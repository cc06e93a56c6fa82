"""The draft of a recipe that `cudabox init` writes, with the reasons that become its comments."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from cudabox.project.files import UNITS, Code, ProjectFiles

# Machine code for every generation, so that the driver need not be as new as the toolkit.
ALL_ARCHITECTURES = "all-major"

# For a build that must be told one architecture. Every CUDA from 11 on has it.
ONE_ARCHITECTURE = "80"

# For these kinds of project, cudabox invents the build command itself.
STAND_INS = ("loose", "sources")

# The first line of such a build in a recipe. The diagnosis looks for it.
STAND_IN_MARK = "# cudabox wrote this command, and it may lack flags that the project needs."

# With fewer, the compiler cache saves about as much time as it takes to set up.
_FEWEST_HOST_SOURCES = 20


@dataclass(frozen=True)
class DraftStep:
    name: str
    commands: Sequence[str]
    why: str = ""
    gpu: bool = False
    network: bool = False  # to download
    compiles_cuda: bool = False
    lacks: Sequence[str] = ()  # texts in its output that fail it
    is_ready: bool = True  # if not, it is written as a comment


@dataclass(frozen=True)
class Switch:
    """An option of the build that is on or off."""

    name: str
    is_on: bool  # in the draft
    word: str  # the argument that flips it, if appended to the draft's `takes_switches`
    places: frozenset[str] = frozenset()  # FILE:LINE of each command that runs only if it is on


@dataclass
class RecipeDraft:
    kind: str
    found: str  # the kind of project in words, such as "CMake in src"
    code: Sequence[Code]  # the sources that the build may compile
    scripts: Sequence[str] = ()  # its build files
    generated: Sequence[str] = ()  # files made from those, which need the same edits
    directory: str = ""
    steps: list[DraftStep] = field(default_factory=list)
    has_history: bool = False  # whether the source comes with its .git
    downloads: list[dict[str, str]] = field(default_factory=list)  # further entries of `source`
    components: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    pytorch: str | None = None  # the releases that it takes, such as ">=2.4"; "" for any
    env: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what the user must know or do
    reasons: dict[str, str] = field(default_factory=dict)  # why a package or tool is there
    switches: list[Switch] = field(default_factory=list)
    takes_switches: str = ""  # the step's command line to which switches can be added

    @property
    def has_much_host_code(self) -> bool:
        """Whether toolkits would have many compiles to share.

        A stand-in gives every file to nvcc, and an extension's files read PyTorch's headers.
        """
        if self.kind in STAND_INS or self.pytorch is not None:
            return False
        units = [each.name for each in self.code if each.name.endswith(UNITS)]
        on_host = sum(not name.endswith(".cu") for name in units)
        return on_host >= _FEWEST_HOST_SOURCES and 2 * on_host >= len(units)

    def add_to_path(self, variable: str, folder: str) -> None:
        self.env[variable] = ":".join(filter(None, [self.env.get(variable), folder]))


@dataclass(frozen=True)
class Start:
    """A build file at which a build can begin."""

    kind: str
    title: str
    top: str  # the path of that build file
    scripts: Sequence[str]  # all the build files that it may read
    project: ProjectFiles

    @property
    def directory(self) -> str:
        return posixpath.dirname(self.top)

    @cached_property
    def code(self) -> list[Code]:
        """The build's sources. If its folder (say Release/) has none, those of a folder above."""
        folder, code = self.directory, self.project.code_under(self.directory)
        looks_up = any(".." in self.project.script(name) for name in self.scripts)
        while looks_up and folder and not any(each.name.endswith(UNITS) for each in code):
            folder = posixpath.dirname(folder)
            code = self.project.code_under(folder)
        return code

    def new_draft(self, variant: str = "") -> RecipeDraft:
        found = self.title + (f" in {self.directory}" if self.directory else "") + variant
        return RecipeDraft(self.kind, found, self.code, self.scripts, directory=self.directory)


def unset_architectures(script: str, is_set: str) -> list[str]:
    """Return NAME=VALUE for each variable in which the user must give nvcc its architecture.

    `is_set` is a pattern for the build's own assignment, with NAME in it.
    """
    used = re.findall(r"(\bsm_|\bcompute_|(?<![\w-])-arch[= ])\$[({](\w\w+)[)}]", script)
    values = {name: ("" if lead.endswith("_") else "sm_") + ONE_ARCHITECTURE for lead, name in used}
    unset = (name for name in values if not re.search(is_set.replace("NAME", name), script))
    return [f"{name}={values[name]}" for name in unset]


def as_path(name: str) -> str:
    """Quote a file name for a command line, so that it cannot pass for an option."""
    return shlex.quote(f"./{name}" if name.startswith("-") else name)


def as_command(name: str) -> str:
    return shlex.quote(f"./{name}")


def run_step(commands: Sequence[str], mains: Sequence[Code]) -> list[DraftStep]:
    """Return the step that runs these programs, if any. `mains` are the sources with a main()."""
    programs = set(re.findall(r"[\w+-]+", " ".join(commands)))
    namesakes = [each for each in mains if PurePosixPath(each.name).stem in programs]
    # Where each program is named after its source, the other sources are of other programs.
    started = namesakes if len(namesakes) >= len(commands) else mains
    wanting = next((each.name for each in started if each.wants_arguments), None)
    why = f"{wanting} seems to want arguments: add them, and uncomment this." if wanting else ""
    return [DraftStep("run", commands, why, gpu=True, is_ready=not wanting)] if commands else []


def is_cuda_switch(name: str) -> bool:
    """Whether an option of this name turns the CUDA build on."""
    pattern = r"((\w+[_-])?(use|with|enable|build|have)[_-]?)?(cuda|gpu)([_-](support|enabled?))?"
    return bool(re.fullmatch(rf"{pattern}|(?!.*(no|disable|without)_)\w+_cuda", name.lower()))
