"""A recipe in the making, with the reasons that become its comments."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from cudabox.project.files import Code

# Machine code for every generation, so that the driver need not be as new as the toolkit.
ALL_ARCHITECTURES = "all-major"

MAY_SKIP_CUDA = "The build may leave CUDA out. If an option turns it on, add that to `configure`."


@dataclass(frozen=True)
class DraftStep:
    name: str
    commands: Sequence[str]
    why: str = ""
    gpu: bool = False
    network: bool = False  # to download
    compiles_cuda: bool = False
    is_ready: bool = True  # if not, it is written as a comment


@dataclass(frozen=True)
class Limit:
    """Something in the project that only some toolkits have."""

    what: str
    since: str | None = None
    before: str | None = None


@dataclass
class RecipeDraft:
    kind: str
    found: str  # what it was taken for, as a phrase
    code: Sequence[Code]  # that the build may compile
    scripts: Sequence[str] = ()  # its build files
    generated: Sequence[str] = ()  # files made from those, which need the same edits
    directory: str = ""
    steps: list[DraftStep] = field(default_factory=list)
    has_history: bool = False  # whether the source comes with its .git
    components: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    pytorch: str | None = None  # the releases that it takes, such as ">=2.4"; "" for any
    env: dict[str, str] = field(default_factory=dict)
    limits: list[Limit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what the user must know or do


def as_path(name: str) -> str:
    """For a command line, where it must not pass for an option."""
    return shlex.quote(f"./{name}" if name.startswith("-") else name)


def as_command(name: str) -> str:
    return shlex.quote(f"./{name}")


def run_step(commands: Sequence[str], mains: Sequence[Code]) -> list[DraftStep]:
    """The step that starts these programs, if there are any."""
    wanting = next((each.name for each in mains if each.wants_arguments), None)
    why = f"{wanting} seems to want arguments: add them, and uncomment this." if wanting else ""
    return [DraftStep("run", commands, why, gpu=True, is_ready=not wanting)] if commands else []


def is_cuda_switch(name: str) -> bool:
    """Whether an option of this name turns the CUDA build on."""
    pattern = r"((\w+[_-])?(use|with|enable|build|have)[_-]?)?(cuda|gpu)([_-](support|enabled?))?"
    return bool(re.fullmatch(rf"{pattern}|(?!.*(no|disable|without)_)\w+_cuda", name.lower()))
