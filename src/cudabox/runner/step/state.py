"""A step's input (`State`), its output (`Result`, `Outcome`), and its key in the step cache.

Keys form a chain. The first covers the engine, toolchain and source. Each step adds its command,
variables and checks, and then the files that it left. A tree is a stored listing of files.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from cudabox.engine.interface import Engine, Gpu, Job
from cudabox.fetch.sources.sources import SourceTree, content_of
from cudabox.model.environment import SANDBOX_VERSION
from cudabox.model.limits import Limit
from cudabox.model.recipe import Step
from cudabox.model.record import SourceOrigin
from cudabox.runner.plan.tree import Node
from cudabox.store.blobs import DamagedError
from cudabox.store.kinds import STEPS
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Tree, read_listing
from cudabox.toolchain.toolchains import Toolchain


@dataclass(frozen=True)
class HeadStart:
    """A step's files, together with what it built in an earlier try."""

    tree: str  # the digest of the merged files
    compiled_cuda: bool | None  # in that try
    own_files: Tree  # the step's input, without what that try built


class Rehearsal(Protocol):
    """Lets a search's tries run steps other than as they are written.

    All files of such a step are kept, even if it fails. Its result is not that of the recipe, so
    the run needs a step cache of its own. A rehearsal is pickled for a cluster's nodes.
    """

    def head_start(self, store: Store, node: Node, tree: str) -> HeadStart | None: ...

    def adapt(self, step: Step, job: Job, *, is_continued: bool) -> Job: ...


@dataclass(frozen=True)
class State:
    """What a step starts from."""

    toolchain: Toolchain
    source: str  # the digest of the source's content
    tree: str  # the digest of /work's listing
    key: str | None  # the cache key of all that led here; None if uncacheable
    mend: Callable[[], None] = field(compare=False)  # stores again what is lost of the sources
    lineage: str = ""  # like `key`, but without the files that the steps left
    origins: tuple[SourceOrigin, ...] = ()
    content: str | None = None  # of the tree without its times, if a fetch step comes next
    rehearsal: Rehearsal | None = field(default=None, compare=False)
    watches_commands: bool = False  # so that each step's result has its `failed_sources`


@dataclass(frozen=True)
class Result:
    """What the step cache keeps."""

    reason: str | None  # why the step failed; None if it passed
    exit_code: int
    timed_out: bool
    seconds: float
    log: str  # the digest of a blob, as is `tree`
    log_size: int
    tree: str | None = None
    only: list[str] | None = None  # if the tree holds nothing but artifacts, their patterns
    compiled_cuda: bool | None = None  # None if it cannot be told
    compiled_sources: list[str] = field(default_factory=list)  # as in a `StepRecord`
    failed_sources: list[str] | None = None  # likewise; None if its commands were not watched
    metrics: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `Metric`
    not_checked: list[str] = field(default_factory=list)  # as in a `StepRecord`


@dataclass(frozen=True)
class Outcome:
    result: Result
    cached: bool
    log: Path
    after: State | None = None  # None if it failed, or if its files were not kept
    gpus: tuple[Gpu, ...] = ()
    limit: Limit | None = None  # this and the next two are never set for a cached result
    left_out: int = 0
    matched: tuple[str, ...] | None = None  # as in a `StepRecord`
    host: str | None = None  # the node of a cluster that ran it
    was_continued: bool = False  # from a `HeadStart`


@dataclass(frozen=True)
class Failure:
    node: Node
    state: State  # before the step
    outcome: Outcome


@dataclass(frozen=True)
class CachePolicy:
    reuse: bool = True
    reuse_failures: bool = True
    keeps_last: bool = False  # whether the files of a last step are wanted
    room_for_last: int | None = None  # otherwise, the most bytes that they may add to the cache
    refresh: bool = False  # whether fetch steps run again
    shares_logins: bool = False  # whether steps get the logins of the user's proxy and indexes
    remeasures: bool = False  # whether steps with `metrics` run again


def initial_state(toolchain: Toolchain, source: SourceTree, engine: Engine) -> State:
    inherited = engine.inherited(toolchain.system)
    key = digest_of(SANDBOX_VERSION, engine.name, inherited, toolchain.record.id, source.key)
    key = digest_of(key, toolchain.wrapper) if toolchain.wrapper else key
    known = key if toolchain.is_reproducible else None
    return State(toolchain, source.content, source.tree, known, source.mend, key, source.origins)


def _always_runs(step: Step) -> bool:
    """Tell whether a step may depend on something outside its key. A fetch step is trusted."""
    return bool(step.gpu or step.caches or ((step.network or step.secrets) and not step.fetch))


def borders_a_fetch(node: Node) -> bool:
    """Tell whether this step, or one right after it, has `network: fetch`."""
    return any(each.step.fetch for each in (node, *node.children.values()))


def step_key(node: Node, state: State) -> str | None:
    if state.key is None or _always_runs(node.step):
        return None
    if node.step.fetch and state.content:  # so --offline finds it even if earlier steps ran again
        return _key_after(digest_of(state.lineage, state.content), node)
    return _key_after(state.key, node)


def _key_after(before: str, node: Node) -> str:
    step = node.step
    judged_by = (asdict(step.check), step.timeout, *([step.shm] if step.shm else []))
    fetching = [("fetch", sorted(step.secrets))] if step.fetch else []
    measured = (step.kernels, [asdict(each) for each in step.metrics])
    extras = [*fetching, *([measured] if any(measured) else [])]
    return digest_of(before, step.run, dict(node.variables), node.directory, judged_by, *extras)


def state_after(store: Store, node: Node, state: State, result: Result) -> State | None:
    """Return what later steps start from, if the step passed and all its files were kept."""
    if not result.tree or result.only or result.reason:
        return None
    key, content = step_key(node, state), None
    if key and borders_a_fetch(node):
        if (listing := read_listing(store, result.tree)) is None:
            raise DamagedError(store, result.tree)
        content = content_of(listing)
    # The files are in the key, so later steps run again if this one made other files. A download's
    # mtimes differ each time, so only its content counts.
    key = key and digest_of(key, content if node.step.fetch else result.tree)
    lineage = _key_after(state.lineage, node)
    return replace(state, tree=result.tree, key=key, lineage=lineage, content=content)


class StepCache:
    """Keeps the fields of each `Result` in the store. A subclass may keep some elsewhere."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._written: dict[Node, list[str]] = {}

    def read(self, key: str) -> Any:
        return self._store.read_json(STEPS, key)

    def write(self, node: Node, key: str, fields: Any) -> None:
        self._store.write_json(STEPS, key, fields)
        self._written.setdefault(node, []).append(key)

    def discard(self, key: str) -> None:
        self._store.discard(self._store.path(STEPS, key))

    def forget(self, node: Node) -> None:
        """Discard all that this run has written of a step."""
        for key in self._written.get(node, ()):
            self.discard(key)
