"""The record of a run. Its fields are a stored format: see docs/results.md before changing one."""

from dataclasses import dataclass, field
from typing import Literal

from cudabox.model.limits import Limit

RECORD_FORMAT = 1
NOT_UNDERSTOOD = "cudabox does not understand this failure"

CellStatus = Literal["passed", "built", "failed", "error", "not-run"]
StepStatus = Literal["passed", "failed", "error", "skipped", "not-run"]
Phase = Literal["configure", "compile", "link", "load", "run"]
# A diagnosis is proved if a probe of the toolchain or another cell confirms it.
Confidence = Literal["proved", "likely", "guess"]
KINDS = (
    *("toolkit", "host-compiler", "architecture", "compile-flags", "link-flags"),
    *("environment", "driver", "project", "unknown"),
)
KERNEL_METRICS = ("registers", "stack", "shared", "code-bytes")


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    file: str
    sha256: str


@dataclass(frozen=True)
class Part:
    """The exact identity of a base system, a toolkit or a compiler."""

    name: str
    digest: str
    packages: tuple[Package, ...] = ()
    source: str | None = None  # of a slim toolkit, such as `conda-forge` or `debian`


@dataclass(frozen=True)
class ToolchainRecord:
    """What a cell's versions resolved to. `id` is its key in the run's `toolchains`."""

    id: str
    toolkits: str
    cuda: str
    nvcc: str
    compiler: str
    os: str
    setup: str
    image: str | None = None
    tools: str = ""  # those that the recipe names, such as `cmake 3.28.4 + numpy 2.3.1`
    notes: tuple[str, ...] = ()  # choices that cudabox made, and what follows from them
    clash: str | None = None  # why it does not build even an empty kernel
    libraries: tuple[str, ...] = ()  # such as `nccl 2.27.7`
    machine: str = "x86_64"

    @property
    def driver(self) -> str | None:
        """Return the version of the driver that is one of its components, if one is."""
        drivers = (each for each in self.libraries if each.startswith("driver "))
        return next((each.removeprefix("driver ") for each in drivers), None)


@dataclass(frozen=True)
class SourceOrigin:
    """Where one of a cell's sources came from, so that a result names the code that it is about."""

    name: str  # the folder, repository or download, as the recipe names it
    commit: str | None = None  # None outside a git repository
    has_edits: bool = False  # whether the files that were built differ from that commit
    patches: tuple[str, ...] = ()  # the files of the patches that were applied to it, in order


@dataclass(frozen=True)
class GpuRecord:
    name: str
    uuid: str
    arch: str
    driver: str
    via: str

    @property
    def label(self) -> str:
        return f"{self.name.removeprefix('NVIDIA ')} (driver {self.driver})"


@dataclass(frozen=True)
class Artifact:
    name: str
    path: str
    sha256: str


@dataclass(frozen=True)
class Metric:
    """A measured number: a kernel's, or one that a step printed if `kernel` and `arch` are None."""

    name: str
    kernel: str | None
    arch: str | None
    value: int | float  # the median, if there are `samples`
    spread: float | None = None  # from the lowest of them to the highest
    samples: tuple[int | float, ...] = ()  # of a step's own number, one for each attempt
    higher_is_better: bool = False
    step: str | None = None  # the one that measured it; None in a record of the first release
    places: tuple[str, ...] = ()  # where a kernel has this value, such as `solver in build/app`
    command: str | None = None  # a digest of what its step runs, which outlasts the step's name

    @property
    def key(self) -> tuple[str, str | None, str | None]:
        """What is measured. Two steps of a cell may each have a number with the same key."""
        return self.name, self.kernel, self.arch


@dataclass(frozen=True)
class StepRecord:
    name: str
    status: StepStatus
    seconds: float = 0.0
    cached: bool = False
    log: str | None = None
    exit_code: int | None = None
    timed_out: bool = False
    reason: str | None = None
    gpu: GpuRecord | None = None
    artifacts: tuple[Artifact, ...] = ()
    limit: Limit | None = None  # the limit that made it fail
    left_out: int = 0  # bytes of output that the log lacks
    further_gpus: tuple[GpuRecord, ...] = ()  # where it had more than one
    node: str | None = None  # of the cluster, where it ran on one
    compiled_cuda: bool | None = None  # None if it did not run, or that cannot be told
    not_checked: tuple[str, ...] = ()  # faults of kernels that it could have had unseen, and why
    compiled_sources: tuple[str, ...] = ()  # the stem of each CUDA source that it compiled
    failed_sources: tuple[str, ...] = ()  # in a search, the files whose compile or link failed
    matched: tuple[str, ...] | None = None  # patterns in its output, if the log masks secrets


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    kind: str
    phase: Phase | None
    evidence: tuple[str, ...]
    advice: str
    rule: str = ""  # empty if none applied
    subject: str = ""  # such as the library or header at fault
    confidence: Confidence | None = None  # None in a record of the first release


