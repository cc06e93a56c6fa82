"""A parsed recipe, and the cells of its matrix. A cell has one value for each axis.

`where` is the FILE:LINE of a value, for messages. A field that is declared with `key` is also a key
of the YAML file. Bundles store `Step` and `KnownFailure`, so their fields must never be renamed.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from cudabox.model import keys
from cudabox.model.keys import Many, OrMap, Pattern, Selection, Some, Text, Words, WorkPath, key

# These axes choose the toolchain and the sources, so they affect every step.
TOOLCHAIN_AXES = ("cuda", "gcc", "clang", "os", "setup", "source")
COMPILER_AXES = ("gcc", "clang")
VERSION_AXES = ("cuda", *COMPILER_AXES)
ROWS = "rows"
HOST = "host"
NO_TOOLKIT = "no-toolkit"
SETUPS = ("bare", "image", "as-shipped", NO_TOOLKIT)
PERMISSIONS = ("network", "profiling", "path", "image", HOST, "secrets")
COMMAND_LINE = "the command line"


@dataclass(frozen=True)
class FolderSource:
    path: Path
    into: str = ""
    where: str = field(default="", compare=False)
    history: bool = False  # whether it comes with a .git


@dataclass(frozen=True)
class GitSource:
    url: str
    ref: str = "HEAD"
    into: str = ""
    where: str = field(default="", compare=False)
    subdir: str = ""  # the folder of the repository that is taken
    history: bool = False  # whether it comes with its .git

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")


@dataclass(frozen=True)
class UrlSource:
    urls: tuple[str, ...]
    sha256: str
    into: str = ""
    where: str = field(default="", compare=False)


Source = FolderSource | GitSource | UrlSource


@dataclass(frozen=True)
class Assignment:
    """One variable as written. A `template` of None unsets it."""

    name: str
    template: str | None
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Value:
    """One value of an axis. For a version, `name` is as requested and `text` as resolved."""

    name: str
    text: str | None = None
    variables: tuple[Assignment, ...] = ()
    sources: tuple[Source, ...] = ()
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Selector:
    """A `when` or `exclude` item. A cell must match one value or range of each named axis."""

    patterns: Mapping[str, tuple[str, ...]]
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Entry:
    """An item of `tools`, `pip`, `packages` or `components`, or pip's `index`, as written."""

    key: str
    text: str
    when: tuple[Selector, ...] = ()
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Patch:
    """A unified diff for the first source."""

    path: Path
    when: tuple[Selector, ...] = field(default=(), compare=False)
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Matrix:
    order: tuple[str, ...]
    axes: Mapping[str, tuple[Value, ...]]
    rows: Mapping[str, Mapping[str, Value]]  # by name; each row sets several axes together
    exclude: tuple[Selector, ...]
    include: tuple[Mapping[str, Value], ...]
    where: str

    def values(self, axis: str) -> list[Value]:
        """Return every value that the axis has anywhere in the matrix."""
        combinations = (*self.rows.values(), *self.include)
        return [*self.axes.get(axis, ()), *(each[axis] for each in combinations if axis in each)]


@dataclass(frozen=True)
class Check:
    contains: tuple[str, ...] = key(Some[Words], (), "Text that the output must hold.")
    lacks: tuple[str, ...] = key(Some[Words], (), "Text that the output must not hold.")
    matches: tuple[str, ...] = key(Some[Pattern], (), "A regular expression that it must match.")
    compiles_cuda: bool = key(bool, False, "The step must compile device code.")


class Gpus(keys.Shape):
    count: Words = Field(default="1", description="How many it needs.")
    arch: Some[Words] = Field(
        default=(), description='Such as sm_90, or a range such as ">=sm_80".'
    )


class Metric(keys.Shape):
    match: Pattern = Field(description="A regular expression whose first group is the number.")
    higher_is_better: bool = False

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        return "write {match: REGEX, higher-is-better: true}"


GpuRequest = OrMap[keys.GpuSwitch, Gpus]
Metrics = dict[keys.MetricName, OrMap[Pattern, Metric]]


@dataclass(frozen=True)
class OwnMetric:
    """One of a step's `metrics`: a number that it prints, and the pattern that finds it."""

    name: str
    pattern: str
    higher_is_better: bool = False


@dataclass(frozen=True)
class Step:
    name: str = key(Words | None, unset=None)
    run: str = key(Words, description="Commands for `bash -eo pipefail`.")
    where: str = ""
    sees: frozenset[str] | None = key(
        Many[Text] | None, None, "The axes that reach it; by default, all."
    )
    directory: str = key(WorkPath, ".", "The folder under /work in which it starts.", alias="dir")
    env: tuple[Assignment, ...] = key(keys.Variables, (), "Variables for this step.", unset={})
    when: tuple[Selector, ...] = key(Many[Selection], (), "The cells to which it applies.")
    check: Check = key(keys.shape_of(Check) | None, Check(), unset=None)  # noqa: RUF009
    artifacts: tuple[str, ...] = key(Many[WorkPath], (), "Files to copy out; patterns are allowed.")
    kernels: tuple[str, ...] = key(
        Some[WorkPath], (), "Objects, libraries or programs whose kernels to measure."
    )
    metrics: tuple[OwnMetric, ...] = key(
        Metrics, (), "Numbers to read from its output, each by a regular expression.", unset={}
    )
    timeout: float | None = key(keys.Seconds | None, None, "Such as 30s or 2m; by default, none.")
    memory: int | None = key(keys.Size | None, None, "What each of its $JOBS needs.")
    shm: int | None = key(keys.Size | None, None, "The size of /dev/shm.")
    gpu: bool = key(GpuRequest, False, "It needs a GPU, or several of some kind.")
    gpu_count: str = "1"  # this and `gpu_archs` come from the key `gpu`, and may hold variables
    gpu_archs: tuple[str, ...] = ()
    inputs: tuple[str, ...] = key(
        Some[WorkPath], (), "The files that a bundle carries for it; patterns are allowed."
    )
    network: bool = key(
        keys.Network, False, "It needs the network (--allow network); with fetch, only to download."
    )
    fetch: bool = False  # `network: fetch`: the step only downloads, so its result may be cached
    secrets: tuple[str, ...] = key(
        Many[keys.SecretName], (), "Variables of this machine that it gets (--allow secrets)."
    )
    caches: tuple[str, ...] = key(Many[Words], (), "Folders that are kept between runs.")
    profiling: bool = key(bool, False, "It reads the GPU's hardware counters.")
    may_fall_back: bool = key(
        bool, False, "It copes with kernels that do not load, launch or finish."
    )


@dataclass(frozen=True)
class KnownFailure:
    when: tuple[Selector, ...] = key(Many[Selection], (), "The cells that are known to fail.")
    step: str | None = key(Words | None, None, "The step at which they fail.")
    reason: str = key(Text, "")
    matches: str | None = key(Pattern | None, None, "A regular expression for that step's log.")


@dataclass(frozen=True)
class HostMount:
    """A folder or file of this machine that steps may read."""

    source: Path
    target: str
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Target:
    """A GPU and a driver branch for which artifacts are checked without being run."""

    gpu: str
    driver: int | None
    where: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.gpu if self.driver is None else f"{self.gpu}, driver {self.driver}"


@dataclass(frozen=True)
class Recipe:
    path: Path
    sha256: str
    name: str
    fixed: Mapping[str, Value]  # the toolchain axes that have one value, outside the matrix
    matrix: Matrix
    steps: tuple[Step, ...]
    known_failures: tuple[KnownFailure, ...]
    targets: tuple[Target, ...]
    toolkits: Value | None = None
    image: Value | None = None
    extra_toolkits: Mapping[str, str] = field(default_factory=dict)  # versions, by their variables
    mounts: tuple[HostMount, ...] = ()
    components: tuple[str, ...] = ()  # those of every cell; the others are in `entries`
    packages: tuple[str, ...] = ()  # likewise
    env: tuple[Assignment, ...] = ()
    compiler_cache: bool = False
    entries: tuple[Entry, ...] = ()
    prefix: bool | None = None  # whether steps get $PREFIX; if None, only if the recipe uses it
    patches: tuple[Patch, ...] = ()
    bisect_match: str | None = None

    @property
    def failure_patterns(self) -> list[str]:
        """The regular expressions to look for in a failed step's output."""
        patterns = [self.bisect_match, *(failure.matches for failure in self.known_failures)]
        return list(filter(None, patterns))

    def values(self, axis: str) -> list[Value]:
        return self.matrix.values(axis) + ([self.fixed[axis]] if axis in self.fixed else [])


@dataclass(frozen=True)
class Cell:
    """One combination of the matrix's values. `fixed` has those that top-level keys set."""

    axes: Mapping[str, Value]
    fixed: Mapping[str, Value]
    row: str | None = None
    entries: tuple[Entry, ...] = ()  # the recipe's, whether they apply here or not
    is_included: bool = field(default=False, compare=False)  # added by the matrix's `include`
    patches: tuple[Patch, ...] = ()  # the recipe's, whether they apply here or not

    @property
    def id(self) -> str:
        def escaped(name: str) -> str:
            return re.sub(r"[%,=\x00-\x1f\x7f]", lambda match: f"%{ord(match[0]):02X}", name)

        return ",".join(f"{axis}={escaped(value.name)}" for axis, value in self.axes.items())

    def get(self, axis: str) -> Value | None:
        return self.axes.get(axis) or self.fixed.get(axis)

    def text(self, axis: str) -> str | None:
        value = self.get(axis)
        return value.text if value else None

    @property
    def compilers(self) -> list[tuple[str, str]]:
        """The name and version of each host compiler. The cell's axes override top-level keys."""
        values = self.axes if any(axis in self.axes for axis in COMPILER_AXES) else self.fixed
        versions = {axis: values[axis].text for axis in COMPILER_AXES if axis in values}
        return [(axis, version) for axis, version in versions.items() if version]

    @property
    def sources(self) -> tuple[Source, ...]:
        value = self.get("source")
        return value.sources if value else ()


def axis_variable(axis: str) -> str:
    return axis.upper().replace("-", "_")