@dataclass(frozen=True)
class Prediction:
    """Whether an artifact's kernels would run on a target. Nothing was run to tell."""

    artifact: str
    target: str  # such as "sm_80, driver 535"
    verdict: Literal["runs", "fails", "unknown"]
    reason: str


@dataclass(frozen=True)
class Finding:
    """A statement about the matrix that holds for every cell that ran."""

    outcome: str  # failed, flaky, passed, built, no-effect, or metric
    text: str
    when: tuple[dict[str, tuple[str | None, ...]], ...] = ()  # alternatives
    cells: tuple[str, ...] = ()
    step: str | None = None
    diagnosis: Diagnosis | None = None
    axes: tuple[str, ...] = ()  # for no-effect


@dataclass(frozen=True)
class Attempt:
    """One of a cell's runs under --repeat."""

    status: CellStatus
    failed_step: str | None
    reason: str | None
    steps: tuple[StepRecord, ...]


@dataclass(frozen=True)
class Comparison:
    """Whether an artifact came out bit for bit the same in every attempt."""

    step: str
    name: str
    identical: bool


@dataclass(frozen=True)
class CellRecord:
    id: str
    axes: dict[str, str]
    status: CellStatus
    steps: tuple[StepRecord, ...]
    rerun: str
    row: str | None = None
    toolchain: ToolchainRecord | None = None
    source: str | None = None
    expected: bool | None = None
    known_failure: str | None = None
    failed_step: str | None = None
    reason: str | None = None
    diagnosis: Diagnosis | None = None
    flaky: bool | None = None  # None unless it was tried more than once
    attempts: tuple[Attempt, ...] = ()
    artifacts: tuple[Comparison, ...] = ()
    predictions: tuple[Prediction, ...] = ()
    bundle: str | None = None  # the id of the bundle that it was packed into
    resumed_on: str | None = None  # the label of the GPU on which that bundle was resumed
    # Whether any of its steps compiled device code. None if no step ran, or it cannot be told.
    compiled_cuda: bool | None = None
    metrics: tuple[Metric, ...] = ()
    built_from: tuple[SourceOrigin, ...] = ()
    untried_axes: tuple[str, ...] = ()  # those whose value in this cell reaches none of its steps
    gpu_only_axes: tuple[str, ...] = ()  # those whose value reaches no step before a GPU step

    @property
    def not_checked(self) -> tuple[str, ...]:
        """What could have gone wrong unseen in any of its steps, in any attempt."""
        steps = [*self.steps, *(step for each in self.attempts for step in each.steps)]
        return tuple(dict.fromkeys(sentence for step in steps for sentence in step.not_checked))

    @property
    def compiled_stems(self) -> list[str]:
        return [stem for step in self.steps for stem in step.compiled_sources]

    @property
    def skipped_cuda_sources(self) -> bool:
        """Whether it surely compiled no CUDA source, not even one that has no device code."""
        return self.compiled_cuda is False and not self.compiled_stems

    @property
    def failure(self) -> StepRecord | None:
        return next((step for step in self.steps if step.status == "failed"), None)

    @property
    def gpu(self) -> str | None:
        """The label of the first GPU that its steps had."""
        return next((step.gpu.label for step in self.steps if step.gpu), None)


@dataclass(frozen=True)
class RecipeRecord:
    name: str
    path: str
    sha256: str


@dataclass(frozen=True)
class BundleRecord:
    path: str
    size: int


@dataclass(frozen=True)
class Split:
    """How a matrix was cut into shards, and which of them a record has."""

    id: str  # equal only for shards of the same split
    recipe: str
    shards: tuple[tuple[str, ...], ...]  # the toolchains of each
    present: tuple[int, ...]  # numbered from 1


@dataclass(frozen=True)
class RunRecord:
    format: int
    cudabox: str
    recipe: RecipeRecord
    path: str
    started: str
    seconds: float
    engine: str
    exit_code: int | None  # None while the run goes on
    error: str | None
    cells: tuple[CellRecord, ...]
    toolchains: dict[str, dict[str, Part]]
    findings: tuple[Finding, ...] = ()
    lock: str | None = None  # the lock file that it obeyed
    notes: tuple[str, ...] = ()
    splits: tuple[Split, ...] = ()
    missing_shards: tuple[str, ...] = ()  # as I/N; only `report` expects them all
    recipes: dict[str, RecipeRecord] = field(default_factory=dict)  # if merged from several
    bundle: BundleRecord | None = None  # the one that it wrote or resumed
    gpu_axis: str | None = None  # if merged from bundles that were resumed on several GPUs
    cover: str | None = None  # `pairs` if the cells are a subset with every pair of values
